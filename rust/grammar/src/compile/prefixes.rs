//! Lets the branches of a choice share the literal text that they start or end with.
//!
//! The parser follows each branch that fits the text so far, and so would follow every tool up to
//! its name. Shared text is cut only between *words*, where tokenizers also cut. So few tokens cross
//! a cut, and the prices of the pieces add up to about that of the whole.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use tokensieve_automata::Expression;
use tokensieve_cfg::Expr;
use tokensieve_limits::{deep, meter};

use super::draft::{BARE, Draft, Terminal};
use super::visit;
use crate::Result;
use crate::lex::{Kind, Spec};

/// Fewer branches than this are left as they are.
const FEW_BRANCHES: usize = 4;
/// Branches part at no more than this many places, one after another.
const MOST_LEVELS: usize = 12;
/// Where more words than this may come next, branches part by a single character.
const MOST_WORDS: usize = 512;

struct Branch {
    /// The literal text that it starts with, and how many bytes of it are shared so far.
    head: String,
    shared: usize,
    /// The rest, last first.
    rest: Vec<Expr>,
}

/// What some branches go on with.
#[derive(PartialEq, Eq, Hash)]
enum Next<'a> {
    Text(&'a str),
    /// Any of these terminals, such as a special token or its spelling.
    Marker(Vec<&'a Kind>),
    /// Nothing that the branch with this index can share.
    Own(usize),
}

impl Draft<'_> {
    /// Any of `options`.
    pub fn factored(&mut self, options: Vec<Expr>) -> Result<Expr> {
        if options.len() < FEW_BRANCHES {
            return Ok(Expr::Choice(options));
        }
        // Literals alone are left to be fused into one lexeme.
        let (mut branches, mut literals) = (Vec::new(), Vec::new());
        for option in options {
            let mut branch = Branch { head: String::new(), shared: 0, rest: vec![option] };
            self.unfold(&mut branch)?;
            match branch.rest.is_empty() {
                true => literals.push(self.name(&branch.head)),
                false => branches.push(branch),
            }
        }
        if !branches.is_empty() {
            let ending = self.shared_ending(&mut branches);
            let parts = [self.trie(branches, MOST_LEVELS)?].into_iter().chain(ending);
            literals.push(Expr::Sequence(parts.collect()));
        }
        Ok(Expr::Choice(literals))
    }

    /// Moves the literals that the rest of `branch` starts with to its head.
    fn unfold(&self, branch: &mut Branch) -> Result<()> {
        while let Some(next) = branch.rest.pop() {
            meter::charge(8)?;
            match (self.text_of(&next), next) {
                (Some(text), _) => {
                    meter::charge(text.len())?;
                    branch.head += &text;
                }
                (None, Expr::Sequence(parts)) => branch.rest.extend(parts.into_iter().rev()),
                (None, other) => {
                    branch.rest.push(other);
                    break;
                }
            }
        }
        Ok(())
    }

    /// Takes off the last part of each of `branches`, if that is the same marker in all.
    fn shared_ending(&self, branches: &mut [Branch]) -> Option<Expr> {
        let ending = |branch: &Branch| match &branch.rest[..] {
            [last, _, ..] => self.marker(last),
            _ => None,
        };
        let first = ending(&branches[0])?;
        if !branches.iter().all(|branch| ending(branch).as_ref() == Some(&first)) {
            return None;
        }
        branches.iter_mut().fold(None, |_, branch| Some(branch.rest.remove(0)))
    }

    fn trie(&mut self, mut branches: Vec<Branch>, levels: usize) -> Result<Expr> {
        let (mut parts, mut text) = (Vec::new(), String::new());
        let groups = loop {
            if let [only] = &mut branches[..] {
                text += &only.head[only.shared..];
                parts.extend((!text.is_empty()).then(|| self.name(&text)));
                parts.extend(only.rest.drain(..).rev());
                return Ok(Expr::Sequence(parts));
            }
            let (mut groups, mut length) = self.groups(&branches, word_length)?;
            if levels == 0 {
                break Vec::from_iter((0..branches.len()).map(|at| vec![at]));
            } else if groups.len() > MOST_WORDS {
                (groups, length) = self.groups(&branches, char_length)?;
            }
            if groups.len() > 1 {
                break groups;
            } else if length > 0 {
                text += &branches[0].head[branches[0].shared..][..length];
                branches.iter_mut().for_each(|branch| branch.shared += length);
                continue;
            }
            parts.extend((!text.is_empty()).then(|| self.name(&std::mem::take(&mut text))));
            parts.extend(branches.iter_mut().fold(None, |_, branch| branch.rest.pop()));
            branches.iter_mut().try_for_each(|branch| self.unfold(branch))?;
        };
        parts.extend((!text.is_empty()).then(|| self.name(&text)));
        let mut branches = Vec::from_iter(branches.into_iter().map(Some));
        let options = groups.into_iter().map(|group| {
            let group = group.into_iter().filter_map(|at| branches[at].take()).collect();
            deep(|| self.trie(group, levels.saturating_sub(1)))
        });
        parts.push(Expr::Choice(options.collect::<Result<_>>()?));
        Ok(Expr::Sequence(parts))
    }

    /// The indexes of `branches` by what they go on with, and the bytes of text in that of the first.
    fn groups(
        &self,
        branches: &[Branch],
        length: fn(&str, &str) -> usize,
    ) -> Result<(Vec<Vec<usize>>, usize)> {
        let mut groups = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
        for (at, Branch { head, shared, rest }) in branches.iter().enumerate() {
            let next = match head.split_at(*shared) {
                (_, "") => {
                    rest.last().and_then(|it| self.marker(it)).map_or(Next::Own(at), Next::Marker)
                }
                (before, unread) => Next::Text(&unread[..length(before, unread)]),
            };
            meter::charge(8 + if let Next::Text(text) = next { text.len() } else { 0 })?;
            groups.entry(next).or_default().push(at);
        }
        let first = if let Some((Next::Text(text), _)) = groups.first() { text.len() } else { 0 };
        Ok((groups.into_values().collect(), first))
    }

    /// The terminals of `expr`, if it is one terminal of text or a special token, or a choice of such.
    fn marker(&self, expr: &Expr) -> Option<Vec<&Kind>> {
        let mut kinds = Some(Vec::new());
        visit(expr, |part| match (part, &mut kinds) {
            (Expr::Choice(_), _) => {}
            (Expr::Sequence(parts), _) if parts.len() == 1 => {}
            (Expr::Terminal(_), Some(known)) => match self.bare_kind(part) {
                Some(kind @ (Kind::Text(_) | Kind::Token(_))) => known.push(kind),
                _ => kinds = None,
            },
            _ => kinds = None,
        });
        kinds
    }

    fn text_of(&self, expr: &Expr) -> Option<String> {
        let Kind::Text(spec) = self.bare_kind(expr)? else { return None };
        spec.expression.as_literal().filter(|_| *spec == Spec::plain(spec.expression.clone()))
    }

    /// What `expr` is, if it is a terminal that no grammar's lexer bears on.
    fn bare_kind(&self, expr: &Expr) -> Option<&Kind> {
        let Expr::Terminal(id) = expr else { return None };
        let terminal = &self.terminals[id.0 as usize];
        let is_bare = terminal.scope == BARE && terminal.origin.is_none();
        (is_bare && !terminal.is_greedy && !terminal.is_ignored).then_some(&terminal.kind)
    }

    /// A literal that is taken for a name.
    pub fn name(&mut self, text: &str) -> Expr {
        let id = self.add_terminal(Terminal::unnamed(
            Kind::Text(Spec::plain(Expression::literal(text))),
            BARE,
        ));
        self.names.insert(id);
        Expr::Terminal(id)
    }
}

/// The bytes in the word that `text` starts with: digits, signs, or letters up to a capital. Letters
/// take with them a lone sign that follows a word, as in `get` and `_weather`.
fn word_length(before: &str, text: &str) -> usize {
    let run = |from: usize, fits: fn(char) -> bool| {
        text[from..].find(|char| !fits(char)).map_or(text.len(), |length| from + length)
    };
    let letters =
        |from| run(run(from, char::is_uppercase), |c| c.is_alphabetic() && !c.is_uppercase());
    let first = char_length(before, text);
    match text.chars().next() {
        Some(char) if char.is_alphabetic() => letters(0),
        Some(char) if char.is_numeric() => run(0, char::is_numeric),
        _ if before.ends_with(char::is_alphanumeric) && letters(first) > first => letters(first),
        _ => run(0, |char| !char.is_alphanumeric()),
    }
    .max(first)
}

fn char_length(_before: &str, text: &str) -> usize {
    text.chars().next().map_or(0, char::len_utf8)
}
