//! llama.cpp's model files, with each token as llama.cpp writes it.

mod metadata;
mod roles;

use std::collections::BTreeSet;
use std::io::BufRead;

use super::Tokens;
use super::pieces::{replace, undo_byte_fallback, undo_byte_level};
use super::tokens::refusal;
use crate::Error;
use metadata::{Metadata, Value};
use roles::{Roles, roles};

const NORMAL: u64 = 1;
const USER_DEFINED: u64 = 4;
const BYTE: u64 = 6;

/// The pre-tokenizers under which a "gpt2" model marks spaces as SentencePiece does.
const MARKING_SPACES: [&[u8]; 5] =
    [b"gemma4", b"granite-embed-multi-311m", b"mmbert", b"sarvam-moe", b"domyn-small"];

impl Tokens {
    /// Reads the metadata at the start of a GGUF file, and none of its weights. The tokenizer must
    /// be BPE, SentencePiece or Unigram. The end tokens are those at which llama.cpp stops.
    ///
    /// ```
    /// let error = tokensieve::Tokens::from_gguf(&b"GGUF\x03\0\0\0"[..]).unwrap_err();
    /// assert_eq!(error.to_string(), "it is damaged or cut short");
    /// ```
    pub fn from_gguf(file: impl BufRead) -> Result<Self, Error> {
        let metadata = Metadata::read(file)?;
        let (Some(Value::Texts(names)), Some(Value::Text(model))) =
            (metadata.get("tokens"), metadata.get("model"))
        else {
            return Err(refusal("it holds no tokenizer; of a split model, give the first file"));
        };
        let usual_end = usual_end(model)?.filter(|_| metadata.get("eos_token_id").is_none());
        let kinds = match metadata.get("token_type") {
            None => &vec![NORMAL; names.len()],
            Some(Value::Numbers(kinds)) if kinds.len() == names.len() => kinds,
            _ => return Err(refusal("its tokens and their types differ in number")),
        };

        let Roles { ends: mut eos, special, plain } = roles(names, &metadata);
        eos.extend(usual_end.filter(|&id| kinds.get(id as usize).is_some_and(|&k| k != NORMAL)));
        let mut special: BTreeSet<u32> = special.into_iter().chain(eos.clone()).collect();
        let is_normal =
            |(id, &kind)| (kind == NORMAL || plain.contains(&id)) && !special.contains(&id);
        let are_normal: Vec<bool> = (0..).zip(kinds).map(is_normal).collect();
        let normal = names.iter().zip(&are_normal).filter(|pair| *pair.1).map(|pair| &pair.0[..]);
        let spell = spelling(model, metadata.text("pre"), normal)?;

        let mut bytes = names.clone();
        for (id, name) in names.iter().enumerate() {
            match (are_normal[id].then(|| spell(name)).flatten(), kinds[id]) {
                (Some(text), _) => bytes[id] = text,
                (None, BYTE) => {
                    bytes[id] = undo_byte_fallback(name).unwrap_or_else(|| name.clone())
                }
                (None, USER_DEFINED) => {}
                (None, _) => _ = special.insert(id as u32),
            }
        }
        let drops_first_space =
            metadata.number("add_space_prefix").map_or(model == b"llama", |flag| flag != 0)
                || model != b"t5" && metadata.text("metaspace.prepend_scheme") == b"first";
        Ok(Self { bytes, eos, special: Vec::from_iter(special), size: None, drops_first_space })
    }

    /// Reads what a GGUF file says of chats. The result has those of `chat_template`,
    /// `chat_template.tool_use`, `bos_token` and `eos_token` that the file declares.
    pub fn chat_settings_of_gguf(file: impl BufRead) -> Result<Vec<(&'static str, String)>, Error> {
        let metadata = Metadata::read(file)?;
        let token = |role| match (metadata.get("tokens"), metadata.number(&format!("{role}_id"))) {
            (Some(Value::Texts(names)), Some(id)) => names.get(id as usize).map(Vec::as_slice),
            _ => None,
        };
        let templates = ["chat_template", "chat_template.tool_use"].map(|k| (k, metadata.text(k)));
        let tokens = ["bos_token", "eos_token"].map(|key| (key, token(key).unwrap_or_default()));
        let declared = templates.into_iter().chain(tokens).filter(|(_, text)| !text.is_empty());
        Ok(declared.map(|(key, text)| (key, String::from_utf8_lossy(text).into_owned())).collect())
    }
}

/// A tokenizer model's end token, if the file declares none.
fn usual_end(model: &[u8]) -> Result<Option<u32>, Error> {
    match model {
        b"gpt2" => Ok(Some(11)),
        b"gemma4" => Ok(None),
        b"llama" => Ok(Some(2)),
        b"t5" => Ok(Some(1)),
        _ => Err(refusal(format!(
            "its tokenizer model is `{}`, not one of gpt2, gemma4, llama and t5",
            model[..model.len().min(40)].escape_ascii()
        ))),
    }
}

/// From a normal token's name to its text, or to `None` if llama.cpp would garble it.
type Spelling = fn(&[u8]) -> Option<Vec<u8>>;

fn spelling<'a>(
    model: &[u8],
    pre: &[u8],
    normal: impl Iterator<Item = &'a [u8]> + Clone,
) -> Result<Spelling, Error> {
    let has = |char| normal.clone().any(|name| String::from_utf8_lossy(name).contains(char));
    if model != b"gpt2" || MARKING_SPACES.contains(&pre) {
        Ok(|name| Some(replace(name, "▁", " ")))
    } else if pre == b"soprano" {
        Ok(|name| Some(name.to_vec()))
    } else if !has('Ġ') && has('▁') {
        Err(refusal("it marks spaces with `▁`, but its pre-tokenizer is not known to do so"))
    } else {
        Ok(undo_byte_level)
    }
}
