//! Remembers which suffixes of tokens may follow a closing quote.
//!
//! They are the same at every step of one string, and for every unnamed key of one object.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;
use tokensieve_solver::Cost;

use super::{Selection, Walk};
use crate::Result;
use crate::read::{Frame, State, Thread};

const SLOTS: usize = 64;

thread_local! {
    static RECENT: RefCell<Vec<Walked>> = RefCell::new(vec![Walked::default(); SLOTS]);
}

/// With the threads of its frame, all that a walk over suffixes depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct WalkKey {
    /// The address of the trie, which outlives the frames that it is walked for.
    trie: usize,
    /// The serial of the string's frame if that has unnamed keys, and otherwise of its parent.
    anchor: u64,
    flags: [bool; 8],
}

#[derive(Clone, Default)]
struct Walked {
    key: Option<WalkKey>,
    threads: Vec<Thread>,
    /// Of the trie's tokens.
    allowed: Vec<Range<u32>>,
    worst: Cost,
}

impl<'a, const BOUNDS: bool> Walk<'_, 'a, '_, BOUNDS> {
    /// Allows the `suffixes` that the reader takes at `after`, which follows a string of `frame`.
    pub(super) fn follow_quote(
        &mut self,
        suffixes: Selection,
        frame: &Frame,
        is_key: bool,
        after: &State<'a>,
    ) -> Result<()> {
        let Some(parent) = frame.parent.filter(|_| !(BOUNDS && frame.is_long)) else {
            return self.descend(suffixes, suffixes.trie.root(), after);
        };
        let (has_keys, is_unique) = (frame.seen.is_some(), frame.items.is_some());
        let key = WalkKey {
            trie: std::ptr::from_ref(suffixes.trie).addr(),
            anchor: if has_keys { frame.serial() } else { parent.serial() },
            flags: [
                BOUNDS,
                has_keys,
                is_unique,
                is_key,
                after.skips_text,
                frame.records,
                frame.items_matter,
                frame.is_long,
            ],
        };
        let threads = after.frame.threads;
        let slot = FxBuildHasher.hash_one((key, threads.first())) as usize % SLOTS;
        RECENT.with_borrow_mut(|recent| {
            let walked = &mut recent[slot];
            if walked.key != Some(key) || walked.threads != threads {
                walked.key = None;
                walked.allowed.clear();
                self.noted = Some(std::mem::take(&mut walked.allowed));
                let before = std::mem::take(&mut self.worst);
                self.descend(suffixes, suffixes.trie.root(), after)?;
                walked.worst = std::mem::replace(&mut self.worst, before);
                // A walk that ran out of work may have missed numbers.
                tokensieve_limits::meter::charge(0)?;
                walked.allowed = self.noted.take().unwrap_or_default();
                threads.clone_into(&mut walked.threads);
                walked.key = Some(key);
            }
            self.worst = self.worst.or_worse(walked.worst);
            walked.allowed.iter().for_each(|range| self.allow(suffixes, range.clone()));
            Ok(())
        })
    }
}
