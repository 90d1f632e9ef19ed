//! What a reader tells the solver of the items that must not come again.

use serde_json::Value;
use tokensieve_numbers::{exact_value, rounded};
use tokensieve_schema::{Kind, Node, Term};

use crate::state::Progress;
use crate::{ContainerState, Result, Solver, TooHard};

/// Below this, `max_digits` rises as an array uses up its numbers, so the solver must see them all.
const AMPLE_DIGITS: u32 = 15;
/// Up to this many strings, listing those that are left is quicker than a search in each mask.
const FEW_WORDS: usize = 1024;

impl Solver {
    /// Holds of what equals one of `items`, exactly or once a reader has rounded their numbers.
    /// It recurses as deep as they nest.
    pub fn equal_to_any(&mut self, items: &[Value]) -> Result<Term> {
        let read: Vec<Value> = items.iter().filter_map(as_read).collect();
        let term = self.terms.among(items.iter().chain(&read)).map_err(TooHard::because)?;
        self.charge(16 * items.len())?;
        Ok(term)
    }

    /// What `state` becomes, given that the item just before it satisfies `item`.
    pub fn after_unique_item(
        &mut self,
        state: ContainerState,
        item: Term,
    ) -> Result<ContainerState> {
        let Some((_, progress)) = self.array_at(state).filter(|(layout, _)| layout.unique) else {
            return Ok(state);
        };
        let progress = self.using(progress, item);
        self.state(Progress::Array(progress))
    }

    /// Whether the array at `state` can be finished as well without the value of the item just
    /// before it. Then the reader need not report that item, if it keeps out repeats of it itself.
    pub fn can_spare(
        &mut self,
        state: ContainerState,
        item: impl FnOnce(&mut Self) -> Result<Term>,
    ) -> Result<bool> {
        let Some((layout, at)) = self.array_at(state).filter(|(layout, _)| layout.unique) else {
            return Ok(true);
        };
        if self.options.max_digits.is_some_and(|digits| digits < AMPLE_DIGITS) {
            return Ok(false);
        }
        let (is_uniform, is_early) =
            (at.is_uniform(layout), at.count < layout.min.max(layout.uniform_from));
        let rest = self.opening(layout.rest)?;
        if rest.kinds == Kind::String.into()
            && rest.texts.is_empty()
            && rest.words.len() <= FEW_WORDS
        {
            return Ok(false);
        }
        if is_uniform || is_early {
            return Ok(is_uniform);
        }
        // A shortest completion has only items that change the side condition.
        let item = item(self)?;
        for leaf in self.leaves(at.side)? {
            let changing = match self.terms[leaf] {
                Node::Contains { value, .. } => self.terms.and(&[item, value]),
                Node::Items { value, .. } => self.minus(item, value),
                _ => continue,
            };
            if self.inhabited(changing)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The value with its numbers rounded, if that changes any.
fn as_read(value: &Value) -> Option<Value> {
    let (mut read, mut is_changed) = (value.clone(), false);
    let mut pending = vec![&mut read];
    while let Some(part) = pending.pop() {
        match part {
            Value::Array(items) => pending.extend(items),
            Value::Object(members) => pending.extend(members.values_mut()),
            Value::Number(number) => {
                let text = rounded(number.as_str());
                if exact_value(&text).ok() != exact_value(number.as_str()).ok() {
                    (*number, is_changed) = (text.parse().ok()?, true);
                }
            }
            _ => {}
        }
    }
    is_changed.then_some(read)
}
