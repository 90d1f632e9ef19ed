//! A readable random text of any automaton over characters.

use fastrand::Rng;

/// No longer example is written.
pub const LONGEST_EXAMPLE: usize = 1 << 20;

const WORDS: [&str; 32] = [
    "apple", "river", "stone", "maple", "cloud", "tiger", "lemon", "piano", "ocean", "garden",
    "silver", "forest", "candle", "harbor", "meadow", "pepper", "rocket", "violet", "window",
    "amber", "cedar", "delta", "ember", "falcon", "glacier", "honey", "island", "jasmine", "kite",
    "lantern", "north", "orbit",
];

/// An automaton, from each of whose states some text can be finished.
pub trait Walk {
    /// A place in it.
    type State: Copy + PartialEq;
    /// Why it cannot answer.
    type Error;

    /// A character of each class.
    fn samples(&self) -> Vec<char>;
    /// The state after `char`, if that may come next.
    fn step(&mut self, state: Self::State, char: char) -> Result<Option<Self::State>, Self::Error>;
    /// Zero just where the text may end. Elsewhere some step lowers it.
    fn distance(&mut self, state: Self::State) -> Result<u64, Self::Error>;
}

/// A common word in small letters.
pub fn random_word(rng: &mut Rng) -> &'static str {
    WORDS[rng.u32(..WORDS.len() as u32) as usize]
}

/// One of `items`, with odds in proportion to its weight. With no weight at all, the first.
pub fn random_pick<'i, T>(
    rng: &mut Rng,
    items: &'i [T],
    weight: impl Fn(&T) -> u64,
) -> Option<&'i T> {
    let mut left = rng.u64(..items.iter().map(&weight).sum::<u64>().max(1));
    let is_hit = |item: &&T| left.checked_sub(weight(item)).map(|rest| left = rest).is_none();
    items.iter().find(is_hit).or(items.first())
}

/// A text from `start`, made of words where it can be, and the state after it.
pub fn random_text<W: Walk>(
    walk: &mut W,
    start: W::State,
    rng: &mut Rng,
) -> Result<Option<(String, W::State)>, W::Error> {
    let samples = walk.samples();
    let foreign = samples.iter().filter(|char| !char.is_ascii() && char.is_alphanumeric());
    let neighbours = foreign.take(4).flat_map(|&first| (first..=char::MAX).take(16));
    let mut chars: Vec<_> = (' '..='~').chain(neighbours).chain(samples.iter().copied()).collect();
    chars.sort_unstable();
    chars.dedup();
    let mut writer = Writer { walk, state: start, text: String::new(), is_closing: false };
    let (mut moves, mut is_after_word) = (rng.u32(4..24), false);
    while writer.text.len() <= LONGEST_EXAMPLE {
        moves = moves.saturating_sub(1);
        writer.is_closing |= moves == 0;
        let odds = if is_after_word { 2 } else { 3 };
        let is_enough = writer.is_closing || !writer.text.is_empty() && rng.u32(..odds) == 0;
        if is_enough && writer.walk.distance(writer.state)? == 0 {
            return Ok(Some((writer.text, writer.state)));
        }
        let length = writer.text.len();
        if (!is_after_word || writer.is_closing) && writer.takes_all("eqz")? {
            let is_prose = writer.takes_all(" #")?;
            for _ in 0..if is_prose { rng.u32(1..=2) } else { 1 } {
                writer.write(if is_prose && is_after_word { " " } else { "" })?;
                writer.write(random_word(rng))?;
                is_after_word = true;
            }
            writer.is_closing |= is_prose;
        }
        if writer.text.len() > length {
            continue;
        }
        match writer.choose(&chars, is_after_word, rng)? {
            Some(char) if is_after_word && char.is_alphanumeric() && !writer.is_closing => {
                writer.is_closing = true;
            }
            Some(char) => {
                writer.write(char.encode_utf8(&mut [0; 4]))?;
                is_after_word &= char.is_alphanumeric();
            }
            None if writer.walk.distance(writer.state)? == 0 => writer.is_closing = true,
            None => break,
        }
    }
    Ok(None)
}

struct Writer<'w, W: Walk> {
    walk: &'w mut W,
    state: W::State,
    text: String,
    /// Each character must now bring the end nearer.
    is_closing: bool,
}

impl<W: Walk> Writer<'_, W> {
    fn after(&mut self, char: char) -> Result<Option<W::State>, W::Error> {
        let Some(next) = self.walk.step(self.state, char)? else { return Ok(None) };
        let is_allowed =
            !self.is_closing || self.walk.distance(next)? < self.walk.distance(self.state)?;
        Ok(is_allowed.then_some(next))
    }

    fn takes_all(&mut self, chars: &str) -> Result<bool, W::Error> {
        for char in chars.chars() {
            if self.after(char)?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Writes as much of `text` as may come.
    fn write(&mut self, text: &str) -> Result<(), W::Error> {
        for char in text.chars() {
            let Some(next) = self.after(char)? else { break };
            self.state = next;
            self.text.push(char);
        }
        Ok(())
    }

    /// Draws where to go first, so that one bracket is not lost among fifty letters.
    fn choose(
        &mut self,
        chars: &[char],
        is_after_word: bool,
        rng: &mut Rng,
    ) -> Result<Option<char>, W::Error> {
        let mut ways: Vec<(W::State, Vec<char>)> = Vec::new();
        for &char in chars {
            let Some(next) = self.after(char)? else { continue };
            match ways.iter_mut().find(|way| way.0 == next) {
                Some(way) => way.1.push(char),
                None => ways.push((next, vec![char])),
            }
        }
        let weight = |(_, chars): &(W::State, Vec<char>)| match chars
            .iter()
            .filter(|char| char.is_ascii_alphanumeric())
            .count()
        {
            20.. if is_after_word => 10,
            8.. => 2000,
            _ => chars.iter().map(|&char| readability(char).min(5) * 100 + 1).max().unwrap_or(0),
        };
        let Some((_, chars)) = random_pick(rng, &ways, weight) else { return Ok(None) };
        Ok(random_pick(rng, chars, |&char| readability(char)).copied())
    }
}

/// How much a reader would rather see `char` than others that do the same.
fn readability(char: char) -> u64 {
    match char {
        'a'..='z' | '0'..='9' => 40_000,
        ' ' => 10_000,
        'A'..='Z' => 1000,
        '\n' => 1,
        '\\' => 0,
        _ if char.is_ascii_graphic() || char.is_alphanumeric() => 5,
        _ => 0,
    }
}
