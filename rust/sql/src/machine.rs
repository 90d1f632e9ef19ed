//! A database compiled for one vocabulary.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tokensieve_limits::{MOST_FORCED_BYTES, STEP_BYTES, meter};
use tokensieve_regular::{Closing, Likeness, Machine, Stepped};
use tokensieve_vocab::TokenId;

use crate::lex::Point;
use crate::mask::{Cache, fill};
use crate::parse::Reader;
use crate::price::Pricer;
use crate::runs::UNSPELT;
use crate::{Result, SqlLanguage, SqlTables};

/// A reader forgets nothing, so once it has grown by this much it is outgrown.
pub(crate) const MOST_READER_BYTES: usize = 64 << 20;
/// A cache of masks that holds this much is emptied.
const MOST_CACHE_BYTES: usize = 64 << 20;

/// The [`Machine`] of one database.
pub struct SqlMachine {
    pub(crate) pricer: Pricer,
    cache: Cache,
    first_bytes: usize,
}

/// A text that can still be completed.
#[derive(Clone, Copy)]
pub struct SqlPoint {
    pub(crate) point: Point,
    pub(crate) is_complete: bool,
}

impl SqlMachine {
    /// Fails with a character that the vocabulary lacks, if it can write no statement.
    pub fn new(language: &SqlLanguage, tables: Arc<SqlTables>) -> std::result::Result<Self, char> {
        let mut pricer = Pricer::new(language.reader(), tables);
        if pricer.after(Reader::START) >= UNSPELT {
            let lacking = b"select 1".iter().find(|&&byte| pricer.tables.weight(byte) > 1);
            return Err(lacking.map_or(' ', |&byte| byte.into()));
        }
        Ok(Self { first_bytes: pricer.memory(), pricer, cache: Cache::default() })
    }

    /// The state at `point`, unless the vocabulary cannot finish from there.
    pub(crate) fn stop(&mut self, point: Point) -> Option<SqlPoint> {
        let is_live = self.pricer.spells_all || self.pricer.price(point, UNSPELT - 1) < UNSPELT;
        is_live.then(|| self.passing(point))
    }

    fn passing(&mut self, point: Point) -> SqlPoint {
        SqlPoint { point, is_complete: self.pricer.reader.is_complete(point) }
    }

    pub(crate) fn mask(
        &mut self,
        point: Point,
        allowance: Option<u64>,
        mask: &mut [u32],
    ) -> Result<bool> {
        if self.cache.bytes > MOST_CACHE_BYTES {
            self.cache = Cache::default();
        }
        let allowance = allowance.or((!self.pricer.spells_all).then_some(UNSPELT - 1));
        fill(&mut self.pricer, &mut self.cache, point, allowance, mask)
    }
}

impl Machine for SqlMachine {
    type State = SqlPoint;

    fn start(&self) -> SqlPoint {
        SqlPoint { point: Point::at(Reader::START), is_complete: false }
    }

    fn is_complete(&self, state: &SqlPoint) -> bool {
        state.is_complete
    }

    fn advance(&mut self, state: &SqlPoint, bytes: &[u8], _: bool) -> Stepped<Option<SqlPoint>> {
        let mut point = state.point;
        for (number, piece) in bytes.chunks(STEP_BYTES).enumerate() {
            if number > 0 {
                meter::next_step()?;
            }
            let Some(next) = self.pricer.reader.read(point, piece)? else { return Ok(None) };
            point = next;
        }
        Ok(self.stop(point))
    }

    fn pass(&mut self, state: &SqlPoint, byte: u8) -> Stepped<Option<SqlPoint>> {
        Ok(self.pricer.reader.read(state.point, &[byte])?.map(|point| self.passing(point)))
    }

    fn is_dead_end(&mut self, state: &SqlPoint) -> Stepped<bool> {
        Ok(self.stop(state.point).is_none())
    }

    fn fill(&mut self, state: &SqlPoint, mask: &mut [u32]) -> Stepped<()> {
        Ok(self.mask(state.point, None, mask).map(drop)?)
    }

    fn forced_bytes(&mut self, state: &SqlPoint) -> Stepped<Vec<u8>> {
        let (reader, mut point, mut forced) = (&mut self.pricer.reader, state.point, Vec::new());
        while forced.len() < MOST_FORCED_BYTES && !reader.is_complete(point) {
            meter::charge(256)?;
            // Letters come in two cases, so they end the search soonest.
            let bytes = (0..=u8::MAX).map(|byte| byte.wrapping_add(b'A'));
            let mut steps = bytes.filter_map(|byte| Some((byte, reader.step(point, byte)?)));
            let (Some((byte, next)), None) = (steps.next(), steps.next()) else { break };
            forced.push(byte);
            point = next;
        }
        Ok(forced)
    }

    fn closing(&mut self, state: &SqlPoint, spare: u32) -> Stepped<Closing> {
        Ok(match self.pricer.closing(state.point)? {
            Some(tokens) if tokens.len() <= spare as usize => Closing::Fits(tokens),
            tokens => Closing::Needs(tokens.map_or(UNSPELT, |tokens| tokens.len() as u64)),
        })
    }

    fn is_roomy(&mut self, state: &SqlPoint, spare: u32) -> Stepped<bool> {
        Ok(state.is_complete || self.pricer.price(state.point, spare.into()) <= spare.into())
    }

    fn fill_within(&mut self, state: &SqlPoint, spare: u32, mask: &mut [u32]) -> Stepped<bool> {
        let is_cut = self.mask(state.point, Some(spare.saturating_sub(1).into()), mask)?;
        if !is_cut {
            return Ok(false);
        }
        // What one reading of a token cannot afford, another may have allowed.
        let mut whole = vec![0; mask.len()];
        let ration = usize::try_from(meter::left() / 2).unwrap_or(usize::MAX);
        let filled = meter::rationed(ration, || self.mask(state.point, None, &mut whole));
        meter::charge(0)?;
        Ok(filled.is_err() || whole != mask)
    }

    fn admits(&mut self, state: &SqlPoint, token: TokenId, spare: u32) -> Stepped<bool> {
        let (tables, allowance) = (self.pricer.tables.clone(), spare.saturating_sub(1).into());
        let next = self.pricer.reader.read(state.point, tables.vocab().bytes(token))?;
        Ok(next.is_some_and(|next| self.pricer.price(next, allowance) <= allowance))
    }

    fn likeness(&mut self, state: &SqlPoint, mut key: &mut dyn Hasher) -> Stepped<Likeness> {
        state.point.hash(&mut key);
        Ok(Likeness::Future)
    }

    /// A made-up name may be a part of its own ending.
    fn has_few_endings(&self, _: &SqlPoint) -> bool {
        false
    }

    /// Those of a short statement, which have the vocabulary's largest runs.
    fn warm(&mut self) -> Stepped<()> {
        let (mut point, mut mask) =
            (self.start().point, vec![0; self.pricer.tables.vocab().words()]);
        for piece in ["SELECT", " a", ".b", ", '", "', 1", " \""] {
            meter::next_step()?;
            let Some(next) = self.pricer.reader.read(point, piece.as_bytes())? else { break };
            point = next;
            self.mask(point, None, &mut mask)?;
        }
        Ok(())
    }

    fn memory(&self) -> usize {
        self.pricer.memory() + self.cache.bytes
    }

    fn is_outgrown(&self) -> bool {
        self.pricer.memory() > self.first_bytes + MOST_READER_BYTES
    }
}
