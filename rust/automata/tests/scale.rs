//! Large counts, long patterns and deep nesting.

use tokensieve_automata::{Lazy, StateId, ecma_pattern};
use tokensieve_limits::meter::stepping;

/// Steps through `text`, checking that it is accepted. Returns the states and the automaton.
fn accept(source: &str, text: &str) -> (Vec<StateId>, Lazy) {
    let mut lazy = Lazy::regex(source).unwrap();
    let mut states = vec![lazy.start().unwrap().unwrap()];
    for c in text.chars() {
        let class = lazy.alphabet().class_of(c);
        states.push(lazy.step(states[states.len() - 1], class).unwrap().unwrap());
    }
    assert!(lazy.is_accepting(states[states.len() - 1]));
    (states, lazy)
}

fn words(count: usize) -> Vec<String> {
    let word = |n: usize| (0..6).map(move |at| (b'a' + (n / 26usize.pow(at) % 26) as u8) as char);
    (0..count).map(|n| word(n * 7919).collect()).collect()
}

#[test]
fn ambiguous_counters_keep_states_small() {
    let cases = [
        ("([a-z]+ ?){1,500}", "stone bridge ".repeat(250)),
        ("(a|b)*a(a|b){250}", "abbab".repeat(200) + "a" + &"bbaba".repeat(50)),
        ("((a{1,90}b?){1,90}c?){1,90}", "a".repeat(2000)),
        ("(aa|aaa){1000}", "a".repeat(2500)),
        (r"(\p{Lu}\p{Ll}{1,20} ){1,200}", "Émile ".repeat(200)),
        ("(?=.*[0-9])[a-z0-9]{1000}(?<!s)", "mill7".repeat(200)),
    ];
    for (source, text) in cases {
        let memory = accept(source, &text).1.memory();
        assert!(memory < 2000 * text.len(), "{source} took {memory} bytes");
    }
}

#[test]
fn a_long_repeat_clamps_to_one_state() {
    let (states, mut lazy) = accept(r"\w{1,4294967295}", &"a".repeat(1000));
    let clamped = lazy.clamp_counters(states[1], 128);
    assert!(states[1..].iter().all(|&s| lazy.clamp_counters(s, 128) == clamped));
}

#[test]
fn keywords_in_order_forget_earlier_keywords() {
    let words = words(100);
    let (states, mut lazy) = accept(&format!(".*{}.*", words.join(".*")), &words.join(" "));
    let before_last = states[states.len() - 7];
    let after_noise = (words[..99].join(" ") + " ")
        .chars()
        .fold(before_last, |s, c| lazy.step(s, lazy.alphabet().class_of(c)).unwrap().unwrap());
    assert_eq!(after_noise, before_last);
}

#[test]
fn many_alternatives_and_long_literals_compile() {
    let words = words(100_000);
    accept(&words.join("|"), &words[99_999]);
    accept(&words[..20_000].concat(), &words[..20_000].concat());
    accept(&"a?".repeat(2000), "aaaaaaaa");
    assert!(ecma_pattern(&format!("^({})$", words[..5000].join("|"))).unwrap().matches(&words[7]));
}

#[test]
fn many_look_aheads_still_give_a_completion() {
    let conditions: String = ('a'..='z').map(|c| format!("(?=.*{c})")).collect();
    let mut lazy = Lazy::regex(&format!("{conditions}.*")).unwrap();
    let start = lazy.start().unwrap().unwrap();
    assert_eq!(lazy.shortest(start).unwrap(), String::from_iter('a'..='z'));
}

#[test]
fn the_deepest_nesting_fits_a_small_stack() {
    let check = || {
        for (open, close) in [("(", ")"), ("(b|", ")"), ("(", ")*b?"), ("(?=", ")a"), ("(^", "$)")]
        {
            let nested = |depth| format!("{}a{}", open.repeat(depth), close.repeat(depth));
            let (states, mut lazy) = accept(&nested(4096), "a");
            lazy.clamp_counters(states[0], 8);
            assert!(lazy.shortest(states[0]).unwrap().len() <= 1);
            assert!(ecma_pattern(&nested(4096)).unwrap().matches("a"));
            assert!(Lazy::regex(&nested(4097)).unwrap_err().is_limit());
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(check).unwrap().join().unwrap();
}

#[test]
fn huge_counts_are_measured_without_being_built() {
    let mut lazy = Lazy::regex("(a{4294967295}b){1000}").unwrap();
    let start = lazy.start().unwrap().unwrap();
    assert_eq!(lazy.distance(start).unwrap(), 1000 << 32);
    assert!(stepping(0, || lazy.shortest(start)).unwrap_err().is_limit());
}

#[test]
fn oversized_tables_are_refused() {
    for source in ["a[ab]{30}$", "^(ab){1000000}$"] {
        assert!(ecma_pattern(source).unwrap_err().is_limit(), "{source}");
    }
}

#[test]
fn counts_that_fix_the_length_become_bounds() {
    let bounds = |source| ecma_pattern(source).map(|p| (p.dfa.states(), p.min, p.max)).unwrap();
    assert_eq!(bounds("^[a-z]{3,4000000000}$"), (1, 3, 4_000_000_000));
    assert_eq!(bounds("^0x[0-9a-f]{4000}$"), (3, 4002, 4002));
    assert_eq!(bounds("^[a-z][-a-z]{0,61}[a-z]$"), (3, 2, 63));
    assert_eq!(bounds("^(?=.{2,200}$)(ab){1,100}$"), (3, 2, 200));
    assert_eq!(bounds("^(?=.{2,200}$)(ab){1,99}$"), (199, 2, 200));
}

#[test]
fn lengths_are_exact_far_out() {
    let fits =
        |source: &str, length| ecma_pattern(source).unwrap().dfa.fits(StateId(0), length, length);
    let primes = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29];
    let loops = primes.iter().zip('a'..).map(|(prime, c)| format!("({c}{{{prime}}})*"));
    let loops = format!("^({})$", loops.collect::<Vec<_>>().join("|"));
    for length in (1..200).chain(4_000_000_000..4_000_000_200) {
        assert_eq!(fits(&loops, length), primes.iter().any(|prime| length % prime == 0));
        assert_eq!(fits("^a(bcd)*$", length), length % 3 == 1);
    }
    assert!(fits("^(ab){0,5000}$", 9000) && !fits("^(ab){0,5000}$", 9001));
}

#[test]
fn thin_languages_are_counted_far_out() {
    let count =
        |source, min, max| ecma_pattern(source).unwrap().dfa.count(StateId(0), min, max, 1 << 40);
    assert_eq!(count("^(ab)*$", 1, 4_000_000_000), 2_000_000_000);
    assert_eq!(count("^[xy](abc)*$", 3_000_000_000, 3_000_000_009), 6);
    assert_eq!(count("^[ab]*$", 4_000_000_000, 4_000_000_000), 1 << 40);
}
