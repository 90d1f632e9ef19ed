//! Spells the values of one schema in a dialect. The solver says which values those are.
//!
//! Each container is a rule, made when it is first named, so a schema may recur to any depth.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use tokensieve_grammar::Blueprint;
use tokensieve_limits::meter;
use tokensieve_schema::{Kind, Kinds, Term, UNBOUNDED};
use tokensieve_solver::{BareStrings, ContainerState, Key, Record, Solver};

use super::dialect::{FieldDialect, Notation, escaped};
use super::layout::Layout;
use super::writer::{ARRAY, ITEM, JSON, KEY, OBJECT, READING, constant_capture, member_capture};
use super::{python_dialect, strings};
use crate::calls::Result;
use crate::calls::parts::{literal, optional, sequence, union};
use crate::calls::schemas::part_language;
use crate::constraint::formats::Inside;
use crate::{Error, PropertyOrder, SchemaOptions};

/// The operations of making a JSON value's own language.
const JSON_WORK: usize = 500;

/// A keyword that a dialect cannot enforce, and the term that has it.
pub type Unenforced = (&'static str, Term);

/// Where a value stands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    /// Whether it is within a Python literal, whatever the dialect around that.
    is_python: bool,
    /// The containers around it, if their number is limited.
    depth: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Rule {
    /// The arguments themselves.
    Start,
    /// The value with this index, and its frame. As a rule, it is not joined to each of its keys.
    Value(usize),
    /// The members of an object or the items of an array. In Python it has its brackets too.
    Container(Term, Kind, Place),
    /// The rest of an array, after an item.
    Items(ContainerState, Place),
}

pub struct Speller<'a> {
    dialect: &'a FieldDialect,
    options: &'a SchemaOptions,
    pub solver: Solver,
    rules: IndexSet<Rule>,
    /// What follows a key or starts an item, by the key if that matters.
    values: IndexMap<(Term, Place, Option<String>), Option<Blueprint>>,
    json: HashMap<(Term, Kinds, u32), Blueprint>,
    /// What had to be dropped.
    pub unenforced: Vec<Unenforced>,
}

impl<'a> Speller<'a> {
    pub fn new(dialect: &'a FieldDialect, options: &'a SchemaOptions, solver: Solver) -> Self {
        let (values, json, unenforced) = Default::default();
        Self { dialect, options, solver, rules: [Rule::Start].into(), values, json, unenforced }
    }

    /// The objects of `records`, which are those of `term`.
    pub fn arguments(&mut self, term: Term, records: Vec<Record>) -> Result<Blueprint> {
        let place = self.within(Place { is_python: false, depth: 0 });
        self.unenforced.extend(uncounted(&records).map(|keyword| (keyword, term)));
        let (fields, FieldDialect { start, end, .. }) =
            (self.records(records, place)?, self.dialect);
        if fields.is_empty() {
            return Err(Error::refusal("this style can write none of the valid arguments"));
        }
        let whole = self.layout(place).enclosed(start, union(fields)?, end)?;
        self.with_rules(whole.capture(OBJECT))
    }

    /// A value of `term` that stands alone.
    pub fn alone(&mut self, term: Term) -> Result<Blueprint> {
        let value = self.value(term, Place { is_python: false, depth: 0 }, None)?;
        self.with_rules(union(value)?)
    }

    fn with_rules(&mut self, start: Blueprint) -> Result<Blueprint> {
        let mut bodies = vec![start];
        while let Some(&rule) = self.rules.get_index(bodies.len()) {
            meter::charge(64)?;
            bodies.push(match rule {
                Rule::Start => unreachable!("it is the first"),
                Rule::Value(at) => union(self.values[at].clone())?,
                Rule::Container(term, kind, place) => self.container(term, kind, place)?,
                Rule::Items(state, place) => self.items(state, place, false)?,
            });
        }
        Ok(Blueprint::rules(bodies)?)
    }

    fn call(&mut self, rule: Rule) -> Blueprint {
        Blueprint::call(self.rules.insert_full(rule).0)
    }

    fn layout(&self, place: Place) -> Layout<'a> {
        let dialect = if place.is_python { python_dialect() } else { self.dialect };
        Layout { dialect, whitespace: self.options.whitespace }
    }

    /// The place of the values in a container at `place`.
    fn within(&self, place: Place) -> Place {
        Place { depth: self.options.max_depth.map_or(0, |most| most.min(place.depth + 1)), ..place }
    }

    fn container(&mut self, term: Term, kind: Kind, place: Place) -> Result<Blueprint> {
        let (written, inner) = (term, self.within(place));
        let term = self.solver.at_depth(term, kind, place.depth)?;
        let (mut records, mut starts) = (Vec::new(), Vec::new());
        let unenforced = if kind == Kind::Object {
            records = self.solver.inner_records(term)?;
            uncounted(&records)
        } else {
            starts.extend(self.solver.opening(term)?.arrays.iter());
            let mut is_enforced = true;
            for &start in &starts {
                is_enforced &= !self.may_repeat(start) || self.distinct_words(start)?.is_some();
            }
            (!is_enforced).then_some("uniqueItems")
        };
        if unenforced.is_some() && place.is_python {
            return self.json(term, kind.into(), place);
        } else if unenforced.is_some() && self.dialect.writes_whole(kind) {
            return union([]);
        }
        self.unenforced.extend(unenforced.map(|keyword| (keyword, written)));
        let (list, [open, close], name) = if kind == Kind::Object {
            (union(self.records(records, inner)?)?, ["{", "}"], OBJECT)
        } else {
            let arrays = starts.into_iter().map(|start| self.items(start, inner, true));
            (union(arrays.collect::<Result<Vec<_>>>()?)?, ["[", "]"], ARRAY)
        };
        let whole = match place.is_python {
            true => self.layout(place).enclosed(open, list, close)?,
            false => list,
        };
        Ok(whole.capture(name))
    }

    /// The lists of fields of those `records` that can be written.
    fn records(&mut self, records: Vec<Record>, place: Place) -> Result<Vec<Blueprint>> {
        records.into_iter().filter_map(|record| self.record(record, place).transpose()).collect()
    }

    fn record(&mut self, record: Record, place: Place) -> Result<Option<Blueprint>> {
        let layout @ Layout { dialect, .. } = self.layout(place);
        let (mut once, mut others) = (Vec::new(), Vec::new());
        for field in record.fields {
            let spelled = escaped(&field.key, &dialect.key_escapes);
            match self.value(field.value, place, Some(&spelled))? {
                Some(value) => {
                    let value = value.capture(&member_capture(&field.key));
                    once.push((
                        sequence([named_key(dialect, &spelled), value])?,
                        field.is_required,
                    ));
                }
                None if field.is_required => return Ok(None),
                None => {}
            }
        }
        for (keys, term) in record.others.into_iter().filter(|_| !dialect.repeats_keys()) {
            let Some(value) = self.value(term, place, Some(""))? else { continue };
            let key = match dialect.quoted_keys {
                true => strings::quoted_keys(&keys, KEY)?,
                false => strings::bare_keys(dialect, keys)?.capture(KEY),
            };
            others.push(sequence([key, value])?);
        }
        let others = (!others.is_empty()).then(|| union(others)).transpose()?;
        let is_ordered = dialect.ordered || self.options.property_order != PropertyOrder::Any;
        let (min, max) = record.counts.into_inner();
        let counts = (min, (max != UNBOUNDED).then_some(max));
        list(layout, &dialect.before_key, once, others, is_ordered, counts).map(Some)
    }

    /// The rest of an array from `state`.
    fn items(&mut self, state: ContainerState, place: Place, is_first: bool) -> Result<Blueprint> {
        let layout @ Layout { dialect, .. } = self.layout(place);
        let key = dialect.item_key.as_ref().map(|key| escaped(key, &dialect.key_escapes));
        let opening = if key.is_some() { &dialect.before_key } else { &dialect.before_item };
        let name = key.as_ref().map_or_else(|| literal(""), |key| named_key(dialect, key));
        let item = |value: Blueprint| sequence([name.clone(), value.capture(ITEM)]);
        let separator = layout.separator(opening)?;
        let before = if is_first { layout.opening(opening)? } else { separator.clone() };

        let Some((term, min, max)) = self.solver.further_items(state) else {
            let mut ways = Vec::from_iter(self.solver.closable(state).then(|| literal("")));
            for branch in self.solver.branches(state, Key::default())?.to_vec() {
                if let Some(value) = self.value(branch.value, place, key.as_deref())? {
                    let rest = self.call(Rule::Items(branch.next, place));
                    ways.push(sequence([before.clone(), item(value)?, rest])?);
                }
            }
            return union(ways);
        };
        if is_first && let Some(words) = self.distinct_words(state)? {
            let mut once = Vec::new();
            for word in words {
                let term = self.solver.equal_to_any(&[word.into()])?;
                once.extend(self.value(term, place, key.as_deref())?.map(item).transpose()?);
            }
            let once = once.into_iter().map(|item| (item, false)).collect();
            return list(layout, opening, once, None, false, (min, max));
        }
        let some = match self.value(term, place, key.as_deref())?.filter(|_| max != Some(0)) {
            Some(value) => {
                sequence([before, item(value)?.repeat(min.max(1), max, Some(separator))?])
            }
            None => union([]),
        };
        if min == 0 { optional(some?) } else { some }
    }

    /// Returns whether an array's items must be unique, and there may be two.
    fn may_repeat(&self, start: ContainerState) -> bool {
        let most = self.solver.further_items(start).and_then(|items| items.2);
        self.solver.is_unique(start) && most.is_none_or(|most| most > 1)
    }

    /// The strings of which an array is any selection, if it is such a one.
    fn distinct_words(&mut self, start: ContainerState) -> Result<Option<Vec<String>>> {
        let items = self.solver.further_items(start).filter(|_| self.may_repeat(start));
        let Some((term, ..=1, _)) = items else { return Ok(None) };
        let has_only_strings = self.solver.opening(term)?.kinds == Kind::String.into();
        Ok(match self.solver.bare_strings(term)? {
            BareStrings::Listed(words) if has_only_strings => Some(words),
            _ => None,
        })
    }

    /// What follows `key`, or else the start of an item, unless `term` has no value to write.
    fn value(&mut self, term: Term, place: Place, key: Option<&str>) -> Result<Option<Blueprint>> {
        let key = key.map(|key| if self.layout(place).dialect.repeats_keys() { key } else { "" });
        let memo = (term, place, key.map(Into::into));
        let at = match self.values.get_index_of(&memo) {
            Some(known) => known,
            None => {
                let value = self.forms(term, place, key)?;
                self.values.insert_full(memo, value).0
            }
        };
        Ok(self.values[at].is_some().then(|| self.call(Rule::Value(at))))
    }

    fn forms(&mut self, term: Term, place: Place, key: Option<&str>) -> Result<Option<Blueprint>> {
        let layout @ Layout { dialect, .. } = self.layout(place);
        // Text that could also be another value is read as that, so it comes last.
        let (mut values, mut texts) = (Vec::new(), Vec::new());
        for (index, form) in dialect.forms.iter().enumerate() {
            let term =
                if form.has_only_integers() { self.solver.only_integers(term) } else { term };
            let (written, allowed) = (dialect.kinds(form), self.solver.opening(term)?.kinds);
            let kinds = Kind::ALL.into_iter();
            let kinds: Vec<_> =
                kinds.filter(|&it| written.contains(it) && allowed.contains(it)).collect();
            if kinds.is_empty() {
                continue;
            } else if form.notation == Notation::Text {
                texts.extend(strings::bare(layout, index, key, &self.solver.bare_strings(term)?)?);
                for guest in self.guests(term)?.iter().filter(|_| form.escapes.is_empty()) {
                    texts.push(strings::bare_text(layout, index, key, guest)?);
                }
                continue;
            }
            let value = self.literal(term, kinds, form.notation, place)?;
            let has_head = key.is_some() || !form.before.is_empty();
            values.push(layout.framed(layout.frame(form, key)?, value, has_head)?);
        }
        values.append(&mut texts);
        Ok(match values.len() {
            0 | 1 => values.pop(),
            _ => Some(union(values.iter().map(|value| value.capture(READING)))?),
        })
    }

    /// The texts of those formats of `term` that its bare strings leave out.
    pub fn guests(&mut self, term: Term) -> Result<Vec<Blueprint>> {
        let contents = self.solver.guests_of(term)?;
        Ok(contents.iter().map(|content| Inside::of(content).constraint.blueprint()).collect())
    }

    /// The values of `term` that are of `kinds`, each of which it has.
    fn literal(
        &mut self,
        term: Term,
        kinds: Vec<Kind>,
        notation: Notation,
        place: Place,
    ) -> Result<Blueprint> {
        let (is_python, mut ways, mut in_json) =
            (notation == Notation::Python, vec![], Kinds::NONE);
        for kind in kinds {
            let spellings = match kind {
                Kind::Null => ["null", "None"],
                Kind::True => ["true", "True"],
                Kind::False => ["false", "False"],
                Kind::Array | Kind::Object if notation != Notation::Json => {
                    ways.push(self.call(Rule::Container(term, kind, Place { is_python, ..place })));
                    continue;
                }
                Kind::String if is_python => {
                    let strings = self.solver.bare_strings(term)?;
                    let has_guests = !self.solver.guests_of(term)?.is_empty();
                    ways.push(strings::python(&strings, '\'')?);
                    match strings {
                        BareStrings::Some(_) => in_json = in_json.with(kind),
                        _ if has_guests => in_json = in_json.with(kind),
                        _ => ways.push(strings::python(&strings, '"')?),
                    }
                    continue;
                }
                _ => {
                    in_json = in_json.with(kind);
                    continue;
                }
            };
            let allowed = spellings[..1 + usize::from(is_python)].iter().map(|it| literal(it));
            ways.push(union(allowed)?.capture(&constant_capture(spellings[0])));
        }
        if in_json != Kinds::NONE {
            // A number is the same at any depth, and whatever else its term allows.
            let (term, place) = match in_json == Kind::Number.into() {
                true => (self.solver.of_numbers(term)?, Place { depth: 0, ..place }),
                false => (term, place),
            };
            ways.push(self.json(term, in_json, place)?);
        }
        union(ways)
    }

    fn json(&mut self, term: Term, kinds: Kinds, place: Place) -> Result<Blueprint> {
        if let Some(known) = self.json.get(&(term, kinds, place.depth)) {
            return Ok(known.clone());
        }
        meter::charge(JSON_WORK)?;
        let max_depth = self.options.max_depth.map(|most| (most - place.depth).max(1));
        let language = part_language(self.solver.part(term, kinds)?, self.options, max_depth)?;
        let value = Blueprint::json(language).capture(JSON);
        Ok(self.json.entry((term, kinds, place.depth)).or_insert(value).clone())
    }
}

pub fn named_key(dialect: &FieldDialect, spelled: &str) -> Blueprint {
    if dialect.quoted_keys { strings::python_literals(spelled) } else { literal(spelled) }
}

/// Members that each start with `opening`. Of a least count, only the first is enforced.
fn list(
    layout: Layout,
    opening: &str,
    once: Vec<(Blueprint, bool)>,
    repeated: Option<Blueprint>,
    is_ordered: bool,
    (min, max): (u32, Option<u32>),
) -> Result<Blueprint> {
    let may_be_empty = min == 0 && !once.iter().any(|member| member.1);
    let is_parted = !(layout.dialect.separator.is_empty() && opening.trim().is_empty());
    let separator = is_parted.then(|| layout.separator(opening)).transpose()?;
    let members = Blueprint::members(once, repeated, separator, is_ordered, max)?;
    let some = sequence([layout.opening(opening)?, members])?;
    if may_be_empty { optional(some) } else { Ok(some) }
}

/// `minProperties`, if some record needs more members than a list can be made to have.
fn uncounted(records: &[Record]) -> Option<&'static str> {
    let is_short = |record: &Record| {
        let required = record.fields.iter().filter(|field| field.is_required).count();
        *record.counts.start() as usize > required.max(1)
    };
    records.iter().any(is_short).then_some("minProperties")
}
