//! Why a text is not in the language.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use tokensieve_cfg::{Pattern, RuleId};
use tokensieve_json::Rejection;
use tokensieve_limits::{COMPILE_WORK, STEP_BYTES, STEP_WORK, meter};

use super::phrase::{continuations, name};
use crate::blueprint::Part;
use crate::compile::{CheckedGrammar, Compiled, TerminalId, compile, compile_as_written};
use crate::complete::Completer;
use crate::language::compile_late;
use crate::lex::{Before, Cursor, Kind, LexemeId, is_word};
use crate::parse::{At, Point, StackId, Symbol, SymbolId, Thread};
use crate::table::{Id, distinct};
use crate::{Error, GrammarLanguage, Result};

/// Unfused rules may be far more ambiguous, so they get this much work for each byte, in all.
const WORK_PER_BYTE: usize = 8000;
/// The most terminals, and the most values of schemas, that are described.
const MOST_TERMINALS: usize = 200;
const MOST_VALUES: usize = 8;

impl GrammarLanguage {
    /// Why `text` is not in the language, if it is not.
    pub fn explain(&self, text: &[u8]) -> Result<Option<Rejection>, Error> {
        if self.matches(text)? {
            return Ok(None);
        }
        let mut rejection = self.rejection(text)?;
        if let Part::Grammar(CheckedGrammar { grammar, .. }) = &*self.blueprint().part {
            rejection
                .rule
                .get_or_insert_with(|| grammar.rules[grammar.start.0 as usize].name.clone());
        }
        Ok(Some(rejection))
    }

    fn rejection(&self, text: &[u8]) -> Result<Rejection, Error> {
        let as_written = || Explainer::new(compile_as_written(self.blueprint()).ok()?, text).ok();
        if let Some(explainer) = meter::attempt(COMPILE_WORK.get() as u64 / 2, as_written).flatten()
            && let Ok(rejection) =
                explainer.explain((STEP_WORK.get() + WORK_PER_BYTE * text.len()) as u64)
        {
            return Ok(rejection);
        }
        let Some(fused) = compile_late(|| compile(self.blueprint(), None))? else {
            return Ok(Rejection::of_empty_language());
        };
        match meter::compiling_late(|| {
            Explainer::new(Compiled { names: Vec::new(), ..fused }, text)
        })? {
            Err(Error::Empty(_)) => Ok(Rejection::of_empty_language()),
            explainer => explainer?.explain(u64::MAX).map_err(Error::Step),
        }
    }
}

/// A value of an embedded schema that the text so far ends in.
struct Value {
    schema: usize,
    start: usize,
    state: crate::lex::Value,
}

struct Explainer<'t> {
    completer: Completer,
    /// By rule, as in [`Compiled`].
    names: Vec<Option<String>>,
    text: &'t [u8],
    values: Vec<Value>,
    rejection: Rejection,
}

impl<'t> Explainer<'t> {
    fn new(mut compiled: Compiled, text: &'t [u8]) -> Result<Self, Error> {
        let names = std::mem::take(&mut compiled.names);
        let completer = Completer::new(compiled, None)?.0;
        Ok(Self { completer, names, text, values: Vec::new(), rejection: Rejection::default() })
    }

    /// Fails once it has done `work` in all.
    fn explain(mut self, work: u64) -> Result<Rejection> {
        let end = meter::spent().saturating_add(work);
        let (mut point, mut next) = (self.completer.parser.start()?, Point::default());
        let valid = self.text.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let (mut offset, mut found) = (valid.len(), None);
        for (count, (at, char)) in valid.char_indices().enumerate() {
            if count % STEP_BYTES == 0 && meter::spent() < end {
                meter::next_step()?;
            }
            if !self.completer.parser.step(&point, char, &mut next)?
                || !self.completer.is_live(&next)?
            {
                (offset, found) = (at, Some(char));
                break;
            }
            self.follow_values(&next, at, char)?;
            std::mem::swap(&mut point, &mut next);
        }
        meter::next_step()?;
        let is_incomplete =
            found.is_none() && self.completer.read(&point, &self.text[offset..])?.is_some();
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
            if let Some(state) =
                self.completer.parser.lexicon.embedded[schema].start()?.read(bytes)?
            {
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
            let language = &self.completer.parser.lexicon.embedded[schema];
            let Some(inner) = language.explain(self.text, start)? else { continue };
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
            let can_leave = self.completer.parser.can_leave(point, thread);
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
                    self.completer.parser.indent(thread.stack, thread.blocks, thread.column)?
                else {
                    self.rejection.expected.push("the indentation of an open block".to_owned());
                    continue;
                };
                let (next, owner) = self.next_terminals(stack);
                rule = rule.or(owner);
                let note =
                    found.map_or(Ok(None), |found| self.hindrance(point, thread, &next, found))?;
                self.rejection.notes.extend(note.map(str::to_owned));
                let before = self.completer.parser.before(point, thread)?;
                terminals.extend(next.into_iter().map(|terminal| (terminal, before)));
            }
        }
        // Nodes are made from the end of a rule to its start, so terminals have no useful order.
        let mut terminals = distinct(terminals);
        terminals.sort_by_key(|&(id, _)| self.origin(Some(id)).map(|origin| origin.span.start));
        for (terminal, before) in terminals.into_iter().take(MOST_TERMINALS) {
            let phrases = self.start_of(terminal, before)?;
            self.rejection.expected.extend(phrases);
        }
        self.rejection.expected.extend(optional);
        if self.completer.parser.is_complete(point)? {
            self.rejection.expected.push("the end of the text".to_owned());
        }
        self.rejection.rule = rule.and_then(|rule| self.rule_name(rule));
        Ok(())
    }

    /// Why none of `next` starts with `found` after the lexeme of `thread`, if one could elsewhere.
    fn hindrance(
        &mut self,
        point: &Point,
        thread: Thread,
        next: &[TerminalId],
        found: char,
    ) -> Result<Option<&'static str>> {
        let (before, mut guards) = (
            self.completer.parser.before(point, thread)?,
            self.completer.parser.new_guards(thread),
        );
        let (network, lexicon) =
            (&self.completer.parser.network, &mut self.completer.parser.lexicon);
        guards.extend(lexicon.guards(thread.guards));
        let passes = lexicon.pass(&mut guards, found)?;
        for lexeme in next.iter().map(|&terminal| network.lexeme(terminal)) {
            if lexicon.text(lexeme).is_some()
                && let Some(cursor) = lexicon.lexer(lexeme).start(before.char)?
                && lexicon.lexer(lexeme).step(cursor, found)?.is_some()
            {
                if is_word(found) && before.parts_from(lexicon.lexer(lexeme).spacing) {
                    return Ok(Some("Two words cannot run together: ignored text must part them."));
                }
                if !passes {
                    return Ok(Some(
                        "The terminal before this cannot end here: it takes its longest match, or looks ahead.",
                    ));
                }
            }
        }
        Ok(None)
    }

    fn origin(&self, terminal: Option<TerminalId>) -> Option<&tokensieve_cfg::Terminal> {
        self.completer.parser.network.origins[terminal?.index()].terminal.as_deref()
    }

    fn is_ignored(&self, terminal: Option<TerminalId>) -> bool {
        let network = &self.completer.parser.network;
        terminal.is_some_and(|id| {
            network.terminal(id).reach.is_some() || network.origins[id.index()].is_ignored
        })
    }

    fn terminal_of(&self, lexeme: LexemeId) -> Option<TerminalId> {
        let mut terminals = self.completer.parser.network.terminals.iter();
        terminals.position(|terminal| terminal.lexeme == lexeme).map(TerminalId::at)
    }

    fn rest_of(
        &mut self,
        lexeme: LexemeId,
        terminal: Option<TerminalId>,
        cursor: Cursor,
    ) -> Result<Vec<String>> {
        let phrases = continuations(self.completer.parser.lexicon.lexer(lexeme), cursor)?;
        Ok(match (self.origin(terminal), &self.completer.parser.lexicon.text(lexeme)) {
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

    fn start_of(&mut self, terminal: TerminalId, before: Before) -> Result<Vec<String>> {
        let lexeme = self.completer.parser.network.lexeme(terminal);
        Ok(match (self.completer.parser.lexicon.kind(lexeme), self.origin(Some(terminal))) {
            (Kind::Indent, _) => vec!["deeper indentation".to_owned()],
            (Kind::Dedent, _) => vec!["less indentation".to_owned()],
            (Kind::Tag(_), _) => Vec::new(),
            (Kind::Tokens(_), _) => vec!["a token of a set".to_owned()],
            (Kind::Token(token), _) => vec![format!("the special token {}", token.0)],
            (&Kind::Value(schema), _) => {
                let start = self.completer.parser.lexicon.embedded[schema].explain(&[], 0)?;
                start.map(|start| start.expected).unwrap_or_default()
            }
            (Kind::Text(_), Some(origin)) => vec![name(origin)],
            (Kind::Text(_), None) => {
                let lexer = self.completer.parser.lexicon.lexer(lexeme);
                let phrases = lexer.start(before.char)?.map(|cursor| continuations(lexer, cursor));
                phrases.transpose()?.unwrap_or_default()
            }
        })
    }

    /// The terminals that count which may come next, and the innermost rule that cannot end here.
    fn next_terminals(&self, stack: StackId) -> (Vec<TerminalId>, Option<RuleId>) {
        let (mut pending, mut seen) = (vec![stack], FxHashSet::default());
        let (mut terminals, mut needy, mut top) = (Vec::new(), None, None);
        while let Some(stack) = pending.pop() {
            for &(symbol, below) in self.completer.parser.stacks.edges(stack) {
                let facts = &self.completer.parser.symbols.table[symbol];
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
        let table = &self.completer.parser.symbols.table;
        match table.key(symbol) {
            Symbol::Rest { items, .. } => {
                Some(self.completer.parser.network.owners[items.first()?.index()])
            }
            Symbol::Corner { branches, .. } => {
                let rests = branches.iter().map(|branch| branch.1);
                self.owner(rests.min_by_key(|&rest| table[rest].is_nullable)?)
            }
            Symbol::Members(rest) => Some(rest.rule),
            Symbol::Skipping { symbol, .. } => self.owner(*symbol),
        }
    }

    /// The rule that takes `lexeme`, if only one does.
    fn only_user(&self, lexeme: LexemeId) -> Option<RuleId> {
        let network = &self.completer.parser.network;
        let mut uses = network.all_takes().filter(|take| network.lexeme(take.0) == lexeme);
        let (_, _, first) = uses.next()?;
        uses.all(|take| take.2 == first).then_some(first)
    }

    /// A rule that was made for a repeat has the name of the one that calls it.
    fn rule_name(&self, mut rule: RuleId) -> Option<String> {
        let network = &self.completer.parser.network;
        while !self.names.is_empty() && rule.0 as usize >= self.names.len() {
            rule = network.all_calls().find(|call| call.0 == rule)?.2;
        }
        self.names.get(rule.0 as usize)?.clone()
    }
}
