//! The functions that llama.cpp calls when it is built with `LLAMA_USE_LLGUIDANCE`.
//!
//! Invariant: no matcher reports an error, since llama.cpp would drop it and go on unconstrained.
//! One that has failed says why on standard error, and from then on allows only the end token.

mod tokenizer;

use std::ffi::c_char;
use std::io::Write;

use tokenizer::LlgTokenizer;
use tokensieve::{Matcher, MatcherOptions, Vocabulary};

use crate::boundary::{Result, caught, free, given, handle, string};
use crate::constraint::compile;

/// For llama.cpp.
#[repr(C)]
pub struct LlgConstraintInit {
    pub tokenizer: *const LlgTokenizer,
    /// It has no effect.
    pub log_stderr_level: u32,
}

/// For llama.cpp.
#[derive(Clone)]
pub struct LlgMatcher {
    vocab: Vocabulary,
    /// There is none if the grammar was refused.
    matcher: Option<Matcher>,
    has_failed: bool,
    mask: Vec<u32>,
    is_mask_current: bool,
}

impl LlgMatcher {
    fn step(&mut self, work: impl FnOnce(&mut Matcher, &mut [u32]) -> Result<()>) {
        if let Some(matcher) = self.matcher.as_mut().filter(|_| !self.has_failed) {
            self.has_failed = reported(|| work(matcher, &mut self.mask)).is_none();
        }
    }
}

fn reported<T>(work: impl FnOnce() -> Result<T>) -> Option<T> {
    let report = |error| _ = writeln!(std::io::stderr(), "tokensieve ends this text: {error}");
    caught(work).map_err(report).ok()
}

/// For llama.cpp, as are all the `llg_*` functions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn llg_constraint_init_set_defaults(
    init: *mut LlgConstraintInit,
    tokenizer: *const LlgTokenizer,
) {
    if !init.is_null() {
        unsafe { init.write(LlgConstraintInit { tokenizer, log_stderr_level: 0 }) };
    }
}

/// A grammar that is refused gives a matcher that allows only the end token.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn llg_new_matcher(
    init: Option<&LlgConstraintInit>,
    kind: *const c_char,
    source: *const c_char,
) -> *mut LlgMatcher {
    handle(|| unsafe {
        let vocab = given(given(init)?.tokenizer.as_ref())?.0.clone();
        let matcher = reported(|| {
            let index = compile(&vocab, string(kind)?, string(source)?)?;
            let drop_first_space = vocab.drops_first_space();
            Ok(index.matcher(MatcherOptions { max_tokens: None, drop_first_space })?)
        });
        let (mask, has_failed) = (vocab.new_mask(), matcher.is_none());
        Ok(LlgMatcher { vocab, matcher, has_failed, mask, is_mask_current: false })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn llg_clone_matcher(matcher: Option<&LlgMatcher>) -> *mut LlgMatcher {
    handle(|| Ok(given(matcher)?.clone()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn llg_free_matcher(matcher: *mut LlgMatcher) {
    unsafe { free(matcher) }
}

/// Always NULL: llama.cpp goes on unconstrained after an error.
#[unsafe(no_mangle)]
pub extern "C" fn llg_matcher_get_error(_matcher: Option<&LlgMatcher>) -> *const c_char {
    std::ptr::null()
}

#[unsafe(no_mangle)]
pub extern "C" fn llg_matcher_consume_token(matcher: Option<&mut LlgMatcher>, token: u32) -> i32 {
    let Some(this) = matcher else { return -1 };
    this.is_mask_current = false;
    this.step(|matcher, _| {
        match matcher.advance(matcher.index().vocab().token(token.into())?)? {
            true => Ok(()),
            false => Err(format!("token {token}, which the constraint forbids, was chosen").into()),
        }
    });
    -i32::from(this.has_failed)
}

#[unsafe(no_mangle)]
pub extern "C" fn llg_matcher_compute_mask(matcher: Option<&mut LlgMatcher>) -> i32 {
    let Some(this) = matcher else { return -1 };
    this.step(|matcher, mask| {
        matcher.fill_mask(mask)?;
        if mask.iter().all(|&word| word == 0) {
            return Err("no token can continue the text".into());
        }
        Ok(())
    });
    if this.has_failed {
        _ = this.vocab.fill_end_mask(&mut this.mask);
    }
    this.is_mask_current = true;
    0
}

/// NULL until the mask has been computed for this step.
#[unsafe(no_mangle)]
pub extern "C" fn llg_matcher_get_mask(matcher: Option<&LlgMatcher>) -> *const u32 {
    matcher.filter(|it| it.is_mask_current).map_or(std::ptr::null(), |it| it.mask.as_ptr())
}

#[unsafe(no_mangle)]
pub extern "C" fn llg_matcher_get_mask_byte_size(matcher: Option<&LlgMatcher>) -> usize {
    matcher.map_or(0, |it| size_of_val(&*it.mask))
}

#[unsafe(no_mangle)]
pub extern "C" fn llg_matcher_reset(matcher: Option<&mut LlgMatcher>) -> i32 {
    let Some(this) = matcher else { return -1 };
    (this.has_failed, this.is_mask_current) = (this.matcher.is_none(), false);
    this.step(|matcher, _| {
        matcher.reset();
        Ok(())
    });
    0
}
