//! Random tables and sets of tokens, against plain lists.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokensieve_vocab::{TokenId, TokenSet, TokenTable, Utf8, allowed, apply_mask};

fn bytes(longest: usize) -> impl Strategy<Value = Vec<u8>> {
    vec(prop::sample::select(&b"aaabbb\0\x80\x9f\xa0\xc0\xc3\xe0\xed\xf0\xf4"[..]), 0..=longest)
}

/// Tries every way to divide `text`.
fn fewest(tokens: &[&[u8]], text: &[u8]) -> Option<usize> {
    let rests = tokens.iter().filter(|it| !it.is_empty()).filter_map(|it| text.strip_prefix(*it));
    rests.filter_map(|rest| Some(1 + fewest(tokens, rest)?)).min().or(text.is_empty().then_some(0))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_table_agrees_with_its_list(tokens in vec(bytes(3), 2..80), text in bytes(5), most in 0..4) {
        let tokens: Vec<_> = tokens.iter().map(Vec::as_slice).collect();
        let table = TokenTable::new(&tokens, &[0], &[], 99).unwrap();
        let those = |test: &dyn Fn(&[u8]) -> bool| -> BTreeSet<_> {
            let ids = (1..tokens.len()).filter(|&id| !tokens[id].is_empty() && test(tokens[id]));
            ids.map(|id| TokenId(id as u32)).collect()
        };
        let (trie, head) = (table.trie(), &text[..text.len().min(2)]);
        let below = trie.descend(trie.root(), head).map_or(&[][..], |node| trie.below(node));
        assert_eq!(BTreeSet::from_iter(below.to_vec()), those(&|it| it.starts_with(head)));
        assert_eq!(table.fewest_tokens(&text).map(|run| run.len()), fewest(&tokens[1..], &text));
        let begins_utf8 = |it: &[u8]| str::from_utf8(it).err().and_then(|e| e.error_len()).is_none();
        assert_eq!(Utf8::default().read(&text, |_| {}).is_some(), begins_utf8(&text));
        let chars = |it: &[u8]| String::from_utf8_lossy(it).chars().count() as u32;
        let short = those(&|it| begins_utf8(it) && chars(it) <= most as u32);
        assert_eq!(BTreeSet::from_iter(allowed(table.at_most(most as u32))), short);
    }

    #[test]
    fn a_set_masks_just_the_others(ids in vec(0..640u32, 0..40), count in 1..1500u32) {
        let ids: BTreeSet<_> = ids.into_iter().flat_map(|id| id..id + count / 50 + 1).collect();
        let (mut mask, mut logits) = ([u32::MAX; 30], vec![true; count as usize]);
        TokenSet::from_ids(ids.iter().rev().copied().map(TokenId)).write_to(&mut mask);
        apply_mask(&mut logits, &mask, false);
        assert_eq!(logits, Vec::from_iter((0..count).map(|id| ids.contains(&id))));
    }
}
