//! Any text as a GBNF grammar.
#![no_main]

use tokensieve_engine::Language;
use tokensieve_fuzz::{compiled, walk};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    // With no vocabulary, `matches` cannot tell which text a token stands for.
    if let Some(language) = compiled(|| Language::gbnf(&text, "root"))
        && !text.contains("<[")
    {
        walk(&language, bytes);
    }
});
