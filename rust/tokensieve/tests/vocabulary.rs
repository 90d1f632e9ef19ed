//! Vocabularies from files. The Python suite compares the readers with real tokenizers.

use std::io::{self, Read};

use serde_json::{Value, json};
use tokensieve::{Error, TokenId, Tokens, Vocabulary};

fn read(tokenizer: Value) -> Result<Tokens, Error> {
    Tokens::from_tokenizer_json(tokenizer.to_string().as_bytes())
}

fn with_added_token(normalizer: Value) -> Result<Tokens, Error> {
    read(json!({
        "model": {"vocab": [["<unk>", 0.0], ["▁a", -1.5]], "unk_id": 0},
        "added_tokens": [{"id": 2, "content": "É b", "special": false, "normalized": true}],
        "normalizer": normalizer,
        "decoder": {"type": "Metaspace", "replacement": "▁", "add_prefix_space": false},
    }))
}

#[test]
fn a_marker_of_spaces_cannot_be_empty() {
    let decoder = json!({"type": "Metaspace", "replacement": ""});
    assert!(read(json!({"model": {"vocab": {"ab": 0}}, "decoder": decoder})).is_err());
}

#[test]
fn an_added_token_is_normalized_or_refused() {
    let stages = json!([{"type": "Prepend", "prepend": "▁"}, {"type": "Lowercase"}]);
    let tokens = with_added_token(json!({"type": "Sequence", "normalizers": stages})).unwrap();
    assert_eq!(tokens.bytes, ["<unk>", " a", " é b"].map(str::as_bytes));
    assert_eq!((tokens.special, tokens.drops_first_space), (vec![0], false));
    assert!(with_added_token(json!({"type": "NFD"})).unwrap_err().to_string().contains("NFD"));
}

#[test]
fn damage_and_size_are_reported() {
    let doubling = json!({"type": "Replace", "pattern": {"String": "a"}, "content": "aa"});
    let decoder = json!({"type": "Sequence", "decoders": vec![doubling; 16]});
    let long_key = [&b"GGUF\x03\0\0\0"[..], &[1; 24]].concat();
    for (result, reason) in [
        (Tokens::from_tokenizer_json(&b"{\"model\": {"[..]), "EOF while parsing"),
        (read(json!({"model": {"vocab": {"a": 0}}, "decoder": decoder})), "replace too much"),
        (Tokens::from_tiktoken(&b"YQ== 0\nYg"[..], &[]), "line 2"),
        (Tokens::from_tiktoken(&b"YQ== 0"[..], &[("<end>", 0)]), "two tokens have the id 0"),
        (Tokens::from_tiktoken(&b"YQ== 4000000000"[..], &[]), "the id 4000000000"),
        (Tokens::from_tiktoken(io::repeat(b'a'), &[]), "256 MiB"),
        (Tokens::from_gguf(io::BufReader::new(long_key.chain(io::repeat(0)))), "256 MiB"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }
}

#[test]
fn files_are_read_by_path() {
    let path = format!("{}/tokenizer.model", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, "YQ== 0\r\n/w== 1\r\n").unwrap();
    let vocab = Vocabulary::from_tiktoken(&path, &[("<|eot_id|>", 3)]).unwrap();
    assert_eq!((vocab.size(), vocab.eos()), (4, &[TokenId(3)][..]));
    assert_eq!(vocab.token_bytes(TokenId(1)), b"\xff");
    assert!(!vocab.is_text(TokenId(2)));

    assert!(
        Vocabulary::from_tiktoken(&path, &[]).unwrap_err().to_string().contains("no end token")
    );
    assert!(Vocabulary::from_gguf(&path).unwrap_err().to_string().contains("tokenizer.model"));
    let missing = Vocabulary::from_tokenizer_json(path + ".json", &[0]);
    assert!(matches!(missing, Err(Error::Io(io::ErrorKind::NotFound, _))));
}
