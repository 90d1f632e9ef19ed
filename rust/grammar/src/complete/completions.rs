//! The completions of a point, each with its price.

use smallvec::SmallVec;
use tokensieve_limits::meter;

use super::summaries::Tracked;
use super::{Completer, Context, LexemeState, UNAFFORDABLE};
use crate::Result;
use crate::compile::{NEVER, plus};
use crate::lex::{Kind, Value};
use crate::parse::{At, BlocksId, Column, Point, StackId, Thread};

/// One completion.
pub(super) struct Completion {
    pub price: u64,
    /// The bytes that finish the character under way.
    pub first: SmallVec<[u8; 4]>,
    pub head: Head,
    /// What is left after the head.
    pub stack: StackId,
    pub blocks: BlocksId,
    pub context: Tracked,
}

/// How a completion finishes the lexeme under way.
pub(super) enum Head {
    Nothing,
    /// By the ending from this state that has this index.
    Ending(LexemeState, usize),
    /// With these blanks, on the line that it is in.
    Blanks(String),
    Value(usize, Value),
}

impl Completer {
    /// Returns whether the rest after `point` is priced at no more than `spare`.
    pub fn fits(&mut self, point: &Point, spare: u64) -> Result<bool> {
        for &thread in &point.threads {
            // A schema has a bound that is far quicker than its price.
            let At::Value(value) = thread.at else { continue };
            meter::charge(32)?;
            if let Some(left) = spare.checked_sub(self.after_value(point, thread)?)
                && let Some(value) = self.parser.value(point, value)?
                && value.is_roomy(left.try_into().unwrap_or(u32::MAX))?
            {
                return Ok(true);
            }
        }
        let completions = self.completions(point, Some(spare))?;
        Ok(completions.iter().any(|completion| completion.price <= spare)
            || self.parser.is_complete(point)?)
    }

    /// The price of what follows the value that `thread` is in, or has left.
    pub fn after_value(&mut self, point: &Point, thread: Thread) -> Result<u64> {
        let (list, (separator_price, context)) =
            (self.list(thread.blocks)?, self.past_value(point, thread)?);
        Ok(plus(separator_price, self.of_stack_in(list, thread.stack, context)?))
    }

    /// What a separator after that value may cost, and the context there.
    fn past_value(&mut self, point: &Point, thread: Thread) -> Result<(u64, Tracked)> {
        let lexeme = match thread.at {
            _ if !self.parser.lexicon.has_contexts => return Ok((0, None)),
            At::Value(value) => self.parser.lexicon.find(&Kind::Value(point.values[value].0)),
            At::Between | At::Text(..) => None,
        };
        let separator_price = lexeme.map_or(Ok(None), |lexeme| self.after_whole_value(lexeme))?;
        Ok(separator_price
            .map_or((0, Some(Context::default())), |separator_price| (separator_price, None)))
    }

    /// The completions of `point`, or so many that one is priced at no more than `enough`.
    pub(super) fn completions(
        &mut self,
        point: &Point,
        enough: Option<u64>,
    ) -> Result<Vec<Completion>> {
        let mut completions = Vec::new();
        let is_enough = |completions: &[Completion]| {
            completions.iter().any(|completion| Some(completion.price) <= enough)
        };
        for &thread in &point.threads {
            let known = completions.len();
            if point.partial.is_boundary() || matches!(thread.at, At::Value(_)) {
                self.completion(point, thread, enough, &mut completions)?;
            }
            if is_enough(&completions[known..]) {
                return Ok(completions);
            }
        }
        if point.partial.is_boundary() {
            return Ok(completions);
        }
        let mut next = Point::default();
        for char in self.parser.lexicon.samples(point.partial.range()) {
            let known = completions.len();
            self.parser.step(point, char, &mut next)?;
            for &thread in next.threads.iter().filter(|thread| !matches!(thread.at, At::Value(_))) {
                self.completion(&next, thread, None, &mut completions)?;
            }
            for completion in &mut completions[known..] {
                completion.first =
                    char.encode_utf8(&mut [0; 4]).as_bytes()[point.unfinished.len()..].into();
                completion.price =
                    plus(completion.price, self.tokens_to_finish(completion.first.len()));
            }
            if is_enough(&completions[known..]) {
                break;
            }
        }
        Ok(completions)
    }

    fn completion(
        &mut self,
        point: &Point,
        thread: Thread,
        enough: Option<u64>,
        completions: &mut Vec<Completion>,
    ) -> Result<()> {
        meter::charge(12)?;
        let Thread { stack, blocks, .. } = thread;
        let list = self.list(blocks)?;
        let Some(state) = self.state_of(point, thread)? else {
            let (head, own) = match thread.at {
                At::Value(value) => {
                    let (number, state) = &point.values[value];
                    let Some(state) = state.read(&point.unfinished)? else { return Ok(()) };
                    let price = self.parser.lexicon.embedded[*number].price(&state)?;
                    (Head::Value(*number, state), price.min(UNAFFORDABLE))
                }
                At::Between | At::Text(..) => (Head::Nothing, 0),
            };
            let (separator_price, context) = self.past_value(point, thread)?;
            self.add_completion(
                completions,
                (head, plus(own, separator_price)),
                (stack, blocks),
                context,
            )?;
            return Ok(());
        };
        let blanks = self.blanks_after(list, state.lexeme);
        // The last ending is the one that is safe, if any does, and so the quickest to price.
        for (at, ending) in self.endings(state)?.iter().enumerate().rev() {
            let head = (Head::Ending(state, at), plus(ending.price, blanks));
            let price = self.add_completion(completions, head, (stack, blocks), ending.context)?;
            if Some(price) <= enough {
                return Ok(());
            }
        }
        self.complete_line(thread, state, completions)
    }

    /// If `thread` is in a newline, adds the ways to end that on the line that it has reached.
    fn complete_line(
        &mut self,
        thread: Thread,
        state: LexemeState,
        completions: &mut Vec<Completion>,
    ) -> Result<()> {
        let Some(margin) = self.parser.lexicon.lexer(state.lexeme).margin.clone() else {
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
            if let Some(context) = self.walk(state, &blanks)?.and_then(|end| self.end_here(end))
                && let Some(rest) = self.parser.indent(thread.stack, thread.blocks, column)?
            {
                let price = self.tokens_in(blanks.as_bytes());
                self.add_completion(
                    completions,
                    (Head::Blanks(blanks), price),
                    rest,
                    Some(context),
                )?;
            }
        }
        Ok(())
    }

    /// Prices a head and the rest after it, and adds that completion unless it is a dead end.
    fn add_completion(
        &mut self,
        completions: &mut Vec<Completion>,
        (head, head_price): (Head, u64),
        (stack, blocks): (StackId, BlocksId),
        context: Tracked,
    ) -> Result<u64> {
        let list = self.list(blocks)?;
        let price = plus(head_price, self.of_stack_in(list, stack, context)?);
        if price != NEVER {
            completions.push(Completion {
                price,
                first: SmallVec::new(),
                head,
                stack,
                blocks,
                context,
            });
        }
        Ok(price)
    }
}
