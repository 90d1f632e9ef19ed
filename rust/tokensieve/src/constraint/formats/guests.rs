//! Makes the machine of a constraint for the inside of a JSON string.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use tokensieve_grammar::{GrammarMachine, GrammarTables};
use tokensieve_json::{Guest, Inner, JsonIndex, JsonTables};
use tokensieve_limits::meter;
use tokensieve_regular::{RegularMachine, Sieve};
use tokensieve_schema::Content;
use tokensieve_solver::TooHard;
use tokensieve_sql::SqlMachine;

use super::nested;
use crate::constraint::Kind;
use crate::error::quoted;
use crate::{Constraint, Vocabulary};

/// The examples of a schema draw their strings from this many of a format's own.
const EXAMPLES: usize = 128;

/// The constraint of a format.
pub(crate) struct Inside {
    pub constraint: Constraint,
    examples: OnceLock<Vec<String>>,
}

type Tables = (Arc<Sieve>, Arc<JsonTables>, Arc<GrammarTables>);

/// The tables of the guests of `json`, which holds their vocabulary. With none, they have a token
/// for each byte.
fn guest_tables(json: Option<&Arc<JsonTables>>) -> Tables {
    static BYTES: OnceLock<Vocabulary> = OnceLock::new();
    let made = |tokens: Vec<Vec<u8>>| {
        let vocab = Vocabulary::new(tokens, &[]).expect("they are valid");
        vocab.grammar.sql.count_escapes();
        vocab
    };
    let vocab: &Vocabulary = match json {
        None => once(&BYTES, || made((0..=u8::MAX).map(|byte| vec![byte]).collect())),
        Some(json) => {
            let held = once(&json.attached, || Box::new(made(json.guest_tokens())));
            held.downcast_ref().expect("nothing else is attached")
        }
    };
    (vocab.sieve.clone(), vocab.json.clone(), vocab.grammar.clone())
}

/// Fills `cell` outside its lock: a thread of the pool that waited for itself would never wake.
fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    if cell.get().is_none() {
        _ = cell.set(meter::unmetered(make));
    }
    cell.get().expect("it was just set")
}

impl Inside {
    pub fn new(constraint: Constraint) -> Self {
        Self { constraint, examples: OnceLock::new() }
    }

    pub fn of(content: &Content) -> &Self {
        (<dyn Inner>::of(content) as &dyn Any).downcast_ref().expect("there is no other kind")
    }

    fn machine(&self, (sieve, json, grammar): Tables) -> Result<Option<Guest>, TooHard> {
        use tokensieve_grammar::Error as OfGrammar;
        use tokensieve_json::Error as OfJson;
        use tokensieve_regular::Error as OfRegular;
        match &self.constraint.kind {
            Kind::Regular(language) => match RegularMachine::new(language, sieve.clone()) {
                Err(OfRegular::Empty | OfRegular::Unspellable(_)) => Ok(None),
                made => Guest::new(made.map_err(TooHard::because)?, sieve).map(Some),
            },
            Kind::Json(language) => match JsonIndex::new(language, json) {
                Err(OfJson::Empty { .. } | OfJson::Unspellable(_)) => Ok(None),
                made => Guest::new(made.map_err(TooHard::because)?, sieve).map(Some),
            },
            Kind::Sql(language) => match SqlMachine::new(language, grammar.sql.clone()) {
                Err(_) => Ok(None),
                Ok(machine) => Guest::new(machine, sieve).map(Some),
            },
            Kind::Grammar(language, _) => match GrammarMachine::new(language, grammar) {
                Err(OfGrammar::Empty(_) | OfGrammar::Unspellable(_)) => Ok(None),
                Err(error) => Err(TooHard::because(crate::Error::from(error))),
                Ok(machine) => Guest::new(machine, sieve).map(Some),
            },
        }
    }
}

impl Inner for Inside {
    fn guest(&self, tables: Option<&Arc<JsonTables>>) -> Result<Option<Guest>, TooHard> {
        nested(|| self.machine(guest_tables(tables))).map_err(TooHard::because)?
    }

    fn example(&self, draw: u64) -> Option<String> {
        if self.examples.get().is_none() {
            _ = self.examples.set(self.constraint.examples(EXAMPLES, 0).ok()?);
        }
        self.examples.get().map(|all| all[draw as usize % all.len()].clone())
    }

    fn explain(&self, text: &str) -> Option<String> {
        let why = self.constraint.explain(text).ok()??;
        let place = match text.get(why.offset..) {
            Some("") => "at the end of the string".to_owned(),
            rest => format!("at {}", quoted(&String::from_iter(rest?.chars().take(16)))),
        };
        (!why.expected.is_empty()).then(|| format!("The format expected {} {place}.", why.expected))
    }
}
