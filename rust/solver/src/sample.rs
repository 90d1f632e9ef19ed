//! One value of a term, read off its proof. Unique items are counted by drawing such values.

use serde_json::{Map, Value};
use tokensieve_limits::{deep, meter};
use tokensieve_schema::{Kind, Term};

use crate::inhabit::Proof;
use crate::state::Progress;
use crate::{ContainerState, Result, Solver, TooHard};

impl Solver {
    /// A term that holds of just one of the values of `term`.
    pub(crate) fn singleton(&mut self, term: Term) -> Result<Option<Term>> {
        self.charge(self.conjuncts(term).len() * 8)?;
        if !self.inhabited(term)? {
            return Ok(None);
        }
        let value = self.sample(term)?;
        self.terms.among([&value]).map(Some).map_err(TooHard::because)
    }

    fn sample(&mut self, term: Term) -> Result<Value> {
        self.charge(16)?;
        let value = match self.proof(term)? {
            None => None,
            Some(Proof::Constant(Kind::Null)) => Some(Value::Null),
            Some(Proof::Constant(kind)) => Some(Value::Bool(kind == Kind::True)),
            Some(Proof::Number(numerals)) => {
                let digits = self.numerals(numerals).completion(b"");
                self.charge(0)?;
                digits.and_then(|digits| serde_json::from_slice(&digits).ok())
            }
            Some(Proof::String(restricted)) => self.sample_string(restricted)?.map(Value::String),
            Some(Proof::Container(state)) => Some(deep(|| self.sample_container(state))?),
        };
        value.ok_or_else(|| TooHard::because("the schema's unique items cannot be counted"))
    }

    fn sample_string(&mut self, restricted: Term) -> Result<Option<String>> {
        let strings = self.strings(restricted)?;
        if let Some(entry) = self.entries(strings.words).first() {
            return Ok(Some(self.terms.words.text(entry.word).to_owned()));
        }
        let Some(&text) = strings.texts.first() else { return Ok(None) };
        self.charge(4 * self.text(text).min as usize + 8 * self.text(text).except.len())?;
        Ok(self.strings_of(text).next())
    }

    fn sample_container(&mut self, state: ContainerState) -> Result<Value> {
        let moves = self.completion(state)?;
        let Progress::Object(progress) = self.progress(state).clone() else {
            let (mut items, unique) = (Vec::new(), self.is_unique(state));
            for run in moves {
                for _ in 0..run.times {
                    self.charge(8 + if unique { 8 * items.len() } else { 0 })?;
                    let used = if unique { &items[..] } else { &[] };
                    let used = self.terms.among(used).map_err(TooHard::because)?;
                    let item = self.minus(run.value, used);
                    items.push(self.sample(item)?);
                }
            }
            return Ok(Value::Array(items));
        };
        let mut members = Map::new();
        for run in moves {
            for _ in 0..run.times {
                self.charge(8 * members.len())?;
                let key = match self.key_spelling(&progress, run.key) {
                    Ok(word) => Some(self.terms.words.text(word).to_owned()),
                    Err(texts) => {
                        let shortest = texts.iter().map(|&text| self.text(text).min as usize);
                        meter::charge(8 * (members.len() + 1) * shortest.sum::<usize>())?;
                        let mut keys = texts.iter().flat_map(|&text| self.strings_of(text));
                        keys.find(|key| !members.contains_key(key))
                    }
                };
                let key =
                    key.ok_or_else(|| TooHard::because("an object's keys cannot be counted"))?;
                members.insert(key, self.sample(run.value)?);
            }
        }
        Ok(Value::Object(members))
    }
}
