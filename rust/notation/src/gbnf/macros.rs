//! XGrammar's macros, such as `Regex("a+")` and `TagDispatch(("<a>", rule))`.

use tokensieve_automata::Expression;
use tokensieve_cfg::{Expr, Fault, Pattern, RuleId, Span, TokenClass};
use tokensieve_limits::deep;

use super::{COMMENT, Reader};
use crate::builder::Part;
use crate::cursor::charge;
use crate::report::quoted;

pub(super) const MACROS: [&str; 6] =
    ["Regex", "Substring", "TagDispatch", "Token", "ExcludeToken", "TokenTagDispatch"];

/// Returns a pattern of XGrammar's, with Python's escapes in place of `\e`, `\cX` and `\u{…}`.
pub fn python_escapes(pattern: &str) -> String {
    let (mut written, mut rest) = (String::new(), pattern);
    while let Some((before, after)) = rest.split_once('\\') {
        let (code, length) = match after.as_bytes() {
            [b'e', ..] => (Some(0x1B), 1),
            [b'c', letter, ..] if letter.is_ascii_alphabetic() => (Some(u32::from(letter % 32)), 2),
            [b'u', b'{', digits @ ..] => {
                let end = 2 + digits.iter().take_while(|digit| digit.is_ascii_hexdigit()).count();
                let code = u32::from_str_radix(&after[2..end], 16).ok();
                (code.filter(|_| after[end..].starts_with('}')), end + 1)
            }
            _ => (None, 0),
        };
        let kept = if code.is_some() { 0 } else { usize::from(after.starts_with('\\')) };
        written.extend([before, "\\", &after[..kept]]);
        written.extend(code.map(|code| format!("U{code:08x}")));
        rest = &after[code.map_or(kept, |_| length)..];
    }
    written + rest
}

enum Value {
    Text(String),
    Count(u32),
    Flag(bool),
    Rule(RuleId),
    Tuple(Vec<Value>),
}

/// One use of a macro, with the arguments that have not been read yet.
struct Call<'a> {
    span: Span,
    listed: Vec<Value>,
    named: Vec<(&'a str, Value)>,
}

impl<'a> Reader<'a> {
    /// Reads the arguments of the macro `name`, which began at `start`.
    pub(super) fn call(&mut self, name: &str, start: usize) -> Result<Part, Fault> {
        let mut named = Vec::new();
        let listed = self.tuple(Some(&mut named))?;
        let mut call = Call { span: self.cursor.since(start), listed, named };
        let part = match name {
            "Regex" => self.regular(call.regex()?, start),
            "Substring" => {
                let chunks = call.all("strings", Value::text)?;
                self.regular(Expression::substrings(&chunks), start)
            }
            "TagDispatch" => self.dispatch_on_text(&mut call)?,
            "TokenTagDispatch" => self.dispatch_on_tokens(&mut call)?,
            _ => match &call.all("ids of tokens", Value::count)?[..] {
                [] => return Err(call.takes("at least one id")),
                ids => self.token_set(ids, name == "ExcludeToken", start),
            },
        };
        match call.named.first() {
            Some((unread, _)) => Err(call.takes(&format!("no further {}", quoted(unread)))),
            None => Ok(part),
        }
    }

    /// Reads values in brackets. If there is a list for them, some may be `named`.
    fn tuple(
        &mut self,
        mut named: Option<&mut Vec<(&'a str, Value)>>,
    ) -> Result<Vec<Value>, Fault> {
        self.cursor.skip_lines(COMMENT);
        let (start, mut values) = (self.cursor.at, Vec::new());
        if !self.cursor.eat("(") {
            return Err(self.cursor.expected("`(`"));
        }
        self.cursor.open(start)?;
        loop {
            charge(16)?;
            self.cursor.skip_lines(COMMENT);
            if self.cursor.peek() == Some(')') {
                break;
            }
            let mut ahead = self.cursor.clone();
            let key = ahead.take_while(super::is_name);
            ahead.skip_lines(COMMENT);
            match named.as_mut().filter(|_| ahead.eat("=")) {
                Some(named) => {
                    self.cursor = ahead;
                    named.push((key, self.value()?));
                }
                None => values.push(self.value()?),
            }
            self.cursor.skip_lines(COMMENT);
            if !self.cursor.eat(",") {
                break;
            }
        }
        self.cursor.close(")", start).map(|()| values)
    }

    fn value(&mut self) -> Result<Value, Fault> {
        self.cursor.skip_lines(COMMENT);
        let start = self.cursor.at;
        match self.cursor.peek() {
            Some('"') => return self.string().map(Value::Text),
            Some('(') => return deep(|| self.tuple(None)).map(Value::Tuple),
            Some('0'..='9') => return self.token_id().map(Value::Count),
            _ => {}
        }
        match self.used_name()? {
            "" => Err(self.cursor.expected("a string, a number, a name or a tuple")),
            flag @ ("true" | "false") => Ok(Value::Flag(flag == "true")),
            name => Ok(Value::Rule(self.name(name, self.cursor.since(start)).id)),
        }
    }

    fn dispatch_on_text(&mut self, call: &mut Call) -> Result<Part, Fault> {
        let filled = |value: Value| value.text().filter(|text| !text.is_empty());
        let rules = call.all("pairs of a string and a rule", |pair| pair.branch(filled))?;
        let excluded = call.option("excludes", "a tuple of strings", |it| it.tuple(filled))?;
        let stops = rules.iter().map(|rule| &rule.0).chain(excluded.iter().flatten());
        let ending_with = |end| Expression::sequence(vec![Expression::anything(), end]);
        let stopped =
            ending_with(Expression::choice(stops.map(|it| Expression::literal(it)).collect()));
        let (first_stop, start) = (stopped.first_matches(), call.span.start);

        let mut steps = Vec::new();
        for (trigger, rule) in &rules {
            let run = vec![ending_with(Expression::literal(trigger)), first_stop.clone()];
            let run = self.regular(Expression::intersection(run), start);
            steps.push(self.builder.sequence(vec![run, Expr::Rule(*rule).into()])?);
        }
        let free = Expression::sequence(vec![stopped, Expression::anything()]).complement();
        let free = self.regular(free, start);
        self.dispatch(call, steps, free)
    }

    fn dispatch_on_tokens(&mut self, call: &mut Call) -> Result<Part, Fault> {
        let rules = call.all("pairs of an id and a rule", |pair| pair.branch(Value::count))?;
        let excluded = call.option("excludes", "a tuple of ids", |it| it.tuple(Value::count))?;
        let stops = rules.iter().map(|rule| rule.0).chain(excluded.into_iter().flatten());
        let other = self.token_set(&Vec::from_iter(stops), true, call.span.start);
        let (free, mut branches) = (self.builder.repeat(other, 0, None)?, Vec::new());
        for (id, rule) in rules {
            let trigger = self.token_set(&[id], false, call.span.start);
            branches.push(self.builder.sequence(vec![trigger, Expr::Rule(rule).into()])?);
        }
        let branch = self.builder.choice(branches)?;
        let step = self.builder.sequence(vec![free.clone(), branch])?;
        self.dispatch(call, vec![step], free)
    }

    /// Each of `steps` is a free run, a trigger and its rule.
    fn dispatch(&mut self, call: &mut Call, steps: Vec<Part>, free: Part) -> Result<Part, Fault> {
        let step = self.builder.choice(steps)?;
        if call.option("loop_after_dispatch", "true or false", Value::flag)? == Some(false) {
            return self.builder.choice(vec![step, free]);
        }
        let steps = self.builder.repeat(step, 0, None)?;
        self.builder.sequence(vec![steps, free])
    }

    fn regular(&mut self, expression: Expression, start: usize) -> Part {
        self.terminal(Pattern::Regular { expression, lazy: false, max_tokens: None }, start)
    }

    fn token_set(&mut self, ids: &[u32], is_negated: bool, start: usize) -> Part {
        let ids = ids.iter().map(|&id| id..=id).collect();
        self.terminal(Pattern::Tokens(TokenClass { ids, is_negated, names: Vec::new() }), start)
    }
}

impl Call<'_> {
    fn takes(&self, what: &str) -> Fault {
        Fault::at(format!("this macro takes {what}"), self.span.clone())
    }

    /// The arguments that have no name, each of which must be `what`.
    fn all<T>(&mut self, what: &str, read: impl Fn(Value) -> Option<T>) -> Result<Vec<T>, Fault> {
        let values = std::mem::take(&mut self.listed).into_iter().map(read);
        values.collect::<Option<_>>().ok_or_else(|| self.takes(what))
    }

    fn option<T>(
        &mut self,
        name: &str,
        what: &str,
        read: impl Fn(Value) -> Option<T>,
    ) -> Result<Option<T>, Fault> {
        let Some(at) = self.named.iter().position(|named| named.0 == name) else { return Ok(None) };
        let value = read(self.named.remove(at).1);
        value.map(Some).ok_or_else(|| self.takes(&format!("{what} as `{name}`")))
    }

    fn regex(&mut self) -> Result<Expression, Fault> {
        let [pattern] = &self.all("one string", Value::text)?[..] else {
            return Err(self.takes("one string"));
        };
        let known = |it: Value| it.text().filter(|flags| flags.chars().all(|c| "isu".contains(c)));
        // With no flags at all, `.` matches a line break.
        let flags = self.option("flags", "letters among `isu`", known)?.unwrap_or("s".into());
        let flags: String =
            ["(?i)", "(?s)"].into_iter().filter(|it| flags.contains(&it[2..3])).collect();
        let mut sources = vec![flags + &python_escapes(pattern)];
        if self.option("json_string", "true or false", Value::flag)? == Some(true) {
            sources.push(r#"[^"\\\x00-\x1f]*"#.into());
        }
        let parts = sources.iter().map(|source| Expression::regex(source));
        parts.collect::<Result<_, _>>().map(Expression::intersection).map_err(|error| Fault {
            reason: format!("in this pattern: {error}"),
            span: Some(self.span.clone()),
            is_limit: error.is_limit(),
        })
    }
}

impl Value {
    fn text(self) -> Option<String> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    fn count(self) -> Option<u32> {
        if let Self::Count(count) = self { Some(count) } else { None }
    }

    fn flag(self) -> Option<bool> {
        if let Self::Flag(flag) = self { Some(flag) } else { None }
    }

    fn tuple<T>(self, read: impl Fn(Self) -> Option<T>) -> Option<Vec<T>> {
        if let Self::Tuple(values) = self { values.into_iter().map(read).collect() } else { None }
    }

    /// A trigger and its rule.
    fn branch<T>(self, read: impl Fn(Self) -> Option<T>) -> Option<(T, RuleId)> {
        match <[Self; 2]>::try_from(self.tuple(Some)?) {
            Ok([trigger, Self::Rule(rule)]) => Some((read(trigger)?, rule)),
            _ => None,
        }
    }
}
