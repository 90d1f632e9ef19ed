//! A network whose rules and terminals are still those that the user wrote.

use std::sync::Arc;

use tokensieve_automata::CharSet;
use tokensieve_cfg::Terminal;

use super::{Builder, Compiled, Draft, Source};
use crate::blueprint::Part;
use crate::{Blueprint, Error};

/// What the user called the parts of a network.
#[derive(Default)]
pub(crate) struct Names {
    /// The start rule, if the whole is one grammar.
    pub start: Option<String>,
    /// By rule. Those past the end were made for repeats.
    pub rules: Vec<Option<String>>,
    /// By terminal: its source if it has one, and whether its grammar ignores it.
    pub terminals: Vec<(Option<Arc<Terminal>>, bool)>,
}

/// Like [`super::compile`] with no vocabulary, for a blueprint that passes that. Nothing is fused.
pub(crate) fn compile_as_written(blueprint: &Blueprint) -> Result<(Compiled, Names), Error> {
    let (mut draft, start) = Draft::new(blueprint, None)?;
    let (mut builder, costs) = Builder::measured(&mut draft, start, CharSet::all())?;
    builder.trim(costs)?;
    let Builder { network, lexicon, sources, .. } = builder;
    let names = Names {
        start: match &*blueprint.part {
            Part::Grammar(Source { grammar, .. }) => {
                Some(grammar.rules[grammar.start.0 as usize].name.clone())
            }
            _ => None,
        },
        rules: draft.rules.into_iter().map(|rule| rule.origin.map(|origin| origin.0)).collect(),
        terminals: sources.into_iter().map(|source| (source.origin, source.is_ignored)).collect(),
    };
    Ok((Compiled { network, lexicon, warnings: Vec::new() }, names))
}
