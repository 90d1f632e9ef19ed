//! The completions of a point, each with its price.

use smallvec::SmallVec;
use tokensieve_json::JsonState;
use tokensieve_limits::meter;

use super::spans::Unsettled;
use super::{Completer, Context, Place, UNAFFORDABLE};
use crate::Result;
use crate::compile::{NEVER, plus};
use crate::lex::Kind;
use crate::parse::{At, BlocksId, Column, Point, StackId, Thread};

/// One completion.
pub(super) struct Offer {
    pub price: u64,
    /// The bytes that finish the character under way.
    pub first: SmallVec<[u8; 4]>,
    pub head: Head,
    /// What is left after the head.
    pub stack: StackId,
    pub blocks: BlocksId,
    pub context: Unsettled,
}

/// How a completion finishes the lexeme under way.
pub(super) enum Head {
    Nothing,
    /// By the way from this place that has this index.
    Way(Place, usize),
    /// With these blanks, on the line that it is in.
    Blanks(String),
    Value(usize, JsonState),
}

impl Completer {
    /// Returns whether the rest after `point` is priced at no more than `spare`.
    pub fn fits(&mut self, point: &Point, spare: u64) -> Result<bool> {
        for &thread in &point.threads {
            // A schema has a bound that is far quicker than its price.
            let At::Json(value) = thread.at else { continue };
            meter::charge(32)?;
            if let Some(left) = spare.checked_sub(self.after_value(point, thread)?)
                && let Some((index, value)) = self.parser.value(point, value)?
                && index.is_roomy(&value, left.try_into().unwrap_or(u32::MAX))?
            {
                return Ok(true);
            }
        }
        let offers = self.offers(point, Some(spare))?;
        Ok(offers.iter().any(|offer| offer.price <= spare) || self.parser.is_complete(point)?)
    }

    /// The price of what follows the value that `thread` is in, or has left.
    pub fn after_value(&mut self, point: &Point, thread: Thread) -> Result<u64> {
        let (list, (excess, context)) =
            (self.list(thread.blocks)?, self.past_value(point, thread)?);
        Ok(plus(excess, self.of_stack_in(list, thread.stack, context)?))
    }

    /// What a separator after that value may cost, and the context there.
    fn past_value(&mut self, point: &Point, thread: Thread) -> Result<(u64, Unsettled)> {
        let lexeme = match thread.at {
            _ if !self.parser.lexicon.has_contexts => return Ok((0, None)),
            At::Json(value) => self.parser.lexicon.find(&Kind::Json(point.values[value].0)),
            At::Between | At::Text(..) => None,
        };
        let excess = lexeme.map_or(Ok(None), |lexeme| self.after_whole_value(lexeme))?;
        Ok(excess.map_or((0, Some(Context::default())), |excess| (excess, None)))
    }

    /// The completions of `point`, or so many that one is priced at no more than `enough`.
    pub(super) fn offers(&mut self, point: &Point, enough: Option<u64>) -> Result<Vec<Offer>> {
        let mut offers = Vec::new();
        let is_enough = |offers: &[Offer]| offers.iter().any(|offer| Some(offer.price) <= enough);
        for &thread in &point.threads {
            let known = offers.len();
            if point.partial.is_boundary() || matches!(thread.at, At::Json(_)) {
                self.offer(point, thread, enough, &mut offers)?;
            }
            if is_enough(&offers[known..]) {
                return Ok(offers);
            }
        }
        if point.partial.is_boundary() {
            return Ok(offers);
        }
        let mut next = Point::default();
        for char in self.parser.lexicon.samples(point.partial.range()) {
            let known = offers.len();
            self.parser.step(point, char, &mut next)?;
            for &thread in next.threads.iter().filter(|thread| !matches!(thread.at, At::Json(_))) {
                self.offer(&next, thread, None, &mut offers)?;
            }
            for offer in &mut offers[known..] {
                offer.first =
                    char.encode_utf8(&mut [0; 4]).as_bytes()[point.unfinished.len()..].into();
                offer.price = plus(offer.price, self.tokens_to_finish(offer.first.len()));
            }
            if is_enough(&offers[known..]) {
                break;
            }
        }
        Ok(offers)
    }

    fn offer(
        &mut self,
        point: &Point,
        thread: Thread,
        enough: Option<u64>,
        offers: &mut Vec<Offer>,
    ) -> Result<()> {
        meter::charge(12)?;
        let Thread { stack, blocks, .. } = thread;
        let list = self.list(blocks)?;
        let Some(place) = self.place_of(point, thread)? else {
            let (head, own) = match thread.at {
                At::Json(value) => {
                    let (number, state) = &point.values[value];
                    let Some(state) = state.read(&point.unfinished)? else { return Ok(()) };
                    let price = self.parser.lexicon.schemas[*number].price(&state)?;
                    (Head::Value(*number, state), price.min(UNAFFORDABLE))
                }
                At::Between | At::Text(..) => (Head::Nothing, 0),
            };
            let (excess, context) = self.past_value(point, thread)?;
            self.add_offer(offers, (head, plus(own, excess)), (stack, blocks), context)?;
            return Ok(());
        };
        let blanks = self.blanks_after(list, place.lexeme());
        // The last way is the one that settles, if any does, and so the quickest to price.
        for (at, way) in self.ways(place)?.iter().enumerate().rev() {
            let head = (Head::Way(place, at), plus(way.price, blanks));
            let price = self.add_offer(offers, head, (stack, blocks), way.context)?;
            if Some(price) <= enough {
                return Ok(());
            }
        }
        self.offer_columns(thread, place, offers)
    }

    /// If `thread` is in a newline, adds the ways to end that on the line that it has reached.
    fn offer_columns(
        &mut self,
        thread: Thread,
        place: Place,
        offers: &mut Vec<Offer>,
    ) -> Result<()> {
        let Some(margin) = self.parser.lexicon.lexer(place.lexeme()).margin.clone() else {
            return Ok(());
        };
        let (mut endings, open) = (vec![(String::new(), thread.column)], &self.parser.blocks);
        if let Some(width) = thread.column.get() {
            let outer = |&id: &BlocksId| (id != BlocksId::default()).then(|| open.outer(id));
            let columns =
                std::iter::successors(Some(thread.blocks), outer).map(|id| open.column(id));
            let deeper = width.max(open.column(thread.blocks).saturating_add(1));
            let columns = columns.take_while(|&column| column > width);
            let columns = columns.chain(deeper.checked_next_multiple_of(margin.width));
            endings
                .extend(columns.map(|column| (margin.blanks(column - width), Column::at(column))));
        }
        for (blanks, column) in endings {
            if let Some(context) = self.walk(place, &blanks)?.and_then(|end| self.end_here(end))
                && let Some(rest) = self.parser.indent(thread.stack, thread.blocks, column)?
            {
                let price = self.tokens_in(blanks.as_bytes());
                self.add_offer(offers, (Head::Blanks(blanks), price), rest, Some(context))?;
            }
        }
        Ok(())
    }

    /// Prices a head and the rest after it, and adds that completion unless it is a dead end.
    fn add_offer(
        &mut self,
        offers: &mut Vec<Offer>,
        (head, head_price): (Head, u64),
        (stack, blocks): (StackId, BlocksId),
        context: Unsettled,
    ) -> Result<u64> {
        let list = self.list(blocks)?;
        let price = plus(head_price, self.of_stack_in(list, stack, context)?);
        if price != NEVER {
            offers.push(Offer { price, first: SmallVec::new(), head, stack, blocks, context });
        }
        Ok(price)
    }
}
