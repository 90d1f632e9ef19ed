//! Makes the machine of a constraint for the inside of a JSON string.

use std::any::Any;
use std::sync::{Arc, OnceLock, Weak};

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

/// What guests need of a vocabulary. Its JSON tables hold this, since a schema's machine has
/// nothing else of it.
pub(crate) struct Guests {
    sieve: Arc<Sieve>,
    grammar: Weak<GrammarTables>,
    /// Another vocabulary, if this one will not do for them.
    other: OnceLock<Option<Vocabulary>>,
}

type Tables = (Arc<Sieve>, Arc<JsonTables>, Arc<GrammarTables>);

impl Guests {
    pub fn attach(sieve: &Arc<Sieve>, json: &JsonTables, grammar: &Arc<GrammarTables>) {
        let (sieve, grammar) = (sieve.clone(), Arc::downgrade(grammar));
        _ = json.attached.set(Box::new(Self { sieve, grammar, other: OnceLock::new() }));
    }

    /// The tables of the guests of `json`. With none, they have a token for each byte.
    fn tables(json: Option<&Arc<JsonTables>>) -> Tables {
        static BYTES: OnceLock<Vocabulary> = OnceLock::new();
        let made = |tokens: Vec<Vec<u8>>| Vocabulary::new(tokens, &[]).expect("they are valid");
        let of = |it: &Vocabulary| (it.sieve.clone(), it.json.clone(), it.grammar.clone());
        let Some(json) = json else {
            return of(once(&BYTES, || made((0..=u8::MAX).map(|byte| vec![byte]).collect())));
        };
        let own: &Self = json.attached.get().and_then(|it| it.downcast_ref()).expect("it is set");
        match once(&own.other, || json.guest_tokens().map(made)) {
            Some(other) => of(other),
            None => {
                let grammar = own.grammar.upgrade().expect("an index keeps its vocabulary");
                (own.sieve.clone(), json.clone(), grammar)
            }
        }
    }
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
        nested(|| self.machine(Guests::tables(tables))).map_err(TooHard::because)?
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
