//! The schemas of tools, each read once however many sets it is in.
//!
//! An agent sends much the same tools with each request. Equal texts yield the same language, and
//! each vocabulary keeps the machines of the languages that it has met.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;
use tokensieve_automata::Cache;
use tokensieve_json::{JsonLanguage, JsonOptions};
use tokensieve_limits::meter;
use tokensieve_schema::{Node, Schema, Term};

use super::Result;
use crate::constraint::Kind;
use crate::{Constraint, Limits, SchemaOptions};

pub(super) const CACHE_BYTES: usize = 64 << 20;
/// A part of a schema with more terms than this is unlikely to be in another.
const FEW_TERMS: usize = 12;

/// Results with the work that each took, which a compile pays whether or not it does it.
pub(super) type Priced<K, T> = Cache<K, (T, usize)>;

/// Like [`Constraint::json_schema`], through a cache of the whole process.
pub fn tool_schema(text: &str, options: &SchemaOptions, limits: &Limits) -> Result<Constraint> {
    static SCHEMAS: Priced<(Box<str>, SchemaOptions, Limits), Constraint> = Cache::new(CACHE_BYTES);
    let source_bytes = text.len() + options.resource_bytes();
    meter::charge(32 + source_bytes / 16)?;
    cached(&SCHEMAS, (text.into(), options.clone(), *limits), || {
        let schema = Constraint::json_schema(text, options, limits)?;
        let held = if let Kind::Json(language) = &schema.kind { language.memory() } else { 0 };
        Ok((schema, 2 * source_bytes + options.memory() + held))
    })
}

/// The language of `part`, which is a value within some arguments. The plainest, such as a number or
/// a list of strings, are shared among all tools.
pub(super) fn part_language(
    part: Schema,
    options: &SchemaOptions,
    max_depth: Option<u32>,
) -> Result<JsonLanguage> {
    type Key = (Vec<Node>, [Term; 2], JsonOptions);
    static PARTS: Priced<Key, JsonLanguage> = Cache::new(CACHE_BYTES / 16);
    let (terms, options) = (&part.terms, JsonOptions { max_depth, ..options.writing() });
    // These nodes mean what tables beside them say.
    let is_plain = |node: &Node| !matches!(node, Node::Ref(_) | Node::Pattern(_) | Node::Format(_));
    if terms.size() > FEW_TERMS || terms.words.size() > 0 || !terms.nodes().all(is_plain) {
        return Ok(JsonLanguage::new(part, options));
    }
    let key = (terms.nodes().cloned().collect(), [part.root, part.stated_root], options);
    let bytes = 2 * part.memory() + 4 * terms.weight();
    cached(&PARTS, key, || Ok((JsonLanguage::new(part, options), bytes)))
}

/// The result for `key`. If it is missing, `make` gives it and its size. Faults are not kept.
pub(super) fn cached<K: Hash + Eq, T: Clone>(
    cache: &Priced<K, T>,
    key: K,
    make: impl FnOnce() -> Result<(T, usize)>,
) -> Result<T> {
    let receipt = FxBuildHasher.hash_one((std::ptr::from_ref(cache), &key));
    if let Some((known, work)) = cache.get(&key) {
        meter::charge_once(receipt, work)?;
        return Ok(known);
    }
    let before = meter::spent();
    let (made, bytes) = make()?;
    meter::charge_once(receipt, 0).and(meter::charge(0))?;
    if bytes > CACHE_BYTES / 8 {
        return Ok(made);
    }
    Ok(cache.insert(key, (made, (meter::spent() - before) as usize), bytes).0)
}
