//! Remarks about a schema that compiles, each with its place.

use rustc_hash::FxHashSet;

use crate::document::{Document, NodeId};
use crate::error::{SchemaError, located};

/// Remarks beyond this many are only counted. Dropped keywords are always listed.
const LISTED: usize = 100;

#[derive(Default)]
pub(crate) struct Warnings {
    lines: Vec<String>,
    /// A subschema is read once for each dynamic scope, but is remarked on once.
    remarked: FxHashSet<NodeId>,
    dropped: FxHashSet<NodeId>,
}

impl Warnings {
    pub(crate) fn remark(&mut self, document: &Document, node: NodeId, message: &str) {
        if self.remarked.insert(node) && self.remarked.len() <= LISTED {
            self.lines.push(located(&document.pointer(node), message));
        }
    }

    /// Passes on the warnings of the format called `name`.
    pub(crate) fn inherit(&mut self, name: &str, lines: &[String]) {
        let room = LISTED.saturating_sub(self.lines.len());
        self.lines
            .extend(lines.iter().take(room).map(|it| format!("in the format `{name}`: {it}")));
    }

    pub(crate) fn dropped(&mut self, node: NodeId, what: &str, error: &SchemaError) {
        if self.dropped.insert(node) {
            self.lines.push(dropped(what, error));
        }
    }

    pub(crate) fn into_lines(mut self) -> Vec<String> {
        if self.remarked.len() > LISTED {
            self.lines.push(format!("and {} more warnings", self.remarked.len() - LISTED));
        }
        self.lines
    }
}

pub(crate) fn dropped(what: &str, error: &SchemaError) -> String {
    format!("{what} is dropped, so the output may be invalid: {error}")
}
