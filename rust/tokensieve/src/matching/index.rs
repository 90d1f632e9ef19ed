//! A constraint joined to a vocabulary.

use std::sync::Arc;

use parking_lot::Mutex;
use tokensieve_grammar::GrammarMachine;
use tokensieve_json::JsonIndex;
use tokensieve_limits::meter;
use tokensieve_regular::{Machine, Regular, RegularMachine};
use tokensieve_sql::SqlMachine;

use super::position::Position;
use super::sequence::{Run, Sequence, Step};
use super::workspace::{Access, Pool, USUAL, Workspace};
use crate::constraint::Kind;
use crate::{Constraint, Error, Limits, Matcher, MatcherOptions, Move, Vocabulary};

/// A vocabulary of up to this many tokens gets the limit on a step as it stands.
const USUAL_TOKENS: usize = 1 << 17;
/// A grammar keeps part of a step for reading every token, in case its cache runs out of time.
const USUAL_GRAMMAR_TOKENS: usize = 80_000;

/// The source of masks for one constraint and one vocabulary. A clone is the same index.
///
/// Threads step on it without taking turns. For that it keeps a *workspace*, with caches of its
/// own, for each thread that has been inside a step at the same time as the others.
///
/// ```
/// use tokensieve::{Constraint, Index, Limits, MatcherOptions, TokenId, Vocabulary};
///
/// let (vocab, limits) = (Vocabulary::new(["<end>", "a", "b"], &[0])?, Limits::default());
/// let index = Index::new(&Constraint::regex("a+b", &limits)?, &vocab, &limits)?;
/// let worker = std::thread::spawn({
///     let index = index.clone();
///     move || index.matcher(MatcherOptions::default())?.advance(TokenId(1))
/// });
/// assert!(!index.matcher(MatcherOptions::default())?.advance(TokenId(2))?);
/// assert!(worker.join().unwrap()?);
/// # Ok::<(), tokensieve::Error>(())
/// ```
#[derive(Clone)]
pub struct Index(Arc<Shared>);

struct Shared {
    /// The pool that new sequences get. One that is outgrown is left to those that use it.
    pool: Mutex<Arc<dyn AnyPool>>,
    /// Whether the vocabulary is [`ragged`](super::ragged) for this machine.
    is_ragged: bool,
    /// Whether the empty text matches.
    starts_complete: bool,
    vocab: Vocabulary,
    source_bytes: usize,
    limits: Limits,
}

impl Index {
    /// Checks that the vocabulary can spell some text of `constraint`. Masks are left for later.
    /// `limits` bound this call, and every step of the index's matchers.
    pub fn new(
        constraint: &Constraint,
        vocab: &Vocabulary,
        limits: &Limits,
    ) -> Result<Self, Error> {
        let join = || Shared::new(constraint, vocab, limits);
        let shared = limits.apply(|| meter::compiling(constraint.source_bytes, join))??;
        let index = Self(Arc::new(shared));
        // A search that is too hard fails again in the first step, which reports it.
        let start = || index.matcher(MatcherOptions::default()).err();
        match index.0.is_ragged && start() == Some(Error::Unwritable) {
            true => Err(Error::Unwritable),
            false => Ok(index),
        }
    }

    /// Starts a sequence. Fails if no text is known to fit in the budget.
    pub fn matcher(&self, options: MatcherOptions) -> Result<Matcher, Error> {
        Ok(Matcher::new(self.clone(), self.fresh_pool().start(self, options)?))
    }

    /// Computes masks ahead of their first use, in each workspace that there is.
    pub fn warm(&self) -> Result<(), Error> {
        self.warm_for(1)
    }

    /// Like [`Self::warm`], after making workspaces for so many `threads`.
    pub fn warm_for(&self, threads: usize) -> Result<(), Error> {
        self.stepping(|| self.fresh_pool().warm(threads))
    }

    /// Returns the bytes that this index alone holds, roughly. They grow with use, up to a bound
    /// for each workspace. It never waits for a step.
    pub fn memory(&self) -> usize {
        self.0.pool.lock().memory()
    }

    /// Returns the vocabulary that masks are for.
    #[inline]
    pub fn vocab(&self) -> &Vocabulary {
        &self.0.vocab
    }

    /// Returns the limits that it was made under, which bound its steps.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Runs `work` within the limit on a step.
    #[inline]
    pub(crate) fn stepping<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.limits.apply(|| meter::stepping(self.0.source_bytes, work))
    }

    fn fresh_pool(&self) -> Arc<dyn AnyPool> {
        let pool = self.0.pool.lock().clone();
        let Some(renewed) = pool.successor() else { return pool };
        *self.0.pool.lock() = renewed.clone();
        renewed
    }
}

impl Shared {
    fn new(constraint: &Constraint, vocab: &Vocabulary, limits: &Limits) -> Result<Self, Error> {
        let fault = |error| Error::compiling_regular(error, "");
        // Patterns search runs of tokens anyway, so no vocabulary is ragged for them.
        let is_ragged =
            |has_schemas| !vocab.has_lone_chars || has_schemas && !vocab.json.spells_bytewise;
        let regular = |language: Arc<Regular>| {
            let make = move |vocab: &Vocabulary| {
                RegularMachine::new(&language, vocab.sieve.clone()).map_err(fault)
            };
            Ok::<_, Error>((pool(make(vocab)?, make, vocab), false, USUAL_TOKENS))
        };
        let ((pool, starts_complete), is_ragged, usual_tokens) = match constraint.kind.clone() {
            Kind::Regular(language) => regular(language)?,
            Kind::Json(language) => {
                let usual = if language.has_guests() { USUAL_GRAMMAR_TOKENS } else { USUAL_TOKENS };
                let make = move |vocab: &Vocabulary| {
                    let index = JsonIndex::new(&language, vocab.json.clone());
                    index.map(JsonIndex::primed).map_err(Error::compiling_json)
                };
                (pool(make(vocab)?, make, vocab), is_ragged(true), usual)
            }
            Kind::Sql(language) => {
                let make = move |vocab: &Vocabulary| {
                    let machine = SqlMachine::new(&language, vocab.grammar.sql.clone());
                    machine.map_err(|char| fault(tokensieve_regular::Error::Unspellable(char)))
                };
                // Its machine itself refuses what the vocabulary cannot finish.
                (pool(make(vocab)?, make, vocab), false, USUAL_TOKENS)
            }
            Kind::Grammar(language, _) => match language.blueprint().as_regular() {
                Some(expression) => {
                    regular(Regular::of(expression.clone()).map_err(fault)?.into())?
                }
                None => {
                    let make = move |vocab: &Vocabulary| {
                        let machine = GrammarMachine::new(&language, vocab.grammar.clone());
                        machine.map(GrammarMachine::primed).map_err(Error::from)
                    };
                    let first = make(vocab)?;
                    let is_ragged = is_ragged(first.has_schemas());
                    (pool(first, make, vocab), is_ragged, USUAL_GRAMMAR_TOKENS)
                }
            },
        };
        // A first visit scans the tokens, so a step's work grows with their number too.
        let scanned = meter::USUAL_SOURCE_BYTES * vocab.listed() / usual_tokens;
        let source_bytes = constraint.source_bytes.max(scanned);
        let (pool, vocab, limits) = (Mutex::new(pool), vocab.clone(), *limits);
        Ok(Self { pool, is_ragged, starts_complete, vocab, source_bytes, limits })
    }
}

/// The pool of machines like `first`, and whether they take the empty text.
fn pool<M: Machine>(
    first: M,
    make: impl Fn(&Vocabulary) -> Result<M, Error> + Send + Sync + 'static,
    vocab: &Vocabulary,
) -> (Arc<dyn AnyPool>, bool) {
    let starts_complete = first.is_complete(&first.start());
    (Arc::new(Pool::new(first, Arc::new(make), vocab.clone())), starts_complete)
}

/// A [`Pool`] of any machine.
trait AnyPool: Send + Sync {
    fn start(
        self: Arc<Self>,
        index: &Index,
        how: MatcherOptions,
    ) -> Result<Box<dyn Sequence>, Error>;
    fn warm(&self, threads: usize) -> Result<(), Error>;
    fn memory(&self) -> usize;
    /// A pool for new sequences to use instead, if this one is outgrown.
    fn successor(&self) -> Option<Arc<dyn AnyPool>>;
}

impl<M: Machine> AnyPool for Pool<M> {
    fn start(
        self: Arc<Self>,
        index: &Index,
        how: MatcherOptions,
    ) -> Result<Box<dyn Sequence>, Error> {
        let Shared { is_ragged, starts_complete, .. } = *index.0;
        // Most sequences begin without a workspace, and so get that of the thread that steps them.
        let (mut position, mut home) = (Position::writing(starts_complete, None), None);
        if is_ragged || how.max_tokens.is_some() || how.drop_first_space {
            let begin = |space: &mut Workspace<M>| {
                home = Some((space.number, space.machine.start()));
                Position::start(space, how, is_ragged)
            };
            let lease = self.lease(USUAL.get(), Access::Any).expect("a pool can always grow");
            position = index.stepping(|| lease.run(begin))?;
        }
        let first = Step { position, reached_by: Move::Start(how), was_narrowed: false };
        Ok(Box::new(Run::new(self, first, home)))
    }

    fn warm(&self, threads: usize) -> Result<(), Error> {
        let numbers = 0..threads.max(self.len());
        numbers.filter_map(|number| self.wait_for(number)).try_for_each(|lease| lease.warm())
    }

    fn memory(&self) -> usize {
        self.memory()
    }

    fn successor(&self) -> Option<Arc<dyn AnyPool>> {
        self.is_outgrown().then(|| Arc::new(self.renewed()) as _)
    }
}
