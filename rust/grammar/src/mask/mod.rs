//! Finds every token after which the text can be completed, without trying each.
//!
//! A mask is a union of cached sets. For each thread there are the tokens that stay inside its
//! lexeme. The rest go down its stacks one symbol at a time, and each symbol adds those that end
//! within its own text, until none is left.
//!
//! The cache *accepts* a token that leaves no guard pending, in a state from which its lexeme has
//! a safe ending. Any other is *context-dependent*, and is read in full.

mod cache;
mod dependent;
mod exits;
mod filter;
mod lexemes;
mod scan;
mod sets;
mod suffixes;
mod symbols;
mod tables;
mod transitions;
mod value_ends;
mod walk;
mod warm;

use cache::Scanned;
pub(crate) use cache::{Cache, GroupSetId, ScanKey, Shift};
use rustc_hash::FxHashSet;
pub(crate) use scan::{sieved, walk_value};
use sets::Found;
pub(crate) use sets::SetId;
pub use tables::GrammarTables;
use tokensieve_limits::meter;
use tokensieve_vocab::{TokenId, TokenSet, allow};
pub(crate) use walk::{Known, walk};
pub(crate) use warm::Warming;

use crate::Result;
use crate::complete::Completer;
use crate::lex::{Before, Cursor, Indexed, LexemeId, Starts};
use crate::parse::{At, BlocksId, Parser, Point, StackId, SymbolId, Thread};

/// About the operations, for each token of a vocabulary, of reading them all.
const WORK_PER_TOKEN: usize = 22;

pub(crate) struct Masker<'m> {
    pub completer: &'m mut Completer,
    pub cache: &'m mut Cache,
    pub tables: &'m GrammarTables,
}

/// Where some tokens end.
#[derive(Clone, Copy)]
pub(crate) enum Site {
    Lexeme(ScanKey),
    /// Those that have these suffixes left, within the text of this symbol.
    Symbol(GroupSetId, SymbolId),
}

/// What is still to be written after a site.
type Below = (StackId, BlocksId);

/// Is shown each site, what lies below it, and the tokens that end there.
trait Visitor<'m>: FnMut(&mut Masker<'m>, Site, Below, Found) -> Result<()> {}
impl<'m, F: FnMut(&mut Masker<'m>, Site, Below, Found) -> Result<()>> Visitor<'m> for F {}

#[derive(Default)]
pub(crate) struct Scratch {
    pending: Vec<(GroupSetId, StackId)>,
    seen: FxHashSet<(GroupSetId, StackId)>,
    accepted: Vec<SetId>,
}

/// The parts of one mask.
#[derive(Default)]
pub(crate) struct Parts {
    pub accepted: Vec<SetId>,
    pub dependent: Vec<SetId>,
    /// More tokens that are accepted.
    pub listed: Vec<TokenId>,
}

impl<'m> Masker<'m> {
    /// Overwrites `mask` with the tokens that may come after `point`, end tokens aside.
    pub fn fill(&mut self, point: &Point, mask: &mut [u32]) -> Result<()> {
        let mut parts = Parts {
            accepted: std::mem::take(&mut self.cache.scratch.accepted),
            ..Parts::default()
        };
        self.look_up(point, false, &mut parts, |_, _, _, accepted| Ok(accepted))?;
        let is_stale =
            self.values(point, &mut parts, mask, |_, _, value, mask| value.fill(mask))?;
        self.cache.sets.write(&mut parts.accepted, is_stale, mask);
        let specials = self.completer.special_tokens(point)?;
        parts.listed.into_iter().chain(specials).for_each(|token| allow(mask, token));
        self.completer.allow_sets(point, mask, Completer::is_live)?;
        if !parts.dependent.is_empty() {
            self.confirm(point, parts.dependent, mask, Completer::is_live)?;
        }
        parts.accepted.clear();
        self.cache.scratch.accepted = parts.accepted;
        Ok(())
    }

    /// Adds to `parts` the tokens that the cache finds, and of those that it accepts, what `keep`
    /// leaves. With `keeps_distance`, each site also knows what its tokens leave to be written.
    ///
    /// Returns false, and makes every token context-dependent, if that is too much for one step.
    /// What the cache has learned by then is kept, so later steps get further.
    #[inline]
    pub fn look_up(
        &mut self,
        point: &Point,
        keeps_distance: bool,
        parts: &mut Parts,
        mut keep: impl FnMut(&mut Self, Site, Below, SetId) -> Result<SetId>,
    ) -> Result<bool> {
        let mut visit = |masker: &mut Self, site, below, found: Found| {
            parts.accepted.push(keep(masker, site, below, found.accepted)?);
            if found.dependent != SetId::default() {
                parts.dependent.push(found.dependent);
            }
            Ok(())
        };
        let ration = self.ration();
        if meter::rationed(ration, || self.visit(point, keeps_distance, &mut visit)) == Ok(true) {
            return Ok(true);
        }
        meter::charge(0)?;
        let all = TokenSet::from_words(self.tables.vocab().text_mask().to_vec());
        parts.dependent = vec![self.cache.sets.add(all)];
        Ok(false)
    }

    /// The work that the cache may do in this step, so that every token can still be read after it.
    #[inline]
    pub fn ration(&self) -> usize {
        let left = meter::left().min(u32::MAX.into()) as usize;
        left - (WORK_PER_TOKEN * self.tables.vocab().listed()).min(left / 2)
    }

    /// Visits the sites of `point`. Returns false if guards stay undecided in too many tokens.
    #[inline]
    fn visit(
        &mut self,
        point: &Point,
        keeps_distance: bool,
        visit: &mut impl Visitor<'m>,
    ) -> Result<bool> {
        let root = self.root(point.partial, Before::default());
        for &thread in &point.threads {
            let guards = self.completer.parser.lexicon.guards(thread.guards);
            let Some(mut groups) = self.filter(self.cache.groups[root], guards.clone(), false)?
            else {
                return Ok(false);
            };
            if let At::Text(lexeme, cursor) = thread.at {
                let cursor = Some(self.canonical_cursor(lexeme, cursor, keeps_distance)?);
                for member in 0..self.cache.group_sets.key(groups).len() {
                    let key = (self.cache.group_sets.key(groups)[member], lexeme, cursor);
                    let Scanned { outcome, lines } = self.scan(key)?;
                    visit(self, Site::Lexeme(key), (thread.stack, thread.blocks), outcome.found)?;
                    if outcome.leftover != GroupSetId::default() {
                        self.descend(outcome.leftover, thread, thread.column, visit)?;
                    }
                    for &(column, groups) in lines.as_deref().unwrap_or_default() {
                        self.descend(groups, thread, thread.column.then(column), visit)?;
                    }
                }
            }
            if !self.completer.parser.can_leave(point, thread) {
                continue;
            }
            let before = self.completer.parser.before(point, thread)?;
            if before != Before::default() {
                let root = self.root(point.partial, before);
                let Some(after) = self.filter(self.cache.groups[root], guards, false)? else {
                    return Ok(false);
                };
                groups = after;
            }
            let followers = Parser::followers(point, thread);
            if followers != Starts::ALL {
                groups = self.cache.within(groups, followers);
            }
            let guards = self.completer.parser.new_guards(thread);
            let Some(groups) = self.filter(groups, guards, true)? else { return Ok(false) };
            self.descend(groups, thread, thread.column, visit)?;
        }
        Ok(true)
    }

    /// A cursor from which every token fares as it does from `cursor`.
    #[inline]
    fn canonical_cursor(
        &mut self,
        lexeme: LexemeId,
        cursor: Cursor,
        keeps_distance: bool,
    ) -> Result<Cursor> {
        let is_alike = match keeps_distance {
            true => self.completer.always_ends_safely(lexeme)?,
            false => self.completer.is_always_live(lexeme)?,
        };
        let (lexer, reach) =
            (self.completer.parser.lexicon.lexer(lexeme), self.tables.vocab().longest() as u32 + 1);
        Ok(if is_alike { lexer.clamp_counters(cursor, reach, keeps_distance) } else { cursor })
    }

    /// Has `fill` write the mask of each thread that is within a value, joins those in `mask`,
    /// and lists the tokens that leave the value. Returns whether `mask` was left as it was.
    #[inline]
    pub fn values(
        &mut self,
        point: &Point,
        parts: &mut Parts,
        mask: &mut [u32],
        mut fill: impl FnMut(&mut Self, Thread, &Indexed, &mut [u32]) -> Result<()>,
    ) -> Result<bool> {
        let mut is_stale = true;
        for &thread in &point.threads {
            let At::Value(value) = thread.at else { continue };
            let Some(value) = self.completer.parser.value(point, value)? else { continue };
            if !self.completer.is_thread_live(point, thread)? {
                continue;
            }
            self.past_value(&value, thread.stack, thread.blocks, &mut parts.listed)?;
            if std::mem::take(&mut is_stale) {
                fill(self, thread, &value, mask)?;
                continue;
            }
            let mut own = vec![0; mask.len()];
            meter::charge(mask.len() / 8)?;
            fill(self, thread, &value, &mut own)?;
            mask.iter_mut().zip(own).for_each(|(word, bits)| *word |= bits);
        }
        Ok(is_stale)
    }
}
