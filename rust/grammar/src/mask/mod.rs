//! Finds every token that the parser would take, without trying each.
//!
//! A mask is a union of cached sets. For each thread there are the tokens that stay inside its
//! lexeme. The rest go down its stacks one symbol at a time, and each symbol adds those that end
//! within its own text, until none is left.

mod cache;
mod divide;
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
use tokensieve_vocab::{TokenId, allow, allowed, allows};

use crate::Result;
use crate::lex::GuardsId;
use crate::parse::{At, BlocksId, Parser, Point, StackId, Thread};

pub(crate) struct Masker<'m> {
    pub parser: &'m mut Parser,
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
    /// Tokens that are allowed if the parser takes them.
    pub doubtful: Vec<TokenId>,
    /// Tokens that the parser is known to take.
    pub listed: Vec<TokenId>,
}

impl Masker<'_> {
    /// Overwrites `mask` with the tokens that may come after `point`, end tokens aside.
    pub fn fill(&mut self, point: &Point, mask: &mut [u32]) -> Result<()> {
        let mut parts =
            Parts { sure: std::mem::take(&mut self.cache.scratch.sure), ..Parts::default() };
        for source in &self.sources(point, false)? {
            if let Source::Inside { found, .. } = *source {
                self.note(found, &mut parts);
            }
            self.descend(source, |masker, _, found| {
                masker.note(found, &mut parts);
                Ok(())
            })?;
        }
        let is_stale = self.values(point, &mut parts, mask, |_, _, index, value, mask| {
            Ok(index.fill(value, mask)?)
        })?;
        self.cache.sets.write(&mut parts.sure, is_stale, mask);
        parts
            .listed
            .iter()
            .chain(&self.parser.special_tokens(point)?)
            .for_each(|&token| allow(mask, token));
        for token in parts.doubtful {
            if !allows(mask, token)
                && self.parser.read(point, self.tables.vocab().bytes(token))?.is_some()
            {
                allow(mask, token);
            }
        }
        parts.sure.clear();
        self.cache.scratch.sure = parts.sure;
        Ok(())
    }

    #[inline]
    pub fn note(&self, found: Found, parts: &mut Parts) {
        parts.sure.push(found.sure);
        if found.doubtful != SetId::default() {
            parts.doubtful.extend(self.cache.sets.get(found.doubtful).iter());
        }
    }

    /// With `keeps_distance`, each entry also knows what its tokens leave to be written.
    #[inline]
    pub fn sources(
        &mut self,
        point: &Point,
        keeps_distance: bool,
    ) -> Result<SmallVec<[Source; 6]>> {
        let (mut sources, root) = (SmallVec::new(), self.root(point.partial, point.previous)?);
        for &thread in &point.threads {
            let group = self.filter(root, self.parser.lexicon.guards(thread.guards))?;
            let go_on =
                |masker: &mut Self, front, column, sources: &mut SmallVec<_>| -> Result<()> {
                    let after = masker.parser.indent(thread.stack, thread.blocks, column)?;
                    sources.extend(after.map(|(stack, blocks)| Source::Beyond {
                        front,
                        stack,
                        blocks,
                    }));
                    Ok(())
                };
            if let At::Text(lexeme, cursor) = thread.at {
                let reach = self.tables.vocab().longest() as u32 + 1;
                let cursor =
                    self.parser.lexicon.lexer(lexeme).horizon(cursor, reach, keeps_distance);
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
            if self.parser.can_leave(point, thread) {
                let guards = self.parser.new_guards(thread);
                let group = self.filter(group, guards)?;
                go_on(self, self.cache.groups[group], thread.column, &mut sources)?;
            }
        }
        Ok(sources)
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
            let Some((index, value)) = self.parser.value(point, value)? else { continue };
            let is_guarded = thread.guards != GuardsId::default();
            let crossing = if is_guarded { &mut parts.doubtful } else { &mut parts.listed };
            self.crossing(&value, thread.stack, thread.blocks, crossing)?;
            if is_stale && !is_guarded {
                fill(self, thread, &index, &value, mask)?;
                is_stale = false;
                continue;
            }
            let mut own = vec![0; mask.len()];
            fill(self, thread, &index, &value, &mut own)?;
            match is_guarded {
                true => parts.doubtful.extend(allowed(&own)),
                false => mask.iter_mut().zip(own).for_each(|(word, bits)| *word |= bits),
            }
        }
        Ok(is_stale)
    }
}
