//! Reads keys and string values, against every set of strings that they may be in.

use smallvec::SmallVec;
use tokensieve_limits::meter;
use tokensieve_schema::Term;
use tokensieve_solver::{Entry, Key, TextId};

use super::container::Threads;
use super::decoder::Event;
use super::seen::Seen;
use super::{
    Cursor, Decoder, Frame, Mode, Next, Quoted, Reader, Scanner, State, Strand, TextStrand, pay_for,
};

type Strands = SmallVec<[Strand; 4]>;

impl<'a> Reader<'a, '_> {
    pub(super) fn begin_string(&mut self, state: State<'a>) -> Next<'a> {
        let mut strands = Strands::new();
        for (thread, term) in state.frame.awaited() {
            let opening = self.solver.opening(term)?;
            let (words, texts) =
                (opening.words, SmallVec::<[TextId; 2]>::from_slice(&opening.texts));
            strands.extend(texts.iter().map(|&id| self.text_strand(thread, id, None, state.frame)));
            strands.extend((!words.is_empty()).then_some(Strand { thread, words, text: None }));
        }
        pay_for(&strands)?;
        Ok((!strands.is_empty()).then(|| {
            let quoted = Quoted::new(self.arena.alloc_slice_copy(&strands), None, false);
            State { mode: Mode::String(quoted), ..state }
        }))
    }

    /// The state before an object's next key, if there can be one.
    pub fn await_key(&mut self, state: State<'a>) -> Next<'a> {
        let (mut strands, empty) = (Strands::new(), Quoted::new(&[], state.frame.seen, true));
        for (thread, alternative) in (0..).zip(state.frame.threads) {
            let keys = self.solver.keys(alternative.place)?;
            let (words, others) = (keys.names, SmallVec::<[_; 2]>::from_slice(&keys.others));
            let others = others
                .iter()
                .map(|&(key, id)| self.text_strand(thread, id, Some(key), state.frame));
            strands.extend(others.filter(|strand| self.has_way_on(strand, &empty)));
            strands.extend((!words.is_empty()).then_some(Strand { thread, words, text: None }));
        }
        pay_for(&strands)?;
        let key = || State { mode: Mode::Key(self.arena.alloc_slice_copy(&strands)), ..state };
        Ok((!strands.is_empty()).then(key))
    }

    pub fn begin_key(state: State<'a>) -> Option<State<'a>> {
        let Mode::Key(strands) = state.mode else { return None };
        Some(State { mode: Mode::String(Quoted::new(strands, state.frame.seen, true)), ..state })
    }

    fn text_strand(&self, thread: u32, id: TextId, key: Option<Key>, frame: &Frame) -> Strand {
        let text = self.solver.text(id);
        let cursor = Cursor { state: text.start, min: text.min, max: text.max };
        let any_escape = text.free && text.except.is_empty() && key.is_none() && !frame.is_long;
        let key = key.unwrap_or_default();
        Strand {
            thread,
            words: text.except,
            text: Some(TextStrand { id, cursor, key, any_escape }),
        }
    }

    pub fn scanner(&self, text: &TextStrand) -> Scanner<'_> {
        Scanner { dfa: &self.solver.text(text.id).dfa, any_escape: text.any_escape }
    }

    pub(super) fn in_string(
        &mut self,
        state: &State<'a>,
        quoted: &Quoted<'a>,
        byte: u8,
    ) -> Next<'a> {
        let Some(event) = quoted.decoder.push(byte) else { return Ok(None) };
        pay_for(quoted.strands)?;
        let mut state = *state;
        if state.frame.records || quoted.is_key && quoted.strands.iter().any(|s| s.text.is_some()) {
            state.record(byte, self.arena);
        }
        if let Event::Quote = event {
            let ending = quoted.strands.iter().filter(|strand| self.ends_here(strand, quoted));
            let ending: Strands = ending.copied().collect();
            return self.end_string(state, quoted, &ending);
        }
        let seen = quoted.seen.and_then(|seen| seen.child(byte));
        let mut next =
            Quoted { seen, decoder: event.decoder(), depth: quoted.depth + 1, ..*quoted };
        let mut strands = Strands::new();
        for mut strand in quoted.strands.iter().copied() {
            strand.words = self.continuing(strand.words, quoted.depth, byte);
            let alive = match &mut strand.text {
                None => !strand.words.is_empty(),
                Some(text) => {
                    let cursor = self.scanner(text).read(text.cursor, event);
                    cursor.map(|cursor| text.cursor = cursor).is_some()
                        && self.has_way_on(&strand, &next)
                }
            };
            if alive {
                strands.push(strand);
            }
        }
        if strands.is_empty() {
            return Ok(None);
        }
        if *strands != *quoted.strands {
            next.strands = self.arena.alloc_slice_copy(&strands);
        }
        Ok(Some(State { mode: Mode::String(next), ..state }))
    }

    /// A short cut for [`Self::in_string`] in a value that only its automaton constrains. Takes the
    /// plain ASCII at the start of `bytes` while that stays alive, and returns how much it took.
    pub(super) fn read_plain_run(&self, state: &mut State<'a>, bytes: &[u8]) -> usize {
        let Mode::String(quoted) = &mut state.mode else { return 0 };
        let &[Strand { thread, words, text: Some(text) }] = quoted.strands else { return 0 };
        if quoted.is_key
            || state.frame.records
            || !words.is_empty()
            || !quoted.decoder.is_boundary()
        {
            return 0;
        }
        let (scanner, mut cursor, mut taken) = (self.scanner(&text), text.cursor, 0);
        for &byte in bytes
            .iter()
            .take_while(|&&byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\'))
        {
            let Some(next) = scanner.read(cursor, Event::Char(byte.into())) else { break };
            (cursor, taken) = (next, taken + 1);
        }
        if cursor != text.cursor {
            let text = Some(TextStrand { cursor, ..text });
            quoted.strands = self.arena.alloc([Strand { thread, words, text }]);
        }
        quoted.depth += taken as u32;
        taken
    }

    fn ends_here(&self, strand: &Strand, quoted: &Quoted) -> bool {
        let Some(text) = &strand.text else {
            return self.first_byte(strand.words, quoted.depth).is_none();
        };
        !self.is_taken(strand, quoted, &[])
            && self.scanner(text).read(text.cursor, Event::Quote).is_some()
    }

    /// Whether the content and then `rest` is one of a text's exceptions, or an earlier key.
    pub fn is_taken(&self, strand: &Strand, quoted: &Quoted, rest: &[u8]) -> bool {
        let order =
            |entry: &Entry| self.solver.spelling(entry.word)[quoted.depth as usize..].cmp(rest);
        let seen =
            quoted.seen.and_then(|seen| rest.iter().try_fold(seen, |seen, &byte| seen.child(byte)));
        seen.is_some_and(|seen| seen.ends)
            || self.solver.entries(strand.words).binary_search_by(order).is_ok()
    }

    /// Whether exceptions and earlier keys could use up all of a strand's ways on.
    #[inline]
    pub fn may_run_out(&self, strand: &Strand, quoted: &Quoted) -> bool {
        (!strand.words.is_empty() || quoted.seen.is_some())
            && strand.text.is_some_and(|text| !self.solver.text(text.id).endless)
    }

    #[inline]
    fn has_way_on(&self, strand: &Strand, quoted: &Quoted) -> bool {
        let Some(text) = strand.text.filter(|_| self.may_run_out(strand, quoted)) else {
            return true;
        };
        let scanner = self.scanner(&text);
        let taken = strand.words.len() as u64 + quoted.seen.map_or(0, |seen| u64::from(seen.count));
        meter::spend(16);
        let ways = scanner.ways(text.cursor, quoted.decoder, taken + 1);
        ways > taken || {
            let mut blocked = Vec::new();
            self.each_rest(
                strand,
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

    /// Visits what is left of a strand's words, and for a text of the earlier keys too, where that
    /// is empty or begins with a wanted byte.
    pub fn each_rest(
        &self,
        strand: &Strand,
        quoted: &Quoted,
        wanted: impl Fn(u8) -> bool,
        mut visit: impl FnMut(&[u8]),
    ) {
        let rest = |word| &self.solver.spelling(word)[quoted.depth as usize..];
        let mut words = strand.words;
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
        if let Some(seen) = quoted.seen.filter(|_| strand.text.is_some()) {
            seen.each_rest(wanted, visit);
        }
    }

    /// The state after a string that is in each of `strands`.
    pub fn end_string(
        &mut self,
        state: State<'a>,
        quoted: &Quoted,
        strands: &[Strand],
    ) -> Next<'a> {
        let frame = state.frame;
        if !quoted.is_key {
            let awaited = |strand: &Strand| frame.threads[strand.thread as usize].value;
            let satisfied = |term: Term| strands.binary_search_by_key(&term, awaited).is_ok();
            return Ok(self.end_value(state, frame, satisfied));
        }
        let mut threads = Threads::new();
        for strand in strands {
            let key = strand
                .text
                .map_or_else(|| self.solver.entries(strand.words)[0].key, |text| text.key);
            let thread = frame.threads[strand.thread as usize];
            self.follow(thread.place, key, thread.target, &mut threads)?;
        }
        let Some(threads) = self.settle(threads) else { return Ok(None) };
        let mut seen = frame.seen;
        if !state.vague && strands.iter().any(|strand| strand.text.is_some()) {
            seen = Some(Seen::with(seen, &state.replay(quoted.depth), self.arena));
        }
        let frame = self.arena.alloc(Frame { seen, ..frame.with(threads) });
        Ok(Some(State { mode: Mode::Colon, frame, ..state }))
    }

    /// `state`, which is in a string, as if it were in one of its strands only.
    pub fn alone(&self, state: &State<'a>, quoted: &Quoted<'a>, strand: Strand) -> State<'a> {
        State {
            mode: Mode::String(Quoted { strands: self.arena.alloc([strand]), ..*quoted }),
            ..*state
        }
    }
}

impl<'a> Quoted<'a> {
    fn new(strands: &'a [Strand], seen: Option<&'a Seen<'a>>, is_key: bool) -> Self {
        Self { strands, seen, decoder: Decoder::default(), depth: 0, is_key }
    }
}
