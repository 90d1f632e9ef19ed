//! Interned property names and enum strings.

use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashTable};
use tokensieve_limits::meter;

/// A string in a [`Words`] table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Word(u32);

/// Strings, each with its one spelling in JSON.
#[derive(Clone, Debug)]
pub struct Words {
    /// Clones seldom add a word.
    table: Arc<Table>,
}

#[derive(Clone, Debug)]
struct Table {
    /// Each text, followed by its spelling if that differs.
    buffer: String,
    entries: Vec<Entry>,
    words: HashTable<Word>,
    hasher: DefaultHashBuilder,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    /// The first bytes of the spelling as a number, which settles most comparisons.
    head: u64,
    start: usize,
    text_bytes: u32,
    spelling_bytes: u32,
}

impl Entry {
    fn text(self, buffer: &str) -> &str {
        &buffer[self.start..][..self.text_bytes as usize]
    }
}

impl Default for Words {
    fn default() -> Self {
        const USUAL: usize = 28;
        let table = Table {
            buffer: String::with_capacity(16 * USUAL),
            entries: Vec::with_capacity(USUAL),
            words: HashTable::with_capacity(USUAL),
            hasher: DefaultHashBuilder::default(),
        };
        Self { table: table.into() }
    }
}

impl Words {
    pub fn intern(&mut self, text: &str) -> Word {
        meter::spend(4 + text.len() / 8);
        let hash = self.table.hasher.hash_one(text);
        if let Some(&known) = self.table.words.find(hash, |&word| self.text(word) == text) {
            return known;
        }
        let is_shared = Arc::strong_count(&self.table) > 1;
        let copied = if is_shared { self.size() + self.table.buffer.len() / 16 } else { 0 };
        meter::spend(24 + text.len() / 2 + 4 * copied);
        let Table { buffer, entries, words, hasher } = Arc::make_mut(&mut self.table);
        let is_plain = !text.bytes().any(|byte| matches!(byte, ..0x20 | b'"' | b'\\'));
        let escaped = (!is_plain).then(|| spell(text));
        let (spelling, mut head) = (escaped.as_deref().unwrap_or(text), [0; 8]);
        head.iter_mut().zip(spelling.bytes()).for_each(|(slot, byte)| *slot = byte);
        entries.push(Entry {
            head: u64::from_be_bytes(head),
            start: buffer.len(),
            text_bytes: text.len() as u32,
            spelling_bytes: spelling.len() as u32,
        });
        buffer.push_str(text);
        buffer.extend(escaped);
        let rehash = |word: &Word| hasher.hash_one(entries[word.0 as usize].text(buffer));
        *words.insert_unique(hash, Word(entries.len() as u32 - 1), rehash).get()
    }

    /// How many words there are.
    pub fn size(&self) -> usize {
        self.table.entries.len()
    }

    /// The decoded string.
    #[inline]
    pub fn text(&self, word: Word) -> &str {
        self.entry(word).text(&self.table.buffer)
    }

    /// The bytes between the quotes, as [`spell`] writes them.
    #[inline]
    pub fn spelling(&self, word: Word) -> &[u8] {
        let Entry { start, text_bytes, spelling_bytes, .. } = self.entry(word);
        let skipped = if spelling_bytes == text_bytes { 0 } else { text_bytes as usize };
        &self.table.buffer.as_bytes()[start + skipped..][..spelling_bytes as usize]
    }

    /// Compares two words by their spellings.
    #[inline]
    pub fn order(&self, a: Word, b: Word) -> Ordering {
        let by_heads = self.entry(a).head.cmp(&self.entry(b).head);
        by_heads.then_with(|| self.spelling(a).cmp(self.spelling(b)))
    }

    #[inline]
    fn entry(&self, Word(index): Word) -> Entry {
        self.table.entries[index as usize]
    }
}

/// What stands between the quotes of a JSON string, with no more escapes than JSON demands.
pub fn spell(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
