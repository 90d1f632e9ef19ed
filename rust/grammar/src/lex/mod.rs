//! Lexemes: the pieces of text that the parser takes whole.
//!
//! A lexeme may end wherever it matches. What longest match or look-ahead asks of the text after it
//! becomes a *guard*, which runs beside the next lexemes until it is met or fails.

mod automaton;
mod demand;
mod guards;
mod lexer;
mod margin;
mod samples;
mod schema;
mod spelling;
mod starts;
mod value;
mod words;

use std::sync::Arc;

pub(crate) use automaton::Place;
pub(crate) use demand::{Demand, Verdict};
pub(crate) use lexer::{Cursor, Lexer, Pace, Spec};
pub(crate) use margin::Margin;
use rustc_hash::FxHashMap;
pub(crate) use schema::{Schema, Shelf};
use smallvec::SmallVec;
use spelling::Escape;
pub(crate) use spelling::Spelling;
pub(crate) use starts::{MARK_SLOT, Starts, only_char, slot_of};
use tokensieve_automata::CharSet;
use tokensieve_vocab::TokenId;
pub(crate) use value::{Embedded, Indexed, Value};
pub(crate) use words::{Before, Spacing, WORD_CHARS, WORD_SLOTS, is_word, share_of_words};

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
    /// A text of the embedded language with this number.
    Value(usize),
    Token(TokenId),
    /// One token of a set, special or not.
    Tokens(Arc<crate::token_sets::Listed>),
    Indent,
    Dedent,
    /// Only in a network that is compiled to find captures.
    Tag(Tag),
}

/// One end of a capture.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tag {
    /// `order` grows from each capture of a blueprint to the next.
    Open {
        order: usize,
        name: Arc<str>,
        /// Present for a rule of a grammar. Then `name` only tells it from other rules.
        trim: Option<Arc<crate::trim::Trim>>,
    },
    Close,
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
    pub embedded: Vec<Embedded>,
    chars: CharSet,
    guards: Table<GuardsId, Guards>,
    looking_behind: Vec<LexemeId>,
    representatives: FxHashMap<char, Option<char>>,
    contexts: FxHashMap<Vec<Option<Cursor>>, char>,
    /// Past ASCII, the characters that some lexer tells from the one before.
    edges: Option<Arc<[char]>>,
    /// By lexeme, and the lexemes of the guards around it.
    samples: FxHashMap<(LexemeId, Vec<LexemeId>), Arc<[char]>>,
    has_words: bool,
    /// Whether what one lexeme writes can bear on what the next may.
    pub has_contexts: bool,
    pub has_caps: bool,
    pub has_tokens: bool,
    pub has_token_sets: bool,
}

impl Lexicon {
    /// A lexicon for texts made of `chars`.
    pub fn new(chars: CharSet) -> Self {
        let mut guards = Table::default();
        guards.add(Guards::new(), ());
        Self {
            lexemes: Table::default(),
            embedded: Vec::new(),
            chars,
            guards,
            looking_behind: Vec::new(),
            representatives: FxHashMap::default(),
            contexts: FxHashMap::default(),
            edges: None,
            samples: FxHashMap::default(),
            has_words: false,
            has_contexts: false,
            has_caps: false,
            has_tokens: false,
            has_token_sets: false,
        }
    }

    /// Returns whether texts may use every character.
    pub fn has_all_chars(&self) -> bool {
        self.chars.is_all()
    }

    /// Returns whether texts may use `char`.
    pub fn has_char(&self, char: char) -> bool {
        self.chars.contains(char)
    }

    pub fn add(&mut self, kind: &Kind) -> Result<LexemeId> {
        tokensieve_limits::meter::charge(8)?;
        if let Some(id) = self.lexemes.find(kind) {
            return Ok(id);
        }
        let mut lexeme =
            Lexeme { lexer: None, starts: Starts::NONE, follow: Starts::NONE, is_nullable: false };
        match kind {
            Kind::Text(spec) => {
                let mut lexer = Lexer::new(spec, &self.chars)?;
                for cursor in lexer.starts()? {
                    lexeme.starts |= lexer.next_slots(cursor)?;
                    lexeme.is_nullable |= lexer.can_end(cursor);
                }
                if lexer.looks_behind {
                    self.looking_behind.push(LexemeId::at(self.lexemes.len()));
                }
                self.has_words |= lexer.spacing != Spacing::Free;
                self.has_contexts |= self.has_words || lexer.is_guarded || lexer.looks_behind;
                self.has_caps |= lexer.cap.is_some();
                lexeme.lexer = Some(Box::new(lexer));
            }
            Kind::Value(number) => lexeme.starts = self.embedded[*number].starts(),
            Kind::Token(_) | Kind::Tokens(_) | Kind::Indent | Kind::Dedent | Kind::Tag(_) => {
                lexeme.starts = Starts::MARK
            }
        }
        self.has_contexts |= matches!(kind, Kind::Indent | Kind::Dedent);
        self.has_token_sets |= matches!(kind, Kind::Tokens(_));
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

    /// Returns whether `id` holds a large share of any vocabulary.
    pub fn is_wide(&self, id: LexemeId) -> bool {
        matches!(self.kind(id), Kind::Text(spec) if spec.expression.outline().is_wide)
    }

    /// Returns whether `id` ends lines and sets the indentation.
    pub fn is_newline(&self, id: LexemeId) -> bool {
        self.text(id).is_some_and(|lexer| lexer.tab_width.is_some())
    }

    pub fn has_indentation(&self) -> bool {
        self.find(&Kind::Indent).or(self.find(&Kind::Dedent)).is_some()
    }

    /// What the next lexeme can tell of a text in which `lexeme` ends at `cursor`, with `last`.
    #[inline]
    pub fn before(&mut self, lexeme: LexemeId, cursor: Cursor, last: char) -> Result<Before> {
        self.seen_after(lexeme, cursor.escape, last)
    }

    #[inline]
    fn seen_after(&mut self, lexeme: LexemeId, escape: Escape, last: char) -> Result<Before> {
        let lexer = self.lexer(lexeme);
        let (spacing, Some(last)) = (lexer.spacing, lexer.meaning(escape, last)) else {
            return Ok(Before::default());
        };
        let is_apart = spacing != Spacing::Free && is_word(last);
        let char = if self.looking_behind.is_empty() { None } else { self.representative(last)? };
        Ok(Before { char, spacing: if is_apart { spacing } else { Spacing::Free } })
    }

    /// Includes all that [`Self::before`] can be for `lexeme`.
    pub fn all_befores(&mut self, lexeme: LexemeId) -> Result<Vec<Before>> {
        if self.looking_behind.is_empty() {
            let lexer = self.lexer(lexeme);
            let is_apart = lexer.spacing != Spacing::Free && share_of_words(lexer.chars()).0;
            let spacing = if is_apart { lexer.spacing } else { Spacing::Free };
            return Ok(vec![Before { char: None, spacing }]);
        }
        let lasts = self.samples_within(lexeme, &Guards::new())?;
        let befores = lasts.iter().map(|&last| self.seen_after(lexeme, Escape::Outside, last));
        befores.collect::<Result<_>>().map(distinct)
    }

    /// One character that stands for all those after which every lexeme starts as after `previous`.
    fn representative(&mut self, previous: char) -> Result<Option<char>> {
        if let Some(&known) = self.representatives.get(&previous) {
            return Ok(known);
        }
        tokensieve_limits::meter::charge(16 * self.looking_behind.len())?;
        let mut context = |previous| -> Result<Vec<_>> {
            let lexemes = self.looking_behind.clone().into_iter();
            lexemes.map(|lexeme| self.lexer(lexeme).start(previous)).collect()
        };
        let (here, at_start) = (context(Some(previous))?, context(None)?);
        let found = (here != at_start).then(|| *self.contexts.entry(here).or_insert(previous));
        self.representatives.insert(previous, found);
        Ok(found)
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
