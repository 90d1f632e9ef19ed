//! Vocabularies in which a text that characters can finish may be one that tokens cannot.
//!
//! Such a *ragged* vocabulary has a character only inside longer tokens, or lacks a digit that a
//! number may need. Its sequences always keep a plan, as under a budget that never shrinks. A
//! machine plans by spelling its shortest text, and where that fails, runs of tokens are searched.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::rc::Rc;

use tokensieve_limits::meter;
use tokensieve_regular::{Closing, Machine};
use tokensieve_vocab::{TokenId, allowed};

use super::workspace::Workspace;
use crate::Error;

/// No longer plan is made.
pub(crate) const LONGEST_PLAN: u32 = 1 << 20;
/// The tokens that one search tries. If none leads to an end, the text is not offered.
const MOST_TRIES: usize = 300;

/// A state that the search has reached.
struct Node<S> {
    state: S,
    /// The node before it, and the token between them.
    from: Option<(usize, TokenId)>,
    mask: Rc<[TokenId]>,
    /// Where in the mask its tries began, and how many there have been.
    first: usize,
    tries: usize,
}

/// Looks for tokens that complete the text.
///
/// States with the same mask are mostly alike, so those whose mask has had the fewest tries go
/// first. That leads out of loops, such as the inside of a string.
pub(crate) fn closing<M: Machine>(
    space: &mut Workspace<M>,
    start: &M::State,
) -> Result<Closing, Error> {
    let mut nodes = Vec::<Node<M::State>>::new();
    let mut tries_by_mask = HashMap::<Rc<[TokenId]>, usize>::new();
    let (mut queue, mut reached) = (BinaryHeap::new(), Some((start.clone(), None)));
    for _ in 0..=MOST_TRIES {
        if let Some((state, from)) = reached.take() {
            if let Closing::Fits(rest) = space.machine.closing(&state, LONGEST_PLAN)? {
                let back = std::iter::successors(from, |&(at, _): &(usize, _)| nodes[at].from);
                let path: Vec<_> = back.map(|step| step.1).collect();
                return Ok(Closing::Fits(path.into_iter().rev().chain(rest).collect()));
            }
            let mask: Rc<[_]> = tokens_at(space, &state)?.into();
            let first = *tries_by_mask.entry(mask.clone()).or_default();
            queue.extend((!mask.is_empty()).then_some((Reverse(first), nodes.len())));
            nodes.push(Node { state, from, mask, first, tries: 0 });
        }
        let Some((_, at)) = queue.pop() else { break };
        let node = &mut nodes[at];
        let token = node.mask[(node.first + node.tries) % node.mask.len()];
        let tries = tries_by_mask.entry(node.mask.clone()).or_default();
        (*tries, node.tries) = (*tries + 1, node.tries + 1);
        queue.extend((node.tries < node.mask.len()).then_some((Reverse(*tries), at)));
        reached = after(space, &node.state, token)?.map(|state| (state, Some((at, token))));
    }
    Ok(Closing::Needs(LONGEST_PLAN.into()))
}

/// The tokens that the machine allows, whether or not tokens can finish after them.
pub(crate) fn tokens_at<M: Machine>(
    space: &mut Workspace<M>,
    state: &M::State,
) -> Result<Vec<TokenId>, Error> {
    let mut mask = vec![0; space.vocab.tokens().words()];
    space.machine.fill(state, &mut mask)?;
    let tokens: Vec<_> = allowed(&mask).collect();
    meter::charge(64 + tokens.len()).map_err(|limit| {
        Error::stepping(format!("finding tokens that can finish the text {limit}"))
    })?;
    Ok(tokens)
}

pub(crate) fn after<M: Machine>(
    space: &mut Workspace<M>,
    state: &M::State,
    token: TokenId,
) -> Result<Option<M::State>, Error> {
    Ok(match space.vocab.is_text(token) {
        true => space.machine.advance_token(state, token, space.vocab.token_bytes(token))?,
        false => space.machine.advance_special(state, token)?,
    })
}
