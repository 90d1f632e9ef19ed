//! Turns the subschemas that the root can reach into terms.
//!
//! Invariants: a subschema is lowered once for each dynamic scope; its conjuncts keep the order
//! of its keywords, with the `unevaluated` ones last; and the target of a reference waits on a
//! work list, so that only nesting in the text makes the lowering recurse.

mod arrays;
mod evaluated;
mod formats;
mod logic;
mod nullable;
mod objects;
mod references;
mod scalars;
mod unevaluated;

use std::borrow::Cow;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use tokensieve_limits::{Limit, NESTING, deep, meter};

use self::evaluated::{Evaluated, Part};
use self::references::{References, ScopeId};
use crate::document::{Document, Json, JsonText, NodeId};
use crate::error::{ErrorKind, SchemaError, clip};
use crate::format::Formats;
use crate::keyword::{Draft, Keyword, misspelt};
use crate::resolve;
use crate::schema::ReadOptions;
use crate::term::{Node, Term, Terms};
use crate::warnings::Warnings;

/// The operations for one entry of a table.
const ENTRY_WORK: usize = 16;

type Result<T> = std::result::Result<T, SchemaError>;

pub(crate) struct Lowered {
    pub(crate) terms: Terms,
    pub(crate) root: Term,
    pub(crate) warnings: Vec<String>,
    /// What each subschema became.
    pub(crate) origins: Vec<(Term, NodeId)>,
}

/// A subschema, with all that its meaning depends on.
#[derive(Clone, Copy)]
struct Subschema {
    node: NodeId,
    draft: Draft,
    scope: ScopeId,
}

impl Subschema {
    /// Another value of the same subschema, or a subschema that has yet to be entered.
    fn at(self, node: NodeId) -> Self {
        Self { node, ..self }
    }

    /// The draft is left out because the node decides it.
    fn key(self) -> SubschemaKey {
        (self.node, self.scope)
    }
}

type SubschemaKey = (NodeId, ScopeId);

struct Lowering<'a> {
    text: &'a JsonText,
    document: &'a Document,
    formats: &'a dyn Formats,
    options: &'a ReadOptions,
    terms: Terms,
    warnings: Warnings,
    lowered: FxHashMap<SubschemaKey, Term>,
    references: References<'a>,
    /// `None` while the answer is being worked out.
    evaluated: FxHashMap<(SubschemaKey, Part), Option<Rc<Evaluated>>>,
    /// Each `not` and `if`, with its operand.
    negations: Vec<(NodeId, Term)>,
    /// The term of `uniqueItems`, once it is used.
    unique: Option<Term>,
    /// Each `"nullable": true` that is ignored, with its subschema.
    nullables: Vec<(NodeId, Term)>,
    nesting: usize,
}

pub(crate) fn lower(
    text: &JsonText,
    options: &ReadOptions,
    formats: &dyn Formats,
) -> Result<Lowered> {
    let document = &text.document;
    let expected = (document.nodes().len() / 3).min(1 << 12);
    let mut lowering = Lowering {
        text,
        document,
        formats,
        options,
        terms: Terms::default(),
        warnings: Warnings::default(),
        lowered: FxHashMap::with_capacity_and_hasher(expected, FxBuildHasher),
        references: References::new(document),
        evaluated: FxHashMap::default(),
        negations: Vec::new(),
        unique: None,
        nullables: Vec::new(),
        nesting: 0,
    };
    lowering.expect_schema(NodeId::ROOT)?;
    let top = Subschema { node: NodeId::ROOT, draft: Draft::Unstated, scope: ScopeId::EMPTY };
    let root = lowering.subschema(top)?;
    lowering.define_references()?;
    lowering.warn_of_negated_uniqueness();
    lowering.warn_of_nullables();
    for &member in document.repeated() {
        lowering.warn(member, "this key is repeated, and only its last value counts");
    }
    let origins = lowering.lowered.iter().map(|(&(node, _), &term)| (term, node)).collect();
    Ok(Lowered { terms: lowering.terms, root, warnings: lowering.warnings.into_lines(), origins })
}

impl Lowering<'_> {
    fn subschema(&mut self, schema: Subschema) -> Result<Term> {
        let schema = self.enter(schema)?;
        if let Some(&term) = self.lowered.get(&schema.key()) {
            return Ok(term);
        }
        let term = match self.document.json(schema.node) {
            Json::Bool(holds) => holds.into(),
            Json::Object(members) => {
                self.within(schema.node, &NESTING, self.nesting)?;
                meter::charge(32 * members.len())?;
                self.nesting += 1;
                let term = deep(|| self.conjunction(schema, members));
                self.nesting -= 1;
                term?
            }
            _ => {
                self.or_dropped(schema.node, self.expect_schema(schema.node))?;
                Term::TRUE
            }
        };
        self.lowered.insert(schema.key(), term);
        Ok(term)
    }

    fn expect_schema(&self, node: NodeId) -> Result<()> {
        match self.document.json(node) {
            Json::Object(_) | Json::Bool(_) => Ok(()),
            _ => Err(self.document.malformed(node, "a schema (an object or a Boolean)")),
        }
    }

    /// Applies what a subschema says about its own draft and dynamic scope.
    fn enter(&mut self, mut schema: Subschema) -> Result<Subschema> {
        if let Some(declaration) = self.document.get(schema.node, "$schema") {
            let draft = self.declared_draft(declaration);
            schema.draft = self.or_dropped(declaration, draft)?.unwrap_or(Draft::Unstated);
        }
        schema.scope = self.scope_within(schema)?;
        Ok(schema)
    }

    fn declared_draft(&mut self, declaration: NodeId) -> Result<Draft> {
        let uri = self.document.string(declaration)?;
        if Draft::is_obsolete(uri) {
            return Err(self.document.error(declaration, ErrorKind::ObsoleteDraft));
        }
        Ok(resolve::dialect(self.document, uri).unwrap_or_else(|| {
            let message = format!("unknown meta-schema `{}`; reading draft 2020-12", clip(uri));
            self.warn(declaration, &message);
            Draft::Unstated
        }))
    }

    fn conjunction(&mut self, schema: Subschema, members: &[NodeId]) -> Result<Term> {
        let document = self.document;
        let mut conjuncts = SmallVec::<[Term; 8]>::new();
        let (mut last, mut nullable) = (Vec::new(), None);
        let mut members = Cow::from(members);
        if self.options.own_properties_first {
            let rank = |key| ["allOf", "$ref", "anyOf", "oneOf"].iter().position(|&it| it == key);
            members.to_mut().sort_by_key(|&value| rank(document.key(value)));
        }
        for &value in &*members {
            match self.keyword_at(schema, value) {
                Some(keyword @ (Keyword::UnevaluatedProperties | Keyword::UnevaluatedItems)) => {
                    last.push((keyword, value));
                }
                Some(keyword) => conjuncts.push(self.keyword_or_dropped(schema, keyword, value)?),
                None if document.has_key(value, "nullable") => nullable = Some(value),
                None => self.warn_of_ignored(schema, value),
            }
        }
        for (keyword, value) in last {
            conjuncts.push(self.keyword_or_dropped(schema, keyword, value)?);
        }
        if schema.draft == Draft::V7 && document.get(schema.node, "$ref").is_none() {
            conjuncts.push(self.content(schema)?);
        }
        if self.options.if_stated && self.speaks_of_other_keys(schema) {
            conjuncts.push(self.terms.add(Node::Open));
        }
        conjuncts.retain(|conjunct| *conjunct != Term::TRUE);
        let term = self.terms.and(&conjuncts);
        Ok(nullable.map_or(term, |flag| self.nullable(flag, term)))
    }

    /// The keyword whose value this is, if it is in force.
    fn keyword_at(&self, schema: Subschema, value: NodeId) -> Option<Keyword> {
        Keyword::named(self.document.key(value)).filter(|&keyword| self.in_force(schema, keyword))
    }

    fn in_force(&self, schema: Subschema, keyword: Keyword) -> bool {
        let hidden = schema.draft.ref_stands_alone()
            && keyword != Keyword::Ref
            && self.document.get(schema.node, "$ref").is_some();
        schema.draft.has(keyword) && !hidden
    }

    /// The value of a keyword of this subschema, if it is present and in force.
    fn sibling(&self, schema: Subschema, keyword: Keyword) -> Option<NodeId> {
        self.document.get(schema.node, keyword.name()).filter(|_| self.in_force(schema, keyword))
    }

    fn keyword_or_dropped(
        &mut self,
        schema: Subschema,
        keyword: Keyword,
        value: NodeId,
    ) -> Result<Term> {
        let term = self.keyword(schema, keyword, value);
        Ok(self.or_dropped(value, term)?.unwrap_or(Term::TRUE))
    }

    fn keyword(&mut self, schema: Subschema, keyword: Keyword, value: NodeId) -> Result<Term> {
        use Keyword as K;
        match keyword {
            K::Ref | K::RecursiveRef | K::DynamicRef => {
                let target = self.target(schema, keyword, value)?;
                self.deferred(target)
            }
            K::AllOf => self.subschemas(schema, value).map(|all| self.terms.and(&all)),
            K::AnyOf => self.subschemas(schema, value).map(|all| self.any_of(all)),
            K::OneOf => self.subschemas(schema, value).map(|all| self.terms.one(&all)),
            K::Not => self.negated(schema.at(value)).map(|term| self.failure(term)),
            K::If => self.conditional(schema, value),
            K::Type => self.types(value),
            K::Enum => self.among(value, self.document.items(value)?),
            K::Const => self.among(value, &[value]),
            K::Minimum | K::Maximum => self.bound(schema, keyword, value),
            K::ExclusiveMinimum | K::ExclusiveMaximum => self.exclusive_bound(keyword, value),
            K::MultipleOf => self.multiple_of(value),
            K::MinLength => self.at_least(value, |min, max| Node::Length { min, max }),
            K::MaxLength => self.at_most(value, |min, max| Node::Length { min, max }),
            K::Pattern => self.value_pattern(value),
            K::Format => self.format(value),
            K::Inline => self.inline_format(value),
            K::Properties => self.properties(schema, value),
            K::PatternProperties => self.pattern_properties(schema, value),
            K::AdditionalProperties => self.additional_properties(schema, value),
            K::UnevaluatedProperties => self.unevaluated_properties(schema, value),
            K::PropertyNames => self.property_names(schema, value),
            K::Required => self.required(value),
            K::MinProperties => self.at_least(value, |min, max| Node::MemberCount { min, max }),
            K::MaxProperties => self.at_most(value, |min, max| Node::MemberCount { min, max }),
            K::Dependencies | K::DependentRequired | K::DependentSchemas => {
                self.dependencies(schema, keyword, value)
            }
            K::PrefixItems => self.tuple(schema, value),
            K::Items => self.items(schema, value),
            K::AdditionalItems => self.additional_items(schema, value),
            K::UnevaluatedItems => self.unevaluated_items(schema, value),
            K::Contains => self.contains(schema, value),
            K::MinItems => self.at_least(value, |min, max| Node::ItemCount { min, max }),
            K::MaxItems => self.at_most(value, |min, max| Node::ItemCount { min, max }),
            K::UniqueItems => self.unique_items(value),
            // These act only through another keyword.
            K::Definitions | K::Defs | K::Then | K::Else | K::MinContains | K::MaxContains => {
                Ok(Term::TRUE)
            }
        }
    }

    fn subschemas(&mut self, schema: Subschema, list: NodeId) -> Result<Vec<Term>> {
        self.document.items(list)?.iter().map(|&item| self.subschema(schema.at(item))).collect()
    }

    /// Turns a fault in the value at `node` into a warning, if the caller asked for that.
    fn or_dropped<T>(&mut self, node: NodeId, outcome: Result<T>) -> Result<Option<T>> {
        // A keyword that ran out of work is not at fault.
        meter::charge(0)?;
        match outcome {
            Err(error) if self.options.drop_unsupported && error.is_droppable() => {
                let what = match self.document.key(node) {
                    "" => "a subschema".to_owned(),
                    key => format!("`{}`", clip(key)),
                };
                self.warnings.dropped(node, &what, &error);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// Refuses an `amount`, reached at `node`, that is past `limit`.
    fn within(&self, node: NodeId, limit: &Limit, amount: usize) -> Result<()> {
        limit.check(amount).map_err(|limit| self.document.error(node, limit))
    }

    fn warn(&mut self, node: NodeId, message: &str) {
        self.warnings.remark(self.document, node, message);
    }

    fn warn_of_ignored(&mut self, schema: Subschema, value: NodeId) {
        let (name, draft) = (self.document.key(value), schema.draft.name());
        let message = match Keyword::named(name) {
            Some(Keyword::Definitions | Keyword::Defs) => return,
            Some(keyword) if schema.draft.has(keyword) => {
                format!("`{name}` is ignored beside `$ref` in {draft}")
            }
            Some(_) => format!("`{name}` is ignored, because {draft} does not have it"),
            None if name == "contentSchema" => {
                if self.sibling(schema, Keyword::Inline).is_some() {
                    return;
                }
                r#"`contentSchema` is not enforced; `"x-tokensieve": {"json_schema": …}` is"#.into()
            }
            None => match misspelt(name) {
                Some(meant) => {
                    format!("unknown keyword `{name}` is ignored; did you mean `{meant}`?")
                }
                None => return,
            },
        };
        self.warn(value, &message);
    }
}
