//! Names the rules that can never finish.

use rustc_hash::FxHashSet;
use tokensieve_cfg::{Fault, RuleId};

use super::{Builder, Draft, callees};
use crate::Error;

/// Names the deepest rule that keeps `start` from finishing.
pub(super) fn blame(
    draft: &Draft,
    start: RuleId,
    never_finishes: impl Fn(RuleId) -> bool,
) -> Error {
    let (mut culprit, mut seen, mut next) = (None, FxHashSet::from_iter([start]), Some(start));
    while let Some(rule) = next.take().map(|rule| &draft.rules[rule.0 as usize]) {
        culprit = rule.origin.as_ref().or(culprit);
        let mut called = callees(&rule.body).into_iter();
        next = called.find(|&callee| never_finishes(callee) && seen.insert(callee));
    }
    let named = || draft.rules.iter().find_map(|rule| rule.origin.as_ref());
    match culprit.or_else(named) {
        Some((name, span)) => {
            let reason = format!("the rule `{name}` can never finish, so no text matches");
            Error::Empty(Fault::at(reason, span.clone()))
        }
        None => Error::Empty(Fault::unplaced("no text satisfies the constraint")),
    }
}

/// Reports the user's rules of which no copy can finish.
pub(super) fn warnings(
    draft: &Draft,
    builder: &Builder,
    never_finishes: impl Fn(RuleId) -> bool,
) -> Vec<String> {
    let used = || (0..).zip(&draft.rules).filter(|&(id, _)| builder.is_reached(id as usize));
    let finishing = used().filter(|&(id, _)| !never_finishes(RuleId(id)));
    let mut reported: FxHashSet<_> = finishing.map(|(_, rule)| rule.family).collect();
    let stuck = used().filter(|(_, rule)| reported.insert(rule.family));
    let names = stuck.filter_map(|(_, rule)| rule.origin.as_ref());
    names
        .map(|(name, _)| format!("the rule `{name}` can never finish, so it is never used"))
        .collect()
}
