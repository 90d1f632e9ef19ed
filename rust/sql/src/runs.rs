//! The tokens that go on a string, a number, blanks or a made-up name. They are many, and the same
//! for every database.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use tokensieve_limits::meter;
use tokensieve_regular::{Cache, Sieve};
use tokensieve_vocab::{NodeId, TokenId, TokenSet, TokenTable, Utf8, Utf8Step};

use crate::names::{is_blank, is_word_byte, starts_word};
use crate::parse::Quote;

const RUNS_BYTES: usize = 32 << 20;
/// The price of a text that the vocabulary cannot spell.
pub(crate) const UNSPELT: u64 = 1 << 32;

/// Bytes that leave a lexeme much as it was.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    Blanks,
    Digits,
    String,
    /// A word that has not begun.
    NewWord,
    Name(Quote),
}

/// A class, after the bytes of some tokens.
pub(crate) type RunKey = (Class, NodeId, Utf8);

/// How the tokens below one node fare in one class.
pub(crate) struct Run {
    /// Those that have only bytes of the class.
    pub inside: TokenSet,
    sizes: Vec<(TokenId, Size)>,
    /// No less than each of those in either respect.
    pub largest: Size,
    pub exits: Vec<Exit>,
}

/// What a token adds to a completion.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    /// The price of its bytes, each written alone.
    pub bytes: u64,
    /// That of the bytes that finish its last character.
    pub missing: u64,
}

impl Size {
    /// The price, where each byte is written `copies` more times.
    pub fn price(self, copies: u64) -> u64 {
        copies.saturating_mul(self.bytes + self.missing).saturating_add(self.missing)
    }
}

/// Where tokens leave a class.
pub(crate) struct Exit {
    /// Their bytes within it.
    pub head: Box<[u8]>,
    pub node: NodeId,
    /// Whether a word may begin here, after blanks. Its bytes are no edges.
    pub has_words: bool,
    /// Each next byte and its node, and whether no token below that has any part of a name.
    pub edges: Vec<(u8, NodeId, bool)>,
}

/// A vocabulary, ready for SQL. Each table is built when first used.
pub struct SqlTables {
    sieve: Arc<Sieve>,
    runs: Cache<RunKey, Arc<Run>>,
    weights: OnceLock<[u64; 256]>,
    counts_escapes: AtomicBool,
}

impl SqlTables {
    /// Builds none of its tables yet.
    pub fn new(sieve: Arc<Sieve>) -> Self {
        Self {
            sieve,
            runs: Cache::new(RUNS_BYTES),
            weights: OnceLock::new(),
            counts_escapes: false.into(),
        }
    }

    /// Makes the budgets of later machines count each text as a JSON string spells it.
    pub fn count_escapes(&self) {
        self.counts_escapes.store(true, Relaxed);
    }

    pub(crate) fn counts_escapes(&self) -> bool {
        self.counts_escapes.load(Relaxed)
    }

    #[inline]
    pub(crate) fn vocab(&self) -> &TokenTable {
        self.sieve.vocab()
    }

    /// The price of `byte` alone, in either case.
    #[inline]
    pub(crate) fn weight(&self, byte: u8) -> u64 {
        let weigh = |byte: usize| {
            let trie = self.vocab().trie();
            let is_token =
                |byte| trie.child(trie.root(), byte).is_some_and(|it| !trie.tokens(it).is_empty());
            if is_token((byte as u8).to_ascii_lowercase()) { 1 } else { UNSPELT }
        };
        self.weights.get_or_init(|| std::array::from_fn(weigh))[usize::from(byte)]
    }

    /// Returns whether every text can be spelt.
    pub(crate) fn spells_all(&self) -> bool {
        (b'\t'..=b'\n')
            .chain(b' '..=b'~')
            .chain(0x80..=0xBF)
            .chain(0xC2..=0xF4)
            .all(|it| self.weight(it) == 1)
    }

    /// The price of finishing the character that is under way.
    pub(crate) fn missing(&self, partial: Utf8) -> u64 {
        rest_of(partial).into_iter().map(|byte| self.weight(byte)).sum()
    }

    pub(crate) fn run(&self, key: RunKey) -> Arc<Run> {
        self.runs.get(&key).unwrap_or_else(|| {
            let run = Arc::new(meter::unmetered(|| self.scan(key)));
            self.runs.insert(key, run.clone(), run.memory());
            run
        })
    }

    fn scan(&self, (class, node, partial): RunKey) -> Run {
        let trie = self.vocab().trie();
        let (mut sizes, mut exits, mut head) = (Vec::new(), Vec::new(), Vec::new());
        // Each with the length of its head, and the last byte and the price of that.
        let mut pending = vec![(node, partial, 0usize, 0, 0)];
        while let Some((node, partial, length, last, bytes)) = pending.pop() {
            head.truncate(length.saturating_sub(1));
            head.extend((length > 0).then_some(last));
            let mut edges = Vec::new();
            for (byte, child) in trie.children(node) {
                let next = match partial.push(byte) {
                    Utf8Step::Char(_) => Utf8::default(),
                    Utf8Step::Partial(next) => next,
                    Utf8Step::Invalid => continue,
                };
                if class.holds(byte, length) {
                    let size =
                        Size { bytes: bytes + self.weight(byte), missing: self.missing(next) };
                    sizes.extend(trie.tokens(child).iter().map(|&token| (token, size)));
                    pending.push((child, next, length + 1, byte, size.bytes));
                } else if class.may_leave(byte, length) {
                    edges.push((byte, child, self.is_nameless(child)));
                }
            }
            let has_words =
                class == Class::Blanks && trie.children(node).any(|it| starts_word(it.0));
            if has_words || !edges.is_empty() {
                exits.push(Exit { head: head.as_slice().into(), node, has_words, edges });
            }
        }
        let most = |of: fn(&Size) -> u64| sizes.iter().map(|it| of(&it.1)).max().unwrap_or(0);
        let largest = Size { bytes: most(|size| size.bytes), missing: most(|size| size.missing) };
        Run { inside: TokenSet::from_ids(sizes.iter().map(|it| it.0)), sizes, largest, exits }
    }

    /// Returns whether no token has a word or a quote after `node`.
    fn is_nameless(&self, node: NodeId) -> bool {
        let is_plain = |byte| !is_word_byte(byte) && !b"\"`['".contains(&byte);
        self.vocab()
            .trie()
            .children(node)
            .all(|(byte, child)| is_plain(byte) && self.is_nameless(child))
    }
}

impl Class {
    #[inline]
    fn holds(self, byte: u8, before: usize) -> bool {
        match self {
            Self::Blanks => is_blank(byte),
            Self::Digits => byte.is_ascii_digit(),
            Self::String => byte != b'\'' && byte != 0,
            Self::NewWord if before == 0 => starts_word(byte),
            Self::NewWord => is_word_byte(byte),
            Self::Name(quote) => quote.holds(byte),
        }
    }

    /// Words are looked for apart from what else may follow blanks.
    fn may_leave(self, byte: u8, before: usize) -> bool {
        match self {
            Self::Blanks => !is_word_byte(byte) || byte.is_ascii_digit(),
            Self::NewWord => before > 0,
            _ => true,
        }
    }
}

impl Run {
    pub fn memory(&self) -> usize {
        128 + self.inside.memory() + size_of_val(&*self.sizes) + 128 * self.exits.len()
    }

    /// The tokens inside whose [`Size::price`] is at most `most`.
    pub fn within(&self, copies: u64, most: u64, words: usize) -> TokenSet {
        meter::spend(self.sizes.len() / 2);
        let mut mask = vec![0; words];
        for &(token, _) in self.sizes.iter().filter(|it| it.1.price(copies) <= most) {
            tokensieve_vocab::allow(&mut mask, token);
        }
        TokenSet::from_words(mask)
    }
}

/// Bytes that finish the character under way.
pub(crate) fn rest_of(partial: Utf8) -> Vec<u8> {
    if partial.is_boundary() {
        return Vec::new();
    }
    let char = char::from_u32(partial.range().0).unwrap_or(char::MAX);
    char.encode_utf8(&mut [0; 4]).as_bytes()[char.len_utf8() - partial.missing()..].to_vec()
}
