//! `format` and `x-tokensieve`.

use std::sync::Arc;

use super::{Lowering, Result};
use crate::document::NodeId;
use crate::error::clip;
use crate::format::{Content, Format, Strings};
use crate::term::{Node, Term};

impl Lowering<'_> {
    /// The caller's formats come before those of the specification.
    pub(super) fn format(&mut self, value: NodeId) -> Result<Term> {
        let name = self.document.string(value)?;
        if let Some(content) = self.formats.named(self.text.at(value))? {
            return Ok(self.holding(value, content));
        }
        if let Some(pattern) = tokensieve_automata::format(name) {
            return Ok(self.terms.strings(pattern, name, true));
        }
        self.warn(value, &format!("unknown format `{}` is not enforced", clip(name)));
        Ok(Term::TRUE)
    }

    pub(super) fn inline_format(&mut self, value: NodeId) -> Result<Term> {
        let content = self.formats.inline(self.text.at(value))?;
        Ok(self.holding(value, content))
    }

    /// Holds of the strings that have `content`, as the keyword at `value` asks.
    fn holding(&mut self, value: NodeId, content: Arc<Content>) -> Term {
        self.warnings.inherit(&clip(&content.name), &content.warnings);
        match &content.strings {
            Strings::Listed(texts) => {
                let words = self.terms.word_set(texts.iter().map(String::as_str));
                self.terms.add(Node::Words(words))
            }
            Strings::Regular(pattern, _) => {
                let term = self.terms.strings(pattern.clone(), &content.name, true);
                self.terms.sources.last_mut().expect("it was just added").content = Some(content);
                term
            }
            Strings::Opaque => {
                let (pointer, reference) = (self.document.pointer(value), self.terms.declare());
                let format = Node::Format(Arc::new(Format { content, pointer, reference }));
                let format = self.terms.add(format);
                self.terms.define(reference, format);
                reference
            }
        }
    }
}
