//! Addresses: hosts (RFC 1123), mailboxes (RFC 5321) and resource identifiers (RFC 3986, 3987).

pub(super) const MAX_HOSTNAME: u32 = 253;
pub(super) const MAX_EMAIL: u32 = 254;

const HEX: &str = "[0-9A-Fa-f]";
const ALNUM: &str = "[0-9A-Za-z]";
const LABEL_CHAR: &str = "[-0-9A-Za-z]";
const ATOM_CHARS: &str = "-0-9A-Za-z!#$%&'*+/=?^_`{|}~";
const NON_ASCII: &str = r"\x80-\U0010FFFF";
const MAX_LABEL: usize = 63;
const MAX_LOCAL_PART: usize = 64;

pub(super) fn ipv4() -> String {
    let octet = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])";
    format!(r"{octet}(?:\.{octet}){{3}}")
}

pub(super) fn ipv6() -> String {
    let group = format!("{HEX}{{1,4}}");
    // `::` stands for at least one group. An IPv4 address stands for the last two.
    let forms = |groups: usize| {
        let shortened = (0..groups).map(|before| {
            let head = if before == 0 { ":".into() } else { format!("(?:{group}:){{{before}}}") };
            format!("|{head}:(?:{group}:){{0,{}}}", groups - 1 - before)
        });
        format!("(?:(?:{group}:){{{groups}}}{})", shortened.collect::<String>())
    };
    format!("(?:{}{group}|{}{}|(?:(?:{group}:){{1,7}}|:):)", forms(7), forms(6), ipv4())
}

/// A label without `--` as its third and fourth characters. That marks an encoding, and whether
/// Punycode decodes to a valid name is not a question for an automaton.
fn label(longest: usize) -> String {
    let rest = format!("{LABEL_CHAR}{{0,{}}}{ALNUM}", longest - 5);
    let from_third = format!("(?:{ALNUM}|{LABEL_CHAR}{ALNUM}(?:{rest})?|{ALNUM}-{rest})");
    format!("{ALNUM}(?:{ALNUM}|{LABEL_CHAR}{from_third})?")
}

fn dotted(part: &str) -> String {
    format!(r"(?:{part}\.)*{part}")
}

pub(super) fn hostname() -> String {
    dotted(&label(MAX_LABEL))
}

pub(super) fn hostname_hull() -> String {
    dotted(&format!("{ALNUM}(?:{LABEL_CHAR}{{0,{}}}{ALNUM})?", MAX_LABEL - 2))
}

/// Adds names of up to four labels, in letters that IDNA takes in any context. The limits on
/// length apply to the encoded name, and ten such letters encode to at most 57 characters.
pub(super) fn idn_hostname() -> String {
    let letter = "[0-9a-zß-öø-ÿąćčďęěğıłńňőřśşšťůűźżžά-ώа-яёєіїぁ-ゖァ-ヺー一-龥가-힣]";
    let part = format!("(?:{}|{letter}{{1,10}})", label(24));
    format!(r"(?:{}|(?:{part}\.){{0,3}}{part})", hostname())
}

pub(super) fn idn_hostname_hull() -> String {
    dotted(&format!("[-0-9A-Za-z{NON_ASCII}]+"))
}

pub(super) fn email() -> String {
    mailbox("", &hostname())
}

pub(super) fn idn_email() -> String {
    mailbox(NON_ASCII, &idn_hostname())
}

/// The local part is an atom with dots, or a quoted string without escapes.
fn mailbox(extra: &str, host: &str) -> String {
    let atom = format!("[{ATOM_CHARS}{extra}]");
    let dot_atom = format!(r"(?=[^@]{{1,{MAX_LOCAL_PART}}}@){atom}+(?:\.{atom}+)*");
    let quoted = format!(r#""[ !#-\[\]-~]{{1,{}}}""#, MAX_LOCAL_PART - 2);
    format!(r"(?:{dot_atom}|{quoted})@(?:{host}|\[(?:{}|IPv6:{})\])", ipv4(), ipv6())
}

pub(super) fn email_hull() -> String {
    mailbox_hull("")
}

pub(super) fn idn_email_hull() -> String {
    mailbox_hull(NON_ASCII)
}

/// Some validators also take a display name, as in `Name <mailbox>`.
fn mailbox_hull(extra: &str) -> String {
    let local = format!(r#"(?:{}|".*")"#, dotted(&format!("[{ATOM_CHARS}{extra}]+")));
    let host = dotted(&format!("[-0-9A-Za-z{extra}]+"));
    format!(r"(?s){local}@(?:{host}|\[.+\])|.* <.*@.*")
}

/// The grammar of URIs, with the characters that IRIs add.
pub(super) struct Identifiers {
    /// Allowed wherever a letter is, outside the scheme.
    letters: String,
    /// Allowed in the query alone.
    private: &'static str,
}

impl Identifiers {
    pub const ASCII: Self = Self { letters: String::new(), private: "" };
    const SCHEME: &str = "[A-Za-z][-+.0-9A-Za-z]*:";
    const PLAIN: &str = "-0-9A-Za-z._~!$&'()*+,;=";

    pub fn international() -> Self {
        let planes = (1..14).map(|plane| format!(r"\U{plane:04X}0000-\U{plane:04X}FFFD"));
        let basic = r"\xA0-\uD7FF\uF900-\uFDCF\uFDF0-\uFFEF";
        Self {
            letters: format!(r"{basic}{}\U000E1000-\U000EFFFD", planes.collect::<String>()),
            private: r"\uE000-\uF8FF\U000F0000-\U000FFFFD\U00100000-\U0010FFFD",
        }
    }

    pub fn absolute(&self) -> String {
        format!("{}(?:{}|{}){}", Self::SCHEME, self.rooted(), self.rootless(":@"), self.suffix())
    }

    pub fn reference(&self) -> String {
        let (scheme, rooted, suffix) = (Self::SCHEME, self.rooted(), self.suffix());
        // Without a scheme, a colon in the first segment would be read as ending one.
        let (opaque, relative) = (self.rootless(":@"), self.rootless("@"));
        format!("(?:(?:{scheme})?{rooted}|{scheme}{opaque}|{relative}){suffix}")
    }

    /// An authority and a path, or a path from the root.
    fn rooted(&self) -> String {
        format!("(?://{}{}|/{})", self.authority(), self.path(), self.rootless(":@"))
    }

    /// Nothing, or a path whose first segment is not empty and may use `extra`.
    fn rootless(&self, extra: &str) -> String {
        format!("(?:{}+{})?", self.unit(extra), self.path())
    }

    fn suffix(&self) -> String {
        let (query, fragment) = (self.unit(&format!(":@/?{}", self.private)), self.unit(":@/?"));
        format!(r"(?:\?{query}*)?(?:#{fragment}*)?")
    }

    fn authority(&self) -> String {
        let literal = format!(r"\[(?:{}|[Vv]{HEX}+\.[{}:]+)\]", ipv6(), Self::PLAIN);
        format!("(?:{}*@)?(?:{literal}|{}*)(?::[0-9]*)?", self.unit(":"), self.unit(""))
    }

    /// Nothing, or segments that each follow a slash.
    fn path(&self) -> String {
        format!("(?:/{}*)?", self.unit(":@/"))
    }

    /// One character, possibly from `extra`, or one percent-encoded byte.
    fn unit(&self, extra: &str) -> String {
        format!("(?:[{}{}{extra}]|%{HEX}{HEX})", Self::PLAIN, self.letters)
    }
}
