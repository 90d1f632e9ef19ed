//! Builds the grammar: the rules that the start rule reaches, with templates filled in.

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_cfg::{Expr, Fault, Grammar, Indentation, Pattern, RuleId, TerminalId};
use tokensieve_limits::deep;

use super::LarkOptions;
use super::definitions::{DefinitionId, Definitions, LAYOUT, about};
use super::terminals::Terminals;
use super::tree::{Kind, Name, NodeId};
use crate::builder::{Builder, Part};
use crate::cursor::charge;
use crate::report::{Warnings, no_start, quoted};

/// A template that passes itself a new argument never ends.
const MAX_TEMPLATE_NODES: usize = 200_000;
const TAB_WIDTH: u32 = 8;

pub(super) fn lower(
    definitions: &Definitions,
    options: &LarkOptions,
    warnings: &mut Warnings,
) -> Result<Grammar, Fault> {
    let mut lowering = Lowering {
        definitions,
        builder: Builder::default(),
        terminals: Terminals::new(definitions, warnings),
        instances: FxHashMap::default(),
        pending: Vec::new(),
        template_nodes: 0,
    };
    let is_rule = |id: DefinitionId| !definitions.all[id].name.is_terminal;
    let Some(&start) = definitions.names.get(&options.start).filter(|&&id| is_rule(id)) else {
        let rules = definitions.names.iter().filter(|&(_, &id)| is_rule(id));
        return Err(no_start(&options.start, rules.map(|(name, _)| name.as_str())));
    };
    let start = lowering.instance(start, Vec::new(), &definitions.all[start].name)?;
    lowering.bodies()?;
    for &id in &definitions.ignored {
        let terminal = lowering.terminals.ignored(id, &mut lowering.builder.grammar)?;
        lowering.builder.grammar.ignored.push(terminal);
    }
    let indentation = options.indent.then(|| lowering.indentation()).transpose()?;
    lowering.warn(options.indent);
    Ok(Grammar { start, lexer: options.lexer, indentation, ..lowering.builder.grammar })
}

/// What a parameter stands for.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Argument {
    Symbol(Expr),
    Template(DefinitionId),
}

/// A rule, or a template with its arguments.
type Instance = (DefinitionId, Vec<Argument>);

struct Lowering<'a> {
    definitions: &'a Definitions,
    builder: Builder,
    terminals: Terminals<'a>,
    instances: FxHashMap<Instance, RuleId>,
    /// Those without a body yet.
    pending: Vec<(Instance, RuleId)>,
    template_nodes: usize,
}

impl Lowering<'_> {
    fn instance(
        &mut self,
        id: DefinitionId,
        arguments: Vec<Argument>,
        usage: &Name,
    ) -> Result<RuleId, Fault> {
        let definition = &self.definitions.all[id];
        let (wanted, given) = (definition.parameters.len(), arguments.len());
        if wanted != given {
            return Err(about(usage, &format!("takes {wanted} arguments, but is given {given}")));
        }
        let instance = (id, arguments);
        if let Some(&rule) = self.instances.get(&instance) {
            return Ok(rule);
        }
        if given > 0 {
            charge(definition.name.text.len() / 2)?;
            self.template_nodes += definition.nodes().count();
            if self.template_nodes > MAX_TEMPLATE_NODES {
                let complaint = format!("takes templates past {MAX_TEMPLATE_NODES} symbols");
                return Err(Fault { is_limit: true, ..about(usage, &complaint) });
            }
        }
        let rule = self.builder.declare(&definition.name.text, definition.name.span.clone());
        self.instances.insert(instance.clone(), rule);
        self.pending.push((instance, rule));
        Ok(rule)
    }

    fn bodies(&mut self) -> Result<(), Fault> {
        while let Some((instance, rule)) = self.pending.pop() {
            self.builder.current = rule;
            let roots: Vec<_> = self.definitions.all[instance.0].roots().collect();
            let options = self.parts(&roots, &instance)?;
            let body = self.builder.choice(options)?;
            self.builder.define(body);
        }
        Ok(())
    }

    fn parts(&mut self, ids: &[NodeId], owner: &Instance) -> Result<Vec<Part>, Fault> {
        ids.iter().map(|&id| deep(|| self.part(id, owner))).collect()
    }

    fn part(&mut self, id: NodeId, owner: &Instance) -> Result<Part, Fault> {
        let node = &self.definitions.nodes[id];
        Ok(match &node.kind {
            Kind::Sequence(items) => {
                let parts = self.parts(items, owner)?;
                self.builder.sequence(parts)?
            }
            Kind::Choice(options) => {
                let parts = self.parts(options, owner)?;
                self.builder.choice(parts)?
            }
            Kind::Repeat { item, min, max } => {
                let item = deep(|| self.part(*item, owner))?;
                self.builder.repeat(item, *min, *max)?
            }
            Kind::Literal(literal) => Expr::Terminal(self.terminals.literal(
                literal,
                &node.span,
                &mut self.builder.grammar,
            )?)
            .into(),
            Kind::Name { name, arguments } => match self.symbol(name, arguments, owner)? {
                Argument::Symbol(expr) => expr.into(),
                Argument::Template(_) => {
                    return Err(about(name, "is a template, and needs arguments"));
                }
            },
        })
    }

    fn argument(&mut self, id: NodeId, owner: &Instance) -> Result<Argument, Fault> {
        match &self.definitions.nodes[id].kind {
            Kind::Name { name, arguments } => deep(|| self.symbol(name, arguments, owner)),
            _ => self.part(id, owner).map(|part| Argument::Symbol(part.expr)),
        }
    }

    fn symbol(
        &mut self,
        name: &Name,
        arguments: &[NodeId],
        owner: &Instance,
    ) -> Result<Argument, Fault> {
        let parameters = &self.definitions.all[owner.0].parameters;
        charge((name.text.len() + 4 * parameters.len()) / 16)?;
        let id = match parameters.iter().position(|p| *p == name.text).map(|at| &owner.1[at]) {
            Some(&Argument::Template(id)) => id,
            Some(symbol) if arguments.is_empty() => return Ok(symbol.clone()),
            Some(_) => return Err(about(name, "is given arguments, but is not a template")),
            None => self.definitions.names[&name.text],
        };
        let definition = &self.definitions.all[id];
        if definition.name.is_terminal && arguments.is_empty() {
            return Ok(Argument::Symbol(Expr::Terminal(
                self.terminals.named(id, &mut self.builder.grammar)?,
            )));
        }
        if arguments.is_empty() && !definition.parameters.is_empty() {
            return Ok(Argument::Template(id));
        }
        let arguments = arguments.iter().map(|&id| self.argument(id, owner));
        let arguments = arguments.collect::<Result<_, _>>()?;
        Ok(Argument::Symbol(Expr::Rule(self.instance(id, arguments, name)?)))
    }

    fn indentation(&mut self) -> Result<Indentation, Fault> {
        let newline = self.layout_terminal(&["_NEWLINE", "_NL"], false)?;
        let indent = self.layout_terminal(&LAYOUT[..1], true)?;
        let dedent = self.layout_terminal(&LAYOUT[1..], true)?;
        let spelling = |brackets: [&str; 3]| {
            let ids = (0..).map(TerminalId).zip(&self.builder.grammar.terminals);
            let found = ids.filter(|(_, terminal)| {
                matches!(&terminal.pattern, Pattern::Literal { text, .. } if brackets.contains(&&**text))
            });
            found.map(|(id, _)| id).collect()
        };
        let (open, close) = (spelling(["(", "[", "{"]), spelling([")", "]", "}"]));
        Ok(Indentation { newline, indent, dedent, open, close, tab_width: TAB_WIDTH })
    }

    /// The terminal with the first of `names` that is defined.
    fn layout_terminal(&mut self, names: &[&str], is_declared: bool) -> Result<TerminalId, Fault> {
        let needed = match is_declared {
            true => "`_INDENT` and `_DEDENT` to have no pattern",
            false => "a terminal `_NEWLINE` or `_NL`",
        };
        let found = names.iter().find_map(|name| self.definitions.names.get(*name));
        let found = found.filter(|&&id| self.definitions.all[id].bodies.is_empty() == is_declared);
        let reason = format!("`indent` needs {needed}");
        let &id = found.ok_or(Fault::unplaced(reason))?;
        self.terminals.named(id, &mut self.builder.grammar)
    }

    fn warn(&mut self, indent: bool) {
        let mut used: FxHashSet<_> = self.instances.keys().map(|(id, _)| *id).collect();
        used.extend(&self.terminals.used);
        for &id in self.definitions.names.values() {
            let definition = &self.definitions.all[id];
            let name = &definition.name;
            let is_layout = LAYOUT.contains(&name.text.as_str());
            let complaint = match (used.contains(&id), definition.bodies.is_empty()) {
                (false, false) if id >= self.definitions.first_own => "is never used",
                (true, true) if !is_layout => "is only declared, so it matches nothing",
                (true, true) if !indent => "matches nothing without `indent=True`",
                _ => continue,
            };
            let message = format!("{} {} {complaint}", name.kind(), quoted(&name.text));
            self.terminals.warnings.add(message, &name.span);
        }
    }
}
