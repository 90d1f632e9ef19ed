//! Reads Lark's notation: text to statements, statements to definitions, definitions to a grammar.

mod definitions;
mod literal;
mod rules;
mod syntax;
mod terminals;
mod tree;

use tokensieve_cfg::{Fault, Lexer};

use crate::Reading;
use crate::report::Warnings;

/// How to read a Lark grammar.
#[derive(Clone, Debug)]
pub struct LarkOptions {
    /// The rule that a whole text must match.
    pub start: String,
    /// How text divides into terminals.
    pub lexer: Lexer,
    /// Whether to supply `_INDENT` and `_DEDENT` after `_NEWLINE`, as for Python.
    pub indent: bool,
    /// The dotted name and the text of each grammar that `%import` may name, beside the stock ones.
    pub imports: Vec<(String, String)>,
}

impl Default for LarkOptions {
    fn default() -> Self {
        Self { start: "start".to_owned(), lexer: Lexer::Words, indent: false, imports: Vec::new() }
    }
}

/// Reads a Lark grammar. What is imported is placed at the `%import` that brought it in.
pub fn read_lark(text: &str, options: &LarkOptions) -> Result<Reading, Fault> {
    let mut warnings = Warnings::default();
    let definitions = definitions::load(text, options, &mut warnings)?;
    let grammar = rules::lower(&definitions, options, &mut warnings)?;
    Ok(Reading { grammar, warnings: warnings.finish(text) })
}
