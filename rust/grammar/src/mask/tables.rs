//! What every grammar needs of one vocabulary.

use std::hint::black_box;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};

use tokensieve_cfg::Token;
use tokensieve_json::JsonTables;
use tokensieve_limits::meter;
use tokensieve_regular::{Cache, Origin, Sieve};
use tokensieve_sql::{SqlTables, is_word_byte};
use tokensieve_vocab::{TokenId, TokenTable, Trie, Utf8, allow, allowed, count};

use super::suffixes::{Group, HEAD_BYTES, Suffix, Suffixes};
use crate::lex::{Before, Cursor, Lexer, Place, Shelf, Starts, WORD_CHARS, slot_of};
use crate::{Error, Result};

/// Picking out a token by its id costs about as much as passing over this many in order.
const PASSED_PER_PICKED: usize = 10;
const SWEEPS_BYTES: usize = 16 << 20;
/// About the bytes that an expression holds for each unit of its size.
const NODE_BYTES: usize = 64;

/// A vocabulary, ready for grammars.
pub struct GrammarTables {
    pub(crate) sieve: Arc<Sieve>,
    pub(crate) shelf: Arc<Shelf>,
    /// What every database needs of it.
    pub sql: Arc<SqlTables>,
    /// The sweeps of free text, which is much the same in each request of an agent.
    sweeps: Cache<(Place, Origin), Arc<[u32]>>,
    texts: Texts,
    after_words: OnceLock<Suffixes>,
    specials: OnceLock<Trie>,
}

struct Texts {
    /// The bytes of all text tokens, in the order in which they are scanned, and then padding.
    bytes: Vec<u8>,
    /// The tokens that are UTF-8 from a character boundary.
    whole: Suffixes,
    /// What follows the first character of those that start with a space, in the same order.
    after_space: Suffixes,
    /// By token, its place in `whole`, if it has one.
    places: Vec<u32>,
    /// The tokens that are not in `whole`.
    others: Vec<Suffix>,
    /// What is left of tokens wherever a JSON value that began earlier could end within them.
    after_values: Suffixes,
}

impl Texts {
    fn new(vocab: &TokenTable) -> Self {
        let tokens = vocab.trie().below(vocab.trie().root());
        let (mut bytes, mut ends) = (Vec::new(), Vec::with_capacity(tokens.len()));
        for &token in tokens {
            bytes.extend_from_slice(vocab.bytes(token));
            ends.push(bytes.len() as u32);
        }
        bytes.extend([0; HEAD_BYTES]);
        let (mut whole, mut places) = (Vec::with_capacity(tokens.len()), vec![0; vocab.size()]);
        let (mut others, mut after_values, mut start) = (Vec::new(), Vec::new(), 0);
        for (&token, end) in tokens.iter().zip(ends) {
            let suffix = Suffix::new(token, std::mem::replace(&mut start, end)..end, &bytes);
            places[token.0 as usize] = whole.len() as u32;
            if vocab.chars(token).is_some() { &mut whole } else { &mut others }.push(suffix);
            let ends = value_ends(suffix.bytes(&bytes));
            after_values.extend(ends.map(|end| suffix.from(suffix.at as usize + end, &bytes)));
        }
        let spaced = Suffix::split_off_run(&mut &whole[..], 0, b' ');
        let spaced = &spaced[spaced.partition_point(|token| token.len() == 1)..];
        let after_space = spaced.iter().map(|it| it.from(it.at as usize + 1, &bytes)).collect();
        let [whole, after_space, after_values] =
            [whole, after_space, after_values].map(Suffixes::new);
        Self { bytes, whole, after_space, places, others, after_values }
    }
}

impl GrammarTables {
    /// Does the work that every grammar needs.
    pub fn new(sieve: Arc<Sieve>, json: Arc<JsonTables>) -> Self {
        LazyLock::force(&WORD_CHARS);
        Self {
            sql: Arc::new(SqlTables::new(sieve.clone())),
            texts: meter::unmetered(|| Texts::new(sieve.vocab())),
            sieve,
            shelf: Arc::new(Shelf::new(json)),
            sweeps: Cache::new(SWEEPS_BYTES),
            after_words: OnceLock::new(),
            specials: OnceLock::new(),
        }
    }

    #[inline]
    pub(crate) fn vocab(&self) -> &TokenTable {
        self.sieve.vocab()
    }

    /// The bytes that suffixes point into.
    #[inline]
    pub(crate) fn text(&self) -> &[u8] {
        &self.texts.bytes
    }

    /// The tokens that may come after `lead`, as far as UTF-8 goes.
    pub(crate) fn suffixes_after(&self, lead: Utf8) -> Suffixes {
        let Texts { bytes, whole, others, .. } = &self.texts;
        if lead.is_boundary() {
            return whole.clone();
        }
        let fits = |suffix: &Suffix| {
            lead.read(&bytes[suffix.at as usize..suffix.end as usize], |_| ()).is_some()
        };
        Suffixes::new(others.iter().copied().filter(fits).collect())
    }

    /// Where the suffixes of `group` start, if, its slots aside, a sieve has an index of them.
    pub(crate) fn origin(&self, group: &Group) -> Option<Origin> {
        let Texts { whole, after_space, .. } = &self.texts;
        let origins = [(whole, Origin::Start), (after_space, Origin::AfterSpace)];
        let found = origins.into_iter().find(|origin| origin.0.is(&group.suffixes));
        found.map(|origin| origin.1).filter(|_| group.lead.is_boundary())
    }

    /// What follows the first character of the tokens that start with a space.
    pub(crate) fn after_space(&self) -> Group {
        Group::new(self.texts.after_space.clone(), Utf8::default(), Before::default())
    }

    /// [`Lexer::sweep`], through the cache.
    pub(crate) fn sweep(
        &self,
        lexer: &mut Lexer,
        cursor: Cursor,
        origin: Origin,
    ) -> Result<Option<Vec<u32>>> {
        let Some(place) = lexer.place(cursor) else {
            return lexer.sweep(cursor, &self.sieve, origin);
        };
        let (size, key) = (place.0.outline().size, (place, origin));
        if let Some(known) = self.sweeps.get(&key) {
            return Ok(Some(known.to_vec()));
        }
        let swept = lexer.sweep(cursor, &self.sieve, origin)?;
        meter::charge(0)?;
        if let Some(mask) = swept.as_deref() {
            self.sweeps.insert(key, mask.into(), size_of_val(mask) + NODE_BYTES * size);
        }
        Ok(swept)
    }

    /// The suffixes of `group` whose tokens the mask `known` lacks, in order, if those are few. Any
    /// that has no character in the slots `needed` may be left out.
    pub(crate) fn few_outside(
        &self,
        known: &[u32],
        group: &Group,
        needed: Starts,
    ) -> Option<Vec<Suffix>> {
        let (Texts { bytes, whole, places, .. }, origin) = (&self.texts, self.origin(group)?);
        let within = |slots: Starts| move |byte: u8| slots.has(slot_of(byte));
        let all = self.sieve.beginning(origin, within(group.slots));
        let mut lacking = Vec::from_iter(all.iter().zip(known).map(|(all, known)| all & !known));
        if group.slots & needed != group.slots {
            let first = self.sieve.beginning(origin, within(needed));
            let later = self.sieve.continuing(origin, within(needed));
            let words = lacking.iter_mut().zip(first.iter().zip(&*later));
            words.for_each(|(word, (first, later))| *word &= first | later);
        }
        let left = count(&lacking);
        if left > group.count() / PASSED_PER_PICKED {
            return None;
        }
        // A mask of their places puts them in order.
        let (mut picked, mut found) = (vec![0; lacking.len()], Vec::with_capacity(left));
        allowed(&lacking).for_each(|token| allow(&mut picked, TokenId(places[token.0 as usize])));
        found.extend(allowed(&picked).map(|place| whole.all()[place.0 as usize]));
        meter::spend(known.len() / 8 + 2 * left);
        // In a loop with no branch, the misses of the processor's cache overlap.
        black_box(found.iter().fold(0, |all, suffix| all | bytes[suffix.at as usize]));
        if origin == Origin::AfterSpace {
            found.iter_mut().for_each(|it| *it = it.from(it.at as usize + 1, bytes));
        }
        Some(found)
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

    /// What is left of tokens after the end of a JSON value. Unlike other suffixes, these may not
    /// be UTF-8.
    pub(crate) fn after_values(&self) -> Group {
        Group::new(self.texts.after_values.clone(), Utf8::default(), Before::default())
    }

    /// The same for a statement, which may end anywhere but within a word.
    pub(crate) fn after_words(&self) -> Group {
        let Texts { bytes, whole, others, .. } = &self.texts;
        let splits = |&suffix: &Suffix| {
            let places = suffix.at as usize + 1..suffix.end as usize;
            let places =
                places.filter(|&at| !is_word_byte(bytes[at - 1]) || !is_word_byte(bytes[at]));
            places.map(move |at| suffix.from(at, bytes))
        };
        let all = || Suffixes::new(whole.all().iter().chain(others).flat_map(splits).collect());
        let suffixes = self.after_words.get_or_init(|| meter::unmetered(all));
        Group::new(suffixes.clone(), Utf8::default(), Before::default())
    }
}

/// The places within `token` at which a JSON value that began earlier could end.
fn value_ends(token: &[u8]) -> impl Iterator<Item = usize> {
    // A lone number or constant may have whitespace before it, and nothing else.
    let blanks = token.len() - token.trim_ascii_start().len();
    (blanks + 1..token.len()).filter(move |&end| match token[end - 1] {
        b'}' | b']' | b'"' => true,
        b'0'..=b'9' => token[blanks..end].iter().all(|byte| b"0123456789+-.eE".contains(byte)),
        b'e' | b'l' if end - blanks <= "false".len() => {
            [&b"true"[..], b"false", b"null"].iter().any(|word| word.ends_with(&token[blanks..end]))
        }
        _ => false,
    })
}
