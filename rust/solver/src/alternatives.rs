//! Splits a term about objects or arrays into alternatives, each a conjunction.
//!
//! A disjunction is split where that pays: when its branches declare properties of their own,
//! and so have their own order, and the product stays small. Otherwise it stays whole, as a
//! side condition. Counts always end up in the conjunction, never in a side condition.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_limits::deep;
use tokensieve_schema::{Kind, Node, Term, UNBOUNDED, Word};

use crate::{Result, Solver};

/// A second disjunction is multiplied out only up to this many alternatives.
const MOST_COMBINATIONS: usize = 24;
/// From this many branches on, a `oneOf` is searched for a discriminating property.
const MANY_BRANCHES: usize = 8;

pub(crate) type Memo = FxHashMap<Term, Arc<[Term]>>;

impl Solver {
    /// Conjunctions whose union is `restricted`, a term about objects or about arrays.
    pub(crate) fn alternatives(&mut self, restricted: Term, kind: Kind) -> Result<Vec<Term>> {
        let mut all = Vec::new();
        for &alternative in self.expand(restricted, kind)?.iter() {
            self.split_by_count(alternative, &mut all)?;
        }
        Ok(all)
    }

    fn expand(&mut self, term: Term, kind: Kind) -> Result<Arc<[Term]>> {
        match &self.terms[term] {
            Node::False => return Ok([].into()),
            Node::And(operands) if operands.iter().any(|&t| self.is_disjunction(t)) => {}
            _ if self.is_disjunction(term) => {}
            _ => return Ok([term].into()),
        }
        if let Some(known) = self.alternatives.get(&term) {
            return Ok(known.clone());
        }
        let mut all = deep(|| match self.terms[term].clone() {
            Node::Or(operands) => self.expand_any(&operands, kind),
            Node::One(operands) => self.expand_one(&operands, kind),
            _ => self.expand_all(&self.conjuncts(term), kind),
        })?;
        self.charge(all.len())?;
        let mut seen = FxHashSet::default();
        all.retain(|&alternative| alternative != Term::FALSE && seen.insert(alternative));
        Ok(self.alternatives.entry(term).or_insert(all.into()).clone())
    }

    fn is_disjunction(&self, term: Term) -> bool {
        matches!(self.terms[term], Node::Or(_) | Node::One(_))
    }

    fn expand_any(&mut self, operands: &[Term], kind: Kind) -> Result<Vec<Term>> {
        let mut all = Vec::new();
        for &operand in operands {
            let alternatives = self.expand(operand, kind)?;
            self.charge(alternatives.len())?;
            all.extend_from_slice(&alternatives);
        }
        Ok(all)
    }

    fn expand_one(&mut self, operands: &[Term], kind: Kind) -> Result<Vec<Term>> {
        let tags = self.discriminator(operands)?;
        let mut all = Vec::new();
        for (index, &operand) in operands.iter().enumerate() {
            let rivals: Vec<Term> = match &tags {
                Some(tags) => tags.rivals(index).map(|rival| operands[rival]).collect(),
                None => [&operands[..index], &operands[index + 1..]].concat(),
            };
            self.charge(rivals.len())?;
            let rivals = self.terms.or(&rivals);
            for &alternative in self.expand(operand, kind)?.iter() {
                self.charge(1)?;
                all.push(self.minus(alternative, rivals));
            }
        }
        Ok(all)
    }

    fn expand_all(&mut self, operands: &[Term], kind: Kind) -> Result<Vec<Term>> {
        let declared: FxHashSet<Word> = operands.iter().filter_map(|&t| self.declared(t)).collect();
        let mut rows = vec![Vec::with_capacity(operands.len())];
        for &operand in operands {
            let mut choices: Arc<[Term]> = [operand].into();
            if self.is_disjunction(operand)
                && (kind == Kind::Array || !self.declarations(operand)?.is_subset(&declared))
            {
                let split = self.expand(operand, kind)?;
                if rows.len() == 1 || rows.len() * split.len() <= MOST_COMBINATIONS {
                    choices = split;
                }
            }
            if let [only] = *choices {
                rows.iter_mut().for_each(|row| row.push(only));
            } else {
                self.charge(rows.len() * choices.len() * (4 + operands.len()))?;
                let extended =
                    |row: &Vec<Term>, &choice: &Term| [row.as_slice(), &[choice]].concat();
                rows =
                    rows.iter().flat_map(|row| choices.iter().map(|c| extended(row, c))).collect();
            }
            self.charge(rows.len())?;
        }
        rows.iter().map(|row| self.charge(1).map(|()| self.terms.and(row))).collect()
    }

    fn declared(&self, term: Term) -> Option<Word> {
        match self.terms[term] {
            Node::Member(key, _) => Some(key),
            _ => None,
        }
    }

    /// The properties that some branch of `term` declares.
    pub(crate) fn declarations(&mut self, term: Term) -> Result<FxHashSet<Word>> {
        let (mut names, mut seen) = (FxHashSet::default(), FxHashSet::default());
        let mut pending = vec![term];
        while let Some(next) = pending.pop() {
            match &self.terms[next] {
                Node::And(all) | Node::Or(all) | Node::One(all) if seen.insert(next) => {
                    pending.extend_from_slice(all);
                }
                _ => names.extend(self.declared(next)),
            }
            self.charge(1)?;
        }
        Ok(names)
    }

    /// A required property that every branch pins to a few strings.
    pub(crate) fn discriminator(&mut self, operands: &[Term]) -> Result<Option<Tags>> {
        if operands.len() < MANY_BRANCHES {
            return Ok(None);
        }
        'keys: for &conjunct in self.conjuncts(operands[0]).iter() {
            let Node::Has(key) = self.terms[conjunct] else { continue };
            let mut tags = Tags::default();
            for (index, &operand) in operands.iter().enumerate() {
                let conjuncts = self.conjuncts(operand);
                self.charge(1 + conjuncts.len() / 4)?;
                let value = conjuncts.iter().find_map(|&term| match self.terms[term] {
                    Node::Member(name, value) if name == key => Some(value),
                    _ => None,
                });
                let Some(value) = value.filter(|_| conjuncts.contains(&conjunct)) else {
                    continue 'keys;
                };
                let Some(words) = self.only_words(value)? else { continue 'keys };
                self.charge(4 * words.len())?;
                words.iter().for_each(|&word| tags.owners.entry(word).or_default().push(index));
                tags.words.push(words);
            }
            if tags.owners.len() > 1 {
                return Ok(Some(tags));
            }
        }
        Ok(None)
    }

    fn only_words(&mut self, term: Term) -> Result<Option<Arc<[Word]>>> {
        let mut found = None;
        for kind in Kind::ALL {
            let restricted = self.restrict(term, kind)?;
            match &self.terms[restricted] {
                Node::False => {}
                Node::Words(words) => found = Some(words.clone()),
                _ => return Ok(None),
            }
        }
        Ok(found)
    }

    /// Pushes one alternative for each range of counts that the side conditions tell apart.
    fn split_by_count(&mut self, alternative: Term, all: &mut Vec<Term>) -> Result<()> {
        let (mut cuts, mut counts_members, mut is_aside) = (Vec::new(), false, false);
        let conjuncts = self.conjuncts(alternative);
        self.charge(1 + conjuncts.len() / 4)?;
        for &conjunct in conjuncts.iter() {
            let leaves = match self.terms[conjunct] {
                Node::Not(_) | Node::Aside(_) | Node::Or(_) | Node::One(_) => {
                    self.leaves(conjunct)?
                }
                Node::MemberCount { .. } | Node::ItemCount { .. } => vec![conjunct],
                _ => continue,
            };
            for leaf in leaves {
                let Some((min, max)) = count_range(&self.terms[leaf]) else { continue };
                counts_members = matches!(self.terms[leaf], Node::MemberCount { .. });
                is_aside |= leaf != conjunct;
                cuts.extend([0, min]);
                cuts.extend(max.checked_add(1));
            }
        }
        if !is_aside {
            all.push(alternative);
            return Ok(());
        }
        cuts.sort_unstable();
        cuts.dedup();
        for (index, &min) in cuts.iter().enumerate() {
            let max = cuts.get(index + 1).map_or(UNBOUNDED, |next| next - 1);
            let decided = self.rewrite(alternative, &mut |solver, leaf| {
                let range = count_range(&solver.terms[leaf]);
                Ok(range.map_or(leaf, |(low, high)| (low..=high).contains(&min).into()))
            })?;
            if decided != Term::FALSE {
                let range = self.terms.add(if counts_members {
                    Node::MemberCount { min, max }
                } else {
                    Node::ItemCount { min, max }
                });
                all.push(self.terms.and(&[decided, range]));
            }
        }
        Ok(())
    }
}

fn count_range(node: &Node) -> Option<(u32, u32)> {
    match *node {
        Node::MemberCount { min, max } | Node::ItemCount { min, max } => Some((min, max)),
        _ => None,
    }
}

/// The strings that each branch allows for a discriminating property, and the reverse.
#[derive(Default)]
pub(crate) struct Tags {
    words: Vec<Arc<[Word]>>,
    owners: FxHashMap<Word, Vec<usize>>,
}

impl Tags {
    fn rivals(&self, branch: usize) -> impl Iterator<Item = usize> {
        let sharing = self.words[branch].iter().flat_map(|word| &self.owners[word]);
        sharing.copied().filter(move |&other| other != branch)
    }
}
