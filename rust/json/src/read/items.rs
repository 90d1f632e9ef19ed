//! The earlier items of an array whose items must be unique.
//!
//! The solver is told of the first few, and then keeps them out by itself. Each one that it is told
//! of makes all later ones dearer, so the reader holds the rest, and refuses a repeat as it ends.

use std::hash::{DefaultHasher, Hash, Hasher};

use bumpalo::Bump;
use tokensieve_limits::meter;
use tokensieve_numbers::{exact_value, rounded};

use super::lexeme::lexemes;
use super::state::Tape;

/// From the item with this index on, an array is long.
pub(crate) const FEW_ITEMS: u32 = 12;

#[derive(Clone, Copy, Default)]
pub(crate) struct Items<'a> {
    /// The tape before the current item.
    pub tape: Option<&'a Tape<'a>>,
    pub index: u32,
    /// How many items are held.
    pub count: u32,
    last: Option<&'a Held<'a>>,
    /// The fingerprints of the held items, and of the scalars in them.
    prints: Option<&'a Fingerprints<'a>>,
}

/// An item without its whitespace.
pub(crate) struct Held<'a> {
    pub text: &'a [u8],
    /// Its keys and strings, each without its first quote.
    pub strings: &'a [&'a [u8]],
    before: Option<&'a Held<'a>>,
}

impl<'a> Items<'a> {
    /// Before the first item.
    pub fn after(tape: Option<&'a Tape<'a>>) -> Self {
        Self { tape, ..Self::default() }
    }

    pub fn held(&self) -> impl Iterator<Item = &'a Held<'a>> + use<'a> {
        std::iter::successors(self.last, |held| held.before)
    }

    pub fn hold(&mut self, text: &[u8], arena: &'a Bump) {
        let text = &*arena.alloc_slice_copy(text);
        let strings: Vec<_> = lexemes(text).filter_map(|it| it.strip_prefix(b"\"")).collect();
        let held = Held { text, strings: arena.alloc_slice_copy(&strings), before: self.last };
        (self.last, self.count) = (Some(&*arena.alloc(held)), self.count + 1);
        let scalars = lexemes(text).filter(|it| is_scalar(it)).flat_map(scalar_prints);
        for print in scalars.chain(item_prints(text).map(whole)) {
            if !self.has(print) {
                meter::spend(64);
                self.prints = Some(Fingerprints::with(self.prints, print, 0, arena));
            }
        }
    }

    /// Whether a whole item equals one that is held, exactly or once its numbers are doubles.
    pub fn repeats(&self, text: &[u8]) -> bool {
        self.count > 0 && item_prints(text).into_iter().any(|print| self.has(whole(print)))
    }

    /// A sufficient test that no held item begins like `text`, whose last lexeme may be cut short.
    pub fn is_unlike(&self, text: &[u8]) -> bool {
        meter::spend(text.len());
        let mut ended = lexemes(text).zip(lexemes(text).skip(1)).map(|(lexeme, _)| lexeme);
        ended.any(|it| is_scalar(it) && !scalar_prints(it).into_iter().any(|print| self.has(print)))
    }

    fn has(&self, print: u64) -> bool {
        let (mut node, mut path) = (self.prints, print);
        while let Some(next) = node.filter(|node| node.print != print) {
            (node, path) = (next.children[path as usize % 2], path / 2);
        }
        node.is_some()
    }
}

/// A persistent set, as a trie over the low bits. Two values with one fingerprint count as equal,
/// which can keep out a new item but cannot let in a repeat.
#[derive(Clone, Copy)]
struct Fingerprints<'a> {
    print: u64,
    children: [Option<&'a Fingerprints<'a>>; 2],
}

impl<'a> Fingerprints<'a> {
    fn with(node: Option<&'a Self>, print: u64, level: u32, arena: &'a Bump) -> &'a Self {
        let Some(&(mut copy)) = node else {
            return arena.alloc(Self { print, children: [None; 2] });
        };
        let child = &mut copy.children[print.checked_shr(level).unwrap_or(0) as usize % 2];
        *child = Some(Self::with(*child, print, level + 1, arena));
        arena.alloc(copy)
    }
}

fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Tells an item from the same value inside an item.
fn whole(print: u64) -> u64 {
    !print
}

fn is_scalar(lexeme: &[u8]) -> bool {
    !b"[]{},: ".contains(&lexeme[0])
}

/// The fingerprints of a scalar as it is written, and as it is read. A string has one spelling here.
fn scalar_prints(lexeme: &[u8]) -> [u64; 2] {
    meter::spend(8);
    let number = str::from_utf8(lexeme).ok().filter(|_| matches!(lexeme[0], b'-' | b'0'..=b'9'));
    let print = |text: &str| exact_value(text).map_or_else(|_| fingerprint(text), fingerprint);
    match number {
        None => [fingerprint(lexeme); 2],
        Some(text) if !text.contains(['.', 'e', 'E']) => [print(text); 2],
        Some(text) => {
            meter::spend(32);
            [print(text), print(&rounded(text))]
        }
    }
}

/// The same for a whole value, whatever the order of its keys.
fn item_prints(text: &[u8]) -> [u64; 2] {
    struct Open {
        prints: [u64; 2],
        is_object: bool,
        key: Option<u64>,
    }
    meter::spend(text.len());
    let mut open: Vec<Open> = Vec::new();
    for lexeme in lexemes(text) {
        let value = match lexeme[0] {
            bracket @ (b'[' | b'{') => {
                open.push(Open {
                    prints: [bracket.into(); 2],
                    is_object: bracket == b'{',
                    key: None,
                });
                continue;
            }
            b']' | b'}' => open.pop().map_or([0; 2], |it| it.prints.map(fingerprint)),
            _ if is_scalar(lexeme) => scalar_prints(lexeme),
            _ => continue,
        };
        let Some(Open { prints, is_object, key }) = open.last_mut() else { return value };
        match (*is_object, key.take()) {
            (false, _) => *prints = [0, 1].map(|at| fingerprint((prints[at], value[at]))),
            (true, None) => *key = Some(value[0]),
            (true, Some(key)) => {
                *prints = [0, 1].map(|at| prints[at].wrapping_add(fingerprint((key, value[at]))));
            }
        }
    }
    [0; 2]
}
