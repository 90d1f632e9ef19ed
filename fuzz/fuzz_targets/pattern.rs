//! Any text as a regex, and as a schema's `pattern`, which must agree with its translation.
#![no_main]

use serde_json::json;
use tokensieve_engine::{JsonOptions, Language, ReadOptions, Whitespace, pattern_as_regex};
use tokensieve_fuzz::{compiled, walk};

const OPTIONS: JsonOptions = JsonOptions {
    any_order: false,
    whitespace: Whitespace::Compact,
    closed: false,
    max_digits: None,
    max_depth: None,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let pattern = String::from_utf8_lossy(bytes);
    let regex = compiled(|| Language::regex(&pattern));
    let mut texts = regex.map_or(Vec::new(), |regex| walk(&regex, bytes));

    let schema = json!({"type": "string", "pattern": pattern}).to_string();
    let schema = compiled(|| Language::json(&schema, &ReadOptions::default(), OPTIONS));
    let translated = compiled(|| Language::regex(&pattern_as_regex(&pattern)?));
    let (Some(schema), Some(translated)) = (schema, translated) else { return };
    texts.extend(walk(&translated, bytes));
    for text in texts.iter().map(|text| String::from_utf8_lossy(text)) {
        let quoted = json!(text).to_string();
        let found = (schema.matches(quoted.as_bytes()), translated.matches(text.as_bytes()));
        if let (Ok(by_schema), Ok(by_regex)) = found {
            assert_eq!(by_schema, by_regex, "{quoted}");
        }
    }
});
