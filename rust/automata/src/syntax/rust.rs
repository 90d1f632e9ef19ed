//! Reads patterns in the syntax of Rust's `regex`.

use regex_syntax::hir::translate::TranslatorBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};
use regex_syntax::{ast, hir};
use tokensieve_limits::{deep, meter};

use super::Dialect;
use super::ast::{Anchor, Ast, Count, Node, NodeId, Side};
use super::field::{SHORTHANDS, refusal};
use super::named::{self, Shorthand};
use crate::charset::CharSet;
use crate::error::{Error, ErrorKind, Result};

/// The operations of parsing a byte.
const WORK_PER_BYTE: usize = 32;

/// Parses `source` into a tree whose root describes whole texts.
///
/// Unless it `is_unicode`, the pattern is of bytes, and the tree has those of its texts that are
/// UTF-8 and in which each character past ASCII is literal, or within a loop over all such bytes.
pub(crate) fn parse_rust(source: &str, is_unicode: bool) -> Result<Ast> {
    meter::charge(WORK_PER_BYTE * source.len() + table_work(source))?;
    let malformed = |span| refusal("Rust's `regex` cannot read this", span);
    let tree = ast::parse::Parser::new().parse(source).map_err(|error| malformed(*error.span()))?;
    let mut translator = TranslatorBuilder::new().unicode(is_unicode).utf8(is_unicode).build();
    let hir = translator.translate(source, &tree).map_err(|error| malformed(*error.span()))?;
    hir::visit(&hir, Textual)
        .map_err(|reason| Error::at(ErrorKind::Unsupported(reason), 0..source.len()))?;
    let mut ast = Ast::new();
    ast.root = convert(&hir, &mut ast);
    for side in [Side::Start, Side::End] {
        ast.root = ast.reach_edge(ast.root, side, false);
    }
    Ok(ast)
}

/// Bounds the work of copying the tables of classes and of folding their case, before it is done.
fn table_work(source: &str) -> usize {
    let has_i = |flags: &str| flags.chars().take_while(char::is_ascii_alphabetic).any(|c| c == 'i');
    let folds = source.split("(?").skip(1).any(has_i);
    let work = |pair: &[u8]| match pair {
        [b'\\', b'p' | b'P' | b'S' | b'W' | b'D'] | [b'-', b'\\' | 0x80..] if folds => 100_000,
        [b'\\', b'p' | b'P' | b'w' | b'W'] => 2000,
        _ => 0,
    };
    source.as_bytes().windows(2).map(work).sum()
}

/// Refuses what [`convert`] has no meaning for.
struct Textual;

impl hir::Visitor for Textual {
    type Output = ();
    type Err = &'static str;

    fn finish(self) -> std::result::Result<(), Self::Err> {
        Ok(())
    }

    fn visit_pre(&mut self, hir: &Hir) -> std::result::Result<(), Self::Err> {
        use Look::{
            End, EndLF, Start, StartLF, WordAscii, WordAsciiNegate, WordUnicode, WordUnicodeNegate,
        };
        match hir.kind() {
            HirKind::Literal(bytes) if str::from_utf8(&bytes.0).is_err() => {
                Err("these bytes are not UTF-8")
            }
            HirKind::Look(
                Start | End | StartLF | EndLF | WordAscii | WordAsciiNegate | WordUnicode
                | WordUnicodeNegate,
            ) => Ok(()),
            HirKind::Look(_) => Err("the anchors are `^`, `$`, `\\A`, `\\z`, `\\b` and `\\B`"),
            _ => Ok(()),
        }
    }
}

/// The ASCII of a class of bytes. In a loop, one with all the other bytes has all other characters.
fn byte_chars(class: &hir::ClassBytes, is_in_loop: bool) -> CharSet {
    let ranges =
        class.iter().filter(|range| range.start() <= 0x80).map(|range| match range.end() {
            u8::MAX if is_in_loop => (range.start().into(), char::MAX.into()),
            end => (range.start().into(), end.min(0x7F).into()),
        });
    CharSet::from_code_points(
        ranges.filter(|(start, end)| start <= end).collect::<Vec<(u32, u32)>>(),
    )
}

pub(super) fn convert(hir: &Hir, ast: &mut Ast) -> NodeId {
    let parts: Vec<_> = hir.kind().subs().iter().map(|sub| deep(|| convert(sub, ast))).collect();
    match hir.kind() {
        HirKind::Empty | HirKind::Capture(_) | HirKind::Concat(_) => ast.concat(&parts),
        HirKind::Alternation(_) => ast.alt(parts),
        HirKind::Class(Class::Bytes(class)) => ast.set(byte_chars(class, false)),
        HirKind::Class(class) => ast.set(named::class_chars(class).unwrap_or_default()),
        HirKind::Literal(literal) => {
            let text = String::from_utf8_lossy(&literal.0);
            let chars: Vec<_> =
                text.chars().map(|c| ast.set(CharSet::from_ranges([(c, c)]))).collect();
            ast.concat(&chars)
        }
        HirKind::Repetition(repeat) => {
            let max = repeat.max.map_or(Count::UNBOUNDED, u64::from);
            let count = Count { min: repeat.min.into(), max };
            let body = match repeat.sub.kind() {
                HirKind::Class(Class::Bytes(class)) => {
                    ast.set(byte_chars(class, repeat.max.is_none()))
                }
                _ => parts[0],
            };
            ast.push(Node::Repeat { body, count, lazy: false })
        }
        &HirKind::Look(look) => {
            let is_start = matches!(look, Look::Start | Look::StartLF);
            let side = if is_start { Side::Start } else { Side::End };
            let negated = matches!(look, Look::WordAsciiNegate | Look::WordUnicodeNegate);
            let anchor = match look {
                Look::Start | Look::End => Anchor::Text(side),
                Look::StartLF | Look::EndLF => {
                    Anchor::Line { side, breaks: ast.set(named::line_breaks(Dialect::Python)) }
                }
                Look::WordAscii | Look::WordAsciiNegate => {
                    let word = ast.set(Shorthand::Word.chars(Dialect::Ecma, false));
                    Anchor::Boundary { word, negated }
                }
                _ => Anchor::Boundary { word: ast.set(SHORTHANDS[0].1.clone()), negated },
            };
            ast.push(Node::Anchor(anchor))
        }
    }
}
