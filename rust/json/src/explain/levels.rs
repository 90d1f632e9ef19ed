//! The containers that are open at a point in a JSON text.

use std::ops::Range;

use serde_json::{Deserializer, Value};

/// Only this many of the innermost arrays of unique items are searched for a repeat.
const MOST_SEARCHED: usize = 4;

/// The open containers, the outermost first.
pub(super) struct Levels<'t> {
    text: &'t [u8],
    levels: Vec<Level<'t>>,
}

struct Level<'t> {
    start: usize,
    is_unique: bool,
    commas: usize,
    /// With their quotes. An array has none.
    keys: Vec<&'t [u8]>,
}

impl<'t> Levels<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        Self { text, levels: Vec::new() }
    }

    /// Notes a lexeme that was accepted. If it opens an array, that may have unique items.
    pub fn pass(&mut self, lexeme: Range<usize>, is_key: bool, is_unique: bool) {
        match (self.text[lexeme.start], self.levels.last_mut()) {
            (b'[' | b'{', _) => {
                self.levels.push(Level {
                    start: lexeme.start,
                    is_unique,
                    commas: 0,
                    keys: Vec::new(),
                });
            }
            (b']' | b'}', _) => _ = self.levels.pop(),
            (b',', Some(level)) => level.commas += 1,
            (_, Some(level)) if is_key => level.keys.push(&self.text[lexeme]),
            _ => {}
        }
    }

    /// The JSON Pointer of the innermost container, or of the value that is due in it.
    pub fn pointer(&self, is_of_value: bool) -> String {
        self.pointer_through(self.levels.len().saturating_sub(usize::from(!is_of_value)))
    }

    fn pointer_through(&self, levels: usize) -> String {
        let step = |level: &Level| match level.keys.last() {
            None => format!("/{}", level.commas),
            Some(key) => {
                let key: String = serde_json::from_slice(key).unwrap_or_default();
                format!("/{}", tokensieve_schema::pointer_step(&key))
            }
        };
        self.levels[..levels].iter().map(step).collect()
    }

    /// Whether the innermost container already has this key.
    pub fn has_key(&self, key: &[u8]) -> bool {
        self.levels.last().is_some_and(|level| level.keys.contains(&key))
    }

    /// Says so if an item under way repeats an earlier one where it must not.
    pub fn repeated_item(&self) -> Option<String> {
        let unique = self.levels.iter().enumerate().rev().filter(|level| level.1.is_unique);
        unique.take(MOST_SEARCHED).find_map(|(depth, level)| {
            let mut values =
                Deserializer::from_slice(&self.text[level.start..]).into_iter::<Vec<Value>>();
            let items = values.next()?.ok()?;
            let item = items.get(level.commas)?;
            let original = items[..level.commas].iter().position(|earlier| earlier == item)?;
            let pointer = self.pointer_through(depth + 1);
            Some(format!("The items must be distinct, but {pointer} repeats item {original}."))
        })
    }
}
