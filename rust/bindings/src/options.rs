//! The sources and options of constraints, as callers pass them.

use std::str::FromStr;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyInt};
use tokensieve::{Constraint, ExtraProperties, SchemaOptions};

use crate::arguments::{utf8, wrong_type};
use crate::errors::{ConstraintError, from_failure};
use crate::language::Language;

/// Checks and converts the keyword arguments of `JsonSchema`. Resources must be texts already.
pub fn schema_options<'py>(
    given: impl IntoIterator<Item = (Bound<'py, PyAny>, Bound<'py, PyAny>)>,
) -> PyResult<SchemaOptions> {
    let mut options = SchemaOptions::default();
    for (name, value) in given {
        let refuse = |rule| wrong_type(&format!("{name} must be {rule}"), &value);
        let flag = |rule| value.cast::<PyBool>().map(|it| it.is_true()).map_err(|_| refuse(rule));
        match name.extract()? {
            "property_order" => options.property_order = enumerated(&value)?,
            "whitespace" => options.whitespace = enumerated(&value)?,
            "unsupported" => options.unsupported = enumerated(&value)?,
            "nullable" => options.nullable = flag("True or False")?,
            "extra_properties" | "resources" | "formats" if value.is_none() => {}
            "extra_properties" if value.eq("if_stated")? => {
                options.extra_properties = ExtraProperties::IfStated;
            }
            "extra_properties" if flag(r#"True, False, None or "if_stated""#)? => {}
            "extra_properties" => options.extra_properties = ExtraProperties::Closed,
            "max_digits" if value.is_none() => options.max_digits = None,
            "max_digits"
                if value.is_instance_of::<PyBool>() || !value.is_instance_of::<PyInt>() =>
            {
                return Err(refuse("an int or None"));
            }
            "max_digits" => {
                let range = || format!("max_digits must be from 1 to {}, or None", u32::MAX);
                let digits = value.extract().ok().filter(|&digits| digits > 0);
                options.max_digits = Some(digits.ok_or_else(|| ConstraintError::new_err(range()))?);
            }
            "resources" => options.resources = named_texts(value.cast()?)?,
            "formats" => options.formats = formats(&value)?,
            _ => return Err(PyTypeError::new_err(format!("a schema has no option {name:?}"))),
        }
    }
    Ok(options)
}

/// Takes the languages out of a dict of constraints.
pub fn formats(given: &Bound<'_, PyAny>) -> PyResult<Vec<(String, Constraint)>> {
    let format = |(name, constraint): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
        let language = constraint.getattr("_language")?.cast::<Language>()?.get().0.clone();
        Ok((string("the name of a format", &name)?.to_owned(), language))
    };
    given.cast::<PyDict>()?.iter().map(format).collect()
}

/// Reads an option that has one of a few spellings.
pub fn enumerated<T: FromStr<Err = tokensieve::Error>>(value: &Bound<'_, PyAny>) -> PyResult<T> {
    let text = value.cast().cloned().or_else(|_| value.str())?;
    text.to_string_lossy().parse().map_err(from_failure)
}

/// Copies a dict of sources.
pub fn named_texts(texts: &Bound<'_, PyDict>) -> PyResult<Vec<(String, String)>> {
    let owned = |text| string("an import or a resource", &text).map(str::to_owned);
    texts.iter().map(|(name, text)| Ok((owned(name)?, owned(text)?))).collect()
}

/// Borrows the argument `name`, which is part of a constraint's source.
pub fn string<'a>(name: &str, value: &'a Bound<'_, PyAny>) -> PyResult<&'a str> {
    let Ok(text) = value.cast() else {
        let hint = if value.hasattr("__fspath__")? { " (from_file reads a file)" } else { "" };
        return Err(wrong_type(&format!("{name} must be a str{hint}"), value));
    };
    utf8(text, ConstraintError::new_err)
}
