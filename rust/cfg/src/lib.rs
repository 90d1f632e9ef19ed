//! Context-free grammars as data: what the readers of Lark and GBNF produce, and the parser takes.
//!
//! A grammar is rules in EBNF over terminals, each a regular language. Nothing here knows a
//! notation or a vocabulary. Ids index the vectors of the grammar that holds them.
//!
//! ```
//! use tokensieve_cfg::{Expr, Grammar, Pattern};
//!
//! // list: NUMBER ("," NUMBER)*
//! let mut grammar = Grammar::default();
//! let number = Expr::Terminal(grammar.add_terminal("NUMBER", Pattern::regex("[0-9]+"), 0..0));
//! let comma = Expr::Terminal(grammar.add_terminal("\",\"", Pattern::literal(","), 0..0));
//! let more = Expr::Sequence(vec![comma, number.clone()]).repeat(0, None);
//! grammar.start = grammar.add_rule("list", Expr::Sequence(vec![number, more]), 0..0);
//! assert_eq!(grammar.rules[grammar.start.0 as usize].name, "list");
//! ```

use std::ops::{Range, RangeInclusive};

use tokensieve_automata::Expression;

/// Byte offsets into the text that a grammar was read from.
pub type Span = Range<usize>;

/// A position in [`Grammar::rules`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RuleId(pub u32);

/// A position in [`Grammar::terminals`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TerminalId(pub u32);

/// Any context-free grammar: it may be ambiguous, nullable, cyclic, and recursive on either side.
#[derive(Clone, Debug, Default)]
pub struct Grammar {
    /// The rules. Those that `start` does not reach have no effect.
    pub rules: Vec<Rule>,
    /// The terminals. Those neither reached nor ignored are never compiled.
    pub terminals: Vec<Terminal>,
    /// The rule that a whole text must match.
    pub start: RuleId,
    /// Terminals that may stand before and after any other. Each takes its longest match.
    pub ignored: Vec<TerminalId>,
    /// Whether no ignored text may follow the last terminal.
    pub ends_tight: bool,
    /// Whether the empty text matches too, with nothing ignored in it.
    pub is_optional: bool,
    /// How text divides into terminals.
    pub lexer: Lexer,
    /// Whether, and how, indentation makes terminals.
    pub indentation: Option<Indentation>,
}

/// A named expression.
#[derive(Clone, Debug)]
pub struct Rule {
    /// Its name in messages.
    pub name: String,
    /// What it matches.
    pub body: Expr,
    /// If it has these, it matches them instead, and `body` is any run of their rules.
    pub members: Option<Members>,
    /// What is reported of its text. Such a rule does not start with itself.
    pub capture: Option<Capture>,
    /// Where it is defined.
    pub span: Span,
}

/// From a least to a most number of times, if there is a most.
pub type Count = (u32, Option<u32>);

/// Rules in any order. None of them matches the empty text.
#[derive(Clone, Debug)]
pub struct Members {
    /// Distinct rules, and how often each comes.
    pub each: Vec<(RuleId, Count)>,
    /// How many come in all. If that is bounded either way, each comes once at most.
    pub total: Count,
}

/// The names under which the text of a rule is reported.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Capture {
    /// That of its text, less any stop.
    pub name: Option<String>,
    /// That of its stop.
    pub stop_name: Option<String>,
    /// If it ends with a stop: what stands before that, and the stop.
    pub stop: Option<(Expression, Expression)>,
}

/// The body of a rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// What a rule matches.
    Rule(RuleId),
    /// One terminal.
    Terminal(TerminalId),
    /// Each part in turn. With no parts, the empty text.
    Sequence(Vec<Expr>),
    /// Any one part. With no parts, nothing at all.
    Choice(Vec<Expr>),
    /// From `min` to `max` times `item`. The cost grows with the logarithm of the counts.
    Repeat {
        /// What is repeated.
        item: Box<Expr>,
        /// The fewest times.
        min: u32,
        /// The most times, if there is a bound.
        max: Option<u32>,
    },
}

/// A named set of texts that the parser takes as one symbol.
#[derive(Clone, Debug)]
pub struct Terminal {
    /// Its name in messages.
    pub name: String,
    /// What it matches.
    pub pattern: Pattern,
    /// Its rank where terminals compete, highest first. Only [`Lexer::Greedy`] reads it.
    pub priority: i32,
    /// Whether no ignored text may stand before it.
    pub is_tight: bool,
    /// Where it is defined.
    pub span: Span,
}

/// What a terminal matches.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// One text, which may be empty.
    Literal {
        /// The text.
        text: String,
        /// Whether its letters match in either case.
        ignore_case: bool,
    },
    /// The whole texts that a regular expression matches.
    Regex {
        /// Python's syntax, with flags inline: `\w`, `\d` and `\s` are ASCII unless `(?u)` is set.
        /// Look-ahead sees past the terminal's end, and look-behind one character before it.
        source: String,
        /// Whether the terminal ends at its first match, as one with a lazy quantifier does.
        lazy: bool,
    },
    /// The texts of a regular language that has been read already.
    Regular {
        /// The language.
        expression: Expression,
        /// Whether the terminal ends at its first match.
        lazy: bool,
        /// After this many tokens it ends as fast as it can.
        max_tokens: Option<u32>,
    },
    /// One special token.
    Token(Token),
    /// One token of a set.
    Tokens(TokenClass),
    /// The texts of the constraint with this index, among those that are given with the grammar.
    /// Nothing is ignored before it or within it.
    Part(usize),
    /// No text: the terminal is only declared. [`Indentation`] may supply it.
    Declared,
}

/// A special token, before there is a vocabulary.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Token {
    /// The token with this text.
    Name(String),
    /// The token with this id.
    Id(u32),
}

/// A set of tokens, special or not, before there is a vocabulary.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TokenClass {
    /// The tokens with these texts.
    pub names: Vec<String>,
    /// The tokens with these ids.
    pub ids: Vec<RangeInclusive<u32>>,
    /// Whether the set has all the other tokens instead, but for end tokens and unused ids.
    pub is_negated: bool,
}

/// How text divides into terminals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lexer {
    /// Every division counts, and terminals keep their identity, so ignored text may part them.
    #[default]
    Exact,
    /// Like `Exact`, but if the grammar ignores any text, its words never run together.
    Words,
    /// One of the terminals that may come next wins, as in Lark's contextual lexer, and takes its
    /// longest match.
    Greedy,
    /// As in llguidance: a terminal does not end while any that may stand in its place can read the
    /// next character, and a lazy one that matches cuts the others short.
    Munching,
}

/// Blocks marked by indentation, as in Python.
///
/// The column of a line is the width of the spaces and tabs after the last line feed of a
/// `newline`. Inside brackets a `newline` is ignored. The end of the text closes every block.
#[derive(Clone, Debug)]
pub struct Indentation {
    /// The terminal that ends a line and holds the indentation of the next.
    pub newline: TerminalId,
    /// The declared terminal that follows a `newline` whose column is greater.
    pub indent: TerminalId,
    /// The declared terminal that follows a `newline` once for each block that it closes.
    pub dedent: TerminalId,
    /// Opening brackets.
    pub open: Vec<TerminalId>,
    /// Closing brackets.
    pub close: Vec<TerminalId>,
    /// The columns that a tab counts for.
    pub tab_width: u32,
}

/// A grammar that cannot be read or compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Fault {
    /// What is wrong, without the place.
    pub reason: String,
    /// Where, unless the grammar is at fault as a whole.
    pub span: Option<Span>,
    /// Whether size, not meaning, is the cause.
    pub is_limit: bool,
}

impl Grammar {
    /// Adds a rule. To refer to one before its body is known, add it empty and set `body` later.
    pub fn add_rule(&mut self, name: impl Into<String>, body: Expr, span: Span) -> RuleId {
        self.rules.push(Rule { name: name.into(), body, members: None, capture: None, span });
        RuleId(self.rules.len() as u32 - 1)
    }

    /// Adds a terminal of priority zero.
    pub fn add_terminal(
        &mut self,
        name: impl Into<String>,
        pattern: Pattern,
        span: Span,
    ) -> TerminalId {
        self.terminals.push(Terminal {
            name: name.into(),
            pattern,
            priority: 0,
            is_tight: false,
            span,
        });
        TerminalId(self.terminals.len() as u32 - 1)
    }
}

impl Expr {
    /// Returns from `min` to `max` repeats of this.
    pub fn repeat(self, min: u32, max: Option<u32>) -> Self {
        Self::Repeat { item: Box::new(self), min, max }
    }
}

impl Members {
    /// Returns the `body` of a rule that has these members.
    pub fn body(&self) -> Expr {
        let is_needed = self.total.0 > 0 || self.each.iter().any(|(_, (min, _))| *min > 0);
        let any = Expr::Choice(self.each.iter().map(|&(rule, _)| Expr::Rule(rule)).collect());
        any.repeat(is_needed.into(), None)
    }
}

impl Pattern {
    /// Returns the pattern of exactly `text`.
    pub fn literal(text: impl Into<String>) -> Self {
        Self::Literal { text: text.into(), ignore_case: false }
    }

    /// Returns the pattern of every match of `source`.
    pub fn regex(source: impl Into<String>) -> Self {
        Self::Regex { source: source.into(), lazy: false }
    }
}

impl Fault {
    /// Returns a fault in the meaning of the text at `span`.
    pub fn at(reason: impl Into<String>, span: Span) -> Self {
        Self { reason: reason.into(), span: Some(span), is_limit: false }
    }

    /// Returns a fault in the meaning of the grammar as a whole.
    pub fn unplaced(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), span: None, is_limit: false }
    }

    /// Returns the fault of a grammar that is too large.
    pub fn limit(reason: impl Into<String>, span: Option<Span>) -> Self {
        Self { reason: reason.into(), span, is_limit: true }
    }
}
