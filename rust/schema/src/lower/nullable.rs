//! OpenAPI's `nullable`, which JSON Schema does not have.

use rustc_hash::FxHashMap;
use tokensieve_limits::deep;

use super::Lowering;
use crate::document::{Json, NodeId};
use crate::kind::Kind;
use crate::term::{Node, Term, Terms};

impl Lowering<'_> {
    /// The meaning of a subschema whose other keywords make `term`.
    pub(super) fn nullable(&mut self, flag: NodeId, term: Term) -> Term {
        if self.document.json(flag) != Json::Bool(true) {
            return term;
        }
        if !self.options.nullable {
            self.nullables.push((flag, term));
            return term;
        }
        let null = self.terms.add(Node::Kinds(Kind::Null.into()));
        self.terms.or(&[term, null])
    }

    pub(super) fn warn_of_nullables(&mut self) {
        let mut known = FxHashMap::default();
        for (flag, term) in std::mem::take(&mut self.nullables) {
            if !admits_null(&self.terms, term, &mut known) {
                let message = "`nullable` is OpenAPI's and is ignored, so null is not allowed; \
                               pass nullable=True";
                self.warn(flag, message);
            }
        }
    }
}

fn admits_null(terms: &Terms, term: Term, known: &mut FxHashMap<Term, bool>) -> bool {
    if let Some(&admits) = known.get(&term) {
        return admits;
    }
    let mut holds = |&operand: &Term| deep(|| admits_null(terms, operand, known));
    let admits = match &terms[term] {
        Node::False => false,
        Node::Kinds(kinds) => kinds.contains(Kind::Null),
        Node::Ref(slot) => holds(&terms.definition(*slot)),
        Node::Aside(inner) => holds(inner),
        Node::Not(inner) => !holds(inner),
        Node::And(all) => all.iter().all(holds),
        Node::Or(all) => all.iter().any(holds),
        Node::One(all) => all.iter().filter(|operand| holds(operand)).count() == 1,
        _ => true,
    };
    known.insert(term, admits);
    admits
}
