//! What a statement may still have.

use crate::names::{Name, Term};
use crate::scope::{Context, Uses};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Goal {
    Expect(Term),
    Maybe(Term),
    Either(Term, Term),
    Text,
    Number,
    /// Nothing, but SQLite's parser holds something here.
    Pad,

    // Expressions.
    Operand(Place),
    /// A name has begun an operand. It may be a column's, a qualifier or a function's.
    Named {
        name: Name,
        place: Place,
        may_be_called: bool,
        may_be_text: bool,
    },
    /// The name after this qualifier and its dot.
    Member(Name, Place),
    /// The end of the operand of a sign, or of `~` or `NOT`.
    Prefixed {
        is_sign: bool,
    },
    /// More operators that bind at least so tightly.
    Operators {
        least: u8,
        count: u16,
        check: Check,
    },
    /// No operator that binds at least so tightly may come.
    Alone(u8),
    /// What follows `NOT` after an operand.
    Negated,
    DistinctFrom,
    Escape,
    Collation,
    Type,
    TypeSize,
    TypeScale,
    /// A subquery, or else expressions, after an opening parenthesis.
    Inside(Items),
    /// So many of those expressions have come.
    More(Items, u8),
    Subquery(Option<u8>),
    /// What compares a row of so many values.
    Compare {
        width: u8,
        is_negated: bool,
    },
    CaseBase,
    /// After a `THEN`'s value.
    Case,
    FirstArgument(Call),
    Arguments(Call),
    /// `FILTER` and `OVER`.
    Suffix(Call),
    Partition,
    WindowOrder,
    /// After so many keys.
    Frame(u16),
    FrameBetween {
        has_offsets: bool,
    },
    /// A frame's edge, at least so far on: from 0 for `UNBOUNDED PRECEDING` to 4.
    Edge {
        has_offsets: bool,
        least: u8,
        then: AfterEdge,
    },
    EdgeSide {
        has_offsets: bool,
        is_unbounded: bool,
        least: u8,
        then: AfterEdge,
    },
    /// The end of a call, which was begun in this context and adds these uses.
    EndCall(Context, Uses),
    /// After so many keys of this kind.
    MoreKeys(Keys, u16),
    Direction,
    Nulls,

    // Queries. A clause's goal gives way to that of the next.
    Query,
    CommonName,
    CommonColumns,
    CommonBody,
    MoreCommons,
    Listed(List),
    MoreListed(List),
    Core,
    Quantifier,
    OutputAlias {
        is_explicit: bool,
    },
    MoreOutputs,
    Cells(u16),
    MoreRows,
    From,
    Source,
    /// A table of this database, after its dot.
    InSchema(Name),
    /// The arguments of a table-valued function.
    SourceArguments,
    SourceAlias {
        is_explicit: bool,
    },
    Constraint,
    Joins,
    /// After `NATURAL`.
    JoinKind,
    Where,
    Group,
    Having,
    Compound,
    Order,
    /// A key of a compound.
    Key,
    Limit,
    Offset,
    EndQuery,

    // Changes.
    Conflict,
    Target(Term),
    TargetAlias {
        is_explicit: bool,
    },
    InsertColumns,
    InsertRows,
    Assignment,
    MoreAssignments,
    ChangeFilter,
    Returning,
}

/// Where an operand stands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    /// At the start of a result, where `*` may stand too.
    Output,
    /// At the start of a key of `ORDER BY`.
    Key,
    /// Where a value is usual, so that a text in double quotes may be a string.
    Value,
    Other,
}

/// What an expression may not be if it has no operator.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Check {
    Nothing,
    /// SQLite's parser drops the other operand of `AND 0`, and so its aggregates.
    Zero,
    /// An integer that is the place of no suitable result.
    Ordinal,
}

/// What stands in parentheses.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Items {
    One,
    /// One expression, or a row that is then compared.
    OneOrRow,
    /// Those of `IN`.
    List,
    Exactly(u8),
    /// Those of a table-valued function.
    OneOrTwo,
}

/// What a list of columns' names is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum List {
    Common,
    Using,
    Insert,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Keys {
    Group,
    Order,
    Compound,
    Partition,
    Window,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum AfterEdge {
    /// It is the only one, and the frame ends at the current row.
    Only,
    Second,
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    /// A place in the catalog's arities.
    pub function: u32,
    pub count: u8,
    pub outer: Context,
    pub is_distinct: bool,
    pub is_filtered: bool,
}

impl Goal {
    /// The most symbols that SQLite's parser holds for the text before this goal, while it reads
    /// that of the goals above.
    pub fn depth(self) -> u8 {
        match self {
            Self::Prefixed { .. } => 1,
            Self::Operators { least: 0, .. } => 0,
            Self::Operators { least: 5, .. } => 5,
            Self::Operators { .. } | Self::Pad => 2,
            Self::Expect(Term::Close) | Self::More(Items::One | Items::OneOrRow, _) => 3,
            Self::Expect(Term::When | Term::Then | Term::End) => 2,
            Self::More(..) | Self::Arguments(_) | Self::MoreOutputs | Self::Cells(_) => 5,
            Self::Suffix(_) | Self::MoreCommons | Self::Case | Self::Group => 6,
            Self::MoreKeys(Keys::Group, _) | Self::Compound => 9,
            Self::Joins | Self::Returning | Self::MoreAssignments => 10,
            Self::MoreKeys(Keys::Order, _) | Self::Offset => 12,
            Self::EndCall(..) => 13,
            _ => 0,
        }
    }

    /// Returns whether it may have no lexeme to take.
    pub fn is_delicate(self) -> bool {
        use Goal::*;
        matches!(self, Named { .. } | Member(..) | InSchema(_) | Listed(_) | Target(_))
    }

    pub fn is_of_expression(self) -> bool {
        use Goal::*;
        matches!(
            self,
            Operand(_)
                | Named { .. }
                | Member(..)
                | Prefixed { .. }
                | Operators { .. }
                | Negated
                | DistinctFrom
                | Escape
                | Collation
                | Type
                | TypeSize
                | TypeScale
                | Inside(_)
                | More(..)
                | Subquery(_)
                | Compare { .. }
                | CaseBase
                | Case
                | FirstArgument(_)
                | Arguments(_)
                | Suffix(_)
                | Partition
                | WindowOrder
                | Frame(_)
                | FrameBetween { .. }
                | Edge { .. }
                | EdgeSide { .. }
                | EndCall(..)
        )
    }
}
