//! The roles that llama.cpp gives tokens by their names, whatever types the file declares.
//!
//! The rules are those of its `llama-vocab.cpp`.

use std::collections::HashMap;

use super::metadata::{Metadata, Value};

const ENDS: &str = "<|endoftext|> <|end_of_text|> <|eot_id|> <|eot|> <|eom_id|> <|im_end|> \
    <|ifm|im_end|> <|end|> <|return|> <|call|> <|calls|> <|flush|> <end_of_turn> \
    <end_of_utterance> <turn|> <|tool_response> </s> <eos> <EOT> _<EOT> [EOT] [EOS] [e~[ \
    <｜end▁of▁sentence｜>";
const ENDS_OF_FLINT: &str = "<|user|> <|observation|>";

/// Markers for filling in the middle. A name counts only if the file declares no such marker.
const MARKERS: [(&str, &str); 3] = [
    (
        "fim_pre",
        "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|> \
         <|prefix|> <|plamo:fim_prefix|>",
    ),
    (
        "fim_suf",
        "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|> \
         <|suffix|> <|plamo:fim_suffix|>",
    ),
    (
        "fim_mid",
        "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|> \
         <|middle|> <|plamo:fim_middle|>",
    ),
];
/// Those that also end a text.
const ENDING_MARKERS: [(&str, &str); 3] = [
    ("fim_pad", "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]"),
    ("fim_rep", "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>"),
    ("fim_sep", "<|file_sep|> <|plamo:file_separator|>"),
];

pub(super) struct Roles {
    pub ends: Vec<u32>,
    /// Other tokens that llama.cpp never writes as text.
    pub special: Vec<u32>,
    /// Tokens that it takes for normal ones.
    pub plain: Vec<u32>,
}

pub(super) fn roles(names: &[Vec<u8>], metadata: &Metadata) -> Roles {
    let ids: HashMap<&[u8], u32> = names.iter().map(Vec::as_slice).zip(0..).collect();
    let named = |listed: &str| {
        let mut found: Vec<u32> =
            listed.split(' ').filter_map(|name| ids.get(name.as_bytes()).copied()).collect();
        found.sort_unstable();
        found
    };
    let has = |listed| !named(listed).is_empty();
    let token = |id: u64| (id < names.len() as u64).then_some(id as u32);
    let declared = |role| metadata.number(&format!("{role}_token_id")).and_then(token);

    let mut ends: Vec<u32> = ["eos", "eot", "eom"].into_iter().filter_map(declared).collect();
    ends.extend(named(ENDS));
    if metadata.text("pre") == b"flint" {
        ends.extend(named(ENDS_OF_FLINT));
    }
    let mut special = match metadata.get("suppress_tokens") {
        Some(Value::Numbers(ids)) => ids.iter().copied().filter_map(token).collect(),
        _ => Vec::new(),
    };
    for (_, listed) in MARKERS.into_iter().filter(|&(role, _)| declared(role).is_none()) {
        special.extend(named(listed));
    }
    for (role, listed) in ENDING_MARKERS {
        let markers = declared(role).map_or_else(|| named(listed), |id| vec![id]);
        // Of several, llama.cpp takes whichever its hash table lists first.
        if markers.len() == 1 { ends.extend(markers) } else { special.extend(markers) }
    }

    // In harmony and its like, `<|end|>` ends one message of several.
    let is_harmony = has("<|call|> <|calls|>") && has("<|return|> <|flush|>");
    let inner = if is_harmony { named("<|end|>") } else { Vec::new() };
    // In these families `</s>` is HTML.
    let is_html =
        has("<|tool_response> <|plamo:eos|>") || ids.contains_key(&b"<rfl:parameter name=\""[..]);
    let plain = if is_html { named("</s>") } else { Vec::new() };
    ends.retain(|end| !inner.contains(end) && !plain.contains(end));
    Roles { ends, special, plain }
}
