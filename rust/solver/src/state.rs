//! The automaton that a reader follows: how a value opens, and the states inside a container.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tokensieve_limits::meter;
use tokensieve_schema::{Kind, Kinds, Term};

use crate::table::{PerTerm, USUAL_ENTRIES, roomy};
use crate::{Key, Keys, List, NumeralsId, Result, Solver, TextId, array, object};

/// A point in a container: just after its bracket, or after one of its values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContainerState(u32);

/// One way to go on from a state.
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    /// What the next value must satisfy.
    pub value: Term,
    pub next: ContainerState,
}

/// The ways in which a value that satisfies a term can begin.
#[derive(Clone, Debug)]
pub struct Opening {
    pub kinds: Kinds,
    pub numerals: Option<NumeralsId>,
    pub words: List,
    pub texts: Arc<[TextId]>,
    pub arrays: Box<[ContainerState]>,
    pub objects: Box<[ContainerState]>,
}

/// All that the rest of a container depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Progress {
    Object(object::Progress),
    Array(array::Progress),
}

/// A member, or a run of items, that a completion adds.
#[derive(Clone, Copy)]
pub(crate) struct Move {
    pub key: Key,
    pub value: Term,
    pub times: u32,
}

/// A list of moves that shares its tail. The default is empty.
#[derive(Clone, Copy, Default)]
pub(crate) struct Plan(Option<u32>);

struct Facts {
    closable: bool,
    keys: Option<Keys>,
    /// The branches of the key or item asked about last, which is most often asked about next.
    recent: Option<(Key, Span)>,
}

type Span = (u32, u32);

pub(crate) struct Store {
    openings: PerTerm<Box<Opening>>,
    all: IndexMap<Progress, Facts, FxBuildHasher>,
    spans: FxHashMap<(ContainerState, Key), Span>,
    branches: Vec<Branch>,
    moves: Vec<(Move, Plan)>,
}

impl Default for Store {
    fn default() -> Self {
        Self {
            openings: PerTerm::default(),
            all: IndexMap::with_capacity_and_hasher(USUAL_ENTRIES, FxBuildHasher),
            spans: roomy(),
            branches: Vec::with_capacity(USUAL_ENTRIES),
            moves: Vec::new(),
        }
    }
}

impl Solver {
    /// How a value that satisfies `term` can begin.
    #[inline]
    pub fn opening(&mut self, term: Term) -> Result<&Opening> {
        if self.states.openings.get(term).is_none() {
            *self.states.openings.slot(term) = Some(Box::new(self.open(term)?));
        }
        Ok(self.states.openings.get(term).expect("just filled"))
    }

    #[cold]
    fn open(&mut self, term: Term) -> Result<Opening> {
        self.charge(24)?;
        let mut opening = Opening {
            kinds: Kinds::NONE,
            numerals: None,
            words: List::default(),
            texts: Arc::default(),
            arrays: Box::default(),
            objects: Box::default(),
        };
        for kind in Kind::ALL {
            let restricted = self.restrict_written(term, kind)?;
            let inhabited = match kind {
                _ if restricted == Term::FALSE => false,
                Kind::Null | Kind::True | Kind::False => true,
                Kind::Number => {
                    opening.numerals = self.numerals_of(restricted)?;
                    opening.numerals.is_some()
                }
                Kind::String => {
                    let strings = self.strings(restricted)?;
                    (opening.words, opening.texts) = (strings.words, strings.texts);
                    !(opening.words.is_empty() && opening.texts.is_empty())
                }
                Kind::Array | Kind::Object => {
                    let states = if kind == Kind::Array {
                        &mut opening.arrays
                    } else {
                        &mut opening.objects
                    };
                    *states = self.first_states(restricted, kind, usize::MAX)?.into();
                    !states.is_empty()
                }
            };
            if inhabited {
                opening.kinds = opening.kinds.with(kind);
            }
        }
        Ok(opening)
    }

    /// The states after the bracket of up to `most` alternatives that can be completed.
    pub(crate) fn first_states(
        &mut self,
        term: Term,
        kind: Kind,
        most: usize,
    ) -> Result<Vec<ContainerState>> {
        let mut states = Vec::new();
        let (term, stated) = self.take_stated(term);
        for alternative in self.alternatives(term, kind)? {
            let progress = match kind {
                Kind::Array => self.begin_array(alternative, stated)?.map(Progress::Array),
                _ => self.begin_object(alternative, stated)?.map(Progress::Object),
            };
            if let Some(progress) = progress {
                states.push(self.state(progress)?);
            }
            if states.len() == most {
                break;
            }
        }
        Ok(states)
    }

    pub(crate) fn state(&mut self, progress: Progress) -> Result<ContainerState> {
        if let Some(index) = self.states.all.get_index_of(&progress) {
            return Ok(ContainerState(index as u32));
        }
        self.charge(32)?;
        let closable = match &progress {
            Progress::Object(progress) => self.object_closes(progress)?,
            Progress::Array(progress) => self.array_closes(progress)?,
        };
        let facts = Facts { closable, keys: None, recent: None };
        Ok(ContainerState(self.states.all.insert_full(progress, facts).0 as u32))
    }

    pub(crate) fn progress(&self, state: ContainerState) -> &Progress {
        self.states.all.get_index(state.0 as usize).expect("a state of this solver").0
    }

    fn facts(&mut self, state: ContainerState) -> &mut Facts {
        &mut self.states.all[state.0 as usize]
    }

    /// Whether the container may end here.
    #[inline]
    pub fn closable(&self, state: ContainerState) -> bool {
        self.states.all[state.0 as usize].closable
    }

    /// The keys that may come next at a state in an object.
    #[inline]
    pub fn keys(&mut self, state: ContainerState) -> Result<&Keys> {
        if self.facts(state).keys.is_none() {
            let keys = match self.progress(state).clone() {
                Progress::Object(progress) => self.next_keys(&progress)?,
                Progress::Array(_) => Keys::default(),
            };
            self.facts(state).keys = Some(keys);
        }
        Ok(self.facts(state).keys.as_ref().expect("just filled"))
    }

    /// The ways on after one of a state's [`Self::keys`], or in an array after a comma, where
    /// the key is the default one. The values of different branches are disjoint.
    #[inline]
    pub fn branches(&mut self, state: ContainerState, key: Key) -> Result<&[Branch]> {
        let (start, end) = match self.facts(state).recent {
            Some((recent, span)) if recent == key => span,
            _ => self.find_branches(state, key)?,
        };
        Ok(&self.states.branches[start as usize..end as usize])
    }

    fn find_branches(&mut self, state: ContainerState, key: Key) -> Result<Span> {
        let span = match self.states.spans.get(&(state, key)) {
            Some(&span) => span,
            None => {
                self.charge(12)?;
                let found = match self.progress(state).clone() {
                    Progress::Object(progress) => self.member_branches(&progress, key)?,
                    Progress::Array(progress) => self.item_branches(progress)?,
                };
                let start = self.states.branches.len() as u32;
                self.states.branches.extend(found);
                let span = (start, self.states.branches.len() as u32);
                *self.states.spans.entry((state, key)).or_insert(span)
            }
        };
        self.facts(state).recent = Some((key, span));
        Ok(span)
    }

    pub(crate) fn prepend(&mut self, first: Move, rest: Plan) -> Plan {
        self.states.moves.push((first, rest));
        Plan(Some(self.states.moves.len() as u32 - 1))
    }

    pub(crate) fn moves(&self, plan: Plan) -> Vec<Move> {
        let link = |plan: Plan| plan.0.map(|index| self.states.moves[index as usize]);
        let links = std::iter::successors(link(plan), |&(_, rest)| link(rest));
        let moves: Vec<Move> = links.map(|(first, _)| first).collect();
        meter::spend(moves.len());
        moves
    }

    /// One way to finish the container, in the order of writing.
    pub(crate) fn completion(&mut self, state: ContainerState) -> Result<Vec<Move>> {
        match self.progress(state).clone() {
            _ if self.closable(state) => Ok(Vec::new()),
            Progress::Object(progress) => self.missing_members(&progress),
            Progress::Array(progress) => self.missing_items(progress),
        }
    }

    /// The key that a short completion of an object writes next, unless it closes at once.
    pub fn next_needed_key(&mut self, state: ContainerState) -> Result<Option<Key>> {
        if let Progress::Object(progress) = self.progress(state)
            && self.is_plain_object(progress)
        {
            return Ok(self.next_required(progress));
        }
        Ok(self.completion(state)?.first().map(|first| first.key))
    }
}
