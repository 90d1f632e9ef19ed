//! The drafts of JSON Schema, and which keywords each of them has.

use std::ops::RangeInclusive;

/// A version of the specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Draft {
    V4,
    V6,
    V7,
    V2019,
    V2020,
    /// 2020-12, together with the older spellings.
    Unstated,
}

impl Draft {
    /// The draft whose meta-schema has this URI.
    pub(crate) fn named(uri: &str) -> Option<Self> {
        match standard_path(uri)? {
            "draft-04/schema" => Some(Self::V4),
            "draft-06/schema" => Some(Self::V6),
            "draft-07/schema" => Some(Self::V7),
            "draft/2019-09/schema" => Some(Self::V2019),
            "draft/2020-12/schema" => Some(Self::V2020),
            "schema" => Some(Self::Unstated),
            _ => None,
        }
    }

    /// Whether the URI names a draft before 4, in which familiar keywords mean other things.
    pub(crate) fn is_obsolete(uri: &str) -> bool {
        let version = standard_path(uri).and_then(|path| path.strip_prefix("draft-0"));
        version.is_some_and(|rest| rest.starts_with(['0', '1', '2', '3']))
    }

    /// Whether `$ref` hides the keywords beside it.
    pub(crate) fn ref_stands_alone(self) -> bool {
        self <= Self::V7
    }

    pub(crate) fn has(self, keyword: Keyword) -> bool {
        self == Self::Unstated || keyword.drafts().contains(&self)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::V4 => "draft 4",
            Self::V6 => "draft 6",
            Self::V7 => "draft 7",
            Self::V2019 => "draft 2019-09",
            Self::V2020 | Self::Unstated => "draft 2020-12",
        }
    }
}

/// What follows the host in a URI of the specification's own.
pub(crate) fn standard_path(uri: &str) -> Option<&str> {
    let rest = uri.strip_prefix("http://").or_else(|| uri.strip_prefix("https://"))?;
    Some(rest.strip_prefix("json-schema.org/")?.trim_end_matches('#'))
}

/// What the value of a keyword is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holds {
    /// A subschema, or an array of them.
    Schemas,
    /// An object whose members are subschemas.
    NamedSchemas,
    Data,
}

macro_rules! keywords {
    ($($variant:ident $name:literal $holds:ident $first:ident $last:ident,)*) => {
        /// A keyword that can bear on validity.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Keyword {
            $($variant,)*
        }

        impl Keyword {
            const NAMES: &[&str] = &[$($name,)*];

            pub(crate) fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub(crate) fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }

            pub(crate) fn holds(self) -> Holds {
                match self {
                    $(Self::$variant => Holds::$holds,)*
                }
            }

            fn drafts(self) -> RangeInclusive<Draft> {
                match self {
                    $(Self::$variant => Draft::$first..=Draft::$last,)*
                }
            }
        }
    };
}

// Validators keep `definitions`, `dependencies` and `additionalItems` alive in later drafts.
keywords! {
    Ref "$ref" Data V4 V2020,
    RecursiveRef "$recursiveRef" Data V2019 V2019,
    DynamicRef "$dynamicRef" Data V2020 V2020,
    Definitions "definitions" NamedSchemas V4 V2020,
    Defs "$defs" NamedSchemas V2019 V2020,
    AllOf "allOf" Schemas V4 V2020,
    AnyOf "anyOf" Schemas V4 V2020,
    OneOf "oneOf" Schemas V4 V2020,
    Not "not" Schemas V4 V2020,
    If "if" Schemas V7 V2020,
    Then "then" Schemas V7 V2020,
    Else "else" Schemas V7 V2020,
    Type "type" Data V4 V2020,
    Enum "enum" Data V4 V2020,
    Const "const" Data V6 V2020,
    Minimum "minimum" Data V4 V2020,
    Maximum "maximum" Data V4 V2020,
    ExclusiveMinimum "exclusiveMinimum" Data V4 V2020,
    ExclusiveMaximum "exclusiveMaximum" Data V4 V2020,
    MultipleOf "multipleOf" Data V4 V2020,
    MinLength "minLength" Data V4 V2020,
    MaxLength "maxLength" Data V4 V2020,
    Pattern "pattern" Data V4 V2020,
    Format "format" Data V4 V2020,
    Inline "x-tokensieve" Data V4 V2020,
    Properties "properties" NamedSchemas V4 V2020,
    PatternProperties "patternProperties" NamedSchemas V4 V2020,
    AdditionalProperties "additionalProperties" Schemas V4 V2020,
    UnevaluatedProperties "unevaluatedProperties" Schemas V2019 V2020,
    PropertyNames "propertyNames" Schemas V6 V2020,
    Required "required" Data V4 V2020,
    MinProperties "minProperties" Data V4 V2020,
    MaxProperties "maxProperties" Data V4 V2020,
    Dependencies "dependencies" NamedSchemas V4 V2020,
    DependentRequired "dependentRequired" Data V2019 V2020,
    DependentSchemas "dependentSchemas" NamedSchemas V2019 V2020,
    PrefixItems "prefixItems" Schemas V2020 V2020,
    Items "items" Schemas V4 V2020,
    AdditionalItems "additionalItems" Schemas V4 V2020,
    UnevaluatedItems "unevaluatedItems" Schemas V2019 V2020,
    Contains "contains" Schemas V6 V2020,
    MinContains "minContains" Data V2019 V2020,
    MaxContains "maxContains" Data V2019 V2020,
    MinItems "minItems" Data V4 V2020,
    MaxItems "maxItems" Data V4 V2020,
    UniqueItems "uniqueItems" Data V4 V2020,
}

/// Whether some draft has a keyword of this name that can bear on validity.
pub fn is_keyword(name: &str) -> bool {
    Keyword::named(name).is_some() || name == "contentEncoding"
}

/// The keyword that an unknown name differs from only by case, punctuation or one slip.
pub fn misspelt(name: &str) -> Option<&'static str> {
    const LONGEST: usize = 24;
    // The common annotations are spared the search.
    if matches!(name, "description" | "title" | "default" | "examples" | "id" | "$id" | "$schema")
        || name.len() > LONGEST
        || name.starts_with("x-")
    {
        return None;
    }
    fn letters(name: &str) -> impl DoubleEndedIterator<Item = u8> {
        name.bytes().filter(|byte| !b"$_- ".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    let written: Vec<u8> = letters(name).collect();
    let (first, last) = (written.first().copied(), written.last().copied());
    let near = |keyword: &&str| {
        keyword.len().abs_diff(written.len()) <= 1
            && (letters(keyword).next() == first || letters(keyword).next_back() == last)
    };
    // Among short words, one slip too often makes another word.
    let is_slip = |keyword: &&str| {
        let meant: Vec<u8> = letters(keyword).collect();
        // One slip leaves all but two letters in their places, counting from either end.
        let same = |(a, b): &(&u8, &u8)| a == b;
        let kept = meant.iter().zip(&written).take_while(same).count()
            + meant.iter().rev().zip(written.iter().rev()).take_while(same).count();
        meant.len().min(written.len()) >= 4
            && kept + 2 >= meant.len()
            && strsim::generic_damerau_levenshtein(&meant, &written) == 1
    };
    let candidates = || Keyword::NAMES.iter().copied().filter(near);
    let same = candidates().find(|keyword| letters(keyword).eq(written.iter().copied()));
    same.or_else(|| candidates().find(is_slip))
}
