//! Reads GBNF, the grammar format of llama.cpp, with what XGrammar's EBNF adds to it.

mod macros;
mod options;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_cfg::{Expr, Fault, Pattern, RuleId, Span, TerminalId, Token};
use tokensieve_limits::{RULES, deep};

use self::macros::MACROS;
pub use self::macros::python_escapes;
use self::options::Options;
use crate::Reading;
use crate::builder::{Builder, Part};
use crate::cursor::{Cursor, charge, check_counts, push_escaped, scalar, within};
use crate::report::{Warnings, no_start, quoted, suggestion};

const COMMENT: &[&str] = &["#"];
const MAX_TOKEN_IDS: usize = 4096;

/// Reads a GBNF grammar whose texts are those of the rule `start`.
pub fn read_gbnf(text: &str, start: &str) -> Result<Reading, Fault> {
    read(text, start, false)
}

/// Like [`read_gbnf`], but where the two differ it follows XGrammar: `\x` takes all the digits
/// that follow it, a rule runs up to the next, and `[]` matches nothing.
pub fn read_ebnf(text: &str, start: &str) -> Result<Reading, Fault> {
    read(text, start, true)
}

fn read(text: &str, start: &str, is_ebnf: bool) -> Result<Reading, Fault> {
    let cursor = Cursor::new(text)?;
    let heads = cursor.rest().split(['\n', '\r']).filter_map(|line| defined_by(line.trim_start()));
    let mut reader = Reader {
        is_ebnf,
        doubtful: heads.filter(|name| name.contains('.') || MACROS.contains(name)).collect(),
        options: BTreeMap::new(),
        cursor,
        builder: Builder::default(),
        names: FxHashMap::default(),
        terminals: FxHashMap::default(),
        warnings: Warnings::default(),
    };
    reader.cursor.skip_lines(COMMENT);
    while reader.cursor.peek().is_some() {
        reader.rule()?;
        reader.cursor.skip_lines(COMMENT);
    }
    reader.finish(start)
}

struct Name {
    id: RuleId,
    is_defined: bool,
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    is_ebnf: bool,
    /// The names of rules that would otherwise be read as a macro, or as having `.` between two.
    doubtful: FxHashSet<&'a str>,
    options: BTreeMap<RuleId, Options>,
    builder: Builder,
    names: FxHashMap<&'a str, Name>,
    terminals: FxHashMap<Pattern, TerminalId>,
    warnings: Warnings,
}

impl<'a> Reader<'a> {
    fn finish(mut self, start: &str) -> Result<Reading, Fault> {
        let rules = &self.builder.grammar.rules;
        let defined = || self.names.iter().filter(|(_, name)| name.is_defined).map(|(&key, _)| key);
        let undefined = self.names.values().filter(|name| !name.is_defined).map(|name| name.id);
        if let Some(rule) = undefined.min().map(|id| &rules[id.0 as usize]) {
            let (name, hint) = (quoted(&rule.name), suggestion(&rule.name, defined()));
            let reason = format!("rule {name} is used but never defined{hint}");
            return Err(Fault::at(reason, rule.span.clone()));
        }
        let Some(root) = self.names.get(start) else {
            return Err(no_start(start, defined()));
        };
        self.builder.grammar.start = root.id;
        let reached = self.builder.reached();
        for name in self.names.values().filter(|name| !reached[name.id.0 as usize]) {
            let rule = &self.builder.grammar.rules[name.id.0 as usize];
            self.warnings.add(format!("rule {} is never used", quoted(&rule.name)), &rule.span);
        }
        options::apply(&self.options, &mut self.builder.grammar)?;
        let warnings = self.warnings.finish(self.cursor.text);
        Ok(Reading { grammar: self.builder.grammar, parts: Vec::new(), warnings })
    }

    fn rule(&mut self) -> Result<(), Fault> {
        let start = self.cursor.at;
        let name = self.cursor.take_while(is_dotted_name);
        let span = self.cursor.since(start);
        if name.is_empty() {
            return Err(self.cursor.expected("the name of a rule"));
        }
        let options = self.rule_options()?;
        self.cursor.skip_blanks(COMMENT);
        if !self.cursor.eat("::=") {
            return Err(self.cursor.expected("`::=` after the name of a rule"));
        }
        let entry = self.name(name, span.clone());
        let (id, is_repeated) = (entry.id, std::mem::replace(&mut entry.is_defined, true));
        if is_repeated {
            let message = format!("this definition of {} replaces an earlier one", quoted(name));
            self.warnings.add(message, &span);
        }
        within(&RULES, self.names.len(), Some(span.clone()))?;
        self.builder.grammar.rules[id.0 as usize].span = span;
        self.builder.current = id;
        self.options.remove(&id);
        self.options.extend(options.map(|options| (id, options)));
        let body = self.alternatives()?;
        self.builder.define(body);
        // What may follow a rule is a hint for XGrammar's masks, and no part of the language.
        let hint = self.cursor.at;
        if self.cursor.eat("(=") {
            self.group(hint)?;
            self.cursor.skip_blanks(COMMENT);
        }
        match self.cursor.at_line_end() {
            true => Ok(()),
            false => Err(self.cursor.expected("a string, a class, a name or the end of the line")),
        }
    }

    fn name(&mut self, name: &'a str, span: Span) -> &mut Name {
        let new = || Name { id: self.builder.declare(name, span), is_defined: false };
        self.names.entry(name).or_insert_with(new)
    }

    /// Reads the name of a rule or a macro.
    fn used_name(&mut self) -> Result<&'a str, Fault> {
        if !self.doubtful.is_empty() {
            let longest = self.cursor.clone().take_while(is_dotted_name);
            charge(longest.len())?;
            if self.doubtful.contains(longest) {
                return Ok(self.cursor.take_while(is_dotted_name));
            }
        }
        Ok(self.cursor.take_while(is_name))
    }

    /// Skips blanks, and line breaks too if the rule goes on after them.
    fn skip(&mut self, is_unfinished: bool) {
        self.cursor.skip_blanks(COMMENT);
        if !self.cursor.at_line_end() {
            return;
        }
        let mut ahead = self.cursor.clone();
        ahead.skip_lines(COMMENT);
        let next = ahead.at;
        let goes_on = is_unfinished
            || self.is_ebnf
            || ahead.depth > 0
            || ahead.peek() == Some('|')
            || ahead.text[..next].ends_with([' ', '\t']);
        if goes_on && defined_by(ahead.rest()).is_none() {
            self.cursor.at = next;
        }
    }

    fn alternatives(&mut self) -> Result<Part, Fault> {
        let mut options = Vec::new();
        while options.is_empty() || self.cursor.eat("|") {
            self.skip(true);
            let mut items = Vec::new();
            while let Some(atom) = self.atom()? {
                items.push(self.repeated(atom)?);
            }
            options.push(self.builder.sequence(items)?);
        }
        self.builder.choice(options)
    }

    fn atom(&mut self) -> Result<Option<Part>, Fault> {
        let start = self.cursor.at;
        if self.cursor.rest().starts_with("(=") {
            return Ok(None);
        } else if self.cursor.eat("(") {
            return self.group(start).map(Some);
        } else if self.is_ebnf && self.cursor.eat("[]") {
            return self.builder.choice(Vec::new()).map(Some);
        }
        let name = self.used_name()?;
        if MACROS.contains(&name) && !self.doubtful.contains(name) {
            return self.call(name, start).map(Some);
        } else if !name.is_empty() {
            return Ok(Some(Expr::Rule(self.name(name, self.cursor.since(start)).id).into()));
        }
        let pattern = match self.cursor.peek() {
            Some('"') => Pattern::literal(self.string()?),
            Some('[') => self.class()?,
            Some('!') => return self.negated_tokens().map(Some),
            Some('.') => {
                self.cursor.bump();
                Pattern::regex("(?s:.)")
            }
            Some('<') => {
                let tokens = self.tokens()?.into_iter().map(Pattern::Token);
                let options = tokens.map(|token| self.terminal(token, start)).collect();
                return self.builder.choice(options).map(Some);
            }
            _ => return Ok(None),
        };
        Ok(Some(self.terminal(pattern, start)))
    }

    /// Reads what follows the bracket at `start`.
    fn group(&mut self, start: usize) -> Result<Part, Fault> {
        self.cursor.open(start)?;
        let inner = deep(|| self.alternatives())?;
        if !self.cursor.at_line_end() && self.cursor.peek() != Some(')') {
            return Err(self.cursor.expected("a string, a class, a name or `)`"));
        }
        self.cursor.close(")", start).map(|()| inner)
    }

    fn terminal(&mut self, pattern: Pattern, start: usize) -> Part {
        let span = self.cursor.since(start);
        let id = self.terminals.entry(pattern).or_insert_with_key(|pattern| {
            let name: String = self.cursor.text[span.clone()].chars().take(64).collect();
            self.builder.grammar.add_terminal(name, pattern.clone(), span)
        });
        Expr::Terminal(*id).into()
    }

    fn repeated(&mut self, mut item: Part) -> Result<Part, Fault> {
        loop {
            self.skip(false);
            let (min, max) = match self.cursor.peek() {
                Some('*') => (0, None),
                Some('+') => (1, None),
                Some('?') => (0, Some(1)),
                Some('{') => self.counts()?,
                _ => return Ok(item),
            };
            self.cursor.bump();
            item = self.builder.repeat(item, min, max)?;
        }
    }

    /// Reads `{m,n}` up to its closing brace.
    fn counts(&mut self) -> Result<(u32, Option<u32>), Fault> {
        let start = self.cursor.at;
        self.cursor.bump();
        let min = self.count()?;
        let max = match self.cursor.eat(",") {
            true => self.count()?,
            false => Some(min.ok_or_else(|| self.cursor.expected("a count"))?),
        };
        if max.is_none() && self.cursor.eat("-1") {
            self.cursor.skip_lines(COMMENT);
        }
        if self.cursor.peek() != Some('}') {
            return Err(self.cursor.expected("`}`"));
        }
        check_counts(min.unwrap_or(0), max, start..self.cursor.at + 1)?;
        Ok((min.unwrap_or(0), max))
    }

    fn count(&mut self) -> Result<Option<u32>, Fault> {
        self.cursor.skip_lines(COMMENT);
        self.cursor.count().inspect(|_| self.cursor.skip_lines(COMMENT))
    }

    fn string(&mut self) -> Result<String, Fault> {
        let open = self.cursor.at;
        self.cursor.bump();
        let mut text = String::new();
        while !self.cursor.eat("\"") {
            let start = self.cursor.at;
            let code = self.character("string", open)?;
            text.push(scalar(code, self.cursor.since(start))?);
        }
        Ok(text)
    }

    fn class(&mut self) -> Result<Pattern, Fault> {
        let open = self.cursor.at;
        self.cursor.bump();
        let is_negated = self.cursor.eat("^");
        let mut members = String::new();
        while !self.cursor.eat("]") {
            let start = self.cursor.at;
            let first = self.character("class", open)?;
            let is_range = !self.cursor.rest().starts_with("-]") && self.cursor.eat("-");
            let last = if is_range { self.character("class", open)? } else { first };
            if first > last {
                let message = r"this range ends before it starts, so it is empty; `\-` is a hyphen";
                self.warnings.add(message, &self.cursor.since(start));
                continue;
            }
            push_escaped(&mut members, first);
            members.push('-');
            push_escaped(&mut members, last);
        }
        match (members.is_empty(), is_negated) {
            (true, true) => Ok(Pattern::regex("(?s:.)")),
            (true, false) => Err(self.cursor.fault("this class holds no character", open)),
            (false, true) => Ok(Pattern::regex(format!("[^{members}]"))),
            (false, false) => Ok(Pattern::regex(format!("[{members}]"))),
        }
    }

    /// Reads one character of the string or class at `open`.
    fn character(&mut self, kind: &str, open: usize) -> Result<u32, Fault> {
        let start = self.cursor.at;
        let unclosed = || Fault::at(format!("this {kind} is never closed"), open..open + 1);
        match self.cursor.bump().ok_or_else(unclosed)? {
            '\\' => match self.cursor.bump().ok_or_else(unclosed)? {
                'x' if self.is_ebnf => {
                    let digits = self.cursor.take_while(|c| c.is_ascii_hexdigit());
                    let code = u32::from_str_radix(digits, 16).ok();
                    code.filter(|&code| code <= char::MAX.into())
                        .ok_or_else(|| self.cursor.fault("this escape names no character", start))
                }
                letter @ ('x' | 'u' | 'U') => self.cursor.code_point(letter, start),
                'n' => Ok('\n'.into()),
                'r' => Ok('\r'.into()),
                't' => Ok('\t'.into()),
                '0' => Ok(0x00),
                'a' => Ok(0x07),
                'b' => Ok(0x08),
                'v' => Ok(0x0B),
                'f' => Ok(0x0C),
                'e' => Ok(0x1B),
                c if c.is_ascii_punctuation() => Ok(c.into()),
                _ => Err(self.cursor.fault(r"unknown escape; GBNF has \n \r \t \x \u \U", start)),
            },
            c => Ok(c.into()),
        }
    }

    /// Reads `<name>`, or ids as in `<[7,10-12]>`.
    fn tokens(&mut self) -> Result<Vec<Token>, Fault> {
        let start = self.cursor.at;
        if !self.cursor.eat("<[") {
            self.cursor.take_while(|c| !matches!(c, '>' | '\n' | '\r'));
            if !self.cursor.eat(">") {
                return Err(Fault::at("this token has no `>`", start..start + 1));
            }
            return Ok(vec![Token::Name(self.cursor.text[start..self.cursor.at].to_owned())]);
        }
        let mut tokens = Vec::new();
        while tokens.is_empty() || self.cursor.eat(",") {
            let first = self.token_id()?;
            let last = if self.cursor.eat("-") { self.token_id()? } else { first };
            if first > last {
                return Err(self.cursor.fault("this range ends before it starts", start));
            }
            tokens.extend((first..=last).take(MAX_TOKEN_IDS + 1).map(Token::Id));
            if tokens.len() > MAX_TOKEN_IDS {
                let reason = format!("a set of tokens may have {MAX_TOKEN_IDS} ids");
                return Err(Fault::limit(reason, Some(self.cursor.since(start))));
            }
        }
        charge(tokens.len())?;
        if self.cursor.eat("]>") { Ok(tokens) } else { Err(self.cursor.expected("`]>`")) }
    }

    fn token_id(&mut self) -> Result<u32, Fault> {
        self.count()?.ok_or_else(|| self.cursor.expected("the id of a token"))
    }

    /// Reads `!<name>*` as text that does not spell the token.
    fn negated_tokens(&mut self) -> Result<Part, Fault> {
        let start = self.cursor.at;
        self.cursor.bump();
        if self.cursor.peek() != Some('<') {
            return Err(self.cursor.expected("a token after `!`"));
        }
        let mut regex = "(?s:".to_owned();
        if let [Token::Name(name)] = &self.tokens()?[..] {
            regex += "(?!";
            name.chars().for_each(|c| push_escaped(&mut regex, c.into()));
            regex += ")";
        } else {
            let message = "a negated id is kept out only if it is a special token";
            self.warnings.add(message, &self.cursor.since(start));
        }
        let span = self.cursor.since(start);
        self.cursor.skip_blanks(COMMENT);
        let text = self.terminal(Pattern::regex(regex + ".)+"), start);
        match self.cursor.bump() {
            Some('+') => Ok(text),
            Some('*') => self.builder.repeat(text, 0, Some(1)),
            _ => Err(Fault::at("a negated token is supported only before `*` or `+`", span)),
        }
    }
}

/// The name of the rule whose definition starts `text`, if one does.
fn defined_by(text: &str) -> Option<&str> {
    let after = text.trim_start_matches(is_dotted_name);
    let rest = match after.strip_prefix('[') {
        Some(options) => options.trim_start_matches(|c| !"]\r\n".contains(c)).strip_prefix(']')?,
        None => after,
    };
    let rest = rest.trim_start_matches(|c: char| c.is_whitespace() && !"\r\n".contains(c));
    rest.starts_with("::=").then(|| &text[..text.len() - after.len()])
}

fn is_dotted_name(c: char) -> bool {
    is_name(c) || c == '.'
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}
