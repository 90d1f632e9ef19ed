//! Finds every token that a reader would accept, without trying each.
//!
//! Outside strings, the reader walks a small trie of normalized tokens. In a string, the mask is
//! the union of those of its candidates. A candidate with an automaton takes its cached tokens, and
//! the reader then walks only what follows the closing quote. That is a little too generous where
//! keys or items must differ, so the few tokens that it could be wrong about are rechecked: read in
//! full at the end.

mod ends;
mod first_set;
mod guests;
mod normalized;
mod plain;
mod repeats;
mod string_masks;
mod strings;
mod suffixes;
mod tables;
mod warm;

use std::ops::Range;

use tokensieve_limits::{deep, meter};
use tokensieve_solver::Cost;
use tokensieve_vocab::{TokenId, Trie, allow, allows, forbid};

use crate::Result;
use crate::read::{Mode, Reader, State, is_in_number};
pub(crate) use first_set::{FirstSet, likely_bytes};
pub(crate) use guests::GuestMasks;
pub(crate) use normalized::{Node, NormalizedTrie, Staying, StringTokens};
use string_masks::PrefixSet;
pub use tables::JsonTables;
pub(crate) use warm::{warm, warm_containers, warm_small_patterns};

/// Overwrites `mask` with the text tokens that may come after `state`. With `BOUNDS`, it returns a
/// bound on the tokens that complete the text after any of them.
pub(crate) fn fill<'a, const BOUNDS: bool>(
    reader: &mut Reader<'a, '_>,
    tables: &JsonTables,
    state: &State<'a>,
    mask: &mut [u32],
) -> Result<Cost> {
    let tries = tables.tries(reader.whitespace);
    let (worst, to_recheck) = Default::default();
    let mut walk =
        Walk::<BOUNDS> { reader, tables, mask, worst, to_recheck, noted: None, depth: 0 };
    let exact = state;
    // Held items are left to the recheck.
    let state = &State { skips_text: state.skips_text || state.frame.is_long, ..*state };
    if let Mode::String(quoted) = &state.mode {
        walk.fill_in_string(tries, state, quoted)?;
    } else {
        let (trie, too_far) = tries.outside(state.gap);
        walk.mask.fill(0);
        walk.descend(Selection { trie, prefixes: None }, trie.root(), state)?;
        too_far.for_each(|token| forbid(walk.mask, token));
    }
    walk.recheck_repeats(tries, exact);
    walk.recheck(exact)?;
    Ok(walk.worst)
}

/// Every token that spells a prefix of `text`, even where several share their bytes.
pub(crate) fn tokens_along<'t>(
    trie: &'t Trie,
    text: &'t [u8],
) -> impl Iterator<Item = TokenId> + 't {
    let nodes = text
        .iter()
        .scan(trie.root(), |node, &byte| trie.child(*node, byte).inspect(|&next| *node = next));
    nodes.flat_map(|node| trie.tokens(node)).copied()
}

struct Walk<'w, 'a, 's, const BOUNDS: bool> {
    reader: &'w mut Reader<'a, 's>,
    tables: &'w JsonTables,
    mask: &'w mut [u32],
    /// With `BOUNDS`, the worst bound among the states so far.
    worst: Cost,
    /// Tokens that the mask may allow wrongly.
    to_recheck: Vec<TokenId>,
    /// If present, it takes the ranges of tokens that would go into the mask.
    noted: Option<Vec<Range<u32>>>,
    depth: u32,
}

/// The tokens of a trie: all, or in a trie of suffixes those with certain prefixes.
#[derive(Clone, Copy)]
struct Selection<'p> {
    trie: &'p NormalizedTrie,
    prefixes: Option<&'p PrefixSet>,
}

impl<'a, const BOUNDS: bool> Walk<'_, 'a, '_, BOUNDS> {
    /// Called, for every token of the mask, on a state in the same lexeme as the one after it.
    #[inline]
    fn see(&mut self, state: &State<'a>) -> Result<()> {
        if BOUNDS {
            self.worst = self.worst.or_worse(self.reader.bound(state)?);
        }
        Ok(())
    }

    #[inline]
    fn allow(&mut self, Selection { trie, prefixes }: Selection, range: Range<u32>) {
        if let Some(noted) = &mut self.noted {
            match noted.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => noted.extend((!range.is_empty()).then_some(range)),
            }
            return;
        }
        let range = range.start as usize..range.end as usize;
        let (tokens, mask) = (&trie.tokens[range.clone()], &mut *self.mask);
        match prefixes {
            None => tokens.iter().for_each(|&token| allow(mask, token)),
            Some(prefixes) => {
                for (&TokenId(token), &prefix) in tokens.iter().zip(&trie.prefixes[range]) {
                    mask[token as usize / 32] |=
                        u32::from(prefixes.contains(prefix)) << (token % 32);
                }
            }
        }
    }

    /// Allows the tokens at and below `node` that the reader takes; `state` is the one at `node`.
    fn descend(&mut self, among: Selection, node: &Node, state: &State<'a>) -> Result<()> {
        self.see(state)?;
        self.allow(among, node.tokens.clone());
        match (&state.mode, &node.content) {
            _ if node.children.is_empty() => return Ok(()),
            (Mode::String(quoted), Some(content)) if quoted.depth == 0 => {
                return self.enter_string(among.trie, node, content, state, quoted);
            }
            _ => {}
        }
        let (mut firsts, mut run) = (FirstSet::after(self.reader, state)?, None);
        if let Some(numerals) = node.numerals.as_deref().filter(|_| firsts.has(b'1'))
            && !matches!(state.mode, Mode::String(_))
            && (self.noted.is_none() && among.prefixes.is_none())
            && run.insert(self.digit_run(state)?).0 >= numerals.digits
            && (!BOUNDS || state.frame.threads.len() == 1)
        {
            if BOUNDS && let Some(next) = self.reader.parse(state, b'1')? {
                self.see(&next)?;
            }
            numerals.tokens.add_to(self.mask);
            firsts = firsts.without_nonzero_digits();
        }
        // A number is ended once, for all the bytes that may follow it.
        let mut ended = None;
        for (byte, child) in among.trie.children(node).filter(|child| firsts.has(child.0)) {
            let mut state = state;
            if matches!(state.mode, Mode::Number { .. }) && !is_in_number(byte) {
                let Some(ended) = ended.get_or_insert_with(|| self.reader.end_number(state)) else {
                    continue;
                };
                state = ended;
            }
            if child.digits > 0 && (byte != b'0' || !matches!(state.mode, Mode::Value)) {
                let (sure, most) = match run {
                    Some(known) => known,
                    None => *run.insert(self.digit_run(state)?),
                };
                if sure >= child.digits.into() || sure == most {
                    if BOUNDS && let Some(next) = self.reader.parse(state, byte)? {
                        self.see(&next)?;
                    }
                    self.allow_digits(among, child, sure);
                    continue;
                }
            }
            // Moving the state out of the result would cost as much as making it.
            match self.reader.parse(state, byte) {
                Ok(Some(ref next)) => self.deeper(|walk| walk.descend(among, child, next))?,
                Ok(None) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Every run of up to so many digits may follow `state`, and none of more than so many. Before
    /// a number, that speaks only of runs with no leading zero.
    fn digit_run(&mut self, state: &State<'a>) -> Result<(u32, u32)> {
        let solver = &mut *self.reader.solver;
        match state.mode {
            Mode::Number { digits, sets } => {
                let runs = sets.iter().map(|&(_, set)| solver.numerals(set).digit_run(digits));
                Ok(runs.fold((0, 0), |all, run| (all.0.max(run.0), all.1.max(run.1))))
            }
            Mode::Value => {
                let mut sure = 0;
                for (_, term) in state.frame.awaited() {
                    let Some(set) = solver.opening(term)?.numerals else { continue };
                    sure = sure.max(solver.numerals(set).first_run());
                }
                Ok((sure, u32::MAX))
            }
            _ => Ok((0, u32::MAX)),
        }
    }

    /// Allows the tokens in the first `digits` levels from `node` on.
    fn allow_digits(&mut self, among: Selection, node: &Node, digits: u32) {
        if digits >= node.digits.into() {
            self.allow(among, node.tokens.start..node.below_end);
        } else if digits > 0 {
            self.allow(among, node.tokens.clone());
            for (_, child) in among.trie.children(node) {
                self.allow_digits(among, child, digits - 1);
            }
        }
    }

    /// Recurses, minding the stack only where tokens are unusually long.
    #[inline]
    fn deeper(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.depth += 1;
        let result = if self.depth.is_multiple_of(16) { deep(|| work(self)) } else { work(self) };
        self.depth -= 1;
        result
    }

    fn recheck(&mut self, state: &State<'a>) -> Result<()> {
        for token in std::mem::take(&mut self.to_recheck) {
            if allows(self.mask, token) {
                meter::charge(16)?;
                match self.reader.read(*state, self.tables.vocab().bytes(token))? {
                    Some(next) => self.see(&next)?,
                    None => forbid(self.mask, token),
                }
            }
        }
        Ok(())
    }
}
