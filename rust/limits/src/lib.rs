//! What bounds the size of a constraint, the work on it, and the native stack.

pub mod meter;

use std::cell::Cell;

/// A long text gets a new step's work after each piece of this size, as it would token by token.
pub const PIECE_BYTES: usize = 64;
/// The same for a schema or a grammar, in which every few bytes can be costly.
pub const STEP_BYTES: usize = 16;
/// The most bytes that one call reports as forced.
pub const MOST_FORCED_BYTES: usize = 64 << 10;

const COUNT: usize = u32::MAX as usize;

/// The most that a constraint may hold, and the most work that it may take.
///
/// The defaults suit sources from strangers. An operation stands for about 10 ns, or 4 bytes kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    /// A schema with its resources, a pattern, a grammar, or all the options of a choice.
    pub source_bytes: usize,
    /// The values of one `enum`, or the options of a choice.
    pub enum_values: usize,
    /// The entries of one `properties`.
    pub properties: usize,
    /// The tools of one reply.
    pub tools: usize,
    /// The rules that one grammar defines.
    pub rules: usize,
    /// Subschemas, the containers of a constant, groups or brackets, one inside another.
    pub nesting: usize,
    /// The operations of reading a source, and again of joining it to a vocabulary.
    pub compile_work: usize,
    /// The operations of one mask, one advance, or one piece of a long text.
    pub step_work: usize,
}

impl Limits {
    /// The same as `Limits::default()`, as a constant.
    pub const DEFAULT: Self = Self {
        source_bytes: 64 << 20,
        enum_values: 1_000_000,
        properties: 100_000,
        tools: 100_000,
        rules: 100_000,
        nesting: 4096,
        compile_work: 30_000_000,
        step_work: 4_000_000,
    };

    /// Runs `work` on this thread, where each [`Limit`] then has its value from here.
    #[doc(hidden)]
    #[inline]
    pub fn apply<T>(&self, work: impl FnOnce() -> T) -> T {
        let outer = IN_FORCE.replace(*self);
        let _restore = Finally(|| IN_FORCE.set(outer));
        work()
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

thread_local! {
    /// The limits that were passed to the call that this thread is in.
    static IN_FORCE: Cell<Limits> = const { Cell::new(Limits::DEFAULT) };
}

/// One field of [`Limits`].
#[derive(Clone, Copy)]
pub struct Limit {
    /// What users call it.
    pub name: &'static str,
    /// A higher value counts as this one.
    pub ceiling: usize,
    /// Finds it among the others.
    pub field: fn(&mut Limits) -> &mut usize,
}

macro_rules! fields {
    ($($constant:ident: $field:ident <= $ceiling:expr),* $(,)?) => {
        $(
            #[doc = concat!("[`Limits::", stringify!($field), "`].")]
            pub const $constant: Limit =
                Limit { name: stringify!($field), ceiling: $ceiling, field: |all| &mut all.$field };
        )*
        /// Every limit.
        pub const ALL: [Limit; 8] = [$($constant),*];
    };
}

fields! {
    SOURCE_BYTES: source_bytes <= 1 << 30,
    ENUM_VALUES: enum_values <= COUNT,
    PROPERTIES: properties <= COUNT,
    TOOLS: tools <= COUNT,
    RULES: rules <= COUNT,
    NESTING: nesting <= 100_000,
    COMPILE_WORK: compile_work <= usize::MAX / 16,
    STEP_WORK: step_work <= usize::MAX / 16,
}

impl Limit {
    /// Its value in the call that is under way.
    #[inline]
    pub fn get(&self) -> usize {
        self.ceiling.min(*(self.field)(&mut IN_FORCE.get()))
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
        write!(f, "exceeds the limit {}={} (see Limits)", self.name, self.value)
    }
}

impl std::error::Error for Exceeded {}

/// Runs when it is dropped, so that a panic leaves the thread's state as it was.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    #[inline]
    fn drop(&mut self) {
        (self.0)();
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
