//! Keeps the suffixes that suit what the text before them asks.

use tokensieve_limits::meter;
use tokensieve_vocab::Utf8;

use super::suffixes::{Group, Next, Suffix, Suffixes};
use crate::Result;
use crate::lex::{Guards, GuardsId, Lexicon, Starts, is_word, only_char};

/// `suffix`, unless it fails one of `guards`. It is dependent unless it meets them all.
#[inline]
pub(super) fn guarded(
    lexicon: &mut Lexicon,
    mut guards: Guards,
    suffix: Suffix,
    lead: Utf8,
    text: &[u8],
) -> Result<Option<Suffix>> {
    let mut chars = suffix.chars(lead, text);
    while !guards.is_empty() {
        match chars.next() {
            Next::Char(char) if !lexicon.pass(&mut guards, char)? => return Ok(None),
            // A value may start at any later character, and no guard sees into one.
            Next::Char(_) if guards.is_empty() || lexicon.embedded.is_empty() => {}
            Next::Char(_) | Next::End => return Ok(Some(suffix.dependent())),
            Next::Unfinished(partial) => {
                let (mut all_meet, mut all_fail) = (true, true);
                for char in lexicon.samples(partial.range()) {
                    let mut left = guards.clone();
                    let passes = lexicon.pass(&mut left, char)?;
                    (all_meet, all_fail) =
                        (all_meet && passes && left.is_empty(), all_fail && !passes);
                    if !all_meet && !all_fail {
                        return Ok(Some(suffix.dependent()));
                    }
                }
                return Ok(all_meet.then_some(suffix));
            }
        }
    }
    Ok(Some(suffix))
}

/// The suffixes of `group` that fail none of `guards`.
pub(super) fn by_guards(
    lexicon: &mut Lexicon,
    guards: &Guards,
    group: &Group,
    text: &[u8],
) -> Result<Group> {
    let (mut slots, mut mixed) = (Starts::NONE, Starts::NONE);
    for (slot, _) in group.buckets() {
        meter::charge(4)?;
        // Most guards are decided by one character, and then whole slots stay or go.
        let mut pending = guards.clone();
        if slot == 0
            && let Some(left) = lexicon.wide_outcome(guards)?
            && left <= Some(GuardsId::default())
        {
            slots |= if left.is_some() { Starts::of(slot) } else { Starts::NONE };
        } else if only_char(slot).map_or(Ok(true), |first| lexicon.pass(&mut pending, first))? {
            slots |= Starts::of(slot);
            mixed |= if pending.is_empty() { Starts::NONE } else { Starts::of(slot) };
        }
    }
    sift(group.within(slots), mixed, |suffix| {
        guarded(lexicon, guards.clone(), suffix, group.lead, text)
    })
}

/// The suffixes of `group` that start with no word character.
pub(super) fn non_word(group: &Group, text: &[u8]) -> Result<Group> {
    let slots = (0..128).filter(|&slot| !only_char(slot).is_some_and(is_word)).map(Starts::of);
    sift(group.within(slots.collect()), Starts::of(0), |suffix| {
        Ok(match suffix.chars(group.lead, text).next() {
            Next::Char(char) => (!is_word(char)).then_some(suffix),
            Next::Unfinished(_) | Next::End => Some(suffix.dependent()),
        })
    })
}

/// `group`, with what `keep` makes of each suffix in the slots `mixed`.
fn sift(
    group: Group,
    mixed: Starts,
    mut keep: impl FnMut(Suffix) -> Result<Option<Suffix>>,
) -> Result<Group> {
    let (mut kept, mut is_changed) = (Vec::new(), false);
    for (slot, bucket) in group.buckets().filter(|bucket| mixed.has(bucket.0)) {
        meter::charge(2 * bucket.len())?;
        let mut survivors = Vec::new();
        for &suffix in bucket {
            survivors.extend(keep(suffix)?);
        }
        is_changed |= survivors != bucket;
        kept.push((slot, survivors));
    }
    if !is_changed {
        return Ok(group);
    }
    let survivors =
        |(slot, bucket)| kept.iter().find(|kept| kept.0 == slot).map_or(bucket, |kept| &kept.1[..]);
    let suffixes = group.buckets().map(survivors).collect::<Vec<_>>().concat();
    Ok(Group::new(Suffixes::new(suffixes), group.lead, group.before))
}
