//! Constraints as a Rust caller meets them. Python's suite compares their languages with oracles.

use tokensieve::{Constraint, Error, LarkOptions, Lexer, Limits, Location, SchemaOptions};

const LIMITS: &Limits = &Limits::DEFAULT;

fn schema(text: &str, limits: &Limits) -> Result<Constraint, Error> {
    Constraint::json_schema(text, &SchemaOptions::default(), limits)
}

#[test]
fn the_default_options_are_those_of_the_manual() -> Result<(), Error> {
    let pair = schema(r#"{"properties": {"a": {}, "b": {}}, "required": ["a", "b"]}"#, LIMITS)?;
    assert!(pair.matches("{\n  \"a\": 1,\n  \"b\": 2, \"c\": 3\n}")?);
    assert!(!pair.matches(r#"{"b": 2, "a": 1}"#)? && !pair.matches(r#"{"a":  1, "b": 2}"#)?);

    let integer = schema(r#"{"type": "integer"}"#, LIMITS)?;
    assert!(integer.matches("9".repeat(40))? && !integer.matches("9".repeat(41))?);

    let grammar = "start: \"let\" /[a-z]+/\n%ignore \" \"";
    let exact = LarkOptions { lexer: Lexer::Exact, ..LarkOptions::default() };
    assert!(!Constraint::lark(grammar, &LarkOptions::default(), LIMITS)?.matches("letx")?);
    assert!(Constraint::lark(grammar, &exact, LIMITS)?.matches("letx")?);
    Ok(())
}

#[test]
fn a_misspelt_option_lists_the_right_spellings() {
    assert_eq!("greedy".parse(), Ok(Lexer::Greedy));
    let message = "lalr".parse::<Lexer>().unwrap_err().to_string();
    assert_eq!(message, "lexer must be one of ('words', 'exact', 'greedy'), not 'lalr'");
}

#[test]
fn a_refusal_has_its_location_and_tells_size_from_meaning() {
    let place = |error| match error {
        Error::Constraint { location, is_limit, .. } => (location, is_limit),
        other => panic!("{other}"),
    };
    let few = Limits { enum_values: 2, ..Limits::default() };
    let large = schema(r#"{"items": {"enum": [1, 2, 3]}}"#, &few).unwrap_err();
    assert_eq!(place(large), (Some(Location::Pointer("/items/enum".into())), true));
    let unsupported = Constraint::regex(r"(水)\1", LIMITS).unwrap_err();
    assert_eq!(place(unsupported), (Some(Location::Span(3..5)), false));
}

#[test]
fn a_clone_with_other_limits_leaves_the_original_alone() -> Result<(), Error> {
    let ambiguous = Constraint::gbnf(r#"root ::= root root | "a""#, "root", LIMITS)?;
    let starved = ambiguous.with_limits(&Limits { step_work: 10, ..Limits::default() });
    assert!(matches!(starved.matches("a".repeat(30)), Err(Error::StepLimit(_))));
    assert!(ambiguous.matches("a".repeat(30))?);
    Ok(())
}

#[test]
fn a_part_that_is_used_again_and_again_warns_once() -> Result<(), Error> {
    let part = schema(r#"{"format": "colour"}"#, LIMITS)?;
    let mut whole = part.clone();
    for _ in 0..18 {
        whole = Constraint::sequence(&[whole.clone(), whole], LIMITS)?;
    }
    assert_eq!(whole.warnings().len(), 1);
    assert_eq!(whole.warnings(), part.warnings());
    Ok(())
}

#[test]
fn an_explanation_prints_the_place_with_no_control_character() -> Result<(), Error> {
    let why = Constraint::choice(&["日本語"], LIMITS)?.explain("日本\x1b")?.unwrap();
    assert_eq!((why.offset, why.line, why.column), (6, 1, 3));
    let printed = r#"Wrong at line 1, column 3: expected "日本語", but found "日本\u{1b}".
  日本\u{1b}
      ^"#;
    assert_eq!(why.to_string(), printed);
    Ok(())
}
