//! Divides text into terminals as llguidance's lexer does.
//!
//! That lexer runs all the terminals that may come next at once, and never goes back. It ends them
//! when a lazy one matches, or when none can read the next character.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_automata::{CharSet, Ending, Expression};
use tokensieve_cfg::Pattern;
use tokensieve_limits::meter;

use super::build::Builder;
use super::draft;
use super::lr::LrStates;
use super::network::{Node, TerminalId};
use crate::Result;
use crate::lex::{Kind, LexemeId, Spec, Spelling, Starts, slot_of};
use crate::table::Id;

/// Where a terminal may end though a rival could read on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Yield {
    Never,
    /// Before a character that starts so.
    Before(Starts),
    Always,
}

impl Builder {
    /// The uses of terminals after which may come text that their lexer does not read: that of
    /// another constraint, or the name of a special token. Each has the ways in which it may end.
    pub(super) fn yielding(
        &self,
        states: &mut LrStates<'_>,
    ) -> Result<FxHashMap<usize, Vec<Yield>>> {
        let source = |id: TerminalId| &self.drafts[id.index()];
        // No rival reads the quote that ends a JSON string.
        let is_foreign = |&id: &TerminalId| {
            !source(id).is_munching
                && matches!(&source(id).kind, Kind::Text(spec) if spec.spelling != Spelling::Quote)
        };
        let starts = |id: TerminalId| match source(id).scope {
            draft::BARE => self.lexicon[self.network.lexeme(id)].starts,
            _ => Starts::ALL,
        };
        let (mut yielding, mut known) = (FxHashMap::default(), FxHashMap::default());
        if !self.network.all_takes().any(|take| is_foreign(&take.0)) {
            return Ok(yielding);
        }
        for (at, node) in self.network.nodes.iter().enumerate() {
            let &Node::Take(terminal, next) = node else { continue };
            if !source(terminal).is_munching {
                continue;
            }
            let after = (next, self.network.owners[at]);
            let ways = match known.entry(after) {
                Entry::Occupied(ways) => ways.into_mut(),
                Entry::Vacant(slot) => {
                    let uses = states.next_uses(&vec![after])?;
                    let next = || self.network.takes(&uses).map(|take| take.0);
                    slot.insert(match next().filter(is_foreign).map(starts).collect::<Starts>() {
                        Starts::NONE => vec![Yield::Never],
                        foreign if next().any(|id| source(id).is_munching) => {
                            vec![Yield::Never, Yield::Before(foreign)]
                        }
                        _ => vec![Yield::Always],
                    })
                }
            };
            yielding.insert(at, ways.clone());
        }
        Ok(yielding)
    }

    /// `terminal` as it fares where all of `mode` may come next.
    pub(super) fn munching(
        &mut self,
        terminal: TerminalId,
        mode: &[TerminalId],
        yields: Yield,
    ) -> Result<draft::Terminal> {
        let source = self.drafts[terminal.index()].clone();
        let Kind::Text(own) = &source.kind else { return Ok(source) };
        let is_lazy = own.ending == Ending::First;
        // In a JSON string, a rival that reads one escape can read the backslash of any.
        let is_raw = own.spelling == Spelling::Raw;
        let literal =
            source.origin.as_ref().filter(|_| is_raw).and_then(|origin| match &origin.pattern {
                Pattern::Literal { text, ignore_case: false } => Some(text),
                _ => None,
            });
        let starts = self.lexicon[self.network.lexeme(terminal)].starts;
        let (mut lazy, mut rivals, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
        meter::charge(4 * mode.len())?;
        for &other in mode.iter().chain([&terminal]) {
            let lexeme = self.network.lexeme(other);
            let draft::Terminal { kind: Kind::Text(spec), is_munching: true, .. } =
                &self.drafts[other.index()]
            else {
                continue;
            };
            if !starts.meets(self.lexicon[lexeme].starts) || !seen.insert(lexeme) {
                continue;
            }
            let (expression, is_capped) =
                (spec.expression.clone(), is_capped(&self.drafts[other.index()]));
            if spec.ending == Ending::First && !(is_lazy && expression == own.expression) {
                lazy.push(expression.clone());
            }
            if !is_capped && literal.map_or(Ok(true), |text| self.reads_past(lexeme, text))? {
                rivals.push(expression);
            }
        }
        let has_rivals = !(is_lazy || is_capped(&source) || rivals.is_empty());
        let is_guarded = has_rivals && yields == Yield::Never;
        let rivals = is_guarded.then(|| Expression::choice(rivals));
        let mut spec = Spec { rivals, never_backtracks: is_guarded && is_raw, ..own.clone() };
        if !lazy.is_empty() {
            // Lazy terminals that match the same text all count.
            let rest = Expression::any_char().repeat(is_lazy.into(), None);
            let too_long = Expression::sequence(vec![Expression::choice(lazy), rest]);
            spec.expression =
                Expression::intersection(vec![spec.expression, too_long.complement()]);
        }
        if has_rivals
            && is_raw
            && let Yield::Before(foreign) = yields
        {
            let ascii = ('\0'..='\x7F').map(|char| (char, char));
            let others =
                ascii.chain([('\u{80}', char::MAX)]).filter(|it| !foreign.has(slot_of(it.0)));
            let other = Expression::one_of(CharSet::from_ranges(others));
            let some = Expression::intersection(vec![
                spec.expression,
                Expression::any_char().repeat(1, None),
            ]);
            spec.expression = Expression::sequence(vec![some, other.not_before()]);
        }
        if spec.ending == Ending::Whole && spec.expression.outline().has_assertions {
            spec.ending = Ending::Open;
        }
        Ok(draft::Terminal { kind: Kind::Text(spec), ..source })
    }

    /// Returns whether a text of `lexeme` starts with `text`, and is longer.
    fn reads_past(&mut self, lexeme: LexemeId, text: &str) -> Result<bool> {
        let lexer = self.lexicon.lexer(lexeme);
        let end = lexer.start(None)?.map_or(Ok(None), |start| lexer.read(start, text))?;
        Ok(end.map_or(Ok(Starts::NONE), |end| lexer.next_slots(end))? != Starts::NONE)
    }
}

/// A terminal with a cap on its tokens may have to end anywhere, even with no vocabulary in view.
fn is_capped(terminal: &draft::Terminal) -> bool {
    let pattern = terminal.origin.as_ref().map(|origin| &origin.pattern);
    matches!(pattern, Some(Pattern::Regular { max_tokens: Some(_), .. }))
}
