//! Any text as a Lark grammar. Its length chooses the lexer; naming `_INDENT` turns on indentation.
#![no_main]

use tokensieve::{Constraint, LarkOptions, Lexer, Limits};
use tokensieve_fuzz::{compiled, walk};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let lexer = [Lexer::Words, Lexer::Exact, Lexer::Greedy][bytes.len() % 3];
    let options = LarkOptions { lexer, indent: text.contains("_INDENT"), ..LarkOptions::default() };
    if let Some(language) = compiled(|| Constraint::lark(&text, &options, &Limits::DEFAULT)) {
        walk(&language, bytes);
    }
});
