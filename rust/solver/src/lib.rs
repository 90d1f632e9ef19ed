//! What may come next in a JSON value that must satisfy a term.
//!
//! The solver turns a term into a lazily built automaton over whole members and items. An
//! [`Opening`] lists the ways in which a value may begin, a [`ContainerState`] is a point between two
//! members or items, and a [`Branch`] pairs a term for the next value with the state after it.
//!
//! Invariants:
//! - Everything handed out can be completed, so a reader that follows it meets no dead end.
//! - Alternatives are positive: a value that one of them admits satisfies the term, whatever
//!   happens to the others. A reader never has to prove that a term fails.
//! - Running out of work is an error that leaves the solver usable, never a looser answer.

mod ahead;
mod alternatives;
mod array;
mod bare;
mod cost;
mod depth;
mod describe;
mod format;
mod inhabit;
mod object;
mod restrict;
mod sample;
mod scalar;
mod side;
mod state;
mod stated;
mod supply;
mod table;
mod text;

use std::sync::Arc;

use tokensieve_automata::CharSet;
use tokensieve_limits::{Exceeded, meter};
use tokensieve_schema::{Kind, Kinds, Term, Terms, Word};

pub use bare::BareStrings;
pub use cost::{Cost, Prices};
pub use describe::Lack;
pub use format::{Guest, GuestId};
pub use object::{Field, Key, Keys, Order, Record};
pub use scalar::NumeralsId;
pub use state::{Branch, ContainerState, Opening};
pub use text::{Entry, List, Text, TextId};

/// The solver gave up: the text says on what.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct TooHard(pub String);

impl TooHard {
    /// Wraps a limit that another crate reached.
    pub fn because(cause: impl std::fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

impl From<Exceeded> for TooHard {
    #[cold]
    fn from(limit: Exceeded) -> Self {
        Self(format!("solving the schema's conditions {limit}"))
    }
}

/// The meter's operations for visiting one term.
const VISIT_WORK: usize = 3;

type Result<T> = std::result::Result<T, TooHard>;

/// Which of a term's values are generated.
#[derive(Clone)]
pub struct Options {
    pub order: Order,
    /// Objects have only the keys that their schema describes.
    pub closed: bool,
    /// Terms may have a [`tokensieve_schema::Node::Stated`].
    pub if_stated: bool,
    pub max_digits: Option<u32>,
    /// How deep containers may nest, unless the schema leaves no choice.
    pub max_depth: Option<u32>,
    /// The characters that can be written in a string.
    pub chars: CharSet,
    /// Whether a bare quote can be written; one in a string also needs a backslash.
    pub quotes: bool,
    /// What writing costs.
    pub prices: Arc<dyn Prices>,
}

impl Options {
    fn spells(&self, text: &str) -> bool {
        self.chars.is_all() || text.chars().all(|char| self.chars.contains(char))
    }

    fn kinds(&self) -> Kinds {
        let spells = |kind: &Kind| match kind {
            Kind::Null => self.spells("null"),
            Kind::True => self.spells("true"),
            Kind::False => self.spells("false"),
            Kind::Number => self.chars.intersects('0'.into(), '9'.into()),
            Kind::String => self.quotes,
            Kind::Array => self.spells("[]"),
            Kind::Object => self.spells("{}"),
        };
        Kind::ALL.into_iter().filter(spells).collect()
    }
}

/// A store of terms, and all that has been worked out about them.
pub struct Solver {
    terms: Terms,
    options: Options,
    kinds: Kinds,
    /// The terms visited in all.
    spent: u64,
    restrictions: restrict::Memo,
    alternatives: alternatives::Memo,
    scalars: scalar::Memo,
    texts: text::Store,
    formats: format::Store,
    proofs: inhabit::Proofs,
    sides: side::Memo,
    objects: object::Store,
    arrays: array::Store,
    states: state::Store,
    costs: cost::Memo,
}

impl Solver {
    pub fn new(terms: Terms, options: Options) -> Self {
        meter::spend(512 + 12 * terms.size());
        Self {
            terms,
            kinds: options.kinds(),
            options,
            spent: 0,
            restrictions: table::roomy(),
            alternatives: Default::default(),
            scalars: Default::default(),
            texts: Default::default(),
            formats: Default::default(),
            proofs: Default::default(),
            sides: Default::default(),
            objects: Default::default(),
            arrays: Default::default(),
            states: Default::default(),
            costs: Default::default(),
        }
    }

    /// The work done so far. The solver forgets nothing, and its memory grows with this.
    pub fn work_done(&self) -> u64 {
        self.spent + self.terms.weight() as u64 / 4
    }

    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        size_of::<Self>()
            + 256 * self.terms.size()
            + 96 * self.terms.words.size()
            + 8 * self.spent as usize
            + self.formats.all().map(Guest::memory).sum::<usize>()
    }

    /// The bytes between the quotes of `word`.
    #[inline]
    pub fn spelling(&self, word: Word) -> &[u8] {
        self.terms.words.spelling(word)
    }

    /// Counts so many `visits` of terms, and fails if that passes the budget.
    #[inline]
    fn charge(&mut self, visits: usize) -> Result<()> {
        meter::charge(visits.saturating_mul(VISIT_WORK))?;
        self.spent += visits as u64;
        Ok(())
    }

    /// `a` and not `b`.
    pub fn minus(&mut self, a: Term, b: Term) -> Term {
        let not_b = self.terms.not(b);
        self.terms.and(&[a, not_b])
    }
}
