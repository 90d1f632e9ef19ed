//! From a blueprint to a network of rules over lexemes, each of which can finish.

mod blame;
mod build;
mod checked;
mod draft;
mod escaped;
mod fuse;
mod greedy;
mod indentation;
mod linear;
mod lr;
mod members;
mod munching;
mod neighbours;
mod network;
mod prefixes;
mod scopes;
mod uses;

use blame::{blame, warnings};
use build::Builder;
pub(crate) use checked::{CheckedGrammar, Leaf};
pub(crate) use draft::BARE;
use draft::Draft;
pub(crate) use network::{Cheapest, NEVER, Network, Node, NodeId, TerminalId, plus};
use tokensieve_automata::CharSet;
use tokensieve_cfg::{Expr, RuleId};
pub(crate) use uses::Uses;

use crate::lex::{Kind, Lexer, Lexicon, Starts};
use crate::table::Id;
use crate::{Blueprint, Error, GrammarTables, Result};

pub(crate) struct Compiled {
    pub network: Network,
    pub lexicon: Lexicon,
    pub warnings: Vec<String>,
    /// By rule, the user's name for it. Those past the end were made for repeats.
    pub names: Vec<Option<String>>,
}

/// Compiles the texts of `blueprint` that a vocabulary can spell, or all of them.
pub(crate) fn compile(
    blueprint: &Blueprint,
    tables: Option<&GrammarTables>,
) -> Result<Compiled, Error> {
    let (mut draft, start) = Draft::new(blueprint, tables, false)?;
    draft.fuse()?;
    finish(draft, start, blueprint, tables)
}

/// Like [`compile`] with no vocabulary, but its rules and terminals stay those that the user wrote.
pub(crate) fn compile_as_written(blueprint: &Blueprint) -> Result<Compiled, Error> {
    let (draft, start) = Draft::new(blueprint, None, false)?;
    finish(draft, start, blueprint, None)
}

/// Like [`compile`] with no vocabulary, but with a tag at each end of each capture.
pub(crate) fn compile_with_tags(blueprint: &Blueprint) -> Result<Compiled, Error> {
    let (mut draft, start) = Draft::new(blueprint, None, true)?;
    draft.fuse()?;
    finish(draft, start, blueprint, None)
}

fn finish(
    mut draft: Draft,
    start: RuleId,
    blueprint: &Blueprint,
    tables: Option<&GrammarTables>,
) -> Result<Compiled, Error> {
    draft.escape()?;
    let chars = tables.map_or_else(CharSet::all, |tables| tables.sieve.spellable().clone());
    let (mut builder, costs) = Builder::measured(&mut draft, start, chars)?;
    let never_finishes = |rule: RuleId| costs[builder.network.entry(rule).index()] == NEVER;
    if never_finishes(start) {
        let Some(tables) = tables else { return Err(blame(&draft, start, never_finishes)) };
        compile(blueprint, None)?;
        let missing =
            draft.unspellable.map_or_else(|| builder.unspellable(tables), |c| Ok(Some(c)))?;
        return Err(
            missing.map_or_else(|| blame(&draft, start, never_finishes), Error::Unspellable)
        );
    }
    let warnings = warnings(&draft, &builder, never_finishes);
    builder.trim(costs)?;
    builder.check_blocks(&draft)?;
    builder.insert_tags(&draft)?;
    let names = draft.rules.into_iter().map(|rule| rule.origin.map(|origin| origin.0)).collect();
    Ok(Compiled { network: builder.network, lexicon: builder.lexicon, warnings, names })
}

impl Builder {
    /// The network of `draft` for texts made of `chars`, and what [`Self::measure`] says of it.
    fn measured(
        draft: &mut Draft,
        start: RuleId,
        chars: CharSet,
    ) -> Result<(Self, Vec<u64>), Error> {
        let mut lexicon = Lexicon::new(chars);
        lexicon.embedded = std::mem::take(&mut draft.embedded);
        let mut builder = Self::new(draft, start, lexicon)?;
        let mut costs = builder.measure();
        if builder.drop_stray_indents()? | builder.drop_stray_dedents() {
            costs = builder.measure();
        }
        if builder.drafts.iter().any(|source| source.is_greedy) {
            builder.make_greedy(draft)?;
            costs = builder.measure();
        }
        Ok((builder, costs))
    }

    /// Cuts off the nodes that never finish, and finds what may stand between the lexemes left.
    fn trim(&mut self, costs: Vec<u64>) -> Result<(), Error> {
        for (node, _) in self.network.nodes.iter_mut().zip(costs).filter(|node| node.1 == NEVER) {
            *node = Node::dead();
        }
        Ok(self.find_neighbours()?)
    }

    /// Comes last, so that no tag hides one lexeme from the next while the rest is worked out.
    fn insert_tags(&mut self, draft: &Draft) -> Result<(), Error> {
        if self.tags.is_empty() {
            return Ok(());
        }
        for (node, source) in std::mem::take(&mut self.tags) {
            if let Node::Fork(branches) = self.network.node(node)
                && let [next] = branches[..]
            {
                let tag = self.terminal(&draft.terminals[source], false)?;
                self.network.nodes[node.index()] = Node::Take(tag, next);
            }
        }
        self.measure();
        Ok(())
    }

    /// Sets which nodes can end at once, and returns the fewest terminals that finish from each.
    fn measure(&mut self) -> Vec<u64> {
        let has_text = |id| self.lexicon[self.network.lexeme(id)].starts != Starts::NONE;
        let costs = self.network.cheapest(|id| if has_text(id) { 1 } else { NEVER }).costs;
        self.network.ends = costs.iter().map(|&cost| cost == 0).collect();
        costs
    }

    /// A character for want of which some lexeme has no text.
    fn unspellable(&self, tables: &GrammarTables) -> Result<Option<char>> {
        for id in self.lexicon.ids().filter(|&id| self.lexicon[id].starts == Starts::NONE) {
            let Kind::Text(spec) = self.lexicon.kind(id) else { continue };
            let mut lexer = Lexer::new(spec, &CharSet::all())?;
            for start in lexer.starts()? {
                let text = lexer.shortest(start)?;
                if let Some(char) = text.chars().find(|&c| !tables.sieve.spellable().contains(c)) {
                    return Ok(Some(char));
                }
            }
        }
        Ok(None)
    }
}

/// The rules that `expr` calls, with repeats.
fn callees(expr: &Expr) -> Vec<RuleId> {
    let mut rules = Vec::new();
    visit(expr, |part| {
        if let Expr::Rule(rule) = part {
            rules.push(*rule);
        }
    });
    rules
}

/// Calls `visitor` with `expr` and all its parts.
fn visit<'e>(expr: &'e Expr, mut visitor: impl FnMut(&'e Expr)) {
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        tokensieve_limits::meter::spend(1);
        visitor(expr);
        match expr {
            Expr::Rule(_) | Expr::Terminal(_) => {}
            Expr::Sequence(parts) | Expr::Choice(parts) => pending.extend(parts.iter().rev()),
            Expr::Repeat { item, .. } => pending.push(item),
        }
    }
}
