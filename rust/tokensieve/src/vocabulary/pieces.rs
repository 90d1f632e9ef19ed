//! The ways in which tokenizers write bytes in the names of their tokens.

/// What a byte-level piece stands for, or `None` if any of it is outside GPT-2's alphabet. There
/// the printable bytes are themselves, and the rest follow in order from U+0100.
pub(super) fn undo_byte_level(piece: &[u8]) -> Option<Vec<u8>> {
    let byte = |char| match u32::from(char) {
        code @ (33..=126 | 161..=172 | 174..=255) => Some(code as u8),
        code @ 256..=288 => Some((code - 256) as u8),
        code @ 289..=322 => Some((code - 289 + 127) as u8),
        323 => Some(173),
        _ => None,
    };
    str::from_utf8(piece).ok()?.chars().map(byte).collect()
}

/// The byte of a piece such as `<0x41>`.
pub(super) fn undo_byte_fallback(piece: &[u8]) -> Option<Vec<u8>> {
    let &[b'<', b'0', b'x', high, low, b'>'] = piece else { return None };
    let digit = |byte| char::from(byte).to_digit(16);
    Some(vec![(digit(high)? << 4 | digit(low)?) as u8])
}

/// Like `str::replace`, for a piece that need not be UTF-8.
pub(super) fn replace(piece: &[u8], old: &str, new: &str) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(piece.len());
    for chunk in piece.utf8_chunks() {
        replaced.extend(chunk.valid().replace(old, new).bytes());
        replaced.extend(chunk.invalid());
    }
    replaced
}
