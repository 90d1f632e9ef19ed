//! Gathers the definitions of a grammar and of those it imports, and checks the names they use.
//!
//! As in Lark, what an import does not name gets a prefix, as in `common__DIGIT`. A rule refers to
//! whatever a name means in the end. A terminal refers to what it meant in the terminal's own file.

use rustc_hash::FxHashMap;
use tokensieve_cfg::{Fault, Span};
use tokensieve_limits::{RULES, SOURCE_BYTES};

use super::extensions::Settings;
use super::syntax::parse;
use super::tree::{Definition, Import, Kind, Name, Node, NodeId, Statement};
use super::{LarkOptions, Source};
use crate::cursor::{charge, within};
use crate::report::{LineColumn, Warnings, quoted, suggestion};

const COMMON: &str = include_str!("../../stock/common.lark");
const STOCK: [(&str, &str); 3] = [
    ("common", COMMON),
    ("python", include_str!("../../stock/python.lark")),
    ("unicode", include_str!("../../stock/unicode.lark")),
];
/// The terminals that indentation supplies.
pub(super) const LAYOUT: [&str; 2] = ["_INDENT", "_DEDENT"];
/// Each file is read again for each that imports it, so a few can stand for very many.
const MAX_FILES: usize = 1000;
const MAX_IMPORT_DEPTH: usize = 32;
const IMPORT_WORK_PER_BYTE: usize = 16;

/// A position in [`Definitions::all`].
pub(super) type DefinitionId = usize;

#[derive(Default)]
pub(super) struct Definitions {
    pub nodes: Vec<Node>,
    pub all: Vec<Definition>,
    pub names: FxHashMap<String, DefinitionId>,
    /// The terminal that each name inside a terminal refers to.
    pub links: FxHashMap<NodeId, DefinitionId>,
    pub ignored: Vec<DefinitionId>,
    pub settings: Settings,
    /// Definitions from here on are in the grammar's own text.
    pub first_own: DefinitionId,
}

pub(super) fn load(
    source: Source<'_>,
    options: &LarkOptions,
    warnings: &mut Warnings,
) -> Result<Definitions, Fault> {
    let found = Definitions::default();
    let mut loader =
        Loader { found, options, open: Vec::new(), files: 0, bytes: 0, rules: 0, warnings };
    loader.found.names = loader.file(source)?;
    Ok(loader.found)
}

type Scope = FxHashMap<String, DefinitionId>;

struct Loader<'a> {
    found: Definitions,
    options: &'a LarkOptions,
    /// The grammars being imported, outermost first.
    open: Vec<String>,
    files: usize,
    bytes: usize,
    rules: usize,
    warnings: &'a mut Warnings,
}

impl Loader<'_> {
    fn file(&mut self, source: Source<'_>) -> Result<Scope, Fault> {
        let is_root = self.open.is_empty();
        let mut unheard = Warnings::default();
        let warnings = if is_root { &mut *self.warnings } else { &mut unheard };
        let mut imports: Vec<Vec<Import>> = Vec::new();
        let mut statements = Vec::new();
        for statement in parse(source, &mut self.found.nodes, warnings)? {
            match statement {
                Statement::Import(import) => {
                    let module = self.absolute(&import);
                    match imports.iter_mut().find(|all| self.absolute(&all[0]) == module) {
                        Some(all) => all.push(import),
                        None => imports.push(vec![import]),
                    }
                }
                other => statements.push(other),
            }
            if imports.len() > MAX_FILES {
                return Err(too_many_imports(None));
            }
        }
        let mut scope = Scope::default();
        let first_node = self.found.nodes.len();
        for same_module in imports {
            self.import(&same_module, &mut scope)?;
        }
        let own_nodes = |id: &NodeId| *id < first_node;
        let first = self.found.all.len();
        self.found.first_own = first;
        let mut extended = Vec::new();
        for statement in statements {
            extended.extend(self.apply(statement, &mut scope, is_root)?);
        }
        for text in LAYOUT.map(str::to_owned) {
            if is_root && self.options.indent && !scope.contains_key(&text) {
                let name = Name { text, is_terminal: true, span: 0..0 };
                self.apply(Statement::Define(Definition::declared(name)), &mut scope, is_root)?;
            }
        }
        extended.sort_unstable();
        extended.dedup();
        let imported = extended.into_iter().filter(|&id| id < first);
        for id in imported.chain(first..self.found.all.len()) {
            let stop = self.found.all[id].attributes.stop.clone().unwrap_or_default();
            let nodes: Vec<_> = self.found.all[id].nodes().chain(stop).filter(own_nodes).collect();
            nodes.into_iter().try_for_each(|node| self.resolve(node, id, &scope))?;
        }
        Ok(scope)
    }

    /// Returns the definition that the statement extends, if it does.
    fn apply(
        &mut self,
        statement: Statement,
        scope: &mut Scope,
        is_root: bool,
    ) -> Result<Option<DefinitionId>, Fault> {
        let all = &mut self.found.all;
        match statement {
            Statement::Define(new) if scope.contains_key(&new.name.text) => {
                Err(about(&new.name, "is already defined; `%override` replaces it"))
            }
            Statement::Override(new) | Statement::Extend(new)
                if !scope.contains_key(&new.name.text) =>
            {
                Err(about(&new.name, "is not defined earlier, so there is nothing to change"))
            }
            Statement::Define(new) | Statement::Override(new) => {
                self.rules += usize::from(!new.name.is_terminal);
                within(&RULES, self.rules, Some(new.name.span.clone()))?;
                scope.insert(new.name.text.clone(), all.len());
                all.push(new);
                Ok(None)
            }
            Statement::Extend(new) => {
                let id = scope[&new.name.text];
                let old = &mut all[id];
                if old.bodies.is_empty() || old.parameters != new.parameters {
                    return Err(about(&new.name, "has no body with these parameters to extend"));
                }
                old.bodies.extend(new.bodies);
                Ok(Some(id))
            }
            Statement::Ignore(terminal) if is_root => {
                self.found.ignored.push(all.len());
                all.push(terminal);
                Ok(None)
            }
            Statement::Settings(settings) => {
                self.found.settings = settings.over(self.found.settings);
                Ok(None)
            }
            Statement::Ignore(_) | Statement::Import(_) => Ok(None),
        }
    }

    /// Checks a name that the definition `owner` uses.
    fn resolve(&mut self, node: NodeId, owner: DefinitionId, scope: &Scope) -> Result<(), Fault> {
        let Kind::Name { name, .. } = &self.found.nodes[node].kind else { return Ok(()) };
        let owner = &self.found.all[owner];
        if owner.parameters.contains(&name.text) {
            return Ok(());
        }
        let Some(&target) = scope.get(&name.text) else {
            let is_common = COMMON.contains(&format!("\n{}:", name.text));
            let hint = match is_common {
                true => format!("; add `%import common.{}`", name.text),
                false => suggestion(&name.text, scope.keys().map(String::as_str)),
            };
            return Err(about(name, &format!("is used but never defined{hint}")));
        };
        if owner.name.is_terminal {
            if !self.found.all[target].name.is_terminal {
                return Err(about(name, "cannot be part of a terminal, or be ignored"));
            }
            self.found.links.insert(node, target);
        }
        Ok(())
    }

    fn absolute(&self, import: &Import) -> String {
        match self.open.last().and_then(|importer| importer.rsplit_once('.')) {
            Some((package, _)) if import.is_relative => format!("{package}.{}", import.module),
            _ => import.module.clone(),
        }
    }

    /// Loads one grammar, and adds to `scope` what the `imports` of it name.
    fn import(&mut self, imports: &[Import], scope: &mut Scope) -> Result<(), Fault> {
        let (first_node, first_definition) = (self.found.nodes.len(), self.found.all.len());
        let (module, span) = (self.absolute(&imports[0]), &imports[0].span);
        let inner = self.module(&module, span)?;

        let mut aliases = FxHashMap::default();
        let mut claim = |name: String, id, span: &Span| match scope.insert(name.clone(), id) {
            Some(other) if other != id => {
                Err(Fault::at(format!("{} is imported twice", quoted(&name)), span.clone()))
            }
            _ => Ok(()),
        };
        for import in imports {
            for (name, alias) in &import.names {
                if let Some(&id) = inner.get(name) {
                    aliases.insert(name, alias);
                    claim(alias.clone(), id, &import.span)?;
                } else if self.open.is_empty() {
                    let message = format!("{} defines no {}", quoted(&module), quoted(name));
                    self.warnings.add(message, &import.span);
                }
            }
        }
        let prefix = imports[0].module.replace('.', "__");
        let renamed = |name: &String| match (aliases.get(name), name.strip_prefix('_')) {
            (Some(&alias), _) => alias.clone(),
            (None, Some(rest)) => format!("_{prefix}__{rest}"),
            (None, None) => format!("{prefix}__{name}"),
        };
        inner.iter().try_for_each(|(name, &id)| claim(renamed(name), id, span))?;
        let rename = |name: &mut Name| (name.text, name.span) = (renamed(&name.text), span.clone());
        for node in &mut self.found.nodes[first_node..] {
            node.span = span.clone();
            if let Kind::Name { name, .. } = &mut node.kind {
                rename(name);
            }
        }
        for definition in &mut self.found.all[first_definition..] {
            rename(&mut definition.name);
            definition.parameters.iter_mut().for_each(|name| *name = renamed(name));
        }
        Ok(())
    }

    fn module(&mut self, module: &str, span: &Span) -> Result<Scope, Fault> {
        let given = self.options.imports.iter().map(|(name, text)| (name.as_str(), text.as_str()));
        let name = quoted(module);
        let Some((_, text)) = given.chain(STOCK).find(|&(known, _)| known == module) else {
            let reason = format!("there is no grammar {name}; pass its text in `imports`");
            return Err(Fault::at(reason, span.clone()));
        };
        if self.open.iter().any(|open| open == module) {
            return Err(Fault::at(format!("{name} imports itself"), span.clone()));
        }
        self.files += 1;
        self.bytes += text.len();
        if self.files > MAX_FILES
            || self.bytes > SOURCE_BYTES.get()
            || self.open.len() == MAX_IMPORT_DEPTH
        {
            return Err(too_many_imports(Some(span.clone())));
        }
        charge(IMPORT_WORK_PER_BYTE * text.len())?;
        self.open.push(module.to_owned());
        let scope = self.file(Source::lark(text, &Default::default())).map_err(|fault| {
            let position = LineColumn::new(text, fault.span.map_or(0, |span| span.start));
            let reason = format!("in {name} at {position}: {}", fault.reason);
            Fault { reason, span: Some(span.clone()), ..fault }
        });
        self.open.pop();
        scope
    }
}

fn too_many_imports(span: Option<Span>) -> Fault {
    let reason = format!(
        "imports may nest {MAX_IMPORT_DEPTH} deep, and read {MAX_FILES} grammars \
         of {} bytes in all",
        SOURCE_BYTES.get()
    );
    Fault::limit(reason, span)
}

/// Returns a fault that starts by saying what `name` is.
pub(super) fn about(name: &Name, complaint: &str) -> Fault {
    Fault::at(format!("{} {} {complaint}", name.kind(), quoted(&name.text)), name.span.clone())
}
