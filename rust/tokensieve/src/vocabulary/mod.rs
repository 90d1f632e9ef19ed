//! Vocabularies, and the readers of the files that tokenizers come in.
//!
//! Invariant: a text token has the bytes that it writes in mid-sequence, whatever its neighbours
//! are. A tokenizer of which that is not true is refused.

mod gguf;
mod huggingface;
mod lookup;
mod pieces;
mod tiktoken;
mod tokens;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use tokens::Tokens;
use tokensieve_grammar::GrammarTables;
use tokensieve_json::JsonTables;
use tokensieve_regular::Sieve;
pub use tokensieve_vocab::TokenId;
use tokensieve_vocab::TokenTable;

use crate::Error;

/// The exact bytes of each token id, prepared for computing masks.
///
/// Make one for each tokenizer and keep it: it holds the masks that constraints share. A clone is
/// a handle to the same vocabulary, and only clones are equal. To set the width of the logits or
/// to replace the end tokens, go through [`Tokens`].
///
/// ```
/// use tokensieve::{TokenId, Vocabulary};
///
/// let vocab = Vocabulary::new(["<end>", "a", "b", "ab"], &[0])?;
/// assert_eq!(vocab.token_bytes(TokenId(3)), b"ab");
/// assert!(!vocab.is_text(TokenId(0)));
/// # Ok::<(), tokensieve::Error>(())
/// ```
#[derive(Clone)]
pub struct Vocabulary {
    pub(crate) sieve: Arc<Sieve>,
    pub(crate) json: Arc<JsonTables>,
    pub(crate) grammar: Arc<GrammarTables>,
    /// Whether each character that it can spell can be written, and finished, on its own.
    pub(crate) has_lone_chars: bool,
    drops_first_space: bool,
}

impl Vocabulary {
    /// Takes the bytes of each token in the order of their ids, and the ids that end a text.
    pub fn new<B: AsRef<[u8]>>(
        tokens: impl IntoIterator<Item = B>,
        eos: &[u32],
    ) -> Result<Self, Error> {
        Tokens { eos: eos.to_vec(), ..Tokens::new(tokens) }.try_into()
    }

    /// Reads a tiktoken file, such as Llama 3's `tokenizer.model`, as [`Tokens::from_tiktoken`].
    pub fn from_tiktoken(path: impl AsRef<Path>, special: &[(&str, u32)]) -> Result<Self, Error> {
        Self::ending(Tokens::read(path, |file| Tokens::from_tiktoken(file, special))?)
    }

    /// Reads a `tokenizer.json`, as [`Tokens::from_tokenizer_json`]. The model's generation config
    /// has the ids that end a text.
    pub fn from_tokenizer_json(path: impl AsRef<Path>, eos: &[u32]) -> Result<Self, Error> {
        Self::ending(Tokens {
            eos: eos.to_vec(),
            ..Tokens::read(path, Tokens::from_tokenizer_json)?
        })
    }

    /// Reads the vocabulary in a model file of llama.cpp, as [`Tokens::from_gguf`].
    pub fn from_gguf(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::ending(Tokens::read(path, Tokens::from_gguf)?)
    }

    fn ending(tokens: Tokens) -> Result<Self, Error> {
        if tokens.eos.is_empty() {
            return Err(tokens::refusal("the tokenizer names no end token"));
        }
        tokens.try_into()
    }

    /// Does all the work that depends on the tokens alone, so that compiling need not.
    fn prepare(table: TokenTable, drops_first_space: bool) -> Self {
        let sieve = Arc::new(Sieve::new(Arc::new(table)));
        let json = Arc::new(JsonTables::new(sieve.clone()));
        let grammar = Arc::new(GrammarTables::new(sieve.clone(), json.clone()));
        let has_lone_chars =
            sieve.vocab().finishes_chars() && sieve.spellable().is_subset(sieve.standalone());
        Self { sieve, json, grammar, has_lone_chars, drops_first_space }
    }

    /// Returns the number of ids, which is the width of the logits.
    #[inline]
    pub fn size(&self) -> usize {
        self.tokens().size()
    }

    /// Returns the number of tokens that were given. Later ids only pad the logits.
    pub fn listed(&self) -> usize {
        self.tokens().listed()
    }

    /// Returns the tokens that end a text.
    #[inline]
    pub fn eos(&self) -> &[TokenId] {
        self.tokens().eos()
    }

    /// Returns the token that `id` names.
    #[inline]
    pub fn token(&self, id: i64) -> Result<TokenId, Error> {
        let size = self.size();
        match u32::try_from(id) {
            Ok(id) if (id as usize) < size => Ok(TokenId(id)),
            _ => Err(Error::TokenOutOfRange { id, size }),
        }
    }

    /// Returns a token's text, a special token's name, or nothing for an unused id.
    #[inline]
    pub fn token_bytes(&self, token: TokenId) -> &[u8] {
        self.tokens().bytes(token)
    }

    /// Returns whether a token stands for text: it is not special, not an end token and not empty.
    #[inline]
    pub fn is_text(&self, token: TokenId) -> bool {
        self.tokens().is_text(token)
    }

    /// Returns whether the tokenizer's decoding removes a space from the start of a text.
    pub fn drops_first_space(&self) -> bool {
        self.drops_first_space
    }

    /// Returns the number of words in a mask. Token `t` is bit `t % 32` of word `t / 32`.
    #[inline]
    pub fn mask_words(&self) -> usize {
        self.tokens().words()
    }

    /// Returns a mask that allows everything, for a matcher to fill.
    pub fn new_mask(&self) -> Vec<u32> {
        vec![u32::MAX; self.mask_words()]
    }

    /// Overwrites `row` with just the end tokens, for a sequence that cannot go on.
    pub fn fill_end_mask(&self, row: &mut [u32]) -> Result<(), Error> {
        self.check_row(row.len())?;
        row.fill(0);
        for TokenId(end) in self.eos() {
            row[*end as usize / 32] |= 1 << (end % 32);
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn tokens(&self) -> &TokenTable {
        self.sieve.vocab()
    }

    /// Checks that a mask row of `words` words has a bit for every token.
    #[inline]
    pub(crate) fn check_row(&self, words: usize) -> Result<(), Error> {
        let needed = self.mask_words();
        if words < needed { Err(Error::NarrowMask { words, needed }) } else { Ok(()) }
    }
}

impl<B: AsRef<[u8]>> TryFrom<Tokens<B>> for Vocabulary {
    type Error = Error;

    fn try_from(tokens: Tokens<B>) -> Result<Self, Error> {
        let bytes: Vec<&[u8]> = tokens.bytes.iter().map(B::as_ref).collect();
        let size = tokens.size.unwrap_or(bytes.len());
        let table = TokenTable::new(&bytes, &tokens.eos, &tokens.special, size)
            .map_err(|error| Error::Tokens(error.to_string()))?;
        Ok(Self::prepare(table, tokens.drops_first_space))
    }
}

impl PartialEq for Vocabulary {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.tokens(), other.tokens())
    }
}

impl Eq for Vocabulary {}

impl fmt::Debug for Vocabulary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Vocabulary");
        fields.field("size", &self.size()).field("eos", &self.eos()).finish_non_exhaustive()
    }
}
