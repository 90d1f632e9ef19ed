//! How a lexeme may go on, in words.

use tokensieve_cfg::{Pattern, Terminal};

use crate::Result;
use crate::lex::{Cursor, Lexer};

/// Up to this many next characters are each followed to see what they begin.
const FEW_CHARS: u32 = 8;
/// The most characters that are quoted, and the most ranges in a set.
const MOST_SHOWN: usize = 40;
const MOST_RANGES: usize = 12;
const CHARS: u32 = char::MAX as u32 + 1 - 0x800;

type Ranges = Vec<(char, char)>;

/// What a user would call `terminal`.
pub(super) fn name(terminal: &Terminal) -> String {
    match &terminal.pattern {
        Pattern::Literal { text, .. } => format!("{text:?}"),
        _ => terminal.name.clone(),
    }
}

/// Phrases for the text that may follow `cursor`.
pub(super) fn continuations(lexer: &mut Lexer, cursor: Cursor) -> Result<Vec<String>> {
    let [live, dead] = partition(lexer, cursor)?;
    if size(&live) <= FEW_CHARS {
        let chars = live.into_iter().flat_map(|(low, high)| low..=high);
        return chars.map(|char| Ok(format!("{:?}", forced(lexer, cursor, char)?))).collect();
    }
    if size(&live) < CHARS / 2 {
        return Ok(vec![format!("a character in {}", set(&live))]);
    }
    let any = match dead[..] {
        [] => "more text".to_owned(),
        _ => format!("a character not in {}", set(&dead)),
    };
    let is_near = (1..=MOST_SHOWN as u64).contains(&lexer.distance(cursor)?);
    Ok(vec![match is_near && dead.len() <= 1 {
        true => format!("{any} with an ending such as {:?}", lexer.shortest(cursor)?),
        false => any,
    }])
}

/// The characters that may come next, and those that may not.
fn partition(lexer: &mut Lexer, cursor: Cursor) -> Result<[Ranges; 2]> {
    let (alphabet, mut sides) = (lexer.alphabets().swap_remove(0), [Ranges::new(), Ranges::new()]);
    for (low, high, _) in alphabet.ranges_in(0, char::MAX.into()) {
        let (Some(low), Some(high)) = (char::from_u32(low), char::from_u32(high)) else { continue };
        let side = &mut sides[usize::from(lexer.step(cursor, low)?.is_none())];
        match side.last_mut() {
            Some(last) if last.1 as u32 + 1 == low as u32 => last.1 = high,
            _ => side.push((low, high)),
        }
    }
    Ok(sides)
}

fn size(ranges: &Ranges) -> u32 {
    ranges.iter().map(|&(low, high)| high as u32 - low as u32 + 1).sum()
}

/// `char`, and all that must then come.
fn forced(lexer: &mut Lexer, mut cursor: Cursor, mut char: char) -> Result<String> {
    let mut text = String::new();
    while let Some(next) = lexer.step(cursor, char)? {
        text.push(char);
        match partition(lexer, next)?[0][..] {
            [(low, high)] if low == high && !lexer.can_end(next) => (cursor, char) = (next, low),
            _ => break,
        }
        if text.len() >= MOST_SHOWN {
            return Ok(text + "…");
        }
    }
    Ok(text)
}

/// `ranges` as a regular expression writes them.
fn set(ranges: &Ranges) -> String {
    let shown = |char: char| match char {
        '"' | '\'' => char.to_string(),
        ']' | '-' | '^' => format!("\\{char}"),
        _ => char.escape_debug().to_string(),
    };
    let range = |&(low, high): &(char, char)| match high as u32 - low as u32 {
        0 => shown(low),
        1 => shown(low) + &shown(high),
        _ => format!("{}-{}", shown(low), shown(high)),
    };
    let listed: String = ranges.iter().take(MOST_RANGES).map(range).collect();
    format!("[{listed}{}]", if ranges.len() > MOST_RANGES { "…" } else { "" })
}
