//! Random patterns, with assertions, against a matcher that tries every way.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokensieve_automata::{CharSet, Dfa, Ending, Expression, Lazy, StateId, ecma_pattern};

/// A space is the only one that is not a word character.
const LETTERS: [char; 3] = ['a', 'b', ' '];

#[derive(Clone, Debug)]
enum Re {
    Set(&'static str),
    Anchor(&'static str),
    Cat(Vec<Re>),
    Alt(Vec<Re>),
    Repeat(Box<Re>, usize, Option<usize>),
    Look(&'static str, Box<Re>),
}

impl Re {
    fn source(&self) -> String {
        let all = |parts: &[Re]| parts.iter().map(Re::source).collect::<Vec<_>>();
        match self {
            Re::Set(chars) => format!("[{chars}]"),
            Re::Anchor(anchor) => anchor.to_string(),
            Re::Cat(parts) => all(parts).concat(),
            Re::Alt(parts) => format!("({})", all(parts).join("|")),
            Re::Repeat(body, min, max) => {
                let max = max.map_or(String::new(), |max| max.to_string());
                format!("({}){{{min},{max}}}", body.source())
            }
            Re::Look(kind, body) => format!("(?{kind}{})", body.source()),
        }
    }

    /// Where a match that begins at `at` can end.
    fn ends(&self, text: &[u8], at: usize) -> BTreeSet<usize> {
        let then = |starts: &BTreeSet<usize>, re: &Re| -> BTreeSet<usize> {
            starts.iter().flat_map(|&start| re.ends(text, start)).collect()
        };
        let here_if = |holds: bool| holds.then_some(at).into_iter().collect();
        let is_word = |at: usize| text.get(at).is_some_and(|&byte| byte != b' ');
        match self {
            Re::Set(chars) => {
                let found = text.get(at).filter(|byte| chars.as_bytes().contains(byte));
                found.map(|_| at + 1).into_iter().collect()
            }
            Re::Anchor("^") => here_if(at == 0),
            Re::Anchor("$") => here_if(at == text.len()),
            Re::Anchor(kind) => {
                here_if((is_word(at.wrapping_sub(1)) != is_word(at)) == (*kind == r"\b"))
            }
            Re::Cat(parts) => parts.iter().fold([at].into(), |starts, part| then(&starts, part)),
            Re::Alt(parts) => parts.iter().flat_map(|part| part.ends(text, at)).collect(),
            Re::Repeat(body, min, max) => {
                let rounds = std::iter::successors(Some([at].into()), |s| Some(then(s, body)));
                rounds.take(max.unwrap_or(min + text.len()) + 1).skip(*min).flatten().collect()
            }
            Re::Look(kind, body) => {
                let found = match kind.starts_with('<') {
                    true => (0..=at).any(|start| body.ends(text, start).contains(&at)),
                    false => !body.ends(text, at).is_empty(),
                };
                here_if(found == kind.ends_with('='))
            }
        }
    }

    fn matches(&self, text: &str) -> bool {
        let holds = |re: &Re| re.ends(text.as_bytes(), 0).contains(&text.len());
        holds(self) && (!text.is_empty() || holds(&self.without_non_boundaries()))
    }

    /// Before Python 3.14, `\B` fails in the empty text.
    fn without_non_boundaries(&self) -> Re {
        let all = |parts: &[Re]| parts.iter().map(Re::without_non_boundaries).collect();
        match self {
            Re::Anchor(r"\B") => Re::Alt(Vec::new()),
            Re::Set(_) | Re::Anchor(_) => self.clone(),
            Re::Cat(parts) => Re::Cat(all(parts)),
            Re::Alt(parts) => Re::Alt(all(parts)),
            Re::Repeat(body, min, max) => {
                Re::Repeat(body.without_non_boundaries().into(), *min, *max)
            }
            Re::Look(kind, body) => Re::Look(kind, body.without_non_boundaries().into()),
        }
    }

    fn occurs_in(&self, text: &str) -> bool {
        (0..=text.len()).any(|start| !self.ends(text.as_bytes(), start).is_empty())
    }
}

fn patterns(assertions: u32) -> impl Strategy<Value = Re> {
    let leaf = prop_oneof![
        6 => prop::sample::select(&["a", "b", " ", "ab", "a ", "ab "][..]).prop_map(Re::Set),
        assertions => prop::sample::select(&["^", "$", r"\b", r"\B"][..]).prop_map(Re::Anchor),
    ];
    leaf.prop_recursive(4, 16, 3, move |inner| {
        let count = (0..4usize, prop::option::weighted(0.7, 0..3usize));
        let kind = prop::sample::select(&["=", "!", "<=", "<!"][..]);
        prop_oneof![
            3 => prop::collection::vec(inner.clone(), 0..5).prop_map(Re::Cat),
            2 => prop::collection::vec(inner.clone(), 2..4).prop_map(Re::Alt),
            3 => (inner.clone(), count).prop_map(|(body, (min, more))| {
                Re::Repeat(body.into(), min, more.map(|more| min + more))
            }),
            2 * assertions => (kind, inner).prop_map(|(kind, body)| Re::Look(kind, body.into())),
        ]
    })
}

/// Every text of up to `longest` letters, shortest first.
fn texts(longest: usize) -> Vec<String> {
    let longer = |texts: &Vec<String>| {
        Some(texts.iter().flat_map(|text| LETTERS.map(|c| format!("{text}{c}"))).collect())
    };
    std::iter::successors(Some(vec![String::new()]), longer).take(longest + 1).flatten().collect()
}

fn letters() -> CharSet {
    CharSet::from_ranges(LETTERS.map(|c| (c, c)))
}

fn walk(lazy: &mut Lazy, from: Option<StateId>, text: &str) -> Option<StateId> {
    text.chars().try_fold(from?, |s, c| lazy.step(s, lazy.alphabet().class_of(c)).unwrap())
}

/// The lengths below `limit` that completions of `s` have.
fn lengths(dfa: &Dfa, s: StateId, limit: usize) -> Vec<bool> {
    let step = |states: &BTreeSet<StateId>| {
        let next = |&s| dfa.alphabet().classes().filter_map(move |class| dfa.step(s, class));
        Some(states.iter().flat_map(next).collect())
    };
    let layers = std::iter::successors(Some([s].into()), step).take(limit);
    layers.map(|states| states.iter().any(|&s| dfa.is_accepting(s))).collect()
}

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn lazy_states_are_live_exactly_when_the_text_can_finish(re in patterns(1)) {
        let mut lazy = Lazy::of(Expression::regex(&re.source())?, letters(), Ending::Whole)?;
        let valid: Vec<_> = texts(5).into_iter().filter(|text| re.matches(text)).collect();
        let start = lazy.start()?;
        for text in texts(5) {
            prop_assert_eq!(lazy.matches(&text)?, valid.contains(&text), "{:?}", text);
            let shortest = valid.iter().find_map(|whole| whole.strip_prefix(&text));
            let Some(state) = walk(&mut lazy, start, &text) else {
                prop_assert_eq!(shortest, None);
                continue;
            };
            let rest = lazy.shortest(state)?;
            prop_assert!(re.matches(&format!("{text}{rest}")), "{:?} then {:?}", text, rest);
            prop_assert_eq!(lazy.distance(state)?, rest.len() as u64);
            prop_assert!(rest.len() as u64 <= lazy.longest_distance());
            prop_assert!(shortest.is_none_or(|shortest| shortest.len() == rest.len()));
            if !rest.is_empty() {
                let next = walk(&mut lazy, Some(state), &rest[..1]).unwrap();
                prop_assert_eq!(lazy.shortest(next)?, &rest[1..]);
            }
        }
    }

    #[test]
    fn a_clamped_state_agrees_on_short_texts(re in patterns(0), chars in 0..4usize) {
        let mut lazy = Lazy::regex(&re.source())?;
        let start = lazy.start()?;
        for prefix in texts(2) {
            let Some(state) = walk(&mut lazy, start, &prefix) else { continue };
            let states = [state, lazy.clamp_counters(state, chars as u32)];
            for text in texts(chars) {
                let [exact, clamped] = states
                    .map(|s| walk(&mut lazy, Some(s), &text).map(|end| lazy.is_accepting(end)));
                prop_assert_eq!(exact, clamped);
            }
        }
    }

    #[test]
    fn a_schema_pattern_matches_anywhere(re in patterns(1), start: bool, end: bool) {
        let anchor = |wanted, anchor| if wanted { Re::Anchor(anchor) } else { Re::Cat(vec![]) };
        let re = Re::Cat(vec![anchor(start, "^"), re, anchor(end, "$")]);
        let pattern = ecma_pattern(&re.source())?;
        for text in texts(5) {
            prop_assert_eq!(pattern.matches(&text), re.occurs_in(&text), "{:?}", text);
        }
    }

    #[test]
    fn products_follow_boolean_logic(a in patterns(0), b in patterns(0)) {
        let a = ecma_pattern(&format!("^{}", a.source()))?.dfa;
        let b = ecma_pattern(&format!("{}$", b.source()))?.dfa;
        let (both, either, not) = (a.intersect(&b)?, a.union(&b)?, a.complement()?);
        let spaceless = a.within(&CharSet::from_ranges([('a', 'z')]))?;
        for text in texts(5) {
            let (a, b) = (a.matches(&text), b.matches(&text));
            prop_assert_eq!(both.matches(&text), a && b);
            prop_assert_eq!(either.matches(&text), a || b);
            prop_assert_eq!(not.matches(&text), !a);
            prop_assert_eq!(spaceless.matches(&text), a && !text.contains(' '));
        }
        prop_assert_eq!(a.intersect(&not)?.start(), None);
        prop_assert!(a.union(&not)?.is_universal(StateId(0)));
    }

    #[test]
    fn lengths_counts_and_strings_are_exact(re in patterns(0), min in 0..6u32, max in 0..6u32) {
        let dfa = ecma_pattern(&format!("^{}$", re.source()))?.dfa.within(&letters())?;
        let start = dfa.start().unwrap();
        let mut expected = texts(max as usize);
        expected.retain(|text| text.len() >= min as usize && dfa.matches(text));
        prop_assert_eq!(&dfa.strings(start, min, max).collect::<Vec<_>>(), &expected);
        for cap in [0, 1, 3, u64::MAX] {
            prop_assert_eq!(dfa.count(start, min, max, cap), cap.min(expected.len() as u64));
        }
        for s in (0..dfa.states().min(20) as u32).map(StateId) {
            let lengths = lengths(&dfa, s, 40);
            for (min, width) in (0..37).flat_map(|min| [(min, 0), (min, 1), (min, 3)]) {
                let expected = lengths[min..=min + width].contains(&true);
                prop_assert_eq!(dfa.fits(s, min as u32, (min + width) as u32), expected);
                let min = min as u32;
                prop_assert_eq!(dfa.fits(s, min, u32::MAX), dfa.fits(s, min, min + dfa.slack()));
            }
        }
    }
}
