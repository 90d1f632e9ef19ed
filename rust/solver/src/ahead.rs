//! Lays out long `oneOf`s while compiling. Each branch must rule out all others, which takes more
//! work than a step may do.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use tokensieve_schema::{Kind, Node, Term};

use crate::state::Progress;
use crate::{Key, Result, Solver};

/// From this many containers among its branches on, a `oneOf` is long.
const MANY_RIVALS: usize = 48;

impl Solver {
    /// If the schema has a long `oneOf`, solves the starts of its containers, the outermost first.
    /// It may run out of work, which leaves the rest to the steps.
    pub fn solve_ahead(&mut self, root: Term) -> Result<()> {
        if !self.has_long_one_of()? {
            return Ok(());
        }
        let (mut pending, mut seen) = (VecDeque::from([root]), FxHashSet::default());
        while let Some(term) = pending.pop_front() {
            self.charge(4)?;
            if !seen.insert(term) || !self.may_be_container(term)? {
                continue;
            }
            let opening = self.opening(term)?.clone();
            for &state in opening.objects.iter().chain(&opening.arrays) {
                match self.progress(state).clone() {
                    Progress::Object(progress) => {
                        self.keys(state)?;
                        pending.extend(self.member_terms(&progress));
                    }
                    Progress::Array(progress) => {
                        self.branches(state, Key::default())?;
                        pending.extend(self.item_terms(progress));
                    }
                }
            }
        }
        Ok(())
    }

    fn has_long_one_of(&mut self) -> Result<bool> {
        let long = self.terms.nodes().filter_map(|node| match node {
            Node::One(branches) if branches.len() >= MANY_RIVALS => Some(branches.clone()),
            _ => None,
        });
        for branches in long.collect::<Vec<_>>() {
            let mut containers = Vec::new();
            for &branch in branches.iter() {
                if self.may_be_container(branch)? {
                    containers.push(self.restrict(branch, Kind::Object)?);
                }
            }
            if containers.len() >= MANY_RIVALS && self.discriminator(&containers)?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn may_be_container(&mut self, term: Term) -> Result<bool> {
        Ok(self.restrict(term, Kind::Object)? != Term::FALSE
            || self.restrict(term, Kind::Array)? != Term::FALSE)
    }
}
