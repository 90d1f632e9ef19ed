//! Spellings, limits and large sets, by example.

use tokensieve_numbers::{NumberError, NumberSet, Numerals};

fn range(low: &str, high: &str) -> NumberSet {
    let above = NumberSet::at_least(low, false).unwrap();
    above.intersect(&NumberSet::at_most(high, false).unwrap()).unwrap()
}

fn integers(set: &NumberSet) -> NumberSet {
    set.intersect(&NumberSet::integers()).unwrap()
}

fn usual(set: &NumberSet) -> Numerals {
    Numerals::new(set, Some(40))
}

/// Each list is parted by spaces. Every prefix of an accepted text must be viable.
#[track_caller]
fn check(numerals: &Numerals, accepted: &str, unfinished: &str, dead: &str) {
    for text in accepted.split_whitespace().map(str::as_bytes) {
        assert!(numerals.accepts(text), "{}", text.escape_ascii());
        assert!(
            (0..=text.len()).all(|end| numerals.viable(&text[..end])),
            "{}",
            text.escape_ascii()
        );
    }
    for text in unfinished.split_whitespace() {
        assert!(numerals.viable(text.as_bytes()) && !numerals.accepts(text.as_bytes()), "{text}");
    }
    for text in dead.split_whitespace() {
        assert!(!numerals.viable(text.as_bytes()) && !numerals.accepts(text.as_bytes()), "{text}");
    }
}

#[test]
fn syntax_is_json() {
    let dead = "+1 .5 01 -. 3.e 1e1.0 1e+- -- e 1x 1.2. 1ee NaN -e";
    check(&usual(&NumberSet::all()), "0 -0 -0.0 1e-07 2.5E+30 120e2 0e999", "- 1. 1e 1e-", dead);
    check(&usual(&NumberSet::integers()), "0 -0 -12", "-", "1. 1e 00");
}

#[test]
fn exponents_stay_within_a_double() {
    let accepted = "5e-324 1.7976931348623157e+308 0.1e309 100e-325";
    let dead = "2e-324 1.7976931348623159e308 1e309 1e0001 1e-400";
    check(&usual(&NumberSet::all()), accepted, "", dead);
    check(&Numerals::new(&NumberSet::all(), None), dead, "", "");
    let sevens = Numerals::new(&NumberSet::multiples_of("7").unwrap(), None);
    check(&sevens, "7e99999999999999999999999 1.4e0001", "3", "3e 7e-1");
}

#[test]
fn a_bound_leaves_only_normalised_exponents() {
    check(&usual(&range("-2.5", "3")), "5e-07 3.000 -2.5 -0", "5 3.01 -3", "50 0e 0.5e 5e+ -10");
}

#[test]
fn a_minus_sign_never_forces_zero() {
    check(&usual(&range("0", "1")), "0 0.0", "", "- -0 -0.0");
}

#[test]
fn literals_keep_their_spelling() {
    let set = NumberSet::literals(["1", "2.0", "1e3", "-0.25"]).unwrap();
    check(&usual(&set), "1 2 2.00 2e0 1000 1000.0 1e+03 -2.5e-1", "1.0 10", "1e1 3 0 11");
}

#[test]
fn negation_goes_by_value() {
    let fractions = NumberSet::integers().complement().unwrap();
    check(&usual(&fractions), "1.5 1e-1", "1 1.0 0", "1e+ 1.5e1");
    assert_eq!(fractions.complement(), Ok(NumberSet::integers()));
    assert!(NumberSet::none().complement().unwrap().is_all());
    assert!(NumberSet::union([&NumberSet::integers(), &NumberSet::all()]).unwrap().is_all());
}

#[test]
fn the_digit_limit_grows_to_fit() {
    let limit = |set: &NumberSet| Numerals::new(set, Some(2)).max_digits();
    assert_eq!(limit(&NumberSet::all()), Some(2));
    assert_eq!(limit(&range("1e-300", "5")), Some(2));
    assert_eq!(limit(&range("0", "1e50")), Some(51));
    assert_eq!(limit(&range("1e-400", "1")), Some(401));
    assert_eq!(limit(&integers(&NumberSet::at_least("999", true).unwrap())), Some(4));
    check(&Numerals::new(&NumberSet::all(), Some(2)), "99 0.1 9.9e99", "", "100 10. 0.01");
}

#[test]
fn long_bounds_are_exact() {
    let eights = "8".repeat(3000);
    let numerals = usual(&integers(&range(&format!("-{eights}"), &eights)));
    check(&numerals, &eights, "", &format!("{}9 1{eights}", &eights[1..]));
    let numerals = usual(&integers(&NumberSet::at_least(&eights, true).unwrap()));
    assert_eq!(numerals.completion(b"8"), Some(format!("{}9", &eights[2..]).into_bytes()));
}

#[test]
fn large_enums_and_their_complements_work() {
    let texts: Vec<_> = (0..100_000u128).map(|n| (10u128.pow(30) + 3 * n).to_string()).collect();
    let set = NumberSet::literals(texts.iter().map(String::as_str)).unwrap();
    let other = (10u128.pow(30) + 150_001).to_string();
    check(&usual(&set), &texts[77_777], "", &other);
    check(&usual(&integers(&set.complement().unwrap())), &other, &texts[77_777], "");
}

#[test]
fn completions_are_short_and_natural() {
    let finish = |set: &NumberSet, prefix: &str| {
        String::from_utf8(usual(set).completion(prefix.as_bytes()).unwrap()).unwrap()
    };
    assert_eq!(finish(&range("0", "3"), "5"), "e-1");
    assert_eq!(finish(&range("5e-324", "1"), "0."), "1");
    assert_eq!(finish(&range("1e20", "1e30"), ""), "1e20");
    assert_eq!(finish(&range("-9", "-2.5"), ""), "-3");
    assert_eq!(finish(&NumberSet::all(), "1e-"), "0");
}

#[test]
fn digit_runs_are_tight_in_the_usual_cases() {
    let run = |set: &NumberSet, prefix: &str| usual(set).digit_run(prefix.as_bytes());
    assert_eq!(run(&NumberSet::all(), "1.5"), (38, 38));
    assert_eq!(run(&NumberSet::all(), "1e1"), (2, 2));
    assert_eq!(run(&NumberSet::integers(), "-1"), (39, 39));
    assert_eq!(run(&NumberSet::integers(), "0"), (0, 0));
    assert_eq!(run(&NumberSet::at_least("0", false).unwrap(), "7"), (39, 39));
    assert_eq!(run(&range("0", "1"), "0."), (39, 39));
    assert_eq!(run(&range("0", "1"), "5."), (39, 39));
    assert_eq!(run(&integers(&range("0", "65535")), "7"), (3, 3));
}

#[test]
fn bad_input_and_limits_are_errors() {
    assert_eq!(NumberSet::at_least("1.", false), Err(NumberError::Malformed));
    assert_eq!(NumberSet::multiples_of("0.0"), Err(NumberError::DivisorNotPositive));
    assert_eq!(NumberSet::multiples_of("-2"), Err(NumberError::DivisorNotPositive));
    for absurd in ["1e999999999", "1e-10000", "1e99999999999999999999999999"] {
        assert!(NumberSet::literals([absurd]).unwrap_err().is_limit());
    }
    let many: Vec<_> =
        (1000..1300).map(|n| NumberSet::multiples_of(&n.to_string()).unwrap()).collect();
    assert_eq!(NumberSet::union(&many), Err(NumberError::TooManyDivisors));
    assert!(NumberSet::union(&many[..100]).unwrap().complement().unwrap_err().is_limit());
}
