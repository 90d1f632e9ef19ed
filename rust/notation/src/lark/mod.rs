//! Reads Lark's notation: text to statements, statements to definitions, definitions to a grammar.
//!
//! llguidance's dialect takes the same road. Its own syntax is in `extensions` and `parameters`.

mod attributes;
mod captures;
mod definitions;
mod extensions;
mod ignoring;
mod languages;
mod literal;
mod nullable;
mod parameters;
mod permutations;
mod rules;
mod syntax;
mod terminals;
mod tree;

use std::cell::Cell;

use extensions::Embedded;
use tokensieve_cfg::{Fault, Lexer};

use crate::cursor::charge;
use crate::report::Warnings;
use crate::{Part, Reading};

/// Whose reading of the notation holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// Lark's, unless only llguidance's can read the grammar.
    #[default]
    Auto,
    /// That of the `lark` package.
    Lark,
    /// That of llguidance.
    Llguidance,
}

/// How to read a Lark grammar.
#[derive(Clone, Debug)]
pub struct LarkOptions {
    /// The rule that a whole text must match.
    pub start: String,
    /// How text divides into terminals.
    pub lexer: Lexer,
    /// Whether to supply `_INDENT` and `_DEDENT` after `_NEWLINE`, as for Python.
    pub indent: bool,
    /// The dotted name and the text of each grammar that `%import` may name, beside the stock ones.
    pub imports: Vec<(String, String)>,
    /// Whose reading of the notation holds.
    pub dialect: Dialect,
}

impl Default for LarkOptions {
    fn default() -> Self {
        let (imports, dialect) = Default::default();
        Self { start: "start".to_owned(), lexer: Lexer::Words, indent: false, imports, dialect }
    }
}

/// The text of one grammar, which may be nested in others.
#[derive(Clone, Copy)]
struct Source<'a> {
    /// The whole text, up to the end of this grammar.
    text: &'a str,
    start: usize,
    /// The grammars around it.
    depth: usize,
    is_llguidance: bool,
    found: &'a Found,
}

/// What parsing finds anywhere in a text, and holds for all the grammars in it.
#[derive(Default)]
struct Found {
    has_extension: Cell<bool>,
    has_lazy: Cell<bool>,
    may_start_ignored: Cell<bool>,
}

impl<'a> Source<'a> {
    fn lark(text: &'a str, found: &'a Found) -> Self {
        Self { text, start: 0, depth: 0, is_llguidance: false, found }
    }
}

/// Reads a Lark grammar. What is imported is placed at the `%import` that brought it in.
pub fn read_lark(text: &str, options: &LarkOptions) -> Result<Reading, Fault> {
    let found = Found::default();
    let read_as = |is_llguidance| {
        let mut warnings = Warnings::default();
        let source = Source { is_llguidance, ..Source::lark(text, &found) };
        let reading = read(source, options, &mut warnings)?;
        Ok(Reading { warnings: warnings.finish(text), ..reading })
    };
    match options.dialect {
        Dialect::Lark => read_as(false),
        Dialect::Llguidance => read_as(true),
        Dialect::Auto => read_as(false).or_else(|as_lark: Fault| match as_lark.is_limit {
            true => Err(as_lark),
            false => {
                read_as(true).map_err(|own| if found.has_extension.get() { own } else { as_lark })
            }
        }),
    }
}

fn read(
    source: Source<'_>,
    options: &LarkOptions,
    warnings: &mut Warnings,
) -> Result<Reading, Fault> {
    let definitions = definitions::load(source, options, warnings)?;
    if source.is_llguidance && options.indent {
        return Err(Fault::unplaced(
            "llguidance's dialect has no indentation, so it takes no `indent`",
        ));
    }
    let (grammar, embedded) =
        rules::lower(&definitions, source, options, Default::default(), warnings)?;
    let mut parts = Vec::new();
    for (embedded, span) in embedded {
        let part = match embedded {
            Embedded::Schema => Part::Schema,
            Embedded::Named(name) => Part::Named(name),
            Embedded::Grammar => {
                let (text, depth) = (&source.text[..span.end], source.depth + 1);
                let inner = Source { text, start: span.start, depth, ..source };
                charge(
                    span.len() + options.imports.iter().map(|it| it.1.len() / 4).sum::<usize>(),
                )?;
                let options = LarkOptions { start: "start".to_owned(), ..options.clone() };
                let reading = tokensieve_limits::deep(|| read(inner, &options, warnings));
                let placed =
                    |fault: Fault| Fault { span: fault.span.or(Some(span.clone())), ..fault };
                Part::Grammar(reading.map_err(placed)?.into())
            }
        };
        parts.push((part, span));
    }
    Ok(Reading { grammar, parts, warnings: Vec::new() })
}
