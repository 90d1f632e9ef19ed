//! Constrains a tool call, with a toy scorer in place of a model.
//!
//! `cargo run -p tokensieve --example tool_call [model.gguf | tokenizer.json END_TOKEN_ID]`

use tokensieve::{Error, Index, Limits, MatcherOptions, TokenId, Vocabulary};
use tokensieve::{ToolChoice, Tools, ToolsOptions};

const TOOLS: &str = r#"[{
    "type": "function",
    "function": {
        "name": "weather",
        "parameters": {
            "type": "object",
            "properties": {"city": {"type": "string"}, "days": {"type": "integer", "maximum": 7}},
            "required": ["city", "days"]
        }
    }
}]"#;

/// What the toy model wants to write. The tool has another name, and allows at most 7 days.
const WISH: &str = r#"<tool_call>{"name": "whether", "arguments": {"city": "Oslo", "days": 30}}"#;

fn vocabulary() -> Result<Vocabulary, Error> {
    match std::env::args().nth(1) {
        Some(path) if path.ends_with(".gguf") => Vocabulary::from_gguf(path),
        Some(path) => {
            let ends: Vec<u32> = std::env::args().skip(2).flat_map(|id| id.parse()).collect();
            Vocabulary::from_tokenizer_json(path, &ends)
        }
        None => {
            let words = ["<end>", "<tool_call>", "</tool_call>", "{\"", "\": ", "name", "Oslo"];
            let chars = (' '..='~').map(String::from);
            Vocabulary::new(words.map(String::from).into_iter().chain(chars), &[0])
        }
    }
}

/// A token scores best if it stands in `WISH` at this `offset`, and then the longer the better.
fn score(token: &[u8], offset: usize) -> usize {
    let wished = WISH.as_bytes().get(offset..).unwrap_or_default();
    if wished.starts_with(token) { 2 + token.len() } else { token.len().min(1) }
}

fn main() -> Result<(), Error> {
    let (vocab, limits) = (vocabulary()?, Limits::default());
    let options =
        ToolsOptions { choice: ToolChoice::Required, parallel: false, ..Default::default() };
    let tools = Tools::from_json(TOOLS, &options, &limits)?;
    let index = Index::new(tools.constraint(), &vocab, &limits)?;

    // Within a budget, the masks leave room to finish the call.
    let budget = MatcherOptions { max_tokens: Some(80), ..MatcherOptions::default() };
    let (mut matcher, mut mask, mut reply) = (index.matcher(budget)?, vocab.new_mask(), Vec::new());
    while !matcher.is_complete() {
        matcher.fill_mask(&mut mask)?;
        let allowed = (0..vocab.size()).filter(|id| mask[id / 32] >> (id % 32) & 1 == 1);
        let tokens = allowed.map(|id| TokenId(id as u32));
        let best = tokens.max_by_key(|&token| score(vocab.token_bytes(token), reply.len()));
        let token = best.expect("an unfinished text always has a next token");
        assert!(matcher.advance(token)?);
        reply.extend(vocab.token_bytes(token));
    }

    let reply = String::from_utf8_lossy(&reply);
    println!("wanted: {WISH}\nwrote:  {reply}");
    for call in tools.read(&reply)?.expect("the masks allow only valid replies").calls {
        println!("call:   {}({})", call.name, call.arguments);
    }
    Ok(())
}
