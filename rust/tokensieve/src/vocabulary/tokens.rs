//! What a reader finds in a tokenizer, before it becomes a vocabulary.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use crate::Error;

/// The largest real tokenizers take about 35 MB. A file past this is most likely a model's weights.
pub(super) const MAX_FILE_BYTES: u64 = 1 << 28;
/// Real tokenizers leave a few ids unused. More than this is damage, and would cost memory.
const MAX_UNUSED_IDS: usize = 1 << 20;

/// A list of tokens and their roles. Adjust it, then convert it to a [`Vocabulary`].
///
/// ```
/// use tokensieve::{Tokens, Vocabulary};
///
/// let tokens = Tokens::new(["<pad>", "<end>", "a", "b"]);
/// let tokens = Tokens { eos: vec![1], special: vec![0], size: Some(64), ..tokens };
/// assert_eq!(Vocabulary::try_from(tokens)?.new_mask().len(), 2);
/// # Ok::<(), tokensieve::Error>(())
/// ```
///
/// [`Vocabulary`]: crate::Vocabulary
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tokens<B = Vec<u8>> {
    /// The bytes of each id in mid-sequence. An unused id has none, and a special one its name.
    pub bytes: Vec<B>,
    /// The ids that end a text.
    pub eos: Vec<u32>,
    /// The ids that are not text. A constraint allows one only by naming it.
    pub special: Vec<u32>,
    /// The width of the model's logits, if that is more than the number of tokens.
    pub size: Option<usize>,
    /// Whether the tokenizer's decoding removes a space from the start of a text.
    pub drops_first_space: bool,
}

impl<B> Tokens<B> {
    /// Takes the bytes of each token in the order of their ids, and gives none a role.
    pub fn new(bytes: impl IntoIterator<Item = B>) -> Self {
        let bytes = bytes.into_iter().collect();
        Self { bytes, eos: Vec::new(), special: Vec::new(), size: None, drops_first_space: false }
    }
}

impl Tokens {
    /// Gives the file at `path` to a reader such as [`Tokens::from_gguf`], and names it in errors.
    pub fn read<T>(
        path: impl AsRef<Path>,
        reader: impl FnOnce(BufReader<File>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let path = path.as_ref();
        let named = |reason| format!("cannot read a vocabulary from {}: {reason}", path.display());
        let tokens = File::open(path).map_err(Error::from).map(BufReader::new).and_then(reader);
        tokens.map_err(|error| match error {
            Error::Io(kind, reason) => Error::Io(kind, named(reason)),
            other => refusal(named(other.to_string())),
        })
    }

    /// Takes tokens with their ids, in any order. Of two with one id, the later stays.
    pub(super) fn by_id(entries: Vec<(u32, Vec<u8>)>) -> Result<Self, Error> {
        let last = entries.iter().map(|&(id, _)| id as usize).max().unwrap_or(0);
        if last > entries.len() + MAX_UNUSED_IDS {
            let count = entries.len();
            return Err(refusal(format!("a token has the id {last}, but there are {count}")));
        }
        let mut bytes = vec![Vec::new(); if entries.is_empty() { 0 } else { last + 1 }];
        for (id, token) in entries {
            bytes[id as usize] = token;
        }
        Ok(Self::new(bytes))
    }
}

pub(super) fn read_all(file: impl Read) -> Result<Vec<u8>, Error> {
    let mut data = Vec::new();
    if file.take(MAX_FILE_BYTES).read_to_end(&mut data)? as u64 == MAX_FILE_BYTES {
        let most = MAX_FILE_BYTES >> 20;
        return Err(refusal(format!("it takes {most} MiB or more, which no tokenizer does")));
    }
    Ok(data)
}

pub(super) fn refusal(reason: impl Into<String>) -> Error {
    Error::Tokenizer(reason.into())
}
