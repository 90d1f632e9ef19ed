//! tiktoken's files, in which each line is a token in base64 and its id.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Tokens;
use super::tokens::{read_all, refusal};
use crate::Error;

impl Tokens {
    /// The names of the special tokens that end a text, in models that use tiktoken.
    pub const TIKTOKEN_ENDS: &[&str] = &[
        "<|endoftext|>",
        "<|end_of_text|>",
        "<|eot_id|>",
        "<|eom_id|>",
        "<|eot|>",
        "<|eom|>",
        "<|im_end|>",
        "<|return|>",
        "<|call|>",
    ];

    /// Reads a tiktoken file. It holds no special tokens, so `special` gives their names and ids.
    /// Those named in [`TIKTOKEN_ENDS`](Self::TIKTOKEN_ENDS) end a text.
    ///
    /// ```
    /// let file = "YQ== 0\nIGI= 1\n".as_bytes();
    /// let tokens = tokensieve::Tokens::from_tiktoken(file, &[("<|endoftext|>", 2)])?;
    /// assert_eq!(tokens.bytes[1], b" b");
    /// assert_eq!(tokens.eos, [2]);
    /// # Ok::<(), tokensieve::Error>(())
    /// ```
    pub fn from_tiktoken(file: impl Read, special: &[(&str, u32)]) -> Result<Self, Error> {
        let text = read_all(file)?;
        let lines = (1..).zip(text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii));
        let mut entries = Vec::new();
        for (number, line) in lines.filter(|(_, line)| !line.is_empty()) {
            let reason = || format!("line {number} is not a token in base64 and its id");
            entries.push(entry(line).ok_or_else(|| refusal(reason()))?);
        }
        entries.extend(special.iter().map(|&(name, id)| (id, name.into())));
        let mut ids: Vec<u32> = entries.iter().map(|&(id, _)| id).collect();
        ids.sort_unstable();
        if let Some(pair) = ids.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(refusal(format!("two tokens have the id {}", pair[0])));
        }
        let named = |end: &&str| special.iter().find(|(name, _)| name == end).map(|&(_, id)| id);
        Ok(Self {
            eos: Self::TIKTOKEN_ENDS.iter().filter_map(named).collect(),
            special: special.iter().map(|&(_, id)| id).collect(),
            ..Self::by_id(entries)?
        })
    }
}

fn entry(line: &[u8]) -> Option<(u32, Vec<u8>)> {
    let (token, id) = str::from_utf8(line).ok()?.split_once([' ', '\t'])?;
    Some((id.trim_start().parse().ok()?, BASE64_STANDARD.decode(token).ok()?))
}
