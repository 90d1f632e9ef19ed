//! What a schema's `excludes` asks of each string and key, as a pattern of their values.
//!
//! A string under a pattern has one spelling, so its value tells whether its JSON holds a text.

use tokensieve_automata::escaped;
use tokensieve_limits::meter;

use super::Result;

/// An ECMA-262 pattern of the values whose JSON holds none of `texts`. Where strings may be written
/// `bare`, the values themselves hold none either.
pub(super) fn pattern(texts: &[&str], bare: bool) -> Result<Option<String>> {
    let needed = ('\0'..' ').chain(['"', '\\']);
    let escapes = Vec::from_iter(needed.map(|char| (char, escaped(&char.to_string()))));
    let mut found = Vec::new();
    for text in texts {
        meter::charge(512 * (1 + text.len()))?;
        found.extend(bare.then(|| text.chars().map(literal).collect()));
        found.extend(starting_with(text, &escapes));
        // It may also begin within an escape.
        for (char, escape) in &escapes {
            for tail in (1..escape.len()).map(|at| &escape[at..]) {
                let rest = text.strip_prefix(tail).or(tail.starts_with(text).then_some(""));
                let rest = rest.and_then(|rest| starting_with(rest, &escapes));
                found.extend(rest.map(|rest| literal(*char) + &rest));
            }
        }
    }
    found.sort_unstable();
    found.dedup();
    Ok((!found.is_empty()).then(|| format!(r"^(?![\s\S]*(?:{}))", found.join("|"))))
}

/// A pattern of the shortest values whose JSON starts with `text`, if there are any.
fn starting_with(mut text: &str, escapes: &[(char, String)]) -> Option<String> {
    let mut pattern = String::new();
    while let Some(next) = text.chars().next() {
        if let Some((char, escape)) = escapes.iter().find(|(_, escape)| text.starts_with(escape)) {
            pattern += &literal(*char);
            text = &text[escape.len()..];
        } else if escapes.iter().all(|&(char, _)| char != next) {
            pattern += &literal(next);
            text = &text[next.len_utf8()..];
        } else {
            let begun = escapes.iter().filter(|(_, escape)| escape.starts_with(text));
            let class: String = begun.map(|&(char, _)| literal(char)).collect();
            return (!class.is_empty()).then(|| format!("{pattern}[{class}]"));
        }
    }
    Some(pattern)
}

fn literal(char: char) -> String {
    match char.is_ascii() && !char.is_ascii_alphanumeric() {
        true => format!(r"\x{:02x}", char as u32),
        false => char.into(),
    }
}
