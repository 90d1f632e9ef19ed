//! Counts and lists the completions of a state.

use super::Dfa;
use super::lengths::UNBOUNDED;
use crate::StateId;
use crate::alphabet::Class;

/// States in order, each with how many texts of one length lead to it.
type Frontier = Vec<(StateId, u64)>;

impl Dfa {
    /// The number of completions of `s` with `min..=max` characters, or `cap` if that is less.
    pub fn count(&self, s: StateId, min: u32, max: u32, cap: u64) -> u64 {
        if cap == 0 || !self.fits(s, min, max) {
            return 0;
        }
        if let Some((passages, passage)) = self.passage(s, min, max) {
            return passages.count(passage, cap);
        }
        if cap == 1 || (max == UNBOUNDED && self.longest(s) == UNBOUNDED) {
            return cap;
        }
        let mut counter = Counter { dfa: self, frontier: vec![(s, 1)], cap };
        // Each text that can still fit begins a completion of its own.
        let is_enough = |counter: &Counter, length: u64| {
            let length = length as u32;
            counter.weight(|state| self.fits(state, min - length, max - length)) >= cap
        };
        if counter.run(min.into(), is_enough, |_| 0) >= cap {
            return cap;
        }
        let finished = |counter: &Counter| counter.weight(|state| self.is_accepting(state));
        counter.run(u64::from(max - min) + 1, |_, _| false, finished)
    }

    /// Every completion of `s` with `min..=max` characters, lazily: shortest first, and within a
    /// length letters and digits first, then other printable ASCII, then the rest.
    pub fn strings(&self, s: StateId, min: u32, max: u32) -> impl Iterator<Item = String> + '_ {
        let passage = self.passage(s, min, max).filter(|_| self.fits(s, min, max));
        let quoted = passage.map(|(passages, passage)| passages.strings(passage));
        let spelled = (min.max(self.distance(s))..=max)
            .take_while(move |&length| self.numbered.is_none() && self.fits(s, length, max))
            .filter(move |&length| self.fits(s, length, length))
            .flat_map(move |length| Odometer::new(self, s, length));
        quoted.into_iter().flatten().chain(spelled)
    }
}

/// Counts paths one length at a time.
struct Counter<'a> {
    dfa: &'a Dfa,
    frontier: Frontier,
    cap: u64,
}

impl Counter<'_> {
    fn weight(&self, wanted: impl Fn(StateId) -> bool) -> u64 {
        let entries = self.frontier.iter().filter(|entry| wanted(entry.0));
        entries.fold(0, |sum, entry| sum.saturating_add(entry.1))
    }

    /// Advances by `steps` and sums the `gain` before each, or returns the cap once `is_enough`.
    ///
    /// A frontier that repeats is in a cycle, whose remaining turns are skipped.
    fn run(
        &mut self,
        steps: u64,
        is_enough: impl Fn(&Self, u64) -> bool,
        gain: impl Fn(&Self) -> u64,
    ) -> u64 {
        let (mut step, mut total) = (0, 0u64);
        let mut mark = (self.frontier.clone(), step, total);
        while step < steps && !self.frontier.is_empty() {
            total = total.saturating_add(gain(self));
            if total >= self.cap || is_enough(self, step) {
                return self.cap;
            }
            self.advance();
            step += 1;
            if self.frontier == mark.0 {
                let period = step - mark.1;
                let turns = (steps - step) / period;
                step += turns * period;
                total = total.saturating_add(turns.saturating_mul(total - mark.2));
            } else if step.is_power_of_two() {
                mark = (self.frontier.clone(), step, total);
            }
        }
        total.min(self.cap)
    }

    fn advance(&mut self) {
        let (dfa, cap) = (self.dfa, self.cap);
        let mut next = Frontier::new();
        for &(state, weight) in &self.frontier {
            next.extend(dfa.alphabet().classes().filter_map(|class| {
                let texts = weight.saturating_mul(dfa.alphabet().size(class).into());
                Some((dfa.step(state, class)?, texts.min(cap)))
            }));
        }
        next.sort_unstable();
        next.dedup_by(|entry, kept| {
            if entry.0 == kept.0 {
                kept.1 = kept.1.saturating_add(entry.1).min(cap);
            }
            entry.0 == kept.0
        });
        self.frontier = next;
    }
}

/// One character of the current text.
struct Wheel {
    from: StateId,
    to: StateId,
    /// An index into the readable ranges.
    range: usize,
    code_point: u32,
}

/// The completions of one length, of which there is at least one.
struct Odometer<'a> {
    dfa: &'a Dfa,
    ranges: &'a [(u32, u32, Class)],
    start: StateId,
    length: u32,
    /// `None` before the first text.
    wheels: Option<Vec<Wheel>>,
}

impl<'a> Odometer<'a> {
    fn new(dfa: &'a Dfa, start: StateId, length: u32) -> Self {
        let ranges = dfa.readable.get_or_init(|| dfa.alphabet().readable_ranges().collect());
        Self { dfa, ranges, start, length, wheels: None }
    }

    /// The first character, from `first_range` on, that can stand at `position` after `from`.
    fn choose(&self, from: StateId, position: usize, first_range: usize) -> Option<Wheel> {
        let rest = self.length - position as u32 - 1;
        (first_range..self.ranges.len()).find_map(|range| {
            let (code_point, _, class) = self.ranges[range];
            let to = self.dfa.step(from, class).filter(|&to| self.dfa.fits(to, rest, rest))?;
            Some(Wheel { from, to, range, code_point })
        })
    }

    /// Turns the last wheel that can turn, and drops those after it.
    fn turn(&self, wheels: &mut Vec<Wheel>) -> Option<()> {
        loop {
            let wheel = wheels.pop()?;
            let turned = match wheel.code_point < self.ranges[wheel.range].1 {
                true => Some(Wheel { code_point: wheel.code_point + 1, ..wheel }),
                false => self.choose(wheel.from, wheels.len(), wheel.range + 1),
            };
            if let Some(turned) = turned {
                wheels.push(turned);
                return Some(());
            }
        }
    }
}

impl Iterator for Odometer<'_> {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        let previous = self.wheels.replace(Vec::new());
        let is_first = previous.is_none();
        let mut wheels = previous.unwrap_or_default();
        if !is_first {
            self.turn(&mut wheels)?;
        }
        while wheels.len() < self.length as usize {
            let from = wheels.last().map_or(self.start, |wheel| wheel.to);
            wheels.push(self.choose(from, wheels.len(), 0)?);
        }
        let text = wheels.iter().map(|wheel| char::from_u32(wheel.code_point)).collect();
        self.wheels = Some(wheels);
        text
    }
}
