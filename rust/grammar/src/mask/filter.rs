//! Keeps the suffixes that suit what the text before them asks.

use tokensieve_limits::meter;

use super::suffixes::{Chars, Group, Next, Suffix, Suffixes};
use crate::Result;
use crate::lex::{Guards, GuardsId, Lexicon, Starts, is_word, only_char};

/// What becomes of a suffix.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Kept,
    Dropped,
    /// It is kept, and its token is context-dependent.
    Undecided,
}

impl Fate {
    #[inline]
    pub fn of(self, suffix: Suffix) -> Option<Suffix> {
        match self {
            Self::Kept => Some(suffix),
            Self::Dropped => None,
            Self::Undecided => Some(suffix.dependent()),
        }
    }
}

/// Reads `chars` until they meet all of `guards`, or fail one.
#[inline]
pub(super) fn guarded(
    lexicon: &mut Lexicon,
    mut guards: Guards,
    chars: &mut Chars,
) -> Result<Fate> {
    while !guards.is_empty() {
        match chars.next() {
            Next::Char(char) if !lexicon.pass(&mut guards, char)? => return Ok(Fate::Dropped),
            // A value may start at any later character, and no guard sees into one.
            Next::Char(_) if guards.is_empty() || lexicon.embedded.is_empty() => {}
            Next::Char(_) | Next::End => return Ok(Fate::Undecided),
            Next::Unfinished(partial) => {
                let (mut all_meet, mut all_fail) = (true, true);
                for char in lexicon.samples(partial.range()) {
                    let mut left = guards.clone();
                    let passes = lexicon.pass(&mut left, char)?;
                    (all_meet, all_fail) =
                        (all_meet && passes && left.is_empty(), all_fail && !passes);
                    if !all_meet && !all_fail {
                        return Ok(Fate::Undecided);
                    }
                }
                return Ok(if all_meet { Fate::Kept } else { Fate::Dropped });
            }
        }
    }
    Ok(Fate::Kept)
}

/// The suffixes of `group` that fail none of `guards`, of which there are some, as [`sift`] gives them.
pub(super) fn by_guards(
    lexicon: &mut Lexicon,
    guards: &Guards,
    group: &Group,
    text: &[u8],
) -> Result<[Group; 2]> {
    let (mut slots, mut mixed) = (Starts::NONE, Starts::NONE);
    for slot in group.slots.iter() {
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
    sift(group.within(slots), mixed, text, |chars| guarded(lexicon, guards.clone(), chars))
}

/// The suffixes of `group`, less those that start with a word character past ASCII.
pub(super) fn non_word(group: &Group, text: &[u8]) -> Result<Group> {
    let [same, changed] = sift(group.clone(), Starts::of(0), text, |chars| {
        Ok(match chars.next() {
            Next::Char(char) if is_word(char) => Fate::Dropped,
            Next::Char(_) => Fate::Kept,
            Next::Unfinished(_) | Next::End => Fate::Undecided,
        })
    })?;
    if changed.slots == Starts::NONE {
        return Ok(same);
    }
    let both = Vec::from_iter(same.buckets().chain(changed.buckets()).map(|bucket| bucket.1));
    Ok(Group::new(Suffixes::new(both.concat()), group.lead, group.before))
}

/// What `judge` leaves of `group`, when shown the suffixes in the slots `mixed`: first the slots
/// that are as they were, which are not copied, and then the others.
fn sift(
    group: Group,
    mixed: Starts,
    text: &[u8],
    mut judge: impl FnMut(&mut Chars) -> Result<Fate>,
) -> Result<[Group; 2]> {
    let (mut kept, mut same) = (Vec::new(), group.slots);
    for (slot, bucket) in group.within(mixed).buckets() {
        let (known, mut rest) = (kept.len(), bucket);
        while let Some((&suffix, later)) = rest.split_first() {
            let mut chars = suffix.chars(group.lead, text);
            let fate = judge(&mut chars)?;
            let after = match fate {
                Fate::Undecided => later,
                _ => suffix.skip_alike(chars.at - suffix.at as usize, later),
            };
            let alike = &rest[..rest.len() - after.len()];
            meter::charge(4 + alike.len() / 4)?;
            kept.extend(alike.iter().map_while(|&suffix| fate.of(suffix)));
            rest = after;
        }
        match kept[known..] == *bucket {
            true => kept.truncate(known),
            false => same = same.without(slot),
        }
    }
    Ok([group.within(same), Group::new(Suffixes::new(kept), group.lead, group.before)])
}
