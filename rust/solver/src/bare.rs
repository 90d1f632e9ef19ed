//! The values of a term, kind by kind, for a notation other than JSON.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_automata::{Expression, ecma_expression, format_expression};
use tokensieve_limits::{deep, meter};
use tokensieve_numbers::NumberSet;
use tokensieve_schema::{Content, Kind, Kinds, Node, Schema, Strings, Term, UNBOUNDED};

use crate::{Result, Solver, TooHard};

type Known = FxHashMap<(Term, bool), Expression>;

/// The strings that satisfy a term, with no quotes and no escapes.
pub enum BareStrings {
    None,
    /// Just these.
    Listed(Vec<String>),
    Some(Expression),
    All,
}

impl Solver {
    /// The strings that satisfy `term`, apart from those of its [guests](Self::guests_of).
    pub fn bare_strings(&mut self, term: Term) -> Result<BareStrings> {
        let restricted = self.restrict(term, Kind::String)?;
        if restricted == Term::TRUE {
            return Ok(BareStrings::All);
        }
        let opening = self.opening(term)?;
        let (words, texts) = (opening.words, opening.texts.clone());
        Ok(match (words, texts.iter().all(|&text| self.text(text).guest.is_some())) {
            (words, true) if words.is_empty() => BareStrings::None,
            (words, true) => {
                let words = self.entries(words).iter().map(|it| self.terms.words.text(it.word));
                meter::charge(words.clone().map(|text| 24 + text.len()).sum())?;
                BareStrings::Listed(words.map(Into::into).collect())
            }
            _ => BareStrings::Some(self.expression(restricted)?),
        })
    }

    /// The formats, each read by a guest, all of whose strings satisfy `term`.
    pub fn guests_of(&mut self, term: Term) -> Result<Vec<Arc<Content>>> {
        let texts = self.opening(term)?.texts.clone();
        let guests = texts.iter().filter_map(|&text| self.text(text).guest.as_ref());
        Ok(guests.map(|&(id, _)| self.content(id).clone()).collect())
    }

    /// What `term` says of numbers.
    pub fn of_numbers(&mut self, term: Term) -> Result<Term> {
        self.restrict(term, Kind::Number)
    }

    /// `term`, with no numbers but integers.
    pub fn only_integers(&mut self, term: Term) -> Term {
        let integers = self.terms.add(Node::Number(NumberSet::shared_integers().clone()));
        self.terms.and(&[term, integers])
    }

    /// The schema of the values of `term` that are of these `kinds`.
    pub fn part(&mut self, term: Term, kinds: Kinds) -> Result<Schema> {
        let kinds = self.terms.add(Node::Kinds(kinds));
        let [root, stated] = [self.unstated(term), term].map(|t| self.terms.and(&[kinds, t]));
        Ok(self.terms.part(root, stated)?)
    }

    /// `term` as its schema wrote it, without what closes its objects.
    pub fn unstated(&mut self, term: Term) -> Term {
        self.take_stated(term).0
    }

    /// The strings of a term that is restricted to strings.
    pub(crate) fn expression(&mut self, restricted: Term) -> Result<Expression> {
        let expression = self.translate(restricted, true, &mut Known::default())?;
        // Whoever walks it meets a shared part at each use.
        meter::charge(expression.outline().size)?;
        Ok(expression)
    }

    /// The strings for which `term` certainly has the value `holds`.
    fn translate(&mut self, term: Term, holds: bool, known: &mut Known) -> Result<Expression> {
        self.charge(8)?;
        if let Some(expression) = known.get(&(term, holds)) {
            return Ok(expression.clone());
        }
        let expression = deep(|| match self.terms[term].clone() {
            Node::Not(inner) => self.translate(inner, !holds, known),
            Node::One(operands) => {
                self.charge(operands.len())?;
                let halved = self.halve(&operands);
                self.translate(halved, holds, known)
            }
            ref junction @ (Node::And(ref operands) | Node::Or(ref operands)) => {
                let is_all = matches!(junction, Node::And(_)) == holds;
                let join = if is_all { Expression::intersection } else { Expression::choice };
                let parts = operands.iter().map(|&operand| self.translate(operand, holds, known));
                parts.collect::<Result<_>>().map(join)
            }
            _ if holds => self.assertion(term, false),
            _ => Ok(self.assertion(term, true)?.complement()),
        })?;
        Ok(known.entry((term, holds)).or_insert(expression).clone())
    }

    /// The strings of an assertion. A format that is enforced by a subset also has a hull.
    fn assertion(&mut self, term: Term, is_hull: bool) -> Result<Expression> {
        Ok(match &self.terms[term] {
            Node::True => Expression::anything(),
            Node::Format(_) if is_hull => Expression::anything(),
            Node::Words(words) => {
                let texts = words.iter().map(|&word| self.terms.words.text(word));
                meter::charge(texts.clone().map(|text| 24 + text.len()).sum())?;
                Expression::choice(texts.map(Expression::literal).collect())
            }
            &Node::Length { min, max } => {
                Expression::any_char().repeat(min, (max != UNBOUNDED).then_some(max))
            }
            Node::Pattern(_) => {
                self.charge(self.terms.sources.len() / 8)?;
                let source = self.terms.sources.iter().find(|source| source.automaton == term);
                let source = source.expect("each pattern was read from a source");
                if let Some(Strings::Regular(_, all)) =
                    source.content.as_ref().map(|it| &it.strings)
                {
                    return Ok(all.clone());
                }
                match source.is_format {
                    true => format_expression(&source.text, is_hull),
                    false => ecma_expression(&source.text),
                }
                .map_err(TooHard::because)?
            }
            _ => Expression::choice(Vec::new()),
        })
    }
}
