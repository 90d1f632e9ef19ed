//! Matchers that move between threads and workspaces agree with those that stay put.

use std::sync::Arc;

use fastrand::Rng;
use tokensieve_regular::{Regular, RegularMachine};

use super::position::Position;
use super::sequence::{Run, Sequence, Step};
use super::workspace::{Access, Pool, USUAL};
use crate::*;

const LIMITS: &Limits = &Limits::DEFAULT;

fn vocabulary() -> Vocabulary {
    let pieces = ["<end>", "1,", "[1", "\"a", "\":", "\"}", "],", "ab", " [", "12", ",[", "]]"];
    let bytes = (0..=u8::MAX).map(|byte| vec![byte]);
    Vocabulary::new(pieces.map(Vec::from).into_iter().chain(bytes), &[0]).unwrap()
}

/// Takes `moved` and `settled` along one random path. Each call to `moved` is in any workspace.
fn wander(mut moved: Matcher, mut settled: Matcher, rng: &mut Rng) -> Result<(), Error> {
    let mut advances = 0;
    for _ in 0..150 {
        USUAL.set(rng.usize(..3));
        let allowed = moved.allowed_tokens()?;
        assert_eq!(allowed, settled.allowed_tokens()?);
        assert_eq!(moved.forced_bytes()?, settled.forced_bytes()?);
        USUAL.set(rng.usize(..3));
        let token = allowed[rng.usize(..allowed.len()).min(rng.usize(..allowed.len()))];
        assert!(moved.advance(token)? && settled.advance(token)?);
        advances += 1;
        if moved.is_finished() || rng.u32(..8) == 0 {
            let undone = rng.usize(..=advances);
            (moved, advances) = (moved.clone(), advances - undone);
            moved.rollback(undone).and(settled.rollback(undone))?;
        }
    }
    Ok(())
}

#[test]
fn threads_get_the_masks_that_one_does() -> Result<(), Error> {
    let list = r#"start: "[" [item ("," item)*] "]"
                  item: /[0-9]+/ | start"#;
    let schema = r#"{"items": {"additionalProperties": {"pattern": "^a*b$"}}, "type": "array"}"#;
    let schema = Constraint::json_schema(schema, &SchemaOptions::default(), LIMITS)?;
    let constraints = [
        Constraint::regex(r"\[(\d{1,3},)*(ab|é)+\]", LIMITS)?,
        Constraint::lark(list, &LarkOptions::default(), LIMITS)?,
        schema.repeat(1, None, Some(&Constraint::delimiter(" ", LIMITS)), LIMITS)?,
        schema,
    ];
    let vocab = vocabulary();
    for constraint in &constraints {
        for (items, spare) in [(0, None), (0, Some(8)), (20, Some(12)), (2000, None)] {
            let start = |index: Index| {
                let max_tokens = spare.map(|spare| items + spare);
                let mut matcher =
                    index.matcher(MatcherOptions { max_tokens, drop_first_space: true })?;
                assert!(matcher.advance_text(if items > 0 { b"[" } else { b"" })?);
                (0..items).for_each(|_| assert_eq!(matcher.advance(TokenId(1)), Ok(true)));
                Ok::<_, Error>(matcher)
            };
            let parent = start(Index::new(constraint, &vocab, LIMITS)?)?;
            parent.index().warm_for(2)?;
            std::thread::scope(|scope| {
                for seed in 0..4 {
                    let (fork, rng) = (parent.clone(), Rng::with_seed(seed));
                    let settled = start(Index::new(constraint, &vocab, LIMITS).unwrap()).unwrap();
                    scope.spawn(|| wander(fork, settled, &mut { rng }).unwrap());
                }
            });
        }
    }
    Ok(())
}

#[test]
fn a_step_does_not_wait_for_another_and_forks_share_what_it_replays() -> Result<(), Error> {
    let make = |vocab: &Vocabulary| {
        Ok(RegularMachine::new(&Regular::regex("(1,)+ab").unwrap(), vocab.sieve.clone()).unwrap())
    };
    let vocab = vocabulary();
    let pool = Arc::new(Pool::new(make(&vocab)?, Arc::new(make), vocab.clone()));
    let (position, reached_by) = (Position::writing(false, None), Move::Start(Default::default()));
    let mut run = Run::new(pool.clone(), Step { position, reached_by, was_narrowed: false }, None);
    (0..100_000).try_for_each(|_| run.advance(Move::Token(TokenId(1)), false).map(drop))?;

    let (_step_under_way, mut mask) = (pool.wait_for(0), vocab.new_mask());
    assert!(run.fill(&mut mask, Access::AtOnce).is_none() && pool.memory() > 0);
    // If each fork replayed the whole history, this would take ten billion advances.
    for fork in (0..100_000).map(|_| run.fork()) {
        assert_eq!(fork.fill(&mut mask, Access::Any), Some(Ok(false)));
    }
    assert_eq!((mask[0], pool.len()), (1 << 1 | 1 << 7, 2));
    Ok(())
}
