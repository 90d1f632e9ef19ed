//! Rewrites `unevaluatedProperties` and `unevaluatedItems` as clauses without annotations.
//!
//! A clause supposes that certain conditions fail: either one of them holds after all, or
//! whatever the other conditions could not cover satisfies the keyword's subschema. The clause
//! that supposes exactly the failing conditions is the keyword's meaning, and implies the rest.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use tokensieve_limits::meter;

use super::evaluated::{Cover, Part};
use super::{ENTRY_WORK, Lowering, Result, Subschema};
use crate::document::NodeId;
use crate::error::ErrorKind;
use crate::term::{Node, Term, Terms};
use crate::word::Word;

/// Each doubles the clauses.
const MOST_CONDITIONS: usize = 10;

/// The covers of one subschema by sort, each with its condition.
struct Covers {
    all: Term,
    names: Vec<(Word, Term)>,
    prefixes: BTreeMap<u32, Term>,
    matching: Vec<(Term, Term)>,
}

/// One guess at which conditions fail.
struct Supposition {
    failing: Vec<Term>,
    /// Holds of the keys or items that are covered even so.
    covered: Term,
}

impl Lowering<'_> {
    pub(super) fn unevaluated_properties(
        &mut self,
        schema: Subschema,
        node: NodeId,
    ) -> Result<Term> {
        let value = self.subschema(schema.at(node))?;
        let Some(covers) = self.covers(schema, Part::Members, value)? else {
            return Ok(Term::TRUE);
        };
        let mut clauses = Vec::new();
        for &(name, condition) in covers.names.iter().filter(|(_, when)| *when != Term::TRUE) {
            let key = self.terms.words.text(name);
            meter::charge(ENTRY_WORK + (ENTRY_WORK + key.len() / 2) * covers.matching.len())?;
            let patterns =
                covers.matching.iter().filter(|(keys, _)| admits(&self.terms, *keys, key));
            let excuses = patterns.map(|&(_, when)| when).chain([condition, covers.all]).collect();
            clauses.push(self.clause(Node::Member(name, value), excuses)?);
        }
        let mut except: Vec<Word> = covers.names.iter().map(|&(name, _)| name).collect();
        except.sort_unstable();
        let except: Arc<[Word]> = except.into();
        for Supposition { failing, covered } in self.suppositions(node, &covers)? {
            let keys = self.terms.not(covered);
            let rest = Node::Members { except: except.clone(), keys, value };
            clauses.push(self.clause(rest, failing)?);
        }
        Ok(self.terms.and(&clauses))
    }

    pub(super) fn unevaluated_items(&mut self, schema: Subschema, node: NodeId) -> Result<Term> {
        let value = self.subschema(schema.at(node))?;
        let Some(mut covers) = self.covers(schema, Part::Items, value)? else {
            return Ok(Term::TRUE);
        };
        covers.prefixes.insert(0, Term::TRUE);
        let mut clauses = Vec::new();
        for Supposition { mut failing, covered } in self.suppositions(node, &covers)? {
            let value = self.terms.or(&[value, covered]);
            for (&from, &condition) in covers.prefixes.iter().rev() {
                clauses.push(self.clause(Node::Items { from, value }, failing.clone())?);
                if condition == Term::TRUE {
                    break;
                }
                failing.push(condition);
            }
        }
        Ok(self.terms.and(&clauses))
    }

    /// What the other keywords evaluate, unless that leaves `value` nothing to do.
    fn covers(&mut self, schema: Subschema, part: Part, value: Term) -> Result<Option<Covers>> {
        if value == Term::TRUE {
            return Ok(None);
        }
        let mut covers = Covers {
            all: Term::FALSE,
            names: Vec::new(),
            prefixes: BTreeMap::new(),
            matching: Vec::new(),
        };
        for (cover, condition) in self.evaluated_beside(schema, part)? {
            match cover {
                _ if condition == Term::FALSE => {}
                Cover::All => covers.all = condition,
                Cover::Name(name) => covers.names.push((name, condition)),
                Cover::Prefix(length) => covers.prefixes.extend([(length, condition)]),
                Cover::Matching(term) => covers.matching.push((term, condition)),
            }
        }
        Ok((covers.all != Term::TRUE).then_some(covers))
    }

    /// One supposition for each subset of the conditions on patterns, or on `contains`.
    fn suppositions(&mut self, node: NodeId, covers: &Covers) -> Result<Vec<Supposition>> {
        let mut by_condition: IndexMap<Term, Vec<Term>> = IndexMap::new();
        for &(term, condition) in &covers.matching {
            by_condition.entry(condition).or_default().push(term);
        }
        let certain = by_condition.shift_remove(&Term::TRUE).unwrap_or_default();
        if by_condition.len() > MOST_CONDITIONS {
            let unit =
                "conditional `patternProperties` or `contains` under one `unevaluated` keyword";
            return Err(self
                .document
                .error(node, ErrorKind::Limit { limit: MOST_CONDITIONS, unit }));
        }
        let size = 1 + covers.matching.len() + covers.names.len();
        let suppose = |subset: u32| {
            meter::charge(ENTRY_WORK * size)?;
            let (mut failing, mut covered) = (vec![covers.all], certain.clone());
            for (bit, (&condition, terms)) in by_condition.iter().enumerate() {
                match subset >> bit & 1 {
                    1 => failing.push(condition),
                    _ => covered.extend(terms),
                }
            }
            Ok(Supposition { failing, covered: self.terms.or(&covered) })
        };
        (0..1 << by_condition.len()).map(suppose).collect()
    }

    /// The assertion, unless one of the excuses holds.
    fn clause(&mut self, assertion: Node, excuses: Vec<Term>) -> Result<Term> {
        meter::charge(0)?;
        let assertion = self.terms.add(assertion);
        let excuse = self.terms.or(&excuses);
        if excuse == Term::FALSE {
            return Ok(assertion);
        }
        let clause = self.terms.or(&[assertion, excuse]);
        Ok(self.terms.add(Node::Aside(clause)))
    }
}

/// Whether a key satisfies the term of one pattern.
fn admits(terms: &Terms, pattern: Term, key: &str) -> bool {
    match &terms[pattern] {
        Node::And(parts) => parts.iter().all(|&part| admits(terms, part, key)),
        Node::Pattern(automaton) => automaton.0.matches(key),
        Node::Length { min, max } => (*min..=*max).contains(&(key.chars().count() as u32)),
        _ => pattern == Term::TRUE,
    }
}
