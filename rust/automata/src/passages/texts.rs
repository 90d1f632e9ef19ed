//! Writes, counts and draws the completions of a passage.

use fastrand::Rng;
use tokensieve_limits::meter::spend;

use super::{Passage, Passages};
use crate::sample::LONGEST_EXAMPLE;

/// An example draws so many positions in search of the start of a word.
const DRAWS: usize = 12;
/// It ends with the word in which it reaches one of these lengths, if that ends within as many more.
const USUAL_LENGTHS: std::ops::Range<u32> = 8..40;

impl Passages {
    /// The most readable of the shortest completions. After its first character, it is its rest.
    pub fn shortest(&self, passage: Passage) -> String {
        let length = self.distance(passage);
        let from = self.way_on(Passage { max: length, ..passage });
        from.map_or_else(String::new, |from| self.text(from, length))
    }

    /// Every completion, lazily: shortest first, and then most readable first.
    pub(crate) fn strings(&self, from: Passage) -> impl Iterator<Item = String> {
        let lengths = (self.distance(from)..=from.max)
            .take_while(move |&min| self.live(Passage { min, ..from }).is_some());
        lengths.flat_map(move |length| {
            let (suffixes, depth) = (self.suffixes(), from.place.depth);
            let (mut ranks, whole) = (from.place.ranks(), depth + length);
            std::iter::from_fn(move || {
                let rank = match from.place.count {
                    1 => ranks.next()?,
                    _ => self.lengths.find(suffixes, ranks.clone(), whole, whole)?,
                };
                // The suffixes that go on alike lie together.
                let rest = |rank| {
                    let start = suffixes.start(rank) + depth;
                    (start..start + length).map(|at| suffixes.symbol(at))
                };
                let differs = |other| {
                    spend(1 + length as usize / 4);
                    rest(other as usize).ne(rest(rank))
                };
                ranks.start = super::bisect(rank as u32 + 1, ranks.end as u32, differs) as usize;
                Some(self.text(suffixes.start(rank) + depth, length))
            })
        })
    }

    /// The number of completions, or `cap` if that is less.
    pub(crate) fn count(&self, from: Passage, cap: u64) -> u64 {
        let (mut pending, mut count) = (vec![from], 0);
        while let Some(passage) = pending.pop() {
            if passage.place.count == 1 {
                let most = self.lengths.room(passage.place.depth).min(passage.max);
                count += u64::from(most - passage.min) + 1;
            } else {
                count += u64::from(self.is_accepting(passage));
                pending.extend(self.steps(passage, |_| true).map(|step| step.1));
            }
            // Each that is pending has a completion of its own.
            if count + pending.len() as u64 >= cap {
                return cap;
            }
        }
        count
    }

    /// A random passage of `min..=max` characters, of whole words where it can be.
    pub fn example(&self, min: u32, max: u32, rng: &mut Rng) -> Option<String> {
        let (suffixes, max) = (self.suffixes(), max.min(LONGEST_EXAMPLE as u32));
        let passage = self.start(min, max)?;
        let ranks = passage.place.ranks();
        let draw = || {
            let later = rng.usize(ranks.clone())..ranks.end;
            let find = |ranks| self.lengths.find(suffixes, ranks, min, max);
            find(later).or_else(|| find(ranks.clone()))
        };
        let is_word = |at: u32| self.letter(at).is_some_and(char::is_alphanumeric);
        let starts_word = |at: u32| is_word(at) && (at == 0 || !is_word(at - 1));
        let drawn = std::iter::repeat_with(draw).take(DRAWS).flatten();
        let Some(rank) = drawn.max_by_key(|&rank| starts_word(suffixes.start(rank))) else {
            return Some(self.shortest(passage));
        };
        let (start, span) = (suffixes.start(rank), self.lengths.of(suffixes, rank));
        let (least, most) = (span.least.max(min), span.most.min(max));
        let length = rng.u32(USUAL_LENGTHS).clamp(least, most);
        let ends_word = |&length: &u32| !is_word(start + length);
        let longer = (length..=most.min(length + USUAL_LENGTHS.end)).find(ends_word);
        Some(self.text(start, longer.unwrap_or(length)))
    }

    fn letter(&self, at: u32) -> Option<char> {
        self.letters[self.suffixes().symbol(at) as usize]
    }

    fn text(&self, start: u32, length: u32) -> String {
        spend(4 + length as usize / 2);
        (start..start + length).filter_map(|at| self.letter(at)).collect()
    }
}
