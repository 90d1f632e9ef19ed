//! Reads keys and string values, against every set of strings that they may be in.

use smallvec::SmallVec;
use tokensieve_limits::meter;
use tokensieve_schema::Term;
use tokensieve_solver::{Entry, Key, TextId};

use super::container::Threads;
use super::decoder::{Event, is_plain_ascii};
use super::seen::SeenKeys;
use super::{
    Candidate, Cursor, Decoder, Frame, Mode, Next, OpenString, Reader, Scanner, State, TextRun,
    pay_for,
};

type Candidates = SmallVec<[Candidate; 4]>;

impl<'a> Reader<'a, '_> {
    pub(super) fn begin_string(&mut self, state: State<'a>) -> Next<'a> {
        let mut candidates = Candidates::new();
        for (thread, term) in state.frame.awaited() {
            let opening = self.solver.opening(term)?;
            let (words, texts) =
                (opening.words, SmallVec::<[TextId; 2]>::from_slice(&opening.texts));
            for id in texts {
                let mut candidate = self.text_candidate(thread, id, None, state.frame);
                if let Some(text) = &mut candidate.text
                    && self.solver.text(id).guest.is_some()
                {
                    self.start_guest(text);
                }
                candidates.push(candidate);
            }
            candidates.extend((!words.is_empty()).then_some(Candidate {
                thread,
                words,
                text: None,
            }));
        }
        pay_for(&candidates)?;
        Ok((!candidates.is_empty()).then(|| {
            let quoted = OpenString::new(self.arena.alloc_slice_copy(&candidates), None, false);
            State { mode: Mode::String(quoted), ..state }
        }))
    }

    /// The state before an object's next key, if there can be one.
    pub fn await_key(&mut self, state: State<'a>) -> Next<'a> {
        let (mut candidates, empty) =
            (Candidates::new(), OpenString::new(&[], state.frame.seen, true));
        for (thread, alternative) in (0..).zip(state.frame.threads) {
            let keys = self.solver.keys(alternative.progress)?;
            let (words, others) = (keys.names, SmallVec::<[_; 2]>::from_slice(&keys.others));
            let others = others
                .iter()
                .map(|&(key, id)| self.text_candidate(thread, id, Some(key), state.frame));
            candidates.extend(others.filter(|candidate| self.has_way_on(candidate, &empty)));
            candidates.extend((!words.is_empty()).then_some(Candidate {
                thread,
                words,
                text: None,
            }));
        }
        pay_for(&candidates)?;
        let key = || State { mode: Mode::Key(self.arena.alloc_slice_copy(&candidates)), ..state };
        Ok((!candidates.is_empty()).then(key))
    }

    pub fn begin_key(state: State<'a>) -> Option<State<'a>> {
        let Mode::Key(candidates) = state.mode else { return None };
        Some(State {
            mode: Mode::String(OpenString::new(candidates, state.frame.seen, true)),
            ..state
        })
    }

    fn text_candidate(
        &self,
        thread: u32,
        id: TextId,
        key: Option<Key>,
        frame: &Frame,
    ) -> Candidate {
        let text = self.solver.text(id);
        let cursor = Cursor { state: text.start, min: text.min, max: text.max };
        let any_escape = text.free && text.except.is_empty() && key.is_none() && !frame.is_long;
        let key = key.unwrap_or_default();
        Candidate {
            thread,
            words: text.except,
            text: Some(TextRun { id, cursor, key, any_escape, guest: None }),
        }
    }

    pub fn scanner(&self, text: &TextRun) -> Scanner<'_> {
        Scanner { dfa: &self.solver.text(text.id).dfa, any_escape: text.any_escape }
    }

    pub(super) fn in_string(
        &mut self,
        state: &State<'a>,
        quoted: &OpenString<'a>,
        byte: u8,
    ) -> Next<'a> {
        let Some(event) = quoted.decoder.push(byte) else { return Ok(None) };
        pay_for(quoted.candidates)?;
        let mut state = *state;
        if state.frame.records
            || quoted.is_key && quoted.candidates.iter().any(|s| s.text.is_some())
        {
            state.record(byte, self.arena);
        }
        if let Event::Quote = event {
            let ending =
                quoted.candidates.iter().filter(|candidate| self.ends_here(candidate, quoted));
            let ending: Candidates = ending.copied().collect();
            return self.end_string(state, quoted, &ending);
        }
        let seen = quoted.seen.and_then(|seen| seen.child(byte));
        let mut next =
            OpenString { seen, decoder: event.decoder(), depth: quoted.depth + 1, ..*quoted };
        let mut candidates = Candidates::new();
        for mut candidate in quoted.candidates.iter().copied() {
            candidate.words = self.continuing(candidate.words, quoted.depth, byte);
            let alive = match &mut candidate.text {
                None => !candidate.words.is_empty(),
                Some(text) => match text.guest {
                    None => {
                        let cursor = self.scanner(text).read(text.cursor, event);
                        cursor.map(|cursor| text.cursor = cursor).is_some()
                            && self.has_way_on(&candidate, &next)
                    }
                    Some(at) => {
                        text.guest = self.guest(text).read(at, event, byte)?;
                        text.guest.is_some()
                    }
                },
            };
            if alive {
                candidates.push(candidate);
            }
        }
        if candidates.is_empty() {
            return Ok(None);
        }
        if *candidates != *quoted.candidates {
            next.candidates = self.arena.alloc_slice_copy(&candidates);
        }
        Ok(Some(State { mode: Mode::String(next), ..state }))
    }

    /// A short cut for [`Self::in_string`]: takes the plain ASCII at the start of `bytes` at once.
    /// Returns how much it took, which is nothing if the string would die or needs more care.
    pub(super) fn read_plain_run(&self, state: &mut State<'a>, bytes: &[u8]) -> usize {
        let Mode::String(quoted) = state.mode else { return 0 };
        let run = &bytes[..bytes.iter().take_while(|&&byte| is_plain_ascii(byte)).count()];
        if run.is_empty() || !quoted.decoder.is_boundary() || quoted.candidates.len() > 2 {
            return 0;
        }
        let (mut candidates, mut count) = ([quoted.candidates[0]; 2], 0);
        for mut candidate in quoted.candidates.iter().copied() {
            if self.may_run_out(&candidate, &quoted) {
                return 0;
            }
            for (depth, &byte) in (quoted.depth..).zip(run) {
                if candidate.words.is_empty() {
                    break;
                }
                candidate.words = self.continuing(candidate.words, depth, byte);
            }
            match &mut candidate.text {
                None if candidate.words.is_empty() => continue,
                None => {}
                Some(text) if text.guest.is_some() => return 0,
                Some(text) => {
                    let scanner = self.scanner(text);
                    let read = |cursor, &byte: &u8| scanner.read(cursor, Event::Char(byte.into()));
                    let Some(cursor) = run.iter().try_fold(text.cursor, read) else { continue };
                    text.cursor = cursor;
                }
            }
            (candidates[count], count) = (candidate, count + 1);
        }
        let candidates = match &candidates[..count] {
            [] => return 0,
            alive if alive == quoted.candidates => quoted.candidates,
            alive => self.arena.alloc_slice_copy(alive),
        };
        if state.frame.records || quoted.is_key && candidates.iter().any(|it| it.text.is_some()) {
            run.iter().for_each(|&byte| state.record(byte, self.arena));
        }
        let seen =
            quoted.seen.and_then(|seen| run.iter().try_fold(seen, |at, &byte| at.child(byte)));
        let depth = quoted.depth + run.len() as u32;
        state.mode = Mode::String(OpenString { candidates, seen, depth, ..quoted });
        run.len()
    }

    fn ends_here(&self, candidate: &Candidate, quoted: &OpenString) -> bool {
        let Some(text) = &candidate.text else {
            return self.first_byte(candidate.words, quoted.depth).is_none();
        };
        text.guest.is_none_or(|at| at.is_complete())
            && !self.is_taken(candidate, quoted, &[])
            && self.scanner(text).read(text.cursor, Event::Quote).is_some()
    }

    /// Whether the content and then `rest` is one of a text's exceptions, or an earlier key.
    pub fn is_taken(&self, candidate: &Candidate, quoted: &OpenString, rest: &[u8]) -> bool {
        let order =
            |entry: &Entry| self.solver.spelling(entry.word)[quoted.depth as usize..].cmp(rest);
        let seen =
            quoted.seen.and_then(|seen| rest.iter().try_fold(seen, |seen, &byte| seen.child(byte)));
        seen.is_some_and(|seen| seen.ends)
            || self.solver.entries(candidate.words).binary_search_by(order).is_ok()
    }

    /// Whether exceptions and earlier keys could use up all of a candidate's ways on.
    #[inline]
    pub fn may_run_out(&self, candidate: &Candidate, quoted: &OpenString) -> bool {
        (!candidate.words.is_empty() || quoted.seen.is_some())
            && candidate.text.is_some_and(|text| !self.solver.text(text.id).endless)
    }

    #[inline]
    fn has_way_on(&self, candidate: &Candidate, quoted: &OpenString) -> bool {
        let Some(text) = candidate.text.filter(|_| self.may_run_out(candidate, quoted)) else {
            return true;
        };
        let scanner = self.scanner(&text);
        let taken =
            candidate.words.len() as u64 + quoted.seen.map_or(0, |seen| u64::from(seen.count));
        meter::spend(16);
        let ways = scanner.ways(text.cursor, quoted.decoder, taken + 1);
        ways > taken || {
            let mut blocked = Vec::new();
            self.each_rest(
                candidate,
                quoted,
                |_| true,
                |rest| {
                    meter::spend(8 + rest.len());
                    blocked.extend(
                        scanner
                            .ends_after(text.cursor, quoted.decoder, rest)
                            .then(|| rest.to_vec()),
                    );
                },
            );
            blocked.sort_unstable();
            blocked.dedup();
            ways > blocked.len() as u64
        }
    }

    /// Visits what is left of a candidate's words, and for a text of the earlier keys too, where
    /// that is empty or begins with a wanted byte.
    pub fn each_rest(
        &self,
        candidate: &Candidate,
        quoted: &OpenString,
        wanted: impl Fn(u8) -> bool,
        mut visit: impl FnMut(&[u8]),
    ) {
        let rest = |word| &self.solver.spelling(word)[quoted.depth as usize..];
        let mut words = candidate.words;
        while !words.is_empty() {
            let first = self.first_byte(words, quoted.depth);
            let alike;
            (alike, words) = self.split_after(words, quoted.depth, first);
            if first.is_none_or(&wanted) {
                if alike.len() > 4 {
                    meter::spend(4 * alike.len());
                }
                self.solver.entries(alike).iter().for_each(|entry| visit(rest(entry.word)));
            }
        }
        if let Some(seen) = quoted.seen.filter(|_| candidate.text.is_some()) {
            seen.each_rest(wanted, visit);
        }
    }

    /// The state after a string that is in each of `candidates`.
    pub fn end_string(
        &mut self,
        state: State<'a>,
        quoted: &OpenString,
        candidates: &[Candidate],
    ) -> Next<'a> {
        let frame = state.frame;
        if !quoted.is_key {
            let awaited = |candidate: &Candidate| frame.threads[candidate.thread as usize].value;
            let satisfied = |term: Term| candidates.binary_search_by_key(&term, awaited).is_ok();
            return Ok(self.end_value(state, frame, satisfied));
        }
        let mut threads = Threads::new();
        for candidate in candidates {
            let key = candidate
                .text
                .map_or_else(|| self.solver.entries(candidate.words)[0].key, |text| text.key);
            let thread = frame.threads[candidate.thread as usize];
            self.follow(thread.progress, key, thread.target, &mut threads)?;
        }
        let Some(threads) = self.settle(threads) else { return Ok(None) };
        let mut seen = frame.seen;
        if !state.skips_text && candidates.iter().any(|candidate| candidate.text.is_some()) {
            seen = Some(SeenKeys::with(seen, &state.replay(quoted.depth), self.arena));
        }
        let frame = self.arena.alloc(Frame { seen, ..frame.with(threads) });
        Ok(Some(State { mode: Mode::Colon, frame, ..state }))
    }

    /// `state`, which is in a string, as if it were in one of its candidates only.
    pub fn alone(
        &self,
        state: &State<'a>,
        quoted: &OpenString<'a>,
        candidate: Candidate,
    ) -> State<'a> {
        State {
            mode: Mode::String(OpenString { candidates: self.arena.alloc([candidate]), ..*quoted }),
            ..*state
        }
    }
}

impl<'a> OpenString<'a> {
    fn new(candidates: &'a [Candidate], seen: Option<&'a SeenKeys<'a>>, is_key: bool) -> Self {
        Self { candidates, seen, decoder: Decoder::default(), depth: 0, is_key }
    }
}
