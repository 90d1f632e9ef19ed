//! Identifiers and small languages: UUIDs, JSON Pointers, URI templates and patterns.

/// Groups nest this deep in the `regex` format. Each level repeats the whole table.
const GROUP_DEPTH: usize = 3;

pub(super) fn uuid() -> String {
    "[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}".into()
}

/// RFC 6901.
pub(super) fn json_pointer() -> String {
    "(?:/(?:[^~]|~[01])*)?".into()
}

pub(super) fn relative_json_pointer() -> String {
    format!("(?:0|[1-9][0-9]*)(?:#|{})", json_pointer())
}

/// RFC 6570.
pub(super) fn uri_template() -> String {
    let encoded = "%[0-9A-Fa-f]{2}";
    let word = format!(r"(?:\w|{encoded})+");
    let variable = format!(r"{word}(?:\.{word})*(?::[1-9][0-9]{{0,3}}|\*)?");
    let literal = r#"[^\x00-\x20"<>%\\^`{|}\x7F]"#;
    format!(r"(?:{literal}|{encoded}|\{{[+#./;?&=,!@|]?{variable}(?:,{variable})*\}})*")
}

/// The usual kind of pattern, valid in ECMA-262 with or without its Unicode flag.
pub(super) fn regex() -> String {
    let (quantifier, simple) = (quantifier(), simple_atom());
    let sequence =
        |atom: &str, look: &str| format!(r"(?:(?:{atom}){quantifier}|[|^$]|\\[bB]{look})*");
    let mut pattern = sequence(&simple, "");
    for depth in (0..GROUP_DEPTH).rev() {
        // A look-ahead takes no quantifier, so it needs a table of its own.
        let look = if depth == 0 {
            format!(r"|\(\?[=!]{}\)", sequence(&simple, ""))
        } else {
            String::new()
        };
        pattern = sequence(&format!(r"{simple}|\((?:\?:)?{pattern}\)"), &look);
    }
    pattern
}

/// Only a backslash at the end, or a quantifier at the start, is surely invalid.
pub(super) fn regex_hull() -> String {
    r"(?s)(?![*+?)])(?:[^\\]|\\.)*".into()
}

/// A character, an escape or a class.
fn simple_atom() -> String {
    let escape = r"\\[dDsSwWfnrtv^$\\.*+?()\[\]{}|/]";
    // Ranges are limited to those whose order is plain from one end.
    let range = "a-[a-z]|[b-z]-z|A-[A-Z]|[B-Z]-Z|0-[0-9]|1-[1-9]|[2-9]-9";
    let class = format!(r"\[\^?-?(?:[^-\[\]\\]|{escape}|\\-|{range})+-?\]");
    format!(r"[^^$\\.*+?()\[\]{{}}|]|\.|{escape}|{class}")
}

/// Two counts are limited to those whose order is plain from the first digit or the lengths.
fn quantifier() -> String {
    let ordered = "[01],[1-9]|2,[2-9]|3,[3-9]|[4-9],9|[0-9],[1-9][0-9]{1,2}";
    format!(r"(?:(?:[*+?]|\{{(?:[0-9]{{1,3}},?|{ordered})\}})\??)?")
}
