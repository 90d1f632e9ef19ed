//! What an object may have next, and what it lacks, in words.

use tokensieve_schema::{Kind, Term};

use super::Progress;
use crate::describe::{Lack, counted};
use crate::{ContainerState, Result, Solver, state};

impl Solver {
    /// Phrases for the keys that may come next at `state`, the required ones first.
    pub fn describe_keys(&mut self, state: ContainerState, near: &[u8]) -> Result<Vec<String>> {
        let state::Progress::Object(progress) = self.progress(state) else { return Ok(Vec::new()) };
        let layout = self.layout(progress.layout);
        let keys = self.keys(state)?.clone();
        let mut entries = self.entries(keys.names).to_vec();
        entries.sort_unstable_by_key(|entry| entry.key);
        let mut phrases = Vec::new();
        for (is_required, noun) in [(true, "the required property"), (false, "the property")] {
            let alike =
                entries.iter().filter(|e| layout.names[e.key.0 as usize].required == is_required);
            let mut names = self.name_words(alike.map(|entry| entry.word).collect(), near);
            if let Some(first) = names.first_mut() {
                *first = format!("{noun} {first}");
            }
            phrases.extend(names);
        }
        for (key, _) in keys.others {
            let region = &layout.regions[key.0 as usize - layout.names.len()];
            let noun =
                if layout.names.is_empty() { "a new property" } else { "an undeclared property" };
            phrases.push(match self.restrict(region.keys, Kind::String)? {
                Term::TRUE => noun.to_owned(),
                keys => format!("{noun} whose name {}", self.condition(keys, true, 0)),
            });
        }
        Ok(phrases)
    }

    /// Whether the object at `state` names a key of this spelling, only to allow it no value.
    pub fn forbids_key(&mut self, state: ContainerState, spelling: &[u8]) -> Result<bool> {
        let state::Progress::Object(progress) = self.progress(state) else { return Ok(false) };
        let layout = self.layout(progress.layout);
        let name = layout.names.iter().find(|name| self.spelling(name.word) == spelling);
        name.map_or(Ok(false), |name| Ok(!self.inhabited(name.value)?))
    }

    pub(crate) fn lacking_members(&mut self, progress: &Progress) -> Result<Lack> {
        let layout = self.layout(progress.layout);
        let moves = self.missing_members(progress)?;
        let names = || moves.iter().filter_map(|member| layout.names.get(member.key.0 as usize));
        let required: Vec<_> = names().filter(|name| name.required).map(|name| name.word).collect();
        let listed = self.name_words(required, &[]);
        let phrase = match (&listed[..], names().next()) {
            ([only], _) => format!("the required property {only}"),
            ([most @ .., last], _) => {
                let last = last.strip_prefix("one of ").unwrap_or(last);
                format!("the required properties {} and {last}", most.join(", "))
            }
            _ if progress.count < layout.min => {
                format!("at least {}", counted(layout.min, "property", "properties"))
            }
            (_, Some(name)) => {
                format!(
                    "a property that the schema's conditions need, such as {}",
                    self.quoted(name.word)
                )
            }
            _ => "a property that the schema's conditions need".to_owned(),
        };
        Ok(Lack { phrase, required: listed.into_iter().next() })
    }

    pub(crate) fn object_fullness(&self, progress: &Progress) -> String {
        match self.layout(progress.layout).max {
            max if progress.count >= max => {
                format!("The object may have at most {}.", counted(max, "property", "properties"))
            }
            _ => "The schema allows no further property here.".to_owned(),
        }
    }
}
