//! Free text, as a regular expression.

use tokensieve_automata::Expression;

/// Any text, up to a delimiter.
#[derive(Clone, Debug, Default)]
pub struct FreeText {
    /// The text ends with the first of these to occur. With none, it may end anywhere.
    pub until: Vec<String>,
    /// These do not occur before it ends.
    pub excluding: Vec<String>,
    /// After this many tokens it ends as fast as it can.
    pub max_tokens: Option<u32>,
}

impl FreeText {
    /// Its texts, with delimiters written as text.
    pub(crate) fn expression(&self) -> Expression {
        if self.until.is_empty() {
            return self.before_stop();
        }
        let overrun =
            vec![ending_with(self.stops()), Expression::any_char(), Expression::anything()];
        let ended = ending_with(self.until.iter().map(String::as_str));
        Expression::intersection(vec![ended, Expression::sequence(overrun).complement()])
    }

    /// The texts that hold no delimiter and nothing excluded.
    fn before_stop(&self) -> Expression {
        if self.stops().next().is_none() {
            return Expression::anything();
        }
        Expression::sequence(vec![ending_with(self.stops()), Expression::anything()]).complement()
    }

    /// The texts that `delimiter` may end: no stop occurs in one, or runs from it into `delimiter`.
    /// There are none if a stop occurs within `delimiter`, before its end.
    pub(crate) fn before(&self, delimiter: &str) -> Option<Expression> {
        let early = &delimiter[..delimiter.char_indices().next_back()?.0];
        if self.stops().any(|stop| early.contains(stop)) {
            return None;
        }
        let splits =
            self.stops().flat_map(|stop| stop.char_indices().map(|at| stop.split_at(at.0)));
        let heads: Vec<_> = splits.filter(|split| early.starts_with(split.1)).collect();
        if heads.is_empty() {
            return Some(self.before_stop());
        }
        let overlapping = ending_with(heads.into_iter().map(|split| split.0));
        Some(Expression::intersection(vec![self.before_stop(), overlapping.complement()]))
    }

    pub(crate) fn stops(&self) -> impl Iterator<Item = &str> {
        self.until.iter().chain(&self.excluding).map(String::as_str)
    }
}

fn ending_with<'a>(texts: impl Iterator<Item = &'a str>) -> Expression {
    let endings = Expression::choice(texts.map(Expression::literal).collect());
    Expression::sequence(vec![Expression::anything(), endings])
}
