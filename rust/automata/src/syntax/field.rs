//! Restates the pattern of a Pydantic field in ECMA-262, which JSON Schema's `pattern` takes.
//!
//! Invariant: the field's engine finds a match in every text in which the result has one.

use std::sync::LazyLock;

use regex_syntax::ast::{self, AssertionKind, Flag};
use tokensieve_limits::{SOURCE_BYTES, deep, meter};

use super::Dialect;
use super::ast::{Anchor, Ast, Count, Node, NodeId, Side};
use super::named;
use super::parser::Parser;
use super::rust::convert;
use crate::charset::CharSet;
use crate::error::{Error, ErrorKind, Result};

/// What searches a field's value for its pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegexEngine {
    /// The `regex` crate.
    Rust,
    /// Python's `re` before 3.14, which finds no `\B` in the empty text.
    Python,
    /// Python's `re` from 3.14.
    Python314,
}

/// Rust's `\w`, `\d` and `\s`. A class that holds one names it, since people read these patterns.
pub(super) static SHORTHANDS: LazyLock<[(&str, CharSet); 3]> = LazyLock::new(|| {
    [r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}", r"\p{Nd}", r"\p{White_Space}"]
        .map(|names| (names, named::builtin(&format!("[{names}]"))))
});

/// Restates `source`, as `engine` reads it, in ECMA-262.
///
/// ```
/// use tokensieve_automata::{RegexEngine, field_pattern};
///
/// assert_eq!(field_pattern(r"(?i)^a\d+\z", RegexEngine::Rust)?, r"^[Aa][\p{Nd}]+$");
/// # Ok::<(), tokensieve_automata::Error>(())
/// ```
pub fn field_pattern(source: &str, engine: RegexEngine) -> Result<String> {
    let ast = match engine {
        RegexEngine::Rust => parse_rust(source)?,
        _ => {
            let mut parser = Parser::new(source, Dialect::Python);
            parser.follows_re = true;
            parser.run()?
        }
    };
    let mut writer = Writer { ast: &ast, engine, text: String::new() };
    writer.node(ast.root, false)?;
    Ok(writer.text)
}

fn parse_rust(source: &str) -> Result<Ast> {
    SOURCE_BYTES.check(source.len())?;
    let malformed = |span| refusal("Rust's `regex` cannot read this", span);
    let tree = ast::parse::Parser::new().parse(source).map_err(|error| malformed(*error.span()))?;
    ast::visit(&tree, Supported)?;
    let hir = regex_syntax::hir::translate::Translator::new().translate(source, &tree);
    let mut ast = Ast::new();
    ast.root = convert(&hir.map_err(|error| malformed(*error.span()))?, &mut ast);
    Ok(ast)
}

pub(super) fn refusal(reason: &'static str, span: ast::Span) -> Error {
    Error::at(ErrorKind::Unsupported(reason), span.start.offset..span.end.offset)
}

/// Refuses what only Rust has, and `a*+`, which is possessive everywhere else.
struct Supported;

impl ast::Visitor for Supported {
    type Output = ();
    type Err = Error;

    fn finish(self) -> Result<()> {
        Ok(())
    }

    fn visit_pre(&mut self, node: &ast::Ast) -> Result<()> {
        use AssertionKind::{
            EndLine, EndText, NotWordBoundary, StartLine, StartText, WordBoundary,
        };
        let keeps_lines = |flags: &ast::Flags| flags.flag_state(Flag::CRLF) != Some(true);
        let is_supported = match node {
            ast::Ast::Flags(set) => keeps_lines(&set.flags),
            ast::Ast::Group(group) => group.flags().is_none_or(keeps_lines),
            ast::Ast::Repetition(outer) => !matches!(*outer.ast, ast::Ast::Repetition(_)),
            ast::Ast::Assertion(assertion) => matches!(
                assertion.kind,
                StartLine | EndLine | StartText | EndText | WordBoundary | NotWordBoundary
            ),
            _ => true,
        };
        if is_supported { Ok(()) } else { Err(refusal("ECMA-262 lacks this", *node.span())) }
    }
}

struct Writer<'a> {
    ast: &'a Ast,
    engine: RegexEngine,
    text: String,
}

impl Writer<'_> {
    /// Inside a negative look-around `is_negated`, and a narrower anchor would widen the pattern.
    fn node(&mut self, id: NodeId, is_negated: bool) -> Result<()> {
        meter::charge(8)?;
        SOURCE_BYTES.check(self.text.len())?;
        let ast = self.ast;
        match *ast.node(id) {
            Node::Set(_) => self.text += &self.class(id),
            Node::Concat(ref items) => self.items(items, is_negated)?,
            Node::Alt(ref branches) => {
                for (at, &branch) in branches.iter().enumerate() {
                    self.text += if at == 0 { "(?:" } else { "|" };
                    self.items(&[branch], is_negated)?;
                }
                self.text += ")";
            }
            Node::Repeat { body, count, .. } => {
                let is_atom = matches!(ast.node(body), Node::Set(_) | Node::Alt(_));
                self.text += if is_atom { "" } else { "(?:" };
                self.items(&[body], is_negated)?;
                self.text += if is_atom { "" } else { ")" };
                self.text += &quantifier(count);
            }
            Node::Look { body, side, negated } => {
                // The body reaches the edge of the text, most often across anything.
                let (before, items, after) = match (side, ast.sequence(&body)) {
                    (Side::Start, [gap, items @ ..]) if ast.is_anything(*gap) => ("", items, ")"),
                    (Side::End, [items @ .., gap]) if ast.is_anything(*gap) => ("", items, ")"),
                    (Side::Start, items) => ("^", items, ")"),
                    (Side::End, items) => ("", items, "$)"),
                };
                self.text += if side == Side::Start { "(?<" } else { "(?" };
                self.text.extend([if negated { "!" } else { "=" }, before]);
                self.items(items, is_negated || negated)?;
                self.text += after;
            }
            Node::Anchor(Anchor::Text(Side::Start)) => self.text += "^",
            Node::Anchor(Anchor::LastLineEnd { .. }) if is_negated => self.text += r"(?=\n?$)",
            Node::Anchor(Anchor::Text(Side::End) | Anchor::LastLineEnd { .. }) => self.text += "$",
            Node::Anchor(Anchor::Line { side: Side::Start, .. }) => self.text += r"(?<![^\n])",
            Node::Anchor(Anchor::Line { side: Side::End, .. }) => self.text += r"(?![^\n])",
            Node::Anchor(Anchor::Boundary { word, negated }) => {
                let word = self.class(word);
                let boundary = format!("(?<={word})(?!{word})|(?<!{word})(?={word})");
                self.text += &match (negated, self.engine) {
                    (false, _) => format!("(?:{boundary})"),
                    (true, RegexEngine::Python) => format!("(?!{boundary}|^$)"),
                    (true, _) => format!("(?!{boundary})"),
                };
            }
        }
        Ok(())
    }

    fn items(&mut self, items: &[NodeId], is_negated: bool) -> Result<()> {
        items.iter().try_for_each(|&item| deep(|| self.node(item, is_negated)))
    }

    fn class(&self, id: NodeId) -> String {
        let Some(chars) = self.ast.chars(id) else { return String::new() };
        meter::spend(20 * chars.ranges().len());
        match *chars.ranges() {
            [] => r"[^\s\S]".to_owned(),
            [(lo, hi)] if lo == hi => escaped(lo, r"^$\.*+?()[]{}|"),
            _ if chars.is_all() => r"[\s\S]".to_owned(),
            _ if chars.contains(char::MAX) => format!("[^{}]", members(chars.complement())),
            _ => format!("[{}]", members(chars.clone())),
        }
    }
}

fn members(mut chars: CharSet) -> String {
    let mut text = String::new();
    for (names, named) in SHORTHANDS.iter() {
        if named.is_subset(&chars) {
            text += names;
            chars = chars.intersection(&named.complement());
        }
    }
    for &(lo, hi) in chars.ranges() {
        let [first, last] = [lo, hi].map(|code| escaped(code, r"^\[]-"));
        text += &if lo == hi { first } else { format!("{first}-{last}") };
    }
    text
}

fn escaped(code: u32, special: &str) -> String {
    match char::from_u32(code) {
        Some('\n') => r"\n".to_owned(),
        Some(c) if special.contains(c) => format!(r"\{c}"),
        Some(c) if !c.is_control() => c.to_string(),
        _ => format!(r"\u{code:04x}"),
    }
}

fn quantifier(Count { min, max }: Count) -> String {
    match (min, max) {
        (0, 1) => "?".to_owned(),
        (0, Count::UNBOUNDED) => "*".to_owned(),
        (1, Count::UNBOUNDED) => "+".to_owned(),
        (_, Count::UNBOUNDED) => format!("{{{min},}}"),
        _ if min == max => format!("{{{min}}}"),
        _ => format!("{{{min},{max}}}"),
    }
}
