//! Readable random strings and numbers.

use std::convert::Infallible;

use fastrand::Rng;
use tokensieve_automata::{LONGEST_EXAMPLE, Walk, random_pick, random_text, random_word};
use tokensieve_numbers::Numerals;
use tokensieve_solver::Text;

use crate::read::{Cursor, Scanner};

/// The most characters that are drawn for one number.
const MOST_DIGITS: usize = 24;

/// A string of `text`, or one of its exceptions.
pub(super) fn string(text: &Text, rng: &mut Rng) -> Option<String> {
    if text.min as usize > LONGEST_EXAMPLE {
        return None;
    }
    if let Some(passages) = text.dfa.passages() {
        return passages.example(text.min, text.max, rng);
    }
    let lengths = text.min as usize..=text.max as usize;
    let fits = |string: &String| lengths.contains(&string.len()) && text.dfa.matches(string);
    if !text.dfa.matches("word")
        && let Some(usual) = usual_strings(rng).into_iter().find(fits)
    {
        return Some(usual);
    }
    let start = Cursor { state: text.start, min: text.min, max: text.max };
    let Ok(found) = random_text(&mut Scanner { dfa: &text.dfa, any_escape: false }, start, rng);
    found.map(|(string, _)| string)
}

/// What formats, and the patterns that stand for them, most often ask for.
fn usual_strings(rng: &mut Rng) -> [String; 11] {
    let (a, b) = (random_word(rng), random_word(rng));
    let date = format!("{}-{:02}-{:02}", rng.u32(1990..2036), rng.u32(1..=12), rng.u32(1..=28));
    let time = format!("{:02}:{:02}:{:02}", rng.u32(..24), rng.u32(..60), rng.u32(..60));
    let mut hex = |digits| (0..digits).map(|_| rng.digit(16)).collect::<String>();
    let uuid = format!("{}-{}-4{}-a{}-{}", hex(8), hex(4), hex(3), hex(3), hex(12));
    let number = rng.u32(1..255);
    [
        format!("https://example.com/{a}"),
        format!("{a}@example.com"),
        format!("{date}T{time}Z"),
        format!("{time}Z"),
        date,
        time,
        uuid,
        format!("192.0.2.{number}"),
        format!("2001:db8::{number:x}"),
        format!("P{number}D"),
        format!("/{a}/{b}"),
    ]
}

impl Walk for Scanner<'_> {
    type State = Cursor;
    type Error = Infallible;

    fn samples(&self) -> Vec<char> {
        let alphabet = self.dfa.alphabet();
        alphabet.classes().map(|class| alphabet.sample(class)).collect()
    }

    fn step(&mut self, cursor: Cursor, char: char) -> Result<Option<Cursor>, Infallible> {
        Ok(self.after(cursor, self.dfa.alphabet().class_of(char)))
    }

    fn distance(&mut self, cursor: Cursor) -> Result<u64, Infallible> {
        Ok(match cursor.min {
            0 => self.dfa.distance(cursor.state).into(),
            min => u64::from(min) << 32,
        })
    }
}

/// A number of `numerals`: a small one if that fits, or else one drawn digit by digit.
pub(super) fn number(numerals: &Numerals, rng: &mut Rng) -> Option<Vec<u8>> {
    let usual = [
        (rng.bool(), format!("{}.{}", rng.u32(..100), rng.u32(1..10))),
        (true, rng.u32(..100).to_string()),
        (rng.bool(), format!("0.{}", rng.u32(1..10))),
    ];
    let fits = |(is_wanted, text): &(bool, String)| *is_wanted && numerals.accepts(text.as_bytes());
    if let Some((_, text)) = usual.into_iter().find(fits) {
        return Some(text.into_bytes());
    }
    let mut text = Vec::new();
    while text.len() < MOST_DIGITS && !numerals.accepts(&text) {
        let is_viable = |byte: &u8| numerals.viable(&[&text[..], &[*byte]].concat());
        let bytes: Vec<_> = b".-0123456789".iter().copied().filter(is_viable).collect();
        let Some(&byte) = random_pick(rng, &bytes, |&byte| u64::from(byte != b'.')) else { break };
        text.push(byte);
    }
    if text.len() == MOST_DIGITS {
        text.truncate(2);
    }
    text.extend(numerals.completion(&text)?);
    Some(text)
}
