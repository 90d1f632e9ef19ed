//! Writes out the completion that a price stands for.

use crate::lex::Value;
use tokensieve_limits::meter;
use tokensieve_regular::Closing;
use tokensieve_vocab::TokenId;

use super::completions::{Completion, Head};
use super::prices::Route;
use super::summaries::{Tracked, Writing};
use super::{Completer, Context, LexemeState, ListId, UNAFFORDABLE};
use crate::Result;
use crate::compile::{BARE, Node, NodeId, TerminalId};
use crate::lex::{Kind, LexemeId, Margin};
use crate::parse::{BlocksId, Point, StackId, SymbolId};
use crate::table::Id;

/// A completion so far.
#[derive(Default)]
struct Script {
    /// Runs of text, each followed by a special token.
    runs: Vec<(Vec<u8>, TokenId)>,
    /// The text after the last of those.
    text: Vec<u8>,
    context: Context,
    blocks: BlocksId,
    /// That of a newline whose blanks wait for the changes of indentation after it.
    margin: Option<Margin>,
}

/// What is still to be written.
enum Task {
    Stack(StackId, Tracked),
    /// With the contexts before and after it.
    Symbol(SymbolId, Tracked, Tracked),
    Node(NodeId),
    Terminal(TerminalId),
}

impl Completer {
    /// Tokens that complete the text, if that is priced at no more than `spare`.
    pub fn closing(&mut self, point: &Point, spare: u64) -> Result<Closing> {
        if self.parser.is_complete(point)? {
            return Ok(Closing::Fits(Vec::new()));
        }
        let best =
            self.completions(point, None)?.into_iter().min_by_key(|completion| completion.price);
        let Some(completion) = best else { return Ok(Closing::Needs(UNAFFORDABLE)) };
        if completion.price > spare {
            return Ok(Closing::Needs(completion.price.min(UNAFFORDABLE)));
        }
        let tokens =
            self.script(completion)?.map_or(Ok(None), |script| self.spell(point, script))?;
        Ok(match tokens {
            Some(tokens) if tokens.len() as u64 <= spare => Closing::Fits(tokens),
            tokens => Closing::Needs(tokens.map_or(UNAFFORDABLE, |tokens| tokens.len() as u64)),
        })
    }

    /// The tokens of `script`, once the parser has taken them.
    fn spell(&mut self, point: &Point, script: Script) -> Result<Option<Vec<TokenId>>> {
        let (mut point, mut tokens) = (point.clone(), Vec::new());
        let runs = script.runs.into_iter().map(|(text, token)| (text, Some(token)));
        for (text, special) in runs.chain([(script.text, None)]) {
            meter::charge(3 * text.len())?;
            let spelling = self.sieve.as_ref().and_then(|sieve| sieve.vocab().fewest_tokens(&text));
            let mut next = self.parser.read(&point, &text)?;
            if let (Some(before), Some(token)) = (&next, special) {
                next = self.parser.read_special(before, token)?;
            }
            let (Some(spelling), Some(next)) = (spelling, next) else { return Ok(None) };
            tokens.extend(spelling.into_iter().chain(special));
            point = next;
        }
        Ok(self.parser.is_complete(&point)?.then_some(tokens))
    }

    /// Returns none if a schema in it has no ending that tokens can spell.
    fn script(&mut self, completion: Completion) -> Result<Option<Script>> {
        let Completion { first, head, stack, blocks, context, .. } = completion;
        let (text, list) = (first.to_vec(), self.list(blocks)?);
        let mut script =
            Script { text, blocks, context: context.unwrap_or_default(), ..Script::default() };
        let mut is_written = match head {
            Head::Nothing => true,
            Head::Ending(state, at) => self.write_ending(&mut script, state, at)?,
            Head::Blanks(blanks) => {
                script.text.extend(blanks.bytes());
                true
            }
            Head::Value(schema, state) => self.write_value(&mut script, schema, &state)?,
        };
        let mut tasks = vec![Task::Stack(stack, context)];
        while is_written && let Some(task) = tasks.pop() {
            meter::charge(3)?;
            match task {
                Task::Terminal(terminal) => {
                    is_written = self.write_terminal(&mut script, terminal)?
                }
                Task::Symbol(symbol, Some(from), to) => {
                    let summaries =
                        &self.prices.lists[list.index()].summaries.symbols[&(symbol, from)];
                    let summary = summaries.iter().find(|summary| summary.to == to);
                    if let Some((writing, path)) = summary.and_then(|summary| summary.steps.clone())
                    {
                        is_written = self.write(&mut script, writing)?;
                        tasks.extend(
                            path.into_iter().rev().map(|step| Task::Symbol(step.0, step.1, step.2)),
                        );
                    }
                }
                task => self.expand(list, task, &mut tasks),
            }
        }
        self.indent_line(&mut script);
        Ok(is_written.then_some(script))
    }

    /// Replaces `task` by the parts of its cheapest text.
    fn expand(&mut self, list: ListId, task: Task, tasks: &mut Vec<Task>) {
        let (prices, network) = (&self.prices.lists[list.index()], &self.parser.network);
        let safe = |symbol| Task::Symbol(symbol, None, None);
        match task {
            Task::Stack(stack, None) => {
                if let Some((top, below)) = prices.stacks.get(&stack).and_then(|known| known.1) {
                    tasks.extend([Task::Stack(below, None), safe(top)]);
                }
            }
            Task::Stack(stack, from @ Some(context)) => {
                if let Some(((top, below), to)) = prices.summaries.stacks[&(stack, context)].1 {
                    tasks.extend([Task::Stack(below, to), Task::Symbol(top, from, to)]);
                }
            }
            Task::Node(node) if network.ends(node) => {}
            Task::Node(node) => match *network.node(node) {
                Node::Return => {}
                Node::Fork(_) => tasks.push(Task::Node(prices.nodes.branches[node.index()])),
                Node::Take(terminal, next) => {
                    tasks.extend([Task::Node(next), Task::Terminal(terminal)])
                }
                Node::Call(rule, next) => {
                    tasks.extend([Task::Node(next), Task::Node(network.entry(rule))])
                }
            },
            Task::Symbol(symbol, ..) => {
                match prices.symbols.get(&symbol).map(|known| known.1.clone()) {
                    None | Some(Route::Nothing) => {}
                    Some(Route::From(node)) => tasks.push(Task::Node(node)),
                    Some(Route::Each(push)) => tasks.extend(push.into_iter().rev().map(safe)),
                    Some(Route::Take(terminal, push)) => {
                        tasks.extend(
                            push.into_iter().rev().map(safe).chain([Task::Terminal(terminal)]),
                        );
                    }
                    Some(Route::Ascend(rest, goal, corner)) => {
                        let ascents = self.ascents(list, goal);
                        let above = |corner: Option<_>| ascents.get(&corner?);
                        let ups: Vec<_> =
                            std::iter::successors(above(corner), |up| above(up.2)).collect();
                        tasks.extend(
                            ups.iter().rev().map(|up| Task::Node(up.1)).chain([safe(rest)]),
                        );
                    }
                }
            }
            Task::Terminal(_) => {}
        }
    }

    /// Writes the usual text of `terminal`, after any separator that it needs.
    fn write_terminal(&mut self, script: &mut Script, terminal: TerminalId) -> Result<bool> {
        let terminal = self.parser.network.terminal(terminal);
        // A bare terminal that cannot come at once was priced after the end of a grammar.
        let scope =
            if terminal.scope == BARE { self.parser.network.scopes.len() } else { terminal.scope };
        if !matches!(self.parser.lexicon.kind(terminal.lexeme), Kind::Indent | Kind::Dedent)
            && let Some(Some(at)) = self.gap(script.context, terminal.lexeme, scope)?
        {
            self.indent_line(script);
            script.text.extend(self.separator(scope, at).text.bytes());
        }
        self.write(script, Writing::Usual(terminal.lexeme))
    }

    fn write(&mut self, script: &mut Script, writing: Writing) -> Result<bool> {
        let lexeme = match writing {
            Writing::Usual(lexeme) => lexeme,
            Writing::Text(state, at) => return self.write_ending(script, state, at),
            Writing::Value(schema, byte) => {
                self.indent_line(script);
                script.text.push(byte);
                let state = self.parser.lexicon.embedded[schema].start()?.read(&[byte])?;
                return state.map_or(Ok(false), |state| self.write_value(script, schema, &state));
            }
        };
        let blocks = &mut self.parser.blocks;
        match *self.parser.lexicon.kind(lexeme) {
            Kind::Indent => {
                let width = script.margin.as_ref().map_or(1, |margin| margin.width);
                script.blocks = blocks.opened(script.blocks, blocks.column(script.blocks) + width);
            }
            Kind::Dedent => script.blocks = blocks.outer(script.blocks),
            Kind::Tag(_) => {}
            Kind::Token(token) => self.write_token(script, token),
            Kind::Tokens(ref set) => self.write_token(script, set.usual),
            Kind::Value(schema) => {
                let start = self.parser.lexicon.embedded[schema].start()?;
                return self.write_value(script, schema, &start);
            }
            Kind::Text(_) => {
                let text = match self.usual_text(lexeme) {
                    Some(text) => text.to_string(),
                    None => self.shortest_whole(lexeme)?,
                };
                self.write_text(script, lexeme, &text, self.usual_end(lexeme));
            }
        }
        Ok(true)
    }

    fn write_token(&self, script: &mut Script, token: TokenId) {
        self.indent_line(script);
        script.runs.push((std::mem::take(&mut script.text), token));
        script.context = Context::default();
    }

    fn shortest_whole(&mut self, lexeme: LexemeId) -> Result<String> {
        let lexer = self.parser.lexicon.lexer(lexeme);
        lexer.start(None)?.map_or(Ok(String::new()), |start| lexer.shortest(start))
    }

    fn write_ending(&mut self, script: &mut Script, state: LexemeState, at: usize) -> Result<bool> {
        let ending = self.endings(state)?[at].clone();
        let lexer = self.parser.lexicon.lexer(state.lexeme);
        let text = ending.tail.map_or(Ok(ending.text), |cursor| lexer.shortest(cursor))?;
        let end = match self.parser.lexicon.has_contexts {
            true => self.walk(state, &text)?.map_or(Ok(None), |end| self.end(end))?,
            false => None,
        };
        self.write_text(script, state.lexeme, &text, end);
        Ok(true)
    }

    fn write_text(
        &mut self,
        script: &mut Script,
        lexeme: LexemeId,
        text: &str,
        end: Option<Context>,
    ) {
        self.indent_line(script);
        meter::spend(text.len() / 2);
        script.text.extend(text.bytes());
        script.context = end.unwrap_or_default();
        script.margin = self.parser.lexicon.lexer(lexeme).margin.clone();
    }

    fn write_value(&mut self, script: &mut Script, schema: usize, value: &Value) -> Result<bool> {
        let closing = self.parser.lexicon.embedded[schema].closing(value)?;
        self.indent_line(script);
        let (Closing::Fits(tokens), Some(sieve)) = (closing, &self.sieve) else { return Ok(false) };
        script.text.extend(tokens.iter().flat_map(|&token| sieve.vocab().bytes(token)));
        script.context = Context::default();
        Ok(true)
    }

    /// Finishes a newline, now that the block of the next line is known.
    fn indent_line(&self, script: &mut Script) {
        if let Some(margin) = script.margin.take() {
            script.text.extend(margin.blanks(self.parser.blocks.column(script.blocks)).bytes());
        }
    }
}
