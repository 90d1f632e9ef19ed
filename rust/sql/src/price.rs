//! The tokens that complete a text by following advice.
//!
//! A made-up name may have to be written again, as an alias. So a state is priced once with a
//! stand-in for that name, and the price says how many *copies* of it there are.
//!
//! In a JSON string, a text's price is that of its spelling there, with the escapes.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tokensieve_json::Guest;
use tokensieve_limits::meter;
use tokensieve_vocab::TokenId;

use crate::catalog::FILLER;
use crate::lex::{Lexeme, Numeral, Point};
use crate::menu::{Words, any_name};
use crate::names::{Name, Term};
use crate::parse::{Goal, Quote, Reader, StateId, Token};
use crate::runs::{Size, UNSPELT, rest_of};
use crate::scope::Clause;
use crate::{Result, SqlTables};

/// What a completion takes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Price {
    pub tokens: u64,
    pub copies: u64,
    /// Its first lexeme, and whether a space is counted before that.
    first: Option<(Token, bool)>,
    /// The state after that lexeme.
    next: Option<StateId>,
}

/// So many words of a list are tried as the rest of one prefix.
const MOST_WORDS: usize = 128;

const NEVER: Price = Price { tokens: UNSPELT, copies: 0, first: None, next: None };

/// The tokens of a text as it stands, and its price.
struct Spelt {
    tokens: Vec<TokenId>,
    price: u64,
}

/// A way to finish the lexeme under way.
enum Ending {
    /// As it is, or with these bytes.
    Text(&'static [u8]),
    /// As this word, and with these bytes.
    Word(Name, &'static [u8]),
    Symbol(Term),
    /// As a name unlike any other.
    MadeUp,
}

/// A reader with a vocabulary.
pub(crate) struct Pricer {
    pub reader: Reader,
    pub tables: Arc<SqlTables>,
    /// Whether the vocabulary has a token for each byte.
    pub spells_all: bool,
    is_in_string: bool,
    /// The price of each byte, written alone.
    bytes: [u64; 256],
    /// The price of each copy of the stand-in that a mask's walk has put for a name.
    pub copy_price: u64,
    /// With less of a step's work left, a mask's walk prices no new word of a long list, and with none
    /// left no new word at all.
    pub reserve: u64,
    /// By state, for plain advice and for natural. The inner None is that the advice fails.
    prices: Vec<[Option<Option<Price>>; 2]>,
    lexemes: FxHashMap<(Token, bool), Option<Spelt>>,
    /// Those of a word after one of its prefixes.
    rests: FxHashMap<(Name, Name, Quote), u64>,
    /// By name, the price of its bytes, each written alone.
    weights: Vec<u64>,
    fillers: FxHashMap<StateId, usize>,
}

impl Pricer {
    pub fn new(reader: Reader, tables: Arc<SqlTables>) -> Self {
        let is_in_string = tables.counts_escapes();
        let (prices, lexemes, rests, weights, fillers) = Default::default();
        let mut pricer = Self {
            spells_all: tables.spells_all(),
            bytes: std::array::from_fn(|byte| tables.weight(byte as u8)),
            copy_price: 0,
            reserve: 0,
            reader,
            tables,
            is_in_string,
            prices,
            lexemes,
            rests,
            weights,
            fillers,
        };
        for byte in (0..b' ').chain(*b"\"\\").filter(|_| is_in_string) {
            pricer.bytes[usize::from(byte)] = count(pricer.cheapest([vec![byte]]).as_ref());
        }
        pricer
    }

    pub fn memory(&self) -> usize {
        let memos = self.lexemes.len() + self.rests.len() + self.fillers.len();
        self.reader.memory() + size_of_val(&*self.prices) + size_of_val(&*self.weights) + 64 * memos
    }

    /// The price from a lexeme's end, and whether it is that of natural advice.
    #[inline]
    fn best(&mut self, id: StateId) -> (Price, bool) {
        match self.follow(id, true).filter(|price| price.tokens < UNSPELT) {
            Some(price) => (price, true),
            None => (self.follow(id, false).unwrap_or(NEVER), false),
        }
    }

    #[inline]
    pub fn after(&mut self, id: StateId) -> u64 {
        let price = self.best(id).0;
        price.tokens + price.copies * self.copy_price
    }

    fn follow(&mut self, mut id: StateId, is_natural: bool) -> Option<Price> {
        let (mut path, kind) = (SmallVec::<[_; 8]>::new(), usize::from(is_natural));
        let mut price = loop {
            if let Some(known) = self.prices.get(id.0 as usize).and_then(|known| known[kind]) {
                break known;
            } else if self.reader.top(id).is_none() {
                break Some(Price::default());
            }
            let advice = self.reader.advise(id, is_natural);
            path.push((id, advice));
            let Some((_, next)) = advice else { break None };
            id = next;
        };
        if !path.is_empty() {
            self.prices.resize(self.reader.states.len(), [None; 2]);
        }
        for (id, advice) in path.into_iter().rev() {
            if let (Some(price), Some((Some(token), next))) = (&mut price, advice) {
                let is_spaced = self.reader.is_spaced(id, token);
                match token {
                    Token::Name(Name::ANY_WORD | Name::ANY_TEXT, _) => price.copies += 1,
                    _ => price.tokens += self.lexeme(token, is_spaced),
                }
                (price.first, price.next) = (Some((token, is_spaced)), Some(next));
            }
            self.prices[id.0 as usize][kind] = Some(price);
        }
        price
    }

    fn lexeme(&mut self, token: Token, is_spaced: bool) -> u64 {
        count(self.spelt(token, is_spaced))
    }

    fn spelt(&mut self, token: Token, is_spaced: bool) -> Option<&Spelt> {
        if !self.lexemes.contains_key(&(token, is_spaced)) {
            self.lexemes.insert((token, is_spaced), self.spell(token, is_spaced));
        }
        self.lexemes[&(token, is_spaced)].as_ref()
    }

    /// The price of `name` as an alias.
    pub fn copy_of(&mut self, name: Name) -> u64 {
        let quote = if self.reader.scopes.names.is_bare(name) { Quote::Bare } else { Quote::Back };
        self.lexeme(Token::Name(name, quote), true)
    }

    fn spell(&self, token: Token, is_spaced: bool) -> Option<Spelt> {
        let space = if is_spaced { " " } else { "" };
        self.cheapest(
            self.reader
                .spellings(token)
                .into_iter()
                .map(|text| format!("{space}{text}").into_bytes()),
        )
    }

    fn cheapest(&self, texts: impl IntoIterator<Item = Vec<u8>>) -> Option<Spelt> {
        let spell = |text: Vec<u8>| {
            meter::spend(16 + 8 * text.len());
            let tokens = self.tables.vocab().fewest_tokens(&text)?;
            let price = match self.is_in_string.then(|| Guest::spelt(&text)) {
                Some(spelt) if spelt != text => self.tables.vocab().fewest_tokens(&spelt)?.len(),
                _ => tokens.len(),
            };
            Some(Spelt { price: price.max(tokens.len()) as u64, tokens })
        };
        texts.into_iter().filter_map(spell).min_by_key(|spelt| spelt.price)
    }

    /// The tokens of `word` after `prefix`, with any closing quote.
    fn spell_rest(&self, prefix: Name, word: Name, quote: Quote) -> Option<Spelt> {
        let lower = self.reader.scopes.names.rest(prefix, word);
        let own = self.reader.catalog.spellings.get(&word).map(String::as_bytes);
        let own = own.map(|text| text[text.len() - lower.len()..].to_vec());
        let upper = self.reader.scopes.names[word].term.map(|_| lower.to_ascii_uppercase());
        let quoted = |text: Vec<u8>| {
            let times = |byte| if quote.closer() == Some(byte) { 2 } else { 1 };
            let doubled = text.into_iter().flat_map(|byte| std::iter::repeat_n(byte, times(byte)));
            doubled.chain(quote.closer()).collect()
        };
        self.cheapest(own.into_iter().chain(upper).chain([lower]).map(quoted))
    }

    fn rest(&mut self, prefix: Name, word: Name, quote: Quote) -> u64 {
        if let Some(&known) = self.rests.get(&(prefix, word, quote)) {
            return known;
        }
        let price = count(self.spell_rest(prefix, word, quote).as_ref());
        self.rests.insert((prefix, word, quote), price);
        price
    }

    fn weigh(&self, bytes: &[u8]) -> u64 {
        bytes.iter().map(|&byte| self.bytes[usize::from(byte)]).sum()
    }

    /// The price from the end of `word`, and the bytes that must still follow it.
    pub fn after_word(
        &mut self,
        id: StateId,
        word: Name,
        quote: Quote,
    ) -> Option<(u64, &'static [u8])> {
        if let Some(next) = self.reader.named(id, word, quote) {
            return Some((self.after(next), b""));
        }
        let is_blob =
            quote == Quote::Bare && self.reader.scopes.names.child(Name::EMPTY, b'x') == Some(word);
        let next = self.reader.next(id, Token::Blob).filter(|_| is_blob)?;
        Some((self.after(next) + self.weigh(b"''"), b"''"))
    }

    /// Returns whether there is work to spare for pricing `word`, which is one of `words`.
    fn may_price(&self, id: StateId, words: &Words, word: Name, quote: Quote) -> bool {
        let least = if words.is_long() { self.reserve } else { self.reserve.min(1) };
        meter::left() >= least || self.reader.has_moved(id, Token::Name(word, quote))
    }

    /// No less than the price of the rest of any of `words`.
    pub fn longest(&self, words: &Words, quote: Quote) -> u64 {
        let heaviest = words.odd_bytes.iter().map(|&byte| self.weigh(&[byte])).fold(1, u64::max);
        match quote.closer() {
            None => words.longest as u64,
            Some(closer) => 2 * heaviest * words.longest as u64 + self.weigh(&[closer]),
        }
    }

    /// The highest price from the end of any of `words`.
    pub fn dearest(&mut self, id: StateId, words: &Words, quote: Quote) -> Result<u64> {
        // In these clauses no operand bears on how the goals below it are finished.
        let scope = &self.reader.scopes[self.reader.states.key(id.0).scope];
        let is_apart = matches!(scope.core.clause, Clause::From | Clause::Where);
        let (kin, mut most) = (if is_apart { self.reader.kin(id) } else { id }, 0);
        for &word in &words.samples {
            meter::charge(8)?;
            if !self.may_price(kin, words, word, quote) {
                return Ok(UNSPELT);
            }
            most = self.after_word(kin, word, quote).map_or(UNSPELT, |it| it.0).max(most);
        }
        Ok((most + self.after(id)).saturating_sub(self.after(kin)))
    }

    /// What makes any name unlike those that `id` knows, with any closing quote.
    fn filler(&mut self, id: StateId, quote: Quote) -> Vec<u8> {
        let Reader { scopes, states, catalog, .. } = &self.reader;
        let count = *self.fillers.entry(id).or_insert_with(|| {
            let names = scopes.mentions(states.key(id.0).scope).into_iter();
            names.map(|name| scopes.names.trailing(name, FILLER)).fold(catalog.fillers, usize::max)
                + 1
        });
        let space = quote.closer().map(|_| b' ');
        space.into_iter().chain(std::iter::repeat_n(FILLER, count)).chain(quote.closer()).collect()
    }

    /// If any name may come: the price of finishing one after `prefix`, and how many more times
    /// each of its bytes is written.
    pub fn made_up(&mut self, id: StateId, prefix: Name, quote: Quote) -> Option<(u64, u64)> {
        let next = self.reader.next(id, any_name(quote))?;
        let (Price { tokens, copies, .. }, filler) = (self.best(next).0, self.filler(id, quote));
        let (filler, names) = (self.weigh(&filler), &self.reader.scopes.names);
        if copies == 0 {
            return Some((tokens + filler, 0));
        }
        for name in (self.weights.len() as u32..=prefix.0).map(Name) {
            let own =
                || self.weights[names[name].parent.0 as usize] + self.weigh(&[names[name].byte]);
            self.weights.push(if name > Name::STAR { own() } else { 0 });
        }
        // In quotes, any byte may be one that is doubled.
        let (times, around) = match quote {
            Quote::Bare => (copies, self.weigh(b" ")),
            _ => (2 * copies, self.weigh(b" ") + 2 * self.weigh(b"`").min(self.weigh(b"\""))),
        };
        let copy = times.saturating_mul((self.weights[prefix.0 as usize] + filler).min(UNSPELT));
        Some((tokens + filler + copy + copies * around, times))
    }

    /// The price of the cheapest completion, or of any that takes no more than `enough`.
    pub fn price(&mut self, point: Point, enough: u64) -> u64 {
        self.ending(point, enough).0
    }

    fn ending(&mut self, point: Point, enough: u64) -> (u64, Ending) {
        let id = point.state;
        let text: &[u8] = match point.lexeme {
            Lexeme::Name(prefix, quote) => return self.name_ending(point, prefix, quote, enough),
            Lexeme::Symbol(symbol) => return self.symbol_ending(id, symbol),
            Lexeme::None => return (self.close_after(id), Ending::Text(b"")),
            Lexeme::Quoted(name, quote) if self.reader.finish(point).is_none() => {
                let doubled = self.doubled(point, name, quote);
                return (
                    self.price(doubled, enough) + self.weigh(quote.closer().as_slice()),
                    Ending::Text(b""),
                );
            }
            Lexeme::String | Lexeme::Blob { is_odd: false } => b"'",
            Lexeme::Blob { is_odd: true } => b"0'",
            Lexeme::Number(Numeral::Mark | Numeral::Sign | Numeral::Hex { digits: 0, .. }) => b"1",
            _ => b"",
        };
        let whole = Point { partial: Default::default(), ..point };
        let next = text.iter().try_fold(whole, |point, &byte| self.reader.step(point, byte));
        let rest =
            next.and_then(|next| self.reader.finish(next)).map_or(UNSPELT, |it| self.after(it));
        (self.tables.missing(point.partial) + self.weigh(text) + rest, Ending::Text(text))
    }

    fn doubled(&mut self, point: Point, name: Name, quote: Quote) -> Point {
        let name = self.reader.scopes.names.extend(name, quote.closer().as_slice());
        point.with(Lexeme::Name(name, quote))
    }

    /// The price after a blank or a symbol, where the next lexeme needs no space.
    fn close_after(&mut self, id: StateId) -> u64 {
        let (price, first) = (self.after(id), self.best(id).0.first);
        match first {
            Some((Token::Name(Name::ANY_WORD | Name::ANY_TEXT, _), _) | (_, false)) | None => price,
            Some((token, true)) => {
                price.min(price - self.lexeme(token, true) + self.lexeme(token, false))
            }
        }
    }

    fn symbol_ending(&mut self, id: StateId, symbol: Name) -> (u64, Ending) {
        let mut best = (u64::MAX, Ending::Text(b"1"));
        let begun = self.reader.scopes.names.prefixes(symbol).count();
        for &term in self.reader.symbols(symbol) {
            let Some(next) = self.reader.next(id, Token::Term(term)) else { continue };
            let price = self.weigh(&term.text().as_bytes()[begun..]) + self.close_after(next);
            if price < best.0 {
                best = (price, Ending::Symbol(term));
            }
        }
        // Then it is a number's dot.
        if best.0 == u64::MAX {
            best.0 = self.weigh(b"1")
                + self.reader.next(id, Token::Real).map_or(UNSPELT, |it| self.after(it));
        }
        best
    }

    fn name_ending(
        &mut self,
        point: Point,
        prefix: Name,
        quote: Quote,
        enough: u64,
    ) -> (u64, Ending) {
        let (id, missing) = (point.state, self.tables.missing(point.partial));
        let is_any = quote != Quote::Bare || self.reader.scopes.names[prefix].is_word;
        let made_up = self.made_up(id, prefix, quote).filter(|_| is_any);
        let price = |(price, copies): (u64, u64)| price + Size { bytes: 0, missing }.price(copies);
        let mut best = (made_up.map_or(UNSPELT, price), Ending::MadeUp);
        if best.0 <= enough {
            return best;
        }
        for list in self.reader.menu(id, quote) {
            let words = self.reader.menus[list].clone();
            for word in words.below(prefix).take(MOST_WORDS) {
                meter::spend(8);
                if !self.may_price(id, &words, word, quote) {
                    break;
                }
                let Some((after, text)) = self.after_word(id, word, quote) else { continue };
                let price =
                    if after < best.0 { after + self.rest(prefix, word, quote) } else { after };
                if price < best.0 {
                    best = (price, Ending::Word(word, text));
                    if price <= enough {
                        return best;
                    }
                }
            }
        }
        best
    }

    /// Tokens that complete `point`, and are no more than its price.
    pub fn closing(&mut self, mut point: Point) -> Result<Option<Vec<TokenId>>> {
        let mut tokens = Vec::new();
        if self.reader.is_complete(point) {
            return Ok(Some(tokens));
        }
        let tables = self.tables.clone();
        let vocab = tables.vocab();
        if let Lexeme::Quoted(name, quote) = point.lexeme
            && self.reader.finish(point).is_none()
        {
            let Some(closer) = vocab.fewest_tokens(quote.closer().as_slice()) else {
                return Ok(None);
            };
            (tokens, point) = (closer, self.doubled(point, name, quote));
        }
        let ending = self.ending(point, 0).1;
        let is_tight = matches!(ending, Ending::Symbol(_)) || point.lexeme == Lexeme::None;
        let own = match (ending, point.lexeme) {
            (Ending::Word(word, text), Lexeme::Name(prefix, quote)) => {
                let rest = self.spell_rest(prefix, word, quote);
                rest.zip(vocab.fewest_tokens(text)).map(|(rest, text)| [rest.tokens, text].concat())
            }
            (Ending::MadeUp, Lexeme::Name(_, quote)) => vocab
                .fewest_tokens(&[rest_of(point.partial), self.filler(point.state, quote)].concat()),
            (Ending::Symbol(term), Lexeme::Symbol(symbol)) => {
                let names = &self.reader.scopes.names;
                vocab.fewest_tokens(&names.rest(symbol, names.of_term(term)))
            }
            (Ending::Text(text), _) => {
                vocab.fewest_tokens(&[&rest_of(point.partial), text].concat())
            }
            _ => None,
        };
        let Some(own) = own else { return Ok(None) };
        let text = Vec::from_iter(own.iter().flat_map(|&token| vocab.bytes(token)).copied());
        let end = self.reader.read(point, &text)?;
        let Some(id) = end.and_then(|end| self.reader.finish(end)) else { return Ok(None) };
        tokens.extend(own);
        Ok(self.write(id, is_tight)?.map(|rest| [tokens, rest].concat()))
    }

    /// The tokens of the advice from `id`. If it `is_tight`, the first needs no space.
    fn write(&mut self, id: StateId, mut is_tight: bool) -> Result<Option<Vec<TokenId>>> {
        let (mut tokens, (mut price, is_natural)) = (Vec::new(), self.best(id));
        if price.tokens >= UNSPELT {
            return Ok(None);
        }
        while let Price { first: Some((token, is_spaced)), next: Some(next), .. } = price {
            meter::charge(8)?;
            let is_shorter = is_tight && self.lexeme(token, false) <= self.lexeme(token, true);
            let spelt = self.spelt(token, is_spaced && !is_shorter);
            tokens.extend(spelt.iter().flat_map(|spelt| &spelt.tokens));
            (price, is_tight) = (self.follow(next, is_natural).unwrap_or_default(), false);
        }
        Ok(Some(tokens))
    }
}

fn count(spelt: Option<&Spelt>) -> u64 {
    spelt.map_or(UNSPELT, |spelt| spelt.price)
}

impl Reader {
    /// Returns whether `token` is written with a space before it, at `id`.
    pub fn is_spaced(&self, id: StateId, token: Token) -> bool {
        match token {
            Token::Term(term) if Term::SYMBOLS.contains(&term) => false,
            Token::Ones(_) => false,
            _ => !matches!(self.top(id), Some((Goal::Member(..) | Goal::InSchema(_), _))),
        }
    }

    /// Ways to write `token`, the most usual first.
    pub fn spellings(&self, token: Token) -> Vec<String> {
        let (name, quote) = match token {
            Token::Term(term) => {
                return vec![term.text().to_owned(), term.text().to_ascii_lowercase()];
            }
            Token::Name(name, quote) => (name, quote),
            Token::Integer(value) => return vec![value.to_string()],
            Token::Ones(count) => return vec![",1".repeat(count.into())],
            Token::Real => return vec!["0.5".to_owned()],
            Token::String => return vec!["''".to_owned()],
            Token::Blob => return vec!["x''".to_owned()],
        };
        let own = self.catalog.spellings.get(&name).cloned();
        let texts = own.into_iter().chain([self.scopes.names.text(name)]);
        let quoted = |text: String| {
            ["`", "\""].map(|it| format!("{it}{}{it}", text.replace(it, &it.repeat(2))))
        };
        if quote == Quote::Bare { texts.collect() } else { texts.flat_map(quoted).collect() }
    }
}
