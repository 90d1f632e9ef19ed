//! The formats of a structural tag that hold a pattern, a grammar or a schema.

use tokensieve_grammar::Blueprint;
use tokensieve_limits::meter;
use tokensieve_notation::python_escapes;

use super::{Ends, Node, Reader, Result, excludes};
use crate::calls::ArgumentStyle;
use crate::calls::listing::closing;
use crate::calls::schemas::tool_schema;
use crate::constraint::wrappers::json_object;
use crate::error::quoted;
use crate::{Constraint, Error, LarkOptions, PropertyOrder, SchemaOptions, Whitespace};

/// The longest gap that [`Whitespace::Flexible`] allows.
const LONGEST_FLEXIBLE_GAP: u32 = 65;

impl Reader<'_> {
    /// The constraint of a format that is just a source in another notation.
    pub(super) fn notation(&mut self, kind: &str, node: &Node) -> Result<Option<Constraint>> {
        let (source, part);
        match kind {
            "regex" => {
                source = node.get("pattern")?;
                // `.` matches a line break too. A fault is placed in the pattern as it was given.
                let (pattern, limits) = (source.string()?, self.limits);
                part = Constraint::regex(&format!("(?s){}", python_escapes(pattern)), limits)
                    .map_err(|error| {
                        let given = Constraint::regex(pattern, limits).err();
                        given
                            .filter(|it| !matches!(it, Error::Constraint { is_limit: true, .. }))
                            .unwrap_or(error)
                    });
            }
            "grammar" => {
                source = node.get("grammar")?;
                let options = LarkOptions { lexer: self.options.lexer, ..LarkOptions::default() };
                part = match node.string_or("syntax", "ebnf")? {
                    "ebnf" => Constraint::ebnf(source.string()?, self.limits),
                    "lark" => Constraint::lark(source.string()?, &options, self.limits),
                    _ => {
                        return Err(node
                            .get("syntax")?
                            .refusal(r#"the syntax must be "ebnf" or "lark""#));
                    }
                };
            }
            "json_schema" if style_of(node)? == ArgumentStyle::Json => {
                let options = self.schema_options(node, false)?;
                return Ok(Some(self.schema(&node.get("json_schema")?, &options)?.1));
            }
            _ => return Ok(None),
        }
        self.located(&source, part).map(Some)
    }

    /// A schema in a style other than JSON.
    pub(super) fn styled(&mut self, node: &Node, ends: Ends) -> Result<Blueprint> {
        let style = style_of(node)?;
        let (options, source) = (self.schema_options(node, true)?, node.get("json_schema")?);
        let ((text, schema), pointer) = (self.schema(&source, &options)?, source.value.pointer());
        let mut dropped = Vec::new();
        let part = style.content(&text, &schema, &options, ends, &mut dropped);
        self.warnings.extend(dropped.iter().map(|it| format!("in {}: {it}", quoted(&pointer))));
        part.map_err(|error| error.under(&pointer))
    }

    /// The text and the constraint of the schema that `source` is, or holds as JSON text.
    pub(super) fn schema(
        &mut self,
        source: &Node,
        options: &SchemaOptions,
    ) -> Result<(String, Constraint)> {
        let value = source.value;
        let text = match value.as_str() {
            Some(text) => text.to_owned(),
            None if value.as_bool().is_some() => value.to_string(),
            None if value.is_object() => {
                let members = value.children().map(|member| (member.key(), member.to_string()));
                json_object(members.chain(closing(value, options)))
            }
            None => return Err(value.malformed("a schema").into()),
        };
        let schema = self.located(source, tool_schema(&text, options, self.limits))?;
        Ok((text, schema))
    }

    /// With `is_bare`, strings may stand without JSON's escapes.
    fn schema_options(&self, node: &Node, is_bare: bool) -> Result<SchemaOptions> {
        let mut options = self.options.schemas.clone();
        if let Some(pattern) = excludes::pattern(&node.strings("excludes")?, is_bare)? {
            let given = options.every_string.map(|given| format!(r"^(?=[\s\S]*(?:{given}))"));
            options.every_string = Some(given.unwrap_or_default() + &pattern);
        }
        if node.flag("any_order", false)? {
            options.property_order = PropertyOrder::Any;
        }
        match node.count("max_whitespace_cnt")? {
            Some(0) => options.whitespace = Whitespace::Compact,
            Some(1..LONGEST_FLEXIBLE_GAP) => options.whitespace = Whitespace::Spaced,
            _ => {}
        }
        Ok(options)
    }

    /// Places the fault or the warnings of a part at its `source`.
    fn located(&mut self, source: &Node, part: Result<Constraint, Error>) -> Result<Constraint> {
        let part = part.map_err(|error| error.under(&source.value.pointer()))?;
        for warning in part.warnings() {
            meter::charge(warning.len())?;
            self.warnings.push(format!("in {}: {warning}", quoted(&source.value.pointer())));
        }
        Ok(part)
    }
}

/// The style of a schema, which is a name or a dialect.
fn style_of(node: &Node) -> Result<ArgumentStyle> {
    let name = match node.get("type")?.string()? {
        "qwen_xml_parameter" => "qwen_xml",
        _ => match node.find("style")? {
            None => "json",
            Some(style) if style.value.is_object() => {
                let text = style.value.to_string();
                meter::charge(8 * text.len())?;
                return serde_json::from_str(&text).map_err(|it| style.refusal(it.to_string()));
            }
            Some(style) => style.string()?,
        },
    };
    match ArgumentStyle::named(name) {
        Some(style) => Ok(style),
        None => Err(node.get("style")?.refusal(ArgumentStyle::unknown(name))),
    }
}
