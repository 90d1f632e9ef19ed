//! What is left of the token suffixes that leave a lexeme, and its division into groups.

use std::collections::BTreeMap;

use tokensieve_limits::meter;
use tokensieve_vocab::Utf8;

use super::filter::{by_guards, guarded};
use super::suffixes::{Group, Suffix, Suffixes};
use crate::Result;
use crate::lex::{Before, Cursor, LexemeId, Lexicon, Starts, only_char};
use crate::parse::Column;

/// A place where a lexeme may end, before its guards are consulted.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub cursor: Cursor,
    pub last: char,
    pub column: Column,
}

/// Suffixes, by the end that they follow.
#[derive(Default)]
pub(crate) struct Exits {
    suffixes: Vec<Suffix>,
    /// Each with the number of its suffixes, which start with the same character.
    runs: Vec<(End, usize)>,
    shared: Option<(End, Group)>,
}

impl Exits {
    /// Adds what is left of `alike` after so many `bytes`. They must agree for one more character.
    #[inline]
    pub(super) fn add(&mut self, end: End, alike: &[Suffix], bytes: usize, text: &[u8]) {
        self.suffixes.extend(alike.iter().map(|it| it.from(it.at as usize + bytes, text)));
        self.runs.extend((!alike.is_empty()).then_some((end, alike.len())));
    }

    /// Adds a `group` that is not copied.
    pub(super) fn share(&mut self, end: End, group: Group) {
        self.shared = (group.slots != Starts::NONE).then_some((end, group));
    }

    /// The suffixes that the guards of `lexeme` allow, by their column and what precedes them.
    pub(super) fn into_groups(
        self,
        lexicon: &mut Lexicon,
        lexeme: LexemeId,
        text: &[u8],
    ) -> Result<Vec<(Column, Group)>> {
        meter::charge(self.suffixes.len() + 2 * self.runs.len())?;
        let (mut lists, mut rest) = (BTreeMap::<_, Vec<_>>::new(), &self.suffixes[..]);
        for (End { cursor, last, column }, count) in self.runs {
            let run;
            (run, rest) = rest.split_at(count);
            let guards = lexicon.guards_after(lexeme, cursor);
            // Most guards are decided by one character.
            let mut pending = guards.clone();
            if let Some(next) = only_char(run[0].slot())
                && !lexicon.pass(&mut pending, next)?
            {
                continue;
            }
            let list = lists.entry((column, lexicon.before(lexeme, cursor, last)?)).or_default();
            if pending.is_empty() {
                list.extend_from_slice(run);
                continue;
            }
            for &suffix in run {
                let mut chars = suffix.chars(Utf8::default(), text);
                list.extend(guarded(lexicon, guards.clone(), &mut chars)?.of(suffix));
            }
        }
        let group = |((column, before), list): ((_, Before), _)| {
            (column, Group::new(Suffixes::new(list), Utf8::default(), before))
        };
        let mut groups = Vec::from_iter(lists.into_iter().map(group));
        if let Some((End { cursor, last, column }, group)) = self.shared {
            let group = Group { before: lexicon.before(lexeme, cursor, last)?, ..group };
            match lexicon.guards_after(lexeme, cursor) {
                guards if guards.is_empty() => groups.push((column, group)),
                guards => {
                    groups.extend(by_guards(lexicon, &guards, &group, text)?.map(|it| (column, it)))
                }
            }
        }
        groups.retain(|group| group.1.slots != Starts::NONE);
        Ok(groups)
    }
}
