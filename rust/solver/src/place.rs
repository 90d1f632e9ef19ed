//! The automaton that a reader follows: how a value opens, and the places inside a container.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tokensieve_limits::meter;
use tokensieve_schema::{Kind, Kinds, Term};

use crate::table::PerTerm;
use crate::{Key, Keys, List, NumeralsId, Result, Solver, TextId, array, object};

/// A point in a container: just after its bracket, or after one of its values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ContainerState(u32);

/// One way to go on from a place.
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

#[derive(Default)]
pub(crate) struct Store {
    openings: PerTerm<Box<Opening>>,
    places: IndexMap<Progress, Facts, FxBuildHasher>,
    spans: FxHashMap<(ContainerState, Key), Span>,
    branches: Vec<Branch>,
    moves: Vec<(Move, Plan)>,
}

impl Solver {
    /// How a value that satisfies `term` can begin.
    #[inline]
    pub fn opening(&mut self, term: Term) -> Result<&Opening> {
        if self.places.openings.get(term).is_none() {
            *self.places.openings.slot(term) = Some(Box::new(self.open(term)?));
        }
        Ok(self.places.openings.get(term).expect("just filled"))
    }

    #[cold]
    fn open(&mut self, term: Term) -> Result<Opening> {
        self.spend(24)?;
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
                    let places = if kind == Kind::Array {
                        &mut opening.arrays
                    } else {
                        &mut opening.objects
                    };
                    *places = self.first_places(restricted, kind, usize::MAX)?.into();
                    !places.is_empty()
                }
            };
            if inhabited {
                opening.kinds = opening.kinds.with(kind);
            }
        }
        Ok(opening)
    }

    /// The places after the bracket of up to `most` alternatives that can be completed.
    pub(crate) fn first_places(
        &mut self,
        term: Term,
        kind: Kind,
        most: usize,
    ) -> Result<Vec<ContainerState>> {
        let mut places = Vec::new();
        let (term, stated) = self.take_stated(term);
        for alternative in self.alternatives(term, kind)? {
            let progress = match kind {
                Kind::Array => self.begin_array(alternative, stated)?.map(Progress::Array),
                _ => self.begin_object(alternative, stated)?.map(Progress::Object),
            };
            if let Some(progress) = progress {
                places.push(self.place(progress)?);
            }
            if places.len() == most {
                break;
            }
        }
        Ok(places)
    }

    pub(crate) fn place(&mut self, progress: Progress) -> Result<ContainerState> {
        if let Some(index) = self.places.places.get_index_of(&progress) {
            return Ok(ContainerState(index as u32));
        }
        self.spend(32)?;
        let closable = match &progress {
            Progress::Object(progress) => self.object_closes(progress)?,
            Progress::Array(progress) => self.array_closes(progress)?,
        };
        let facts = Facts { closable, keys: None, recent: None };
        Ok(ContainerState(self.places.places.insert_full(progress, facts).0 as u32))
    }

    pub(crate) fn progress(&self, place: ContainerState) -> &Progress {
        self.places.places.get_index(place.0 as usize).expect("a place of this solver").0
    }

    fn facts(&mut self, place: ContainerState) -> &mut Facts {
        &mut self.places.places[place.0 as usize]
    }

    /// Whether the container may end here.
    pub fn closable(&self, place: ContainerState) -> bool {
        self.places.places[place.0 as usize].closable
    }

    /// The keys that may come next at a place in an object.
    #[inline]
    pub fn keys(&mut self, place: ContainerState) -> Result<&Keys> {
        if self.facts(place).keys.is_none() {
            let keys = match self.progress(place).clone() {
                Progress::Object(progress) => self.next_keys(&progress)?,
                Progress::Array(_) => Keys::default(),
            };
            self.facts(place).keys = Some(keys);
        }
        Ok(self.facts(place).keys.as_ref().expect("just filled"))
    }

    /// The ways on after one of a place's [`Self::keys`], or in an array after a comma, where
    /// the key is the default one. The values of different branches are disjoint.
    #[inline]
    pub fn branches(&mut self, place: ContainerState, key: Key) -> Result<&[Branch]> {
        let (start, end) = match self.facts(place).recent {
            Some((recent, span)) if recent == key => span,
            _ => self.find_branches(place, key)?,
        };
        Ok(&self.places.branches[start as usize..end as usize])
    }

    fn find_branches(&mut self, place: ContainerState, key: Key) -> Result<Span> {
        let span = match self.places.spans.get(&(place, key)) {
            Some(&span) => span,
            None => {
                self.spend(12)?;
                let found = match self.progress(place).clone() {
                    Progress::Object(progress) => self.member_branches(&progress, key)?,
                    Progress::Array(progress) => self.item_branches(progress)?,
                };
                let start = self.places.branches.len() as u32;
                self.places.branches.extend(found);
                let span = (start, self.places.branches.len() as u32);
                *self.places.spans.entry((place, key)).or_insert(span)
            }
        };
        self.facts(place).recent = Some((key, span));
        Ok(span)
    }

    pub(crate) fn prepend(&mut self, first: Move, rest: Plan) -> Plan {
        self.places.moves.push((first, rest));
        Plan(Some(self.places.moves.len() as u32 - 1))
    }

    pub(crate) fn moves(&self, plan: Plan) -> Vec<Move> {
        let link = |plan: Plan| plan.0.map(|index| self.places.moves[index as usize]);
        let links = std::iter::successors(link(plan), |&(_, rest)| link(rest));
        let moves: Vec<Move> = links.map(|(first, _)| first).collect();
        meter::spend(moves.len());
        moves
    }

    /// One way to finish the container, in the order of writing.
    pub(crate) fn completion(&mut self, place: ContainerState) -> Result<Vec<Move>> {
        match self.progress(place).clone() {
            _ if self.closable(place) => Ok(Vec::new()),
            Progress::Object(progress) => self.missing_members(&progress),
            Progress::Array(progress) => self.missing_items(progress),
        }
    }

    /// The key that a short completion of an object writes next, unless it closes at once.
    pub fn next_needed_key(&mut self, place: ContainerState) -> Result<Option<Key>> {
        if let Progress::Object(progress) = self.progress(place)
            && self.is_plain_object(progress)
        {
            return Ok(self.next_required(progress));
        }
        Ok(self.completion(place)?.first().map(|first| first.key))
    }
}
