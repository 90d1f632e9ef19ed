//! What masks need to know about a vocabulary, whatever the schema.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use tokensieve_automata::{CharSet, Dfa};
use tokensieve_limits::meter;
use tokensieve_regular::{Cache, Sieve};
use tokensieve_schema::{UNBOUNDED, spell};
use tokensieve_vocab::{Preorder, TokenId, TokenTable, allow, in_pool};

use super::ends::{EndGroups, EndsKey};
use super::normalized::{
    Context, Item, NormalizedTrie, Staying, StringTokens, is_structural, normalize,
};
use super::plain::Swept;
use super::string_masks::{StringMask, StringMaskKey};
use super::warm::warm_common_formats;
use crate::Whitespace;
use crate::read::{Cursor, Decoder, Gap, MOST_INDENT, Scanner, is_whitespace};

const CACHE_BYTES: usize = 64 << 20;
const WARMED_BYTES: usize = 64 << 10;
const SWEPT_BYTES: usize = 8 << 20;
const ENDS_BYTES: usize = 32 << 20;
/// Masks are built ahead for any string with up to this many characters left.
const MOST_PREPARED_LENGTH: u32 = 128;

/// The JSON tables of one vocabulary, and the cache of string masks that all schemas share.
pub struct JsonTables {
    /// Tells its answers from those of other vocabularies.
    pub(super) id: u64,
    sieve: Arc<Sieve>,
    chars: CharSet,
    /// Tokens that are string content as they stand: no quote, backslash or control character.
    pub(crate) plain: Vec<u32>,
    preorder: Preorder,
    /// Every byte or character of a completion is a token, so a length in bytes bounds a length in tokens.
    pub spells_bytewise: bool,
    /// What the owner of the vocabulary needs in order to make a [`Guest`](crate::Guest).
    pub attached: OnceLock<Box<dyn Any + Send + Sync>>,
    /// Boxed, since cached masks go by the addresses of their tries.
    policies: [OnceLock<Box<Tries>>; 4],
    pub(super) cache: Cache<StringMaskKey, Arc<StringMask>>,
    /// The automata whose masks a compile has built lately.
    pub(super) warmed: Cache<(u64, Whitespace), ()>,
    /// By the ids of automata.
    pub(super) swept: Cache<u64, Swept>,
    pub(super) ends: Cache<EndsKey, Arc<EndGroups>>,
    /// By the id of an automaton, and the least characters that are left.
    pub(super) dearest: Cache<(u64, u32), Option<u32>>,
}

/// The normalized tries for one whitespace policy.
pub(crate) struct Tries {
    /// From outside a string, by the gap: open, shut, just after a line feed, and due.
    outside: [NormalizedTrie; 4],
    /// Tokens that begin with blanks, with how many, most first.
    indents: Vec<(usize, TokenId)>,
    /// Tokens with commas that may be outside strings, with how many, most first.
    commas: Vec<(u32, TokenId)>,
    /// From between two characters of a string: the tokens that end it.
    pub closing: NormalizedTrie,
    /// From there: all tokens but the plain ones.
    pub content: StringTokens,
}

impl JsonTables {
    pub fn new(sieve: Arc<Sieve>) -> Self {
        let vocab = sieve.vocab();
        let mut plain = vec![0; vocab.words()];
        for (token, _) in vocab.text_tokens().filter(|(_, bytes)| is_plain(bytes)) {
            allow(&mut plain, token);
        }
        let stands_alone = |char| sieve.standalone().contains(char);
        let has_bytes =
            (0x80..0xc0).chain(0x20..0x7f).all(|byte| vocab.fewest_tokens(&[byte]).is_some());
        let has_chars = vocab.finishes_chars() && sieve.spellable().is_subset(sieve.standalone());
        let has_leads = || {
            let is_used = |&byte: &u8| vocab.trie().child(vocab.trie().root(), byte).is_some();
            (0xc2..0xf5).filter(is_used).all(|byte| vocab.fewest_tokens(&[byte]).is_some())
        };
        let spells_bytewise =
            (has_bytes && has_leads()) || (has_chars && "0123456789-.e".chars().all(stands_alone));
        let sorted = vocab.trie().below(vocab.trie().root()).iter();
        let preorder = Preorder::new(sorted.map(|&it| (it, vocab.bytes(it))), vocab.trie().nodes());
        let tables = Self {
            id: crate::unique_number(),
            chars: writable(sieve.spellable()),
            sieve,
            plain,
            preorder,
            spells_bytewise,
            attached: OnceLock::new(),
            policies: Default::default(),
            cache: Cache::new(CACHE_BYTES),
            warmed: Cache::new(WARMED_BYTES),
            swept: Cache::new(SWEPT_BYTES),
            ends: Cache::new(ENDS_BYTES),
            dearest: Cache::new(WARMED_BYTES),
        };
        tables.prepare(Whitespace::Flexible);
        meter::unmetered(|| warm_common_formats(&tables));
        tables
    }

    pub(crate) fn sieve(&self) -> &Sieve {
        &self.sieve
    }

    pub(crate) fn vocab(&self) -> &TokenTable {
        self.sieve.vocab()
    }

    /// All tokens, from their first byte.
    pub(crate) fn all_tokens(&self) -> Staying<'_> {
        Staying { trie: self.vocab().trie(), preorder: &self.preorder }
    }

    /// The characters whose canonical spelling the vocabulary can write.
    pub(crate) fn chars(&self) -> &CharSet {
        &self.chars
    }

    /// Returns whether the vocabulary rules out no text of any schema.
    pub fn spells_all(&self) -> bool {
        self.sieve.spellable().is_all()
    }

    /// Builds the tables for a policy, so that no step has to.
    pub(crate) fn prepare(&self, policy: Whitespace) {
        if self.policies[policy as usize].get().is_none() {
            meter::unmetered(|| self.build(policy));
        }
    }

    fn build(&self, policy: Whitespace) {
        // Built outside the lock: a thread of the pool that waited for itself would never wake.
        _ = self.policies[policy as usize].set(in_pool(|| Tries::new(self.vocab(), policy).into()));
        let dfa = Dfa::any().within(&self.chars).expect("no charge fails");
        for (state, any_escape) in
            dfa.start().into_iter().flat_map(|start| [(start, false), (start, true)])
        {
            let (scanner, cursor) =
                (Scanner { dfa: &dfa, any_escape }, Cursor { state, min: 0, max: UNBOUNDED });
            self.string_mask(&self.tries(policy).content, true, scanner, true, cursor);
            self.string_mask_in_char(scanner, cursor, Decoder::Backslash);
            for max in
                (0..=self.vocab().longest_chars().min(MOST_PREPARED_LENGTH)).filter(|_| any_escape)
            {
                let cursor = Cursor { max, ..cursor };
                self.string_mask(&self.tries(policy).content, true, scanner, true, cursor);
            }
        }
    }

    pub(crate) fn tries(&self, policy: Whitespace) -> &Tries {
        self.policies[policy as usize].get().expect("an index prepares its policy")
    }
}

fn is_plain(bytes: &[u8]) -> bool {
    !bytes.iter().any(|byte| matches!(byte, ..0x20 | b'"' | b'\\'))
}

fn writable(spellable: &CharSet) -> CharSet {
    let can_write =
        |&char: &char| spell(char.encode_utf8(&mut [0; 4])).chars().all(|c| spellable.contains(c));
    let ascii = ('\0'..='\x7f').filter(can_write);
    let others = spellable.ranges().iter().filter(|range| range.1 >= 0x80);
    let others =
        others.filter_map(|&(lo, hi)| char::from_u32(lo.max(0x80)).zip(char::from_u32(hi)));
    CharSet::from_ranges(ascii.map(|char| (char, char)).chain(others))
}

impl Tries {
    fn new(vocab: &TokenTable, policy: Whitespace) -> Self {
        let is_outside = |bytes: &[u8]| {
            let first = bytes.iter().find(|&&byte| !is_whitespace(byte));
            first.is_none_or(|&byte| is_structural(byte))
                && normalize(bytes, Whitespace::Any, Gap::Open, false).is_some()
        };
        // Most tokens can only be plain content.
        let tokens = vocab.text_tokens().filter(|(_, bytes)| !is_plain(bytes) || is_outside(bytes));
        let tokens: Vec<_> = tokens.collect();
        let items = |gap, inside| {
            let tokens = tokens.iter().filter(move |(_, bytes)| !(inside && is_plain(bytes)));
            let item = |&(token, bytes)| {
                Some(Item { bytes: normalize(bytes, policy, gap, inside)?, token, prefix: 0 })
            };
            tokens.filter_map(item).collect::<Vec<_>>()
        };
        let outside = |gap| NormalizedTrie::new(items(gap, false), Context::Outside);
        let ((open, shut), (indent, due)) = rayon::join(
            || (outside(Gap::Open), outside(Gap::Shut)),
            || (outside(Gap::Indent(0)), outside(Gap::Due)),
        );
        let blanks = |token| {
            vocab.bytes(token).iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
        };
        let mut indents: Vec<_> =
            indent.tokens.iter().map(|&token| (blanks(token), token)).collect();
        indents.retain(|&(blanks, _)| blanks > 0);
        indents.sort_unstable_by(|a, b| b.cmp(a));

        let mut in_string = items(Gap::Open, true);
        let mut content = StringTokens::new(&in_string, 0);
        content.chars = content.chars.max(vocab.longest_chars());
        in_string.retain(|item| Decoder::default().find_quote(&item.bytes) != Ok(None));
        let closing = NormalizedTrie::new(in_string, Context::Inside(Decoder::default()));
        let count = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b',').count() as u32;
        let may_be_outside = |bytes: &[u8]| bytes.contains(&b'"') || is_outside(bytes);
        let tokens =
            tokens.into_iter().filter(|(_, bytes)| count(bytes) > 0 && may_be_outside(bytes));
        let mut commas: Vec<_> = tokens.map(|(token, bytes)| (count(bytes), token)).collect();
        commas.sort_unstable_by(|a, b| b.cmp(a));
        Self { outside: [open, shut, indent, due], indents, commas, closing, content }
    }

    /// The tokens that may have at least so many commas outside strings.
    pub fn with_commas(&self, least: u32) -> impl Iterator<Item = TokenId> {
        self.commas.iter().take_while(move |&&(count, _)| count >= least).map(|&(_, token)| token)
    }

    /// The trie for a point outside strings, and the tokens in it that would indent too far.
    pub fn outside(&self, gap: Gap) -> (&NormalizedTrie, impl Iterator<Item = TokenId>) {
        let (index, room) = match gap {
            Gap::Open => (0, usize::MAX),
            Gap::Shut => (1, usize::MAX),
            Gap::Indent(blanks) => (2, usize::from(MOST_INDENT - blanks)),
            Gap::Due => (3, usize::MAX),
        };
        let too_far = self.indents.iter().take_while(move |&&(blanks, _)| blanks > room);
        (&self.outside[index], too_far.map(|&(_, token)| token))
    }
}
