//! Parses the text of one Lark file into statements.

use tokensieve_cfg::{Fault, Span};
use tokensieve_limits::deep;

use super::Source;
use super::literal::Literal;
use super::tree::{Definition, Import, Kind, Name, Node, NodeId, Statement};
use crate::cursor::{Cursor, check_counts};
use crate::report::{Warnings, quoted};

pub(super) const COMMENT: &[&str] = &["//", "#"];

/// Returns the statements of `source`, whose nodes are added to `nodes`.
pub(super) fn parse(
    source: Source<'_>,
    nodes: &mut Vec<Node>,
    warnings: &mut Warnings,
) -> Result<Vec<Statement>, Fault> {
    let mut cursor = Cursor::new(source.text)?;
    cursor.at = cursor.at.max(source.start);
    let mut parser = Parser { cursor, source, nodes, warnings, statements: Vec::new() };
    parser.statements()?;
    match parser.cursor.peek() {
        None => Ok(parser.statements),
        Some(_) => Err(parser.cursor.expected("the end of the line")),
    }
}

/// Each method leaves the cursor past any blanks that follow what it read.
pub(super) struct Parser<'a> {
    pub cursor: Cursor<'a>,
    pub source: Source<'a>,
    pub nodes: &'a mut Vec<Node>,
    pub warnings: &'a mut Warnings,
    pub statements: Vec<Statement>,
}

impl Parser<'_> {
    /// Reads up to the end of the text, or to a closing brace.
    pub fn statements(&mut self) -> Result<(), Fault> {
        self.cursor.skip_lines(COMMENT);
        while self.cursor.peek().is_some_and(|c| c != '}') {
            if self.extension("%llguidance") || self.extension("%grammar_options") {
                let settings = self.settings()?;
                self.statements.push(Statement::Settings(settings));
            } else {
                self.statement()?;
                if !self.cursor.at_line_end() && self.cursor.peek() != Some('}') {
                    return Err(self.cursor.expected("the end of the line"));
                }
            }
            self.cursor.skip_lines(COMMENT);
        }
        Ok(())
    }

    fn statement(&mut self) -> Result<(), Fault> {
        let start = self.cursor.at;
        let directive = self.cursor.eat("%").then(|| self.cursor.take_while(is_name));
        let span = self.cursor.since(start);
        self.skip();
        let statement = match directive {
            None => Statement::Define(self.definition()?),
            Some("override") => Statement::Override(self.definition()?),
            Some("extend") => Statement::Extend(self.definition()?),
            Some("import") => Statement::Import(self.import(start)?),
            Some("ignore") if self.cursor.at_line_end() => {
                return Err(self.cursor.expected("a terminal to ignore"));
            }
            Some("ignore") => {
                let name = Name { text: "%ignore".to_owned(), is_terminal: true, span };
                Statement::Ignore(self.with_body(Definition::declared(name))?)
            }
            Some("declare") => loop {
                let declared = Statement::Define(Definition::declared(self.name()?));
                if self.cursor.at_line_end() {
                    break declared;
                }
                self.statements.push(declared);
            },
            Some(_) => {
                let reason =
                    "Lark's directives are %import, %ignore, %declare, %override and %extend";
                return Err(Fault::at(reason, span));
            }
        };
        self.statements.push(statement);
        Ok(())
    }

    fn definition(&mut self) -> Result<Definition, Fault> {
        // These marks only shape Lark's trees.
        self.cursor.take_while(|c| c == '?' || c == '!');
        let mut definition = Definition::declared(self.name()?);
        if !definition.name.is_terminal && self.cursor.peek() == Some('{') {
            for parameter in self.list("}", Self::name)? {
                if parameter.is_terminal || definition.parameters.contains(&parameter.text) {
                    let reason = "parameters take distinct, lower-case names";
                    return Err(Fault::at(reason, parameter.span));
                }
                definition.parameters.push(parameter.text);
            }
        }
        if !definition.name.is_terminal
            && !self.cursor.rest().starts_with("::=")
            && self.extension("::")
        {
            self.expect("_")?;
            definition.is_parametric = true;
        }
        if self.eat(".") {
            let sign = if !self.eat("+") && self.eat("-") { -1 } else { 1 };
            definition.priority = sign * i32::try_from(self.count()?).unwrap_or(i32::MAX);
        }
        if self.cursor.rest().starts_with("::=") {
            let span = self.cursor.at..self.cursor.at + 3;
            return Err(Fault::at("Lark defines a rule with `:`; `::=` belongs to GBNF", span));
        }
        if !definition.name.is_terminal && self.extension("[") {
            definition.attributes = self.attributes(&definition.name)?;
        }
        if !self.eat(":") {
            return Err(self
                .cursor
                .expected(&format!("`:` after {}", quoted(&definition.name.text))));
        }
        self.with_body(definition)
    }

    fn with_body(&mut self, mut definition: Definition) -> Result<Definition, Fault> {
        let first = self.nodes.len();
        self.alternatives()?;
        definition.bodies.push(first..self.nodes.len());
        Ok(definition)
    }

    fn import(&mut self, start: usize) -> Result<Import, Fault> {
        let is_relative = self.eat(".");
        let mut path = vec![self.word()?];
        while self.eat(".") {
            path.push(self.word()?);
        }
        let names = if self.cursor.peek() == Some('(') {
            self.list(")", Self::word)?.into_iter().map(|name| (name.clone(), name)).collect()
        } else {
            let name = path.pop().filter(|_| !path.is_empty()).ok_or_else(|| {
                self.cursor.fault("name what to import, as in `%import common.WS`", start)
            })?;
            vec![(name.clone(), if self.eat("->") { self.word()? } else { name })]
        };
        Ok(Import { module: path.join("."), is_relative, names, span: self.cursor.since(start) })
    }

    /// Reads a bracket, items parted by commas, and `closer`.
    fn list<T>(
        &mut self,
        closer: &str,
        item: fn(&mut Self) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        self.bracketed(closer, |parser| {
            let mut items = vec![item(parser)?];
            while parser.eat(",") {
                items.push(item(parser)?);
            }
            Ok(items)
        })
    }

    fn bracketed<T>(
        &mut self,
        closer: &str,
        inside: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let start = self.cursor.at;
        self.cursor.bump();
        self.cursor.open(start)?;
        self.skip();
        let value = deep(|| inside(self))?;
        // A colon or a directive shows that the next statement has begun.
        if self.cursor.peek().is_some_and(|c| !")]}:.%".contains(c)) {
            return Err(self.cursor.expected(&format!("`{closer}`")));
        }
        self.cursor.close(closer, start)?;
        self.skip();
        Ok(value)
    }

    /// Reads a body. Its root is the last node.
    fn alternatives(&mut self) -> Result<NodeId, Fault> {
        let start = self.cursor.at;
        let mut options = Vec::new();
        while options.is_empty() || self.bar() {
            let start = self.cursor.at;
            let mut operands = vec![self.sequence()?];
            while self.extension("&") {
                operands.push(self.sequence()?);
            }
            let mut option = self.join(operands, Kind::Intersection, start);
            // An alias only names a branch of Lark's trees.
            if self.eat("->") {
                self.name()?;
            }
            let start = self.cursor.at;
            if self.extension("%if") {
                let condition = self.condition(0)?;
                option = self.add(Kind::Conditional(option, condition), start..start + "%if".len());
            }
            options.push(option);
        }
        Ok(self.join(options, Kind::Choice, start))
    }

    fn sequence(&mut self) -> Result<NodeId, Fault> {
        let (start, mut items) = (self.cursor.at, Vec::new());
        loop {
            let sign = self.cursor.at..self.cursor.at + 1;
            let is_negated = self.extension("~");
            let atom = match self.atom()? {
                Some(atom) if is_negated => self.add(Kind::Complement(atom), sign),
                Some(atom) => atom,
                None if is_negated => return Err(self.cursor.expected("a terminal after `~`")),
                None => return Ok(self.join(items, Kind::Sequence, start)),
            };
            items.push(self.repeated(atom)?);
        }
    }

    /// Takes a `|`, which may start a later line.
    fn bar(&mut self) -> bool {
        let mut ahead = self.cursor.clone();
        ahead.skip_lines(COMMENT);
        if ahead.peek() == Some('|') {
            self.cursor = ahead;
        }
        self.eat("|")
    }

    pub fn atom(&mut self) -> Result<Option<NodeId>, Fault> {
        let start = self.cursor.at;
        let id = match self.cursor.peek() {
            Some('(') => self.bracketed(")", Self::alternatives)?,
            Some('[') => {
                let item = self.bracketed("]", Self::alternatives)?;
                self.add(Kind::Repeat { item, min: 0, max: Some(1) }, self.cursor.since(start))
            }
            Some(c) if c == '"' || c == '/' || is_name(c) => self.value()?,
            _ => return self.extended_atom(),
        };
        Ok(Some(id))
    }

    /// Reads a literal, a name, or a template with its arguments.
    fn value(&mut self) -> Result<NodeId, Fault> {
        let start = self.cursor.at;
        let literal = match self.cursor.peek() {
            Some('"') => Literal::string(&mut self.cursor, self.source.is_llguidance)?,
            Some('/') if self.source.is_llguidance => Literal::rust_regex(&mut self.cursor)?,
            Some('/') => Literal::regex(&mut self.cursor, self.warnings)?,
            _ => {
                let name = self.name()?;
                let is_template =
                    !name.is_terminal && self.cursor.peek() == Some('{') && !self.is_at_count("{");
                let arguments = if is_template { self.list("}", Self::value)? } else { Vec::new() };
                let update = self.extension("::").then(|| self.update()).transpose()?;
                let span = name.span.clone();
                return Ok(self.add(Kind::Name { name, arguments, update }, span));
            }
        };
        let span = self.cursor.since(start);
        self.skip();
        Ok(self.add(Kind::Literal(literal), span))
    }

    fn repeated(&mut self, item: NodeId) -> Result<NodeId, Fault> {
        let start = self.cursor.at;
        let (min, max) = if self.eat("?") {
            (0, Some(1))
        } else if self.eat("*") {
            (0, None)
        } else if self.eat("+") {
            (1, None)
        } else if (!self.source.is_llguidance || self.is_at_count("~")) && self.eat("~") {
            let min = self.count()?;
            (min, Some(if self.eat("..") { self.count()? } else { min }))
        } else if self.is_at_count("{") && self.extension("{") {
            self.braced_count()?
        } else if self.cursor.peek() == Some('{') {
            return Err(Fault::at("Lark writes counts as `~3` or `~1..3`", start..start + 1));
        } else {
            return Ok(item);
        };
        check_counts(min, max, self.cursor.since(start))?;
        Ok(self.add(Kind::Repeat { item, min, max }, self.cursor.since(start)))
    }

    /// Returns whether `sign` is next, and then what may start a count.
    fn is_at_count(&self, sign: &str) -> bool {
        let rest = self.cursor.rest().strip_prefix(sign).unwrap_or_default();
        rest.trim_start_matches([' ', '\t']).starts_with(|c: char| c.is_ascii_digit() || c == ',')
    }

    pub fn count(&mut self) -> Result<u32, Fault> {
        let count = self.cursor.count()?.ok_or_else(|| self.cursor.expected("a number"));
        count.inspect(|_| self.skip())
    }

    fn name(&mut self) -> Result<Name, Fault> {
        let start = self.cursor.at;
        let text = self.word()?;
        let span = start..start + text.len();
        let is_terminal = text.contains(|c: char| c.is_ascii_uppercase());
        if !text.trim_start_matches('_').starts_with(|c: char| c.is_ascii_alphabetic()) {
            return Err(Fault::at("a name starts with a letter, after any `_`", span));
        }
        if is_terminal && text.contains(|c: char| c.is_ascii_lowercase()) {
            let reason = "a name is lower case for a rule or upper case for a terminal, not both";
            return Err(Fault::at(reason, span));
        }
        Ok(Name { text, is_terminal, span })
    }

    pub fn word(&mut self) -> Result<String, Fault> {
        let start = self.cursor.at;
        self.cursor.take_while(is_name);
        while self.source.is_llguidance
            && self.cursor.at > start
            && !self.cursor.rest().starts_with("->")
            && self.cursor.eat("-")
        {
            self.cursor.take_while(is_name);
        }
        match self.cursor.text[self.cursor.since(start)].to_owned() {
            word if word.is_empty() => Err(self.cursor.expected("a name")),
            word => {
                self.skip();
                Ok(word)
            }
        }
    }

    pub fn expect(&mut self, text: &str) -> Result<(), Fault> {
        if self.eat(text) { Ok(()) } else { Err(self.cursor.expected(&format!("`{text}`"))) }
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.cursor.eat(text).then(|| self.skip()).is_some()
    }

    /// Skips blanks, and line breaks that are inside brackets or after a backslash.
    pub fn skip(&mut self) {
        loop {
            match self.cursor.depth {
                0 => self.cursor.skip_blanks(COMMENT),
                _ => self.cursor.skip_lines(COMMENT),
            }
            let mut ahead = self.cursor.clone();
            if !ahead.eat("\\") {
                return;
            }
            ahead.skip_blanks(&[]);
            if ahead.bump() != Some('\n') {
                return;
            }
            self.cursor = ahead;
        }
    }

    fn join(&mut self, parts: Vec<NodeId>, kind: fn(Vec<NodeId>) -> Kind, start: usize) -> NodeId {
        match parts[..] {
            [only] => only,
            _ => self.add(kind(parts), self.cursor.since(start)),
        }
    }

    pub fn add(&mut self, kind: Kind, span: Span) -> NodeId {
        self.nodes.push(Node { kind, span });
        self.nodes.len() - 1
    }
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
