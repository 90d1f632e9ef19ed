//! Readable random texts, derived from the rules and then checked by the parser.

use fastrand::Rng;
use tokensieve_automata::{LONGEST_EXAMPLE, Walk, random_pick, random_text};
use tokensieve_cfg::Fault;

use crate::compile::{
    Cheapest, NEVER, Names, Network, Node, NodeId, TerminalId, compile, compile_as_written,
};
use crate::lex::{Cursor, GuardsId, Kind, LexemeId, Lexicon, Starts};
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
        let fused = compile(self.blueprint(), None)?;
        let (compiled, names) =
            compile_as_written(self.blueprint()).unwrap_or((fused, Names::default()));
        let (network, mut lexicon) = (compiled.network, compiled.lexicon);
        let is_token = |id| matches!(lexicon.kind(network.terminal(id).lexeme), Kind::Token(_));
        let cheapest = network.cheapest(|id| if is_token(id) { NEVER } else { 1 });
        let least = cheapest.costs[network.entry(network.start).index()];
        if least == NEVER {
            let reason = "every text needs a token that is given by its id, which has no spelling";
            return Err(Fault::unplaced(reason).into());
        }
        Ok(move |rng: &mut Rng| {
            for _ in 0..if least > LONGEST_EXAMPLE as u64 { 0 } else { ATTEMPTS } {
                let (text, guards) = Default::default();
                let mut writer = Writer {
                    network: &network,
                    names: &names,
                    lexicon: &mut lexicon,
                    rng,
                    text,
                    guards,
                    blocks: 0,
                    is_line_start: false,
                };
                match writer.derive(&cheapest).map_err(Error::Step)? {
                    Outcome::Written if self.matches(writer.text.as_bytes())? => {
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
    network: &'w Network,
    names: &'w Names,
    lexicon: &'w mut Lexicon,
    rng: &'w mut Rng,
    text: String,
    /// What the terminals so far demand of the text that follows.
    guards: GuardsId,
    blocks: usize,
    is_line_start: bool,
}

impl Writer<'_> {
    fn derive(&mut self, cheapest: &Cheapest) -> Result<Outcome> {
        let (network, room) = (self.network, self.rng.u32(16..96) as usize);
        let cost = |node: &NodeId| cheapest.costs[node.index()];
        let (mut pending, mut steps) = (vec![network.entry(network.start)], 0);
        while let Some(node) = pending.pop() {
            steps += 1;
            match network.node(node) {
                _ if steps > MOST_FREE_STEPS && cost(&node) == 0 => {}
                Node::Return => {}
                Node::Call(rule, next) => pending.extend([*next, network.entry(*rule)]),
                Node::Fork(_) if steps > MOST_FREE_STEPS => {
                    pending.push(cheapest.ways[node.index()])
                }
                Node::Fork(ways) => {
                    // The deeper a rule, the less often it takes a longer way than it must.
                    let is_free =
                        self.text.len() < room && self.rng.u32(..6 + pending.len() as u32) < 6;
                    let most = cost(&node) + if is_free { room as u64 } else { 0 };
                    pending.extend(random_pick(self.rng, ways, |way| u64::from(cost(way) <= most)));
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
        let is_ignored = self.names.terminals.get(terminal.index()).is_some_and(|source| source.1);
        let terminal = self.network.terminal(terminal);
        match self.lexicon.kind(terminal.lexeme) {
            // This is the ignored text that may end a grammar's, and it shows nothing.
            _ if is_ignored && self.network.scopes[terminal.scope].is_empty() => {}
            Kind::Indent => self.blocks += 1,
            Kind::Dedent => self.blocks = self.blocks.saturating_sub(1),
            Kind::Token(_) => return Ok(Outcome::Stuck),
            Kind::Text(spec) if spec.tab_width.is_some() => {
                self.text.push('\n');
                (self.guards, self.is_line_start) = (GuardsId::default(), true);
            }
            Kind::Text(_) | Kind::Json(_) => {
                for gap in self.gaps(terminal.scope, terminal.lexeme)? {
                    match self.write(&gap, terminal.lexeme)? {
                        Outcome::Stuck => {}
                        outcome => return Ok(outcome),
                    }
                }
                return Ok(Outcome::Stuck);
            }
        }
        Ok(Outcome::Written)
    }

    /// What may stand before `lexeme`, the most readable first.
    fn gaps(&mut self, scope: usize, lexeme: LexemeId) -> Result<Vec<String>> {
        if std::mem::take(&mut self.is_line_start) {
            return Ok(vec![INDENT.repeat(self.blocks)]);
        }
        let mut gaps = vec![String::new()];
        for &ignored in &self.network.scopes[scope] {
            if gaps.len() == 1
                && self.lexicon.lexer(self.network.terminal(ignored).lexeme).matches(" ")?
            {
                let starts = self.lexicon[lexeme].starts;
                let clings = b",.;:)]}".iter().any(|&byte| starts == Starts::of(byte));
                let is_tight = clings
                    || self.text.is_empty()
                    || self.text.ends_with(['(', '[', '{', '.', '\n']);
                gaps.insert(usize::from(is_tight), " ".to_owned());
            }
        }
        let separators =
            self.network.separators.iter().filter(|separator| separator.scope == scope);
        gaps.extend(separators.map(|separator| separator.text.clone()));
        Ok(gaps)
    }

    /// Writes `gap` and a text of `lexeme`, or nothing.
    fn write(&mut self, gap: &str, lexeme: LexemeId) -> Result<Outcome> {
        let mut guards = self.lexicon.guards(self.guards);
        for char in gap.chars() {
            if !self.lexicon.pass(&mut guards, char)? {
                return Ok(Outcome::Stuck);
            }
        }
        let (piece, guards) = if let Kind::Json(schema) = *self.lexicon.kind(lexeme) {
            let value = self.lexicon.schemas[schema].start.example(self.rng)?;
            let Some(value) = value else { return Ok(Outcome::TooLong) };
            (value, GuardsId::default())
        } else {
            let previous = gap.chars().next_back().or(self.text.chars().next_back());
            let lexer = self.lexicon.lexer(lexeme);
            let Some(cursor) = lexer.start(previous)? else { return Ok(Outcome::Stuck) };
            if lexer.distance(cursor)? > LONGEST_EXAMPLE as u64 {
                return Ok(Outcome::TooLong);
            }
            let start = (cursor, self.lexicon.store(guards));
            let found = random_text(&mut Guarded(self.lexicon, lexeme), start, self.rng)?;
            let Some((piece, (cursor, left))) = found else { return Ok(Outcome::Stuck) };
            let mut guards = self.lexicon.guards_after(lexeme, cursor);
            guards.extend(self.lexicon.guards(left));
            (piece, self.lexicon.store(guards))
        };
        self.text.extend([gap, &piece]);
        self.guards = guards;
        Ok(Outcome::Written)
    }
}

/// The texts of a lexeme that pass the guards of those before it.
struct Guarded<'l>(&'l mut Lexicon, LexemeId);

impl Walk for Guarded<'_> {
    type State = (Cursor, GuardsId);
    type Error = TooHard;

    fn samples(&self) -> Vec<char> {
        self.0.text(self.1).map(|lexer| lexer.samples()).unwrap_or_default()
    }

    fn step(&mut self, (cursor, guards): Self::State, char: char) -> Result<Option<Self::State>> {
        let Some(cursor) = self.0.lexer(self.1).step(cursor, char)? else { return Ok(None) };
        let mut guards = self.0.guards(guards);
        Ok(self.0.pass(&mut guards, char)?.then(|| (cursor, self.0.store(guards))))
    }

    fn distance(&mut self, (cursor, _): Self::State) -> Result<u64> {
        self.0.lexer(self.1).distance(cursor)
    }
}
