//! Turns the captures of a call's arguments into their JSON text, piece by piece.
//!
//! The name of each capture says what its text means, so no schema is needed here.

use tokensieve_schema::spell;

use super::ArgumentStyle;
use super::dialect::Escapes;
use crate::constraint::wrappers::json_string;

// The names of captures.
/// Its text is JSON.
pub const JSON: &str = "json";
pub const OBJECT: &str = "object";
pub const ARRAY: &str = "array";
pub const ITEM: &str = "item";
/// A key that the schema does not name. It has no escapes.
pub const KEY: &str = "key";
/// What stands between the quotes of a Python string.
pub const PYTHON_STRING: &str = "python";
/// It only ranks the readings of a value.
pub const READING: &str = "reading";
/// Before the key of the member whose value is captured.
const MEMBER: &str = "member ";
/// Before the JSON text that the capture stands for.
const CONSTANT: &str = "constant ";
/// Before the index of a form and its padding.
const TEXT: &str = "text ";

pub fn member_capture(key: &str) -> String {
    format!("{MEMBER}{key}")
}

pub fn constant_capture(json: &str) -> String {
    format!("{CONSTANT}{json}")
}

pub fn text_capture(form: usize, [lead, trail]: &[String; 2]) -> String {
    format!("{TEXT}{form}|{lead}|{trail}")
}

/// Writes the arguments of one call. What it writes does not depend on how the text is cut.
pub(crate) struct JsonWriter {
    style: ArgumentStyle,
    /// For each open capture, what ends it in JSON.
    closers: Vec<&'static str>,
    content: Content,
    /// Whether the innermost container has a member or an item.
    needs_comma: bool,
}

/// What the text of the innermost capture is.
enum Content {
    Markup,
    Json,
    Text(Box<Text>),
    /// With the part of an escape that has come.
    Python(String),
}

/// A bare string.
#[derive(Default)]
struct Text {
    /// The padding before it, until that has been passed.
    lead: String,
    trail: String,
    escapes: Escapes,
    /// What may still turn out to be padding.
    held: String,
    /// What may still turn out to be an escape.
    escape: String,
}

impl JsonWriter {
    pub fn new(style: &ArgumentStyle) -> Self {
        let content = if *style == ArgumentStyle::Json { Content::Json } else { Content::Markup };
        Self { style: style.clone(), closers: Vec::new(), content, needs_comma: false }
    }

    /// Takes the start of a capture.
    pub fn open(&mut self, capture: &str, out: &mut String) {
        let ArgumentStyle::Fields(dialect) = &self.style else { return };
        let member = capture.strip_prefix(MEMBER);
        if (member.is_some() || [KEY, ITEM].contains(&capture))
            && std::mem::replace(&mut self.needs_comma, true)
        {
            out.push(',');
        }
        let (opener, closer, content) = match capture {
            JSON => ("", "", Content::Json),
            OBJECT => ("{", "}", Content::Markup),
            ARRAY => ("[", "]", Content::Markup),
            KEY => ("\"", "\":", Content::Text(Box::default())),
            PYTHON_STRING => ("\"", "\"", Content::Python(String::new())),
            _ if capture.starts_with(TEXT) => {
                let mut fields = capture[TEXT.len()..].split('|');
                let form =
                    fields.next().and_then(|at| dialect.forms.get(at.parse::<usize>().ok()?));
                let escapes = form.map(|form| form.escapes.clone()).unwrap_or_default();
                let [lead, trail] = [(); 2].map(|()| fields.next().unwrap_or_default().to_owned());
                ("\"", "\"", Content::Text(Text { lead, trail, escapes, ..Text::default() }.into()))
            }
            _ => (capture.strip_prefix(CONSTANT).unwrap_or_default(), "", Content::Markup),
        };
        out.extend(member.map(|key| json_string(key) + ":"));
        out.push_str(opener);
        self.needs_comma &= ![OBJECT, ARRAY].contains(&capture);
        self.closers.push(closer);
        self.content = content;
    }

    /// Takes more text.
    pub fn text(&mut self, text: &str, out: &mut String) {
        match &mut self.content {
            Content::Markup => {}
            Content::Json => out.push_str(text),
            Content::Text(string) => string.push(text, out),
            Content::Python(escape) => text.chars().for_each(|it| push_python(escape, it, out)),
        }
    }

    /// Takes the end of the innermost capture.
    pub fn close(&mut self, out: &mut String) {
        let Some(closer) = self.closers.pop() else { return };
        if let Content::Text(string) = std::mem::replace(&mut self.content, Content::Markup) {
            string.finish(out);
        }
        self.needs_comma |= ["}", "]"].contains(&closer);
        out.push_str(closer);
    }

    /// Takes the end of the arguments.
    pub fn finish(mut self, out: &mut String) {
        while !self.closers.is_empty() {
            self.close(out);
        }
    }
}

impl Text {
    fn push(&mut self, text: &str, out: &mut String) {
        self.held += text;
        if self.held.len() < self.lead.len() && self.lead.starts_with(&self.held) {
            return;
        }
        let lead = std::mem::take(&mut self.lead);
        let held = std::mem::take(&mut self.held);
        let held = held.strip_prefix(&lead).unwrap_or(&held);
        let mut heads = (0..=self.trail.len()).rev().filter_map(|length| self.trail.get(..length));
        let kept = heads.find(|head| held.ends_with(head)).map_or(0, str::len);
        let (ready, kept) = held.split_at(held.len() - kept);
        self.held = kept.into();
        self.unescape(ready, false, out);
    }

    fn finish(mut self, out: &mut String) {
        let held = std::mem::take(&mut self.held);
        let rest = held.strip_suffix(&self.trail).unwrap_or(&held);
        self.unescape(rest, true, out);
    }

    fn unescape(&mut self, text: &str, is_last: bool, out: &mut String) {
        if self.escapes.is_empty() {
            return out.push_str(&spell(text));
        }
        let (all, mut plain) = (std::mem::take(&mut self.escape) + text, String::new());
        let mut rest = &*all;
        while let Some(char) = rest.chars().next() {
            let is_begun = |escape: &String| escape.len() > rest.len() && escape.starts_with(rest);
            if !is_last && self.escapes.values().any(is_begun) {
                break;
            }
            let found = self.escapes.iter().filter(|escape| rest.starts_with(escape.1));
            let longest = found.map(|(&char, escape)| (escape.len(), char)).max();
            let (length, char) = longest.unwrap_or((char.len_utf8(), char));
            plain.push(char);
            rest = &rest[length..];
        }
        self.escape = rest.into();
        out.push_str(&spell(&plain));
    }
}

/// Takes one more character of a Python string, in which `escape` has begun unless it is empty.
fn push_python(escape: &mut String, char: char, out: &mut String) {
    if escape.is_empty() && char != '\\' {
        out.extend((char == '"').then_some('\\'));
        return out.push(char);
    }
    escape.push(char);
    match (escape.as_bytes().get(1), escape.len()) {
        (None, _) | (Some(b'x'), ..4) | (Some(b'U'), ..10) => return,
        (Some(b'x' | b'U'), _) => {
            let char = u32::from_str_radix(&escape[2..], 16).ok().and_then(char::from_u32);
            out.push_str(&spell(&String::from_iter(char)));
        }
        (Some(b'\''), _) => out.push('\''),
        _ => out.push_str(escape),
    }
    escape.clear();
}
