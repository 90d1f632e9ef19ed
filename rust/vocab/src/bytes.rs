//! Each token's bytes, laid out so that reading a token misses the processor's cache only once.

use crate::TokenId;

const SHORT: usize = 14;

#[repr(align(16))]
enum Stored {
    Short { length: u8, bytes: [u8; SHORT] },
    Long { start: u32, end: u32 },
}

pub(crate) struct TokenBytes {
    tokens: Vec<Stored>,
    long: Vec<u8>,
}

impl TokenBytes {
    pub(crate) fn new(tokens: &[&[u8]]) -> Self {
        let mut long = Vec::new();
        let store = |token: &&[u8]| {
            let (start, mut bytes) = (long.len() as u32, [0; SHORT]);
            if let Some(short) = bytes.get_mut(..token.len()) {
                short.copy_from_slice(token);
                return Stored::Short { length: token.len() as u8, bytes };
            }
            long.extend_from_slice(token);
            Stored::Long { start, end: long.len() as u32 }
        };
        Self { tokens: tokens.iter().map(store).collect(), long }
    }

    pub(crate) fn count(&self) -> usize {
        self.tokens.len()
    }

    #[inline]
    pub(crate) fn of(&self, token: TokenId) -> &[u8] {
        match self.tokens.get(token.0 as usize) {
            Some(Stored::Short { length, bytes }) => &bytes[..usize::from(*length)],
            Some(&Stored::Long { start, end }) => &self.long[start as usize..end as usize],
            None => &[],
        }
    }
}
