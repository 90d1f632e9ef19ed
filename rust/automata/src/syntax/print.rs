//! Writes a syntax tree as a Python pattern, in which look-ahead can do the work of laziness.

use tokensieve_limits::deep;
use tokensieve_limits::meter::{charge, spend};

use super::ast::{Anchor, Ast, Count, Node, NodeId, Side};
use crate::charset::CharSet;
use crate::error::{Error, Result};

/// Each lazy quantifier repeats the rest of the pattern.
const MAX_BYTES: usize = 8 << 20;

/// Part of what must still match after the node being written.
#[derive(Clone, Copy)]
enum Rest<'a> {
    Items(&'a [NodeId]),
    Repeats(NodeId, Count),
}

pub(crate) struct Printer<'a> {
    ast: &'a Ast,
    text: String,
    /// Innermost last. `None` where laziness makes no difference, as inside look-around.
    rest: Option<Vec<Rest<'a>>>,
}

impl<'a> Printer<'a> {
    /// Writes `ast`, where `x*?y` becomes `(?:(?!y)x)*y`.
    pub fn print(ast: &'a Ast) -> Result<String> {
        let mut printer = Self { ast, text: String::new(), rest: Some(Vec::new()) };
        printer.node(ast.root)?;
        Ok(printer.text)
    }

    pub fn class(chars: &CharSet) -> String {
        spend(20 * chars.ranges().len());
        let point = |code: u32| match char::from_u32(code) {
            Some(c) if c.is_ascii_alphanumeric() || !c.is_ascii() => c.to_string(),
            _ => format!("\\x{code:02x}"),
        };
        let range = |&(lo, hi): &(u32, u32)| match lo == hi {
            true => point(lo),
            false => format!("{}-{}", point(lo), point(hi)),
        };
        match *chars.ranges() {
            [] => "(?!)".to_owned(),
            [(lo, hi)] if lo == hi => point(lo),
            ref ranges => format!("[{}]", ranges.iter().map(range).collect::<String>()),
        }
    }

    fn items(&mut self, items: &'a [NodeId]) -> Result<()> {
        (0..items.len()).try_for_each(|at| self.before(items[at], Rest::Items(&items[at + 1..])))
    }

    fn before(&mut self, id: NodeId, rest: Rest<'a>) -> Result<()> {
        self.rest.iter_mut().for_each(|all| all.push(rest));
        deep(|| self.node(id))?;
        self.rest.as_mut().map(Vec::pop);
        Ok(())
    }

    fn node(&mut self, id: NodeId) -> Result<()> {
        if self.text.len() > MAX_BYTES {
            return Err(Error::limit("bytes when written out in full", MAX_BYTES));
        }
        charge(8)?;
        let ast = self.ast;
        match *ast.node(id) {
            Node::Set(_) => self.text += &ast.chars(id).map(Self::class).unwrap_or_default(),
            Node::Concat(ref items) => self.items(items)?,
            Node::Alt(ref branches) => {
                for (at, &branch) in branches.iter().enumerate() {
                    self.text += if at == 0 { "(?:" } else { "|" };
                    deep(|| self.node(branch))?;
                }
                self.text += ")";
            }
            Node::Repeat { body, count, lazy: true } if self.rest.is_some() => {
                if count.min > 0 {
                    self.repeat(body, Count::exactly(count.min), false)?;
                }
                let max = if count.is_bounded() { count.max - count.min } else { count.max };
                self.repeat(body, Count { min: 0, max }, true)?;
            }
            Node::Repeat { body, count, .. } => self.repeat(body, count, false)?,
            Node::Look { body, side, negated } => {
                let rest = self.rest.take();
                self.text += if side == Side::Start { "(?<" } else { "(?" };
                self.text += if negated { "!" } else { "=" };
                // The body already reaches the edge of the text.
                self.text += if side == Side::Start { r"\A" } else { "" };
                deep(|| self.node(body))?;
                self.text += if side == Side::Start { ")" } else { r"\Z)" };
                self.rest = rest;
            }
            Node::Anchor(anchor) => self.anchor(anchor),
        }
        Ok(())
    }

    fn repeat(&mut self, body: NodeId, count: Count, is_lazy: bool) -> Result<()> {
        self.text += "(?:";
        if is_lazy {
            self.unless_the_rest_matches()?;
        }
        let max = if count.is_bounded() { count.max.saturating_sub(1) } else { count.max };
        self.before(body, Rest::Repeats(body, Count { min: 0, max }))?;
        self.text += &match count.is_bounded() {
            true => format!("){{{},{}}}", count.min, count.max),
            false => format!("){{{},}}", count.min),
        };
        Ok(())
    }

    fn unless_the_rest_matches(&mut self) -> Result<()> {
        let rest = self.rest.take();
        spend(rest.as_ref().map_or(0, Vec::len));
        self.text += "(?!";
        for &part in rest.iter().flatten().rev() {
            match part {
                Rest::Items(items) => self.items(items)?,
                Rest::Repeats(body, count) => self.repeat(body, count, false)?,
            }
        }
        self.text += ")";
        self.rest = rest;
        Ok(())
    }

    fn anchor(&mut self, anchor: Anchor) {
        self.text += match anchor {
            Anchor::Text(Side::Start) => r"\A",
            Anchor::Text(Side::End) => r"\Z",
            Anchor::Line { side: Side::Start, .. } => "(?m:^)",
            Anchor::Line { side: Side::End, .. } => "(?m:$)",
            Anchor::LastLineEnd { .. } => "$",
            Anchor::Boundary { word, negated } => {
                match (self.ast.chars(word).is_some_and(|word| word.contains('é')), negated) {
                    (true, false) => r"(?u:\b)",
                    (true, true) => r"(?u:\B)",
                    (false, false) => r"(?a:\b)",
                    (false, true) => r"(?a:(?!\b))",
                }
            }
        };
    }
}
