//! Decides which characters a literal, an escape or a bracketed class stands for.
//!
//! In Python's dialect a class has two readings. The first is what people mean when they ask for
//! text: `\d` is a digit from 0 to 9. The second is that of Python's `re`. A class keeps the
//! characters on which they agree, or under a negation those of either, so `re` accepts every match.

use smallvec::SmallVec;

use super::Dialect;
use super::ast::NodeId;
use super::escapes::Escape;
use super::named::{self, Shorthand};
use super::parser::{Parser, Repertoire};
use crate::charset::CharSet;

/// The plain reading of a class, and Python's.
pub(super) type Readings = [CharSet; 2];

/// A class as it is written.
#[derive(Default)]
pub(super) struct Members {
    /// Characters and ranges, whose case is still to be folded.
    pub listed: SmallVec<[(u32, u32); 4]>,
    /// Each with whether it is a capital.
    shorthands: SmallVec<[(Shorthand, bool); 6]>,
    properties: CharSet,
    pub is_negated: bool,
}

impl Members {
    pub fn add(&mut self, member: Escape) {
        match member {
            Escape::Char(code_point) => self.listed.push((code_point, code_point)),
            Escape::Property(chars) => self.properties = self.properties.union(&chars),
            Escape::Shorthand(shorthand, is_capital) => {
                if !self.shorthands.contains(&(shorthand, is_capital)) {
                    self.shorthands.push((shorthand, is_capital));
                }
            }
        }
    }
}

impl From<Escape> for Members {
    fn from(member: Escape) -> Self {
        let mut members = Self::default();
        members.add(member);
        members
    }
}

impl Parser<'_> {
    /// The node of the class that has just been read from `start`.
    pub(super) fn class(&mut self, members: impl Into<Members>, start: usize) -> NodeId {
        let key = (&self.source[start..self.at], self.flags);
        let id = self.classes.get(&key).copied().unwrap_or_else(|| {
            let id = self.resolve(self.readings(&members.into()));
            self.classes.insert(key, id);
            id
        });
        if self.is_ambiguous(id) {
            self.ambiguous.push((start..self.at, self.flags, id));
        }
        id
    }

    /// One class for all of `branches`, if each is a class and some have two readings. So `\w|\W`
    /// has every character.
    pub(super) fn merged(&mut self, branches: &[NodeId]) -> Option<NodeId> {
        let are_classes = branches.iter().all(|&id| self.ast.chars(id).is_some());
        if branches.len() < 2 || !are_classes || !branches.iter().any(|id| self.is_ambiguous(*id)) {
            return None;
        }
        let mut branches = branches.to_vec();
        branches.sort_unstable();
        branches.dedup();
        let readings = [0, 1].map(|at| {
            let of = |id| self.readings_of.get(id).map(|both| &both[at]).or(self.ast.chars(*id));
            let ranges = branches.iter().filter_map(of).flat_map(CharSet::ranges);
            CharSet::from_code_points(ranges.copied())
        });
        Some(self.resolve(readings))
    }

    /// The class `id` as it would be read under one more negation.
    pub(super) fn inverted(&mut self, id: NodeId) -> NodeId {
        let Some(readings) = self.readings_of.get(&id) else { return id };
        self.ast.set(bound(readings, !self.flags.is_inverted))
    }

    fn is_ambiguous(&self, id: NodeId) -> bool {
        self.readings_of.contains_key(&id)
    }

    fn resolve(&mut self, readings: Readings) -> NodeId {
        if readings[0] == readings[1] {
            let [chars, _] = readings;
            return self.ast.set(chars);
        }
        let id = self.ast.distinct_set(bound(&readings, self.flags.is_inverted));
        self.readings_of.insert(id, readings);
        id
    }

    fn readings(&self, members: &Members) -> Readings {
        let plain = self.reading(members, false);
        let may_differ = self.dialect == Dialect::Python
            && self.flags.repertoire != Repertoire::Ascii
            && (self.flags.ignore_case || !members.shorthands.is_empty());
        if !may_differ {
            return [plain.clone(), plain];
        }
        let pythons = self.reading(members, true);
        let has_tables = members.shorthands.iter().any(|member| member.0 != Shorthand::Space);
        let plain = if self.follows_re { pythons.clone() } else { plain };
        match named::newer_than_tables().filter(|_| has_tables) {
            Some(newer) => [plain.intersection(&newer.complement()), pythons.union(newer)],
            None => [plain, pythons],
        }
    }

    fn reading(&self, members: &Members, is_pythons: bool) -> CharSet {
        let listed = CharSet::from_code_points(members.listed.iter().copied());
        let mut chars = match is_pythons && self.flags.ignore_case {
            true => named::fold_python_case(&listed),
            false => self.fold(listed),
        };
        let is_unicode = is_pythons || self.flags.repertoire == Repertoire::Unicode;
        for &(shorthand, is_capital) in &members.shorthands {
            let part = shorthand.chars(self.dialect, is_unicode);
            let part = if is_capital { part.complement() } else { part };
            chars = if chars.is_empty() { part } else { chars.union(&part) };
        }
        if !members.properties.is_empty() {
            chars = chars.union(&members.properties);
        }
        if members.is_negated { chars.complement() } else { chars }
    }

    /// Adds the other cases of `chars`, if case is being ignored.
    pub(super) fn fold(&self, chars: CharSet) -> CharSet {
        match (self.flags.ignore_case, self.flags.repertoire) {
            (false, _) => chars,
            (true, Repertoire::Ascii) => named::fold_ascii_case(&chars),
            (true, _) => named::fold_case(&chars),
        }
    }
}

fn bound([plain, pythons]: &Readings, is_inverted: bool) -> CharSet {
    if is_inverted { plain.union(pythons) } else { plain.intersection(pythons) }
}
