//! Reads a reply as it comes: from the captures of [`super::reply`] to deltas.

use std::mem::take;
use std::sync::Arc;

use tokensieve_grammar::{CaptureReader, Piece};

use super::arguments::JsonWriter;
use super::reply::{ARGUMENTS, CALL, CALL_WITH_LATE_ID, CONTENT, ID, REASONING};
use super::{ArgumentStyle, Result, ToolList};
use crate::Constraint;

/// What a model wrote in one turn. Blank lines before its texts, and white space after them, are
/// layout and left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// Its reasoning, which may be empty.
    pub reasoning: String,
    /// Its words to the user, which may be empty.
    pub content: String,
    /// Its calls, in their order.
    pub calls: Vec<ToolCall>,
}

/// A call that a model wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCall {
    /// The tool's name.
    pub name: String,
    /// The JSON text of the arguments, which are valid under the tool's schema.
    pub arguments: String,
    /// The call's id, where the format has one.
    pub id: Option<String>,
}

/// More of a [`Reply`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delta {
    /// More reasoning.
    Reasoning(String),
    /// More content.
    Content(String),
    /// The next call, with the start of its arguments.
    Call(ToolCall),
    /// More of the arguments of the last call.
    Arguments(String),
}

impl Extend<Delta> for Reply {
    fn extend<T: IntoIterator<Item = Delta>>(&mut self, deltas: T) {
        for delta in deltas {
            match (delta, self.calls.last_mut()) {
                (Delta::Reasoning(text), _) => self.reasoning += &text,
                (Delta::Content(text), _) => self.content += &text,
                (Delta::Call(call), _) => self.calls.push(call),
                (Delta::Arguments(text), Some(call)) => call.arguments += &text,
                (Delta::Arguments(_), None) => {}
            }
        }
    }
}

/// Turns the text of a reply, cut anywhere, into deltas, in time that is linear in its length.
///
/// Text that may still turn out to be a marker is held back, so no delta is ever taken back.
pub struct ReplyReader {
    constraint: Constraint,
    captures: CaptureReader,
    deltas: Deltas,
}

impl ReplyReader {
    pub(super) fn new(
        constraint: &Constraint,
        list: Arc<ToolList>,
        style: Arc<ArgumentStyle>,
    ) -> Result<Self> {
        let (open, reasoning, content, call, made) = Default::default();
        let deltas = Deltas { list, style, open, reasoning, content, call, made };
        Ok(Self { constraint: constraint.clone(), captures: constraint.reader()?, deltas })
    }

    /// Reads more of the reply. Returns `None` once it cannot match, and ever after.
    pub fn feed(&mut self, text: &str) -> Result<Option<Vec<Delta>>> {
        let Self { constraint, captures, deltas } = self;
        let is_taken = constraint.stepping(|| captures.feed(text, &mut |it| deltas.take(it)))?;
        Ok(is_taken.then(|| deltas.hand_out()))
    }

    /// Ends the reply, and returns what was held back, unless the reply is incomplete.
    pub fn finish(&mut self) -> Result<Option<Vec<Delta>>> {
        let Self { constraint, captures, deltas } = self;
        let is_complete = constraint.stepping(|| captures.finish(&mut |it| deltas.take(it)))?;
        Ok(is_complete.then(|| deltas.hand_out()))
    }
}

/// What an open capture is.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Reasoning,
    Content,
    Call,
    Id,
    Arguments,
    /// Inside the arguments.
    Argument,
    Other,
}

struct Deltas {
    list: Arc<ToolList>,
    style: Arc<ArgumentStyle>,
    /// The innermost comes last.
    open: Vec<Role>,
    reasoning: Trimmer,
    content: Trimmer,
    call: OpenCall,
    made: Vec<Delta>,
}

#[derive(Default)]
struct OpenCall {
    /// Known from the start of the arguments until the call is announced.
    name: Option<String>,
    id: Option<String>,
    awaits_id: bool,
    writer: Option<JsonWriter>,
    /// What has not been handed out.
    arguments: String,
}

impl Deltas {
    fn take(&mut self, piece: Piece) {
        let OpenCall { id, writer, arguments, .. } = &mut self.call;
        match (piece, self.open.last().copied(), writer) {
            (Piece::Open(name), _, Some(writer)) => {
                writer.open(name, arguments);
                self.open.push(Role::Argument);
            }
            (Piece::Open(name), ..) => self.begin(name),
            (Piece::Text(text), _, Some(writer)) => writer.text(text, arguments),
            (Piece::Text(text), Some(Role::Id), _) => id.get_or_insert_default().push_str(text),
            (Piece::Text(text), Some(Role::Reasoning), _) => {
                self.made.extend(self.reasoning.push(text).map(Delta::Reasoning));
            }
            (Piece::Text(text), Some(Role::Content), _) => {
                self.made.extend(self.content.push(text).map(Delta::Content));
            }
            (Piece::Text(_), ..) => {}
            (Piece::Close, _, writer) => match self.open.pop() {
                Some(Role::Argument) => writer.iter_mut().for_each(|it| it.close(arguments)),
                Some(Role::Arguments) => {
                    writer.take().into_iter().for_each(|it| it.finish(arguments))
                }
                Some(Role::Call) => {
                    self.call.awaits_id = false;
                    self.flush_call();
                }
                _ => {}
            },
        }
    }

    fn begin(&mut self, name: &str) {
        let tool = name.strip_prefix(ARGUMENTS).and_then(|at| at.parse::<usize>().ok());
        let role = match (name, tool.and_then(|at| self.list.tools.get(at))) {
            (_, Some(tool)) => {
                self.call.name = Some(tool.name.clone());
                self.call.writer = Some(JsonWriter::new(&self.style));
                Role::Arguments
            }
            (REASONING, _) => {
                self.reasoning.part();
                Role::Reasoning
            }
            (CONTENT, _) => {
                self.content.part();
                Role::Content
            }
            (CALL | CALL_WITH_LATE_ID, _) => {
                self.call = OpenCall { awaits_id: name != CALL, ..OpenCall::default() };
                Role::Call
            }
            (ID, _) => {
                self.call.id = None;
                Role::Id
            }
            _ => Role::Other,
        };
        self.open.push(role);
    }

    /// Clients expect a call's id in its first delta, so a late one holds the whole call back.
    fn flush_call(&mut self) {
        if self.call.awaits_id {
            return;
        }
        let arguments = take(&mut self.call.arguments);
        match self.call.name.take() {
            Some(name) => {
                self.made.push(Delta::Call(ToolCall { name, arguments, id: self.call.id.take() }))
            }
            None if arguments.is_empty() => {}
            None => self.made.push(Delta::Arguments(arguments)),
        }
    }

    fn hand_out(&mut self) -> Vec<Delta> {
        self.flush_call();
        take(&mut self.made)
    }
}

/// Holds white space back until more text follows it.
#[derive(Default)]
struct Trimmer {
    held: String,
    has_begun: bool,
}

impl Trimmer {
    /// Keeps the next stretch of text from running into the last.
    fn part(&mut self) {
        if self.has_begun && self.held.is_empty() {
            self.held.push('\n');
        }
    }

    fn push(&mut self, text: &str) -> Option<String> {
        let (words, space) = text.split_at(text.trim_end().len());
        if words.is_empty() {
            self.held += space;
            return None;
        }
        let mut ready = std::mem::replace(&mut self.held, space.into()) + words;
        if !std::mem::replace(&mut self.has_begun, true) {
            // The first line keeps its indentation, but one space is a tokenizer's or a template's.
            let start = ready.len() - ready.trim_start().len();
            let line = ready[..start].rfind('\n').map_or(0, |at| at + 1);
            ready.drain(..if &ready[line..start] == " " { start } else { line });
        }
        Some(ready)
    }
}
