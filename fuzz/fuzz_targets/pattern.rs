//! Any text as a regex, and as a schema's `pattern`, which must agree with its translation.
#![no_main]

use serde_json::json;
use tokensieve::{Constraint, Limits, SchemaOptions, Whitespace, pattern_as_regex};
use tokensieve_fuzz::{compiled, walk};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let pattern = String::from_utf8_lossy(bytes);
    let regex = compiled(|| Constraint::regex(&pattern, &Limits::DEFAULT));
    let mut texts = regex.map_or(Vec::new(), |regex| walk(&regex, bytes));

    let schema = json!({"type": "string", "pattern": pattern}).to_string();
    let options =
        SchemaOptions { whitespace: Whitespace::Compact, max_digits: None, ..Default::default() };
    let schema = compiled(|| Constraint::json_schema(&schema, &options, &Limits::DEFAULT));
    let translated = compiled(|| {
        Constraint::regex(&pattern_as_regex(&pattern, &Limits::DEFAULT)?, &Limits::DEFAULT)
    });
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
