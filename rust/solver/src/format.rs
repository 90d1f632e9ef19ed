//! Strings of formats that no automaton describes, such as grammars.
//!
//! A *guest* reads the strings of one such format. It knows only whether a text can be completed,
//! and so cannot be intersected, complemented or counted. Invariant: a guest's text stands for all
//! the strings of its format. Where a term would leave some of them out, the format is refused.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use tokensieve_automata::{Dfa, Pattern};
use tokensieve_limits::{deep, meter};
use tokensieve_schema::{Content, Format, Kind, Node, Term, UNBOUNDED, Word};

use crate::state::Progress;
use crate::{ContainerState, Key, List, Result, Solver, Text, TextId, TooHard};

/// The search for a use of a format that would be refused ends after this much work.
const CHECK_WORK: usize = 4_000_000;

const NEGATED: &str = "where a string may have to fail it, as under `not`, `if` or `oneOf`";
const PAIRED: &str = "together with another such format";
const NARROWED: &str = "together with a `pattern`, another `format` or a length";
const DISTINCT: &str = "where strings must differ from others, as under `uniqueItems`";
const IN_KEY: &str = "on the keys of an object";

/// Reads the strings of a format, as far as they can be written.
pub trait Guest: Any + Send {
    fn matches(&mut self, text: &str) -> Result<bool>;

    /// The string that a completion writes.
    fn shortest(&mut self) -> Result<String>;

    /// Bytes held, roughly.
    fn memory(&self) -> usize;

    /// Whether it has grown so much that new texts should get another.
    fn is_outgrown(&self) -> bool;
}

/// A [`Guest`] in the solver.
#[derive(Clone, Copy, Debug)]
pub struct GuestId(usize);

/// A format's content, and its guest unless it has no strings.
type Hosted = (Arc<Content>, Option<Box<dyn Guest>>);

#[derive(Default)]
pub(crate) struct Store {
    guests: Vec<Hosted>,
    refused: Option<(Arc<Format>, &'static str)>,
    /// Terms that lead to no format.
    plain: FxHashSet<Term>,
}

impl Store {
    fn id(&self, format: &Format) -> Option<GuestId> {
        meter::spend(self.guests.len() / 8);
        self.guests.iter().position(|(it, _)| Arc::ptr_eq(it, &format.content)).map(GuestId)
    }

    fn guest(&mut self, format: &Format) -> Option<(GuestId, &mut dyn Guest)> {
        let id = self.id(format)?;
        Some((id, self.guests[id.0].1.as_deref_mut()?))
    }

    pub fn matches(&mut self, format: &Format, text: &str) -> Result<bool> {
        self.guest(format).map_or(Ok(false), |(_, guest)| guest.matches(text))
    }

    pub fn all(&self) -> impl Iterator<Item = &dyn Guest> {
        self.guests.iter().filter_map(|(_, guest)| guest.as_deref())
    }

    fn refuse(&mut self, format: &Arc<Format>, place: &'static str) -> TooHard {
        self.refused = Some((format.clone(), place));
        TooHard::because(format!("a format that is not a small automaton cannot stand {place}"))
    }
}

/// The strings of `rest` that have some formats, and lack others.
#[derive(Clone)]
struct Case {
    formats: Vec<(Arc<Format>, bool)>,
    rest: Term,
}

impl Solver {
    /// Gives each format the guest that `make` has for it. This comes before any question.
    pub fn admit_guests(
        &mut self,
        mut make: impl FnMut(&Content) -> Result<Option<Box<dyn Guest>>>,
    ) -> Result<()> {
        for node in self.terms.nodes().take_while(|_| self.terms.has_formats()) {
            if let Node::Format(format) = node
                && self.formats.id(format).is_none()
            {
                self.formats.guests.push((format.content.clone(), make(&format.content)?));
            }
        }
        Ok(())
    }

    pub fn guest(&mut self, GuestId(at): GuestId) -> &mut dyn Guest {
        self.formats.guests[at].1.as_deref_mut().expect("only a guest has a text")
    }

    pub fn content(&self, GuestId(at): GuestId) -> &Arc<Content> {
        &self.formats.guests[at].0
    }

    pub fn has_outgrown_guest(&self) -> bool {
        self.formats.all().any(Guest::is_outgrown)
    }

    /// The formats, of any kind, that the caller defined and that `term` asks of a string.
    pub fn contents(&mut self, term: Term) -> Result<Vec<Arc<Content>>> {
        let restricted = self.restrict(term, Kind::String)?;
        let leaves = self.leaves(restricted)?;
        self.charge(leaves.len() * self.terms.sources.len() / 8)?;
        let content = |leaf: Term| match &self.terms[leaf] {
            Node::Format(format) => Some(format.content.clone()),
            _ => self.terms.sources.iter().find(|it| it.automaton == leaf)?.content.clone(),
        };
        Ok(leaves.into_iter().filter_map(content).collect())
    }

    /// Fails if a term about keys has a format.
    pub(crate) fn check_keys(&mut self, keys: Term) -> Result<()> {
        self.first_format(keys)?.map_or(Ok(()), |format| Err(self.formats.refuse(&format, IN_KEY)))
    }

    fn first_format(&mut self, restricted: Term) -> Result<Option<Arc<Format>>> {
        if !self.terms.has_formats() {
            return Ok(None);
        }
        Ok(self.leaves(restricted)?.into_iter().find_map(|leaf| match &self.terms[leaf] {
            Node::Format(format) => Some(format.clone()),
            _ => None,
        }))
    }

    /// The texts of a term restricted to strings, apart from the words that it lists, of which it
    /// rejects those in `except`.
    pub(crate) fn texts_of(&mut self, restricted: Term, except: &[Word]) -> Result<Vec<TextId>> {
        let mut texts = Vec::new();
        for Case { formats, rest } in self.cases_of(restricted, true)? {
            let languages = self.languages(rest)?;
            if formats.is_empty() {
                for language in languages {
                    texts.extend(self.text_of(language, except)?);
                }
            } else if !languages.is_empty() {
                texts.extend(self.guest_text(&formats, &languages, except)?);
            }
        }
        Ok(texts)
    }

    /// Cases whose union is where `term` has the value `holds`.
    fn cases_of(&mut self, term: Term, holds: bool) -> Result<Vec<Case>> {
        if self.first_format(term)?.is_none() {
            let rest = if holds { term } else { self.terms.not(term) };
            return Ok(vec![Case { formats: Vec::new(), rest }]);
        }
        let (operands, is_all) = match self.terms[term].clone() {
            Node::Format(format) => {
                return Ok(vec![Case { formats: vec![(format, holds)], rest: Term::TRUE }]);
            }
            Node::Not(inner) => return self.cases_of(inner, !holds),
            Node::And(operands) => (operands, holds),
            Node::Or(operands) => (operands, !holds),
            Node::One(operands) => (Arc::from([self.halve(&operands)]), true),
            _ => unreachable!("a term about strings has no other connective"),
        };
        let mut all = Vec::from_iter(is_all.then(|| Case { formats: vec![], rest: Term::TRUE }));
        for &operand in operands.iter() {
            let mut cases = deep(|| self.cases_of(operand, holds))?;
            if !is_all {
                all.append(&mut cases);
                continue;
            }
            for first in std::mem::take(&mut all) {
                for second in &cases {
                    all.extend(self.both(&first, second)?);
                }
            }
        }
        Ok(all)
    }

    fn both(&mut self, first: &Case, second: &Case) -> Result<Option<Case>> {
        self.charge(8 + first.formats.len() * (1 + second.formats.len()))?;
        let mut formats = first.formats.clone();
        for (format, holds) in &second.formats {
            match formats.iter().find(|known| known.0.is_like(format)) {
                Some(known) if known.1 == *holds => {}
                Some(_) => return Ok(None),
                None => formats.push((format.clone(), *holds)),
            }
        }
        Ok(Some(Case { formats, rest: self.terms.and(&[first.rest, second.rest]) }))
    }

    /// The text of a case with `formats`, whose rest has `languages`.
    fn guest_text(
        &mut self,
        formats: &[(Arc<Format>, bool)],
        languages: &[Pattern],
        except: &[Word],
    ) -> Result<Option<TextId>> {
        let store = &mut self.formats;
        let format = match (formats.iter().find(|it| !it.1), formats) {
            (Some((format, _)), _) => return Err(store.refuse(format, NEGATED)),
            (None, [(format, _)]) => format,
            _ => return Err(store.refuse(&formats[0].0, PAIRED)),
        };
        let least = u32::from(!store.matches(format, "")?);
        let is_idle = |it: &Pattern| it.dfa.accepts_all() && it.min <= least && it.max == UNBOUNDED;
        if !languages.iter().any(is_idle) {
            return Err(store.refuse(format, NARROWED));
        }
        for &word in except {
            if store.matches(format, self.terms.words.text(word))? {
                return Err(store.refuse(format, DISTINCT));
            }
        }
        let Some((id, guest)) = store.guest(format) else { return Ok(None) };
        let (guest, dfa) = (Some((id, guest.shortest()?.into())), Dfa::any());
        let start = dfa.start().expect("it has every text");
        let (min, max, except) = (0, UNBOUNDED, List::default());
        let text = Text { dfa, start, min, max, except, free: false, endless: false, guest };
        Ok(Some(self.add_text(text)))
    }

    /// Looks for a format that a value of `root` would meet where it is refused, and says where
    /// that is. One that lies too far in is left to the step that meets it, which then fails.
    pub fn refused_format(&mut self, root: Term) -> Option<(Arc<Format>, &'static str)> {
        _ = meter::rationed(CHECK_WORK, || self.visit_formats(root));
        self.formats.refused.take()
    }

    fn visit_formats(&mut self, root: Term) -> Result<()> {
        let (mut terms, mut states) = (vec![root], VecDeque::<ContainerState>::new());
        let (mut known_terms, mut known_states) = (FxHashSet::default(), FxHashSet::default());
        loop {
            self.charge(4)?;
            if let Some(term) = terms.pop() {
                if known_terms.insert(term) && self.format_below(term)?.is_some() {
                    let opening = self.opening(term)?;
                    states.extend(opening.objects.iter().chain(&opening.arrays));
                }
                continue;
            }
            let Some(state) = states.pop_front() else { return Ok(()) };
            if !known_states.insert(state) {
                continue;
            }
            // In a plain container each value has one term, whatever comes before it.
            let (values, keys) = match self.progress(state).clone() {
                Progress::Object(at) if self.is_plain_object(&at) => (self.member_terms(&at), None),
                Progress::Array(at) if self.is_plain_array(at) => (self.item_terms(at), None),
                Progress::Array(at) => (self.item_terms(at), Some(vec![Key::default()])),
                Progress::Object(_) => {
                    let keys = self.keys(state)?.clone();
                    let names = self.entries(keys.names).iter().map(|entry| entry.key);
                    (Vec::new(), Some(names.chain(keys.others.iter().map(|it| it.0)).collect()))
                }
            };
            terms.extend(values);
            for key in keys.into_iter().flatten() {
                for branch in self.branches(state, key)? {
                    terms.push(branch.value);
                    states.push_back(branch.next);
                }
            }
            for &item in if self.is_unique(state) { &terms[..] } else { &[] } {
                if let Some(format) = self.format_below(item)? {
                    return Err(self.formats.refuse(&format, DISTINCT));
                }
            }
        }
    }

    /// A format that `term` asks of its value, or of a key or a value within that.
    fn format_below(&mut self, term: Term) -> Result<Option<Arc<Format>>> {
        let (mut pending, mut seen) = (vec![term], FxHashSet::default());
        while let Some(term) = pending.pop() {
            self.charge(2)?;
            match &self.terms[term] {
                _ if self.formats.plain.contains(&term) || !seen.insert(term) => {}
                Node::Format(format) => return Ok(Some(format.clone())),
                Node::Ref(slot) => pending.push(self.terms.definition(*slot)),
                Node::And(all) | Node::Or(all) | Node::One(all) => pending.extend_from_slice(all),
                Node::Members { keys, value, .. } => pending.extend([*keys, *value]),
                Node::Not(value)
                | Node::Aside(value)
                | Node::Member(_, value)
                | Node::Item(_, value)
                | Node::Items { value, .. }
                | Node::Contains { value, .. } => pending.push(*value),
                _ => {}
            }
        }
        self.formats.plain.extend(seen);
        Ok(None)
    }
}
