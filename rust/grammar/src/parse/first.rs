//! The terminals that a symbol's text may start with.
//!
//! Many rules may each lead to a choice among many terminals. So long lists are shared between
//! symbols, which keeps their cost linear in the grammar.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Parser;
use crate::Result;
use crate::compile::TerminalId;
use crate::lex::{Kind, Starts};
use crate::table::distinct;

/// A list of up to this many terminals is copied instead.
const MOST_COPIED: usize = 256;

/// Sorted lists of terminals, ignored ones included. One terminal may be in several.
#[derive(Clone, Default)]
pub(crate) struct First(SmallVec<[(Arc<[TerminalId]>, Starts); 1]>);

impl First {
    pub fn iter(&self) -> impl Iterator<Item = TerminalId> {
        self.0.iter().flat_map(|list| list.0.iter().copied())
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|list| list.0.len()).sum()
    }

    pub fn contains(&self, terminal: TerminalId) -> bool {
        self.0.iter().any(|list| list.0.binary_search(&terminal).is_ok())
    }

    pub fn starts(&self) -> Starts {
        self.0.iter().map(|list| list.1).collect()
    }
}

impl Parser {
    /// The union of `own`, what may be ignored before those, and `others`.
    pub fn first(&mut self, mut own: Vec<TerminalId>, others: Vec<First>) -> Result<First> {
        for scope in distinct(own.iter().map(|&id| self.network.terminal(id).scope).collect()) {
            let count = own.len();
            for &ignored in &self.network.scopes[scope] {
                let reach = self.network.terminal(ignored).reach.unwrap_or_default();
                let follower =
                    own[..count].iter().position(|&id| self.may_follow(id, scope, reach));
                tokensieve_limits::meter::charge(1 + follower.unwrap_or(count) / 2)?;
                own.extend(follower.map(|_| ignored));
            }
        }
        let mut first = First::default();
        for list in others.into_iter().flat_map(|other| other.0) {
            if list.0.len() <= MOST_COPIED {
                own.extend_from_slice(&list.0);
            } else if !first.0.iter().any(|known| Arc::ptr_eq(&known.0, &list.0)) {
                first.0.push(list);
            }
        }
        self.charge_stored(own.len() + first.0.len())?;
        tokensieve_limits::meter::charge(2 * own.len() * (1 + first.0.len()))?;
        own.retain(|&terminal| !first.contains(terminal));
        if !own.is_empty() {
            let own: Arc<[_]> = distinct(own).into();
            let starts = own.iter().map(|&id| self.lexicon[self.network.lexeme(id)].starts);
            first.0.push((own.clone(), starts.collect()));
        }
        Ok(first)
    }

    /// Returns whether `terminal` may be the next to count after text that `scope` ignores.
    pub fn may_follow(&self, terminal: TerminalId, scope: usize, reach: Starts) -> bool {
        let terminal = self.network.terminal(terminal);
        terminal.scope == scope
            && terminal.reach.is_none()
            && match self.lexicon.kind(terminal.lexeme) {
                Kind::Indent | Kind::Dedent | Kind::Tag(_) => false,
                Kind::Token(_) | Kind::Tokens(_) => true,
                Kind::Text(_) | Kind::Value(_) => self.lexicon[terminal.lexeme].starts.meets(reach),
            }
    }
}
