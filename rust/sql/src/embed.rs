//! What a grammar needs in order to have a statement as one of its terminals.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;
use tokensieve_limits::{deep, meter};
use tokensieve_regular::{Closing, Likeness, Machine};
use tokensieve_vocab::{NodeId, TokenId, Trie};

use crate::lex::Point;
use crate::names::is_word_byte;
use crate::parse::Reader;
use crate::runs::UNSPELT;
use crate::{Result, SqlLanguage, SqlMachine, SqlTables};

/// A text that can still be completed, with the machine that reads it.
///
/// What follows a statement may not go on its last word. So a completion ends in a space.
#[derive(Clone)]
pub struct SqlState {
    owner: Arc<Mutex<Owner>>,
    point: Point,
    is_complete: bool,
}

enum Owner {
    Reader(Box<Reader>),
    Machine(Box<SqlMachine>),
}

impl Owner {
    fn reader(&mut self) -> &mut Reader {
        match self {
            Self::Reader(reader) => reader,
            Self::Machine(machine) => &mut machine.pricer.reader,
        }
    }
}

impl SqlLanguage {
    /// The state before any text. Fails as [`SqlMachine::new`] does.
    pub fn start(&self, tables: Option<Arc<SqlTables>>) -> std::result::Result<SqlState, char> {
        let owner = match tables {
            Some(tables) => Owner::Machine(SqlMachine::new(self, tables)?.into()),
            None => Owner::Reader(self.reader().into()),
        };
        Ok(SqlState {
            owner: Arc::new(owner.into()),
            point: Point::at(Reader::START),
            is_complete: false,
        })
    }
}

impl SqlState {
    /// Returns whether the statement may end here.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// As [`Machine::likeness`].
    pub fn likeness(&self, mut key: &mut dyn Hasher) -> Likeness {
        self.point.hash(&mut key);
        Likeness::Future
    }

    /// The state after `bytes`, if the text can then still be completed.
    pub fn read(&self, bytes: &[u8]) -> Result<Option<Self>> {
        let mut owner = self.owner.lock();
        let reader = owner.reader();
        let next = reader.read(self.point, bytes)?;
        Ok(next.map(|point| Self {
            owner: self.owner.clone(),
            point,
            is_complete: reader.is_complete(point),
        }))
    }

    /// How many bytes of `text` are taken, unless all are. Adds to `ends` the lengths at which the
    /// statement may end and the rest of `text` follow.
    pub fn walk(&self, text: &[u8], ends: &mut Vec<usize>) -> Result<Option<usize>> {
        let (mut owner, mut point) = (self.owner.lock(), self.point);
        for (at, &byte) in text.iter().enumerate() {
            let is_in_word = at > 0 && is_word_byte(text[at - 1]) && is_word_byte(byte);
            if at > 0 && !is_in_word && owner.reader().is_complete(point) {
                ends.push(at);
            }
            let Some(next) = owner.reader().read(point, &[byte])? else { return Ok(Some(at)) };
            point = next;
        }
        Ok(None)
    }

    /// Adds to `tokens` those whose bytes in `heads` complete the statement.
    pub fn endings(&self, heads: &Trie, tokens: &mut Vec<TokenId>) -> Result<()> {
        fn below(
            reader: &mut Reader,
            point: Point,
            heads: &Trie,
            node: NodeId,
            tokens: &mut Vec<TokenId>,
        ) -> Result<()> {
            for (byte, child) in heads.children(node) {
                meter::charge(6)?;
                let Some(next) = reader.step(point, byte) else { continue };
                if !heads.tokens(child).is_empty() && reader.is_complete(next) {
                    tokens.extend(heads.tokens(child));
                }
                deep(|| below(reader, next, heads, child, tokens))?;
            }
            Ok(())
        }
        below(self.owner.lock().reader(), self.point, heads, heads.root(), tokens)
    }

    /// Overwrites `mask` with the tokens after which the statement closes in fewer than `spare`
    /// more. Returns whether that may have left any out.
    pub fn fill(&self, spare: Option<u32>, mask: &mut [u32]) -> Result<bool> {
        match (&mut *self.owner.lock(), spare) {
            (Owner::Machine(machine), None | Some(2..)) => {
                machine.mask(self.point, spare.map(|spare| u64::from(spare) - 2), mask)
            }
            _ => {
                mask.fill(0);
                Ok(true)
            }
        }
    }

    /// The tokens that [`Self::closing`] takes at most, or any such bound that is within `enough`.
    pub fn price(&self, enough: u64) -> u64 {
        let Owner::Machine(machine) = &mut *self.owner.lock() else { return UNSPELT };
        machine.pricer.price(self.point, enough.saturating_sub(1))
            + machine.pricer.tables.weight(b' ')
    }

    /// A short way to finish.
    pub fn closing(&self) -> Result<Closing> {
        let Owner::Machine(machine) = &mut *self.owner.lock() else {
            return Ok(Closing::Needs(UNSPELT));
        };
        let both = machine
            .pricer
            .closing(self.point)?
            .zip(machine.pricer.tables.vocab().fewest_tokens(b" "));
        Ok(both
            .map_or(Closing::Needs(UNSPELT), |(own, space)| Closing::Fits([own, space].concat())))
    }

    /// Bytes that its machine holds, roughly.
    pub fn memory(&self) -> usize {
        match &*self.owner.lock() {
            Owner::Reader(reader) => reader.memory(),
            Owner::Machine(machine) => machine.memory(),
        }
    }

    /// As [`Machine::is_outgrown`].
    pub fn is_outgrown(&self) -> bool {
        matches!(&*self.owner.lock(), Owner::Machine(machine) if machine.is_outgrown())
    }
}
