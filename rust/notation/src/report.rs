//! Words for faults and warnings: places, excerpts and hints.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use tokensieve_cfg::{Fault, Span};

/// The characters shown on each side of a fault.
const CONTEXT: usize = 32;
const MAX_NAME: usize = 48;
const MAX_WARNINGS: usize = 100;

/// A position in a text. A line ends in LF, CRLF or CR.
pub(crate) struct LineColumn<'a> {
    line: usize,
    /// The parts of the line on either side.
    before: &'a str,
    after: &'a str,
}

impl<'a> LineColumn<'a> {
    pub fn new(text: &'a str, offset: usize) -> Self {
        let (head, tail) = text.split_at_checked(offset).unwrap_or((text, ""));
        let head = head.trim_start_matches('\u{feff}');
        Self {
            line: 1 + head.matches(['\n', '\r']).count() - head.matches("\r\n").count(),
            before: head.rsplit(['\n', '\r']).next().unwrap_or_default(),
            after: tail.split(['\n', '\r']).next().unwrap_or_default(),
        }
    }
}

impl std::fmt::Display for LineColumn<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {}, column {}", self.line, 1 + self.before.chars().count())
    }
}

/// Returns the line and column at which `span` starts, and under them that part of the line.
pub fn excerpt(text: &str, span: Span) -> String {
    let position = LineColumn::new(text, span.start);
    let before = match position.before.char_indices().nth_back(CONTEXT) {
        Some((at, _)) => format!("…{}", &position.before[at..]),
        None => position.before.to_owned(),
    };
    let (after, cut) = match position.after.char_indices().nth(CONTEXT) {
        Some((at, _)) => (&position.after[..at], "…"),
        None => (position.after, ""),
    };
    let marked = before.len()..before.len() + span.len().min(after.len());
    let snippet = Snippet::source(format!("{before}{after}{cut} "))
        .line_start(position.line)
        .annotation(AnnotationKind::Primary.span(marked));
    let picture = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
    picture.lines().fold(format!("({position})"), |all, line| all + "\n" + line.trim_end())
}

/// Returns `text` in backticks, shortened if it is long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_NAME) {
        Some((at, _)) => format!("`{}…`", &text[..at]),
        None => format!("`{text}`"),
    }
}

/// Returns the end of a message that offers the one of `known` nearest to a misspelt name.
pub(crate) fn suggestion<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let near = known
        .filter(|other| name.len().max(other.len()) <= MAX_NAME)
        .map(|other| (strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase()), other));
    match near.min() {
        Some((edits, other)) if edits <= name.len().div_ceil(4).min(name.len() / 2) => {
            format!("; did you mean `{other}`?")
        }
        _ => String::new(),
    }
}

/// Warnings, each with the offset that it is about.
#[derive(Default)]
pub(crate) struct Warnings(Vec<(usize, String)>);

impl Warnings {
    pub fn add(&mut self, message: impl Into<String>, span: &Span) {
        self.0.push((span.start, message.into()));
    }

    /// Returns the warnings in the order of `text`.
    pub fn finish(mut self, text: &str) -> Vec<String> {
        self.0.sort();
        self.0.dedup();
        let placed =
            |(at, message): &(usize, String)| format!("{message} ({})", LineColumn::new(text, *at));
        let mut lines: Vec<_> = self.0.iter().take(MAX_WARNINGS).map(placed).collect();
        if self.0.len() > MAX_WARNINGS {
            lines.push(format!("and {} more warnings", self.0.len() - MAX_WARNINGS));
        }
        lines
    }
}

/// Returns the fault of a grammar that lacks its start rule.
pub(crate) fn no_start<'a>(start: &str, rules: impl Iterator<Item = &'a str>) -> Fault {
    let (name, hint) = (quoted(start), suggestion(start, rules));
    let reason = format!("there is no rule {name} to start from: define it, or pass `start`{hint}");
    Fault::unplaced(reason)
}
