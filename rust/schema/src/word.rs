//! Interned property names and enum strings.

use std::sync::Arc;

use indexmap::IndexMap;
use tokensieve_limits::meter;

/// A string in a [`Words`] table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Word(u32);

/// Strings, each with its one spelling in JSON.
#[derive(Clone, Debug)]
pub struct Words {
    /// The value is the spelling, where it differs from the text. Clones seldom add a word.
    table: Arc<IndexMap<Arc<str>, Option<Arc<str>>>>,
}

impl Default for Words {
    fn default() -> Self {
        Self { table: IndexMap::with_capacity(28).into() }
    }
}

impl Words {
    pub fn intern(&mut self, text: &str) -> Word {
        meter::spend(4 + text.len() / 8);
        let index = self.table.get_index_of(text).unwrap_or_else(|| {
            let copied = if Arc::strong_count(&self.table) > 1 { self.table.len() } else { 0 };
            meter::spend(24 + text.len() / 2 + 4 * copied);
            let plain = !text.bytes().any(|byte| matches!(byte, ..0x20 | b'"' | b'\\'));
            Arc::make_mut(&mut self.table)
                .insert_full(text.into(), (!plain).then(|| spell(text).into()))
                .0
        });
        Word(index as u32)
    }

    /// How many words there are.
    pub fn size(&self) -> usize {
        self.table.len()
    }

    /// The decoded string.
    pub fn text(&self, word: Word) -> &str {
        self.entry(word).0
    }

    /// The bytes between the quotes, as [`spell`] writes them.
    pub fn spelling(&self, word: Word) -> &[u8] {
        let (text, escaped) = self.entry(word);
        escaped.as_ref().unwrap_or(text).as_bytes()
    }

    fn entry(&self, Word(index): Word) -> (&Arc<str>, &Option<Arc<str>>) {
        self.table.get_index(index as usize).expect("a word comes from its own table")
    }
}

/// What stands between the quotes of a JSON string, with no more escapes than JSON demands.
pub fn spell(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
