//! The part of a mask that lies in a string, one candidate at a time.

use std::borrow::Cow;

use tokensieve_limits::meter;
use tokensieve_solver::List;
use tokensieve_vocab::{NodeId, allow};

use super::normalized::{Node, NormalizedTrie, StringTokens};
use super::string_masks::StringMask;
use super::tables::Tries;
use super::{Selection, Walk, tokens_along};
use crate::Result;
use crate::read::{Candidate, OpenString, State};

impl<'a, const BOUNDS: bool> Walk<'_, 'a, '_, BOUNDS> {
    /// Overwrites the mask from a state in a string.
    pub(super) fn fill_in_string(
        &mut self,
        tries: &Tries,
        state: &State<'a>,
        quoted: &OpenString<'a>,
    ) -> Result<()> {
        self.see(state)?;
        let (tables, trie) = (self.tables, self.tables.vocab().trie());
        let (mut blank, mut takes_all) = (true, false);
        for candidate in quoted.candidates {
            let Some(text) = &candidate.text else { continue };
            if !blank {
                meter::charge(64 + self.mask.len() / 16)?;
            }
            if text.guest.is_some() {
                if std::mem::take(&mut blank) {
                    self.mask.fill(0);
                }
                self.follow_guest(&tries.content, true, state, quoted, candidate)?;
                continue;
            }
            let (scanner, free) =
                (self.reader.scanner(text), self.reader.solver.text(text.id).free);
            takes_all |= free && self.reader.solver.text(text.id).endless;
            let (between, within);
            let inside: &StringMask = if quoted.decoder.is_boundary() {
                between = tables.string_mask(&tries.content, true, scanner, free, text.cursor);
                &between
            } else {
                within = tables.string_mask_in_char(scanner, text.cursor, quoted.decoder);
                &within
            };
            match std::mem::take(&mut blank) {
                true => inside.tokens.write_to(self.mask),
                false => inside.tokens.add_to(self.mask),
            }
            inside.closing.iter().for_each(|&token| allow(self.mask, token));
            self.to_recheck.extend_from_slice(&inside.closing);
            if self.reader.may_run_out(candidate, quoted) {
                let recheck = |rest: &[u8]| self.to_recheck.extend(tokens_along(trie, rest));
                self.reader.each_rest(candidate, quoted, |_| true, recheck);
            }
            self.leave_text(&tries.content, inside, state, quoted, candidate)?;
        }
        if blank {
            self.mask.fill(0);
        }
        for candidate in quoted.candidates.iter().filter(|candidate| candidate.text.is_none()) {
            if quoted.candidates.len() > 1 {
                meter::charge(16 + 4 * candidate.words.len())?;
            }
            if !takes_all {
                self.spell_words(trie.root(), candidate.words, quoted.depth)?;
            }
            if quoted.decoder.is_boundary() {
                self.follow_words(
                    &tries.closing,
                    tries.closing.root(),
                    state,
                    quoted,
                    *candidate,
                    0,
                )?;
            } else {
                self.leave_words_within_char(quoted, candidate);
            }
        }
        Ok(())
    }

    /// Allows the tokens below `node`, where a string has just begun.
    pub(super) fn enter_string(
        &mut self,
        trie: &NormalizedTrie,
        node: &Node,
        content: &StringTokens,
        state: &State<'a>,
        quoted: &OpenString<'a>,
    ) -> Result<()> {
        for candidate in quoted.candidates {
            if quoted.candidates.len() > 1 {
                meter::charge(64 + candidate.words.len())?;
            }
            let Some(text) = &candidate.text else {
                self.follow_words(trie, node, state, quoted, *candidate, 0)?;
                continue;
            };
            if text.guest.is_some() {
                self.follow_guest(content, false, state, quoted, candidate)?;
                continue;
            }
            let (scanner, free) =
                (self.reader.scanner(text), self.reader.solver.text(text.id).free);
            let inside = self.tables.string_mask(content, false, scanner, free, text.cursor);
            inside.tokens.add_to(self.mask);
            if self.reader.may_run_out(candidate, quoted) {
                self.reader.each_rest(
                    candidate,
                    quoted,
                    |_| true,
                    |rest| {
                        let path = rest.iter().scan(node, |at, &byte| {
                            trie.child(at, byte).inspect(|&next| *at = next)
                        });
                        let indices = path.flat_map(|node| node.tokens.clone());
                        self.to_recheck.extend(indices.map(|index| trie.tokens[index as usize]));
                    },
                );
            }
            self.leave_text(content, &inside, state, quoted, candidate)?;
        }
        Ok(())
    }

    /// Allows the tokens that end the string by a candidate with an automaton.
    pub(super) fn leave_text(
        &mut self,
        content: &StringTokens,
        inside: &StringMask,
        state: &State<'a>,
        quoted: &OpenString<'a>,
        candidate: &Candidate,
    ) -> Result<()> {
        if inside.prefixes.is_empty() {
            return Ok(());
        }
        let (mut prefixes, mut has_all) =
            (Cow::Borrowed(&inside.prefixes), inside.has_all_prefixes);
        self.reader.each_rest(
            candidate,
            quoted,
            |byte| content.prefixes.child(content.prefixes.root(), byte).is_some(),
            |rest| {
                if let Some(prefix) = content.prefix(rest) {
                    prefixes.to_mut().remove(prefix);
                    has_all = false;
                }
            },
        );
        let skips_text = state.skips_text || quoted.is_key || state.frame.records;
        if skips_text {
            // One string more or less cannot use up an endless set, so a bare comma is safe there.
            let endless =
                candidate.text.is_some_and(|text| self.reader.solver.text(text.id).endless);
            let all = !endless || state.frame.items_matter;
            let commas = content.commas.iter().filter(|&&(_, goes_on)| goes_on || all);
            self.to_recheck.extend(commas.map(|&(token, _)| token));
        }
        let Some(after) =
            self.reader.end_string(State { skips_text, ..*state }, quoted, &[*candidate])?
        else {
            return Ok(());
        };
        let suffixes =
            Selection { trie: &content.suffixes, prefixes: (!has_all).then_some(&prefixes) };
        self.follow_quote(suffixes, state.frame, quoted.is_key, &after)
    }

    /// Allows the tokens below `node` that stay within one of `words`, which agree up to `depth`.
    fn spell_words(&mut self, mut node: NodeId, mut words: List, mut depth: u32) -> Result<()> {
        let trie = self.tables.vocab().trie();
        while !words.is_empty() {
            if let [only] = self.reader.solver.entries(words) {
                for &byte in &self.reader.solver.spelling(only.word)[depth as usize..] {
                    let Some(child) = trie.child(node, byte) else { break };
                    trie.tokens(child).iter().for_each(|&token| allow(self.mask, token));
                    node = child;
                }
                break;
            }
            let byte = self.reader.first_byte(words, depth);
            let (alike, later) = self.reader.split_after(words, depth, byte);
            words = later;
            let Some(child) = byte.and_then(|byte| trie.child(node, byte)) else { continue };
            trie.tokens(child).iter().for_each(|&token| allow(self.mask, token));
            if later.is_empty() {
                (node, words, depth) = (child, alike, depth + 1);
            } else {
                self.deeper(|walk| walk.spell_words(child, alike, depth + 1))?;
            }
        }
        Ok(())
    }

    /// Allows the tokens below `node` that go on with a candidate's words, from `ahead` bytes on.
    fn follow_words(
        &mut self,
        trie: &NormalizedTrie,
        node: &Node,
        state: &State<'a>,
        quoted: &OpenString<'a>,
        candidate: Candidate,
        ahead: u32,
    ) -> Result<()> {
        let (among, depth) = (Selection { trie, prefixes: None }, quoted.depth + ahead);
        let mut words = candidate.words;
        while !words.is_empty() {
            let byte = self.reader.first_byte(words, depth);
            let alike;
            (alike, words) = self.reader.split_after(words, depth, byte);
            let Some(child) = trie.child(node, byte.unwrap_or(b'"')) else { continue };
            let candidate = Candidate { words: alike, ..candidate };
            if byte.is_some() {
                self.allow(among, child.tokens.clone());
                self.deeper(|walk| {
                    walk.follow_words(trie, child, state, quoted, candidate, ahead + 1)
                })?;
                continue;
            }
            let mut at_quote = *state;
            if state.frame.records {
                let spelling =
                    self.reader.solver.spelling(self.reader.solver.entries(alike)[0].word);
                let rest = spelling[quoted.depth as usize..].iter().chain(b"\"");
                rest.for_each(|&byte| at_quote.record(byte, self.reader.arena));
            }
            if let Some(after) = self.reader.end_string(at_quote, quoted, &[candidate])? {
                self.deeper(|walk| walk.descend(among, child, &after))?;
            }
        }
        Ok(())
    }

    /// The tries begin between characters, so from within one each closing token is read in full.
    fn leave_words_within_char(&mut self, quoted: &OpenString<'a>, candidate: &Candidate) {
        let trie = self.tables.vocab().trie();
        self.reader.each_rest(
            candidate,
            quoted,
            |_| true,
            |rest| {
                if let Some(quote) =
                    trie.descend(trie.root(), rest).and_then(|node| trie.child(node, b'"'))
                {
                    trie.below(quote).iter().for_each(|&token| allow(self.mask, token));
                    self.to_recheck.extend_from_slice(trie.below(quote));
                }
            },
        );
    }
}
