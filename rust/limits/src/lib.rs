//! What bounds the size of a constraint, the work on it, and the native stack.

pub mod meter;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The most there may be of something. It holds for the whole process, and users may change it.
pub struct Limit {
    /// What users call it.
    pub name: &'static str,
    /// The highest that it may be set.
    pub ceiling: usize,
    value: AtomicUsize,
}

/// A long text gets a new step's work after each piece of this size, as it would token by token.
pub const PIECE_BYTES: usize = 64;
/// The same for a schema or a grammar, in which every few bytes can be costly.
pub const STEP_BYTES: usize = 16;
/// The most bytes that one call reports as forced.
pub const MOST_FORCED_BYTES: usize = 64 << 10;

const COUNT: usize = u32::MAX as usize;

/// A schema with its resources, a pattern, a grammar, or all the options of a choice.
pub static SOURCE_BYTES: Limit = Limit::new("source_bytes", 64 << 20, 1 << 30);
/// The values of one `enum`, or the options of a choice.
pub static ENUM_VALUES: Limit = Limit::new("enum_values", 1_000_000, COUNT);
/// The entries of one `properties`.
pub static PROPERTIES: Limit = Limit::new("properties", 100_000, COUNT);
/// The tools of one reply.
pub static TOOLS: Limit = Limit::new("tools", 100_000, COUNT);
/// The rules that one grammar defines.
pub static RULES: Limit = Limit::new("rules", 100_000, COUNT);
/// Subschemas, the containers of a constant, groups or brackets, one inside another.
pub static NESTING: Limit = Limit::new("nesting", 4096, 100_000);
/// The operations of reading a source, and again of joining it to a vocabulary.
pub static COMPILE_WORK: Limit = Limit::new("compile_work", 30_000_000, usize::MAX / 16);
/// The operations of one mask, one advance, or one piece of a long text.
pub static STEP_WORK: Limit = Limit::new("step_work", 4_000_000, usize::MAX / 16);

/// Every limit.
pub static ALL: [&Limit; 8] =
    [&SOURCE_BYTES, &ENUM_VALUES, &PROPERTIES, &TOOLS, &RULES, &NESTING, &COMPILE_WORK, &STEP_WORK];

impl Limit {
    const fn new(name: &'static str, default: usize, ceiling: usize) -> Self {
        Self { name, ceiling, value: AtomicUsize::new(default) }
    }

    /// Its value now.
    #[inline]
    pub fn get(&self) -> usize {
        self.value.load(Relaxed)
    }

    /// Changes it for all work that starts from now on.
    pub fn set(&self, value: usize) {
        self.value.store(value.min(self.ceiling), Relaxed);
    }

    /// Refuses an `amount` that is past it.
    #[inline]
    pub fn check(&self, amount: usize) -> Result<(), Exceeded> {
        if amount > self.get() { Err(self.exceeded()) } else { Ok(()) }
    }

    /// The report that something is past it.
    #[cold]
    pub fn exceeded(&self) -> Exceeded {
        Exceeded { name: self.name, value: self.get() }
    }
}

/// A limit that was passed. It reads as the rest of a sentence whose subject passed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exceeded {
    name: &'static str,
    value: usize,
}

impl std::fmt::Display for Exceeded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "exceeds the limit {}={} (see set_limits)", self.name, self.value)
    }
}

/// Runs one level of a recursion whose depth the input decides, on a new stack if need be.
pub fn deep<R>(level: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(96 << 10, 2 << 20, level)
}

/// Runs `work`, which recurses `levels` deep in code that is not ours, with the stack for that.
pub fn deep_by<R>(levels: usize, work: impl FnOnce() -> R) -> R {
    let needed = (levels + 16) << 10;
    stacker::maybe_grow(needed, needed, work)
}
