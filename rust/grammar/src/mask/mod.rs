//! Finds every token after which the text can be completed, without trying each.
//!
//! A mask is a union of cached sets. For each thread there are the tokens that stay inside its
//! lexeme. The rest go down its stacks one symbol at a time, and each symbol adds those that end
//! within its own text, until none is left.
//!
//! A token is *sure* if it leaves no guard pending, in a place from which its lexeme can settle.
//! Any other is *doubtful*, and is read in full.

mod cache;
mod confirm;
mod divide;
mod filter;
mod moves;
mod pieces;
mod scan;
mod seam;
mod sets;
mod tables;
mod warm;

pub(crate) use cache::{Cache, Entry, FrontId, Way};
use rustc_hash::FxHashSet;
pub(crate) use scan::{walk, walk_value};
pub(crate) use sets::{Found, SetId};
use smallvec::SmallVec;
pub use tables::GrammarTables;
use tokensieve_json::{JsonIndex, JsonState};
use tokensieve_limits::meter;
use tokensieve_vocab::{TokenId, TokenSet, allow};
pub(crate) use warm::Warming;

use crate::Result;
use crate::complete::Completer;
use crate::lex::{Before, Cursor, LexemeId};
use crate::parse::{At, BlocksId, Point, StackId, Thread};

/// About the operations, for each token of a vocabulary, of reading them all.
const WORK_PER_TOKEN: usize = 22;

pub(crate) struct Masker<'m> {
    pub completer: &'m mut Completer,
    pub cache: &'m mut Cache,
    pub tables: &'m GrammarTables,
}

/// Where some of a mask's tokens come from.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// Those that stay inside the lexeme of `thread`.
    Inside { entry: Entry, found: Found, thread: Thread },
    /// Those whose pieces in `front` go on into `stack`.
    Beyond { front: FrontId, stack: StackId, blocks: BlocksId },
}

#[derive(Default)]
pub(crate) struct Scratch {
    pending: Vec<(FrontId, StackId)>,
    seen: FxHashSet<(FrontId, StackId)>,
    sure: Vec<SetId>,
}

/// The parts of one mask.
#[derive(Default)]
pub(crate) struct Parts {
    pub sure: Vec<SetId>,
    pub doubtful: Vec<SetId>,
    /// More tokens that are sure.
    pub listed: Vec<TokenId>,
}

impl Masker<'_> {
    /// Overwrites `mask` with the tokens that may come after `point`, end tokens aside.
    pub fn fill(&mut self, point: &Point, mask: &mut [u32]) -> Result<()> {
        let mut parts =
            Parts { sure: std::mem::take(&mut self.cache.scratch.sure), ..Parts::default() };
        let divided = meter::rationed(self.ration(), || self.divide(point, &mut parts));
        self.or_doubt_all(divided, &mut parts)?;
        let is_stale = self.values(point, &mut parts, mask, |_, _, index, value, mask| {
            Ok(index.fill(value, mask)?)
        })?;
        self.cache.sets.write(&mut parts.sure, is_stale, mask);
        let specials = self.completer.special_tokens(point)?;
        parts.listed.into_iter().chain(specials).for_each(|token| allow(mask, token));
        if !parts.doubtful.is_empty() {
            self.confirm(point, parts.doubtful, mask, Completer::is_live)?;
        }
        parts.sure.clear();
        self.cache.scratch.sure = parts.sure;
        Ok(())
    }

    /// Adds to `parts` the tokens that the cache finds, which learns what it lacks.
    #[inline]
    fn divide(&mut self, point: &Point, parts: &mut Parts) -> Result<bool> {
        let Some(sources) = self.sources(point, false)? else { return Ok(false) };
        for source in &sources {
            if let Source::Inside { found, .. } = *source {
                self.note(found, parts);
            }
            self.descend(source, |masker, _, found| {
                masker.note(found, parts);
                Ok(())
            })?;
        }
        Ok(true)
    }

    /// The work that the cache may do in this step, so that every token can still be read after it.
    #[inline]
    pub fn ration(&self) -> usize {
        let left = meter::left().min(u32::MAX.into()) as usize;
        left - (WORK_PER_TOKEN * self.tables.vocab().listed()).min(left / 2)
    }

    /// Makes every token doubtful, unless the tokens were `divided`. What the cache learned before
    /// it gave up is kept, so later steps get further.
    #[inline]
    pub fn or_doubt_all(&mut self, divided: Result<bool>, parts: &mut Parts) -> Result<()> {
        if divided != Ok(true) {
            meter::charge(0)?;
            let all = TokenSet::from_words(self.tables.vocab().text_mask().to_vec());
            parts.doubtful = vec![self.cache.sets.add(all)];
        }
        Ok(())
    }

    #[inline]
    pub fn note(&self, found: Found, parts: &mut Parts) {
        parts.sure.push(found.sure);
        if found.doubtful != SetId::default() {
            parts.doubtful.push(found.doubtful);
        }
    }

    /// With `keeps_distance`, each entry also knows what its tokens leave to be written. There are
    /// none if guards stay undecided in too many tokens.
    #[inline]
    pub fn sources(
        &mut self,
        point: &Point,
        keeps_distance: bool,
    ) -> Result<Option<SmallVec<[Source; 6]>>> {
        let (mut sources, root) = (SmallVec::new(), self.root(point.partial, Before::default()));
        for &thread in &point.threads {
            let guards = self.completer.parser.lexicon.guards(thread.guards);
            let Some(group) = self.filter(root, guards.clone(), false)? else { return Ok(None) };
            let go_on =
                |masker: &mut Self, front, column, sources: &mut SmallVec<_>| -> Result<()> {
                    let after =
                        masker.completer.parser.indent(thread.stack, thread.blocks, column)?;
                    sources.extend(after.map(|(stack, blocks)| Source::Beyond {
                        front,
                        stack,
                        blocks,
                    }));
                    Ok(())
                };
            if let At::Text(lexeme, cursor) = thread.at {
                let cursor = self.horizon(lexeme, cursor, keeps_distance)?;
                let entry = (group, lexeme, Some(cursor));
                let split = self.split(entry)?;
                sources.push(Source::Inside { entry, found: split.passage.found, thread });
                if split.passage.beyond != FrontId::default() {
                    go_on(self, split.passage.beyond, thread.column, &mut sources)?;
                }
                for &(column, front) in split.lines.as_deref().unwrap_or_default() {
                    go_on(self, front, thread.column.then(column), &mut sources)?;
                }
            }
            if self.completer.parser.can_leave(point, thread) {
                let (before, mut group) =
                    (self.completer.parser.before(point, thread)?, Some(group));
                if before != Before::default() {
                    let root = self.root(point.partial, before);
                    group = self.filter(root, guards, false)?;
                }
                let guards = self.completer.parser.new_guards(thread);
                let Some(group) =
                    group.map_or(Ok(None), |group| self.filter(group, guards, true))?
                else {
                    return Ok(None);
                };
                go_on(self, self.cache.groups[group], thread.column, &mut sources)?;
            }
        }
        Ok(Some(sources))
    }

    /// A cursor from which every token fares as it does from `cursor`.
    #[inline]
    fn horizon(
        &mut self,
        lexeme: LexemeId,
        cursor: Cursor,
        keeps_distance: bool,
    ) -> Result<Cursor> {
        let is_alike = match keeps_distance {
            true => self.completer.is_free(lexeme)?,
            false => self.completer.is_sure(lexeme)?,
        };
        let (lexer, reach) =
            (self.completer.parser.lexicon.lexer(lexeme), self.tables.vocab().longest() as u32 + 1);
        Ok(if is_alike { lexer.horizon(cursor, reach, keeps_distance) } else { cursor })
    }

    /// Has `fill` write the mask of each thread that is within a schema, joins those in `mask`,
    /// and lists the tokens that leave the schema. Returns whether `mask` was left as it was.
    #[inline]
    pub fn values(
        &mut self,
        point: &Point,
        parts: &mut Parts,
        mask: &mut [u32],
        mut fill: impl FnMut(&mut Self, Thread, &JsonIndex, &JsonState, &mut [u32]) -> Result<()>,
    ) -> Result<bool> {
        let mut is_stale = true;
        for &thread in &point.threads {
            let At::Json(value) = thread.at else { continue };
            let Some((index, value)) = self.completer.parser.value(point, value)? else { continue };
            if !self.completer.is_thread_live(point, thread)? {
                continue;
            }
            self.crossing(&value, thread.stack, thread.blocks, &mut parts.listed)?;
            if std::mem::take(&mut is_stale) {
                fill(self, thread, &index, &value, mask)?;
                continue;
            }
            let mut own = vec![0; mask.len()];
            meter::charge(mask.len() / 8)?;
            fill(self, thread, &index, &value, &mut own)?;
            mask.iter_mut().zip(own).for_each(|(word, bits)| *word |= bits);
        }
        Ok(is_stale)
    }
}
