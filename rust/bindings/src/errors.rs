//! Engine failures and panics as the package's exceptions.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::import_exception;
use pyo3::prelude::*;
use tokensieve::{Error as Failure, Interrupted, Location, interruptible};

use crate::fork::{self, Busy};

import_exception!(tokensieve._errors, BudgetError);
import_exception!(tokensieve._errors, ConstraintError);
import_exception!(tokensieve._errors, Error);
import_exception!(tokensieve._errors, LimitError);
import_exception!(tokensieve._errors, StepLimitError);
import_exception!(tokensieve._errors, VocabularyError);

/// Runs engine code, and turns whatever goes wrong into an exception.
#[inline]
pub fn call<T>(work: impl FnOnce() -> Result<T, Failure>) -> PyResult<T> {
    // A matcher changes only after all fallible work is done, so a panic leaves it whole.
    catch_unwind(AssertUnwindSafe(work)).map_err(from_panic)?.map_err(from_failure)
}

/// Like [`call`], while other Python threads run, and until a signal handler raises.
pub fn call_detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, Failure> + Send,
) -> PyResult<T> {
    let is_interrupted = || {
        let check = |py: Python<'_>| py.check_signals().map_err(|error| error.restore(py));
        fork::pause(check) == Some(Err(()))
    };
    let busy = Busy::new(py);
    match py.detach(|| (call(|| Ok(interruptible(is_interrupted, work))), drop(busy)).0)? {
        Ok(result) => result.map_err(from_failure),
        Err(Interrupted) => Err(PyErr::fetch(py)),
    }
}

/// Like [`call`], but detached if the work is long enough to be worth it.
pub fn call_sized<T: Send>(
    py: Python<'_>,
    is_long: bool,
    work: impl FnOnce() -> Result<T, Failure> + Send,
) -> PyResult<T> {
    if is_long { call_detached(py, work) } else { call(work) }
}

#[cold]
pub fn from_failure(failure: Failure) -> PyErr {
    let message = failure.to_string().replace("(see Limits)", "(see set_limits)");
    match failure {
        Failure::Constraint { location, is_limit: true, .. } => {
            located::<LimitError>(message, location)
        }
        Failure::Constraint { location, .. } => located::<ConstraintError>(message, location),
        Failure::Tokenizer(_)
        | Failure::Unspellable(_)
        | Failure::Unwritable
        | Failure::UnknownToken(_) => VocabularyError::new_err(message),
        Failure::WrongType(_) => PyTypeError::new_err(message),
        Failure::StepLimit(_) => StepLimitError::new_err(message),
        Failure::Budget { needed, .. } => BudgetError::new_err((message, needed)),
        Failure::Io(kind, _) => std::io::Error::new(kind, message).into(),
        Failure::Tokens(_)
        | Failure::TokenOutOfRange { .. }
        | Failure::RollbackTooFar { .. }
        | Failure::NarrowMask { .. }
        | Failure::Draft(_)
        | Failure::MixedVocabularies(_) => PyValueError::new_err(message),
    }
}

fn located<E: pyo3::PyTypeInfo>(message: String, location: Option<Location>) -> PyErr {
    match location {
        Some(Location::Span(span) | Location::Excerpt { span, .. }) => {
            PyErr::new::<E, _>((message, (span.start, span.end)))
        }
        Some(Location::Pointer(pointer)) => PyErr::new::<E, _>((message, pointer)),
        None => PyErr::new::<E, _>(message),
    }
}

#[cold]
fn from_panic(payload: Box<dyn Any + Send>) -> PyErr {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no details");
    Error::new_err(format!("a bug in tokensieve stopped this call: {text:.200}"))
}
