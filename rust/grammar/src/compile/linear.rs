//! Turns recursion at either end of a rule into a loop, by Arden's rule.

use tokensieve_cfg::{Expr, RuleId};
use tokensieve_limits::meter;

use super::visit;

/// An expression as `step · rule | rest`, or its mirror image. Either part may be absent.
struct Linear {
    step: Option<Expr>,
    rest: Option<Expr>,
}

/// A body for `rule` that neither starts nor ends by calling it, if `body` does and can finish.
pub(crate) fn solve(body: &Expr, rule: RuleId) -> Option<Expr> {
    let mut solved = None;
    for is_left in [false, true] {
        let split = split(solved.as_ref().unwrap_or(body), rule, is_left);
        if let Linear { step: Some(step), rest: Some(rest) } = split {
            solved = Some(joined(vec![step.repeat(0, None)], rest, is_left));
        }
    }
    solved
}

/// `inner`, then `edge` at the chosen end.
fn joined(mut inner: Vec<Expr>, edge: Expr, is_left: bool) -> Expr {
    inner.insert(if is_left { 0 } else { inner.len() }, edge);
    Expr::Sequence(inner)
}

fn split(expr: &Expr, rule: RuleId, is_left: bool) -> Linear {
    let empty = || Expr::Sequence(Vec::new());
    let found = tokensieve_limits::deep(|| match expr {
        Expr::Rule(called) if *called == rule => Some(Linear { step: Some(empty()), rest: None }),
        Expr::Sequence(parts) => {
            let (edge, inner) = if is_left { parts.split_first() } else { parts.split_last() }?;
            let Linear { step, rest } = split(edge, rule, is_left);
            inner
                .iter()
                .filter(|_| step.is_some())
                .for_each(|part| visit(part, |_| meter::spend(24)));
            let with = |edge| joined(inner.to_vec(), edge, is_left);
            Some(Linear { step: Some(with(step?)), rest: rest.map(with) })
        }
        Expr::Choice(parts) => {
            let (mut steps, mut rests) = (Vec::new(), Vec::new());
            for Linear { step, rest } in parts.iter().map(|part| split(part, rule, is_left)) {
                steps.extend(step);
                rests.extend(rest);
            }
            let any = |parts: Vec<_>| (!parts.is_empty()).then_some(Expr::Choice(parts));
            Some(Linear { step: Some(any(steps)?), rest: any(rests) })
        }
        Expr::Repeat { item, min: 0, max: Some(1) } => {
            let Linear { step, rest } = split(item, rule, is_left);
            let rest = rest.map_or_else(empty, |rest| rest.repeat(0, Some(1)));
            Some(Linear { step: Some(step?), rest: Some(rest) })
        }
        _ => None,
    });
    found.unwrap_or_else(|| Linear { step: None, rest: Some(expr.clone()) })
}
