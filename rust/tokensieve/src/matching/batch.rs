//! Masks for many rows at once.

use std::time::{Duration, Instant};

use rayon::prelude::*;
use tokensieve_vocab::{apply_mask, in_pool};

use crate::{Error, Matcher};

/// Waking the pool costs as much as dozens of warm masks, and only trying tells whether masks are
/// warm. So a batch goes parallel once it has taken this long.
const SERIAL_TIME: Duration = Duration::from_micros(200);

/// Fills the row beside each matcher; a row without one allows everything. A batch that mixes
/// vocabularies or has a narrow row is refused before anything is written.
pub fn fill_masks(rows: &mut [(Option<&Matcher>, &mut [u32])]) -> Result<(), Error> {
    let mut shared = None;
    for (number, (matcher, row)) in rows.iter().enumerate() {
        let Some(vocab) = matcher.map(|matcher| matcher.index().vocab()) else { continue };
        if *shared.get_or_insert(vocab) != vocab {
            return Err(Error::MixedVocabularies(number));
        }
        vocab.check_row(row.len())?;
    }
    for_each_row(rows, |(matcher, row)| match matcher {
        Some(matcher) => matcher.fill_mask(row),
        None => {
            row.fill(u32::MAX);
            Ok(())
        }
    })
}

/// In each row of logits, sets those that the mask beside it forbids to `fill`.
pub fn apply_masks<T: Copy + Send + Sync>(rows: &mut [(&mut [T], &[u32])], fill: T) {
    let Ok(()) = for_each_row::<_, std::convert::Infallible>(rows, |(logits, mask)| {
        apply_mask(logits, mask, fill);
        Ok(())
    });
}

fn for_each_row<R: Send, E: Send>(
    mut rows: &mut [R],
    work: impl Fn(&mut R) -> Result<(), E> + Send + Sync,
) -> Result<(), E> {
    let began = Instant::now();
    while let Some((row, rest)) = rows.split_first_mut() {
        work(row)?;
        if rest.len() > 1 && began.elapsed() > SERIAL_TIME {
            return in_pool(|| rest.par_iter_mut().try_for_each(work));
        }
        rows = rest;
    }
    Ok(())
}
