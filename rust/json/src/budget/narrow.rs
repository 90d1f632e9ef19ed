//! Takes from a mask the tokens after which the text would not close in time.
//!
//! Tokens are sorted into groups that leave the reader alike, and one of each is judged: those at
//! a node of a normalized trie, and those that leave a string's automata at one point. Only tokens
//! that follow a listed word or an earlier key are judged one by one.

use smallvec::SmallVec;
use tokensieve_limits::deep;
use tokensieve_solver::List;
use tokensieve_vocab::{TokenId, Trie, allow, allowed, allows, forbid};

use super::judge::{Judge, Verdict};
use crate::mask::{FirstSet, Node, NormalizedTrie, Staying, StringTokens, tokens_along};
use crate::read::{Candidate, Mode, OpenString, Reader, State, TextRun};
use crate::unique::each_held_rest;
use crate::{JsonTables, Result};

struct Narrowing<'n, 'a, 's> {
    judge: Judge<'n, 'a, 's>,
    tables: &'n JsonTables,
    /// Before any token.
    start: State<'a>,
    mask: &'n mut [u32],
    has_taken: bool,
}

/// Returns whether any token was taken.
pub(super) fn narrow<'a>(
    reader: &mut Reader<'a, '_>,
    tables: &JsonTables,
    state: State<'a>,
    spare: u32,
    mask: &mut [u32],
) -> Result<bool> {
    let tries = tables.tries(reader.whitespace);
    let judge = Judge::new(reader, tables, spare);
    let mut narrowing = Narrowing { judge, tables, start: state, mask, has_taken: false };
    match &state.mode {
        Mode::String(quoted) => {
            narrowing.in_string(tables.all_tokens(), &tries.content, &state, quoted)?
        }
        _ => {
            let trie = tries.outside(state.gap).0;
            narrowing.descend(trie, trie.root(), &state)?
        }
    }
    Ok(narrowing.has_taken)
}

impl<'a> Narrowing<'_, 'a, '_> {
    fn take(&mut self, token: TokenId) {
        self.has_taken |= allows(self.mask, token);
        forbid(self.mask, token);
    }

    fn verdict_on(&mut self, token: TokenId) -> Result<Verdict> {
        self.judge.after(self.start, self.tables.vocab().bytes(token))
    }

    /// Decides tokens that differ at most in whitespace and in the text of a string that they end.
    fn decide(&mut self, token: TokenId, shared: &mut Option<Verdict>) -> Result<()> {
        let verdict = match *shared {
            Some(verdict) if !verdict.is_close => verdict,
            _ => *shared.insert(self.verdict_on(token)?),
        };
        if !verdict.fits {
            self.take(token);
        }
        Ok(())
    }

    /// Decides the tokens at and below `node`, outside strings. `state` is the one at `node`.
    fn descend(&mut self, trie: &NormalizedTrie, node: &Node, state: &State<'a>) -> Result<()> {
        if let (Mode::String(quoted), Some(content)) = (&state.mode, &node.content) {
            return self.in_string(content.staying(), content, state, quoted);
        }
        let mut shared = None;
        for &token in &trie.tokens[node.tokens.start as usize..node.tokens.end as usize] {
            if allows(self.mask, token) {
                self.decide(token, &mut shared)?;
            }
        }
        if node.children.is_empty() {
            return Ok(());
        }
        let firsts = FirstSet::after(self.judge.reader, state)?;
        for (byte, child) in trie.children(node).filter(|child| firsts.has(child.0)) {
            let Some(next) = self.judge.reader.parse(state, byte)? else { continue };
            if child.digits == 0 || !self.judge.fits_lexeme(&next)? {
                deep(|| self.descend(trie, child, &next))?;
            }
        }
        Ok(())
    }

    /// Decides the tokens that reach `state`, in a string. `staying` has what they go on with.
    fn in_string(
        &mut self,
        staying: Staying,
        content: &StringTokens,
        state: &State<'a>,
        quoted: &OpenString<'a>,
    ) -> Result<()> {
        let (mut on_path, mut named) = (Vec::new(), SmallVec::<[u32; 4]>::new());
        let mut follow = |rest: &[u8]| {
            on_path.extend(staying.trie.tokens(staying.trie.root()));
            on_path.extend(tokens_along(staying.trie, rest));
            named.extend(content.prefix(rest));
        };
        for candidate in quoted.candidates {
            self.judge.reader.each_rest(candidate, quoted, |_| true, &mut follow);
        }
        each_held_rest(state, quoted, &mut follow);

        let texts = self.contenders(content, state, quoted)?;
        let apart =
            (!texts.candidates.is_empty()).then_some(State { mode: Mode::String(texts), ..*state });
        let may_fail = match &apart {
            Some(_) if quoted.has_guest() => true,
            Some(apart) => !quoted.decoder.is_boundary() || !self.judge.fits_lexeme(apart)?,
            None => false,
        };
        if let Some(apart) = apart.filter(|_| may_fail) {
            // A string that the completion makes up must be another if a token begins it here.
            let text = self.judge.made_up(state, &apart)?;
            let quotes = (1..).zip(&text).filter(|&(_, &byte)| byte == b'"');
            for start in quotes.map(|(start, _)| start + quoted.depth as usize).chain([0]) {
                on_path.extend(tokens_along(staying.trie, text.get(start..).unwrap_or_default()));
            }
        }
        // Tokens that have been found to fit stay out of the mask while the groups are judged.
        let mut kept = Vec::new();
        for token in on_path {
            if allows(self.mask, token) {
                self.decide(token, &mut None)?;
                kept.extend(allows(self.mask, token).then_some(token));
                forbid(self.mask, token);
            }
        }
        let mut undecided = (!quoted.decoder.is_boundary()).then(|| self.mask.to_vec());
        if quoted.has_guest() {
            self.stay_with_guest(staying.trie, undecided.as_deref_mut())?;
        } else if may_fail {
            self.stay(staying, state, &texts, undecided.as_deref_mut())?;
        }
        match undecided {
            None => self.leave(content, quoted, &named)?,
            // The tries begin between characters, so from within one each closing token is read.
            Some(rest) => allowed(&rest).try_for_each(|token| self.decide(token, &mut None))?,
        }
        kept.into_iter().for_each(|token| allow(self.mask, token));
        Ok(())
    }

    /// `quoted` as it is after a token that follows no word. A candidate that needs so many more
    /// characters that no completion would take it is left out, since its count would make each
    /// length of token a group.
    fn contenders(
        &mut self,
        content: &StringTokens,
        state: &State<'a>,
        quoted: &OpenString<'a>,
    ) -> Result<OpenString<'a>> {
        let Judge { reader, .. } = &mut self.judge;
        let only = |keeps: &dyn Fn(&TextRun) -> bool| {
            let texts = quoted.candidates.iter().filter(|it| it.text.as_ref().is_some_and(keeps));
            let texts: SmallVec<[_; 2]> =
                texts.map(|&candidate| Candidate { words: List::default(), ..candidate }).collect();
            OpenString { candidates: reader.arena.alloc_slice_copy(&texts), seen: None, ..*quoted }
        };
        let (all, reach) = (only(&|_| true), self.tables.vocab().longest_chars());
        let runs = || all.candidates.iter().filter_map(|candidate| candidate.text);
        let Some(least) = runs().map(|run| run.cursor.min).filter(|&min| min > reach).min() else {
            return Ok(all);
        };
        let short = only(&|run| run.cursor.min <= reach);
        if short.candidates.is_empty() || !quoted.decoder.is_boundary() || quoted.has_guest() {
            return Ok(all);
        }
        let bound = reader.bound(&State { mode: Mode::String(short), ..*state })?;
        let with_plain = matches!(self.start.mode, Mode::String(_));
        let [of_all, of_short] = [all, short].map(|texts| {
            let runs = texts.candidates.iter().filter_map(|candidate| candidate.text);
            let runs = runs.map(|run| (reader.scanner(&run), run.cursor));
            self.tables.staying_in_any(content, with_plain, runs)
        });
        let is_outdone = !bound.unsure && bound.tokens < u64::from(least - reach);
        Ok(if is_outdone && of_all == of_short { short } else { all })
    }

    /// Decides the tokens that stay in the string with only its automata, and takes them from
    /// `undecided`.
    fn stay(
        &mut self,
        staying: Staying,
        state: &State<'a>,
        quoted: &OpenString<'a>,
        mut undecided: Option<&mut [u32]>,
    ) -> Result<()> {
        let ends = {
            let texts = quoted.candidates.iter().filter_map(|candidate| candidate.text);
            let runs = texts.map(|text| (self.judge.reader.scanner(&text), text.cursor));
            self.tables.ends(staying, &runs.collect::<SmallVec<[_; 2]>>(), quoted.decoder)?
        };
        // Where the same follows every ending, their prices alone tell them apart.
        let goes_by_price = !self.judge.minds_text(state)?;
        let mut last = None;
        for group in &ends.groups {
            if let Some(undecided) = &mut undecided {
                group.tokens.remove_from(undecided);
            }
            let price = group.price.filter(|_| goes_by_price);
            if last.is_some_and(|(_, fits)| fits) {
                continue;
            }
            let Some(token) = group.tokens.first_in(self.mask) else { continue };
            let fits = match last {
                Some((known, fits)) if Some(known) == price => fits,
                _ => self.verdict_on(token)?.fits,
            };
            last = price.map(|price| (price, fits));
            if !fits {
                self.has_taken = true;
                group.tokens.remove_from(self.mask);
            }
        }
        Ok(())
    }

    /// Like [`Self::stay`], where a guest reads the string.
    #[cold]
    fn stay_with_guest(&mut self, staying: &Trie, undecided: Option<&mut [u32]>) -> Result<()> {
        if !matches!(self.start.mode, Mode::String(_)) {
            for &token in staying.below(staying.root()) {
                if allows(self.mask, token) {
                    self.decide(token, &mut None)?;
                }
            }
            return Ok(());
        }
        let (mut all, Judge { reader, spare, .. }) = (self.mask.to_vec(), &mut self.judge);
        let doubtful = reader.sort_for_guest(
            self.tables,
            &self.start,
            *spare,
            undecided.unwrap_or(&mut all),
        )?;
        for (word, dear) in self.mask.iter_mut().zip(doubtful.too_dear) {
            self.has_taken |= *word & dear != 0;
            *word &= !dear;
        }
        for group in doubtful.groups {
            if !self.verdict_on(group[0])?.fits {
                group.into_iter().for_each(|token| self.take(token));
            }
        }
        Ok(())
    }

    /// Decides the tokens that end the string. The `named` prefixes finish a word.
    fn leave(&mut self, content: &StringTokens, quoted: &OpenString, named: &[u32]) -> Result<()> {
        let mut ending = SmallVec::<[_; 2]>::new();
        let texts = || quoted.candidates.iter().filter_map(|candidate| candidate.text);
        for text in texts().filter(|_| texts().nth(1).is_some()) {
            let scanner = self.judge.reader.scanner(&text);
            ending.push(content.prefixes_ending(scanner, text.cursor));
        }
        // No automaton says which prefixes end a guest's string.
        let is_known = ending.is_empty() || !quoted.has_guest();
        let are_alike = |a, b| {
            a == b
                || is_known
                    && !named.contains(&a)
                    && !named.contains(&b)
                    && ending.iter().all(|set| set.contains(a) == set.contains(b))
        };
        let mut verdicts = SmallVec::<[(u32, Option<Verdict>); 4]>::new();
        for tokens in content.suffixes.by_node() {
            verdicts.clear();
            for (token, prefix) in tokens {
                if allows(self.mask, token) {
                    let known = verdicts.iter().position(|known| are_alike(known.0, prefix));
                    let at = known.unwrap_or(verdicts.len());
                    verdicts.extend(known.is_none().then_some((prefix, None)));
                    self.decide(token, &mut verdicts[at].1)?;
                }
            }
        }
        Ok(())
    }
}
