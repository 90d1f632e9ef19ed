//! Words, as the nodes of a trie that grows as they are read. ASCII letters are folded.

use rustc_hash::FxHashMap;

/// A text in lower case, whole or begun.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Name(pub u32);

impl Name {
    pub const EMPTY: Self = Self(0);
    /// Stands for any ordinary word that the statement has not used. No text spells it.
    pub const ANY_WORD: Self = Self(1);
    /// The same, for a name that needs quotes.
    pub const ANY_TEXT: Self = Self(2);
    /// The `*` of `t.*`.
    pub const STAR: Self = Self(3);
}

macro_rules! terms {
    ($($term:ident $text:literal)*) => {
        /// A keyword or a symbol.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Term { $($term),* }

        impl Term {
            pub const ALL: &[Self] = &[$(Self::$term),*];

            pub fn text(self) -> &'static str {
                match self { $(Self::$term => $text),* }
            }
        }
    };
}

terms! {
    Open "(" Close ")" Comma "," Dot "." Semicolon ";" Star "*" Plus "+" Minus "-" Slash "/"
    Percent "%" Tilde "~" BitAnd "&" BitOr "|" ShiftLeft "<<" ShiftRight ">>" Concat "||" Arrow "->"
    LongArrow "->>" Equal "=" DoubleEqual "==" BangEqual "!=" Unequal "<>" Less "<" AtMost "<="
    Greater ">" AtLeast ">="
    All "ALL" And "AND" As "AS" Asc "ASC" Between "BETWEEN" By "BY" Case "CASE" Cast "CAST"
    Collate "COLLATE" Cross "CROSS" Current "CURRENT" CurrentDate "CURRENT_DATE"
    CurrentTime "CURRENT_TIME" CurrentTimestamp "CURRENT_TIMESTAMP" Default "DEFAULT" Delete "DELETE"
    Desc "DESC" Distinct "DISTINCT" Else "ELSE" End "END" Escape "ESCAPE" Except "EXCEPT"
    Exists "EXISTS" False "FALSE" Filter "FILTER" First "FIRST" Following "FOLLOWING" From "FROM"
    Full "FULL" Glob "GLOB" Group "GROUP" Groups "GROUPS" Having "HAVING" Ignore "IGNORE" In "IN"
    Inner "INNER" Insert "INSERT" Intersect "INTERSECT" Into "INTO" Is "IS" IsNull "ISNULL"
    Join "JOIN" Last "LAST" Left "LEFT" Like "LIKE" Limit "LIMIT" Match "MATCH" Natural "NATURAL"
    Not "NOT" NotNull "NOTNULL" Null "NULL" Nulls "NULLS" Offset "OFFSET" On "ON" Or "OR"
    Order "ORDER" Outer "OUTER" Over "OVER" Partition "PARTITION" Preceding "PRECEDING"
    Precision "PRECISION" Range "RANGE"
    Recursive "RECURSIVE" Regexp "REGEXP" Replace "REPLACE" Returning "RETURNING"
    Right "RIGHT" Row "ROW" Rows "ROWS" Select "SELECT" Set "SET" Then "THEN" True "TRUE"
    Unbounded "UNBOUNDED" Union "UNION" Update "UPDATE" Using "USING" Values "VALUES" When "WHEN"
    Where "WHERE" With "WITH"
}

impl Term {
    pub const SYMBOLS: &[Self] = Self::ALL.split_at(Self::All as usize).0;
    pub const KEYWORDS: &[Self] = Self::ALL.split_at(Self::All as usize).1;
}

/// SQLite takes these words for names only in quotes, at least in some places.
const RESERVED: &str = "add all alter and as autoincrement between case cast check collate commit \
    constraint create cross current_date current_time current_timestamp default deferrable delete \
    distinct drop else escape except exists false foreign from full glob group having in index \
    indexed inner insert intersect into is isnull join left like limit match natural not nothing \
    notnull null on or order outer primary raise recursive references regexp returning right select \
    set table then to transaction true union unique update using values when where window with";

/// Returns whether SQLite takes `byte` for a part of a word.
#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// SQLite skips a byte-order mark, whose first byte is `0xEF`.
#[inline]
pub(crate) fn starts_word(byte: u8) -> bool {
    is_word_byte(byte) && !matches!(byte, b'0'..=b'9' | b'$' | 0xEF)
}

#[inline]
pub(crate) fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Node {
    pub parent: Name,
    pub byte: u8,
    pub term: Option<Term>,
    /// Whether it has the form of a word.
    pub is_word: bool,
    pub is_reserved: bool,
    /// Whether it means something before any statement is read.
    pub is_known: bool,
    /// Whether a table has it as a column.
    pub is_column: bool,
    /// Whether some statement has had it as a name.
    pub is_used: bool,
}

#[derive(Clone)]
pub(crate) struct Names {
    nodes: Vec<Node>,
    children: FxHashMap<(Name, u8), Name>,
    terms: Vec<Name>,
    /// The stems of the names that SQLite makes up, and that completions do.
    column: Name,
    t: Name,
}

impl Names {
    pub fn new() -> Self {
        let mut names = Self {
            nodes: vec![Node::default(); 4],
            children: FxHashMap::default(),
            terms: Vec::new(),
            column: Name::EMPTY,
            t: Name::EMPTY,
        };
        names.nodes[Name::ANY_WORD.0 as usize].is_word = true;
        for &term in Term::ALL {
            let name = names.known(term.text());
            names.nodes[name.0 as usize].term = Some(term);
            names.terms.push(name);
        }
        for word in RESERVED.split_ascii_whitespace() {
            let name = names.known(word);
            names.nodes[name.0 as usize].is_reserved = true;
        }
        (names.column, names.t) = (names.of("column"), names.of("t"));
        names
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    #[inline]
    pub fn of_term(&self, term: Term) -> Name {
        self.terms[term as usize]
    }

    #[inline]
    pub fn child(&self, name: Name, byte: u8) -> Option<Name> {
        self.children.get(&(name, byte.to_ascii_lowercase())).copied()
    }

    #[inline]
    pub fn push(&mut self, parent: Name, byte: u8) -> Name {
        let byte = byte.to_ascii_lowercase();
        *self.children.entry((parent, byte)).or_insert_with(|| {
            let is_word = match parent {
                Name::EMPTY => starts_word(byte),
                _ => self.nodes[parent.0 as usize].is_word && is_word_byte(byte),
            };
            self.nodes.push(Node { parent, byte, is_word, ..Node::default() });
            Name(self.nodes.len() as u32 - 1)
        })
    }

    pub fn extend(&mut self, name: Name, bytes: &[u8]) -> Name {
        bytes.iter().fold(name, |name, &byte| self.push(name, byte))
    }

    pub fn of(&mut self, text: &str) -> Name {
        self.extend(Name::EMPTY, text.as_bytes())
    }

    pub fn known(&mut self, text: &str) -> Name {
        let name = self.of(text);
        self[name].is_known = true;
        name
    }

    /// `name` and its prefixes, the longest first, but for the empty one.
    pub fn prefixes(&self, name: Name) -> impl Iterator<Item = Name> {
        std::iter::successors(Some(name), |&name| Some(self[name].parent))
            .take_while(|&name| name != Name::EMPTY)
    }

    /// The bytes of `name` that come after `prefix`.
    pub fn rest(&self, prefix: Name, name: Name) -> Vec<u8> {
        let later = self.prefixes(name).take_while(|&name| name != prefix);
        let mut bytes = Vec::from_iter(later.map(|name| self[name].byte));
        bytes.reverse();
        bytes
    }

    pub fn text(&self, name: Name) -> String {
        String::from_utf8_lossy(&self.rest(Name::EMPTY, name)).into_owned()
    }

    /// Returns whether `name` may go without quotes.
    #[inline]
    pub fn is_bare(&self, name: Name) -> bool {
        self[name].is_word && !self[name].is_reserved
    }

    /// Returns whether SQLite might give `name` to a subquery's column that has no name of its own.
    /// It takes the text of the expression, or makes up one such as `column1` or `id:1`.
    pub fn is_odd(&self, name: Name) -> bool {
        !self.is_bare(name) || self.is_numbered(name, self.column)
    }

    /// `true` and `false` are constants, and SQLite renames a subquery's column that has them.
    pub fn is_truth(&self, name: Name) -> bool {
        matches!(self[name].term, Some(Term::True | Term::False))
    }

    /// The stand-in that every state treats as it does `name`, if there is one.
    pub fn stand_in(&self, name: Name) -> Option<Name> {
        let Node { is_known, is_used, is_word, .. } = self[name];
        let is_made_up = self.is_numbered(name, self.column) || self.is_numbered(name, self.t);
        let stand_in = if is_word { Name::ANY_WORD } else { Name::ANY_TEXT };
        (!is_known && !is_used && !is_made_up && name != Name::EMPTY).then_some(stand_in)
    }

    fn is_numbered(&self, name: Name, stem: Name) -> bool {
        name != stem
            && self.prefixes(name).find(|&it| !self[it].byte.is_ascii_digit()) == Some(stem)
    }

    /// How many times `byte` stands at the end of `name`.
    pub fn trailing(&self, name: Name, byte: u8) -> usize {
        self.prefixes(name).take_while(|&name| self[name].byte == byte).count()
    }
}

impl std::ops::Index<Name> for Names {
    type Output = Node;

    #[inline]
    fn index(&self, name: Name) -> &Node {
        &self.nodes[name.0 as usize]
    }
}

impl std::ops::IndexMut<Name> for Names {
    fn index_mut(&mut self, name: Name) -> &mut Node {
        &mut self.nodes[name.0 as usize]
    }
}
