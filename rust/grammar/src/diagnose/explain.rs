//! Why a text is not in the language.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use tokensieve_cfg::{Pattern, RuleId};
use tokensieve_json::{JsonState, Rejection};
use tokensieve_limits::PIECE_BYTES;

use super::phrase::{continuations, name};
use crate::compile::{Names, Node, TerminalId, compile, compile_as_written};
use crate::lex::{Cursor, Kind, LexemeId};
use crate::parse::{At, Parser, Point, StackId, Symbol, SymbolId, Thread};
use crate::table::{Id, distinct};
use crate::{Error, GrammarLanguage, Result};

/// Unfused rules may be far more ambiguous, so they get this much work for each byte, in all.
const WORK_PER_BYTE: usize = 2000;
/// The most terminals, and the most values of schemas, that are described.
const MOST_TERMINALS: usize = 200;
const MOST_VALUES: usize = 8;

impl GrammarLanguage {
    /// Why `text` is not in the language, if it is not.
    pub fn explain(&self, text: &[u8]) -> Result<Option<Rejection>, Error> {
        if self.matches(text)? {
            return Ok(None);
        }
        let fused = match compile(self.blueprint(), None) {
            Err(Error::Empty(_)) => return Ok(Some(Rejection::of_empty_language())),
            compiled => Parser::new(compiled?),
        };
        let as_written = compile_as_written(self.blueprint()).ok().and_then(|(compiled, names)| {
            let mut parser = Parser::new(compiled);
            parser.fuel.add(WORK_PER_BYTE * text.len());
            Explainer::new(parser, names, text).explain(false).ok()
        });
        let nameless = || Explainer::new(fused, Names::default(), text).explain(true);
        as_written.map_or_else(nameless, Ok).map(Some).map_err(Error::Step)
    }
}

/// A value of an embedded schema that the text so far ends in.
struct Value {
    schema: usize,
    start: usize,
    state: JsonState,
}

struct Explainer<'t> {
    parser: Parser,
    names: Names,
    text: &'t [u8],
    values: Vec<Value>,
    rejection: Rejection,
}

impl<'t> Explainer<'t> {
    fn new(parser: Parser, names: Names, text: &'t [u8]) -> Self {
        Self { parser, names, text, values: Vec::new(), rejection: Rejection::default() }
    }

    fn explain(mut self, is_refuelled: bool) -> Result<Rejection> {
        let (mut point, mut next) = (self.parser.start()?, Point::default());
        let valid = self.text.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let (mut offset, mut found) = (valid.len(), None);
        for (count, (at, char)) in valid.char_indices().enumerate() {
            if is_refuelled && count % PIECE_BYTES == 0 {
                self.parser.refuel();
            }
            if !self.parser.step(&point, char, &mut next)? || self.parser.is_doomed(&next)? {
                (offset, found) = (at, Some(char));
                break;
            }
            self.follow_values(&next, at, char)?;
            std::mem::swap(&mut point, &mut next);
        }
        self.parser.refuel();
        let is_incomplete = self.parser.read(&point, &self.text[offset..])?.is_some();
        self.rejection.offset = if is_incomplete { self.text.len() } else { offset };
        self.rejection.is_incomplete = is_incomplete;
        self.expect_in_values(offset)?;
        self.expect(&point, found)?;
        Ok(self.rejection)
    }

    /// Keeps track of where each value of `point` began, which the parser need not know.
    fn follow_values(&mut self, point: &Point, at: usize, char: char) -> Result<()> {
        let bytes = &self.text[at..at + char.len_utf8()];
        let mut unmatched = BTreeMap::<usize, usize>::new();
        point.values.iter().for_each(|value| *unmatched.entry(value.0).or_default() += 1);
        let mut kept = Vec::new();
        for value in &self.values {
            if let Some(count) = unmatched.get_mut(&value.schema)
                && let Some(state) = value.state.read(bytes)?
            {
                *count = count.saturating_sub(1);
                kept.push(Value { state, ..*value });
            }
        }
        for (schema, begun) in unmatched.into_iter().filter(|&(_, count)| count > 0) {
            if let Some(state) = self.parser.lexicon.schemas[schema].start.read(bytes)? {
                kept.extend((0..begun).map(|_| Value { schema, start: at, state: state.clone() }));
            }
        }
        self.values = kept;
        Ok(())
    }

    /// Takes what the schemas say whose values are under way at `offset`, or could start there.
    fn expect_in_values(&mut self, offset: usize) -> Result<()> {
        let values = self.values.iter().map(|value| (value.start, value.schema));
        for (start, schema) in distinct(values.collect()).into_iter().take(MOST_VALUES) {
            let language = &self.parser.lexicon.schemas[schema].language;
            let Some(inner) = language.explain(self.text, start, true)? else { continue };
            if inner.offset < offset {
                continue;
            }
            if self.rejection.pointer.is_none() {
                let Rejection { offset, is_incomplete, .. } = self.rejection;
                self.rejection = Rejection { offset, is_incomplete, ..inner };
            } else if self.rejection.pointer == inner.pointer {
                self.rejection.expected.extend(inner.expected);
            }
        }
        Ok(())
    }

    fn expect(&mut self, point: &Point, found: Option<char>) -> Result<()> {
        let (mut terminals, mut optional, mut rule) = (Vec::new(), Vec::new(), None);
        for &thread in &point.threads {
            let can_leave = self.parser.can_leave(point, thread);
            if let At::Text(lexeme, cursor) = thread.at {
                let terminal = self.terminal_of(lexeme);
                let phrases = self.rest_of(lexeme, terminal, cursor)?;
                match can_leave && self.origin(terminal).is_some() {
                    true => {
                        optional.extend(phrases.into_iter().filter(|_| !self.is_ignored(terminal)))
                    }
                    false => self.rejection.expected.extend(phrases),
                }
                if !can_leave {
                    let own =
                        self.only_user(lexeme).or_else(|| self.next_terminals(thread.stack).1);
                    rule = own.or(rule);
                }
            }
            if can_leave {
                let Some((stack, _)) =
                    self.parser.indent(thread.stack, thread.blocks, thread.column)?
                else {
                    self.rejection.expected.push("the indentation of an open block".to_owned());
                    continue;
                };
                let (next, owner) = self.next_terminals(stack);
                rule = rule.or(owner);
                if self.is_held_back(thread, &next, point.previous, found)? {
                    let note = "The terminal before this cannot end here: it takes its longest \
                                match, or looks ahead.";
                    self.rejection.notes.push(note.to_owned());
                }
                terminals.extend(next);
            }
        }
        // Nodes are made from the end of a rule to its start, so terminals have no useful order.
        let mut terminals = distinct(terminals);
        terminals.sort_by_key(|&id| self.origin(Some(id)).map(|origin| origin.span.start));
        for terminal in terminals.into_iter().take(MOST_TERMINALS) {
            let phrases = self.start_of(terminal, point.previous)?;
            self.rejection.expected.extend(phrases);
        }
        self.rejection.expected.extend(optional);
        if self.parser.is_complete(point)? {
            self.rejection.expected.push("the end of the text".to_owned());
        }
        self.rejection.rule =
            rule.and_then(|rule| self.rule_name(rule)).or(self.names.start.take());
        Ok(())
    }

    /// Whether one of `next` could start with `found`, were it not for the guards of `thread`.
    fn is_held_back(
        &mut self,
        thread: Thread,
        next: &[TerminalId],
        previous: Option<char>,
        found: Option<char>,
    ) -> Result<bool> {
        let (Some(found), mut guards) = (found, self.parser.new_guards(thread)) else {
            return Ok(false);
        };
        let (network, lexicon) = (&self.parser.network, &mut self.parser.lexicon);
        guards.extend(lexicon.guards(thread.guards));
        if lexicon.pass(&mut guards, found)? {
            return Ok(false);
        }
        for lexeme in next.iter().map(|&terminal| network.terminal(terminal).lexeme) {
            if lexicon.text(lexeme).is_some()
                && let Some(cursor) = lexicon.lexer(lexeme).start(previous)?
                && lexicon.lexer(lexeme).step(cursor, found)?.is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn origin(&self, terminal: Option<TerminalId>) -> Option<&tokensieve_cfg::Terminal> {
        self.names.terminals.get(terminal?.index())?.0.as_deref()
    }

    fn is_ignored(&self, terminal: Option<TerminalId>) -> bool {
        terminal.is_some_and(|id| {
            self.parser.network.terminal(id).reach.is_some()
                || self.names.terminals.get(id.index()).is_some_and(|source| source.1)
        })
    }

    fn terminal_of(&self, lexeme: LexemeId) -> Option<TerminalId> {
        let mut terminals = self.parser.network.terminals.iter();
        terminals.position(|terminal| terminal.lexeme == lexeme).map(TerminalId::at)
    }

    fn rest_of(
        &mut self,
        lexeme: LexemeId,
        terminal: Option<TerminalId>,
        cursor: Cursor,
    ) -> Result<Vec<String>> {
        let phrases = continuations(self.parser.lexicon.lexer(lexeme), cursor)?;
        Ok(match (self.origin(terminal), &self.parser.lexicon.text(lexeme)) {
            _ if phrases.is_empty() => phrases,
            (None, _) => phrases,
            (Some(origin), Some(lexer)) if lexer.can_end(cursor) => {
                vec![format!("more of {}", name(origin))]
            }
            (Some(origin), _) if matches!(origin.pattern, Pattern::Literal { .. }) => {
                vec![format!("the rest of {}", name(origin))]
            }
            (Some(origin), _) => {
                vec![format!("the rest of {} ({})", name(origin), phrases.join(" or "))]
            }
        })
    }

    fn start_of(&mut self, terminal: TerminalId, previous: Option<char>) -> Result<Vec<String>> {
        let lexeme = self.parser.network.terminal(terminal).lexeme;
        Ok(match (self.parser.lexicon.kind(lexeme), self.origin(Some(terminal))) {
            (Kind::Indent, _) => vec!["deeper indentation".to_owned()],
            (Kind::Dedent, _) => vec!["less indentation".to_owned()],
            (Kind::Token(token), _) => vec![format!("the special token {}", token.0)],
            (&Kind::Json(schema), _) => {
                let start = self.parser.lexicon.schemas[schema].language.explain(&[], 0, true)?;
                start.map(|start| start.expected).unwrap_or_default()
            }
            (Kind::Text(_), Some(origin)) => vec![name(origin)],
            (Kind::Text(_), None) => {
                let lexer = self.parser.lexicon.lexer(lexeme);
                let phrases = lexer.start(previous)?.map(|cursor| continuations(lexer, cursor));
                phrases.transpose()?.unwrap_or_default()
            }
        })
    }

    /// The terminals that count which may come next, and the innermost rule that cannot end here.
    fn next_terminals(&self, stack: StackId) -> (Vec<TerminalId>, Option<RuleId>) {
        let (mut pending, mut seen) = (vec![stack], FxHashSet::default());
        let (mut terminals, mut needy, mut top) = (Vec::new(), None, None);
        while let Some(stack) = pending.pop() {
            for &(symbol, below) in self.parser.stacks.edges(stack) {
                let facts = &self.parser.symbols.table[symbol];
                terminals.extend(facts.first.iter().filter(|&id| !self.is_ignored(Some(id))));
                let owner = self.owner(symbol).filter(|&rule| self.rule_name(rule).is_some());
                top = top.or(owner);
                match facts.is_nullable {
                    true => pending.extend(seen.insert(below).then_some(below)),
                    false => needy = needy.or(owner),
                }
            }
        }
        (distinct(terminals), needy.or(top))
    }

    fn owner(&self, symbol: SymbolId) -> Option<RuleId> {
        let table = &self.parser.symbols.table;
        match table.key(symbol) {
            Symbol::Rest { items, .. } => Some(self.parser.network.owners[items.first()?.index()]),
            Symbol::Corner { branches, .. } => {
                let rests = branches.iter().map(|branch| branch.1);
                self.owner(rests.min_by_key(|&rest| table[rest].is_nullable)?)
            }
            Symbol::Skipping { symbol, .. } => self.owner(*symbol),
        }
    }

    /// The rule that takes `lexeme`, if only one does.
    fn only_user(&self, lexeme: LexemeId) -> Option<RuleId> {
        let network = &self.parser.network;
        let takes = |node: &Node| matches!(*node, Node::Take(id, _) if network.terminal(id).lexeme == lexeme);
        let mut users = network.nodes.iter().zip(&network.owners).filter(|node| takes(node.0));
        let (_, &first) = users.next()?;
        users.all(|user| *user.1 == first).then_some(first)
    }

    /// A rule that was made for a repeat has the name of the one that calls it.
    fn rule_name(&self, mut rule: RuleId) -> Option<String> {
        let network = &self.parser.network;
        while !self.names.rules.is_empty() && rule.0 as usize >= self.names.rules.len() {
            let calls = |node: &Node| matches!(*node, Node::Call(callee, _) if callee == rule);
            rule = network.owners[network.nodes.iter().position(calls)?];
        }
        self.names.rules.get(rule.0 as usize)?.clone()
    }
}
