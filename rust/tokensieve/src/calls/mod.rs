//! Constraints for replies that call tools: [`Tools`] and [`StructuralTag`].
//!
//! Both are made of the same parts: free text that a trigger interrupts (`parts`), and arguments
//! in some style (`arguments`). A [`ChatFormat`] is plain data. The one constraint that `reply`
//! makes of it gives the masks, and `reader` turns its captures into reasoning, content and calls.
//!
//! Invariant: all the parts of one source share one compile budget.

mod arguments;
mod choice;
mod custom;
mod format;
mod listing;
mod parts;
mod reader;
mod reply;
mod schemas;
mod tag;
mod tools;

pub use arguments::{ArgumentStyle, FieldDialect};
pub use choice::ToolChoice;
pub use custom::ToolInput;
pub use format::{ChatFormat, Content, FormatPart, Slot, Spelling};
pub use listing::{Tool, ToolList};
pub use reader::{Delta, Reply, ReplyReader, ToolCall};
pub use tag::{StructuralTag, TagOptions};
use tokensieve_limits::meter;
use tokensieve_schema::{ErrorKind, JsonText};
pub use tools::{Tools, ToolsOptions};

use crate::{Error, ExtraProperties, Limits, SchemaOptions};

type Result<T, E = Error> = std::result::Result<T, E>;

impl SchemaOptions {
    /// Returns the options for a schema that says what a model should write, as in a tool: objects
    /// have only their declared keys, and `"nullable": true` admits null.
    pub fn as_meant() -> Self {
        Self { extra_properties: ExtraProperties::IfStated, nullable: true, ..Self::default() }
    }
}

/// Runs `work` within the budget of one source. If that runs out, the error names the part in which
/// it did.
fn compiling<T>(limits: &Limits, bytes: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut fault = None;
    let work = || work().inspect_err(|error| fault = Some(error.clone()));
    limits.apply(|| meter::compiling(bytes, work)).map_err(|limit| match fault {
        Some(located @ Error::Constraint { is_limit: true, .. }) => located,
        _ => limit.into(),
    })?
}

/// Parses the JSON text of `subject`. `malformed` makes the error for a fault of syntax.
fn parsed(text: &str, subject: &str, malformed: fn(String) -> Error) -> Result<JsonText> {
    JsonText::read(text).map_err(|error| match error.kind {
        ErrorKind::Syntax(fault) => malformed(format!("{subject} is not JSON: {fault}")),
        ErrorKind::Exceeded(limit) => Error::refusal(format!("{subject} {limit}")).into_limit(),
        _ => error.into(),
    })
}
