//! Parses a pattern's structure: groups, flags, alternatives and quantifiers.
//!
//! Open groups are kept on an explicit stack, so nesting costs no native stack.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_limits::{NESTING, SOURCE_BYTES, meter};

use super::ast::{Anchor, Ast, Count, Node, NodeId, Side};
use super::classes::{Members, Readings};
use super::escapes::Escape;
use super::{Dialect, named};
use crate::charset::CharSet;
use crate::error::{Error, ErrorKind, Result};

/// Which characters count as letters, digits and spaces.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum Repertoire {
    /// Shorthands that write ASCII where they can, with Unicode case folding.
    #[default]
    Mixed,
    Ascii,
    Unicode,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Flags {
    pub ignore_case: bool,
    dot_all: bool,
    multiline: bool,
    verbose: bool,
    pub repertoire: Repertoire,
    /// Within an odd number of negative look-arounds, where a wider class makes a narrower pattern.
    pub is_inverted: bool,
}

/// What a quantifier would apply to.
#[derive(Clone, Copy, Default, PartialEq)]
enum Last {
    #[default]
    Nothing,
    Atom,
    Quantifier,
}

/// A group that has not been closed yet.
#[derive(Default)]
struct Group {
    start: usize,
    /// The side, and whether the test is negated.
    look: Option<(Side, bool)>,
    outer_flags: Flags,
    branches: Vec<NodeId>,
    items: Vec<NodeId>,
    last: Last,
}

pub(super) struct Parser<'s> {
    pub source: &'s str,
    pub at: usize,
    pub dialect: Dialect,
    /// Whether the pattern is written for Python's `re` itself, so that classes have one reading.
    pub follows_re: bool,
    pub flags: Flags,
    pub ast: Ast,
    group: Group,
    outer: Vec<Group>,
    names: FxHashSet<&'s str>,
    pub classes: FxHashMap<(&'s str, Flags), NodeId>,
    /// By name, and whether it is negated.
    pub properties: FxHashMap<(&'s str, bool, Flags), CharSet>,
    /// The classes whose readings differ.
    pub readings_of: FxHashMap<NodeId, Readings>,
    /// Where those and the word boundaries are written.
    pub ambiguous: Vec<(Range<usize>, Flags, NodeId)>,
    /// Whether one of those classes has a possessive quantifier.
    pub has_possessive: bool,
    /// The characters that `\b` takes for those of words, without and with Unicode.
    words: [Option<NodeId>; 2],
}

impl<'s> Parser<'s> {
    pub fn new(source: &'s str, dialect: Dialect) -> Self {
        Self {
            source,
            at: 0,
            dialect,
            follows_re: false,
            flags: Flags::default(),
            ast: Ast::new(),
            group: Group::default(),
            outer: Vec::new(),
            names: FxHashSet::default(),
            classes: FxHashMap::default(),
            properties: FxHashMap::default(),
            readings_of: FxHashMap::default(),
            ambiguous: Vec::new(),
            has_possessive: false,
            words: [None; 2],
        }
    }

    pub fn run(mut self) -> Result<Ast> {
        self.read()?;
        Ok(self.ast)
    }

    pub fn read(&mut self) -> Result<()> {
        SOURCE_BYTES.check(self.source.len())?;
        while let Some(c) = self.bump() {
            let start = self.at - c.len_utf8();
            self.item(c, start)?;
            meter::charge(12)?;
        }
        if !self.outer.is_empty() {
            let kind = ErrorKind::Syntax("this group is never closed");
            return Err(Error::at(kind, self.group.start..self.group.start + 1));
        }
        self.ast.root = self.alternatives();
        Ok(())
    }

    fn item(&mut self, c: char, start: usize) -> Result<()> {
        match c {
            ' ' | '\t'..='\r' if self.flags.verbose => {}
            '#' if self.flags.verbose => {
                self.at += self.rest().find('\n').unwrap_or(self.rest().len())
            }
            '(' => self.open(start)?,
            ')' => self.close(start)?,
            '|' => self.end_branch(),
            '*' => self.quantify(Count::ANY, start)?,
            '+' => self.quantify(Count { min: 1, ..Count::ANY }, start)?,
            '?' => self.quantify(Count { min: 0, max: 1 }, start)?,
            '{' => match self.braces(start)? {
                Some(count) => self.quantify(count, start)?,
                None => self.one_of(Escape::Char('{'.into()), start),
            },
            '^' => self.line_edge(Side::Start),
            '$' => self.line_edge(Side::End),
            '.' if self.flags.dot_all => self.set(CharSet::all()),
            '.' => self.set(named::line_breaks(self.dialect).complement()),
            '[' => {
                let members = self.brackets(start)?;
                self.one_of(members, start);
            }
            '\\' => self.escaped(start)?,
            _ => self.one_of(Escape::Char(c.into()), start),
        }
        Ok(())
    }

    fn escaped(&mut self, start: usize) -> Result<()> {
        let anchor = match self.peek() {
            Some('A') => Anchor::Text(Side::Start),
            Some('Z' | 'z') => Anchor::Text(Side::End),
            Some(c @ ('b' | 'B')) => Anchor::Boundary { word: self.word(), negated: c == 'B' },
            _ => {
                let escape = self.escape(start, false)?;
                if let Escape::Char(code_point) = escape {
                    self.refuse_surrogate(code_point, start)?;
                }
                self.one_of(escape, start);
                return Ok(());
            }
        };
        self.bump();
        let id = self.anchor(anchor);
        if let Anchor::Boundary { .. } = anchor {
            self.ambiguous.push((start..self.at, self.flags, id));
        }
        Ok(())
    }

    /// A boundary writes nothing, so it has only Python's reading.
    fn word(&mut self) -> NodeId {
        let is_unicode =
            self.dialect == Dialect::Python && self.flags.repertoire != Repertoire::Ascii;
        *self.words[usize::from(is_unicode)].get_or_insert_with(|| {
            self.ast.set(named::Shorthand::Word.chars(self.dialect, is_unicode))
        })
    }

    fn line_edge(&mut self, side: Side) {
        let anchor = if self.flags.multiline {
            Anchor::Line { side, breaks: self.ast.set(named::line_breaks(self.dialect)) }
        } else if side == Side::End && self.dialect == Dialect::Python {
            Anchor::LastLineEnd { newline: self.ast.set(named::line_breaks(self.dialect)) }
        } else {
            Anchor::Text(side)
        };
        self.anchor(anchor);
    }

    fn anchor(&mut self, anchor: Anchor) -> NodeId {
        let id = self.ast.push(Node::Anchor(anchor));
        self.group.items.push(id);
        self.group.last = Last::Nothing;
        id
    }

    fn one_of(&mut self, members: impl Into<Members>, start: usize) {
        let id = self.class(members, start);
        self.atom(id);
    }

    fn set(&mut self, chars: CharSet) {
        let id = self.ast.set(chars);
        self.atom(id);
    }

    fn atom(&mut self, id: NodeId) {
        self.group.items.push(id);
        self.group.last = Last::Atom;
    }

    /// Reads the rest of `{m,n}`, or nothing if the brace is a literal.
    fn braces(&mut self, start: usize) -> Result<Option<Count>> {
        let min = self.take_while(|c| c.is_ascii_digit());
        let max = self.eat(",").then(|| self.take_while(|c| c.is_ascii_digit()));
        if (min.is_empty() && max.is_none()) || !self.eat("}") {
            self.at = start + 1;
            return Ok(None);
        }
        if min.is_empty() && self.dialect == Dialect::Ecma {
            return Err(self.malformed("ECMA-262 needs a minimum count here; write {0,n}", start));
        }
        let number = |digits: &str, default| match digits.parse::<u32>() {
            _ if digits.is_empty() => Ok(default),
            Ok(number) => Ok(number.into()),
            Err(_) => Err(self.past_limit("repetitions", u32::MAX as usize, start)),
        };
        let count =
            Count { min: number(min, 0)?, max: number(max.unwrap_or(min), Count::UNBOUNDED)? };
        if count.min > count.max {
            return Err(self.malformed("the minimum count is greater than the maximum", start));
        }
        Ok(Some(count))
    }

    fn quantify(&mut self, count: Count, start: usize) -> Result<()> {
        let body = match (self.group.last, self.group.items.pop()) {
            (Last::Atom, Some(body)) => body,
            (Last::Quantifier, _) => {
                return Err(self.malformed("a quantifier follows another; group the first", start));
            }
            _ => return Err(self.malformed("there is nothing to repeat", start)),
        };
        let repeat = if self.eat("+") {
            self.possessive(body, count, start)?
        } else {
            let lazy = self.eat("?");
            self.ast.push(Node::Repeat { body, count, lazy })
        };
        self.group.items.push(repeat);
        self.group.last = Last::Quantifier;
        Ok(())
    }

    /// A run of one class that stops only at its maximum, or where the next character is not in it.
    fn possessive(&mut self, body: NodeId, count: Count, start: usize) -> Result<NodeId> {
        if self.follows_re {
            return Err(self.unsupported("ECMA-262 has no possessive quantifier", start));
        }
        if self.ast.chars(body).is_none() {
            let reason = "a possessive quantifier is supported only on one character or class";
            return Err(self.unsupported(reason, start));
        }
        self.has_possessive |= self.readings_of.contains_key(&body);
        let more = self.inverted(body);
        let more = self.ast.reach_edge(more, Side::End, true);
        let stop = self.ast.push(Node::Look { body: more, side: Side::End, negated: true });
        let run = self.ast.push(Node::Repeat { body, count, lazy: false });
        let mut ways = vec![self.ast.concat(&[run, stop])];
        if count.is_bounded() {
            let count = Count::exactly(count.max);
            ways.push(self.ast.push(Node::Repeat { body, count, lazy: false }));
        }
        Ok(self.ast.alt(ways))
    }

    fn open(&mut self, start: usize) -> Result<()> {
        let mut group = Group { start, outer_flags: self.flags, ..Group::default() };
        if !self.eat("?") || self.eat(":") {
        } else if let Some(look) = self.look() {
            group.look = Some(look);
            self.flags.is_inverted ^= look.1;
        } else if self.eat("P<") || self.eat("<") {
            self.group_name(start)?;
        } else if self.eat("#") {
            return self.comment(start);
        } else if self.eat("P=") {
            self.take_while(|c| c != ')');
            self.eat(")");
            return Err(Error::at(ErrorKind::BackReference, start..self.at));
        } else if self.eat("(") {
            return Err(self.unsupported("conditional groups are not supported", start));
        } else if self.eat(">") {
            return Err(self.unsupported("atomic groups are not supported", start));
        } else if !self.read_flags(start)? {
            return Ok(());
        }
        NESTING
            .check(self.outer.len() + 1)
            .map_err(|limit| Error::at(ErrorKind::Exceeded(limit), start..self.at))?;
        self.outer.push(std::mem::replace(&mut self.group, group));
        Ok(())
    }

    /// Skips the rest of `(?#...)`.
    fn comment(&mut self, start: usize) -> Result<()> {
        while !self.eat(")") {
            self.eat("\\");
            self.bump().ok_or_else(|| self.malformed("this comment is never closed", start))?;
        }
        Ok(())
    }

    fn look(&mut self) -> Option<(Side, bool)> {
        let mut markers = ["=", "!", "<=", "<!"].into_iter();
        let marker = markers.find(|marker| self.eat(marker))?;
        Some((if marker.starts_with('<') { Side::Start } else { Side::End }, marker.ends_with('!')))
    }

    fn group_name(&mut self, start: usize) -> Result<()> {
        let name = self.take_while(|c| c.is_alphanumeric() || c == '_' || c == '$');
        if name.is_empty() || name.starts_with(char::is_numeric) || !self.eat(">") {
            return Err(self.malformed("a group's name must be an identifier, then `>`", start));
        }
        if self.dialect == Dialect::Python && !self.names.insert(name) {
            return Err(self.malformed("another group has this name", start));
        }
        Ok(())
    }

    /// Reads the rest of `(?flags)` or `(?flags-flags:`, and returns whether a group opens.
    fn read_flags(&mut self, start: usize) -> Result<bool> {
        let is_python = self.dialect == Dialect::Python;
        let is_leading =
            self.outer.is_empty() && self.group.items.is_empty() && self.group.branches.is_empty();
        let (mut on, mut has_flag) = (true, false);
        loop {
            let c = self.bump();
            match c {
                Some('i') => self.flags.ignore_case = on,
                Some('s') => self.flags.dot_all = on,
                Some('m') => self.flags.multiline = on,
                Some('x') if is_python => self.flags.verbose = on,
                Some('a') if is_python && on => self.flags.repertoire = Repertoire::Ascii,
                Some('u') if is_python && on => self.flags.repertoire = Repertoire::Unicode,
                Some('-') if on => on = false,
                Some(':') if has_flag => return Ok(true),
                Some(')') if has_flag && on && is_leading => return Ok(false),
                Some(')') if has_flag => {
                    let reason = "global flags must start the pattern; scope them as in (?i:...)";
                    return Err(self.malformed(reason, start));
                }
                _ => return Err(self.malformed("unknown flag or kind of group", start)),
            }
            has_flag = c != Some('-');
        }
    }

    fn close(&mut self, start: usize) -> Result<()> {
        let Some(outer) = self.outer.pop() else {
            return Err(self.malformed("this parenthesis closes no group", start));
        };
        let mut id = self.alternatives();
        let closed = std::mem::replace(&mut self.group, outer);
        if let Some((side, negated)) = closed.look {
            let body = self.ast.reach_edge(id, side, true);
            id = self.ast.push(Node::Look { body, side, negated });
        }
        self.flags = closed.outer_flags;
        self.atom(id);
        Ok(())
    }

    fn end_branch(&mut self) {
        self.group.branches.push(self.ast.concat(&self.group.items));
        self.group.items.clear();
        self.group.last = Last::Nothing;
    }

    fn alternatives(&mut self) -> NodeId {
        self.end_branch();
        let branches = std::mem::take(&mut self.group.branches);
        self.merged(&branches).unwrap_or_else(|| self.ast.alt(branches))
    }

    pub fn rest(&self) -> &'s str {
        &self.source[self.at..]
    }

    pub fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub fn bump(&mut self) -> Option<char> {
        self.peek().inspect(|c| self.at += c.len_utf8())
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    pub fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'s str {
        let rest = self.rest();
        let taken = &rest[..rest.find(|c| !test(c)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    pub fn malformed(&self, reason: &'static str, start: usize) -> Error {
        Error::at(ErrorKind::Syntax(reason), start..self.at)
    }

    pub fn unsupported(&self, reason: &'static str, start: usize) -> Error {
        Error::at(ErrorKind::Unsupported(reason), start..self.at)
    }

    pub fn past_limit(&self, what: &'static str, limit: usize, start: usize) -> Error {
        Error::at(Error::limit(what, limit).kind, start..self.at)
    }
}
