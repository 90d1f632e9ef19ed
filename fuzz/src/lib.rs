//! What the fuzz targets share: compiling within bounds, and a walk that checks every mask.

mod bounds;
pub mod generate;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use bounds::{as_compile, as_step};
use tokensieve::TokenId;
use tokensieve::{Constraint, Error, Index, Limits, Matcher, MatcherOptions, Vocabulary};

const END: TokenId = TokenId(0);
const STEPS: usize = 12;
const BUDGET: u32 = 14;
/// Tokens that cross the seams of JSON and of usual grammars, or hold parts of characters.
const LONG_TOKENS: &[u8] = b"ab~ba~aa~abc~a b~ a~a ~a\n~\n ~\n  ~  ~12~0.~.5~-1~e1~1,~1]~1}~{\"~\":~\
    \":\"~\",\"~\"}~\"]~[\"~\"a~a\"~\"\"~[]~{}~}]~}}~]]~, ~: ~true~null~ul~\\n~\\\"~\\u00~()~((~))~a(~a)~\
    a+~+1~if~\xc3\xa9~a\xc3~\xa9a~\xe6\xb0~\xe6\xb0\xb4";

static VOCAB: LazyLock<Vocabulary> = LazyLock::new(|| {
    let bytes: Vec<u8> = (0..=u8::MAX).collect();
    let texts = bytes.chunks(1).chain(LONG_TOKENS.split(|&byte| byte == b'~'));
    Vocabulary::new([&b"<end>"[..]].into_iter().chain(texts), &[END.0]).expect("it is well formed")
});

/// Runs `compile`, which may refuse.
pub fn compiled<T>(compile: impl FnOnce() -> Result<T, Error>) -> Option<T> {
    match as_compile(compile) {
        Ok(value) => Some(value),
        Err(Error::StepLimit(reason)) => panic!("a step's error from a compile: {reason}"),
        Err(error) => {
            assert!(error.to_string().len() < 1000, "a long message: {error}");
            None
        }
    }
}

/// Walks `language` freely and within a budget, and returns the prefixes that were written.
pub fn walk(language: &Constraint, seed: &[u8]) -> Vec<Vec<u8>> {
    let Some(index) = compiled(|| Index::new(language, &VOCAB, &Limits::DEFAULT)) else {
        return Vec::new();
    };
    let mut walk = Walk { language, choices: DefaultHasher::new(), text: Vec::new() };
    seed.hash(&mut walk.choices);
    let walked = [None, Some(BUDGET)].map(|max_tokens| {
        let options = MatcherOptions { max_tokens, ..MatcherOptions::default() };
        let start = as_step(|| index.matcher(options));
        match start.and_then(|start| walk.run(start, max_tokens)) {
            Ok(()) | Err(Error::Budget { .. }) => {}
            Err(Error::StepLimit(reason)) if reason.contains(" limit ") => {}
            Err(error) => panic!("after {}: {error}", walk.text.escape_ascii()),
        }
        std::mem::take(&mut walk.text)
    });
    walked.into()
}

struct Walk<'a> {
    language: &'a Constraint,
    choices: DefaultHasher,
    text: Vec<u8>,
}

impl Walk<'_> {
    fn run(&mut self, mut matcher: Matcher, max_tokens: Option<u32>) -> Result<(), Error> {
        for _ in 0..max_tokens.map_or(STEPS, |max| max as usize) {
            let allowed = self.checked_mask(&matcher)?;
            let token = self.choose(&allowed);
            as_step(|| matcher.forced_bytes())?;
            assert!(as_step(|| matcher.advance(token))?);
            if token == END {
                return Ok(());
            }
            self.text.extend(VOCAB.token_bytes(token));
        }
        assert!(max_tokens.is_none(), "{} did not close in time", self.text.escape_ascii());
        Ok(())
    }

    /// The reference reads each token's bytes in turn, with none of the masks' tables.
    fn checked_mask(&self, matcher: &Matcher) -> Result<Vec<TokenId>, Error> {
        let (allowed, text) = (as_step(|| matcher.allowed_tokens())?, self.text.escape_ascii());
        assert!(!allowed.is_empty(), "a dead end after {text}");
        for token in (0..VOCAB.size() as u32).map(TokenId) {
            let is_taken = matcher.validate(&[token])? == 1;
            let bytes = VOCAB.token_bytes(token).escape_ascii();
            assert_eq!(allowed.binary_search(&token).is_ok(), is_taken, "{bytes} after {text}");
        }
        assert_eq!(allowed[0] == END, self.language.matches(&self.text)?, "the end of {text}");
        Ok(allowed)
    }

    /// Half the time it takes a long token if there is one, since those find the seams.
    fn choose(&mut self, allowed: &[TokenId]) -> TokenId {
        self.choices.write_u8(0);
        let draw = self.choices.finish() as usize;
        let long = &allowed[allowed.partition_point(|token| token.0 <= 256)..];
        let among = if draw.is_multiple_of(2) && !long.is_empty() { long } else { allowed };
        among[draw / 2 % among.len()]
    }
}
