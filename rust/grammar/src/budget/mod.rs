//! Keeps a text within a token budget.
//!
//! A token is allowed if the price of what it leaves to be written fits in the tokens that are left.
//! Where guards may make a price too low, it is confirmed near the limit.

mod confirm;
mod doubt;
mod narrow;
mod prices;
mod search;
mod write;

pub(crate) use prices::Prices;
use prices::UNAFFORDABLE;
use tokensieve_regular::Closing;

use crate::Result;
use crate::compile::plus;
use crate::lex::Kind;
use crate::mask::Masker;
use crate::parse::{At, Point, Thread};

pub(crate) struct Pricer<'p, 'm> {
    pub masker: Masker<'m>,
    pub prices: &'p mut Prices,
}

/// One way to go on from a point.
struct Offer {
    price: u64,
    /// The bytes that finish the character under way, or that start a line.
    first: Vec<u8>,
    /// The point after them, unless it is the same, and one of its threads.
    point: Option<Point>,
    thread: Thread,
}

impl Pricer<'_, '_> {
    /// Returns whether the rest after `point` is priced at no more than `spare`.
    fn fits(&mut self, point: &Point, spare: u64) -> Result<bool> {
        for &thread in &point.threads {
            // A schema has a bound that is far quicker than its price.
            let At::Json(value) = thread.at else { continue };
            let list = self.list(thread.blocks)?;
            if let Some(left) = spare.checked_sub(self.of_stack(list, thread.stack)?)
                && let Some((index, value)) = self.masker.parser.value(point, value)?
                && index.is_roomy(&value, left as u32)?
            {
                return Ok(true);
            }
        }
        let offers = self.offers(point, spare)?;
        Ok(offers.iter().any(|offer| offer.price <= spare)
            || self.masker.parser.is_complete(point)?)
    }

    /// The threads of `point` with their prices, or enough of them to have one within `enough`.
    fn offers(&mut self, point: &Point, enough: u64) -> Result<Vec<Offer>> {
        let mut offers = Vec::new();
        for &thread in &point.threads {
            if let Some(starts) = self.masker.parser.line_starts(thread)? {
                for (columns, start) in starts.into_iter().filter(|_| point.partial.is_boundary()) {
                    let blanks = self.masker.parser.lexicon.margin.blanks(columns);
                    self.offer_line(blanks.as_bytes(), start, &mut offers)?;
                }
            } else if point.partial.is_boundary() || matches!(thread.at, At::Json(_)) {
                let price = self.of_thread(point, thread)?;
                offers.push(Offer { price, first: Vec::new(), point: None, thread });
            }
        }
        let (written, mut next) = (point.unfinished.len(), Point::default());
        let range = Some(point.partial.range()).filter(|_| written > 0);
        for char in
            range.map(|range| self.masker.parser.lexicon.samples(range)).into_iter().flatten()
        {
            if offers.iter().any(|offer| offer.price <= enough) {
                break;
            }
            self.masker.parser.step(point, char, &mut next)?;
            for &thread in next.threads.iter().filter(|thread| !matches!(thread.at, At::Json(_))) {
                let first = char.to_string().into_bytes().split_off(written);
                let price = plus(first.len() as u64, self.of_thread(&next, thread)?);
                offers.push(Offer { price, first, point: Some(next.clone()), thread });
            }
        }
        Ok(offers)
    }

    /// Adds the ways to go on with `spaces`, which lead to the `start` of a line.
    fn offer_line(&mut self, spaces: &[u8], start: Point, offers: &mut Vec<Offer>) -> Result<()> {
        if self.offer_at_column(spaces, &start, offers)? {
            return Ok(());
        }
        // The cheapest way needs another column, so each way to start this line is tried.
        let mut next = Point::default();
        for char in ('!'..='~').chain(self.masker.parser.lexicon.samples((128, char::MAX.into()))) {
            if self.masker.parser.step(&start, char, &mut next)? {
                self.offer_at_column(
                    &[spaces, char.to_string().as_bytes()].concat(),
                    &next,
                    offers,
                )?;
            }
        }
        Ok(())
    }

    /// Offers the threads of the `point` after `first` whose cheapest completion needs no change of
    /// column, and returns whether there were any.
    fn offer_at_column(
        &mut self,
        first: &[u8],
        point: &Point,
        offers: &mut Vec<Offer>,
    ) -> Result<bool> {
        let known = offers.len();
        for &thread in &point.threads {
            let list = self.list(thread.blocks)?;
            let terminals = self.terminals(list, thread.stack)?;
            let parser = &self.masker.parser;
            let kinds = || {
                terminals.iter().map(|&id| parser.lexicon.kind(parser.network.terminal(id).lexeme))
            };
            if kinds().all(|kind| *kind == Kind::Dedent)
                || !matches!(kinds().next(), Some(Kind::Indent | Kind::Dedent))
            {
                let price = plus(self.tokens_in(first), self.of_thread(point, thread)?);
                offers.push(Offer {
                    price,
                    first: first.to_vec(),
                    point: Some(point.clone()),
                    thread,
                });
            }
        }
        Ok(offers.len() > known)
    }

    fn of_thread(&mut self, point: &Point, thread: Thread) -> Result<u64> {
        let list = self.list(thread.blocks)?;
        let rest = match thread.at {
            At::Between => 0,
            At::Text(lexeme, cursor) => self.rest_of(list, lexeme, cursor)?,
            At::Json(value) => match self.masker.parser.value(point, value)? {
                Some((_, state)) => {
                    self.masker.parser.lexicon.schemas[point.values[value].0].price(&state)?
                }
                None => UNAFFORDABLE,
            },
        };
        Ok(plus(rest, self.of_stack(list, thread.stack)?))
    }

    /// Tokens that complete the text, if that is priced at no more than `spare`.
    pub fn closing(&mut self, point: &Point, spare: u64) -> Result<Closing> {
        if self.masker.parser.is_complete(point)? {
            return Ok(Closing::Fits(Vec::new()));
        }
        let mut offers = self.offers(point, spare)?;
        offers.sort_by_key(|offer| offer.price);
        let (affordable, dear) =
            offers.split_at(offers.partition_point(|offer| offer.price <= spare));
        for offer in affordable {
            if let Some(tokens) =
                self.spell(point, offer)?.filter(|tokens| tokens.len() as u64 <= spare)
            {
                return Ok(Closing::Fits(tokens));
            }
        }
        if !affordable.is_empty()
            && let Some(tokens) = self.search(point, spare)?
        {
            return Ok(Closing::Fits(tokens));
        }
        Ok(Closing::Needs(dear.first().map_or(UNAFFORDABLE, |offer| offer.price.min(UNAFFORDABLE))))
    }

    /// The tokens of an offer's completion, once the parser has taken them.
    fn spell(
        &mut self,
        point: &Point,
        offer: &Offer,
    ) -> Result<Option<Vec<tokensieve_vocab::TokenId>>> {
        let Some(script) = self.write(offer.point.as_ref().unwrap_or(point), offer.thread)? else {
            return Ok(None);
        };
        let (parser, vocab) = (&mut *self.masker.parser, self.masker.tables.vocab());
        let (mut point, mut tokens, mut first) = (point.clone(), Vec::new(), offer.first.clone());
        let lines = script.lines.into_iter().map(|(text, token)| (text, Some(token)));
        for (text, special) in lines.chain([(script.text, None)]) {
            let text = [std::mem::take(&mut first), text].concat();
            let (Some(spelling), Some(next)) =
                (vocab.fewest_tokens(&text), parser.read(&point, &text)?)
            else {
                return Ok(None);
            };
            tokens.extend(spelling.into_iter().chain(special));
            let next = special
                .map_or(Ok(Some(next.clone())), |token| parser.read_special(&next, token))?;
            let Some(next) = next else { return Ok(None) };
            point = next;
        }
        Ok(parser.is_complete(&point)?.then_some(tokens))
    }
}
