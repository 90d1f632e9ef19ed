//! Shows that a context is safe, with no stack in view.
//!
//! A context after a lexeme is *safe* if each terminal that may have to come next can be written
//! there with its usual text, perhaps after a separator, and if the text can end there where it may
//! have to. A terminal whose usual text leaves a safe context has a price. So by induction, any run
//! of such terminals that the rules allow can be written, at the sum of their prices.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_cfg::Fault;
use tokensieve_limits::meter;

use super::followers::{Followers, FollowersId};
use super::usual::{Gap, Separator};
use super::{Completer, Context};
use crate::compile::{NEVER, NodeId, TerminalId, Uses};
use crate::lex::{Kind, LexemeId};
use crate::table::{Id, Table, distinct};
use crate::{Error, Result};

/// Up to this many pairs of a context and a terminal are tried, to spare finding what follows what.
const MOST_PAIRS: usize = 100_000;
/// In a larger network, prices too are spared that.
const MOST_NODES: usize = 5000;

#[derive(Default)]
pub(super) struct Safety {
    /// By lexeme: its usual text, and the context that this leaves.
    pub usual: Vec<Option<(Arc<str>, Context)>>,
    /// By scope, ignored texts, the cheapest first. One more scope has those that may end a grammar.
    pub separators: Vec<Arc<[Separator]>>,
    pub trailing: Vec<TerminalId>,
    pub followers: Table<FollowersId, Followers>,
    pub followers_of: FxHashMap<LexemeId, FollowersId>,
    pub uses: Option<Uses>,
    /// All terminals, if each can follow the usual text of each. Then all have prices.
    pub everything: Option<FollowersId>,
    /// Otherwise, the lexemes after which every run of terminals may hold one with no price.
    never_safe: FxHashSet<LexemeId>,
    separator_prices: FxHashMap<(FollowersId, Context), Option<u64>>,
    pub separated: FxHashMap<(Context, usize, usize), Option<Context>>,
}

impl Completer {
    pub(super) fn survey(&mut self) -> Result<(), Error> {
        if !self.parser.lexicon.has_contexts {
            return Ok(());
        }
        for lexeme in self.parser.lexicon.ids() {
            let usual = self.find_usual(lexeme);
            let state = |reason| Fault::limit(reason, self.parser.network.describe(lexeme).1);
            self.safety.usual.push(usual.map_err(|error| state(error.0))?);
        }
        self.safety.trailing = self.parser.network.trailing().collect();
        for ignored in
            self.parser.network.scopes.clone().into_iter().chain([self.safety.trailing.clone()])
        {
            let separators = self.find_separators(ignored)?;
            self.safety.separators.push(separators.into());
        }
        if !self.try_everything()? {
            self.find_never_safe()?;
            self.check_line_starts()?;
        }
        Ok(())
    }

    /// Most grammars can part any two terminals, so which ones meet does not matter.
    fn try_everything(&mut self) -> Result<bool> {
        let (network, lexicon) = (&self.parser.network, &self.parser.lexicon);
        if lexicon.has_indentation() {
            return Ok(false);
        }
        let taken = distinct(network.all_takes().map(|take| take.0).collect());
        let ends = taken.iter().filter_map(|&id| self.usual_end(network.lexeme(id)));
        let ends: FxHashSet<_> = ends.collect();
        // The ignored text at the end of a grammar never has to come.
        let needed = taken.into_iter().filter(|&id| !network.origins[id.index()].is_trailing);
        let lexemes = self.with_scopes(needed);
        if ends.len() * lexemes.len() > MOST_PAIRS {
            return Ok(false);
        }
        let all = Followers { lexemes, has_end: true, has_stray_mark: false };
        let all = self.safety.followers.add(all, ());
        for context in ends.into_iter().chain([Context::default()]) {
            if self.separator_price(all, context)?.is_none() {
                return Ok(false);
            }
        }
        self.safety.everything = Some(all);
        Ok(true)
    }

    fn find_never_safe(&mut self) -> Result<()> {
        let lexemes = self.parser.lexicon.ids().map(|lexeme| self.usual_separator_price(lexeme));
        let separator_prices = lexemes.collect::<Result<Vec<_>>>()?;
        let network = &self.parser.network;
        let has_price = |id| separator_prices[network.lexeme(id).index()].is_some();
        let costs = network.cheapest(|id| if has_price(id) { 1 } else { NEVER }).costs;
        let is_stuck = |node: NodeId| costs[node.index()] == NEVER;
        // The rules after which the rest may have no price.
        let stuck = network.all_calls().filter(|call| is_stuck(call.1));
        let rules = network.rules_below(stuck.map(|call| call.0), |_| true);
        for (id, next, owner) in network.all_takes() {
            let (terminal, is_never_safe) =
                (network.terminal(id), is_stuck(next) || rules.contains(&owner));
            self.safety.never_safe.extend(is_never_safe.then_some(terminal.lexeme));
            if is_never_safe || !has_price(id) {
                let ignored = network.scopes[terminal.scope].iter();
                self.safety.never_safe.extend(ignored.map(|&id| network.lexeme(id)));
            }
        }
        Ok(())
    }

    /// A completion does not know the columns of its lines, so no terminal may depend on that.
    fn check_line_starts(&mut self) -> Result<(), Error> {
        for newline in self.parser.lexicon.ids() {
            if !self.parser.lexicon.is_newline(newline) {
                continue;
            }
            let followers = self.followers(newline)?;
            for (lexeme, _) in self.safety.followers.key(followers).lexemes.clone() {
                meter::charge(8)?;
                if self.parser.lexicon.text(lexeme).is_some() && self.sees_column(lexeme)? {
                    let (name, span) = self.parser.network.describe(lexeme);
                    let reason = format!(
                        "with indentation, {name} may start a line, so its look-behind cannot tell \
                         a line feed from a blank"
                    );
                    return Err(Fault { reason, span, is_limit: false }.into());
                }
            }
        }
        Ok(())
    }

    /// Returns whether `context` is safe after any lexeme.
    #[inline]
    pub(super) fn is_safe_everywhere(&mut self, context: Context) -> Result<bool> {
        match self.safety.everything {
            Some(all) => Ok(self.separator_price(all, context)?.is_some()),
            None => Ok(!self.parser.lexicon.has_contexts),
        }
    }

    /// Returns whether `context` is safe after `lexeme`.
    pub(super) fn is_safe(&mut self, lexeme: LexemeId, context: Context) -> Result<bool> {
        Ok(self.is_safe_everywhere(context)?
            || self.separator_price_if_safe(lexeme, context)?.is_some())
    }

    /// Returns whether what follows the value of a schema is sure to be possible.
    pub fn is_safe_after_value(&mut self, lexeme: LexemeId) -> Result<bool> {
        self.is_safe(lexeme, Context::default())
    }

    /// If `context` is safe after `lexeme`, the most that a separator there may cost.
    pub(super) fn separator_price_if_safe(
        &mut self,
        lexeme: LexemeId,
        context: Context,
    ) -> Result<Option<u64>> {
        if self.safety.never_safe.contains(&lexeme) {
            Ok(None)
        } else {
            self.separator_price_after(lexeme, context)
        }
    }

    /// What a separator after the usual text of `lexeme` may cost, if that has a price at all.
    pub(super) fn usual_separator_price(&mut self, lexeme: LexemeId) -> Result<Option<u64>> {
        if matches!(self.parser.lexicon.kind(lexeme), Kind::Indent | Kind::Dedent) {
            return Ok(Some(0));
        }
        self.usual_end(lexeme).map_or(Ok(None), |end| self.separator_price_after(lexeme, end))
    }

    fn separator_price_after(&mut self, lexeme: LexemeId, context: Context) -> Result<Option<u64>> {
        if !self.parser.lexicon.has_contexts {
            return Ok(Some(0));
        }
        if let Some(all) = self.safety.everything
            && let separator_price @ Some(most) = self.separator_price(all, context)?
            && (most == 0 || self.parser.network.nodes.len() > MOST_NODES)
        {
            return Ok(separator_price);
        }
        let followers = self.followers(lexeme)?;
        self.separator_price(followers, context)
    }

    fn separator_price(&mut self, id: FollowersId, context: Context) -> Result<Option<u64>> {
        if let Some(&known) = self.safety.separator_prices.get(&(id, context)) {
            return Ok(known);
        }
        let Followers { lexemes, has_end, has_stray_mark } = self.safety.followers.key(id);
        let (count, has_end, mut separator_price) =
            (lexemes.len(), *has_end, (!has_stray_mark).then_some(0));
        if has_end && !self.may_end(context)? {
            separator_price = None;
        }
        for at in 0..count {
            let (Some(most), (lexeme, scope)) =
                (separator_price, self.safety.followers.key(id).lexemes[at])
            else {
                break;
            };
            let price =
                |this: &Self, gap: Gap| gap.map_or(0, |at| this.safety.separators[scope][at].price);
            separator_price =
                self.gap(context, lexeme, scope)?.map(|gap| most.max(price(self, gap)));
        }
        self.parser.charge_stored(4)?;
        self.safety.separator_prices.insert((id, context), separator_price);
        Ok(separator_price)
    }

    /// Returns whether the text may end in `context`.
    pub(super) fn may_end(&mut self, context: Context) -> Result<bool> {
        let lexicon = &mut self.parser.lexicon;
        lexicon.pass_end(&lexicon.guards(context.guards))
    }
}
