//! `anyOf`, `not` and `if`, the keywords under which a subschema may fail.

use super::{Lowering, Result, Subschema};
use crate::document::NodeId;
use crate::graph;
use crate::keyword::Keyword;
use crate::term::{Node, Term};

impl Lowering<'_> {
    /// Lowers a subschema whose failure will matter.
    pub(super) fn negated(&mut self, operand: Subschema) -> Result<Term> {
        // A malformed operand takes its keyword with it; as `true`, it would be a constraint.
        self.expect_schema(operand.node)?;
        let term = self.subschema(operand)?;
        self.negations.push((operand.node, term));
        Ok(term)
    }

    /// Holds where `test` does not. Negating twice must not turn a test into a statement.
    pub(super) fn failure(&mut self, test: Term) -> Term {
        let fails = self.terms.not(test);
        match self.terms[test] {
            Node::Not(_) if self.options.if_stated => self.terms.add(Node::Aside(fails)),
            _ => fails,
        }
    }

    /// A branch that always holds must not take the properties that the others state with it.
    pub(super) fn any_of(&mut self, mut branches: Vec<Term>) -> Term {
        if self.options.if_stated {
            let always = branches.iter_mut().filter(|branch| **branch == Term::TRUE);
            always.for_each(|branch| *branch = self.terms.blank());
        }
        self.terms.or(&branches)
    }

    pub(super) fn conditional(&mut self, schema: Subschema, test: NodeId) -> Result<Term> {
        let mut branch = |keyword| match self.sibling(schema, keyword) {
            Some(node) => self.subschema(schema.at(node)),
            None => Ok(Term::TRUE),
        };
        let (then, otherwise) = (branch(Keyword::Then)?, branch(Keyword::Else)?);
        let test = self.negated(schema.at(test))?;
        if then == otherwise {
            return Ok(then);
        }
        let (holds, fails) = (self.terms.add(Node::Aside(test)), self.failure(test));
        let cases = [self.terms.and(&[holds, then]), self.terms.and(&[fails, otherwise])];
        Ok(self.terms.or(&cases))
    }

    pub(super) fn warn_of_negated_uniqueness(&mut self) {
        let Some(unique) = self.unique.filter(|_| !self.negations.is_empty()) else { return };
        let operands = self.negations.iter().map(|&(_, operand)| operand).collect();
        let reaches = graph::reaching(&self.terms, operands, unique);
        for (node, operand) in std::mem::take(&mut self.negations) {
            if reaches[operand.index()] {
                let message = "`uniqueItems` is negated here; a value that is valid only \
                               because it repeats an item is not generated";
                self.warn(node, message);
            }
        }
    }
}
