//! Readable random texts, derived from the rules. Where lexemes bear on each other, the parser
//! then checks them.

use fastrand::Rng;
use tokensieve_automata::{LONGEST_EXAMPLE, Walk, random_pick, random_text};
use tokensieve_cfg::Fault;
use tokensieve_limits::{COMPILE_WORK, meter};

use crate::compile::{Cheapest, NEVER, Node, NodeId, TerminalId, compile, compile_as_written};
use crate::complete::{Completer, Context, LexemeState};
use crate::lex::{Kind, LexemeId, Starts};
use crate::table::Id;
use crate::{Error, GrammarLanguage, Result, TooHard};

/// How many derivations may fail, on look-around or longest match, for one text.
const ATTEMPTS: usize = 300;
/// After this many nodes, a derivation takes the shortest way.
const MOST_FREE_STEPS: usize = 5000;
const INDENT: &str = "    ";

impl GrammarLanguage {
    /// A source of random texts. It gives nothing for one that would be very long.
    pub fn examples(&self) -> Result<impl FnMut(&mut Rng) -> Result<Option<String>, Error>, Error> {
        let fused = Completer::new(compile(self.blueprint(), None)?, None)?;
        meter::renew()?;
        let as_written = || Completer::new(compile_as_written(self.blueprint()).ok()?, None).ok();
        let as_written = meter::attempt(COMPILE_WORK.get() as u64 / 2, as_written).flatten();
        let mut completer = as_written.unwrap_or(fused).0;
        let (network, lexicon) = (&completer.parser.network, &completer.parser.lexicon);
        let is_token = |id| matches!(lexicon.kind(network.lexeme(id)), Kind::Token(_));
        let is_valid = !lexicon.has_contexts;
        let cheapest = network.cheapest(|id| if is_token(id) { NEVER } else { 1 });
        let least = cheapest.costs[network.entry(network.start).index()];
        if least == NEVER {
            let reason = "every text needs a token that is given by its id, which has no spelling";
            return Err(Fault::unplaced(reason).into());
        }
        Ok(move |rng: &mut Rng| {
            for _ in 0..if least > LONGEST_EXAMPLE as u64 { 0 } else { ATTEMPTS } {
                let (text, context) = Default::default();
                let mut writer = Writer {
                    completer: &mut completer,
                    rng,
                    text,
                    context,
                    blocks: 0,
                    is_line_start: false,
                };
                match writer.derive(&cheapest).map_err(Error::Step)? {
                    Outcome::Written if is_valid || self.matches(writer.text.as_bytes())? => {
                        return Ok(Some(writer.text));
                    }
                    Outcome::Written | Outcome::Stuck => {}
                    Outcome::TooLong => break,
                }
            }
            Ok(None)
        })
    }
}

#[derive(PartialEq)]
enum Outcome {
    Written,
    Stuck,
    TooLong,
}

struct Writer<'w> {
    completer: &'w mut Completer,
    rng: &'w mut Rng,
    text: String,
    context: Context,
    blocks: usize,
    is_line_start: bool,
}

impl Writer<'_> {
    fn derive(&mut self, cheapest: &Cheapest) -> Result<Outcome> {
        let (network, room) = (&self.completer.parser.network, self.rng.u32(16..96) as usize);
        let cost = |node: &NodeId| cheapest.costs[node.index()];
        let (mut pending, mut steps) = (vec![network.entry(network.start)], 0);
        while let Some(node) = pending.pop() {
            let network = &self.completer.parser.network;
            steps += 1;
            meter::charge(2)?;
            match network.node(node) {
                _ if steps > MOST_FREE_STEPS && cost(&node) == 0 => {}
                Node::Return => {}
                Node::Call(rule, next) => pending.extend([*next, network.entry(*rule)]),
                Node::Fork(_) if steps > MOST_FREE_STEPS => {
                    pending.push(cheapest.branches[node.index()])
                }
                Node::Fork(branches) => {
                    // The deeper a rule, the less often it takes a longer branch than it must.
                    let is_free =
                        self.text.len() < room && self.rng.u32(..6 + pending.len() as u32) < 6;
                    let most = cost(&node) + if is_free { room as u64 } else { 0 };
                    pending.extend(random_pick(self.rng, branches, |branch| {
                        u64::from(cost(branch) <= most)
                    }));
                }
                &Node::Take(terminal, next) => match self.take(terminal)? {
                    Outcome::Written if self.text.len() > LONGEST_EXAMPLE => {
                        return Ok(Outcome::TooLong);
                    }
                    Outcome::Written => pending.push(next),
                    failure => return Ok(failure),
                },
            }
        }
        Ok(Outcome::Written)
    }

    fn take(&mut self, terminal: TerminalId) -> Result<Outcome> {
        let parser = &self.completer.parser;
        let (is_trailing, terminal) = (
            parser.network.origins[terminal.index()].is_trailing,
            parser.network.terminal(terminal),
        );
        match parser.lexicon.kind(terminal.lexeme) {
            _ if is_trailing => {}
            Kind::Indent => self.blocks += 1,
            Kind::Dedent => self.blocks = self.blocks.saturating_sub(1),
            Kind::Token(_) | Kind::Tokens(_) | Kind::Tag(_) => return Ok(Outcome::Stuck),
            Kind::Text(spec) if spec.tab_width.is_some() => {
                self.text.push('\n');
                self.context = self.after(terminal.lexeme, "\n")?.unwrap_or_default();
                self.is_line_start = true;
            }
            Kind::Text(_) | Kind::Value(_) => {
                for (gap, context) in self.gaps(terminal.scope, terminal.lexeme)? {
                    match self.write(&gap, context, terminal.lexeme)? {
                        Outcome::Stuck => {}
                        outcome => return Ok(outcome),
                    }
                }
                return Ok(Outcome::Stuck);
            }
        }
        Ok(Outcome::Written)
    }

    /// The context after `text`, if `lexeme` may have that text here.
    fn after(&mut self, lexeme: LexemeId, text: &str) -> Result<Option<Context>> {
        let Some(start) = self.completer.enter(self.context, lexeme)? else { return Ok(None) };
        Ok(self.completer.walk(start, text)?.and_then(|end| self.completer.end_here(end)))
    }

    /// What may stand before `lexeme`, with the context after it, the most readable first.
    fn gaps(&mut self, scope: usize, lexeme: LexemeId) -> Result<Vec<(String, Context)>> {
        if std::mem::take(&mut self.is_line_start) {
            return Ok(vec![(INDENT.repeat(self.blocks), self.context)]);
        }
        let network = &self.completer.parser.network;
        let spaces = network.scopes[scope].iter().map(|&id| (network.lexeme(id), " "));
        let texts = spaces.chain(self.completer.separators(scope));
        let mut gaps = Vec::new();
        for (ignored, text) in Vec::from_iter(texts.map(|(id, text)| (id, text.to_owned()))) {
            gaps.extend(self.after(ignored, &text)?.map(|context| (text, context)));
        }
        let starts = self.completer.parser.lexicon[lexeme].starts;
        let is_tight = b",.;:)]}".iter().any(|&byte| starts == Starts::of(byte))
            || self.text.is_empty()
            || self.text.ends_with(['(', '[', '{', '.', '\n']);
        let is_spaced = !is_tight && gaps.first().is_some_and(|gap| gap.0 == " ");
        gaps.insert(usize::from(is_spaced), (String::new(), self.context));
        Ok(gaps)
    }

    /// Writes `gap`, which leaves `context`, and a text of `lexeme`, or nothing.
    fn write(&mut self, gap: &str, context: Context, lexeme: LexemeId) -> Result<Outcome> {
        let lexicon = &self.completer.parser.lexicon;
        let (text, after) = if let Kind::Value(schema) = *lexicon.kind(lexeme) {
            let Some(value) = lexicon.embedded[schema].example(self.rng)? else {
                return Ok(Outcome::TooLong);
            };
            (value, Context::default())
        } else {
            let Some(start) = self.completer.enter(context, lexeme)? else {
                return Ok(Outcome::Stuck);
            };
            let mut walk = LexemeWalk(self.completer, lexeme);
            if walk.distance(start)? > LONGEST_EXAMPLE as u64 {
                return Ok(Outcome::TooLong);
            }
            let Some((text, end)) = random_text(&mut walk, start, self.rng)? else {
                return Ok(Outcome::Stuck);
            };
            (text, self.completer.end_here(end).unwrap_or(context))
        };
        self.text.extend([gap, &text]);
        self.context = after;
        Ok(Outcome::Written)
    }
}

/// The texts of a lexeme that suit those before it.
struct LexemeWalk<'c>(&'c mut Completer, LexemeId);

impl Walk for LexemeWalk<'_> {
    type State = LexemeState;
    type Error = TooHard;

    /// If the budget ends here, the next step reports that.
    fn samples(&self) -> Vec<char> {
        self.0
            .parser
            .lexicon
            .text(self.1)
            .and_then(|lexer| lexer.samples().ok())
            .unwrap_or_default()
    }

    fn step(&mut self, state: LexemeState, char: char) -> Result<Option<LexemeState>> {
        self.0.step(state, char)
    }

    fn distance(&mut self, state: LexemeState) -> Result<u64> {
        self.0.parser.lexicon.lexer(self.1).distance(state.cursor)
    }
}
