//! Writes out the cheapest completion of a thread.

use tokensieve_vocab::TokenId;

use super::Pricer;
use super::prices::{ListId, Route};
use crate::Result;
use crate::compile::{Node, NodeId, TerminalId};
use crate::lex::{Cursor, Guards, Kind, LexemeId};
use crate::parse::{At, BlocksId, Point, StackId, SymbolId, Thread};
use crate::table::Id;

/// A completion so far.
#[derive(Default)]
pub(crate) struct Script {
    /// Runs of text, each followed by a special token.
    pub lines: Vec<(Vec<u8>, TokenId)>,
    /// The text after the last of those.
    pub text: Vec<u8>,
    guards: Guards,
    previous: Option<char>,
    blocks: BlocksId,
}

/// What is still to be written.
enum Task {
    Stack(StackId),
    Symbol(SymbolId),
    Node(NodeId),
    Terminal(TerminalId),
}

impl Pricer<'_, '_> {
    /// The completion of `thread` at its price, unless guards stand in the way.
    pub fn write(&mut self, point: &Point, thread: Thread) -> Result<Option<Script>> {
        let list = self.list(thread.blocks)?;
        let terminals = self.terminals(list, thread.stack)?;
        let (guards, blocks) = (self.masker.parser.lexicon.guards(thread.guards), thread.blocks);
        let mut script = Script { guards, blocks, previous: point.previous, ..Script::default() };
        let mut is_written = match thread.at {
            At::Between => true,
            At::Json(value) => match self.masker.parser.value(point, value)? {
                Some((_, state)) => self.write_value(&mut script, point.values[value].0, &state)?,
                None => false,
            },
            At::Text(lexeme, cursor) => {
                let column = Some(thread.column.get().unwrap_or(u32::MAX));
                let texts = self.texts(&mut script, lexeme, cursor, column, &terminals)?;
                self.write_first(&mut script, lexeme, Some(cursor), &texts)?
            }
        };
        for (at, &terminal) in terminals.iter().enumerate() {
            is_written =
                is_written && self.write_terminal(&mut script, terminal, &terminals[at + 1..])?;
        }
        Ok(is_written.then_some(script))
    }

    /// The terminals of the cheapest stack of `stack`.
    pub fn terminals(&mut self, list: ListId, stack: StackId) -> Result<Vec<TerminalId>> {
        self.of_stack(list, stack)?;
        let (mut tasks, mut terminals) = (vec![Task::Stack(stack)], Vec::new());
        while let Some(task) = tasks.pop() {
            self.masker.parser.fuel.spend(1)?;
            let (prices, network) = (&self.prices.lists[list.index()], &self.masker.parser.network);
            match task {
                Task::Terminal(terminal) => terminals.push(terminal),
                Task::Stack(stack) => {
                    let edge = prices.stacks.get(&stack).and_then(|known| known.1);
                    tasks.extend(
                        edge.into_iter()
                            .flat_map(|(top, below)| [Task::Stack(below), Task::Symbol(top)]),
                    );
                }
                Task::Node(node) if network.ends(node) => {}
                Task::Node(node) => match *network.node(node) {
                    Node::Return => {}
                    Node::Fork(_) => tasks.push(Task::Node(prices.nodes.ways[node.index()])),
                    Node::Take(terminal, next) => {
                        tasks.extend([Task::Node(next), Task::Terminal(terminal)])
                    }
                    Node::Call(rule, next) => {
                        tasks.extend([Task::Node(next), Task::Node(network.entry(rule))])
                    }
                },
                Task::Symbol(symbol) => match prices
                    .symbols
                    .get(&symbol)
                    .map_or(Route::Nothing, |known| known.1.clone())
                {
                    Route::Nothing => {}
                    Route::From(node) => tasks.push(Task::Node(node)),
                    Route::Take(terminal, push) => {
                        tasks.extend(
                            push.into_iter()
                                .rev()
                                .map(Task::Symbol)
                                .chain([Task::Terminal(terminal)]),
                        );
                    }
                    Route::Ascend(rest, goal, corner) => {
                        let ascents = self.ascents(list, goal);
                        let above = |corner: Option<_>| ascents.get(&corner?);
                        let nodes: Vec<_> =
                            std::iter::successors(above(corner), |up| above(up.2)).collect();
                        tasks.extend(
                            nodes
                                .iter()
                                .rev()
                                .map(|up| Task::Node(up.1))
                                .chain([Task::Symbol(rest)]),
                        );
                    }
                },
            }
        }
        Ok(terminals)
    }

    fn write_terminal(
        &mut self,
        script: &mut Script,
        terminal: TerminalId,
        later: &[TerminalId],
    ) -> Result<bool> {
        let terminal = self.masker.parser.network.terminal(terminal);
        let (lexeme, separators) = (terminal.lexeme, self.masker.parser.network.separators.clone());
        let separators = separators.iter().filter(|separator| separator.scope == terminal.scope);
        let before = (script.text.len(), script.guards.clone(), script.previous, script.blocks);
        for separator in [None].into_iter().chain(separators.map(Some)) {
            script.text.truncate(before.0);
            (script.guards, script.previous, script.blocks) =
                (before.1.clone(), before.2, before.3);
            if let Some(separator) = separator
                && !self.write_text(script, separator.lexeme, None, &separator.text)?
            {
                continue;
            }
            let lexicon = &mut self.masker.parser.lexicon;
            let is_written = match *lexicon.kind(lexeme) {
                Kind::Indent | Kind::Dedent => true,
                Kind::Token(token) => {
                    script.lines.push((std::mem::take(&mut script.text), token));
                    (script.guards, script.previous) = (Guards::new(), None);
                    true
                }
                Kind::Json(schema) => {
                    let start = lexicon.schemas[schema].start.clone();
                    self.write_value(script, schema, &start)?
                }
                Kind::Text(_) => match lexicon.lexer(lexeme).start(script.previous)? {
                    Some(start) => {
                        let texts = self.texts(script, lexeme, start, None, later)?;
                        self.write_first(script, lexeme, None, &texts)?
                    }
                    None => false,
                },
            };
            if is_written {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Ways to finish `lexeme`, which is under way if it has reached a `column`. A line's end is
    /// followed by the indentation that the `later` terminals call for.
    fn texts(
        &mut self,
        script: &mut Script,
        lexeme: LexemeId,
        cursor: Cursor,
        column: Option<u32>,
        later: &[TerminalId],
    ) -> Result<Vec<String>> {
        let shortest = match column {
            Some(_) => vec![self.masker.parser.lexicon.lexer(lexeme).shortest(cursor)?],
            None => self.texts_of(lexeme, cursor)?,
        };
        let parser = &mut *self.masker.parser;
        if parser.lexicon.lexer(lexeme).tab_width.is_none() {
            return Ok(shortest);
        }
        for terminal in later {
            script.blocks = match parser.lexicon.kind(parser.network.terminal(*terminal).lexeme) {
                Kind::Indent => {
                    let deeper = parser.blocks.column(script.blocks) + parser.lexicon.margin.width;
                    parser.blocks.opened(script.blocks, deeper)
                }
                Kind::Dedent => parser.blocks.outer(script.blocks),
                _ => break,
            };
        }
        let wanted = parser.blocks.column(script.blocks);
        let margin = &parser.lexicon.margin;
        let Some(column) = column else { return Ok(vec![margin.line(wanted)]) };
        let padding = wanted.checked_sub(column).map(|columns| margin.blanks(columns));
        let (rest, blanks) =
            (shortest.into_iter().next().unwrap_or_default(), margin.blanks(wanted));
        let lines = [
            format!("\n{blanks}"),
            format!("{rest}\n{blanks}"),
            rest.clone() + &margin.line(wanted),
        ];
        let last = rest.ends_with('\n').then(|| rest.clone() + &blanks);
        Ok(padding.into_iter().chain(lines).chain(last).collect())
    }

    fn write_first(
        &mut self,
        script: &mut Script,
        lexeme: LexemeId,
        from: Option<Cursor>,
        texts: &[String],
    ) -> Result<bool> {
        for text in texts {
            if self.write_text(script, lexeme, from, text)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Writes `text` as the rest of `lexeme`, or all of it, if that breaks no guard.
    fn write_text(
        &mut self,
        script: &mut Script,
        lexeme: LexemeId,
        from: Option<Cursor>,
        text: &str,
    ) -> Result<bool> {
        let lexer = self.masker.parser.lexicon.lexer(lexeme);
        let Some(start) =
            from.map_or_else(|| lexer.start(script.previous), |from| Ok(Some(from)))?
        else {
            return Ok(false);
        };
        let Some(end) = lexer.read(start, text)?.filter(|&end| lexer.can_end(end)) else {
            return Ok(false);
        };
        let is_written = self.write_bytes(script, text.as_bytes())?;
        if is_written {
            script.guards.extend(self.masker.parser.lexicon.guards_after(lexeme, end));
        }
        Ok(is_written)
    }

    fn write_value(
        &mut self,
        script: &mut Script,
        schema: usize,
        value: &tokensieve_json::JsonState,
    ) -> Result<bool> {
        let tokensieve_regular::Closing::Fits(tokens) =
            self.masker.parser.lexicon.schemas[schema].closing(value)?
        else {
            return Ok(false);
        };
        let vocab = self.masker.tables.vocab();
        self.write_bytes(
            script,
            &tokens.iter().flat_map(|&token| vocab.bytes(token)).copied().collect::<Vec<_>>(),
        )
    }

    fn write_bytes(&mut self, script: &mut Script, bytes: &[u8]) -> Result<bool> {
        let (text, mut guards) = (String::from_utf8_lossy(bytes), script.guards.clone());
        for char in text.chars() {
            if !self.masker.parser.lexicon.pass(&mut guards, char)? {
                return Ok(false);
            }
        }
        script.text.extend_from_slice(bytes);
        (script.guards, script.previous) = (guards, text.chars().next_back().or(script.previous));
        Ok(true)
    }
}
