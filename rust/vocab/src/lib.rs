//! Token bytes, the trie over them, and packed sets of tokens.
//!
//! Everything here is built once per vocabulary, and is immutable afterwards.
//!
//! ```
//! use tokensieve_vocab::{TokenId, TokenTable};
//!
//! let vocab = TokenTable::new(&[b"a", b"b", b"ab", b"<end>"], &[3], &[], 4)?;
//! assert_eq!(vocab.fewest_tokens(b"aab"), Some(vec![TokenId(0), TokenId(2)]));
//! assert!(!vocab.is_text(TokenId(3)));
//! # Ok::<(), tokensieve_vocab::VocabError>(())
//! ```

mod apply;
mod bytes;
mod lengths;
mod mask;
mod pool;
mod preorder;
mod spelling;
mod trie;
mod utf8;
mod vectors;
mod vocabulary;

pub use apply::apply_mask;
pub use mask::{TokenId, TokenSet, allow, allowed, allows, count, forbid};
pub use pool::{beside_pool, in_pool, pool_threads};
pub use preorder::Preorder;
pub use trie::{NodeId, Trie};
pub use utf8::{Utf8, Utf8Step};
pub use vectors::vectorised;
pub use vocabulary::{TokenTable, VocabError};
