//! A vocabulary from what llama.cpp hands over.

use std::ffi::{c_char, c_void};

use tokensieve::{Tokens, Vocabulary};

use crate::boundary::{free, given, handle, slice_mut, string, ts_last_error};
use crate::vocabulary::split;

/// Starts the name of a special token. Alone, it is that byte's token.
const SPECIAL: u8 = 0xff;
/// Text that no token joins to a following space.
const ANCHOR: &str = "\n";

/// For llama.cpp.
#[derive(Clone)]
pub struct LlgTokenizer(pub(super) Vocabulary);

/// For llama.cpp, which fills it by position.
#[repr(C)]
pub struct LlgTokenizerInit {
    pub vocab_size: u32,
    pub tok_eos: u32,
    pub token_lens: *const u32,
    pub token_bytes: *const u8,
    /// It is not read, nor are the other two flags and `slices`.
    pub tokenizer_json: *const c_char,
    pub tokenize_assumes_string: bool,
    /// Takes the user data, a text and its length, and room for tokens. Returns how many it has.
    pub tokenize_fn:
        Option<unsafe extern "C" fn(*const c_void, *const u8, usize, *mut u32, usize) -> usize>,
    pub use_approximate_greedy_tokenize_fn: bool,
    pub tokenize_user_data: *const c_void,
    pub slices: *const *const c_char,
}

impl LlgTokenizerInit {
    /// The tokens of `text`, if they are few.
    unsafe fn tokenize(&self, text: &str) -> Option<Vec<u32>> {
        let (mut tokens, data) = ([0; 8], self.tokenize_user_data);
        let (start, room) = (tokens.as_mut_ptr(), tokens.len());
        let count = unsafe { self.tokenize_fn?(data, text.as_ptr(), text.len(), start, room) };
        tokens.get(..count).map(Vec::from)
    }

    /// llama.cpp decodes each token as a whole text. That drops a space from the start of
    /// SentencePiece's tokens, and from before punctuation in some other vocabularies, so the
    /// encoder is asked which tokens have one. Returns whether it puts one before a text.
    unsafe fn restore_spaces(&self, tokens: &mut [Vec<u8>]) -> bool {
        let Some(anchor) = (unsafe { self.tokenize(ANCHOR) }) else { return false };
        for (id, token) in (0..).zip(tokens) {
            let Ok(text) = str::from_utf8(token) else { continue };
            let spaced = unsafe { self.tokenize(&format!("{ANCHOR} {text}")) };
            if spaced.is_some_and(|spaced| spaced.split_last() == Some((&id, &anchor))) {
                token.insert(0, b' ');
            }
        }
        anchor.len() > 1
    }
}

/// On failure, the reason is also written to `error`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn llg_new_tokenizer(
    init: Option<&LlgTokenizerInit>,
    error: *mut c_char,
    error_size: usize,
) -> *mut LlgTokenizer {
    let tokenizer = handle(|| unsafe {
        let init = given(init)?;
        let given = split(init.token_bytes, init.token_lens, init.vocab_size as usize)?;
        let mut tokens = Tokens::new(given.into_iter().map(Vec::from));
        tokens.drops_first_space = init.restore_spaces(&mut tokens.bytes);
        for (id, token) in (0..).zip(&mut tokens.bytes) {
            if let [SPECIAL, _, ..] = token[..] {
                token.remove(0);
                tokens.special.push(id);
            }
        }
        Ok(LlgTokenizer(Tokens { eos: vec![init.tok_eos], ..tokens }.try_into()?))
    });
    if tokenizer.is_null()
        && let Ok(reason) = unsafe { string(ts_last_error()) }
        && let Ok([room @ .., last]) = unsafe { slice_mut(error.cast::<u8>(), error_size) }
    {
        *last = 0;
        room.iter_mut().zip(reason.bytes().chain([0])).for_each(|(slot, byte)| *slot = byte);
    }
    tokenizer
}

#[unsafe(no_mangle)]
pub extern "C" fn llg_clone_tokenizer(tokenizer: Option<&LlgTokenizer>) -> *mut LlgTokenizer {
    handle(|| Ok(given(tokenizer)?.clone()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn llg_free_tokenizer(tokenizer: *mut LlgTokenizer) {
    unsafe { free(tokenizer) }
}
