//! Matchers.

use std::ffi::c_int;

use tokensieve::{Matcher, MatcherOptions};

use crate::boundary::{free, given, handle, or, slice, slice_mut};
use crate::constraint::TsIndex;

/// The state of one sequence.
pub struct TsMatcher(Matcher);

/// Starts a sequence. Unless `max_tokens` is 0, the masks close the text within so many tokens,
/// counting the end token; this fails if no text fits.
#[unsafe(no_mangle)]
pub extern "C" fn ts_matcher_new(index: Option<&TsIndex>, max_tokens: u32) -> *mut TsMatcher {
    let max_tokens = (max_tokens > 0).then_some(max_tokens);
    let options = MatcherOptions { max_tokens, ..MatcherOptions::default() };
    handle(|| Ok(TsMatcher(given(index)?.0.matcher(options)?)))
}

/// An independent matcher at the same point, made in constant time.
#[unsafe(no_mangle)]
pub extern "C" fn ts_matcher_fork(matcher: Option<&TsMatcher>) -> *mut TsMatcher {
    handle(|| Ok(TsMatcher(given(matcher)?.0.clone())))
}

/// Overwrites the `words` of `mask` with the tokens that may come next. Returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ts_matcher_fill_mask(
    matcher: Option<&TsMatcher>,
    mask: *mut u32,
    words: usize,
) -> c_int {
    or(-1, || Ok(given(matcher)?.0.fill_mask(unsafe { slice_mut(mask, words) }?).map(|()| 0)?))
}

/// Fills `count + 1` masks of `words` each: the one here, then the one after each of `tokens`.
/// `parents[i]` is the index of the earlier token that `tokens[i]` follows, or -1; NULL makes the
/// tokens a chain. `legal[i]` is set to whether `tokens[i]` is. The matcher does not move. Returns 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ts_matcher_fill_draft_masks(
    matcher: Option<&TsMatcher>,
    tokens: *const i32,
    parents: *const i32,
    count: usize,
    masks: *mut u32,
    words: usize,
    legal: *mut bool,
) -> c_int {
    or(-1, || unsafe {
        let widened =
            |ids| slice(ids, count).map(|ids| Vec::from_iter(ids.iter().map(|&id| i64::from(id))));
        let parents = (!parents.is_null()).then(|| widened(parents)).transpose()?;
        let size = count.saturating_add(1).checked_mul(words).ok_or("the masks are too large")?;
        // C may not have initialised them, and not every byte is a `bool`.
        let (masks, legal) = (slice_mut(masks, size)?, slice_mut(legal.cast::<u8>(), count)?);
        let (matcher, rows) = (&given(matcher)?.0, masks.chunks_mut(words.max(1)));
        let found = matcher.fill_draft_masks(&widened(tokens)?, parents.as_deref(), rows)?;
        legal.iter_mut().zip(found).for_each(|(slot, is_legal)| *slot = is_legal.into());
        Ok(0)
    })
}

/// Takes `token` and returns 1, or returns 0 if it may not come next.
#[unsafe(no_mangle)]
pub extern "C" fn ts_matcher_advance(matcher: Option<&mut TsMatcher>, token: u32) -> c_int {
    or(-1, || {
        let matcher = &mut given(matcher)?.0;
        Ok(matcher.advance(matcher.index().vocab().token(token.into())?)?.into())
    })
}

/// Undoes the last `count` tokens. Returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn ts_matcher_rollback(matcher: Option<&mut TsMatcher>, count: usize) -> c_int {
    or(-1, || Ok(given(matcher)?.0.rollback(count).map(|()| 0)?))
}

/// 1 if the text so far matches, else 0.
#[unsafe(no_mangle)]
pub extern "C" fn ts_matcher_is_complete(matcher: Option<&TsMatcher>) -> c_int {
    or(-1, || Ok(given(matcher)?.0.is_complete().into()))
}

/// 1 if an end token was taken, else 0.
#[unsafe(no_mangle)]
pub extern "C" fn ts_matcher_is_finished(matcher: Option<&TsMatcher>) -> c_int {
    or(-1, || Ok(given(matcher)?.0.is_finished().into()))
}

/// 1 if `max_tokens` narrowed a mask that was filled here or on the way here, else 0.
#[unsafe(no_mangle)]
pub extern "C" fn ts_matcher_closed_by_budget(matcher: Option<&TsMatcher>) -> c_int {
    or(-1, || Ok(given(matcher)?.0.closed_by_budget().into()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ts_matcher_free(matcher: *mut TsMatcher) {
    unsafe { free(matcher) }
}
