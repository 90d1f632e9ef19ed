//! The bound on the work of one step.

use tokensieve_limits::STEP_WORK;

use crate::compile::Network;
use crate::{Result, TooHard};

/// The work that the current call may still do.
#[derive(Debug)]
pub(crate) struct Fuel(usize);

impl Fuel {
    /// The parser's operations each count as this many of the limit's.
    const WEIGHT: usize = 3;

    /// A step may meet all of a grammar, however large, so that much is allowed beyond the limit.
    const PER_NODE: usize = 64;

    #[inline]
    pub fn full(network: &Network) -> Self {
        Self(STEP_WORK.get() / Self::WEIGHT + Self::PER_NODE * network.nodes.len())
    }

    pub fn add(&mut self, work: usize) {
        self.0 += work;
    }

    #[inline]
    pub fn spend(&mut self, work: usize) -> Result<()> {
        self.0 = self.0.checked_sub(work).ok_or_else(Self::run_out)?;
        Ok(())
    }

    #[cold]
    fn run_out() -> TooHard {
        TooHard(format!("the grammar is so ambiguous that it {}", STEP_WORK.exceeded()).into())
    }
}
