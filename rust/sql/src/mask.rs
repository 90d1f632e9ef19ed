//! Walks the trie of tokens beside the reader.
//!
//! The tokens that stay within one lexeme are taken as cached sets: a [`Run`], or a list's words
//! below one node. Only those that go on to another lexeme are read, and they are few.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokensieve_limits::{deep, meter};
use tokensieve_vocab::{NodeId, TokenSet, Trie, Utf8, allow};

use crate::Result;
use crate::lex::{Lexeme, Numeral, Point};
use crate::menu::{ListId, Words};
use crate::names::{Name, Names, starts_word};
use crate::parse::Quote;
use crate::price::Pricer;
use crate::runs::{Class, Run, RunKey, UNSPELT};

/// How the tokens below one node fare in the words of one list.
struct Scan {
    inside: TokenSet,
    /// The nodes of those, each with the prefix that it reaches.
    ends: Vec<(NodeId, Name, Utf8)>,
    /// Each byte that leaves a word, with its node and the prefix before it.
    exits: Vec<(u8, NodeId, Name)>,
}

#[derive(Default)]
pub(crate) struct Cache {
    runs: FxHashMap<RunKey, Arc<Run>>,
    /// By copies and by price.
    affordable: FxHashMap<(RunKey, u64, u64), TokenSet>,
    scans: FxHashMap<(ListId, NodeId, Name, Quote), Arc<Scan>>,
    /// Each with an allowance from which on it is whole, if one is known.
    masks: FxHashMap<Point, (TokenSet, u64)>,
    pub bytes: usize,
}

struct Walk<'w> {
    pricer: &'w mut Pricer,
    cache: &'w mut Cache,
    trie: &'w Trie,
    mask: &'w mut [u32],
    /// What a token may leave to be written.
    allowance: Option<u64>,
    /// No less than what any token that was taken leaves.
    dearest: u64,
    is_cut: bool,
}

/// Overwrites `mask` with the tokens that may follow `point` and leave at most `allowance` to be
/// written. Returns whether that left any out. A budget's mask that runs short of work has the tokens
/// that were shown to fit by then.
pub(crate) fn fill(
    pricer: &mut Pricer,
    cache: &mut Cache,
    point: Point,
    allowance: Option<u64>,
    mask: &mut [u32],
) -> Result<bool> {
    if let Some((known, least)) = cache.masks.get(&point)
        && allowance.is_none_or(|allowance| allowance >= *least)
    {
        known.write_to(mask);
        return Ok(false);
    }
    mask.fill(0);
    let tables = pricer.tables.clone();
    let vocab = tables.vocab();
    let mut walk =
        Walk { pricer, cache, trie: vocab.trie(), mask, allowance, dearest: 0, is_cut: false };
    let root = vocab.trie().root();
    let walked = if allowance.is_some_and(|allowance| allowance < UNSPELT - 1) {
        let ration = usize::try_from(meter::left() / 2).unwrap_or(usize::MAX);
        let ran_short = meter::rationed(ration, || {
            walk.pricer.reserve = meter::left() / 2;
            walk.below(point, root).is_err()
        });
        walk.is_cut |= ran_short;
        meter::charge(0)
    } else {
        walk.below(point, root)
    };
    let Walk { dearest, is_cut, .. } = walk;
    (pricer.copy_price, pricer.reserve) = (0, 0);
    walked?;
    if !is_cut {
        let set = TokenSet::from_words(mask.to_vec());
        cache.bytes += 96 + set.memory();
        cache.masks.insert(point, (set, allowance.map_or(u64::MAX, |_| dearest)));
    }
    Ok(is_cut)
}

impl Walk<'_> {
    /// Returns whether a token that leaves `price` is taken.
    fn affords(&mut self, price: u64) -> bool {
        let fits = self.allowance.is_none_or(|allowance| price <= allowance);
        self.is_cut |= !fits;
        self.dearest = self.dearest.max(if fits { price } else { 0 });
        fits
    }

    fn fits(&mut self, point: Point) -> bool {
        let Some(allowance) = self.allowance else { return true };
        let price = self.pricer.price(point, allowance);
        self.affords(price)
    }

    /// Takes the tokens at and below `child`, to which `byte` leads from `point`.
    #[inline]
    fn edge(&mut self, point: Point, byte: u8, child: NodeId) -> Result<()> {
        meter::charge(6)?;
        let Some(next) = self.pricer.reader.step(point, byte) else { return Ok(()) };
        let tokens = self.trie.tokens(child);
        if !tokens.is_empty() && self.fits(next) {
            tokens.iter().for_each(|&token| allow(self.mask, token));
        }
        if self.trie.children(child).len() == 0 { Ok(()) } else { deep(|| self.below(next, child)) }
    }

    /// Takes the tokens below `node`, whose bytes lead to `point`.
    fn below(&mut self, point: Point, node: NodeId) -> Result<()> {
        let class = match point.lexeme {
            Lexeme::Name(prefix, quote) => return self.names(point, prefix, quote, node),
            Lexeme::None => Class::Blanks,
            Lexeme::String => Class::String,
            Lexeme::Number(Numeral::Fraction | Numeral::Exponent) => Class::Digits,
            Lexeme::Number(Numeral::Integer(value))
                if value == self.pricer.reader.greatest_integer(point.state) =>
            {
                Class::Digits
            }
            _ => return self.past(point, node),
        };
        let (key, whole) =
            ((class, node, point.partial), Point { partial: Utf8::default(), ..point });
        let run = self.run(key);
        if !run.inside.is_empty() {
            let price = self.allowance.map_or(0, |allowance| self.pricer.price(whole, allowance));
            self.inside(key, &run, price, 0);
        }
        for exit in &run.exits {
            if exit.has_words {
                self.names(
                    point.with(Lexeme::Name(Name::EMPTY, Quote::Bare)),
                    Name::EMPTY,
                    Quote::Bare,
                    exit.node,
                )?;
            }
            exit.edges.iter().try_for_each(|&(byte, child, _)| self.edge(whole, byte, child))?;
        }
        Ok(())
    }

    /// Like [`Self::below`], for any other lexeme. Words that follow it are not tried one by one.
    fn past(&mut self, point: Point, node: NodeId) -> Result<()> {
        let is_whole =
            matches!(point.lexeme, Lexeme::Symbol(_) | Lexeme::Quoted(..) | Lexeme::StringEnd);
        let mut has_words = false;
        for (byte, child) in self.trie.children(node) {
            match is_whole && starts_word(byte) {
                true => has_words = true,
                false => self.edge(point, byte, child)?,
            }
        }
        match has_words.then(|| self.pricer.reader.finish(point)).flatten() {
            Some(state) => {
                let point = Point::at(state).with(Lexeme::Name(Name::EMPTY, Quote::Bare));
                self.names(point, Name::EMPTY, Quote::Bare, node)
            }
            None => Ok(()),
        }
    }

    fn run(&mut self, key: RunKey) -> Arc<Run> {
        let (tables, bytes) = (&self.pricer.tables, &mut self.cache.bytes);
        let run = self.cache.runs.entry(key).or_insert_with(|| {
            *bytes += 64;
            tables.run(key)
        });
        run.clone()
    }

    /// Takes those inside `run`, which add to `price`. Returns whether that was all of them.
    fn inside(&mut self, key: RunKey, run: &Run, price: u64, copies: u64) -> bool {
        let most = price.saturating_add(run.largest.price(copies));
        if self.affords(most) {
            run.inside.add_to(self.mask);
            return true;
        }
        if let Some(left) = self.allowance.and_then(|allowance| allowance.checked_sub(price)) {
            let (words, bytes) = (self.mask.len(), &mut self.cache.bytes);
            let set = self.cache.affordable.entry((key, copies, left)).or_insert_with(|| {
                let set = run.within(copies, left, words);
                *bytes += 96 + set.memory();
                set
            });
            set.add_to(self.mask);
        }
        false
    }

    /// Like [`Self::below`], within a name. A bare one may not have begun.
    fn names(&mut self, point: Point, prefix: Name, quote: Quote, node: NodeId) -> Result<()> {
        let (id, is_new) = (point.state, (prefix, quote) == (Name::EMPTY, Quote::Bare));
        let is_any =
            is_new || quote != Quote::Bare || self.pricer.reader.scopes.names[prefix].is_word;
        let is_open = is_any && self.pricer.reader.is_open(id, quote);
        if is_open {
            let key =
                (if is_new { Class::NewWord } else { Class::Name(quote) }, node, point.partial);
            let run = self.run(key);
            self.leave_any(point, prefix, quote, &run)?;
            let priced = self.allowance.and_then(|_| self.pricer.made_up(id, prefix, quote));
            let (price, copies) = priced.unwrap_or_default();
            if run.inside.is_empty() || self.inside(key, &run, price, copies) {
                return Ok(());
            }
        }
        for list in self.pricer.reader.menu(id, quote) {
            let words = self.pricer.reader.menus[list].clone();
            if !words.has_prefix(prefix) {
                continue;
            }
            let scan = self.scan(list, &words, (node, prefix, point.partial), quote);
            if !scan.inside.is_empty() {
                self.listed(point, quote, &words, &scan)?;
            }
            for &(byte, child, word) in scan.exits.iter().filter(|_| !is_open) {
                self.edge(Point::at(id).with(Lexeme::Name(word, quote)), byte, child)?;
            }
        }
        Ok(())
    }

    /// Takes the tokens that end a name after `prefix`, where any may come. Most such names are
    /// alike, so one stands in for them, and its states are made once.
    fn leave_any(&mut self, point: Point, prefix: Name, quote: Quote, run: &Run) -> Result<()> {
        let at = |name| Point::at(point.state).with(Lexeme::Name(name, quote));
        for exit in &run.exits {
            let names = &mut self.pricer.reader.scopes.names;
            let name = names.extend(prefix, &exit.head);
            let stand_in =
                names.stand_in(name).filter(|_| names.child(Name::EMPTY, b'x') != Some(name));
            let stand_in =
                stand_in.filter(|&it| self.pricer.reader.named(point.state, it, quote).is_some());
            for &(byte, child, is_nameless) in &exit.edges {
                match stand_in
                    .filter(|_| is_nameless && (quote != Quote::Bare || !b"\"`[".contains(&byte)))
                {
                    Some(stand_in) => {
                        self.pricer.copy_price =
                            self.allowance.map_or(0, |_| self.pricer.copy_of(name));
                        self.edge(at(stand_in), byte, child)?;
                        self.pricer.copy_price = 0;
                    }
                    None => self.edge(at(name), byte, child)?,
                }
            }
        }
        Ok(())
    }

    /// Takes the tokens that stay inside `words`.
    fn listed(&mut self, point: Point, quote: Quote, words: &Words, scan: &Scan) -> Result<()> {
        let Some(allowance) = self.allowance else {
            scan.inside.add_to(self.mask);
            return Ok(());
        };
        // Pricing each prefix is quicker where there are few.
        if words.samples.len() < scan.ends.len() && self.pricer.spells_all {
            let longest = self.pricer.longest(words, quote);
            let most = self.pricer.dearest(point.state, words, quote)? + longest;
            if most <= allowance && self.affords(most) {
                scan.inside.add_to(self.mask);
                return Ok(());
            }
        }
        for &(node, prefix, partial) in &scan.ends {
            meter::charge(8)?;
            if self.fits(Point { lexeme: Lexeme::Name(prefix, quote), partial, ..point }) {
                self.trie.tokens(node).iter().for_each(|&token| allow(self.mask, token));
            }
        }
        Ok(())
    }

    fn scan(
        &mut self,
        list: ListId,
        words: &Words,
        start: (NodeId, Name, Utf8),
        quote: Quote,
    ) -> Arc<Scan> {
        let (names, bytes) = (&self.pricer.reader.scopes.names, &mut self.cache.bytes);
        let scan = self.cache.scans.entry((list, start.0, start.1, quote)).or_insert_with(|| {
            let scan = Scan::new(self.trie, names, words, start, quote);
            *bytes += 192 + scan.inside.memory() + 12 * (scan.ends.len() + scan.exits.len());
            scan.into()
        });
        scan.clone()
    }
}

impl Scan {
    fn new(
        trie: &Trie,
        names: &Names,
        words: &Words,
        start: (NodeId, Name, Utf8),
        quote: Quote,
    ) -> Self {
        let (mut ends, mut exits, mut pending) = (Vec::new(), Vec::new(), vec![start]);
        while let Some((node, prefix, partial)) = pending.pop() {
            meter::spend(8);
            if let Some(closer) = quote.closer() {
                exits.extend(trie.child(node, closer).map(|child| (closer, child, prefix)));
            } else if words.has(prefix) {
                let leaving = trie.children(node).filter(|child| !quote.holds(child.0));
                exits.extend(leaving.map(|(byte, child)| (byte, child, prefix)));
            }
            for &longer in words.children(prefix).iter().filter(|&&it| quote.holds(names[it].byte))
            {
                let (lower, upper) = (names[longer].byte, names[longer].byte.to_ascii_uppercase());
                let partial = partial.read(&[lower], |_| {}).unwrap_or_default();
                let cases = [lower].into_iter().chain((upper != lower).then_some(upper));
                for child in cases.filter_map(|byte| trie.child(node, byte)) {
                    pending.push((child, longer, partial));
                    ends.extend(
                        (!trie.tokens(child).is_empty()).then_some((child, longer, partial)),
                    );
                }
            }
        }
        let inside = TokenSet::from_ids(ends.iter().flat_map(|end| trie.tokens(end.0)).copied());
        Self { inside, ends, exits }
    }
}
