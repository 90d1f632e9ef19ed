//! The Python extension module, `tokensieve._native`.
//!
//! It checks and converts arguments, and delegates to the engine. A warm step keeps the
//! interpreter attached, since detaching would cost about as much as the step; compiling and
//! batches detach. No panic leaves this crate as anything but `tokensieve.Error`.

mod arguments;
mod batch;
mod calls;
mod errors;
mod fork;
mod index;
mod keywords;
mod language;
mod limits;
mod matcher;
mod matrix;
mod options;
mod sql;
mod vocabulary;

use pyo3::prelude::*;

// The system allocator is shared with Python, and stalls for milliseconds to merge what that freed.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

// Masks are written in place on the strength of the interpreter's lock.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    vocabulary::register(module)?;
    module.add_class::<language::Language>()?;
    module.add_class::<index::Index>()?;
    module.add_class::<matcher::Matcher>()?;
    calls::register(module)?;
    fork::register();
    let unicode = module.py().import("unicodedata")?.getattr("unidata_version")?.to_string();
    tokensieve::follow_unicode(unicode.rsplit_once('.').map_or(&unicode, |parts| parts.0));
    module.add_function(wrap_pyfunction!(limits::get_limits, module)?)?;
    module.add_function(wrap_pyfunction!(limits::set_limits, module)?)?;
    module.add_function(wrap_pyfunction!(limits::with_limits, module)?)?;
    module.add_function(wrap_pyfunction!(limits::pooled, module)?)?;
    module.add_function(wrap_pyfunction!(limits::schema_tally, module)?)?;
    module.add_function(wrap_pyfunction!(keywords::regex_as_pattern, module)?)?;
    module.add_function(wrap_pyfunction!(keywords::regex_of_format_1, module)?)?;
    module.add_function(wrap_pyfunction!(batch::fill_masks, module)?)?;
    module.add_function(wrap_pyfunction!(batch::apply_mask, module)?)
}
