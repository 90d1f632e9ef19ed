//! Hugging Face's `tokenizer.json`. A token's bytes are what the decoder makes of its piece.

use std::fmt;
use std::io::Read;

use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::Tokens;
use super::pieces::{replace, undo_byte_fallback, undo_byte_level};
use super::tokens::{read_all, refusal};
use crate::Error;

/// Bounds on a decoder or a normalizer: its stages, and how much they may lengthen a piece.
const MAX_STAGES: usize = 32;
const MAX_GROWTH: usize = 64;

#[derive(Deserialize)]
struct Tokenizer {
    model: Model,
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
    #[serde(default)]
    normalizer: Value,
    #[serde(default)]
    decoder: Value,
}

#[derive(Deserialize)]
struct Model {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(deserialize_with = "pieces")]
    vocab: Vec<(u32, Vec<u8>)>,
    unk_id: Option<u32>,
    unk_token: Option<String>,
}

#[derive(Deserialize)]
struct AddedToken {
    id: u32,
    content: String,
    special: bool,
    #[serde(default)]
    normalized: bool,
    /// The content once it is normalized. Files lack it; a live tokenizer can tell.
    piece: Option<String>,
}

impl Tokens {
    /// Reads a `tokenizer.json`. It does not say which tokens end a text, so `eos` is empty.
    ///
    /// Decoders under which a token's text depends on its neighbours are refused: WordPiece, CTC
    /// and end-of-word suffixes.
    ///
    /// ```
    /// let file = r#"{"model": {"vocab": {"a": 0, "Ġb": 1}}, "decoder": {"type": "ByteLevel"}}"#;
    /// let tokens = tokensieve::Tokens::from_tokenizer_json(file.as_bytes())?;
    /// assert_eq!(tokens.bytes[1], b" b");
    /// # Ok::<(), tokensieve::Error>(())
    /// ```
    pub fn from_tokenizer_json(file: impl Read) -> Result<Self, Error> {
        let Tokenizer { model, added_tokens, normalizer, decoder } =
            serde_json::from_slice(&read_all(file)?)
                .map_err(|error| refusal(format!("it is not a tokenizer.json: {error}")))?;
        let decoder = Decoder::new(&decoder, &model)?;
        let names = model.vocab.iter().map(|(id, piece)| (*id, &piece[..]));
        let mut names = names.chain(added_tokens.iter().map(|t| (t.id, t.content.as_bytes())));
        // The stand-in for unknown text need not be flagged as special.
        let unknown = model.unk_token.and_then(|name| names.rfind(|t| t.1 == name.as_bytes()));
        let mut special = Vec::from_iter(model.unk_id.or(unknown.map(|(id, _)| id)));
        special.extend(added_tokens.iter().filter(|token| token.special).map(|token| token.id));

        let mut pieces = Self::by_id(model.vocab)?.bytes;
        let mut added = Vec::new();
        for token in added_tokens {
            let is_listed =
                pieces.get(token.id as usize).is_some_and(|p| p == token.content.as_bytes());
            // An added token is plain text, which the byte-level decoder would garble.
            let is_plain = token.special || !is_listed && decoder.steps.contains(&Step::ByteLevel);
            let bytes = match is_plain {
                true => token.content.into(),
                false => decoder.decode(token.piece(&normalizer)?.into()),
            };
            added.push((token.id, bytes));
        }
        for piece in &mut pieces {
            *piece = decoder.decode(std::mem::take(piece));
        }
        let tokens = Self::by_id((0..).zip(pieces).chain(added).collect())?;
        Ok(Self { special, drops_first_space: decoder.drops_first_space, ..tokens })
    }
}

impl AddedToken {
    /// What the decoder is given for this token.
    fn piece(&self, normalizer: &Value) -> Result<String, Error> {
        let mut piece = self.piece.as_ref().unwrap_or(&self.content).clone();
        if !self.normalized || self.piece.is_some() {
            return Ok(piece);
        }
        for stage in stages(normalizer, "normalizers")? {
            let is_graphic = piece.bytes().all(|byte| byte.is_ascii_graphic());
            piece = match (kind(stage), stage["prepend"].as_str(), replacement(stage)) {
                ("Prepend", Some(prefix), _) if prefix.len() < MAX_GROWTH => {
                    format!("{prefix}{piece}")
                }
                ("Replace", _, Some((old, new))) => piece.replace(old, new),
                ("Lowercase", ..) => piece.chars().flat_map(char::to_lowercase).collect(),
                ("NFC" | "NFD" | "NFKC" | "NFKD", ..) if piece.is_ascii() => piece,
                ("Precompiled" | "Strip", ..) if is_graphic => piece,
                ("Replace", ..) if is_graphic && stage["pattern"]["Regex"] == " {2,}" => piece,
                (other, ..) => {
                    let name = &self.content;
                    let reason =
                        format!("cannot tell what the {other} normalizer makes of {name:?}");
                    return Err(refusal(reason));
                }
            };
        }
        Ok(piece)
    }
}

/// What a decoder does to each token.
#[derive(Default)]
struct Decoder<'a> {
    steps: Vec<Step<'a>>,
    drops_first_space: bool,
}

#[derive(PartialEq)]
enum Step<'a> {
    ByteLevel,
    ByteFallback,
    Replace(&'a str, &'a str),
    LeadingSpace,
}

impl<'a> Decoder<'a> {
    fn new(decoder: &'a Value, model: &Model) -> Result<Self, Error> {
        if decoder.is_null() {
            return match model.kind.as_deref() {
                Some("WordLevel") => {
                    Ok(Self { steps: vec![Step::LeadingSpace], drops_first_space: true })
                }
                _ => Err(refusal("the tokenizer has no decoder to say what its tokens stand for")),
            };
        }
        let (mut this, mut is_fused) = (Self::default(), false);
        for stage in stages(decoder, "decoders")? {
            let strips = |start: u32| stage["start"] == start && stage["stop"] == 0;
            match (kind(stage), stage["replacement"].as_str(), replacement(stage)) {
                ("ByteLevel", ..) => {
                    this.steps.push(Step::ByteLevel);
                    is_fused = true;
                }
                ("ByteFallback", ..) if !is_fused => this.steps.push(Step::ByteFallback),
                ("Metaspace", Some(marker), _) if !marker.is_empty() => {
                    this.steps.push(Step::Replace(marker, " "));
                    this.drops_first_space |=
                        stage["prepend_scheme"] != "never" && stage["add_prefix_space"] != false;
                }
                // Once tokens are joined, a longer pattern could match across two of them.
                ("Replace", _, Some((old, new))) if !is_fused || old.chars().count() == 1 => {
                    this.steps.push(Step::Replace(old, new));
                }
                ("Fuse", ..) => is_fused = true,
                ("Strip", ..) if strips(0) => {}
                ("Strip", ..) if is_fused && strips(1) && stage["content"] == " " => {
                    this.drops_first_space = true;
                }
                (other, ..) => {
                    return Err(refusal(format!(
                        "the tokenizer's {other} decoder makes a token's text depend on its \
                         neighbours, so its tokens have no exact bytes"
                    )));
                }
            }
        }
        Ok(this)
    }

    fn decode(&self, piece: Vec<u8>) -> Vec<u8> {
        self.steps.iter().fold(piece, |piece, step| match *step {
            _ if piece.is_empty() => piece,
            // The decoder passes through whole what it cannot read.
            Step::ByteLevel => undo_byte_level(&piece).unwrap_or(piece),
            Step::ByteFallback => undo_byte_fallback(&piece).unwrap_or(piece),
            Step::Replace(old, new) => replace(&piece, old, new),
            Step::LeadingSpace => [b" ", &piece[..]].concat(),
        })
    }
}

/// The parts of a decoder or a normalizer, in order. A sequence lists its own under `key`.
fn stages<'a>(whole: &'a Value, key: &str) -> Result<Vec<&'a Value>, Error> {
    let (mut found, mut pending) = (Vec::new(), vec![whole]);
    while let Some(stage) = pending.pop() {
        match stage[key].as_array() {
            Some(parts) => pending.extend(parts.iter().rev()),
            None if stage.is_null() => {}
            None => found.push(stage),
        }
    }
    let growth = |stage| replacement(stage).map_or(1, |(old, new)| new.len().div_ceil(old.len()));
    let growth = found.iter().map(|stage| growth(stage).max(1)).fold(1, usize::saturating_mul);
    if found.len() > MAX_STAGES || growth > MAX_GROWTH {
        return Err(refusal(format!("the tokenizer's {key} are too many, or replace too much")));
    }
    Ok(found)
}

fn kind(stage: &Value) -> &str {
    stage["type"].as_str().unwrap_or("unnamed")
}

/// The old and the new text of a stage that replaces a fixed string.
fn replacement(stage: &Value) -> Option<(&str, &str)> {
    stage["pattern"]["String"].as_str().filter(|old| !old.is_empty()).zip(stage["content"].as_str())
}

/// Reads a map from pieces to ids, or Unigram's list of pieces with their scores.
fn pieces<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<(u32, Vec<u8>)>, D::Error> {
    struct Pieces(Vec<(u32, Vec<u8>)>);

    impl<'de> Visitor<'de> for Pieces {
        type Value = Vec<(u32, Vec<u8>)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map or a list of tokens")
        }

        fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
            while let Some((piece, id)) = map.next_entry::<String, u32>()? {
                self.0.push((id, piece.into()));
            }
            Ok(self.0)
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self::Value, A::Error> {
            while let Some((piece, IgnoredAny)) = list.next_element::<(String, _)>()? {
                self.0.push((self.0.len() as u32, piece.into()));
            }
            Ok(self.0)
        }
    }

    input.deserialize_any(Pieces(Vec::new()))
}
