//! Shows that a context is settled, with no stack in view.
//!
//! Each lexeme has a *usual* text. A context after a lexeme is *settled* if each terminal that may
//! have to come next can be written there as usual, perhaps after a separator, and if the text can
//! end there where it may have to. A terminal whose usual text leaves a settled context has a price.
//! So by induction, any run of such terminals that the rules allow can be written, at the sum of
//! their prices.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokensieve_cfg::Fault;
use tokensieve_limits::meter;

use super::{Completer, Context, Line};
use crate::compile::{BARE, NEVER, Node, NodeId, TerminalId, Uses, plus};
use crate::lex::{Guards, GuardsId, Kind, LexemeId};
use crate::table::{Id, Table, distinct, ids};
use crate::{Error, Result};

/// Up to this many pairs of a context and a terminal are tried, to spare finding what follows what.
const MOST_PAIRS: usize = 100_000;
/// In a larger network, prices too are spared that.
const MOST_NODES: usize = 5000;

ids! {
    FollowersId,
}

/// What may have to come next, changes of indentation aside.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Followers {
    /// Lexemes, each with the scope of what may be ignored before it.
    pub lexemes: Vec<(LexemeId, usize)>,
    pub has_end: bool,
    /// Whether a change of indentation may have to come where no line can supply it.
    has_stray_mark: bool,
}

#[derive(Default)]
pub(super) struct Seams {
    /// By lexeme: its usual text, and the context that this leaves.
    usual: Vec<Option<(Arc<str>, Context)>>,
    /// By scope, ignored texts, the cheapest first. One more scope has those that may end a grammar.
    separators: Vec<Arc<[Separator]>>,
    trailing: Vec<TerminalId>,
    followers: Table<FollowersId, Followers>,
    followers_of: FxHashMap<LexemeId, FollowersId>,
    uses: Option<Uses>,
    /// All terminals, if each can follow the usual text of each. Then all have prices.
    everything: Option<FollowersId>,
    /// Otherwise, the lexemes after which every run of terminals may hold one with no price.
    doubted: FxHashSet<LexemeId>,
    excesses: FxHashMap<(FollowersId, Context), Option<u64>>,
    separated: FxHashMap<(Context, usize, usize), Option<Context>>,
}

/// Ignored text that a completion may put between two lexemes.
pub(super) struct Separator {
    pub lexeme: LexemeId,
    pub text: String,
    price: u64,
}

/// How a lexeme gets its usual text: at once, or after this separator of its scope.
pub(super) type Gap = Option<usize>;

impl Completer {
    pub(super) fn survey(&mut self) -> Result<(), Error> {
        if !self.parser.lexicon.has_contexts {
            return Ok(());
        }
        for lexeme in self.parser.lexicon.ids() {
            let usual = self.find_usual(lexeme);
            let place = |reason| Fault::limit(reason, self.parser.network.describe(lexeme).1);
            self.seams.usual.push(usual.map_err(|error| place(error.0))?);
        }
        self.seams.trailing = self.parser.network.trailing().collect();
        for ignored in
            self.parser.network.scopes.clone().into_iter().chain([self.seams.trailing.clone()])
        {
            let separators = self.find_separators(ignored)?;
            self.seams.separators.push(separators.into());
        }
        if !self.try_everything()? {
            self.find_doubted()?;
            self.check_line_starts()?;
        }
        Ok(())
    }

    fn find_usual(&mut self, lexeme: LexemeId) -> Result<Option<(Arc<str>, Context)>> {
        if self.parser.lexicon.text(lexeme).is_none() {
            return Ok(Some(("".into(), Context::default())));
        }
        for start in self.starts(lexeme)? {
            if let Some((text, end)) = self.search(start, |_, _| Ok(true))?.pop() {
                return Ok(Some((text.into(), end)));
            }
        }
        Ok(None)
    }

    fn find_separators(&mut self, ignored: Vec<TerminalId>) -> Result<Vec<Separator>> {
        let mut found = Vec::new();
        for terminal in ignored {
            let lexeme = self.parser.network.lexeme(terminal);
            let usual = self.usual_text(lexeme);
            let lexer = self.parser.lexicon.lexer(lexeme);
            let (starts, mut texts) = (lexer.starts()?, Vec::new());
            for text in [" ", "\n"].into_iter().chain(usual.as_deref()) {
                for &start in &starts {
                    if !texts.contains(&text)
                        && lexer.read(start, text)?.is_some_and(|end| lexer.can_end(end))
                    {
                        texts.push(text);
                    }
                }
            }
            found.extend(texts.into_iter().map(|text| Separator {
                lexeme,
                text: text.to_owned(),
                price: self.tokens_in(text.as_bytes()),
            }));
        }
        found.sort_by_key(|separator| (separator.price, separator.text != " "));
        Ok(found)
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
        let all = self.seams.followers.add(all, ());
        for context in ends.into_iter().chain([Context::default()]) {
            if self.excess(all, context)?.is_none() {
                return Ok(false);
            }
        }
        self.seams.everything = Some(all);
        Ok(true)
    }

    fn with_scopes(
        &self,
        terminals: impl IntoIterator<Item = TerminalId>,
    ) -> Vec<(LexemeId, usize)> {
        let terminals = terminals.into_iter().map(|id| self.parser.network.terminal(id));
        distinct(terminals.map(|terminal| (terminal.lexeme, terminal.scope)).collect())
    }

    fn find_doubted(&mut self) -> Result<()> {
        let lexemes = self.parser.lexicon.ids().map(|lexeme| self.usual_excess(lexeme));
        let excesses = lexemes.collect::<Result<Vec<_>>>()?;
        let network = &self.parser.network;
        let has_price = |id| excesses[network.lexeme(id).index()].is_some();
        let costs = network.cheapest(|id| if has_price(id) { 1 } else { NEVER }).costs;
        let is_stuck = |node: NodeId| costs[node.index()] == NEVER;
        // The rules after which the rest may have no price.
        let stuck = network.all_calls().filter(|call| is_stuck(call.1));
        let rules = network.rules_below(stuck.map(|call| call.0), |_| true);
        for (id, next, owner) in network.all_takes() {
            let (terminal, is_doubted) =
                (network.terminal(id), is_stuck(next) || rules.contains(&owner));
            self.seams.doubted.extend(is_doubted.then_some(terminal.lexeme));
            if is_doubted || !has_price(id) {
                let ignored = network.scopes[terminal.scope].iter();
                self.seams.doubted.extend(ignored.map(|&id| network.lexeme(id)));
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
            for (lexeme, _) in self.seams.followers.key(followers).lexemes.clone() {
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

    fn followers(&mut self, lexeme: LexemeId) -> Result<FollowersId> {
        if let Some(&known) = self.seams.followers_of.get(&lexeme) {
            return Ok(known);
        }
        let (network, lexicon) = (&self.parser.network, &self.parser.lexicon);
        let uses = self.seams.uses.get_or_insert_with(|| Uses::new(network));
        let (mut found, mut terminals, mut trailed) =
            (Followers::default(), Vec::new(), Vec::new());
        let line = if lexicon.is_newline(lexeme) { Line::Open } else { Line::Within };
        let mut pending: Vec<_> = uses.after_lexeme(lexeme).map(|at| (at, line)).collect();
        let (mut seen, mut finished) = (FxHashSet::default(), FxHashSet::default());
        while let Some(((node, owner), line)) = pending.pop() {
            meter::charge(4)?;
            if network.ends(node) {
                // Where a rule may end, a completion takes nothing more from it.
                if finished.insert((owner, line)) {
                    found.has_end |= owner == network.start;
                    pending.extend(uses.after_rule(owner).map(|at| (at, line)));
                }
            } else if seen.insert((node, line)) {
                let first = uses.first(network, node)?;
                meter::charge(first.len())?;
                // Whether this is the loop over the ignored text at the end of a grammar.
                let is_trailed = match network.node(node) {
                    Node::Fork(ways) if ways.len() == 2 => {
                        let round = uses.first(network, ways[0])?;
                        let trailing = self.seams.trailing.iter().copied();
                        round.iter().all(|taken| taken.1.0 == node)
                            && round.iter().map(|taken| taken.0).eq(trailing)
                    }
                    _ => false,
                };
                for &(terminal, after) in first.iter() {
                    match lexicon.kind(network.lexeme(terminal)) {
                        mark @ (Kind::Indent | Kind::Dedent) => match line.after(mark) {
                            Some(line) => pending.push((after, line)),
                            None => found.has_stray_mark = true,
                        },
                        _ if line == Line::Ended => found.has_stray_mark = true,
                        _ if is_trailed && network.terminal(terminal).scope == BARE => {
                            trailed.push(terminal)
                        }
                        _ => terminals.push(terminal),
                    }
                }
            }
        }
        for (ignored, taken) in uses.after_ignored(network, lexeme) {
            meter::charge(taken.len())?;
            let (ignored, parser) = (network.terminal(ignored), &self.parser);
            let reach = ignored.reach.unwrap_or_default();
            terminals
                .extend(taken.iter().filter(|&&id| parser.may_follow(id, ignored.scope, reach)));
        }
        let is_needed = |id: &TerminalId| !network.origins[id.index()].is_trailing;
        found.lexemes = self.with_scopes(distinct(terminals).into_iter().filter(is_needed));
        let trailed = distinct(trailed).into_iter().filter(is_needed);
        found.lexemes.extend(trailed.map(|id| (network.lexeme(id), network.scopes.len())));
        self.parser.spend(4 + found.lexemes.len())?;
        let id = self.seams.followers.add(found, ());
        self.seams.followers_of.insert(lexeme, id);
        Ok(id)
    }

    /// What may have to follow `lexeme`, unless its usual text suits all of that.
    pub(super) fn unsuited_followers(&mut self, lexeme: LexemeId) -> Result<Option<Followers>> {
        if self.seams.everything.is_some() || self.usual_excess(lexeme)?.is_some() {
            return Ok(None);
        }
        let id = self.followers(lexeme)?;
        Ok(Some(self.seams.followers.key(id).clone()))
    }

    /// Returns whether `context` is settled after any lexeme.
    #[inline]
    pub(super) fn settles_everywhere(&mut self, context: Context) -> Result<bool> {
        match self.seams.everything {
            Some(all) => Ok(self.excess(all, context)?.is_some()),
            None => Ok(!self.parser.lexicon.has_contexts),
        }
    }

    /// Returns whether `context` is settled after `lexeme`.
    pub(super) fn settles(&mut self, lexeme: LexemeId, context: Context) -> Result<bool> {
        Ok(self.settles_everywhere(context)? || self.excess_if_settled(lexeme, context)?.is_some())
    }

    /// Returns whether what follows the value of a schema is sure to be possible.
    pub fn settles_after_value(&mut self, lexeme: LexemeId) -> Result<bool> {
        self.settles(lexeme, Context::default())
    }

    /// If `context` is settled after `lexeme`, the most that a separator there may cost.
    pub(super) fn excess_if_settled(
        &mut self,
        lexeme: LexemeId,
        context: Context,
    ) -> Result<Option<u64>> {
        if self.seams.doubted.contains(&lexeme) {
            Ok(None)
        } else {
            self.excess_after(lexeme, context)
        }
    }

    /// What a separator after the usual text of `lexeme` may cost, if that has a price at all.
    pub(super) fn usual_excess(&mut self, lexeme: LexemeId) -> Result<Option<u64>> {
        if matches!(self.parser.lexicon.kind(lexeme), Kind::Indent | Kind::Dedent) {
            return Ok(Some(0));
        }
        self.usual_end(lexeme).map_or(Ok(None), |end| self.excess_after(lexeme, end))
    }

    fn excess_after(&mut self, lexeme: LexemeId, context: Context) -> Result<Option<u64>> {
        if !self.parser.lexicon.has_contexts {
            return Ok(Some(0));
        }
        if let Some(all) = self.seams.everything
            && let excess @ Some(most) = self.excess(all, context)?
            && (most == 0 || self.parser.network.nodes.len() > MOST_NODES)
        {
            return Ok(excess);
        }
        let followers = self.followers(lexeme)?;
        self.excess(followers, context)
    }

    fn excess(&mut self, id: FollowersId, context: Context) -> Result<Option<u64>> {
        if let Some(&known) = self.seams.excesses.get(&(id, context)) {
            return Ok(known);
        }
        let Followers { lexemes, has_end, has_stray_mark } = self.seams.followers.key(id);
        let (count, has_end, mut excess) =
            (lexemes.len(), *has_end, (!has_stray_mark).then_some(0));
        if has_end && !self.may_end(context)? {
            excess = None;
        }
        for at in 0..count {
            let (Some(most), (lexeme, scope)) = (excess, self.seams.followers.key(id).lexemes[at])
            else {
                break;
            };
            let price =
                |this: &Self, gap: Gap| gap.map_or(0, |at| this.seams.separators[scope][at].price);
            excess = self.gap(context, lexeme, scope)?.map(|gap| most.max(price(self, gap)));
        }
        self.parser.spend(4)?;
        self.seams.excesses.insert((id, context), excess);
        Ok(excess)
    }

    /// Returns whether the text may end in `context`.
    pub(super) fn may_end(&mut self, context: Context) -> Result<bool> {
        let lexicon = &mut self.parser.lexicon;
        lexicon.pass_end(&lexicon.guards(context.guards))
    }

    /// The cheapest way to give `lexeme` its usual text in `context`, if there is any.
    pub(super) fn gap(
        &mut self,
        context: Context,
        lexeme: LexemeId,
        scope: usize,
    ) -> Result<Option<Gap>> {
        if !self.parser.lexicon.has_contexts || self.takes_usual(context, lexeme)? {
            return Ok(Some(None));
        }
        for at in 0..self.seams.separators[scope].len() {
            if let Some(context) = self.after_separator(context, scope, at)?
                && self.takes_usual(context, lexeme)?
            {
                return Ok(Some(Some(at)));
            }
        }
        Ok(None)
    }

    /// Texts that `scope` ignores, in a grammar that has contexts.
    pub fn separators(&self, scope: usize) -> impl Iterator<Item = (LexemeId, &str)> {
        let separators = self.seams.separators.get(scope).map_or(&[][..], |all| all);
        separators.iter().map(|separator| (separator.lexeme, &*separator.text))
    }

    pub(super) fn separator(&self, scope: usize, at: usize) -> &Separator {
        &self.seams.separators[scope][at]
    }

    fn after_separator(
        &mut self,
        context: Context,
        scope: usize,
        at: usize,
    ) -> Result<Option<Context>> {
        if let Some(&known) = self.seams.separated.get(&(context, scope, at)) {
            return Ok(known);
        }
        let Separator { lexeme, text, .. } = &self.seams.separators[scope].clone()[at];
        let start = self.enter(context, *lexeme)?;
        let end = start.map_or(Ok(None), |start| self.walk(start, text))?;
        let after = end.and_then(|end| self.end_here(end));
        self.parser.spend(4)?;
        self.seams.separated.insert((context, scope, at), after);
        Ok(after)
    }

    fn takes_usual(&mut self, context: Context, lexeme: LexemeId) -> Result<bool> {
        meter::charge(4)?;
        let Some((text, usual)) = self.seams.usual[lexeme.index()].clone() else {
            return Ok(false);
        };
        match self.parser.lexicon.kind(lexeme) {
            Kind::Token(_) | Kind::Indent | Kind::Dedent | Kind::Tag(_) => self.may_end(context),
            Kind::Json(_) => {
                let open = self.value_starts(context, lexeme)?;
                Ok(open == self.value_starts(Context::default(), lexeme)?)
            }
            Kind::Text(_) => {
                let Some(start) = self.enter(context, lexeme)? else { return Ok(false) };
                if self.is_unhindered(start, &text)? {
                    return Ok(true);
                }
                let end = self.walk(start, &text)?;
                Ok(end.map_or(Ok(None), |end| self.end(end))? == Some(usual))
            }
        }
    }

    /// The bytes with which the value `lexeme` may start in `context`.
    pub(super) fn value_starts(&mut self, context: Context, lexeme: LexemeId) -> Result<Vec<u8>> {
        let (lexicon, mut bytes) = (&mut self.parser.lexicon, Vec::new());
        let (starts, guards): (_, Guards) =
            (lexicon[lexeme].starts, lexicon.guards(context.guards));
        for byte in (b'\t'..0x7F).filter(|&byte| starts.has(byte) && context.line != Line::Ended) {
            if context.guards == GuardsId::default()
                || lexicon.pass_into_value(guards.clone(), byte.into())?
            {
                bytes.push(byte);
            }
        }
        Ok(bytes)
    }

    /// The usual text of `lexeme`, in a grammar that has contexts.
    pub(super) fn usual_text(&self, lexeme: LexemeId) -> Option<Arc<str>> {
        Some(self.seams.usual.get(lexeme.index())?.as_ref()?.0.clone())
    }

    pub(super) fn usual_end(&self, lexeme: LexemeId) -> Option<Context> {
        match self.seams.usual.get(lexeme.index()) {
            Some(usual) => Some(usual.as_ref()?.1),
            None => Some(Context::default()),
        }
    }

    /// The price of `lexeme` with its usual text, blanks after a newline aside.
    pub(super) fn usual_price(&mut self, lexeme: LexemeId) -> Result<u64> {
        let Some(excess) = self.usual_excess(lexeme)? else { return Ok(NEVER) };
        let lexicon = &self.parser.lexicon;
        let own = match *lexicon.kind(lexeme) {
            Kind::Indent | Kind::Dedent | Kind::Tag(_) => 0,
            Kind::Token(_) => 1,
            Kind::Json(schema) => lexicon.schemas[schema].price(&lexicon.schemas[schema].start)?,
            Kind::Text(_) => match self.usual_text(lexeme) {
                Some(text) => self.tokens_in(text.as_bytes()),
                None => match self.parser.lexicon.lexer(lexeme).start(None)? {
                    // The parser takes no empty text, and has a way round each that could be.
                    Some(start) => self.shortest_price(lexeme, start)?.max(1),
                    None => NEVER,
                },
            },
        };
        Ok(plus(own, excess))
    }
}
