//! Named parts of a constraint, and the text that each matched.

pub use tokensieve_grammar::Capture;
use tokensieve_grammar::{CaptureReader, GrammarLanguage};

use crate::constraint::Kind;
use crate::{Constraint, Error, Limits};

impl Constraint {
    /// Returns the same texts, which [`Self::captures`] reports as `name`. It changes no mask of a
    /// constraint that it is part of. One inside an intersection or a complement is not reported.
    pub fn capture(&self, name: &str, limits: &Limits) -> Result<Self, Error> {
        Self::composed(limits, [self], || Ok(self.blueprint().capture(name)))
    }

    /// Returns the captures of `text` in order of their start, unless it does not match.
    ///
    /// If `text` can be read in several ways, the first capture in which they differ decides. The
    /// one that starts first wins, then the one that comes first in the constraint, then the one
    /// that ends last.
    ///
    /// ```
    /// use tokensieve::{Constraint, Limits};
    ///
    /// let limits = Limits::default();
    /// let number = Constraint::regex("[0-9]+", &limits)?.capture("number", &limits)?;
    /// let list = number.repeat(1, None, Some(&Constraint::delimiter(", ", &limits)), &limits)?;
    /// let found = list.captures("7, 42")?.unwrap();
    /// assert_eq!([&found[0].span, &found[1].span], [&(0..1), &(3..5)]);
    /// # Ok::<(), tokensieve::Error>(())
    /// ```
    pub fn captures(&self, text: impl AsRef<[u8]>) -> Result<Option<Vec<Capture>>, Error> {
        match &self.kind {
            Kind::Grammar(language, _) => Ok(self.stepping(|| language.captures(text.as_ref()))?),
            _ => Ok(self.matches(text)?.then(Vec::new)),
        }
    }

    /// Starts to find the captures of a text that comes in pieces.
    pub(crate) fn reader(&self) -> Result<CaptureReader, Error> {
        Ok(self.stepping(|| match &self.kind {
            Kind::Grammar(language, _) => language.reader(),
            _ => GrammarLanguage::new(self.blueprint()).reader(),
        })?)
    }
}
