//! Masks agree with trying every token, and a closing completes the text.

use std::sync::Arc;

use tokensieve_json::{JsonIndex, JsonLanguage, JsonOptions, JsonTables, Order, Whitespace};
use tokensieve_regular::{Closing, Sieve};
use tokensieve_schema::{ReadOptions, Schema};
use tokensieve_vocab::{TokenTable, allowed};

/// Schemas, each with a valid text.
const CASES: [(&str, &str); 6] = [
    (
        r#"{"properties": {"a": {"maximum": 12}, "ab": {"enum": ["a", null]}}}"#,
        r#"{"a": 12, "ab": "a"}"#,
    ),
    (r#"{"additionalProperties": {"maxLength": 3}}"#, r#"{"a": "é\n", "ab": [1.5, {}]}"#),
    (r#"{"items": {"pattern": "^a+é?$"}}"#, r#"["aaé", "a"]"#),
    (r#"{"items": {"enum": ["a", "b", 1]}, "uniqueItems": true}"#, r#"["a", 1, "b"]"#),
    (r#"{"uniqueItems": true}"#, r#"[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, "a", "ab", 121]"#),
    (r#"{"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}"#, r#"{"ab": 1, "b": true}"#),
];

#[test]
fn masks_agree_with_trying_every_token() {
    let units =
        ["a", "b", "é", "1", "2", "\"", "\\", ",", ":", " ", "\n", "[", "]", "{", "}", "\": \""];
    let pairs = units.iter().flat_map(|a| units.map(|b| [a, b].concat()));
    let triples = pairs.clone().flat_map(|pair| units.map(|c| [&pair, c].concat()));
    let bytes = (0..=u8::MAX).map(|byte| vec![byte]);
    let tokens: Vec<_> = bytes.chain(pairs.chain(triples).map(Vec::from)).collect();
    let tokens: Vec<_> = tokens.iter().map(Vec::as_slice).collect();
    let vocab = Arc::new(TokenTable::new(&tokens, &[], &[], tokens.len()).unwrap());
    let tables = Arc::new(JsonTables::new(Arc::new(Sieve::new(vocab.clone()))));
    let policies = [(Whitespace::Flexible, false), (Whitespace::Spaced, true)];
    for ((schema, text), (whitespace, any_order)) in
        CASES.iter().flat_map(|it| policies.map(|how| (it, how)))
    {
        let order = if any_order { Order::Any } else { Order::Declared };
        let options =
            JsonOptions { order, whitespace, closed: false, max_digits: None, max_depth: None };
        let language =
            JsonLanguage::new(Schema::read(schema, &ReadOptions::default()).unwrap(), options);
        let index = JsonIndex::new(&language, tables.clone()).unwrap().primed();
        let mut mask = vec![0; vocab.words()];
        for length in 0..=text.len() {
            let state = index.start().read(&text.as_bytes()[..length]).unwrap().unwrap();
            let taken = vocab.text_tokens().filter(|token| state.read(token.1).unwrap().is_some());
            index.fill(&state, &mut mask).unwrap();
            assert!(allowed(&mask).eq(taken.map(|token| token.0)), "{schema} at {length}");
            let Closing::Fits(rest) = index.closing(&state, 99).unwrap() else {
                panic!("no closing")
            };
            let rest: Vec<u8> =
                rest.iter().flat_map(|&token| vocab.bytes(token)).copied().collect();
            assert!(state.read(&rest).unwrap().is_some_and(|end| end.is_complete()));
        }
    }
}
