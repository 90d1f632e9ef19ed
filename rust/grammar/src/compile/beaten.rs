//! Checks that a rival which a terminal has beaten cannot leave a later terminal with no way on.
//!
//! A terminal gives way to a rival's longer match. Usually that rival takes the text instead. But
//! where the terminal is tried first, neither gets it, so whatever follows must be able to avoid it.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use tokensieve_cfg::Fault;

use super::MOST_PLACES;
use super::build::Builder;
use super::network::TerminalId;
use super::separable::Use;
use crate::lex::{Cursor, Demand, Kind, LexemeId, Lexer, Spec, Verdict};
use crate::table::{Id, distinct};
use crate::{Error, Result};

/// All that one end of a terminal demands.
type Demands = SmallVec<[Demand; 2]>;

/// A place within the terminal that follows.
#[derive(Clone, PartialEq)]
struct Place {
    cursor: Cursor,
    demands: Demands,
    /// Where the first terminal stands instead, if it can take this text too.
    longer: Option<Cursor>,
}

impl Builder {
    pub fn check_beaten_rivals(&mut self) -> Result<(), Error> {
        if self.sources.iter().all(|source| source.beaten.is_none()) {
            return Ok(());
        }
        let (uses, callers) = self.uses_and_callers();
        for uses in uses.chunk_by(|a, b| a.0 == b.0) {
            let source = self.sources[uses[0].0.index()].clone();
            let (Kind::Text(spec), Some(origin), rivals @ Some(_)) =
                (source.kind, source.origin, source.beaten)
            else {
                continue;
            };
            let mut lexer = self.lexicon.lexer_of(&Spec { rivals, ..spec })?;
            let mut ends = lexer.reachable(MOST_PLACES)?.0;
            ends.retain(|&end| lexer.can_end(end) && has_rival(&lexer.demands(end).collect()));
            if ends.is_empty() {
                continue;
            }
            let mut checked = FxHashSet::default();
            for follower in self.followers(uses.iter().map(|found| found.1).collect(), &callers) {
                let lexeme = self.network.terminal(follower).lexeme;
                if checked.insert(lexeme) && self.is_trapped(&mut lexer, &ends, lexeme)? {
                    let next = self.sources[follower.index()].origin.as_ref();
                    let reason = format!(
                        "the terminal {} cannot be separated from {}: together they match a terminal that is longer, but tried later",
                        origin.name,
                        next.map_or("another", |next| &next.name)
                    );
                    return Err(Fault::at(reason, origin.span.clone()).into());
                }
            }
        }
        Ok(())
    }

    /// Every terminal that may come at one of `places`.
    fn followers(&self, mut places: Vec<Use>, callers: &[Vec<Use>]) -> Vec<TerminalId> {
        let (mut finished, mut nodes) = (FxHashSet::default(), Vec::new());
        while let Some((node, owner)) = places.pop() {
            nodes.push(node);
            if self.network.ends(node) && finished.insert(owner) {
                places.extend(&callers[owner.0 as usize]);
            }
        }
        tokensieve_limits::meter::spend(nodes.len());
        self.first(nodes)
    }

    /// Returns whether `next` can begin after one of the `ends` of `own`, and then not finish.
    fn is_trapped(&mut self, own: &mut Lexer, ends: &[Cursor], next: LexemeId) -> Result<bool> {
        if self.lexicon.text(next).is_none() {
            return Ok(false);
        }
        let lexer = self.lexicon.lexer(next);
        let chars = distinct([lexer.samples(), own.samples(), (' '..='~').collect()].concat());
        let mut places = Vec::new();
        for cursor in lexer.starts()? {
            let place =
                |&end| Place { cursor, demands: own.demands(end).collect(), longer: Some(end) };
            places.extend(ends.iter().map(place));
        }
        let (most, mut is_live, mut edges) = (places.len() + MOST_PLACES, Vec::new(), Vec::new());
        while let Some(place) = places.get(is_live.len()).cloned() {
            let is_searched = is_live.len() < most;
            let mut has_way = !is_searched || lexer.can_end(place.cursor) || place.longer.is_some();
            for &char in chars.iter().filter(|_| is_searched) {
                let Some(cursor) = lexer.step(place.cursor, char)? else { continue };
                let Some(demands) = pass(own, &place.demands, char)? else { continue };
                let longer = place.longer.map(|at| own.step(at, char)).transpose()?.flatten();
                if !has_rival(&demands) || longer.is_some_and(|at| own.can_end(at)) {
                    has_way = true;
                    continue;
                }
                let next = Place { cursor, demands, longer };
                let known = places.iter().position(|place| *place == next);
                edges.push((is_live.len(), known.unwrap_or(places.len())));
                places.extend(known.is_none().then_some(next));
            }
            tokensieve_limits::meter::spend(chars.len());
            is_live.push(has_way);
        }
        let edges = distinct(edges);
        while let Some(&(from, _)) = edges.iter().find(|&&(from, to)| is_live[to] && !is_live[from])
        {
            is_live[from] = true;
        }
        Ok(edges.iter().any(|&(_, to)| !is_live[to]))
    }
}

fn has_rival(demands: &Demands) -> bool {
    demands.iter().any(|demand| matches!(demand, Demand::Longest(_)))
}

/// What is left of `demands` after `char`, unless one fails.
fn pass(lexer: &mut Lexer, demands: &Demands, char: char) -> Result<Option<Demands>> {
    let mut left = Demands::new();
    for &demand in demands {
        match lexer.judge(demand, char)? {
            Verdict::Met => {}
            Verdict::Failed => return Ok(None),
            Verdict::Pending(demand) => left.push(demand),
        }
    }
    Ok(Some(left))
}
