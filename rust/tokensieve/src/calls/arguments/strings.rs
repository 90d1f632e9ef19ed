//! Spells sets of strings and of keys: as bare text, and as Python's literals.

use tokensieve_automata::{CharSet, Ending, Escapes as JsonEscapes, Expression, Lazy};
use tokensieve_grammar::Blueprint;
use tokensieve_schema::Kind;
use tokensieve_solver::BareStrings;

use super::dialect::{Escapes, FieldDialect, Form, Notation, escaped};
use super::layout::{Frame, Layout, marker};
use super::writer::{PYTHON_STRING, text_capture};
use crate::Error;
use crate::calls::Result;
use crate::calls::parts::{intersection, literal, sequence, union};
use crate::constraint::wrappers::json_string;

/// One of the characters of `text`.
pub fn chars(text: &str) -> Expression {
    Expression::one_of(set(text.chars()))
}

fn set(chars: impl IntoIterator<Item = char>) -> CharSet {
    CharSet::from_ranges(chars.into_iter().map(|char| (char, char)))
}

fn none_of(chars: impl IntoIterator<Item = char>) -> Expression {
    Expression::one_of(set(chars).complement())
}

fn controls() -> impl Iterator<Item = char> {
    '\0'..' '
}

fn then(first: Expression, second: Expression) -> Expression {
    Expression::sequence(vec![first, second])
}

fn starting(start: Expression) -> Expression {
    then(start, Expression::anything())
}

fn ending(end: Expression) -> Expression {
    then(Expression::anything(), end)
}

fn both(strings: Expression, others: Expression) -> Result<Blueprint> {
    intersection([strings, others].map(Blueprint::regular))
}

/// A string of `strings` in a form of text, with its frame, unless the form can write none.
pub fn bare(
    layout: Layout,
    index: usize,
    key: Option<&str>,
    strings: &BareStrings,
) -> Result<Option<Blueprint>> {
    let (dialect, form) = (layout.dialect, &layout.dialect.forms[index]);
    let frame = layout.frame(form, key)?;
    let Frame { padding: [lead, trail], close, .. } = &frame;
    // Without its padding, a string's own white space at either end would be taken for that.
    let value = match strings {
        BareStrings::None => return Ok(None),
        BareStrings::All => Blueprint::regular(texts(dialect, form, close)),
        BareStrings::Listed(all) => {
            let mut spellings = Vec::new();
            for text in all.iter().map(|text| escaped(text, &form.escapes)) {
                let is_doubtful = text.contains(close)
                    || longer_markers(dialect, form).any(|marker| text.starts_with(marker));
                if is_doubtful && !has(texts(dialect, form, close), &text)? {
                    continue;
                }
                spellings.push(Expression::literal(&[lead, &*text, trail].concat()));
                let is_padded = !lead.is_empty() && text.starts_with(lead)
                    || !trail.is_empty() && text.ends_with(trail);
                spellings.extend((!is_padded).then(|| Expression::literal(&text)));
            }
            if spellings.is_empty() {
                return Ok(None);
            }
            Blueprint::regular(Expression::choice(spellings))
        }
        BareStrings::Some(_) if lead.is_empty() && trail.is_empty() => {
            both(spelled(strings, &form.escapes), texts(dialect, form, close))?
        }
        BareStrings::Some(_) => {
            let (strings, text) = (spelled(strings, &form.escapes), texts(dialect, form, close));
            let ends = [(lead, starting as fn(_) -> _), (trail, ending)].into_iter();
            let ends = ends.filter(|end| !end.0.is_empty());
            let ends = ends.map(|(padding, end)| end(Expression::literal(padding))).collect();
            let tight = vec![text.clone(), Expression::choice(ends).complement()];
            let tight = both(strings.clone(), Expression::intersection(tight))?;
            union([sequence([literal(lead), both(strings, text)?, literal(trail)])?, tight])?
        }
    };
    let value = value.capture(&text_capture(index, &frame.padding));
    sequence([frame.head, value, marker(&frame.close), frame.rest]).map(Some)
}

/// A string of `text` in a form of text that has no escapes, with its frame.
pub fn bare_text(
    layout: Layout,
    index: usize,
    key: Option<&str>,
    text: &Blueprint,
) -> Result<Blueprint> {
    let (dialect, form) = (layout.dialect, &layout.dialect.forms[index]);
    let frame = layout.frame(form, key)?;
    let [lead, trail] = frame.padding.each_ref().map(|padding| literal(padding));
    // As any string, it stops at its closing marker. A grammar cannot be cut down so.
    let closable = Blueprint::regular(texts(dialect, form, &frame.close));
    let text = match text.as_regular() {
        Some(_) => intersection([text.clone(), closable])?,
        None => text.without_captures(),
    };
    let text = sequence([lead, text, trail])?.capture(&text_capture(index, &frame.padding));
    sequence([frame.head, text, marker(&frame.close), frame.rest])
}

fn has(texts: Expression, text: &str) -> Result<bool> {
    let found = Lazy::of(texts, CharSet::all(), Ending::Whole).and_then(|mut it| it.matches(text));
    found.map_err(|error| Error::compiling_regular(error.into(), ""))
}

/// The strings of `strings` that hold none of `stops`.
pub fn without(strings: &BareStrings, stops: &[&str]) -> Result<Blueprint> {
    let stops = Expression::choice(stops.iter().copied().map(Expression::literal).collect());
    both(spelled(strings, &Escapes::new()), ending(starting(stops)).complement())
}

/// With escapes, a string under a pattern or a length holds no character that needs one.
fn spelled(strings: &BareStrings, escapes: &Escapes) -> Expression {
    match strings {
        BareStrings::None => Expression::choice(Vec::new()),
        BareStrings::All => Expression::anything(),
        BareStrings::Listed(all) => Expression::choice(
            all.iter().map(|text| Expression::literal(&escaped(text, escapes))).collect(),
        ),
        BareStrings::Some(all) if escapes.is_empty() => all.clone(),
        BareStrings::Some(all) => {
            Expression::intersection(vec![all.clone(), none_of(special(escapes)).repeat(0, None)])
        }
    }
}

/// The characters that have an escape, or start one.
fn special(escapes: &Escapes) -> impl Iterator<Item = char> {
    escapes.keys().copied().chain(escapes.values().filter_map(|escape| escape.chars().next()))
}

/// The texts that `close` can end, and that read as strings of `form`.
pub fn texts(dialect: &FieldDialect, form: &Form, close: &str) -> Expression {
    let mut all = Vec::new();
    if !form.escapes.is_empty() {
        let escapes = form.escapes.values().map(|escape| Expression::literal(escape));
        let pieces = escapes.chain([none_of(form.escapes.keys().copied())]);
        all.push(Expression::choice(pieces.collect()).repeat(0, None));
    }
    if !close.starts_with(|char| form.escapes.contains_key(&char)) {
        all.push(ending(closing(dialect, close)).complement());
    }
    let others = longer_markers(dialect, form).map(Expression::literal);
    all.extend(others.map(|marker| starting(marker).complement()));
    Expression::intersection(all)
}

/// What other forms of strings add to the marker before `form`: CDATA's, or a literal's quotes.
fn longer_markers<'a>(dialect: &'a FieldDialect, form: &'a Form) -> impl Iterator<Item = &'a str> {
    let others = dialect.forms.iter().filter(|other| other.notation == Notation::Text);
    let rests = others.filter_map(|other| other.before.strip_prefix(&form.before));
    let has_literals = dialect.forms.iter().any(|other| {
        other.notation == Notation::Python
            && other.before == form.before
            && dialect.kinds(other).contains(Kind::String)
    });
    let quotes = ["\"", "'", " \"", " '"].into_iter().filter(move |_| has_literals);
    rests.filter(|rest| !rest.trim().is_empty()).chain(quotes)
}

/// The texts in which a first `close` would be taken for the end of a string.
fn closing(dialect: &FieldDialect, close: &str) -> Expression {
    if close.is_empty() {
        return starting(next_marker(dialect));
    }
    let marker = Expression::literal(close);
    let Some(next) = followers(dialect).filter(|_| !close.trim().is_empty()) else {
        return starting(marker);
    };
    if !close.starts_with(|char| next.contains(char)) {
        return starting(then(marker, chars(&next)));
    }
    // Among tags, a model that has written the closing one is held to it at the first chance.
    let next = starting(chars(&format!("{next}\t\r\n"))).repeat(0, Some(1));
    Expression::sequence(vec![marker, chars(" ").repeat(0, None), next])
}

/// What ends a string that has no closing marker: the end of a list, or the start of another field.
fn next_marker(dialect: &FieldDialect) -> Expression {
    let marker = |text: &str| Expression::literal(text.trim());
    let mut markers: Vec<_> = list_ends(dialect).map(marker).collect();
    let mut next = vec![marker(&dialect.separator)];
    if markers.len() == 1 && dialect.before_key.is_empty() && !dialect.after_key.trim().is_empty() {
        let key = none_of(" \n".chars().chain(dialect.separator.chars())).repeat(1, None);
        next.extend([chars(" \n").repeat(0, None), key, marker(&dialect.after_key)]);
    }
    markers.push(Expression::sequence(next));
    Expression::choice(markers)
}

/// The characters that may come after a value, if the dialect says what follows the arguments.
fn followers(dialect: &FieldDialect) -> Option<String> {
    let FieldDialect { separator, before_key, before_item, followed_by, .. } = dialect;
    followed_by.as_ref().and(dialect.last_marker())?;
    let between = [separator, before_key].into_iter().find(|it| !it.trim().is_empty())?;
    let markers = [&**between, before_item].into_iter().chain(list_ends(dialect));
    Some(markers.filter_map(|marker| marker.trim_start().chars().next()).collect())
}

/// The markers after the last field of the arguments, and after that of a nested container.
fn list_ends(dialect: &FieldDialect) -> impl Iterator<Item = &str> {
    let nested = dialect.forms.iter().filter(|form| form.notation == Notation::Nested);
    let ends = dialect.last_marker().into_iter().chain(nested.map(|form| &*form.after));
    ends.filter(|end| !end.trim().is_empty())
}

/// The keys of `keys` that can be written bare, and told from what surrounds them.
pub fn bare_keys(dialect: &FieldDialect, keys: Expression) -> Result<Blueprint> {
    let after = |form: &Form| dialect.after_key.chars().chain(form.before.chars()).next();
    let mut unfit: Vec<_> = "<>\"\n".chars().chain(special(&dialect.key_escapes)).collect();
    unfit.extend(dialect.forms.iter().filter_map(after));
    if !dialect.before_key.trim().is_empty() {
        return both(keys, none_of(unfit).repeat(1, None));
    }
    let marks = dialect.separator.trim().chars().chain("()[]{},'".chars());
    unfit.extend(marks.chain(controls()));
    let first = none_of(unfit.iter().copied().chain([' ']));
    both(keys, then(first, none_of(unfit).repeat(0, None)))
}

/// The keys of `keys` in either quote. They have no escapes.
pub fn quoted_keys(keys: &Expression, capture: &str) -> Result<Blueprint> {
    let quoted = |quote| in_quotes(quote, both(keys.clone(), plain(quote))?.capture(capture));
    union([quoted('\'')?, quoted('"')?])
}

/// The spellings of `text` in either quote.
pub fn python_literals(text: &str) -> Blueprint {
    let spellings = ['\'', '"'].map(|quote| format!("{quote}{}{quote}", python_body(text, quote)));
    Blueprint::regular(Expression::choice(spellings.map(|it| Expression::literal(&it)).into()))
}

/// The strings of `strings` in `quote`. One under a pattern or a length has only those of JSON's
/// escapes that Python shares, and never holds `quote`.
pub fn python(strings: &BareStrings, quote: char) -> Result<Blueprint> {
    let body = match strings {
        BareStrings::None => union([])?,
        BareStrings::All => Blueprint::regular(python_text(quote)),
        BareStrings::Listed(all) => Blueprint::regular(Expression::choice(
            all.iter().map(|text| Expression::literal(&python_body(text, quote))).collect(),
        )),
        // An assertion within escapes would look for the quote of JSON.
        BareStrings::Some(all) if all.outline().has_assertions => both(all.clone(), plain(quote))?,
        BareStrings::Some(all) => {
            let within = |texts| Expression::intersection(vec![all.clone(), texts]);
            let escaped = within(none_of([quote]).repeat(0, None)).escaped(JsonEscapes::Needed);
            Blueprint::regular(Expression::choice(vec![within(plain(quote)), escaped]))
        }
    };
    in_quotes(quote, body.capture(PYTHON_STRING))
}

fn in_quotes(quote: char, body: Blueprint) -> Result<Blueprint> {
    let quote = literal(&quote.to_string());
    sequence([quote.clone(), body, quote])
}

fn python_body(text: &str, quote: char) -> String {
    let json = json_string(text);
    let body = &json[1..json.len() - 1];
    if quote == '"' { body.into() } else { body.replace("\\\"", "\"").replace('\'', "\\'") }
}

/// The texts that need no escape within `quote`.
fn plain(quote: char) -> Expression {
    none_of(controls().chain([quote, '\\'])).repeat(0, None)
}

/// Any text within `quote`, with the escapes of `repr` and of JSON. No surrogate stands alone.
fn python_text(quote: char) -> Expression {
    const DIGITS: &str = "0123456789abcdefABCDEF";
    let digits = |count| chars(DIGITS).repeat(count, Some(count));
    let code = |sets: &[&str], count| {
        Expression::sequence(sets.iter().map(|set| chars(set)).chain([digits(count)]).collect())
    };
    let high = code(&["u", "dD", "89abAB"], 2);
    let escapes = vec![
        chars("\\'\"/bfnrt"),
        code(&["x"], 2),
        code(&["u", "0123456789abcefABCEF"], 3),
        code(&["u", "dD", "01234567"], 2),
        then(high, code(&["\\", "u", "dD", "cdefCDEF"], 2)),
        code(&["U", "0", "0", "0", &DIGITS[1..]], 4),
        code(&["U", "0", "0", "1", "0"], 4),
    ];
    let escape = then(chars("\\"), Expression::choice(escapes));
    Expression::choice(vec![none_of(controls().chain([quote, '\\'])), escape]).repeat(0, None)
}
