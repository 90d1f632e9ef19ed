//! Lexemes: the pieces of text that the parser takes whole.
//!
//! A lexeme may end wherever it matches. What longest match or look-ahead asks of the text after it
//! becomes a *guard*, which runs beside the next lexemes until it is met or fails.

mod guards;
mod lexer;
mod margin;
mod schema;
mod starts;

use std::sync::Arc;

pub(crate) use lexer::{Cursor, Demand, LONGEST_WRITTEN, Lexer, Pace, Spec, Verdict, first_chars};
pub(crate) use margin::Margin;
use rustc_hash::FxHashMap;
pub(crate) use schema::Schema;
use smallvec::SmallVec;
pub(crate) use starts::{MARK_SLOT, Starts, only_char, slot_of};
use tokensieve_automata::CharSet;
use tokensieve_vocab::TokenId;

use crate::Result;
use crate::table::{Id, Table, distinct, ids};

ids! {
    LexemeId,
    /// A stored list of guards. The default is the empty one.
    GuardsId,
}

pub(crate) type Guards = SmallVec<[(LexemeId, Demand); 4]>;

/// What a lexeme is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Text(Spec),
    /// A value of the schema with this number.
    Json(usize),
    Token(TokenId),
    Indent,
    Dedent,
}

pub(crate) struct Lexeme {
    lexer: Option<Box<Lexer>>,
    /// Empty if it has no text but perhaps the empty one. A parser never takes that.
    pub starts: Starts,
    /// Includes the start of whatever may come next.
    pub follow: Starts,
    pub is_nullable: bool,
}

/// All the lexemes of a network.
pub(crate) struct Lexicon {
    lexemes: Table<LexemeId, Kind, Lexeme>,
    pub schemas: Vec<Schema>,
    chars: CharSet,
    guards: Table<GuardsId, Guards>,
    brief: FxHashMap<(LexemeId, Demand), bool>,
    looking_behind: Vec<LexemeId>,
    representatives: FxHashMap<char, Option<char>>,
    contexts: FxHashMap<Vec<Option<Cursor>>, char>,
    /// Past ASCII, the characters that some lexer tells from the one before.
    edges: Option<Arc<[char]>>,
    pub has_caps: bool,
    pub margin: Margin,
    pub has_guards: bool,
    pub has_tokens: bool,
}

impl Lexicon {
    /// A lexicon for texts made of `chars`.
    pub fn new(chars: CharSet) -> Self {
        let mut guards = Table::default();
        guards.add(Guards::new(), ());
        Self {
            lexemes: Table::default(),
            schemas: Vec::new(),
            chars,
            guards,
            brief: FxHashMap::default(),
            looking_behind: Vec::new(),
            representatives: FxHashMap::default(),
            contexts: FxHashMap::default(),
            edges: None,
            has_caps: false,
            margin: Margin::default(),
            has_guards: false,
            has_tokens: false,
        }
    }

    /// Returns whether texts may use every character.
    pub fn has_all_chars(&self) -> bool {
        self.chars.is_all()
    }

    /// A lexer over the same characters that is no part of the lexicon.
    pub fn lexer_of(&self, spec: &Spec) -> Result<Lexer> {
        tokensieve_limits::meter::spend(256);
        Lexer::new(spec, &self.chars)
    }

    pub fn add(&mut self, kind: &Kind) -> Result<LexemeId> {
        if let Some(id) = self.lexemes.find(kind) {
            return Ok(id);
        }
        let mut lexeme =
            Lexeme { lexer: None, starts: Starts::NONE, follow: Starts::NONE, is_nullable: false };
        match kind {
            Kind::Text(spec) => {
                let mut lexer = self.lexer_of(spec)?;
                for cursor in lexer.starts()? {
                    lexeme.starts |= lexer.next_slots(cursor)?;
                    lexeme.is_nullable |= lexer.can_end(cursor);
                }
                if lexer.looks_behind {
                    self.looking_behind.push(LexemeId::at(self.lexemes.len()));
                }
                self.has_guards |= lexer.is_guarded;
                self.has_caps |= lexer.cap.is_some();
                lexeme.lexer = Some(Box::new(lexer));
            }
            Kind::Json(schema) => {
                for byte in *b"{[\"-0123456789tfn \t\n\r" {
                    if self.schemas[*schema].start.read(&[byte])?.is_some() {
                        lexeme.starts |= Starts::of(byte);
                    }
                }
            }
            Kind::Token(_) | Kind::Indent | Kind::Dedent => lexeme.starts = Starts::MARK,
        }
        self.has_tokens |= matches!(kind, Kind::Token(_));
        Ok(self.lexemes.add(kind.clone(), lexeme))
    }

    pub fn find(&self, kind: &Kind) -> Option<LexemeId> {
        self.lexemes.find(kind)
    }

    pub fn ids(&self) -> impl Iterator<Item = LexemeId> + use<> {
        self.lexemes.ids()
    }

    #[inline]
    pub fn kind(&self, id: LexemeId) -> &Kind {
        self.lexemes.key(id)
    }

    /// The lexer of a lexeme of text.
    #[inline]
    pub fn lexer(&mut self, id: LexemeId) -> &mut Lexer {
        self.lexemes[id].lexer.as_mut().expect("only text has cursors")
    }

    /// Includes whatever may directly follow the text `id`, and whether the end of the text may.
    pub fn followers(&mut self, id: LexemeId) -> Result<(Starts, bool)> {
        let lexer = self.lexemes[id].lexer.as_mut().expect("only text has followers");
        lexer.all_followers(&self.chars)
    }

    /// The lexer of `id`, if it is a lexeme of text.
    #[inline]
    pub fn text(&self, id: LexemeId) -> Option<&Lexer> {
        self.lexemes[id].lexer.as_deref()
    }

    /// One character that stands for all those after which every lexeme starts as after `previous`.
    #[inline]
    pub fn representative(&mut self, previous: Option<char>) -> Result<Option<char>> {
        let Some(previous) = previous.filter(|_| !self.looking_behind.is_empty()) else {
            return Ok(None);
        };
        if let Some(&known) = self.representatives.get(&previous) {
            return Ok(known);
        }
        let mut context = |previous| -> Result<Vec<_>> {
            let lexemes = self.looking_behind.clone().into_iter();
            lexemes.map(|lexeme| self.lexer(lexeme).start(previous)).collect()
        };
        let (here, at_start) = (context(Some(previous))?, context(None)?);
        let found = (here != at_start).then(|| *self.contexts.entry(here).or_insert(previous));
        self.representatives.insert(previous, found);
        Ok(found)
    }

    /// Characters of a non-ASCII inclusive `range`, among which is one like each of the others.
    pub fn samples(&mut self, (low, high): (u32, u32)) -> impl Iterator<Item = char> + use<> {
        let lexemes = &self.lexemes;
        let edges = self.edges.get_or_insert_with(|| {
            let lexers = lexemes.ids().filter_map(|id| lexemes[id].lexer.as_deref());
            let mut edges = Vec::new();
            for alphabet in lexers.flat_map(Lexer::alphabets) {
                edges.extend(first_chars(&alphabet, (128, char::MAX.into())));
            }
            distinct(edges).into()
        });
        let [from, to] = [low, high].map(|end| edges.partition_point(|&edge| edge as u32 <= end));
        let edges = edges.clone();
        char::from_u32(low).into_iter().chain((from..to).map(move |at| edges[at]))
    }

    /// All of ASCII, and the [`Self::samples`] of everything beyond it.
    pub fn all_samples(&mut self) -> impl Iterator<Item = char> + use<> {
        ('\0'..='\x7F').chain(self.samples((128, char::MAX.into())))
    }

    pub fn memory(&self) -> usize {
        self.ids().filter_map(|id| self.text(id)).map(Lexer::memory).sum()
    }
}

impl std::ops::Index<LexemeId> for Lexicon {
    type Output = Lexeme;

    #[inline]
    fn index(&self, id: LexemeId) -> &Lexeme {
        &self.lexemes[id]
    }
}

impl std::ops::IndexMut<LexemeId> for Lexicon {
    fn index_mut(&mut self, id: LexemeId) -> &mut Lexeme {
        &mut self.lexemes[id]
    }
}
