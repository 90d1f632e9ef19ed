//! Masks for the draft of a speculative decoder.

use tokensieve_limits::meter;

use crate::{Error, Matcher, fill_masks};

impl Matcher {
    /// Fills row 0 with the mask here, and row `i + 1` with the mask after `tokens[i]`. Returns
    /// which tokens are legal. The matcher does not move.
    ///
    /// `parents[i]` is the index of the earlier token that `tokens[i]` follows, or -1. Without
    /// `parents` the tokens are a chain. An id that is out of range, such as padding, is not legal,
    /// nor is what follows one that is not. The row after such a token allows only end tokens.
    ///
    /// ```
    /// use tokensieve::{Constraint, Index, Limits, MatcherOptions, Vocabulary};
    ///
    /// let (vocab, limits) = (Vocabulary::new(["<end>", "a", "b"], &[0])?, Limits::default());
    /// let index = Index::new(&Constraint::regex("ab", &limits)?, &vocab, &limits)?;
    /// let matcher = index.matcher(MatcherOptions::default())?;
    ///
    /// let mut mask = [0; 4];
    /// let legal = matcher.fill_draft_masks(&[1, 2, 2], Some(&[-1, -1, 0]), mask.chunks_mut(1))?;
    /// assert_eq!((legal, mask), (vec![true, false, true], [0b010, 0b100, 0b001, 0b001]));
    /// # Ok::<(), tokensieve::Error>(())
    /// ```
    pub fn fill_draft_masks<'r>(
        &self,
        tokens: &[i64],
        parents: Option<&[i64]>,
        rows: impl IntoIterator<Item = &'r mut [u32]>,
    ) -> Result<Vec<bool>, Error> {
        let (vocab, count) = (self.index().vocab(), tokens.len());
        let rows = Vec::from_iter(rows.into_iter().take(count + 1));
        if rows.len() <= count {
            let (needed, given) = (count + 1, rows.len());
            return Err(Error::Draft(format!("{count} tokens need {needed} rows, not {given}")));
        } else if let Some(parents) = parents.filter(|parents| parents.len() != count) {
            let given = parents.len();
            return Err(Error::Draft(format!("{count} tokens need as many parents, not {given}")));
        }
        rows.iter().try_for_each(|row| vocab.check_row(row.len()))?;

        let mut after: Vec<Option<Self>> = Vec::with_capacity(count);
        for (at, &id) in tokens.iter().enumerate() {
            meter::next_step().map_err(Error::stepping)?;
            let parent = parents.map_or(at as i64 - 1, |parents| parents[at]);
            let mut fork = match usize::try_from(parent) {
                Ok(parent) if parent < at => after[parent].clone(),
                _ if parent == -1 => Some(self.clone()),
                _ => {
                    let rule = "must be -1 or the index of an earlier token";
                    return Err(Error::Draft(format!("parents[{at}] is {parent}, but {rule}")));
                }
            };
            let is_legal = match (&mut fork, vocab.token(id)) {
                (Some(fork), Ok(token)) => fork.advance(token)?,
                _ => false,
            };
            after.push(fork.filter(|_| is_legal));
        }

        let matchers = [Some(self)].into_iter().chain(after.iter().map(Option::as_ref));
        let (mut reached, unreached): (Vec<_>, _) =
            matchers.zip(rows).partition(|it| it.0.is_some());
        fill_masks(&mut reached)?;
        for (_, row) in unreached {
            vocab.fill_end_mask(row)?;
        }
        Ok(after.iter().map(Option::is_some).collect())
    }
}
