//! Masks for many rows at once.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokensieve_limits::meter;
use tokensieve_vocab::{apply_mask, beside_pool, pool_threads};

use super::workspace::{Access, USUAL};
use crate::{Error, Matcher};

/// Waking the pool costs as much as dozens of warm masks, and only trying tells whether masks are
/// warm. So a batch goes parallel once it has taken this long, or the rest is set to.
const SERIAL_TIME: Duration = Duration::from_micros(200);
/// Fewer rows than this do not tell how long the rest will take.
const SAMPLE_ROWS: usize = 8;
/// A new workspace begins cold, so a batch makes at most one for so many rows.
const ROWS_PER_WORKSPACE: usize = 8;
/// The chunks in each thread's share of a batch, which others may take over.
const CHUNKS: usize = 16;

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
    let (access, failure) = (Access::InBatch(rows.len() / ROWS_PER_WORKSPACE), OnceLock::new());
    let postponed = Mutex::new(Vec::new());
    for_each_row(rows, |(matcher, row)| match matcher {
        None => row.fill(u32::MAX),
        Some(_) if failure.get().is_some() => {}
        Some(matcher) => match matcher.fill_using(row, access) {
            Ok(true) => {}
            Ok(false) => postponed.lock().push((matcher, row)),
            Err(error) => _ = failure.set(error),
        },
    });
    failure.into_inner().map_or(Ok(()), Err)?;
    postponed.into_inner().into_iter().try_for_each(|(matcher, row)| matcher.fill_mask(row))
}

/// In each row of logits, sets those that the mask beside it forbids to `fill`.
pub fn apply_masks<T: Copy + Send + Sync>(rows: &mut [(&mut [T], &[u32])], fill: T) {
    for_each_row(rows, |(logits, mask)| apply_mask(logits, mask, fill));
}

fn for_each_row<'r, R: Send>(rows: &'r mut [R], work: impl Fn(&'r mut R) + Sync) {
    let (began, count, mut rows) = (Instant::now(), rows.len(), rows.iter_mut());
    while let Some(row) = rows.next() {
        work(row);
        let (left, sample) = (rows.len(), SAMPLE_ROWS.max(count - rows.len()));
        let forecast = || began.elapsed().mul_f32((left as f32 / sample as f32).max(1.0));
        if left > 1 && forecast() > SERIAL_TIME {
            return in_parallel(rows.into_slice(), work);
        }
    }
}

/// A thread begins with the share that has the number of its workspace, so a row tends to stay in
/// one workspace from batch to batch. It then takes from the far end of the other shares.
fn in_parallel<'r, R: Send>(rows: &'r mut [R], work: impl Fn(&'r mut R) + Sync) {
    let size = rows.len().div_ceil(pool_threads());
    let shares = rows.chunks_mut(size).map(|rows| rows.chunks_mut(size.div_ceil(CHUNKS)));
    let shares: Vec<_> = shares.map(Mutex::new).collect();
    let next_chunk = || {
        let (before, from_own) = shares.split_at(USUAL.get() % shares.len());
        let own = from_own[0].lock().next();
        own.or_else(|| from_own.iter().chain(before).find_map(|share| share.lock().next_back()))
    };
    let drain = || std::iter::from_fn(next_chunk).flatten().for_each(&work);
    // An interruption would let the process fork while the other threads are at work.
    meter::uninterrupted(|| beside_pool(shares.len() - 1, drain));
}
