//! Turns terminals, named or not, into patterns.

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_automata::{Expression, terminal_pattern};
use tokensieve_cfg::{Fault, Grammar, Pattern, Span, TerminalId};
use tokensieve_limits::{COMPILE_WORK, deep, meter};

use super::definitions::{DefinitionId, Definitions, about};
use super::literal::Literal;
use super::tree::{Kind, NodeId};
use crate::cursor::charge;
use crate::report::{Warnings, quoted};

/// A terminal holds a copy of each that it names, so a few lines can stand for a huge pattern.
/// Each of its bytes will take at least this work to read.
const WORK_PER_BYTE: usize = 16;
const MAX_DEPTH: usize = 50_000;

pub(super) struct Terminals<'a> {
    pub definitions: &'a Definitions,
    is_llguidance: bool,
    /// In llguidance's dialect, the languages of the terminals and literals that have been read.
    pub languages: FxHashMap<DefinitionId, Expression>,
    pub literals: FxHashMap<&'a Literal, Expression>,
    /// The last named terminal that is just this literal. The literal stands for it in a rule.
    aliases: FxHashMap<&'a Literal, DefinitionId>,
    named: FxHashMap<DefinitionId, TerminalId>,
    anonymous: FxHashMap<&'a Literal, TerminalId>,
    /// The terminals being written out, and all that ever were.
    pub open: FxHashSet<DefinitionId>,
    pub used: FxHashSet<DefinitionId>,
    pub warnings: &'a mut Warnings,
}

impl<'a> Terminals<'a> {
    pub fn new(
        definitions: &'a Definitions,
        is_llguidance: bool,
        warnings: &'a mut Warnings,
    ) -> Self {
        let mut ids: Vec<_> = definitions.names.values().copied().collect();
        ids.sort_unstable();
        let aliases = ids.into_iter().filter_map(|id| match sole_node(definitions, id)? {
            Kind::Literal(literal) if definitions.all[id].name.is_terminal => Some((literal, id)),
            _ => None,
        });
        Self {
            definitions,
            is_llguidance,
            languages: FxHashMap::default(),
            literals: FxHashMap::default(),
            aliases: aliases.collect(),
            named: FxHashMap::default(),
            anonymous: FxHashMap::default(),
            open: FxHashSet::default(),
            used: FxHashSet::default(),
            warnings,
        }
    }

    pub fn literal(
        &mut self,
        literal: &'a Literal,
        span: &Span,
        grammar: &mut Grammar,
    ) -> Result<TerminalId, Fault> {
        if let Some(&id) = self.aliases.get(literal) {
            return self.named(id, grammar);
        }
        if !self.anonymous.contains_key(literal) {
            let name = match literal {
                Literal::Text { text, .. } => format!("{text:?}"),
                Literal::Regex(source) | Literal::Rust(source) => format!("/{source}/"),
            };
            let id = match literal {
                Literal::Rust(_) => {
                    let pattern = regular(self.literal_language(literal, span)?);
                    grammar.add_terminal(name, pattern, span.clone())
                }
                _ => add(&name, literal, span, grammar)?,
            };
            self.anonymous.insert(literal, id);
        }
        Ok(self.anonymous[literal])
    }

    /// Returns the terminal of an `%ignore`, which is its operand if that is a name.
    pub fn ignored(
        &mut self,
        id: DefinitionId,
        grammar: &mut Grammar,
    ) -> Result<TerminalId, Fault> {
        let root = self.definitions.all[id].roots().next();
        let named = root.and_then(|root| self.definitions.links.get(&root));
        self.named(named.copied().unwrap_or(id), grammar)
    }

    pub fn named(&mut self, id: DefinitionId, grammar: &mut Grammar) -> Result<TerminalId, Fault> {
        if let Some(&terminal) = self.named.get(&id) {
            return Ok(terminal);
        }
        let definition = &self.definitions.all[id];
        let name = &definition.name;
        self.used.insert(id);
        let terminal = if definition.bodies.is_empty() {
            grammar.add_terminal(&name.text, Pattern::Declared, name.span.clone())
        } else if self.is_llguidance {
            let language = self.language_of(id)?;
            match self.sole_literal(id) {
                Some(text @ Literal::Text { .. }) => add(&name.text, text, &name.span, grammar)?,
                _ => grammar.add_terminal(&name.text, regular(language), name.span.clone()),
            }
        } else {
            let mut regex = String::new();
            self.write_definition(id, &mut regex, 0)?;
            let joined = Literal::Regex(regex);
            let literal = self.sole_literal(id).unwrap_or(&joined);
            add(&name.text, literal, &name.span, grammar)?
        };
        grammar.terminals[terminal.0 as usize].priority = definition.priority;
        self.named.insert(id, terminal);
        Ok(terminal)
    }

    /// The literal that a terminal is another name for.
    pub fn sole_literal(&self, mut id: DefinitionId) -> Option<&'a Literal> {
        let definitions = self.definitions;
        for _ in &definitions.all {
            meter::spend(1);
            if let Kind::Literal(literal) = sole_node(definitions, id)? {
                return Some(literal);
            }
            id = *definitions.links.get(&definitions.all[id].roots().next()?)?;
        }
        None
    }

    /// Notes that the terminal `id` is being read, unless it cannot be part of the last one.
    pub fn enter(&mut self, id: DefinitionId) -> Result<(), Fault> {
        let definition = &self.definitions.all[id];
        if definition.bodies.is_empty() {
            return Err(about(
                &definition.name,
                "is only declared, so it cannot be part of another",
            ));
        }
        if !self.open.insert(id) {
            return Err(about(&definition.name, "contains itself; only rules may be recursive"));
        }
        self.used.insert(id);
        Ok(())
    }

    pub fn write_definition(
        &mut self,
        id: DefinitionId,
        regex: &mut String,
        depth: usize,
    ) -> Result<(), Fault> {
        self.enter(id)?;
        self.write_choice(&self.definitions.all[id].roots().collect::<Vec<_>>(), regex, depth)?;
        self.open.remove(&id);
        Ok(())
    }

    fn write_choice(
        &mut self,
        options: &[NodeId],
        regex: &mut String,
        depth: usize,
    ) -> Result<(), Fault> {
        if let [only] = *options {
            return self.write(only, regex, depth, false);
        }
        for (at, &option) in options.iter().enumerate() {
            *regex += if at == 0 { "(?:" } else { "|" };
            self.write(option, regex, depth, false)?;
        }
        *regex += ")";
        Ok(())
    }

    /// Appends a node. `is_joined` says that it has neighbours, with no group between.
    fn write(
        &mut self,
        id: NodeId,
        regex: &mut String,
        depth: usize,
        is_joined: bool,
    ) -> Result<(), Fault> {
        let node = &self.definitions.nodes[id];
        let (start, depth) = (regex.len(), depth + 1);
        charge(12)?;
        if depth > MAX_DEPTH {
            let reason = format!("written out in full, a terminal may nest {MAX_DEPTH} deep");
            return Err(Fault::limit(reason, Some(node.span.clone())));
        }
        if meter::left() < (WORK_PER_BYTE * (regex.len() + 64)) as u64 {
            let reason = format!("written out in full, a terminal {}", COMPILE_WORK.exceeded());
            return Err(Fault::limit(reason, Some(node.span.clone())));
        }
        deep(|| match &node.kind {
            Kind::Literal(literal) => {
                literal.push_regex(regex);
                meter::spend(regex.len() - start);
                Ok(())
            }
            Kind::Name { .. } => self.write_definition(self.definitions.links[&id], regex, depth),
            Kind::Choice(options) => self.write_choice(options, regex, depth),
            Kind::Sequence(items) => {
                items.iter().try_for_each(|&item| self.write(item, regex, depth, true))
            }
            Kind::Repeat { item, min, max } => {
                *regex += "(?:";
                self.write(*item, regex, depth, false)?;
                // Spelled as Lark spells it, since a greedy lexer tries longer patterns first.
                *regex += &match (*min, *max) {
                    (0, None) => ")*".to_owned(),
                    (1, None) => ")+".to_owned(),
                    (0, Some(1)) => ")?".to_owned(),
                    (min, None) => format!("){{{min},}}"),
                    (min, Some(max)) if min == max => format!("){{{min}}}"),
                    (min, Some(max)) => format!("){{{min},{max}}}"),
                };
                Ok(())
            }
            _ => Err(Fault::at("this cannot be part of an imported terminal", node.span.clone())),
        })?;
        let literal = match &node.kind {
            _ if !is_joined => None,
            Kind::Literal(literal) => Some(literal),
            _ => self.definitions.links.get(&id).and_then(|&target| self.sole_literal(target)),
        };
        if literal.is_some_and(Literal::has_bare_bar) {
            let message = "Lark joins the parts of a terminal without groups, so the `|` in this \
                           part divides its neighbours too; write it as `/(a|b)/`";
            self.warnings.add(message, &node.span);
        }
        Ok(())
    }
}

fn add(name: &str, literal: &Literal, span: &Span, to: &mut Grammar) -> Result<TerminalId, Fault> {
    let pattern = match literal.clone() {
        Literal::Text { text, ignore_case } => Pattern::Literal { text, ignore_case },
        Literal::Regex(source) | Literal::Rust(source) => {
            let read = terminal_pattern(&format!("(?u){source}")).map_err(|error| Fault {
                reason: format!("in terminal {}: {error}", quoted(name)),
                span: Some(span.clone()),
                is_limit: error.is_limit(),
            })?;
            Pattern::Regex { source: read.source, lazy: read.ends_at_first_match }
        }
    };
    Ok(to.add_terminal(name, pattern, span.clone()))
}

/// The pattern of a terminal with no attributes.
pub(super) fn regular(expression: Expression) -> Pattern {
    Pattern::Regular { expression, lazy: false, max_tokens: None }
}

pub(super) fn sole_node(definitions: &Definitions, id: DefinitionId) -> Option<&Kind> {
    match &definitions.all[id].bodies[..] {
        [nodes] if nodes.len() == 1 => Some(&definitions.nodes[nodes.start].kind),
        _ => None,
    }
}
