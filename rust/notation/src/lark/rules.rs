//! Builds the grammar: the rules that the start rule reaches, with templates filled in.

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_cfg::{
    Expr, Fault, Grammar, Indentation, Lexer, Pattern, RuleId, Span, TerminalId, Token,
};
use tokensieve_limits::deep;

use super::definitions::{DefinitionId, Definitions, LAYOUT, about};
use super::extensions::Embedded;
use super::parameters::Update;
use super::permutations::Loops;
use super::terminals::{Terminals, regular, sole_node};
use super::tree::{Kind, Name, NodeId};
use super::{LarkOptions, Source, captures, ignoring};
use crate::builder::{Builder, Part};
use crate::cursor::charge;
use crate::report::{Warnings, no_start, quoted};

/// A template that passes itself a new argument never ends, and nor may a parametric rule.
const MAX_TEMPLATE_NODES: usize = 200_000;
const TAB_WIDTH: u32 = 8;
const ONLY_PARAMETRIC: &str = "needs the parameter of a rule that is defined as `name::_`";

/// Returns the grammar, and what each of its [`Pattern::Part`]s stands for. The parametric rules
/// that are `written_out` get a rule for each value, whatever their form.
pub(super) fn lower(
    definitions: &Definitions,
    source: Source<'_>,
    options: &LarkOptions,
    written_out: FxHashSet<DefinitionId>,
    warnings: &mut Warnings,
) -> Result<(Grammar, Vec<(Embedded, Span)>), Fault> {
    let mut lowering = Lowering {
        definitions,
        builder: Builder::default(),
        terminals: Terminals::new(definitions, source.is_llguidance, warnings),
        instances: FxHashMap::default(),
        pending: Vec::new(),
        template_nodes: 0,
        has_stops: definitions.all.iter().any(|rule| rule.attributes.hides_stop),
        made: FxHashMap::default(),
        embedded: Vec::new(),
        loops: Loops::except(written_out),
        inlined: FxHashSet::default(),
    };
    lowering.builder.grammar.lexer = match options.lexer {
        lexer if !source.is_llguidance => lexer,
        // Only that lexer keeps other text from running through what a lazy rule waits for.
        _ if source.found.has_lazy.get() => Lexer::Munching,
        Lexer::Exact => Lexer::Exact,
        Lexer::Words if definitions.ignored.is_empty() => Lexer::Exact,
        _ => Lexer::Munching,
    };
    let is_rule = |id: DefinitionId| !definitions.all[id].name.is_terminal;
    let Some(&start) = definitions.names.get(&options.start).filter(|&&id| is_rule(id)) else {
        let rules = definitions.names.iter().filter(|&(_, &id)| is_rule(id));
        return Err(no_start(&options.start, rules.map(|(name, _)| name.as_str())));
    };
    let start = lowering.instance(start, Vec::new(), None, &definitions.all[start].name)?;
    lowering.bodies()?;
    if let Some(written_out) = lowering.loops.with_empty_items(&lowering.builder.grammar)? {
        return deep(|| lower(definitions, source, options, written_out, warnings));
    }
    if source.is_llguidance {
        lowering.ignore_as_one()?;
    }
    for &id in definitions.ignored.iter().filter(|_| !source.is_llguidance) {
        let terminal = lowering.terminals.ignored(id, &mut lowering.builder.grammar)?;
        lowering.builder.grammar.ignored.push(terminal);
    }
    let indentation = options.indent.then(|| lowering.indentation()).transpose()?;
    lowering.warn(options.indent);
    let mut grammar = Grammar { start, indentation, ..lowering.builder.grammar };
    if source.is_llguidance {
        ignoring::trim_ends(&mut grammar, source.found.may_start_ignored.get())?;
        captures::keep_outermost(&mut grammar)?;
    }
    Ok((grammar, lowering.embedded))
}

/// What a parameter stands for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Argument {
    Symbol(Expr),
    Template(DefinitionId),
}

/// A rule, a template with its arguments, or a parametric rule with its value.
pub(super) type Instance = (DefinitionId, Vec<Argument>, Option<u64>);

pub(super) struct Lowering<'a> {
    pub definitions: &'a Definitions,
    pub builder: Builder,
    pub terminals: Terminals<'a>,
    instances: FxHashMap<Instance, RuleId>,
    /// Those without a body yet.
    pending: Vec<(Instance, RuleId)>,
    template_nodes: usize,
    /// Whether any rule has a `stop`.
    pub has_stops: bool,
    /// The terminals that were made of nodes of llguidance's dialect.
    made: FxHashMap<NodeId, TerminalId>,
    embedded: Vec<(Embedded, Span)>,
    pub loops: Loops<'a>,
    /// The rules that are used, but have no instance.
    pub inlined: FxHashSet<DefinitionId>,
}

impl Lowering<'_> {
    fn instance(
        &mut self,
        id: DefinitionId,
        arguments: Vec<Argument>,
        value: Option<u64>,
        usage: &Name,
    ) -> Result<RuleId, Fault> {
        let definition = &self.definitions.all[id];
        let (wanted, given) = (definition.parameters.len(), arguments.len());
        if wanted != given {
            return Err(about(usage, &format!("takes {wanted} arguments, but is given {given}")));
        }
        if definition.is_parametric && value.is_none() {
            return Err(about(usage, "is parametric, and needs a value after `::`"));
        }
        let instance = (id, arguments, value);
        if let Some(&rule) = self.instances.get(&instance) {
            return Ok(rule);
        }
        if given > 0 || value.is_some() {
            charge(definition.name.text.len() / 2)?;
            self.template_nodes += definition.bodies.iter().map(|nodes| nodes.len()).sum::<usize>();
            if self.template_nodes > MAX_TEMPLATE_NODES {
                let complaint = match value {
                    None => format!("takes templates past {MAX_TEMPLATE_NODES} symbols"),
                    Some(_) => format!(
                        "is not a loop that counts its items, so it is written out for each of its \
                         values, and that takes over {MAX_TEMPLATE_NODES} symbols"
                    ),
                };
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
            let body = if let Some(terminal) = self.attributed(instance.0)? {
                terminal.into()
            } else if let Some(members) = self.as_members(&instance)? {
                members
            } else {
                let roots: Vec<_> = self.definitions.all[instance.0].roots().collect();
                self.choice(&roots, &instance)?
            };
            self.builder.define(body);
            self.builder.grammar.rules[rule.0 as usize].capture = self.capture(instance.0)?;
        }
        Ok(())
    }

    /// Any of `options` whose condition holds.
    fn choice(&mut self, options: &[NodeId], owner: &Instance) -> Result<Part, Fault> {
        let holds = |&&id: &&NodeId| match (&self.definitions.nodes[id].kind, owner.2) {
            (Kind::Conditional(_, condition), Some(value)) => condition.holds(value),
            _ => true,
        };
        let options = Vec::from_iter(options.iter().filter(holds).copied());
        let parts = self.parts(&options, owner)?;
        self.builder.choice(parts)
    }

    pub fn sequence(&mut self, items: &[NodeId], owner: &Instance) -> Result<Part, Fault> {
        let mut parts = self.parts(items, owner)?;
        for (pair, part) in items.windows(2).zip(parts.iter_mut().skip(1)) {
            if let Some(rest) = self.past_stop(pair[0], pair[1])? {
                *part = rest.into();
            }
        }
        self.builder.sequence(parts)
    }

    fn parts(&mut self, ids: &[NodeId], owner: &Instance) -> Result<Vec<Part>, Fault> {
        ids.iter().map(|&id| deep(|| self.part(id, owner))).collect()
    }

    fn part(&mut self, id: NodeId, owner: &Instance) -> Result<Part, Fault> {
        let node = &self.definitions.nodes[id];
        Ok(match &node.kind {
            Kind::Sequence(items) => self.sequence(items, owner)?,
            Kind::Choice(options) => self.choice(options, owner)?,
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
            Kind::Name { name, arguments, update } => {
                match self.symbol(name, arguments, *update, owner)? {
                    Argument::Symbol(expr) => expr.into(),
                    Argument::Template(_) => {
                        return Err(about(name, "is a template, and needs arguments"));
                    }
                }
            }
            Kind::Conditional(item, condition) => match owner.2 {
                Some(value) if condition.holds(value) => deep(|| self.part(*item, owner))?,
                Some(_) => Expr::Choice(Vec::new()).into(),
                None => {
                    return Err(Fault::at(format!("`%if` {ONLY_PARAMETRIC}"), node.span.clone()));
                }
            },
            _ => Expr::Terminal(self.extension(id)?).into(),
        })
    }

    /// The terminal for a node that only llguidance's dialect has.
    fn extension(&mut self, id: NodeId) -> Result<TerminalId, Fault> {
        if let Some(&known) = self.made.get(&id) {
            return Ok(known);
        }
        let node = &self.definitions.nodes[id];
        let (name, pattern) = match &node.kind {
            Kind::Token(pattern @ Pattern::Token(Token::Name(name))) => (&**name, pattern.clone()),
            Kind::Token(pattern) => ("<[…]>", pattern.clone()),
            Kind::Embedded(embedded) => {
                self.embedded.push((embedded.clone(), node.span.clone()));
                ("a grammar or schema", Pattern::Part(self.embedded.len() - 1))
            }
            Kind::Substrings(_) => ("%regex", regular(self.terminals.language(id)?)),
            _ => ("`&` or `~`", regular(self.terminals.language(id)?)),
        };
        let terminal = self.builder.grammar.add_terminal(name, pattern, node.span.clone());
        self.made.insert(id, terminal);
        Ok(terminal)
    }

    fn argument(&mut self, id: NodeId, owner: &Instance) -> Result<Argument, Fault> {
        match &self.definitions.nodes[id].kind {
            Kind::Name { name, arguments, update } => {
                deep(|| self.symbol(name, arguments, *update, owner))
            }
            _ => self.part(id, owner).map(|part| Argument::Symbol(part.expr)),
        }
    }

    fn symbol(
        &mut self,
        name: &Name,
        arguments: &[NodeId],
        update: Option<Update>,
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
        let value = match (update, owner.2) {
            (Some(_), _) if !definition.is_parametric => {
                return Err(about(name, "is given a value, but is not parametric"));
            }
            (Some(Update::Constant(value)), _) => Some(value),
            (Some(update), Some(own)) => Some(update.apply(own)),
            (Some(_), None) => {
                return Err(about(name, &format!("is given a value that {ONLY_PARAMETRIC}")));
            }
            (None, _) => None,
        };
        if arguments.is_empty()
            && let Some(node) = self.sole_terminal(id)
        {
            self.inlined.insert(id);
            return Ok(Argument::Symbol(self.part(node, &(id, Vec::new(), None))?.expr));
        }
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
        Ok(Argument::Symbol(Expr::Rule(self.instance(id, arguments, value, name)?)))
    }

    /// The body of a rule that only renames a terminal. A terminal's rivals are found for each
    /// place where it is written, so it is best written wherever that rule is used.
    fn sole_terminal(&self, id: DefinitionId) -> Option<NodeId> {
        let definition = &self.definitions.all[id];
        let is_plain = self.builder.grammar.lexer == Lexer::Munching
            && !definition.name.is_terminal
            && !definition.is_parametric
            && definition.parameters.is_empty()
            && definition.attributes == Default::default();
        match sole_node(self.definitions, id).filter(|_| is_plain)? {
            Kind::Literal(_) | Kind::Name { name: Name { is_terminal: true, .. }, .. } => {
                definition.roots().next()
            }
            _ => None,
        }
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
        let mut used: FxHashSet<_> = self.instances.keys().map(|instance| instance.0).collect();
        used.extend(self.terminals.used.iter().chain(&self.inlined));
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
