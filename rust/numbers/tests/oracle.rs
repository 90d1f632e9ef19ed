//! Random sets, checked against fixed-point arithmetic and an enumeration of every short text.

use std::collections::HashMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokensieve_numbers::{NumberSet, Numerals};

/// For the numbers in these tests, membership does not change past this exponent.
const FAR: i32 = 12;

#[derive(Clone, Debug)]
enum Formula {
    Integers,
    AtLeast(String, bool),
    AtMost(String, bool),
    MultiplesOf(&'static str),
    Literals(Vec<String>),
    Not(Box<Formula>),
    And(Vec<Formula>),
    Or(Vec<Formula>),
}

/// The value times `10^20`.
fn fixed(text: &str) -> i128 {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
    let exponent = exponent.parse::<i32>().unwrap().clamp(-FAR, FAR);
    mantissa.replace('.', "").parse::<i128>().unwrap() * 10i128.pow((20 + exponent - places) as u32)
}

fn is_plain(text: &str) -> bool {
    !text.contains(['.', 'e'])
}

impl Formula {
    fn set(&self) -> NumberSet {
        match self {
            Self::Integers => Ok(NumberSet::integers()),
            Self::AtLeast(bound, exclusive) => NumberSet::at_least(bound, *exclusive),
            Self::AtMost(bound, exclusive) => NumberSet::at_most(bound, *exclusive),
            Self::MultiplesOf(divisor) => NumberSet::multiples_of(divisor),
            Self::Literals(texts) => NumberSet::literals(texts.iter().map(String::as_str)),
            Self::Not(inner) => inner.set().complement(),
            Self::And(parts) => {
                parts.iter().try_fold(NumberSet::all(), |set, part| set.intersect(&part.set()))
            }
            Self::Or(parts) => NumberSet::union(&parts.iter().map(Self::set).collect::<Vec<_>>()),
        }
        .unwrap()
    }

    /// With `plain` the value is judged alone. Otherwise it must be free to take a fraction, and
    /// `negations` says whether an integer that passes a negation is.
    fn holds(&self, value: i128, plain: bool, negations: bool) -> bool {
        let is_integer = value % 10i128.pow(20) == 0;
        match self {
            Self::Integers => plain && is_integer,
            Self::AtLeast(bound, exclusive) => value >= fixed(bound) + i128::from(*exclusive),
            Self::AtMost(bound, exclusive) => value <= fixed(bound) - i128::from(*exclusive),
            Self::MultiplesOf(divisor) => value % fixed(divisor) == 0,
            Self::Literals(all) => all.iter().any(|t| fixed(t) == value && (plain || !is_plain(t))),
            Self::Not(inner) => {
                (plain || negations || !is_integer) && !inner.holds(value, true, true)
            }
            Self::And(parts) => parts.iter().all(|part| part.holds(value, plain, negations)),
            Self::Or(parts) => parts.iter().any(|part| part.holds(value, plain, negations)),
        }
    }
}

fn formulas() -> impl Strategy<Value = Formula> {
    let number = || "-?([0-9]|[1-9][059]|100|[019]\\.[0159]|0\\.0[15]|[15]e-5)";
    let divisors = vec!["0.01", "0.1", "0.25", "0.3", "1", "1.5", "2", "3", "7", "10", "16", "50"];
    let leaf = prop_oneof![
        Just(Formula::Integers),
        (number(), any::<bool>()).prop_map(|(bound, open)| Formula::AtLeast(bound, open)),
        (number(), any::<bool>()).prop_map(|(bound, open)| Formula::AtMost(bound, open)),
        prop::sample::select(divisors).prop_map(Formula::MultiplesOf),
        prop::collection::vec(number(), 1..5).prop_map(Formula::Literals),
    ];
    leaf.prop_recursive(3, 10, 3, |inner| {
        prop_oneof![
            2 => inner.clone().prop_map(|formula| Formula::Not(Box::new(formula))),
            3 => prop::collection::vec(inner.clone(), 2..4).prop_map(Formula::And),
            1 => prop::collection::vec(inner, 2..4).prop_map(Formula::Or),
        ]
    })
}

fn digit_runs(len: u32) -> impl Iterator<Item = String> {
    (0..10u32.pow(len)).map(move |n| format!("{n:0width$}", width = len as usize))
}

/// Every mantissa of up to `digits` digits.
fn mantissas(digits: u32) -> Vec<String> {
    let mut texts = Vec::new();
    for run in (1..=digits).flat_map(digit_runs) {
        for point in (1..=run.len()).filter(|&point| point == 1 || !run.starts_with('0')) {
            let text = format!("{}.{}", &run[..point], &run[point..]);
            texts.extend(["", "-"].map(|sign| format!("{sign}{}", text.trim_end_matches('.'))));
        }
    }
    texts
}

fn is_normalised(mantissa: &str) -> bool {
    matches!(mantissa.trim_start_matches('-').as_bytes(), [b'1'..=b'9'] | [b'1'..=b'9', b'.', ..])
}

/// Checks `accepts` against the formula, and returns its verdict.
fn check_text(formula: &Formula, set: &NumberSet, numerals: &Numerals, text: &str) -> bool {
    let (value, accepted) = (fixed(text), numerals.accepts(text.as_bytes()));
    let spellable = text.split_once('e').is_none_or(|(mantissa, _)| {
        let double = text.parse::<f64>().unwrap();
        (set.is_all() || is_normalised(mantissa))
            && double.is_finite()
            && (double == 0.0) == (value == 0)
    });
    let may = spellable && formula.holds(value, is_plain(text), true);
    let must = spellable && formula.holds(value, is_plain(text), false);
    let is_minus_zero = value == 0 && text.starts_with('-');
    assert!(if accepted { may } else { !must || is_minus_zero }, "{text}: {accepted}");
    assert_eq!(set.contains(text), Ok(formula.holds(value, true, true)), "{text}");
    accepted
}

/// For each prefix of `texts`, its shortest way to an accepted one, if there is any.
fn distances(texts: impl Iterator<Item = (String, bool)>) -> HashMap<String, Option<usize>> {
    let mut distances: HashMap<String, Option<usize>> = HashMap::new();
    for (text, accepted) in texts {
        for end in 0..=text.find('e').filter(|_| !accepted).unwrap_or(text.len()) {
            let distance = distances.entry(text[..end].to_owned()).or_default();
            *distance = distance.iter().copied().chain(accepted.then_some(text.len() - end)).min();
        }
    }
    distances
}

/// Checks what is promised about one viable prefix, and returns its completion's length.
fn check_viable(numerals: &Numerals, prefix: &str) -> usize {
    let suffix = numerals.completion(prefix.as_bytes()).unwrap_or_else(|| panic!("{prefix}"));
    let text = [prefix.as_bytes(), &suffix].concat();
    assert!(numerals.accepts(&text), "{prefix} + {}", suffix.escape_ascii());
    assert!(suffix.len() <= numerals.longest_completion() as usize, "{prefix}");
    let (sure, most) = numerals.digit_run(prefix.as_bytes());
    let viable = |run: String| numerals.viable(format!("{prefix}{run}").as_bytes());
    assert!(sure == 0 || digit_runs(sure.min(2)).all(viable), "{prefix}: sure of {sure}");
    let mut long_runs =
        ["0", "3", "9"].into_iter().map(|digit| digit.repeat(sure.min(50) as usize));
    assert!(long_runs.all(viable), "{prefix}: sure of {sure}");
    assert!(most > 1 || !digit_runs(most + 1).any(viable), "{prefix}: at most {most}");
    suffix.len()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn mantissas_agree_with_enumeration(formula in formulas(), digits in 1..4u32) {
        let set = formula.set();
        let numerals = Numerals::new(&set, Some(digits));
        let digits = numerals.max_digits().unwrap();
        prop_assume!(digits <= 3);
        let texts = mantissas(digits).into_iter().flat_map(|mantissa| {
            let scaled = (-FAR..=FAR).filter(|_| is_normalised(&mantissa));
            let texts: Vec<_> = scaled.map(|exponent| format!("{mantissa}e{exponent}")).collect();
            texts.into_iter().chain([format!("{mantissa}e0"), mantissa])
        });
        let judged = texts.map(|text| {
            let accepted = check_text(&formula, &set, &numerals, &text);
            (text, accepted)
        });
        for (prefix, distance) in distances(judged).into_iter().filter(|(p, _)| !p.contains('e')) {
            prop_assert_eq!(numerals.viable(prefix.as_bytes()), distance.is_some(), "{}", prefix);
            match distance {
                Some(shortest) => prop_assert!(check_viable(&numerals, &prefix) <= shortest + 2, "{}", prefix),
                None => prop_assert_eq!(numerals.completion(prefix.as_bytes()), None),
            }
        }
    }

    #[test]
    fn exponents_agree_with_enumeration(formula in formulas(), mantissa in "-?[0-9](\\.[058])?") {
        let set = formula.set();
        let numerals = Numerals::new(&set, Some(40));
        let texts = ["", "+", "-"].into_iter().flat_map(|sign| {
            let mantissa = &mantissa;
            (1..=3).flat_map(digit_runs).map(move |digits| format!("{mantissa}e{sign}{digits}"))
        });
        let judged: Vec<_> = texts.map(|t| (t.clone(), check_text(&formula, &set, &numerals, &t))).collect();
        let distances = distances(judged.iter().cloned());
        let bare = ["e", "e+", "e-"].map(|marker| format!("{mantissa}{marker}"));
        for prefix in judged.iter().map(|(text, _)| text).chain(&bare) {
            let distance = distances.get(prefix).copied().flatten();
            prop_assert_eq!(numerals.viable(prefix.as_bytes()), distance.is_some(), "{}", prefix);
            if let Some(shortest) = distance {
                prop_assert_eq!(check_viable(&numerals, prefix), shortest, "{}", prefix);
            }
        }
    }

    /// Too long to enumerate, so each prefix is checked against its own continuations.
    #[test]
    fn long_walks_meet_no_dead_end(
        formula in formulas(),
        bounds in prop::collection::vec("-?[19][09]{0,22}(\\.[09]{0,22}1)?(e-?[12]?[0-9]?[09])?", 2),
        digits in prop::option::of(1..45u32),
        choices in prop::collection::vec(0..1000usize, 60),
    ) {
        let above = NumberSet::at_least(&bounds[0], true).unwrap();
        let range = above.intersect(&NumberSet::at_most(&bounds[1], false).unwrap()).unwrap();
        for set in [formula.set(), formula.set().intersect(&range).unwrap(), range] {
            let numerals = Numerals::new(&set, digits);
            prop_assert_eq!(numerals.completion(b"").is_none(), set.is_empty());
            let mut prefix = String::new();
            for choice in choices.iter().filter(|_| !set.is_empty()) {
                check_viable(&numerals, &prefix);
                let steps = "0000999912345678.e-".chars().map(|next| format!("{prefix}{next}"));
                let (viable, dead): (Vec<_>, Vec<_>) = steps.partition(|p| numerals.viable(p.as_bytes()));
                prop_assert!(dead.iter().all(|p| numerals.completion(p.as_bytes()).is_none()));
                if numerals.accepts(prefix.as_bytes()) {
                    prop_assert_ne!(set.contains(&prefix), Ok(false), "{}", prefix);
                }
                let Some(next) = viable.get(choice % viable.len().max(1)) else { break };
                prefix = next.clone();
            }
        }
    }

    #[test]
    fn every_double_can_be_written(bits in any::<u64>()) {
        let double = f64::from_bits(bits);
        prop_assume!(double.is_finite());
        let text = format!("{double:e}");
        let at_least = NumberSet::at_least(&text, false).unwrap();
        for set in [NumberSet::all(), at_least, NumberSet::literals([text.as_str()]).unwrap()] {
            let numerals = Numerals::new(&set, Some(40));
            prop_assert!(numerals.accepts(text.as_bytes()));
            prop_assert!((0..text.len()).all(|end| numerals.viable(&text.as_bytes()[..end])));
        }
    }
}
