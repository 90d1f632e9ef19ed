//! Any text as a GBNF grammar.
#![no_main]

use tokensieve::{Constraint, Limits};
use tokensieve_fuzz::{compiled, walk};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    // With no vocabulary, `matches` cannot tell what a named token stands for.
    if let Some(language) = compiled(|| Constraint::gbnf(&text, "root", &Limits::DEFAULT))
        && !["<[", "<end>"].iter().any(|token| text.contains(token))
    {
        walk(&language, bytes);
    }
});
