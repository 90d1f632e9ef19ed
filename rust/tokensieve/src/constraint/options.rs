//! How schemas and grammars are read. Each default is the same as in Python.

use std::str::FromStr;

use crate::error::quoted;
use crate::{Constraint, Error};

/// Defines an enumerated option whose first variant is the default, with its spellings.
macro_rules! option {
    ($(#[$doc:meta])* $kind:ident = $name:literal {
        $($(#[$about:meta])* $variant:ident = $spelling:literal,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub enum $kind {
            #[default]
            $($(#[$about])* #[doc = concat!("\n\nParsed from `", $spelling, "`.")] $variant,)*
        }

        impl FromStr for $kind {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                match text {
                    $($spelling => Ok(Self::$variant),)*
                    _ => Err(unknown($name, &[$($spelling),*], text)),
                }
            }
        }
    };
}

fn unknown(option: &str, known: &[&str], found: &str) -> Error {
    let (known, found) = (known.join("', '"), quoted(found));
    Error::refusal(format!("{option} must be one of ('{known}'), not {found}"))
}

option! {
    /// The order in which an object's declared properties are written.
    PropertyOrder = "property_order" {
        /// That of the schema.
        Schema = "schema",
        /// That of the schema for required properties, while optional ones may come anywhere.
        Required = "required",
        /// Every order.
        Any = "any",
    }
}

option! {
    /// What may stand between the lexemes of JSON. Nothing ever follows the value.
    Whitespace = "whitespace" {
        /// Compact, spaced and indented JSON.
        Flexible = "flexible",
        /// No whitespace.
        Compact = "compact",
        /// One space after each comma and colon.
        Spaced = "spaced",
        /// Whatever JSON allows.
        Any = "any",
    }
}

option! {
    /// Whether an object may have keys that its schema does not describe.
    ExtraProperties = "extra_properties" {
        /// Unless the schema forbids them, as the specification says.
        AsSpecified = "as_specified",
        /// Not if the schema lists `properties` and says nothing of other keys.
        IfStated = "if_stated",
        /// Never.
        Closed = "closed",
    }
}

option! {
    /// What becomes of a keyword that cannot be enforced.
    Unsupported = "unsupported" {
        /// The schema is refused.
        Raise = "raise",
        /// The keyword is dropped, and named in the constraint's warnings.
        Warn = "warn",
    }
}

option! {
    /// How a text divides into the terminals of a Lark grammar.
    Lexer = "lexer" {
        /// In every way, but if the grammar has `%ignore`, no two words run together.
        Words = "words",
        /// In every way.
        Exact = "exact",
        /// As in Lark's LALR parser: by longest match, with keywords before names.
        Greedy = "greedy",
    }
}

option! {
    /// Whose reading of Lark's notation holds.
    Dialect = "dialect" {
        /// Lark's, unless only llguidance's can read the grammar.
        Auto = "auto",
        /// That of the `lark` package.
        Lark = "lark",
        /// That of llguidance, with its extensions.
        Llguidance = "llguidance",
    }
}

/// Which spellings of which valid values [`json_schema`](crate::Constraint::json_schema) allows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SchemaOptions {
    /// The order of declared properties.
    pub property_order: PropertyOrder,
    /// What may stand between lexemes.
    pub whitespace: Whitespace,
    /// Whether objects may have undeclared keys.
    pub extra_properties: ExtraProperties,
    /// The most digits in a number, unless the schema's own numbers need more. The default is 40.
    pub max_digits: Option<u32>,
    /// How deep containers may nest, unless the schema leaves no choice.
    pub max_depth: Option<u32>,
    /// What becomes of a keyword that cannot be enforced.
    pub unsupported: Unsupported,
    /// Whether OpenAPI's `"nullable": true` admits null.
    pub nullable: bool,
    /// A `pattern` that every string and every key must match, at any depth.
    pub every_string: Option<String>,
    /// The URI and the JSON text of each schema that references name. Nothing is ever fetched.
    pub resources: Vec<(String, String)>,
    /// Values of `format`, each with what the decoded text of a string must then match.
    pub formats: Vec<(String, Constraint)>,
}

impl Default for SchemaOptions {
    fn default() -> Self {
        Self {
            property_order: PropertyOrder::default(),
            whitespace: Whitespace::default(),
            extra_properties: ExtraProperties::default(),
            max_digits: Some(40),
            max_depth: None,
            unsupported: Unsupported::default(),
            nullable: false,
            every_string: None,
            resources: Vec::new(),
            formats: Vec::new(),
        }
    }
}

impl SchemaOptions {
    /// Returns the size of the resources and the formats, which are part of the source.
    pub(crate) fn resource_bytes(&self) -> usize {
        self.resources.iter().map(|(_, text)| text.len()).sum::<usize>() + self.format_bytes()
    }

    /// Returns the bytes that a copy of these keeps alive, roughly.
    pub(crate) fn memory(&self) -> usize {
        self.resource_bytes() + 32 * self.format_bytes()
    }

    fn format_bytes(&self) -> usize {
        self.formats.iter().map(|(_, constraint)| constraint.source_bytes).sum()
    }

    /// Returns those that bear on reading the schema.
    pub(crate) fn reading(&self) -> tokensieve_schema::ReadOptions {
        tokensieve_schema::ReadOptions {
            drop_unsupported: self.unsupported == Unsupported::Warn,
            if_stated: self.extra_properties == ExtraProperties::IfStated,
            nullable: self.nullable,
            every_string: self.every_string.clone(),
            own_properties_first: false,
            resources: self.resources.clone(),
        }
    }

    /// Returns those that bear on writing its values.
    pub(crate) fn writing(&self) -> tokensieve_json::JsonOptions {
        tokensieve_json::JsonOptions {
            order: match self.property_order {
                PropertyOrder::Schema => tokensieve_json::Order::Declared,
                PropertyOrder::Required => tokensieve_json::Order::Required,
                PropertyOrder::Any => tokensieve_json::Order::Any,
            },
            whitespace: match self.whitespace {
                Whitespace::Flexible => tokensieve_json::Whitespace::Flexible,
                Whitespace::Compact => tokensieve_json::Whitespace::Compact,
                Whitespace::Spaced => tokensieve_json::Whitespace::Spaced,
                Whitespace::Any => tokensieve_json::Whitespace::Any,
            },
            closed: self.extra_properties == ExtraProperties::Closed,
            max_digits: self.max_digits,
            max_depth: self.max_depth,
        }
    }
}

/// How [`lark`](crate::Constraint::lark) reads a grammar.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LarkOptions {
    /// The rule that a whole text must match. The default is `start`.
    pub start: String,
    /// How text divides into terminals.
    pub lexer: Lexer,
    /// Whether to supply `_INDENT` and `_DEDENT` after `_NEWLINE`, as for Python.
    pub indent: bool,
    /// The dotted name and the text of each grammar that `%import` may name, beside the stock ones.
    /// In llguidance's dialect, `@name` names one too, which may be a JSON Schema.
    pub imports: Vec<(String, String)>,
    /// Whose reading of the notation holds.
    pub dialect: Dialect,
}

impl Default for LarkOptions {
    fn default() -> Self {
        let (lexer, imports, dialect) = Default::default();
        Self { start: "start".into(), lexer, indent: false, imports, dialect }
    }
}

impl LarkOptions {
    pub(crate) fn reading(&self) -> tokensieve_notation::LarkOptions {
        let Self { start, lexer, indent, imports, dialect } = self.clone();
        let dialect = match dialect {
            Dialect::Auto => tokensieve_notation::Dialect::Auto,
            Dialect::Lark => tokensieve_notation::Dialect::Lark,
            Dialect::Llguidance => tokensieve_notation::Dialect::Llguidance,
        };
        let lexer = match lexer {
            Lexer::Words => tokensieve_cfg::Lexer::Words,
            Lexer::Exact => tokensieve_cfg::Lexer::Exact,
            Lexer::Greedy => tokensieve_cfg::Lexer::Greedy,
        };
        tokensieve_notation::LarkOptions { start, lexer, indent, imports, dialect }
    }
}
