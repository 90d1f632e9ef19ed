//! The part of a mask that lies in a string, strand by strand.

use std::borrow::Cow;

use tokensieve_limits::meter;
use tokensieve_solver::List;
use tokensieve_vocab::{NodeId, TokenId, allow};

use super::inside::Inside;
use super::sketch::{Content, Node, Sketch};
use super::tables::Sketches;
use super::{Observer, Part, Walk, tokens_along};
use crate::Result;
use crate::read::{Quoted, State, Strand};

impl<'a, O: Observer> Walk<'_, 'a, '_, O> {
    /// Overwrites the mask from a state in a string.
    pub(super) fn fill_in_string(
        &mut self,
        sketches: &Sketches,
        state: &State<'a>,
        quoted: &Quoted<'a>,
    ) -> Result<()> {
        self.observer.see(self.reader, state)?;
        let (tables, trie) = (self.tables, self.tables.vocab().trie());
        let (mut blank, mut takes_all) = (true, false);
        for strand in quoted.strands {
            let Some(text) = &strand.text else { continue };
            if !blank {
                meter::charge(64 + self.mask.len() / 16)?;
            }
            let (scanner, free) =
                (self.reader.scanner(text), self.reader.solver.text(text.id).free);
            takes_all |= free && self.reader.solver.text(text.id).endless;
            let (between, within);
            let inside: &Inside = if quoted.decoder.is_boundary() {
                between = tables.inside(&sketches.content, true, scanner, free, text.cursor);
                &between
            } else {
                within = tables.inside_char(scanner, text.cursor, quoted.decoder);
                &within
            };
            match std::mem::take(&mut blank) {
                true => inside.tokens.write_to(self.mask),
                false => inside.tokens.add_to(self.mask),
            }
            inside.closing.iter().for_each(|&token| allow(self.mask, token));
            self.suspects.extend_from_slice(&inside.closing);
            if self.reader.may_run_out(strand, quoted) {
                let suspect = |rest: &[u8]| self.suspects.extend(tokens_along(trie, rest));
                self.reader.each_rest(strand, quoted, |_| true, suspect);
            }
            self.leave_text(&sketches.content, inside, state, quoted, strand)?;
        }
        if blank {
            self.mask.fill(0);
        }
        for strand in quoted.strands.iter().filter(|strand| strand.text.is_none()) {
            if quoted.strands.len() > 1 {
                meter::charge(16 + 4 * strand.words.len())?;
            }
            if !takes_all {
                self.spell_words(trie.root(), strand.words, quoted.depth)?;
            }
            if quoted.decoder.is_boundary() {
                self.follow_words(
                    &sketches.closing,
                    sketches.closing.root(),
                    state,
                    quoted,
                    *strand,
                    0,
                )?;
            } else {
                self.leave_words_within_char(quoted, strand);
            }
        }
        Ok(())
    }

    /// Allows the tokens below `node`, where a string has just begun.
    pub(super) fn enter_string(
        &mut self,
        sketch: &Sketch,
        node: &Node,
        content: &Content,
        state: &State<'a>,
        quoted: &Quoted<'a>,
    ) -> Result<()> {
        for strand in quoted.strands {
            if quoted.strands.len() > 1 {
                meter::charge(64 + strand.words.len())?;
            }
            let Some(text) = &strand.text else {
                self.follow_words(sketch, node, state, quoted, *strand, 0)?;
                continue;
            };
            let (scanner, free) =
                (self.reader.scanner(text), self.reader.solver.text(text.id).free);
            let inside = self.tables.inside(content, false, scanner, free, text.cursor);
            inside.tokens.add_to(self.mask);
            if self.reader.may_run_out(strand, quoted) {
                self.reader.each_rest(
                    strand,
                    quoted,
                    |_| true,
                    |rest| {
                        let path = rest.iter().scan(node, |at, &byte| {
                            sketch.child(at, byte).inspect(|&next| *at = next)
                        });
                        let indices = path.flat_map(|node| node.tokens.clone());
                        self.suspects.extend(indices.map(|index| sketch.tokens[index as usize]));
                    },
                );
            }
            self.leave_text(content, &inside, state, quoted, strand)?;
        }
        Ok(())
    }

    /// Allows the tokens that end the string by a strand with an automaton.
    fn leave_text(
        &mut self,
        content: &Content,
        inside: &Inside,
        state: &State<'a>,
        quoted: &Quoted<'a>,
        strand: &Strand,
    ) -> Result<()> {
        if inside.heads.is_empty() {
            return Ok(());
        }
        let (mut heads, mut has_all) = (Cow::Borrowed(&inside.heads), inside.has_all_heads);
        self.reader.each_rest(
            strand,
            quoted,
            |byte| content.heads.child(content.heads.root(), byte).is_some(),
            |rest| {
                let node = content.heads.descend(content.heads.root(), rest);
                if let Some(&[TokenId(head)]) = node.map(|node| content.heads.tokens(node)) {
                    heads.to_mut().remove(head);
                    has_all = false;
                }
            },
        );
        let vague = state.vague || quoted.is_key || state.frame.records;
        if vague {
            // One string more or less cannot use up an endless set, so a bare comma is safe there.
            let endless = strand.text.is_some_and(|text| self.reader.solver.text(text.id).endless);
            let all = !endless || state.frame.delicate;
            let commas = content.commas.iter().filter(|&&(_, goes_on)| goes_on || all);
            self.suspects.extend(commas.map(|&(token, _)| token));
        }
        let Some(after) = self.reader.end_string(State { vague, ..*state }, quoted, &[*strand])?
        else {
            return Ok(());
        };
        let tails = Part { sketch: &content.tails, heads: (!has_all).then_some(&heads) };
        self.follow_quote(tails, state.frame, quoted.is_key, &after)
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

    /// Allows the tokens below `node` that go on with a strand's words, `ahead` bytes past `state`.
    fn follow_words(
        &mut self,
        sketch: &Sketch,
        node: &Node,
        state: &State<'a>,
        quoted: &Quoted<'a>,
        strand: Strand,
        ahead: u32,
    ) -> Result<()> {
        let (part, depth) = (Part { sketch, heads: None }, quoted.depth + ahead);
        let mut words = strand.words;
        while !words.is_empty() {
            let byte = self.reader.first_byte(words, depth);
            let alike;
            (alike, words) = self.reader.split_after(words, depth, byte);
            let Some(child) = sketch.child(node, byte.unwrap_or(b'"')) else { continue };
            let strand = Strand { words: alike, ..strand };
            if byte.is_some() {
                self.allow(part, child.tokens.clone());
                self.deeper(|walk| {
                    walk.follow_words(sketch, child, state, quoted, strand, ahead + 1)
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
            if let Some(after) = self.reader.end_string(at_quote, quoted, &[strand])? {
                self.deeper(|walk| walk.descend(part, child, &after))?;
            }
        }
        Ok(())
    }

    /// Sketches begin between characters, so from within one each closing token is read in full.
    fn leave_words_within_char(&mut self, quoted: &Quoted<'a>, strand: &Strand) {
        let trie = self.tables.vocab().trie();
        self.reader.each_rest(
            strand,
            quoted,
            |_| true,
            |rest| {
                if let Some(quote) =
                    trie.descend(trie.root(), rest).and_then(|node| trie.child(node, b'"'))
                {
                    trie.below(quote).iter().for_each(|&token| allow(self.mask, token));
                    self.suspects.extend_from_slice(trie.below(quote));
                }
            },
        );
    }
}
