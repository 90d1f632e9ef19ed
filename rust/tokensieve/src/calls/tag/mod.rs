//! The structural tags that vLLM and SGLang pass to their grammar engines.

mod dispatch;
mod excludes;
mod node;
mod notation;
mod tokens;
mod triggers;

use std::collections::HashMap;
use std::sync::Arc;

use tokensieve_grammar::Blueprint;
use tokensieve_limits::{deep, meter};

use self::node::Node;
use super::parts::{intersection, optional, regex, sequence, text, union};
use super::{Result, compiling, parsed};
use crate::constraint::Kind;
use crate::error::quoted;
use crate::{Constraint, Error, Lexer, Limits, SchemaOptions, Token, Vocabulary};

/// The operations of reading one format.
const FORMAT_WORK: usize = 128;

/// What closes the enclosing tag, and so may not occur in free text inside it.
type Ends<'a> = &'a [String];

/// How the parts of a [`StructuralTag`] are read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TagOptions {
    /// For its schemas. The default is [`SchemaOptions::as_meant`].
    pub schemas: SchemaOptions,
    /// For its Lark grammars.
    pub lexer: Lexer,
}

impl Default for TagOptions {
    fn default() -> Self {
        Self { schemas: SchemaOptions::as_meant(), lexer: Lexer::default() }
    }
}

/// The texts that a structural tag describes, in XGrammar's JSON.
///
/// ```
/// use tokensieve::{Limits, StructuralTag, TagOptions};
///
/// let spec = r#"{
///     "triggers": ["<add"],
///     "structures": [{"begin": "<add>", "schema": {"maxItems": 2}, "end": "</add>"}]
/// }"#;
/// let tag = StructuralTag::new(spec, &TagOptions::default(), &Limits::default())?;
/// assert!(tag.constraint().matches("So <add>[1, 2]</add> it is.")?);
/// assert!(!tag.constraint().matches("So <add>[1, 2, 3]</add> it is.")?);
/// # Ok::<(), tokensieve::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct StructuralTag {
    constraint: Constraint,
    spec: Arc<str>,
    options: TagOptions,
    has_tokens: bool,
}

impl StructuralTag {
    /// Reads `{"type": "structural_tag", "format": ...}`, or the older
    /// `{"structures": ..., "triggers": ...}`. An error's location is a JSON Pointer into it.
    pub fn new(spec: &str, options: &TagOptions, limits: &Limits) -> Result<Self> {
        Self::read(spec, options, None, limits)
    }

    /// Returns its texts. To compile them, take [`Self::for_vocabulary`] instead.
    pub fn constraint(&self) -> &Constraint {
        &self.constraint
    }

    /// Returns whether any part of it matches tokens rather than text, so that its texts depend on
    /// the vocabulary.
    pub fn has_token_ids(&self) -> bool {
        self.has_tokens
    }

    /// Returns the constraint to compile for `vocab`, in which such parts match just their tokens.
    pub fn for_vocabulary(&self, vocab: &Vocabulary, limits: &Limits) -> Result<Constraint> {
        match self.has_tokens {
            true => Ok(Self::read(&self.spec, &self.options, Some(vocab), limits)?.constraint),
            false => Ok(self.constraint.clone()),
        }
    }

    fn read(
        spec: &str,
        options: &TagOptions,
        vocab: Option<&Vocabulary>,
        limits: &Limits,
    ) -> Result<Self> {
        let bytes = spec.len() + options.schemas.resource_bytes();
        let (warnings, has_tokens, end_token, single_tokens) = Default::default();
        let mut reader =
            Reader { options, vocab, limits, warnings, has_tokens, end_token, single_tokens };
        let constraint = compiling(limits, bytes, || {
            let json = parsed(spec, "the structural tag", Error::refusal)?;
            let kind = reader.document(&Node::new(json.root(), 0))?;
            Constraint::read(limits, bytes, || Ok(kind))
        })?;
        let constraint = constraint.with_warnings(reader.warnings);
        let (spec, options) = (spec.into(), options.clone());
        Ok(Self { constraint, spec, options, has_tokens: reader.has_tokens })
    }
}

struct Reader<'a> {
    options: &'a TagOptions,
    vocab: Option<&'a Vocabulary>,
    limits: &'a Limits,
    warnings: Vec<String>,
    has_tokens: bool,
    /// The token that closes the enclosing tag, if one does.
    end_token: Option<Token>,
    /// The part for each token that has been met, so that all its uses share one set.
    single_tokens: HashMap<Token, Blueprint>,
}

impl Reader<'_> {
    fn document(&mut self, root: &Node) -> Result<Kind> {
        let Some(format) = root.find("format")? else {
            return Ok(self.structures(root)?.into());
        };
        // A schema or a pattern that stands alone keeps its own machine.
        match self.notation(kind_of(&format)?, &format)? {
            Some(alone) => self.warn_of_unread(&format).map(|()| alone.kind),
            None => Ok(self.format(&format, &[])?.into()),
        }
    }

    fn format(&mut self, node: &Node, ends: Ends) -> Result<Blueprint> {
        meter::charge(FORMAT_WORK)?;
        let kind = kind_of(node)?;
        let part = match self.notation(kind, node)? {
            Some(part) => part.blueprint(),
            None => deep(|| self.composed(kind, node, ends))?,
        };
        self.warn_of_unread(node).map(|()| part)
    }

    fn formats(&mut self, list: &Node, ends: Ends) -> Result<Vec<Blueprint>> {
        list.items()?.iter().map(|item| self.format(item, ends)).collect()
    }

    fn composed(&mut self, kind: &str, node: &Node, ends: Ends) -> Result<Blueprint> {
        let mut content = || self.format(&node.get("content")?, ends);
        match kind {
            "const_string" => Ok(Blueprint::delimiter(node.get("value")?.string()?)),
            "json_schema" | "qwen_xml_parameter" => self.styled(node, ends),
            "any_text" => {
                let any = text(&[], &self.excluded(node, ends)?, node.count("max_tokens")?)?;
                match node.count("max_chars")? {
                    Some(most) => intersection([any, regex(&format!("(?s:.){{0,{most}}}"))?]),
                    None => Ok(any),
                }
            }
            "any_tokens" => self.free_tokens(node, &[], (0, node.count("max_tokens")?)),
            "exclude_token" => self.free_tokens(node, &[], (1, Some(1))),
            "token" => self.token(&node.get("token")?).map(|token| self.one(&token)),
            "sequence" => sequence(self.formats(&node.get("elements")?, ends)?),
            "or" => self.one_of(&node.get("elements")?, ends),
            "optional" => optional(content()?),
            "plus" | "star" => Ok(content()?.repeat((kind == "plus").into(), None, None)?),
            "repeat" => content()?
                .repeat(node.count("min")?.unwrap_or(0), node.count("max")?, None)
                .map_err(|error| Error::from(error).under(&node.value.pointer())),
            "tag" => {
                let begin = node.get("begin")?;
                let opening = match begin.value.is_object() {
                    true => self.token(&begin.get("token")?).map(|token| self.one(&token))?,
                    false => Blueprint::delimiter(begin.string()?),
                };
                sequence([opening, self.after_begin(node)?])
            }
            "tags_with_separator" => {
                let tag = self.one_of(&node.get("tags")?, ends)?;
                let most = node.flag("stop_after_first", false)?.then_some(1);
                let least = node.flag("at_least_one", false)?.into();
                let separator = Blueprint::delimiter(node.get("separator")?.string()?);
                Ok(tag.repeat(least, most, Some(separator))?)
            }
            "triggered_tags" => self.triggered_tags(node, ends),
            "token_triggered_tags" => self.token_triggered_tags(node),
            "dispatch" => self.dispatch(node, ends),
            "token_dispatch" => self.token_dispatch(node, ends),
            _ => Err(node.get("type")?.refusal(format!("unknown type of format {}", quoted(kind)))),
        }
    }

    fn one_of(&mut self, list: &Node, ends: Ends) -> Result<Blueprint> {
        union(filled(self.formats(list, ends)?, list)?)
    }

    /// The content of a tag, and its end.
    fn after_begin(&mut self, tag: &Node) -> Result<Blueprint> {
        let (end, content) = (tag.get("end")?, tag.get("content")?);
        let token = end.value.is_object().then(|| self.token(&end.get("token")?)).transpose()?;
        let outer = std::mem::replace(&mut self.end_token, token.clone());
        let rest = match token {
            Some(token) => {
                let ends = self.spelling(&token);
                sequence([self.format(&content, ends.as_slice())?, self.one(&token)])?
            }
            None => self.up_to_text(tag, &content)?,
        };
        self.end_token = outer;
        Ok(rest)
    }

    /// The `content` of a tag, and its end, which is one string or a choice of several.
    fn up_to_text(&mut self, tag: &Node, content: &Node) -> Result<Blueprint> {
        let end = tag.get("end")?;
        let listed = if end.value.is_array() { end.items()? } else { vec![tag.get("end")?] };
        let closers = listed.iter().map(Node::string).collect::<Result<Vec<_>>>()?;
        let ends =
            Vec::from_iter(closers.iter().filter(|end| !end.is_empty()).map(|&end| end.into()));
        let is_text =
            content.find("type")?.is_some_and(|kind| kind.value.as_str() == Some("any_text"));
        if is_text && !ends.is_empty() && ends == closers && content.find("max_chars")?.is_none() {
            let excluded = self.excluded(content, &ends)?;
            let others = &excluded[..excluded.len() - ends.len()];
            meter::charge(others.len() * ends.iter().map(|end| 4 + end.len() / 4).sum::<usize>())?;
            // Text that runs up to the end would keep a part of it, such as `</`, out of the end.
            let is_inside =
                |part: &String| !ends.contains(part) && ends.iter().any(|end| end.contains(part));
            if !others.iter().any(is_inside) {
                let ended = text(&ends, &excluded, content.count("max_tokens")?)?;
                return self.warn_of_unread(content).map(|()| ended);
            }
        }
        let content = self.format(content, &ends)?;
        sequence([content, union(filled(closers, &end)?.into_iter().map(Blueprint::delimiter))?])
    }

    /// The strings to keep out of free text, with `ends` last.
    fn excluded(&self, node: &Node, ends: Ends) -> Result<Vec<String>> {
        let own = node.strings("excludes")?.into_iter().map(String::from);
        Ok(own.chain(ends.iter().cloned()).collect())
    }

    fn warn_of_unread(&mut self, node: &Node) -> Result<()> {
        for field in node.unread() {
            meter::charge(FORMAT_WORK)?;
            self.warnings.push(format!("the field {} has no effect", quoted(&field.pointer())));
        }
        Ok(())
    }
}

fn kind_of<'a>(node: &Node<'a>) -> Result<&'a str> {
    let is_tag = node.find("type")?.is_none() && node.find("begin")?.is_some();
    if is_tag { Ok("tag") } else { node.get("type")?.string() }
}

/// `items`, which were read from `list`, unless there are none.
fn filled<T>(items: Vec<T>, list: &Node) -> Result<Vec<T>> {
    if items.is_empty() { Err(list.refusal("this list may not be empty")) } else { Ok(items) }
}
