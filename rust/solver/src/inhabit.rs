//! Whether a term has a value that can be written: a least fixed point, found depth first.
//!
//! A term that is being decided counts as empty meanwhile. A proof is always final. An "empty"
//! that leant on such an assumption is provisional, and is forgotten if the assumption fails.

use rustc_hash::FxHashSet;
use tokensieve_limits::deep;
use tokensieve_schema::{Kind, Node, Term};

use crate::table::PerTerm;
use crate::{ContainerState, NumeralsId, Result, Solver};

/// Where to find one value of a term. Following proofs always comes to an end.
#[derive(Clone, Copy)]
pub(crate) enum Proof {
    Constant(Kind),
    Number(NumeralsId),
    /// The term, restricted to strings.
    String(Term),
    Container(ContainerState),
}

#[derive(Clone, Copy)]
enum Status {
    Open {
        assumed: bool,
    },
    Provisional,
    Empty,
    /// With how many proofs came before.
    Proven(Proof, u32),
}

#[derive(Default)]
pub(crate) struct Proofs {
    status: PerTerm<Status>,
    /// Whether a term is seen to be inhabited without a proof.
    evident: PerTerm<bool>,
    provisional: Vec<Term>,
    depth: u32,
    /// How many terms are proven.
    pub made: u32,
    /// Grows whenever an answer leans on an assumption. A failure may be remembered only if
    /// this did not change while it was worked out.
    pub assumptions: u64,
}

impl Proofs {
    /// Whether `term` was among the first `count` to be proven.
    pub fn is_early(&self, term: Term, count: u32) -> bool {
        matches!(self.status.get(term), Some(&Status::Proven(_, before)) if before < count)
    }

    fn settle(&mut self, from: usize, status: Option<Status>) {
        for term in self.provisional.drain(from..) {
            *self.status.slot(term) = status;
        }
    }
}

impl Solver {
    /// Whether some value that satisfies `term` can be written.
    pub fn inhabited(&mut self, term: Term) -> Result<bool> {
        Ok(self.proof(term)?.is_some())
    }

    /// [`Self::inhabited`], for a value that no completion has to write. That needs no proof, so a
    /// container that may be empty is not laid out.
    pub(crate) fn may_be_written(&mut self, term: Term) -> Result<bool> {
        let is_evident = match self.proofs.evident.get(term) {
            Some(&known) => known,
            None => {
                let is_evident = self.allows_empty_container(term);
                *self.proofs.evident.slot(term).insert(is_evident)
            }
        };
        Ok(is_evident || self.inhabited(term)?)
    }

    /// A quick, sufficient test that `[]` or `{}` satisfies `term` and can be written.
    fn allows_empty_container(&self, term: Term) -> bool {
        let term = match self.terms[term] {
            Node::Ref(slot) => self.terms.definition(slot),
            _ => term,
        };
        let Node::And(operands) = &self.terms[term] else { return false };
        let allows = |kind: Kind| {
            operands.iter().all(|&operand| match self.terms[operand] {
                Node::Kinds(kinds) => kinds.contains(kind),
                Node::MemberCount { min, .. } | Node::ItemCount { min, .. } => min == 0,
                Node::Member(..) | Node::Members { .. } | Node::Stated(_) | Node::Open => true,
                Node::Item(..) | Node::Items { .. } | Node::Unique => true,
                _ => false,
            })
        };
        [Kind::Object, Kind::Array]
            .into_iter()
            .any(|kind| self.kinds.contains(kind) && allows(kind))
    }

    pub(crate) fn proof(&mut self, term: Term) -> Result<Option<Proof>> {
        let proofs = &mut self.proofs;
        match proofs.status.slot(term) {
            Some(Status::Proven(proof, _)) => return Ok(Some(*proof)),
            Some(Status::Empty) => return Ok(None),
            Some(status) => {
                if let Status::Open { assumed } = status {
                    *assumed = true;
                }
                proofs.assumptions += 1;
                return Ok(None);
            }
            unknown => *unknown = Some(Status::Open { assumed: false }),
        }
        let (assumptions, mark) = (proofs.assumptions, proofs.provisional.len());
        proofs.depth += 1;
        let found = deep(|| self.prove(term));

        let proofs = &mut self.proofs;
        proofs.depth -= 1;
        let assumed = matches!(proofs.status.get(term), Some(Status::Open { assumed: true }));
        *proofs.status.slot(term) = match found {
            Ok(Some(proof)) => {
                proofs.made += 1;
                Some(Status::Proven(proof, proofs.made - 1))
            }
            Ok(None) if proofs.assumptions == assumptions => Some(Status::Empty),
            Ok(None) => {
                proofs.provisional.push(term);
                Some(Status::Provisional)
            }
            Err(_) => None,
        };
        if assumed && !matches!(found, Ok(None)) {
            proofs.settle(mark, None);
        }
        if proofs.depth == 0 {
            proofs.settle(0, Some(Status::Empty));
            proofs.assumptions = assumptions;
        }
        found
    }

    fn prove(&mut self, term: Term) -> Result<Option<Proof>> {
        /// From this depth on, each level of proofs takes stack that no earlier call has touched.
        const DEEP: u32 = 256;
        self.charge(if self.proofs.depth < DEEP { 16 } else { 320 })?;
        for kind in Kind::ALL {
            let restricted = self.restrict_written(term, kind)?;
            let proof = match kind {
                _ if restricted == Term::FALSE => None,
                Kind::Null | Kind::True | Kind::False => Some(Proof::Constant(kind)),
                Kind::Number => self.numerals_of(restricted)?.map(Proof::Number),
                Kind::String => {
                    let strings = self.strings(restricted)?;
                    let empty = strings.words.is_empty() && strings.texts.is_empty();
                    (!empty).then_some(Proof::String(restricted))
                }
                Kind::Array | Kind::Object => {
                    self.first_states(restricted, kind, 1)?.pop().map(Proof::Container)
                }
            };
            if proof.is_some() {
                return Ok(proof);
            }
        }
        Ok(None)
    }

    /// [`Self::restrict`], but false for a kind that cannot be written.
    pub(crate) fn restrict_written(&mut self, term: Term, kind: Kind) -> Result<Term> {
        if self.kinds.contains(kind) { self.restrict(term, kind) } else { Ok(Term::FALSE) }
    }

    /// A chain of empty terms from `term`, which is empty, down through what each requires.
    pub fn causes_of_emptiness(&mut self, term: Term) -> Result<Vec<Term>> {
        let (mut chain, mut seen) = (Vec::new(), FxHashSet::default());
        let mut next = Some(term);
        while let Some(term) = next.take().filter(|&term| term != Term::FALSE && seen.insert(term))
        {
            chain.push(term);
            let restricted = self.restrict(term, Kind::Object)?;
            if let [only] = self.alternatives(restricted, Kind::Object)?[..] {
                next = self.empty_requirement(only)?;
            }
        }
        Ok(chain)
    }
}
