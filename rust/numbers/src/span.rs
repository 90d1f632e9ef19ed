//! Sets of positive numbers as sorted intervals, each with a rule on divisibility.
//!
//! Invariant: the spans of a list are sorted and disjoint, every lattice of a span has a member
//! in it, and a span of one point is dense.

use std::sync::Arc;

use tokensieve_limits::meter;

use crate::decimal::{Cut, Decimal, ENDLESS};
use crate::error::Result;
use crate::lattice::Rule;

/// The operations that stand for the memory of one span.
const SPAN_WORK: usize = size_of::<Span>() / 4;

/// The numbers between two cuts that obey a rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub start: Cut,
    pub end: Cut,
    pub rule: Rule,
}

impl Span {
    pub fn point(value: Decimal) -> Self {
        Self { start: Cut::before(value.clone()), end: Cut::after(value), rule: Rule::DENSE }
    }

    pub fn is_point(&self) -> bool {
        self.start.value == self.end.value
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Spans(Arc<[Span]>);

impl std::ops::Deref for Spans {
    type Target = [Span];

    fn deref(&self) -> &[Span] {
        &self.0
    }
}

impl Spans {
    pub fn between(start: Cut, end: Cut) -> Self {
        if start < end {
            Self([Span { start, end, rule: Rule::DENSE }].into())
        } else {
            Self::default()
        }
    }

    pub fn everywhere(rule: Rule) -> Self {
        Self([Span { start: Cut::START, end: Cut::END, rule }].into())
    }

    pub fn points(mut values: Vec<Decimal>) -> Self {
        meter::spend(SPAN_WORK * values.len());
        values.sort_unstable();
        values.dedup();
        Self(values.into_iter().map(Span::point).collect())
    }

    /// The members of sorted, disjoint `pieces`, any of which may have none.
    pub fn of(pieces: impl IntoIterator<Item = Span>) -> Self {
        let mut spans = Vec::new();
        for Span { start, end, rule } in pieces.into_iter().filter(|it| it.start < it.end) {
            push(&mut spans, &start, &end, rule);
        }
        Self(spans.into())
    }

    pub fn is_everything(&self) -> bool {
        matches!(&**self, [all] if all.start == Cut::START && all.end == Cut::END && all.rule.is_dense())
    }

    pub fn contains_value(&self, value: &Decimal) -> bool {
        self.get(self.partition_point(|span| span.end.precedes(value))).is_some_and(|span| {
            span.start.precedes(value) && span.rule.lattices().iter().any(|l| l.contains(value))
        })
    }

    pub fn intersect(&self, other: &Self) -> Result<Self> {
        if self.is_empty() || other.is_everything() {
            return Ok(self.clone());
        }
        if other.is_empty() || self.is_everything() {
            return Ok(other.clone());
        }
        self.combine(other, |ours, theirs| match (ours, theirs) {
            (Some(ours), Some(theirs)) => ours.intersect(theirs),
            _ => Ok(None),
        })
    }

    pub fn union(&self, other: &Self) -> Result<Self> {
        if self.is_empty() || other.is_empty() {
            return Ok(if self.is_empty() { other } else { self }.clone());
        }
        self.combine(other, |ours, theirs| match (ours, theirs) {
            (Some(ours), Some(theirs)) => ours.union(theirs),
            _ => Ok(ours.or(theirs).cloned()),
        })
    }

    pub fn complement(&self) -> Result<Self> {
        self.combine(&Self::default(), |rule, _| {
            rule.map_or(Ok(Some(Rule::DENSE)), Rule::complement)
        })
    }

    /// Leaves out the intervals where `other` has every number.
    pub fn outside_dense(&self, other: &Self) -> Result<Self> {
        if self.is_empty() || other.is_empty() {
            return Ok(self.clone());
        }
        self.combine(other, |ours, theirs| {
            Ok(ours.filter(|_| !theirs.is_some_and(Rule::is_dense)).cloned())
        })
    }

    /// The points and lattices that hold only integers if `integral`, and otherwise the rest.
    pub fn part(&self, integral: bool) -> Self {
        meter::spend(SPAN_WORK / 2 * self.len());
        let parts = self.iter().filter_map(|span| {
            let point_grain = if span.is_point() { span.start.value.exponent() } else { -ENDLESS };
            let rule = span.rule.filter(|l| (l.grain().max(point_grain) >= 0) == integral)?;
            Some(Span { start: span.start.clone(), end: span.end.clone(), rule })
        });
        Self(parts.collect())
    }

    /// Sweeps both lists, and gives each stretch the rule that `merge` makes of their rules.
    fn combine(
        &self,
        other: &Self,
        merge: impl Fn(Option<&Rule>, Option<&Rule>) -> Result<Option<Rule>>,
    ) -> Result<Self> {
        let (first, last) = (Cut::START, Cut::END);
        let (mut ours, mut theirs) = (&self[..], &other[..]);
        let mut spans = Vec::new();
        let mut start = &first;
        while *start != last {
            let (our_rule, our_end) = stretch(&mut ours, start, &last);
            let (their_rule, their_end) = stretch(&mut theirs, start, &last);
            let end = our_end.min(their_end);
            if let Some(rule) = merge(our_rule, their_rule)? {
                push(&mut spans, start, end, rule);
            }
            meter::charge(6)?;
            start = end;
        }
        Ok(Self(spans.into()))
    }
}

/// Drops the spans that end by `at`. Returns the rule in force there, and where it next changes.
fn stretch<'a>(spans: &mut &'a [Span], at: &Cut, last: &'a Cut) -> (Option<&'a Rule>, &'a Cut) {
    if spans.first().is_some_and(|span| span.end == *at) {
        *spans = &spans[1..];
    }
    match spans.first() {
        Some(span) if span.start <= *at => (Some(&span.rule), &span.end),
        Some(span) => (None, &span.start),
        None => (None, last),
    }
}

/// Appends an interval, keeping the module's invariant.
fn push(spans: &mut Vec<Span>, start: &Cut, end: &Cut, mut rule: Rule) {
    let continues = |last: &&mut Span, rule: &Rule| last.end == *start && last.rule == *rule;
    if !rule.is_dense() && spans.last_mut().filter(|last| continues(last, &rule)).is_none() {
        let Some(met) = rule.filter(|l| l.first(start, end, -ENDLESS).is_some()) else { return };
        rule = if start.value == end.value { Rule::DENSE } else { met };
    }
    match spans.last_mut().filter(|last| continues(last, &rule)) {
        Some(last) => last.end = end.clone(),
        None => {
            meter::spend(SPAN_WORK);
            spans.push(Span { start: start.clone(), end: end.clone(), rule });
        }
    }
}
