//! Patterns under a Python that has a later Unicode than our tables.

use tokensieve_automata::{Lazy, follow_unicode};

#[test]
fn an_unassigned_code_point_may_be_a_letter_or_a_digit() {
    follow_unicode("99.0");
    let matches = |source, text| Lazy::regex(source).unwrap().matches(text).unwrap();
    for source in [r"\W", r"\D", r"(?u)\w", r"(?!\w).", r"[\W\d]"] {
        assert!(!matches(source, "\u{378}"), "{source}");
    }
    assert!(matches(r"\S\W(?u:\w)", "\u{378}—é"));
}
