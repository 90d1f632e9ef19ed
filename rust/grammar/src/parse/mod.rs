//! Reads text one character at a time. This alone defines the language; masks must agree with it.
//!
//! A [`Point`] is a few *threads*, each a cursor within one lexeme and the stacks that follow that
//! lexeme. Threads at the same cursor are merged, so their number does not grow with ambiguity.
//!
//! Invariant: the rules can finish from every point that the parser returns. Whether the lexemes can
//! then stand side by side is for [`crate::complete`] to say.

mod first;
mod indentation;
mod members;
mod stacks;
mod step;
mod symbols;

use std::sync::Arc;

use indentation::Blocks;
pub(crate) use indentation::{BlocksId, Column};
use smallvec::{SmallVec, smallvec};
use stacks::Stacks;
pub(crate) use stacks::{Edge, StackId};
use symbols::Symbols;
pub(crate) use symbols::{GoalId, Push, Symbol, SymbolId};
use tokensieve_limits::meter;
use tokensieve_vocab::{TokenId, Utf8};

use crate::Result;
use crate::compile::Network;
use crate::lex::{
    Before, Cursor, Guards, GuardsId, Indexed, Kind, LexemeId, Lexicon, MARK_SLOT, Starts, Value,
};
use crate::token_sets::Listed;

/// About how many bytes the tables grow by for each unit of work that adds to them.
const BYTES_PER_WORK: usize = 12;

/// A network, with all that has been learned about it. The ids in a point belong to one parser.
pub(crate) struct Parser {
    pub network: Network,
    pub lexicon: Lexicon,
    pub symbols: Symbols,
    pub stacks: Stacks,
    pub blocks: Blocks,
    stored_work: usize,
}

/// A text that the rules can still complete.
#[derive(Clone, Default)]
pub(crate) struct Point {
    /// As they were before any character that is under way.
    pub threads: SmallVec<[Thread; 3]>,
    /// For the threads that are in an embedded language, its number and their state.
    pub values: Vec<(usize, Value)>,
    pub previous: Option<char>,
    pub partial: Utf8,
    /// The bytes of `partial`.
    pub unfinished: SmallVec<[u8; 3]>,
}

/// Points outside schemas that have the same key go on alike.
pub(crate) type PointKey = (SmallVec<[(Thread, Before); 3]>, SmallVec<[u8; 3]>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Thread {
    pub at: At,
    pub guards: GuardsId,
    pub blocks: BlocksId,
    pub column: Column,
    /// The tokens that a capped lexeme has had.
    pub tokens: u32,
    pub stack: StackId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum At {
    /// At the start of the text, or after a special token or a value.
    #[default]
    Between,
    Text(LexemeId, Cursor),
    /// In the value with this index.
    Value(usize),
}

impl Point {
    /// The point at which a lexeme that is not text has ended and none has begun.
    pub fn between(stack: StackId, blocks: BlocksId) -> Self {
        Self {
            threads: smallvec![Thread { stack, blocks, ..Thread::default() }],
            ..Self::default()
        }
    }
}

impl Parser {
    pub fn new(network: Network, lexicon: Lexicon) -> Self {
        let (symbols, stacks, blocks) = Default::default();
        Self { network, lexicon, symbols, stacks, blocks, stored_work: 0 }
    }

    pub fn start(&mut self) -> Result<Point> {
        let stack = match self.rest(smallvec![self.network.entry(self.network.start)])? {
            Some(symbol) => self.stack(vec![(symbol, StackId::default())])?,
            None => StackId::default(),
        };
        Ok(Point::between(stack, BlocksId::default()))
    }

    /// Counts work whose results are kept.
    #[inline]
    pub fn charge_stored(&mut self, work: usize) -> Result<()> {
        self.stored_work += work;
        Ok(meter::charge(work * BYTES_PER_WORK / 3)?)
    }

    /// Bytes held, roughly.
    pub fn memory(&self) -> usize {
        self.stored_work * BYTES_PER_WORK + self.lexicon.memory()
    }

    pub fn key(&mut self, point: &Point) -> Result<PointKey> {
        let threads = point.threads.iter().map(|&thread| Ok((thread, self.before(point, thread)?)));
        Ok((threads.collect::<Result<_>>()?, point.unfinished.clone()))
    }

    /// What the next lexeme could tell of the text, if that of `thread` ended here. Look-behind
    /// does not see into a value.
    #[inline]
    pub fn before(&mut self, point: &Point, thread: Thread) -> Result<Before> {
        match (thread.at, point.previous) {
            (At::Text(lexeme, cursor), Some(last)) if self.lexicon.has_contexts => {
                self.lexicon.before(lexeme, cursor, last)
            }
            _ => Ok(Before::default()),
        }
    }

    /// Returns whether the lexeme of `thread` may end here.
    #[inline]
    pub fn can_leave(&mut self, point: &Point, thread: Thread) -> bool {
        match thread.at {
            At::Between => true,
            At::Text(lexeme, cursor) => self.lexicon.lexer(lexeme).can_end(cursor),
            At::Value(value) => point.values[value].1.is_complete(),
        }
    }

    /// Includes how the next lexeme may start, if that of `thread` ends here.
    #[inline]
    pub fn followers(point: &Point, thread: Thread) -> Starts {
        let At::Value(value) = thread.at else { return Starts::ALL };
        point.values[value].1.followers(point.previous)
    }

    /// The guards that ending the lexeme of `thread` sets.
    #[inline]
    pub fn new_guards(&mut self, thread: Thread) -> Guards {
        match thread.at {
            At::Text(lexeme, cursor) => self.lexicon.guards_after(lexeme, cursor),
            At::Between | At::Value(_) => Guards::new(),
        }
    }

    /// The stacks and blocks with which the text so far may stand before something other than text.
    fn boundaries(&mut self, point: &Point) -> Result<SmallVec<[(StackId, BlocksId); 2]>> {
        let mut boundaries = SmallVec::new();
        for &thread in point.threads.iter().filter(|_| point.partial.is_boundary()) {
            boundaries.extend(self.boundary(point, thread)?);
        }
        Ok(boundaries)
    }

    /// That of [`Self::boundaries`] which comes from `thread`.
    #[inline]
    pub fn boundary(
        &mut self,
        point: &Point,
        thread: Thread,
    ) -> Result<Option<(StackId, BlocksId)>> {
        let stack = &self.stacks[thread.stack];
        if !(stack.is_nullable || stack.starts.has(MARK_SLOT)) || !self.can_leave(point, thread) {
            return Ok(None);
        }
        let mut guards = self.new_guards(thread);
        guards.extend(self.lexicon.guards(thread.guards));
        match self.lexicon.pass_end(&guards)? {
            true => self.indent(thread.stack, thread.blocks, thread.column),
            false => Ok(None),
        }
    }

    pub fn is_complete(&mut self, point: &Point) -> Result<bool> {
        for (stack, blocks) in self.boundaries(point)? {
            if self
                .dedent(stack, blocks, 0)?
                .is_some_and(|(stack, _)| self.stacks[stack].is_nullable)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The special tokens that may come next, perhaps with repeats.
    pub fn special_tokens(&mut self, point: &Point) -> Result<SmallVec<[TokenId; 4]>> {
        let mut tokens = SmallVec::new();
        if self.lexicon.has_tokens {
            for (stack, _) in self.boundaries(point)? {
                for &(lexeme, _) in self.openings(stack, MARK_SLOT)?.iter() {
                    if let Kind::Token(token) = *self.lexicon.kind(lexeme) {
                        tokens.push(token);
                    }
                }
            }
        }
        Ok(tokens)
    }

    /// The index and the state of one of the values of `point`, past any unfinished character.
    pub fn value(&self, point: &Point, value: usize) -> Result<Option<Indexed>> {
        let (schema, state) = &point.values[value];
        let state = match point.partial.is_boundary() {
            true => Some(state.clone()),
            false => state.read(&point.unfinished)?,
        };
        state.map_or(Ok(None), |state| self.lexicon.embedded[*schema].indexed(state))
    }

    /// Includes how the next character may start.
    pub fn next_slots(&mut self, point: &Point) -> Result<Starts> {
        let mut slots = Starts::NONE;
        for &thread in &point.threads {
            slots |= match thread.at {
                At::Text(lexeme, cursor) if thread.column.get().is_none() => {
                    self.lexicon.lexer(lexeme).next_slots(cursor)?
                }
                At::Between => Starts::NONE,
                At::Text(..) | At::Value(_) => Starts::ALL,
            };
            if self.can_leave(point, thread) {
                slots |= self.stacks[thread.stack].starts;
            }
        }
        Ok(slots)
    }

    /// The sets of tokens that may come next, each with a point after it.
    #[inline]
    pub fn past_sets(&mut self, point: &Point) -> Result<Vec<(Arc<Listed>, Point)>> {
        let mut sets = Vec::new();
        if self.lexicon.has_token_sets {
            for (stack, blocks) in self.boundaries(point)? {
                for &(lexeme, after) in self.openings(stack, MARK_SLOT)?.iter() {
                    if let Kind::Tokens(set) = self.lexicon.kind(lexeme) {
                        sets.push((set.clone(), Point::between(after, blocks)));
                    }
                }
            }
        }
        Ok(sets)
    }

    /// The point after `token`, if it may come next as a special token or as one of a set.
    pub fn read_special(&mut self, point: &Point, token: TokenId) -> Result<Option<Point>> {
        let mut next = Point::default();
        for (stack, blocks) in self.boundaries(point)? {
            let after = self.after(stack, &Kind::Token(token))?;
            next.threads.extend(after.map(|stack| Thread { stack, blocks, ..Thread::default() }));
        }
        for (_, after) in
            self.past_sets(point)?.into_iter().filter(|it| it.0.tokens.contains(token))
        {
            next.threads.extend(after.threads);
        }
        if next.threads.is_empty() {
            return Ok(None);
        }
        self.merge(&mut next.threads)?;
        Ok(Some(next))
    }
}
