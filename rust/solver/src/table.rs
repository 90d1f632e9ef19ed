//! A table with a slot for every term, which grows with the store.

use tokensieve_schema::Term;

pub(crate) struct PerTerm<T>(Vec<Option<T>>);

impl<T> Default for PerTerm<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> PerTerm<T> {
    pub fn get(&self, term: Term) -> Option<&T> {
        self.0.get(term.index())?.as_ref()
    }

    pub fn slot(&mut self, term: Term) -> &mut Option<T> {
        if term.index() >= self.0.len() {
            self.0.resize_with((term.index() + 1).next_power_of_two().max(64), || None);
        }
        &mut self.0[term.index()]
    }
}
