//! `not` and `if`, the keywords under which a subschema may have to fail.

use super::{Lowering, Place, Result};
use crate::document::NodeId;
use crate::graph;
use crate::keyword::Keyword;
use crate::term::{Node, Term};

impl Lowering<'_> {
    /// Lowers a subschema whose failure will matter.
    pub(super) fn negated(&mut self, operand: Place) -> Result<Term> {
        // A malformed operand takes its keyword with it; as `true`, it would be a constraint.
        self.expect_schema(operand.node)?;
        let term = self.subschema(operand)?;
        self.negations.push((operand.node, term));
        Ok(term)
    }

    pub(super) fn conditional(&mut self, place: Place, test: NodeId) -> Result<Term> {
        let mut branch = |keyword| match self.sibling(place, keyword) {
            Some(node) => self.subschema(place.at(node)),
            None => Ok(Term::TRUE),
        };
        let (then, otherwise) = (branch(Keyword::Then)?, branch(Keyword::Else)?);
        let test = self.negated(place.at(test))?;
        if then == otherwise {
            return Ok(then);
        }
        let (holds, fails) = (self.terms.add(Node::Aside(test)), self.terms.not(test));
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
