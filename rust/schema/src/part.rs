//! One term of a schema as a schema of its own, whose cost does not depend on the rest.

use rustc_hash::FxHashMap;
use tokensieve_limits::{Exceeded, deep, meter};

use crate::term::{Node, Term, Terms, WrittenPattern};
use crate::{Schema, Word};

impl Terms {
    /// The schema with this [`Schema::root`] and [`Schema::stated_root`], and only what they reach.
    pub fn part(&self, root: Term, stated_root: Term) -> Result<Schema, Exceeded> {
        let (to, copies, undefined) = Default::default();
        let mut copier = Copier { from: self, to, copies, undefined };
        let (root, stated_root) = (copier.copy(root)?, copier.copy(stated_root)?);
        while let Some((reference, meaning)) = copier.undefined.pop() {
            let meaning = copier.copy(meaning)?;
            copier.to.define(reference, meaning);
        }
        meter::charge(self.sources.len())?;
        for source in &self.sources {
            if let Some(&automaton) = copier.copies.get(&source.automaton) {
                let length = copier.copy(source.length)?;
                copier.to.sources.push(WrittenPattern { automaton, length, ..source.clone() });
            }
        }
        Ok(Schema::of_terms(copier.to, root, stated_root))
    }
}

struct Copier<'a> {
    from: &'a Terms,
    to: Terms,
    copies: FxHashMap<Term, Term>,
    /// Each new reference, with its meaning among the old terms.
    undefined: Vec<(Term, Term)>,
}

impl Copier<'_> {
    fn copy(&mut self, term: Term) -> Result<Term, Exceeded> {
        meter::charge(4)?;
        if let Some(&known) = self.copies.get(&term) {
            return Ok(known);
        }
        let copy = if let Node::Ref(slot) = self.from[term] {
            let reference = self.to.declare();
            self.undefined.push((reference, self.from.definition(slot)));
            reference
        } else {
            let node = deep(|| self.copy_operands(self.from[term].clone()))?;
            self.to.add(node)
        };
        self.copies.insert(term, copy);
        Ok(copy)
    }

    fn copy_operands(&mut self, mut node: Node) -> Result<Node, Exceeded> {
        let text = |&word: &Word| self.from.words.text(word);
        match &mut node {
            Node::Has(key) | Node::Member(key, _) => *key = self.to.words.intern(text(key)),
            Node::Words(all) | Node::Members { except: all, .. } => {
                *all = self.to.word_set(all.iter().map(text));
            }
            _ => {}
        }
        match &mut node {
            Node::And(all) | Node::Or(all) | Node::One(all) => {
                *all = all.iter().map(|&operand| self.copy(operand)).collect::<Result<_, _>>()?;
            }
            Node::Members { keys, value, .. } => {
                (*keys, *value) = (self.copy(*keys)?, self.copy(*value)?);
            }
            Node::Not(value)
            | Node::Aside(value)
            | Node::Stated(value)
            | Node::Member(_, value)
            | Node::Item(_, value)
            | Node::Items { value, .. }
            | Node::Contains { value, .. } => *value = self.copy(*value)?,
            _ => {}
        }
        Ok(node)
    }
}
