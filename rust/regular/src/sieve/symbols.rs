//! Tokens by the symbols in them. A symbol is an ASCII character, or "any other character".

use std::ops::{BitOr, Not};
use std::sync::Arc;

use tokensieve_automata::{Cache, CharSet};
use tokensieve_vocab::{TokenSet, TokenTable, Utf8, allow};

const CACHE_BYTES: usize = 16 << 20;
/// The symbol that stands for all characters beyond ASCII.
const NON_ASCII: usize = 128;

/// Runs of ASCII that classes tend to hold or lack together, larger ones first.
const BLOCKS: [&[(u8, u8)]; 9] = [
    &[(b'!', b','), (b';', b'?'), (b'[', b'^'), (b'`', b'`'), (b'{', b'~')],
    &[(0, 0x1f), (0x7f, 0x7f)],
    &[(b'a', b'z')],
    &[(b'A', b'Z')],
    &[(b'g', b'z')],
    &[(b'G', b'Z')],
    &[(b'0', b'9')],
    &[(b'a', b'f')],
    &[(b'A', b'F')],
];

/// A set of symbols.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Symbols {
    ascii: u128,
    non_ascii: bool,
}

impl Symbols {
    pub const NON_ASCII: Self = Self { ascii: 0, non_ascii: true };

    pub fn ascii(byte: u8) -> Self {
        Self { ascii: 1 << byte, non_ascii: false }
    }

    /// The symbols that pass `test`, to which all characters beyond ASCII are the byte 0x80.
    pub fn such_that(test: impl Fn(u8) -> bool) -> Self {
        let ascii = (0..0x80).fold(0, |bits, byte| bits | u128::from(test(byte)) << byte);
        Self { ascii, non_ascii: test(0x80) }
    }

    /// Returns whether one of these symbols can begin with `byte`.
    pub fn has_lead(self, byte: u8) -> bool {
        if byte.is_ascii() { self.ascii >> byte & 1 == 1 } else { self.non_ascii }
    }

    pub fn count(self) -> u32 {
        self.ascii.count_ones() + u32::from(self.non_ascii)
    }

    fn members(self) -> impl Iterator<Item = usize> {
        let rests =
            std::iter::successors(Some(self.ascii), |rest| Some(rest & rest.checked_sub(1)?));
        let ascii = rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize);
        ascii.chain(self.non_ascii.then_some(NON_ASCII))
    }
}

impl BitOr for Symbols {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { ascii: self.ascii | other.ascii, non_ascii: self.non_ascii | other.non_ascii }
    }
}

impl Not for Symbols {
    type Output = Self;

    fn not(self) -> Self {
        Self { ascii: !self.ascii, non_ascii: !self.non_ascii }
    }
}

/// The tokens for each block and each symbol, and the unions asked for so far.
struct Masks {
    parts: Vec<(Symbols, TokenSet)>,
    words: usize,
    unions: Cache<Symbols, Arc<[u32]>>,
}

impl Masks {
    fn new(by_symbol: Vec<Vec<u32>>) -> Self {
        let words = by_symbol[NON_ASCII].len();
        let of = |bytes: &mut dyn Iterator<Item = u8>| {
            bytes.map(Symbols::ascii).fold(Symbols::default(), BitOr::bitor)
        };
        let blocks =
            BLOCKS.map(|ranges| of(&mut ranges.iter().flat_map(|&(low, high)| low..=high)));
        let part = |symbols: Symbols| {
            let mut union = vec![0; words];
            for symbol in symbols.members() {
                union.iter_mut().zip(&by_symbol[symbol]).for_each(|(word, bits)| *word |= bits);
            }
            (symbols, TokenSet::from_words(union))
        };
        let singles = (0..0x80).map(Symbols::ascii).chain([Symbols::NON_ASCII]);
        Self {
            parts: blocks.into_iter().chain(singles).map(part).collect(),
            words,
            unions: Cache::new(CACHE_BYTES),
        }
    }

    fn union(&self, symbols: Symbols) -> Arc<[u32]> {
        self.unions.get(&symbols).unwrap_or_else(|| {
            let (mut union, mut left) = (vec![0; self.words], symbols);
            for (part, tokens) in &self.parts {
                if left | *part == left {
                    tokens.add_to(&mut union);
                    left = !(!left | *part);
                }
            }
            let bytes = size_of_val(&*union);
            self.unions.insert(symbols, union.into(), bytes)
        })
    }
}

/// It covers the tokens that are UTF-8 from a character boundary, and can be finished.
pub(super) struct SymbolIndex {
    /// It covers only the tokens that go on past this ASCII, and takes them to start there.
    pub prefix: &'static [u8],
    first: Masks,
    later: Masks,
    /// How often each symbol occurs after a token's first.
    weights: [u32; NON_ASCII + 1],
    /// How often each is the first.
    firsts: [u32; NON_ASCII + 1],
}

impl SymbolIndex {
    pub fn new(vocab: &TokenTable, spellable: &CharSet, prefix: &'static [u8]) -> Self {
        let [mut first, mut later] = [(); 2].map(|()| vec![vec![0; vocab.words()]; NON_ASCII + 1]);
        let [mut weights, mut firsts] = [[0u32; NON_ASCII + 1]; 2];
        let can_finish =
            |end: Utf8| end.is_boundary() || spellable.intersects(end.range().0, end.range().1);
        for (token, bytes) in vocab.text_tokens() {
            let Some(bytes) = bytes.strip_prefix(prefix) else { continue };
            if !bytes.is_ascii() && !Utf8::default().read(bytes, |_| {}).is_some_and(can_finish) {
                continue;
            }
            let leads = bytes.iter().filter(|&&byte| byte & 0xC0 != 0x80);
            for (place, symbol) in leads.map(|&byte| usize::from(byte).min(NON_ASCII)).enumerate() {
                let (masks, counts) =
                    if place == 0 { (&mut first, &mut firsts) } else { (&mut later, &mut weights) };
                allow(&mut masks[symbol], token);
                counts[symbol] += 1;
            }
        }
        Self { prefix, first: Masks::new(first), later: Masks::new(later), weights, firsts }
    }

    /// The tokens whose first character is one of `symbols`.
    pub fn beginning(&self, symbols: Symbols) -> Arc<[u32]> {
        self.first.union(symbols)
    }

    /// The tokens in which some later character is one of `symbols`.
    pub fn continuing(&self, symbols: Symbols) -> Arc<[u32]> {
        self.later.union(symbols)
    }

    /// How many tokens begin with one of `symbols`.
    pub fn begun(&self, symbols: Symbols) -> usize {
        symbols.members().map(|symbol| self.firsts[symbol] as usize).sum()
    }

    /// How often `symbols` occur after a token's first character.
    pub fn weight(&self, symbols: Symbols) -> u32 {
        symbols.members().map(|symbol| self.weights[symbol]).sum()
    }
}
