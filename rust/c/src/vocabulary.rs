//! Vocabularies.

use std::ffi::c_char;

use tokensieve::{Tokens, Vocabulary};

use crate::boundary::{Result, free, given, handle, or, slice, string};

/// The bytes of each token, prepared for computing masks. Make one for each model, and keep it.
pub struct TsVocabulary(pub(crate) Vocabulary);

/// A tokenizer's tokens.
#[repr(C)]
pub struct TsTokens {
    /// The bytes of every token in mid-sequence, one after another. A special token has its name.
    pub bytes: *const u8,
    /// How many of those bytes each token has.
    pub lengths: *const u32,
    /// How many tokens there are.
    pub count: usize,
    /// The ids that end a text.
    pub eos: *const u32,
    pub eos_count: usize,
    /// The ids that are not text. A constraint allows one only by naming it.
    pub special: *const u32,
    pub special_count: usize,
}

/// Copies `tokens`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ts_vocabulary_new(tokens: Option<&TsTokens>) -> *mut TsVocabulary {
    handle(|| unsafe {
        let it = given(tokens)?;
        let (eos, special) = (slice(it.eos, it.eos_count)?, slice(it.special, it.special_count)?);
        let tokens = Tokens::new(split(it.bytes, it.lengths, it.count)?);
        Ok(TsVocabulary(Tokens { eos: eos.into(), special: special.into(), ..tokens }.try_into()?))
    })
}

/// Reads the vocabulary in a model file of llama.cpp.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ts_vocabulary_from_gguf(path: *const c_char) -> *mut TsVocabulary {
    handle(|| Ok(TsVocabulary(Vocabulary::from_gguf(unsafe { string(path) }?)?)))
}

/// Reads a `tokenizer.json`. The model's generation config has the ids that end a text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ts_vocabulary_from_tokenizer_json(
    path: *const c_char,
    eos: *const u32,
    eos_count: usize,
) -> *mut TsVocabulary {
    handle(|| unsafe {
        Ok(TsVocabulary(Vocabulary::from_tokenizer_json(string(path)?, slice(eos, eos_count)?)?))
    })
}

/// How many ids there are. A mask has `(size + 31) / 32` words, or more.
#[unsafe(no_mangle)]
pub extern "C" fn ts_vocabulary_size(vocab: Option<&TsVocabulary>) -> i64 {
    or(-1, || Ok(given(vocab)?.0.size() as i64))
}

/// A token's text, or a special token's name, with no zero after it. It lasts as long as `vocab`.
#[unsafe(no_mangle)]
pub extern "C" fn ts_vocabulary_token(
    vocab: Option<&TsVocabulary>,
    token: u32,
    length: Option<&mut usize>,
) -> *const u8 {
    or(std::ptr::null(), || {
        let vocab = &given(vocab)?.0;
        let bytes = vocab.token_bytes(vocab.token(token.into())?);
        *given(length)? = bytes.len();
        Ok(bytes.as_ptr())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn ts_vocabulary_free(vocab: *mut TsVocabulary) {
    unsafe { free(vocab) }
}

/// Divides `bytes` into `count` tokens of these `lengths`.
pub unsafe fn split<'a>(
    bytes: *const u8,
    lengths: *const u32,
    count: usize,
) -> Result<Vec<&'a [u8]>> {
    let lengths = unsafe { slice(lengths, count) }?.iter().map(|&length| length as usize);
    let mut rest = unsafe { slice(bytes, lengths.clone().sum()) }?;
    Ok(lengths.filter_map(|length| rest.split_off(..length)).collect())
}
