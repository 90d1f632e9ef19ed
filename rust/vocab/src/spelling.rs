//! Which characters a vocabulary can write.

use std::collections::HashSet;

use crate::{NodeId, Trie, Utf8, Utf8Step};

#[derive(Debug)]
pub(crate) struct Spelling {
    pub(crate) spellable: Vec<(char, char)>,
    pub(crate) standalone: Vec<(char, char)>,
    pub(crate) finishes_chars: bool,
}

impl Spelling {
    pub(crate) fn new(trie: &Trie, texts: &[&[u8]]) -> Self {
        let has = |byte| trie.child(trie.root(), byte).is_some_and(|n| !trie.tokens(n).is_empty());
        if (0..=0xBF).chain(0xC2..=0xF4).all(has) {
            let all = vec![('\0', '\u{D7FF}'), ('\u{E000}', char::MAX)];
            return Self { spellable: all.clone(), standalone: all, finishes_chars: true };
        }
        let has_continuations = (0x80..=0xBF).all(has);
        let mut runs = Runs::new(trie, texts);
        runs.explore();
        Self {
            standalone: standalone(texts, has_continuations),
            finishes_chars: has_continuations || runs.stops.is_empty(),
            spellable: runs.chars.ranges(),
        }
    }
}

/// The characters that are a token, or whose first bytes are one when any byte can follow.
fn standalone(texts: &[&[u8]], has_continuations: bool) -> Vec<(char, char)> {
    let mut found = Chars::default();
    for bytes in texts.iter().filter(|bytes| (1..=4).contains(&bytes.len())) {
        let (mut count, mut last) = (0, '\0');
        match Utf8::default().read(bytes, |char| (count, last) = (count + 1, char)) {
            Some(end) if end.is_boundary() && count == 1 => found.insert(last as u32),
            Some(end) if has_continuations && count == 0 => {
                let (low, high) = end.range();
                (low..=high).for_each(|code| found.insert(code));
            }
            _ => {}
        }
    }
    found.ranges()
}

/// A search over the places, inside a character or between two, where a run of tokens can stop.
struct Runs<'a> {
    trie: &'a Trie,
    texts: &'a [&'a [u8]],
    chars: Chars,
    stops: HashSet<Utf8>,
    pending: Vec<Utf8>,
    /// Per node at which a character ends: whether some token below it goes on as UTF-8.
    resumable: Vec<Option<bool>>,
}

impl<'a> Runs<'a> {
    fn new(trie: &'a Trie, texts: &'a [&'a [u8]]) -> Self {
        let (chars, stops, pending) = Default::default();
        Self { trie, texts, chars, stops, pending, resumable: vec![None; trie.nodes()] }
    }

    fn explore(&mut self) {
        self.resume(self.trie.root(), 0);
        while let Some(partial) = self.pending.pop() {
            self.finish(partial, self.trie.root(), 0);
        }
    }

    fn stop(&mut self, at: Utf8) {
        if !at.is_boundary() && self.stops.insert(at) {
            self.pending.push(at);
        }
    }

    /// Follows the tokens below `node` to the end of the character under way.
    fn finish(&mut self, partial: Utf8, node: NodeId, depth: usize) {
        let trie = self.trie;
        let continuations = trie.children(node).skip_while(|&(byte, _)| byte < 0x80);
        for (byte, child) in continuations.take_while(|&(byte, _)| byte < 0xC0) {
            match partial.push(byte) {
                Utf8Step::Char(char) if self.resume(child, depth + 1) => {
                    self.chars.insert(char as u32);
                }
                Utf8Step::Partial(next) => {
                    if !trie.tokens(child).is_empty() {
                        self.stop(next);
                    }
                    self.finish(next, child, depth + 1);
                }
                _ => {}
            }
        }
    }

    /// Reads the rest of the tokens below `node`, a character boundary `depth` bytes in.
    fn resume(&mut self, node: NodeId, depth: usize) -> bool {
        if let Some(known) = self.resumable[node.0 as usize] {
            return known;
        }
        let mut any = false;
        for token in self.trie.below(node) {
            let rest = &self.texts[token.0 as usize][depth..];
            if let Some(end) = Utf8::default().read(rest, |_| {}) {
                Utf8::default().read(rest, |char| self.chars.insert(char as u32));
                self.stop(end);
                any = true;
            }
        }
        self.resumable[node.0 as usize] = Some(any);
        any
    }
}

/// A set of code points, one bit each.
#[derive(Default)]
struct Chars(Vec<u64>);

impl Chars {
    fn insert(&mut self, code: u32) {
        let word = code as usize / 64;
        if word >= self.0.len() {
            self.0.resize(word + 1, 0);
        }
        self.0[word] |= 1 << (code % 64);
    }

    fn ranges(&self) -> Vec<(char, char)> {
        let mut ranges: Vec<(u32, u32)> = Vec::new();
        for (base, mut bits) in (0..).step_by(64).zip(self.0.iter().copied()) {
            while bits != 0 {
                let low = bits.trailing_zeros();
                let high = low + (bits >> low).trailing_ones() - 1;
                bits &= (u64::MAX << high) << 1;
                match ranges.last_mut() {
                    Some(last) if last.1 + 1 == base + low => last.1 = base + high,
                    _ => ranges.push((base + low, base + high)),
                }
            }
        }
        let chars = |(low, high)| char::from_u32(low).zip(char::from_u32(high));
        ranges.into_iter().filter_map(chars).collect()
    }
}
