//! Masks agree with trying every token.

use std::sync::Arc;

use tokensieve_regular::{Machine, Regular, RegularMachine, Sieve};
use tokensieve_vocab::{TokenTable, allowed};

#[test]
fn masks_agree_with_trying_every_token() {
    // With every short run of these, the sieve uses bitsets as well as walks.
    let units: [&[u8]; 11] =
        [b"a", b"b", b"z", b"Q", b"0", b"7", b" ", b".", "é".as_bytes(), b"\xe4\xb8", b"\xad"];
    let mut tokens: Vec<_> = (0..=u8::MAX).map(|byte| vec![byte]).collect();
    let mut runs = units.map(Vec::from).to_vec();
    for _ in 0..3 {
        runs = runs.iter().flat_map(|run| units.map(|unit| [run, unit].concat())).collect();
        tokens.extend(runs.clone());
    }
    let tokens: Vec<_> = tokens.iter().map(Vec::as_slice).collect();
    let sieve =
        Arc::new(Sieve::new(Arc::new(TokenTable::new(&tokens, &[], &[], tokens.len()).unwrap())));
    let patterns = [r".*", r"\w{2,9}\.", r"[^.]{0,6}z+", r"(?=.*7)[ -~]{5}", r"(ab|é中)+ \d*"];
    let choice = Regular::choice(&["ab", "ab.0", "é中z"]);
    for language in patterns.map(Regular::regex).into_iter().chain([choice]) {
        let mut machine = RegularMachine::new(&language.unwrap(), sieve.clone()).unwrap();
        let (mut state, mut mask) = (machine.start(), vec![0; sieve.vocab().words()]);
        for step in 1..20 {
            let tried = sieve.vocab().text_tokens().filter_map(|(token, bytes)| {
                Some((token, machine.advance(&state, bytes, true).unwrap()?))
            });
            let (expected, next): (Vec<_>, Vec<_>) = tried.unzip();
            machine.fill(&state, &mut mask).unwrap();
            assert_eq!(allowed(&mask).collect::<Vec<_>>(), expected);
            state = next.get(step * 7919 % next.len().max(1)).copied().unwrap_or(machine.start());
        }
    }
}
