//! Generated schemas, alone and inside composed constraints.
#![no_main]

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use tokensieve::{
    Constraint, ExtraProperties, FreeText, Limits, PropertyOrder, SchemaOptions, Whitespace,
};
use tokensieve_fuzz::{compiled, generate, walk};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(Some(language)) = language(&mut Unstructured::new(bytes)) {
        walk(&language, bytes);
    }
});

fn language(bytes: &mut Unstructured) -> Result<Option<Constraint>> {
    use Whitespace::{Any, Compact, Flexible, Spaced};
    let whitespace = *bytes.choose(&[Compact, Flexible, Spaced, Any])?;
    let property_order =
        if bytes.arbitrary()? { PropertyOrder::Any } else { PropertyOrder::Schema };
    let (closed, setting) = (bytes.arbitrary()?, bytes.choose_index(8)?);
    // With many digits, numbers are narrowed for rounding, and the reader holds unique items.
    let max_digits = Some(*bytes.choose(&[4, 4, 4, 40])?);
    let extra_properties = match closed {
        true => ExtraProperties::Closed,
        false if bytes.arbitrary()? => ExtraProperties::IfStated,
        false => ExtraProperties::AsSpecified,
    };
    let nullable = bytes.arbitrary()?;
    let options = SchemaOptions {
        property_order,
        whitespace,
        extra_properties,
        max_digits,
        nullable,
        ..SchemaOptions::default()
    };
    let schema = generate::schema(bytes, 3)?.to_string();
    if std::env::var_os("SHOW_INPUT").is_some() {
        eprintln!("{schema} {options:?} in setting {setting}");
    }
    Ok(compiled(|| {
        let json = Constraint::json_schema(&schema, &options, &Limits::DEFAULT)?;
        let until = || FreeText { until: vec!["ab".to_owned()], ..FreeText::default() };
        match setting {
            0 => Constraint::sequence(
                &[
                    Constraint::delimiter("a(", &Limits::DEFAULT),
                    json,
                    Constraint::regex("[)1]+", &Limits::DEFAULT)?,
                ],
                &Limits::DEFAULT,
            ),
            1 => Constraint::sequence(
                &[Constraint::text(until(), &Limits::DEFAULT)?, json],
                &Limits::DEFAULT,
            ),
            2 => json.repeat(
                1,
                Some(3),
                Some(&Constraint::regex(",? ?", &Limits::DEFAULT)?),
                &Limits::DEFAULT,
            ),
            _ => Ok(json),
        }
    }))
}
