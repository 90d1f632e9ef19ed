//! Objects: which keys may come next, and what follows each.
//!
//! The names that keep their [`Order`] come first in a layout. Unnamed keys come after them.

mod clauses;
mod closing;
mod describe;
mod layout;
mod records;
mod search;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tokensieve_schema::{Node, Term, UNBOUNDED, Word};

use crate::side::{Subject, Visit};
use crate::state::{self, Move, Plan};
use crate::{Branch, Entry, List, Result, Solver, TextId};
use closing::Closing;
use layout::Layout;
pub use records::{Field, Record};
use search::Goal;

/// Which of an object's declared properties keep their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// All of them, and other keys follow.
    Declared,
    /// The required ones. Other names may come anywhere.
    Required,
    /// None.
    Any,
}

/// One of an object's named keys, or after those one of its regions of unnamed keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(u32);

/// The keys that may come next.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    pub names: List,
    /// Unnamed keys. The reader must keep out those that the object already has.
    pub others: SmallVec<[(Key, TextId); 2]>,
}

/// An alternative, what is stated of it, and how far that closes it.
type LayoutKey = (Term, Term, Closing);

#[derive(Default)]
pub(crate) struct Store {
    layouts: Vec<Arc<Layout>>,
    layout_ids: FxHashMap<LayoutKey, u32>,
    /// For a layout that may be too closed, the one that is used.
    chosen: FxHashMap<u32, u32>,
    searches: FxHashMap<Goal, Option<Plan>>,
    /// For some clauses, a term and a key: a part of that term, and what it leaves of the clauses.
    clauses_after: FxHashMap<(Term, Term, Word), (Term, Term)>,
    /// For a layout with a least count, how many proofs there were when it first could be met.
    proofs_before: FxHashMap<u32, u32>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Progress {
    layout: u32,
    /// The ordered names before this one are written or skipped.
    cursor: u32,
    /// A bit for each name after the ordered ones, set once it is written.
    written: SmallVec<[u64; 2]>,
    /// Required names still to come.
    missing: u32,
    /// Members so far, counted only as far as a bound needs.
    count: u32,
    side: Term,
}

impl Progress {
    fn is_written(&self, loose: u32) -> bool {
        self.written.get(loose as usize / 64).is_some_and(|bits| bits >> (loose % 64) & 1 == 1)
    }

    /// The names that can still come, at once or later.
    fn open_names(&self, layout: &Layout) -> impl Iterator<Item = u32> {
        let ordered = layout.ordered;
        (self.cursor..layout.names.len() as u32)
            .filter(move |&name| name < ordered || !self.is_written(name - ordered))
    }

    /// The progress after `key`, apart from its side condition.
    fn taking(&self, layout: &Layout, Key(key): Key) -> Self {
        let mut next = Self { written: SmallVec::from_slice(&self.written), ..*self };
        if !layout.interleaves || key < layout.ordered {
            next.cursor = (key + 1).min(layout.ordered);
        }
        if let Some(name) = layout.names.get(key as usize) {
            next.missing -= u32::from(name.required);
            if let Some(loose) = key.checked_sub(layout.ordered) {
                let word = loose as usize / 64;
                next.written.resize(next.written.len().max(word + 1), 0);
                next.written[word] |= 1 << (loose % 64);
            }
        }
        next.count += u32::from(layout.max != UNBOUNDED || self.count < layout.min);
        next
    }
}

impl Solver {
    fn layout_of(&mut self, key: LayoutKey) -> Result<u32> {
        if let Some(&known) = self.objects.layout_ids.get(&key) {
            return Ok(known);
        }
        let layout = Arc::new(self.lay_out(key)?);
        self.objects.layouts.push(layout);
        let id = self.objects.layouts.len() as u32 - 1;
        Ok(*self.objects.layout_ids.entry(key).or_insert(id))
    }

    fn layout(&self, id: u32) -> Arc<Layout> {
        self.objects.layouts[id as usize].clone()
    }

    /// The start of an object with this layout, if there is one.
    fn start_of(&mut self, id: u32) -> Result<Option<Progress>> {
        let layout = self.layout(id);
        if self.empty_name(&layout)?.is_some() {
            return Ok(None);
        }
        self.charge(4 + layout.names.len() / 8)?;
        let missing = layout.names.iter().filter(|name| name.required).count() as u32;
        let (written, side) = (SmallVec::new(), layout.side);
        let start = Progress { layout: id, cursor: 0, written, missing, count: 0, side };
        let plan = self.plan_members(&layout, &start)?;
        if plan.is_some() && layout.min > 0 {
            self.objects.proofs_before.entry(id).or_insert(self.proofs.made);
        }
        Ok(plan.map(|_| start))
    }

    /// The term of a required property that can have no value.
    pub(crate) fn empty_requirement(&mut self, alternative: Term) -> Result<Option<Term>> {
        let id = self.layout_of((alternative, Term::TRUE, Closing::Stated))?;
        self.empty_name(&self.layout(id))
    }

    fn empty_name(&mut self, layout: &Layout) -> Result<Option<Term>> {
        for name in layout.names.iter().filter(|name| name.required) {
            if !self.inhabited(name.value)? {
                return Ok(Some(name.value));
            }
        }
        Ok(None)
    }

    pub(crate) fn object_closes(&mut self, progress: &Progress) -> Result<bool> {
        let min = self.objects.layouts[progress.layout as usize].min;
        Ok(progress.missing == 0 && progress.count >= min && self.closes(progress.side)?)
    }

    pub(crate) fn next_keys(&mut self, progress: &Progress) -> Result<Keys> {
        let layout = self.layout(progress.layout);
        let (mut names, mut others) = (SmallVec::<[Entry; 32]>::new(), SmallVec::new());
        let is_forced = !layout.interleaves
            && progress.cursor < layout.ordered
            && layout.names[progress.cursor as usize].required;
        let clauses = if is_forced { None } else { self.default_clauses(progress)? };
        let mut blocked = false;
        for index in progress.open_names(&layout) {
            let name = &layout.names[index as usize];
            self.charge(1)?;
            if blocked && index < layout.ordered {
                continue;
            } else if self.harmless_value(clauses.as_ref(), Key(index))?.is_some()
                || self.can_take(&layout, progress, Key(index))?
            {
                names.push(Entry { word: name.word, key: Key(index) });
            }
            blocked |= name.required && index < layout.ordered;
            if blocked && !layout.interleaves {
                break;
            }
        }
        for (index, region) in (layout.names.len() as u32..).zip(&layout.regions) {
            if !blocked && self.can_take(&layout, progress, Key(index))? {
                others.extend(region.texts.iter().map(|&text| (Key(index), text)));
            }
        }
        Ok(Keys { names: self.list(names)?, others })
    }

    fn can_take(&mut self, layout: &Layout, progress: &Progress, key: Key) -> Result<bool> {
        if progress.side == Term::TRUE
            && layout.max == UNBOUNDED
            && progress.count + 1 >= layout.min
        {
            return self.may_be_written(layout.subject(key).1);
        }
        let mut next = progress.taking(layout, key);
        self.split_member(layout, progress, key, &mut |solver, _, side| {
            next.side = side;
            Ok(solver.plan_members(layout, &next)?.is_some())
        })
    }

    pub(crate) fn member_branches(&mut self, progress: &Progress, key: Key) -> Result<Vec<Branch>> {
        let layout = self.layout(progress.layout);
        let mut branches = Vec::new();
        self.split_member(&layout, progress, key, &mut |solver, value, side| {
            let next = Progress { side, ..progress.taking(&layout, key) };
            if solver.plan_members(&layout, &next)?.is_some() {
                branches.push(Branch { value, next: solver.state(state::Progress::Object(next))? });
            }
            Ok(false)
        })?;
        Ok(branches)
    }

    fn split_member(
        &mut self,
        layout: &Layout,
        progress: &Progress,
        key: Key,
        visit: Visit,
    ) -> Result<bool> {
        let skipped =
            progress.cursor..if layout.interleaves { 0 } else { key.0.min(layout.ordered) };
        let mut side = progress.side;
        let is_tested = |name: u32| layout.names.get(name as usize).is_none_or(|it| it.is_tested);
        if side != Term::TRUE && skipped.clone().any(is_tested) {
            side = self.without(side, |word| skipped.contains(&layout.index[&word]))?;
        }
        let (subject, value) = layout.subject(key);
        if side != Term::FALSE && !is_tested(key.0) {
            return Ok(self.inhabited(value)? && visit(self, value, side)?);
        }
        self.split(value, side, subject, visit)
    }

    /// The members that one completion adds, in the order of writing.
    pub(crate) fn missing_members(&mut self, progress: &Progress) -> Result<Vec<Move>> {
        let layout = self.layout(progress.layout);
        let plan = self.plan_members(&layout, progress)?.unwrap_or_default();
        let planned = self.moves(plan);
        let decided: FxHashMap<Key, Term> = planned.iter().map(|m| (m.key, m.value)).collect();
        let mut moves: Vec<Move> = planned.into_iter().filter(|m| m.value != Term::FALSE).collect();
        let once = |key, value| Move { key, value, times: 1 };

        let mut spare = Vec::new();
        for index in progress.open_names(&layout).filter(|&name| !decided.contains_key(&Key(name)))
        {
            let name = &layout.names[index as usize];
            if name.required { &mut moves } else { &mut spare }.push(once(Key(index), name.value));
        }
        self.charge(moves.len() + spare.len())?;
        let total = moves.iter().fold(progress.count, |sum, m| sum.saturating_add(m.times));
        let mut short = layout.min.saturating_sub(total);
        let regions = (layout.names.len() as u32..).zip(&layout.regions);
        spare.extend(regions.map(|(index, region)| once(Key(index), region.value)));
        if short > 0 {
            // A value proven after the object may need the object itself, and so never end.
            let proofs_before =
                self.objects.proofs_before.get(&progress.layout).copied().unwrap_or(u32::MAX);
            spare.sort_by_key(|padding| !self.proofs.is_early(padding.value, proofs_before));
        }
        for padding in spare {
            let times = match (padding.key.0 as usize).checked_sub(layout.names.len()) {
                Some(region) => self.capacity(&layout.regions[region], short)?,
                None => u32::from(short > 0 && self.inhabited(padding.value)?),
            };
            moves.extend((times > 0).then_some(Move { times, ..padding }));
            short -= times;
        }
        moves.sort_by_key(|member| member.key);
        Ok(moves)
    }

    /// The word of a named key, or else the texts of its region.
    pub(crate) fn key_spelling(
        &self,
        progress: &Progress,
        Key(key): Key,
    ) -> std::result::Result<Word, &[TextId]> {
        let layout = &self.objects.layouts[progress.layout as usize];
        match (key as usize).checked_sub(layout.names.len()) {
            None => Ok(layout.names[key as usize].word),
            Some(region) => Err(&layout.regions[region].texts),
        }
    }

    /// Whether nothing but `required` is left to meet. Then one more member never adds to that.
    pub(crate) fn is_plain_object(&self, progress: &Progress) -> bool {
        let min = self.objects.layouts[progress.layout as usize].min;
        progress.side == Term::TRUE && progress.count + progress.missing >= min
    }

    /// The first required key that is still to come.
    pub(crate) fn next_required(&self, progress: &Progress) -> Option<Key> {
        let layout = &self.objects.layouts[progress.layout as usize];
        progress.open_names(layout).find(|&name| layout.names[name as usize].required).map(Key)
    }

    /// What the layout alone asks of each value.
    pub(crate) fn member_terms(&self, progress: &Progress) -> Vec<Term> {
        let layout = self.layout(progress.layout);
        let named = layout.names.iter().map(|name| name.value);
        let mut terms: Vec<_> = named.chain(layout.regions.iter().map(|it| it.value)).collect();
        terms.dedup();
        terms
    }

    /// The terms of members each of which can have any value, whatever the others have.
    pub(crate) fn free_members(&self, progress: &Progress) -> Vec<Term> {
        let layout = self.layout(progress.layout);
        let is_free = progress.side == Term::TRUE && layout.max == UNBOUNDED;
        let named = layout.names.iter().map(|name| name.value);
        named.chain(layout.regions.iter().map(|it| it.value)).filter(|_| is_free).collect()
    }

    /// What the layout alone asks of the value of `key`.
    pub(crate) fn member_term(&self, progress: &Progress, key: Key) -> Term {
        self.objects.layouts[progress.layout as usize].subject(key).1
    }
}

impl Layout {
    fn subject(&self, Key(key): Key) -> (Subject, Term) {
        match (key as usize).checked_sub(self.names.len()) {
            None => {
                let name = &self.names[key as usize];
                (Subject::Name(name.word), name.value)
            }
            Some(region) => {
                (Subject::Region(self.regions[region].keys), self.regions[region].value)
            }
        }
    }

    /// The named key that an assertion is about.
    fn named_by(&self, leaf: &Node) -> Option<Key> {
        match leaf {
            Node::Has(word) | Node::Member(word, _) => Some(Key(self.index[word])),
            _ => None,
        }
    }
}
