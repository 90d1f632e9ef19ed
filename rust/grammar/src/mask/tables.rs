//! What every grammar needs of one vocabulary. Each table is built when first used.

use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use tokensieve_cfg::Token;
use tokensieve_json::JsonTables;
use tokensieve_regular::Sieve;
use tokensieve_vocab::{TokenId, TokenTable, Trie, Utf8};

use super::suffixes::{Group, Suffix, Suffixes};
use crate::Error;
use crate::lex::WORD_CHARS;

/// A vocabulary, ready for grammars.
pub struct GrammarTables {
    pub(crate) sieve: Arc<Sieve>,
    pub(crate) json: Arc<JsonTables>,
    texts: OnceLock<Texts>,
    specials: OnceLock<Trie>,
    value_ends: OnceLock<Vec<(TokenId, usize)>>,
}

struct Texts {
    /// The bytes of all text tokens, in the order in which they are scanned.
    bytes: Vec<u8>,
    /// The tokens that are UTF-8 from a character boundary.
    whole: Suffixes,
    /// Those that are not.
    others: Vec<Suffix>,
}

impl GrammarTables {
    /// Builds none of its own tables yet.
    pub fn new(sieve: Arc<Sieve>, json: Arc<JsonTables>) -> Self {
        LazyLock::force(&WORD_CHARS);
        Self {
            sieve,
            json,
            texts: OnceLock::new(),
            specials: OnceLock::new(),
            value_ends: OnceLock::new(),
        }
    }

    #[inline]
    pub(crate) fn vocab(&self) -> &TokenTable {
        self.sieve.vocab()
    }

    /// The bytes that suffixes point into.
    #[inline]
    pub(crate) fn text(&self) -> &[u8] {
        &self.texts().bytes
    }

    /// The tokens that may come after `lead`, as far as UTF-8 goes.
    pub(crate) fn suffixes_after(&self, lead: Utf8) -> Suffixes {
        let Texts { bytes, whole, others } = self.texts();
        if lead.is_boundary() {
            return whole.clone();
        }
        let fits = |suffix: &Suffix| {
            lead.read(&bytes[suffix.at as usize..suffix.end as usize], |_| ()).is_some()
        };
        Suffixes::new(others.iter().copied().filter(fits).collect())
    }

    /// Returns whether the suffixes of `group`, its slots aside, are all the tokens.
    pub(crate) fn is_whole(&self, group: &Group) -> bool {
        group.lead.is_boundary() && group.suffixes == self.texts().whole
    }

    fn texts(&self) -> &Texts {
        self.texts.get_or_init(|| {
            let (vocab, mut bytes) = (self.vocab(), Vec::new());
            let (mut whole, mut others) = (Vec::new(), Vec::new());
            for &token in vocab.trie().below(vocab.trie().root()) {
                let start = bytes.len() as u32;
                bytes.extend_from_slice(vocab.bytes(token));
                let suffix = Suffix::new(token, start..bytes.len() as u32, &bytes);
                if vocab.chars(token).is_some() { &mut whole } else { &mut others }.push(suffix);
            }
            Texts { bytes, whole: Suffixes::new(whole), others }
        })
    }

    fn specials(&self) -> &Trie {
        self.specials.get_or_init(|| {
            let vocab = self.vocab();
            let tokens = (0..vocab.listed() as u32).map(TokenId).filter(|&id| !vocab.is_text(id));
            let named = tokens.map(|token| (token, vocab.bytes(token)));
            Trie::new(named.filter(|(_, name)| !name.is_empty() && str::from_utf8(name).is_ok()))
        })
    }

    /// The first spelling of special tokens in `text`, at its longest, and those tokens.
    pub(crate) fn first_special(&self, text: &str) -> Option<(Range<usize>, &[TokenId])> {
        let (trie, text) = (self.specials(), text.as_bytes());
        (0..text.len()).find_map(|start| {
            let range = start..start + trie.prefixes(&text[start..]).last()?.0;
            Some((range.clone(), trie.tokens(trie.descend(trie.root(), &text[range])?)))
        })
    }

    /// Fails if the vocabulary lacks `token`.
    pub(crate) fn token(&self, token: &Token) -> Result<TokenId, Error> {
        let id = match token {
            Token::Name(name) => self.token_named(name).ok_or_else(|| format!("{name:?}")),
            Token::Id(id) if (*id as usize) < self.vocab().size() => Ok(TokenId(*id)),
            Token::Id(id) => Err(format!("with id {id}")),
        };
        id.map_err(Error::UnknownToken)
    }

    /// The special token with this text, or else a token of text.
    pub(crate) fn token_named(&self, name: &str) -> Option<TokenId> {
        let find =
            |trie: &Trie| trie.tokens(trie.descend(trie.root(), name.as_bytes())?).first().copied();
        find(self.specials()).or_else(|| find(self.vocab().trie()))
    }

    /// The places within tokens at which a JSON value that began earlier could end.
    pub(crate) fn value_ends(&self) -> &[(TokenId, usize)] {
        self.value_ends.get_or_init(|| {
            let mut value_ends = Vec::new();
            for (token, bytes) in self.vocab().text_tokens() {
                let ends = (1..bytes.len()).filter(|&end| could_end_value(&bytes[..end]));
                value_ends.extend(ends.map(|end| (token, end)));
            }
            value_ends
        })
    }
}

fn could_end_value(head: &[u8]) -> bool {
    // A lone number or constant may have whitespace before it, and nothing else.
    let scalar = head.trim_ascii_start();
    match head.last() {
        Some(b'}' | b']' | b'"') => true,
        Some(b'0'..=b'9') => scalar.iter().all(|byte| b"0123456789+-.eE".contains(byte)),
        Some(b'e' | b'l') => {
            [&b"true"[..], b"false", b"null"].iter().any(|word| word.ends_with(scalar))
        }
        _ => false,
    }
}
