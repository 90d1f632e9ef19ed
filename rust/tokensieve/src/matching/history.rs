//! A persistent stack, which lets forks share their past.
//!
//! Invariant: there is always a top, and no operation recurses, not even dropping.

use std::sync::Arc;

/// A first value and those pushed since. Cloning is O(1).
pub(crate) struct History<T> {
    first: Arc<T>,
    rest: Option<Arc<Node<T>>>,
    pushes: usize,
}

struct Node<T> {
    value: T,
    below: Option<Arc<Node<T>>>,
}

impl<T> History<T> {
    pub fn new(first: T) -> Self {
        Self { first: Arc::new(first), rest: None, pushes: 0 }
    }

    #[inline]
    pub fn top(&self) -> &T {
        self.rest.as_ref().map_or(&self.first, |node| &node.value)
    }

    /// Returns every value, from the top down to the first.
    pub fn downwards(&self) -> impl Iterator<Item = &T> {
        let nodes = std::iter::successors(self.rest.as_deref(), |node| node.below.as_deref());
        nodes.map(|node| &node.value).chain([&*self.first])
    }

    pub fn pushes(&self) -> usize {
        self.pushes
    }

    #[inline]
    pub fn push(&mut self, value: T) {
        self.rest = Some(Arc::new(Node { value, below: self.rest.take() }));
        self.pushes += 1;
    }

    /// Undoes all but the first `kept` pushes.
    pub fn truncate(&mut self, kept: usize) {
        if kept == 0 {
            (self.rest, self.pushes) = (None, 0);
        }
        while self.pushes > kept {
            self.rest = self.rest.as_ref().and_then(|node| node.below.clone());
            self.pushes -= 1;
        }
    }
}

impl<T> Clone for History<T> {
    fn clone(&self) -> Self {
        Self { first: self.first.clone(), rest: self.rest.clone(), pushes: self.pushes }
    }
}

impl<T> Drop for Node<T> {
    fn drop(&mut self) {
        let mut below = self.below.take();
        while let Some(mut node) = below.and_then(Arc::into_inner) {
            below = node.below.take();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::History;

    #[test]
    fn clones_do_not_see_each_other() {
        let mut history = History::new(0);
        (1..=3).for_each(|value| history.push(value));
        let mut fork = history.clone();
        fork.truncate(1);
        fork.push(7);
        assert_eq!((*history.top(), history.pushes()), (3, 3));
        assert_eq!((*fork.top(), fork.pushes()), (7, 2));
        assert!(fork.downwards().eq(&[7, 1, 0]));
        history.truncate(0);
        assert_eq!((*history.top(), history.pushes()), (0, 0));
    }

    #[test]
    fn a_long_history_drops_on_a_small_stack() {
        let build = || {
            let mut history = History::new(0);
            (0..200_000).for_each(|value| history.push(value));
            history.pushes()
        };
        let thread = std::thread::Builder::new().stack_size(64 << 10).spawn(build).unwrap();
        assert_eq!(thread.join().unwrap(), 200_000);
    }
}
