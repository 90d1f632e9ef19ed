//! Finds the state that most tokens lead to from their length alone.

use tokensieve_limits::meter::spend;
use tokensieve_vocab::{TokenSet, forbid};

use super::bounds::MOST_DEPTH;
use super::symbols::Symbols;
use super::table::{Row, Table};
use super::{Origin, Recognizer, Sieve};

impl Sieve {
    /// Some of the tokens that `recognizer` reads from `state`, by the state that they lead to. They
    /// are those that take the same way as the commonest characters do, and end between two.
    pub(crate) fn ends_by_length<R: Recognizer>(
        &self,
        origin: Origin,
        recognizer: &mut R,
        state: R::State,
    ) -> Vec<(R::State, TokenSet)> {
        let index = self.index(origin);
        let partition = self.non_ascii.partition(recognizer.alphabet(), &self.spellable);
        let mut table = Table::new(recognizer, &self.spellable, partition.usual);
        let mut columns = Vec::from_iter(0..table.columns());
        columns.sort_by_cached_key(|&column| !index.weight(table.symbols(column)));
        let (mut way, mut loops) = (vec![table.row(state)], false);
        while !loops
            && way.len() <= MOST_DEPTH as usize
            && let Some(next) = columns.iter().find_map(|&it| table.after(way[way.len() - 1], it))
        {
            loops = way.len() > 1 && next == way[way.len() - 1];
            way.push(next);
        }
        let mut along = |way: &[Row]| {
            let mut symbols = Symbols::default();
            for &column in &columns {
                if way.windows(2).all(|step| table.after(step[0], column) == Some(step[1])) {
                    symbols = symbols | table.symbols(column);
                }
            }
            symbols
        };
        let (firsts, later) = (along(&way[..way.len().min(2)]), along(&way[1..]));
        let (begins, strays) = (index.beginning(firsts), index.continuing(!later));
        let mut left = Vec::from_iter(begins.iter().zip(&*strays).map(|(it, stray)| it & !stray));
        partition.unusual.remove_from(&mut left);
        self.non_ascii.unfinished().for_each(|token| forbid(&mut left, token));
        spend(way.len() * left.len() / 8);
        let mut ends = Vec::new();
        for (chars, &row) in way.iter().enumerate().skip(1) {
            let is_loop = loops && chars + 1 == way.len();
            let most = if is_loop { u32::MAX } else { (index.prefix.len() + chars) as u32 };
            let short = self.vocab.at_most(most);
            let tokens = left.iter().zip(short).map(|(left, short)| left & short).collect();
            left.iter_mut().zip(short).for_each(|(left, short)| *left &= !short);
            ends.push((table.state(row), TokenSet::from_words(tokens)));
        }
        ends.retain(|end| !end.1.is_empty());
        ends
    }
}
