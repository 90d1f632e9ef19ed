//! Boolean operations on automata, memoised across the process.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use tokensieve_limits::meter;

use super::Dfa;
use super::table::{DEAD, Table};
use crate::StateId;
use crate::alphabet::Alphabet;
use crate::cache::Priced;
use crate::charset::CharSet;
use crate::error::Result;
use crate::passages::Passages;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operator {
    And,
    Or,
}

impl Operator {
    fn apply(self, a: bool, b: bool) -> bool {
        match self {
            Self::And => a && b,
            Self::Or => a || b,
        }
    }
}

impl Dfa {
    /// The texts in both languages.
    pub fn intersect(self: &Arc<Self>, other: &Arc<Self>) -> Result<Arc<Self>> {
        match (self.accepts_all(), other.accepts_all()) {
            (true, _) => Ok(other.clone()),
            (_, true) => Ok(self.clone()),
            _ => self.combine(Operator::And, other),
        }
    }

    /// The texts in either language.
    pub fn union(self: &Arc<Self>, other: &Arc<Self>) -> Result<Arc<Self>> {
        self.combine(Operator::Or, other)
    }

    /// The texts that are not in this language.
    pub fn complement(&self) -> Result<Arc<Self>> {
        static COMPLEMENTS: Priced<u64, Arc<Dfa>> = Priced::new(32 << 20);
        let make = || {
            let listed = self.passages().map(|_| product(self, Operator::And, &Self::any()));
            let listed = listed.transpose()?;
            let Table { alphabet, next, accepting } = listed.as_ref().unwrap_or(&self.table);
            let sink = accepting.len() as u32;
            let rows = next.iter().copied().chain(alphabet.classes().map(|_| sink));
            Self::shared(Table {
                alphabet: alphabet.clone(),
                next: rows.map(|target| target.min(sink)).collect(),
                accepting: accepting.iter().map(|accepts| !accepts).chain([true]).collect(),
            })
        };
        COMPLEMENTS.get_or(&self.id, make, memory)
    }

    /// The texts of this language that use only `chars`.
    pub fn within(self: &Arc<Self>, chars: &CharSet) -> Result<Arc<Self>> {
        static RESTRICTIONS: Priced<(u64, CharSet), Arc<Dfa>> = Priced::new(32 << 20);
        let has_all = |passages: &Arc<Passages>| passages.chars().all(|char| chars.contains(char));
        if chars.is_all() || self.passages().is_some_and(has_all) {
            return Ok(self.clone());
        }
        let make = || match self.passages() {
            Some(passages) => Ok(Self::of_passages(passages.within(|char| chars.contains(char))?)),
            None => Self::shared(restriction(&self.table, chars)?),
        };
        let key_bytes = size_of_val(chars.ranges());
        RESTRICTIONS.get_or(&(self.id, chars.clone()), make, |dfa| key_bytes + memory(dfa))
    }

    /// Returns whether every text is in the language.
    pub fn accepts_all(&self) -> bool {
        self.start().is_some_and(|start| self.is_universal(start))
    }

    fn combine(self: &Arc<Self>, operator: Operator, other: &Self) -> Result<Arc<Self>> {
        static PRODUCTS: Priced<(Operator, u64, u64), Arc<Dfa>> = Priced::new(32 << 20);
        if self.id == other.id {
            return Ok(self.clone());
        }
        let key = (operator, self.id.min(other.id), self.id.max(other.id));
        PRODUCTS.get_or(&key, || Self::shared(product(self, operator, other)?), memory)
    }
}

fn memory(made: Option<&Arc<Dfa>>) -> usize {
    made.map_or(0, |dfa| dfa.memory())
}

fn product(left: &Dfa, operator: Operator, right: &Dfa) -> Result<Table> {
    let sides = [left, right];
    let mut table = Table::new(left.alphabet().refine(right.alphabet()));
    let classes = sides.map(|side| side.alphabet().covering(&table.alphabet));
    let start = sides.map(|side| if side.states() == 0 { DEAD } else { 0 });
    let mut pairs = IndexSet::<_, FxBuildHasher>::from_iter([start]);
    while let Some(&pair) = pairs.get_index(table.states()) {
        table.check_size(pairs.len())?;
        meter::charge(24 + 3 * table.alphabet.len())?;
        let next = (0..table.alphabet.len()).map(|class| {
            let next = [0, 1].map(|side| match pair[side] {
                DEAD => DEAD,
                state => {
                    sides[side].step(StateId(state), classes[side][class]).map_or(DEAD, |s| s.0)
                }
            });
            let may_accept = operator.apply(next[0] != DEAD, next[1] != DEAD);
            if may_accept { pairs.insert_full(next).0 as u32 } else { DEAD }
        });
        table.next.extend(next);
        let [a, b] =
            [0, 1].map(|side| pair[side] != DEAD && sides[side].is_accepting(StateId(pair[side])));
        table.accepting.push(operator.apply(a, b));
    }
    Ok(table)
}

fn restriction(table: &Table, chars: &CharSet) -> Result<Table> {
    let alphabet = table.alphabet.refine(&Alphabet::separating(&[chars])?);
    let columns: Vec<_> = (alphabet.classes().map(|class| alphabet.sample(class)))
        .map(|c| chars.contains(c).then(|| table.alphabet.class_of(c).0 as usize))
        .collect();
    let rows = table.next.chunks_exact(table.alphabet.len());
    let next = rows.flat_map(|row| columns.iter().map(|column| column.map_or(DEAD, |at| row[at])));
    Ok(Table { alphabet, next: next.collect(), accepting: table.accepting.clone() })
}
