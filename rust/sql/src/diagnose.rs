//! Why a text is no statement, and what statements look like.

use fastrand::Rng;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use tokensieve_json::Rejection;
use tokensieve_limits::{STEP_BYTES, meter};

use crate::lex::{Lexeme, Point};
use crate::names::{Name, Term, is_word_byte};
use crate::parse::{Goal, Quote, Reader, StateId, Token};
use crate::scope::{Clause, Found, Purpose, Reference};
use crate::{Result, SqlLanguage};

const MOST_NAMED: usize = 40;
/// An example strays from advice for at most this many lexemes.
const MOST_DRAWN: usize = 40;

impl SqlLanguage {
    /// Why `text[start..]` is not a statement, if it is not.
    pub fn explain(&self, text: &[u8], start: usize) -> Result<Option<Rejection>> {
        self.with_reader(|reader| {
            let (mut point, mut offset, mut begun) = (Point::at(Reader::START), start, start);
            while let Some(next) = text.get(offset).and_then(|&byte| reader.step(point, byte)) {
                meter::charge(8)?;
                if offset % STEP_BYTES == 0 {
                    meter::next_step()?;
                }
                if point.lexeme == Lexeme::None || point.state != next.state {
                    begun = offset;
                }
                (point, offset) = (next, offset + 1);
            }
            let is_incomplete = offset == text.len();
            if is_incomplete && reader.is_complete(point) {
                return Ok(None);
            }
            let mut rejection = Rejection { offset, is_incomplete, ..Rejection::default() };
            reader.describe(point, text, begun, &mut rejection);
            Ok(Some(rejection))
        })
    }

    /// A random statement.
    pub fn example(&self, rng: &mut Rng) -> Result<String> {
        self.with_reader(|reader| {
            let (mut id, mut text, mut left) =
                (Reader::START, String::new(), rng.usize(4..MOST_DRAWN));
            let mut last = id;
            while reader.top(id).is_some() {
                meter::charge(256)?;
                let drawn = (left > 0).then(|| reader.draw(id, rng)).flatten();
                // A goal that has been skipped since the last lexeme may bar this one.
                let drawn = drawn.filter(|drawn| reader.next(last, drawn.0).is_some());
                let advice = drawn.map(|(token, next)| (Some(token), next)).or_else(|| {
                    let natural =
                        reader.advise(id, true).filter(|advice| reader.is_viable(advice.1));
                    natural.or_else(|| reader.advise(id, false))
                });
                let Some((token, next)) = advice else { break };
                if let Some(token) = token {
                    let is_call = matches!(reader.top(id), Some((Goal::Named { .. }, _)));
                    let is_tight = text.is_empty()
                        || text.ends_with(['(', '.'])
                        || matches!(
                            token,
                            Token::Term(Term::Close | Term::Comma | Term::Dot | Term::Semicolon)
                                | Token::Ones(_)
                        )
                        || (is_call && token == Token::Term(Term::Open));
                    text.extend((!is_tight).then_some(' '));
                    text += &reader.spellings(token)[0];
                    (left, last) = (left.saturating_sub(1), next);
                }
                id = next;
            }
            Ok(text)
        })
    }
}

impl Reader {
    /// Fills in what may come at `point`, whose lexeme has `begun` at that offset.
    fn describe(&mut self, point: Point, text: &[u8], begun: usize, rejection: &mut Rejection) {
        let offset = rejection.offset;
        let is_word = |lexeme| matches!(lexeme, Lexeme::Name(_, Quote::Bare) | Lexeme::Number(_));
        let goes_on = is_word(point.lexeme) && text.get(offset).is_some_and(|&it| is_word_byte(it));
        let (id, begun) = match (self.finish(point).filter(|_| !goes_on), point.lexeme) {
            (Some(id), _) => (id, offset),
            (None, Lexeme::String | Lexeme::Blob { .. } | Lexeme::Number(_)) => {
                let what = if let Lexeme::Number(_) = point.lexeme { "number" } else { "string" };
                return rejection.expected.push(format!("the rest of the {what}"));
            }
            (None, _) => (point.state, begun),
        };
        let (from, quote) = match text.get(begun) {
            Some(b'"') => (begun + 1, Quote::Double),
            Some(b'`') => (begun + 1, Quote::Back),
            Some(b'[') => (begun + 1, Quote::Bracket),
            _ => (begun, Quote::Bare),
        };
        let word = &text[from..];
        let word = &word[..word.iter().take(256).take_while(|&&byte| quote.holds(byte)).count()];
        if !word.is_empty() && !rejection.is_incomplete {
            rejection.lexeme = Some(begun..text.len().min(from + word.len() + (from - begun)));
        }
        rejection.expected = self.expected(id);
        let name = self.scopes.names.extend(Name::EMPTY, word);
        rejection.notes = self.notes(id, name);
    }

    fn shown(&self, name: Name) -> String {
        self.catalog.spellings.get(&name).cloned().unwrap_or_else(|| self.scopes.names.text(name))
    }

    fn listed(&mut self, id: StateId) -> Vec<Name> {
        let menu = self.menu(id, Quote::Back).into_iter();
        let names = menu.flat_map(|list| self.menus[list].samples.clone());
        IndexSet::<_, FxBuildHasher>::from_iter(names).into_iter().collect()
    }

    fn expected(&mut self, id: StateId) -> Vec<String> {
        let mut phrases = Vec::new();
        match self.is_open(id, Quote::Bare) {
            true => phrases.push("a name".to_owned()),
            false => {
                let names = self.listed(id).into_iter().take(MOST_NAMED);
                phrases.extend(names.map(|name| format!("{:?}", self.shown(name))));
            }
        }
        match self.naming_goal(id) {
            Some((Goal::Operand(_), _)) => phrases.push("another expression".to_owned()),
            Some((Goal::Key, _)) => phrases.push("the place of a result".to_owned()),
            _ if self.takes_numbers(id) => phrases.push("a number".to_owned()),
            _ if self.next(id, Token::String).is_some() => phrases.push("a string".to_owned()),
            _ => {}
        }
        let has_operand = phrases.last().is_some_and(|last| last == "another expression");
        for &term in Term::KEYWORDS.iter().chain(Term::SYMBOLS).filter(|_| !has_operand) {
            phrases.extend(self.next(id, Token::Term(term)).map(|_| format!("{:?}", term.text())));
        }
        phrases.extend(self.is_final(id).then(|| "the end of the text".to_owned()));
        phrases
    }

    /// What scope has to say of `name` at `id`, and of the select list.
    fn notes(&mut self, mut id: StateId, name: Name) -> Vec<String> {
        let mut references = Vec::new();
        let scope = loop {
            let Some((goal, at)) = self.top(id) else { return Vec::new() };
            match goal {
                Goal::Operand(_) if name != Name::EMPTY => references.push(Reference::bare(name)),
                Goal::Named { name, .. } if self.skip(id).is_none() => {
                    references.push(Reference::bare(name))
                }
                Goal::Member(qualifier, _) if name != Name::EMPTY => {
                    references.push(Reference { qualifier: Some(qualifier), name });
                }
                Goal::From | Goal::Joins => references = self.unmet(at.scope),
                _ => {}
            }
            match self.skip(id).filter(|_| !matches!(goal, Goal::From | Goal::Joins)) {
                Some(next) => id = next,
                None => break at.scope,
            }
        };
        let core = &self.scopes[scope].core;
        let note = |reference: Reference| {
            let column = if reference.name == Name::STAR {
                "*".to_owned()
            } else {
                self.shown(reference.name)
            };
            match (reference.qualifier, self.scopes.find(&core.sources, reference)) {
                (None, Found::Fault) => Some(format!("The column {column:?} is ambiguous.")),
                (None, Found::Nothing) => {
                    Some(format!("No table in FROM has a column {column:?}."))
                }
                (Some(table), Found::Nothing) => {
                    Some(format!("Nothing in FROM is named {:?}.", self.shown(table)))
                }
                (Some(table), Found::Fault) => {
                    Some(format!("{:?} has no column {column:?}.", self.shown(table)))
                }
                _ => None,
            }
        };
        let is_function = |it: &Reference| {
            *it == Reference::bare(name) && self.catalog.functions.contains_key(&name)
        };
        references.into_iter().filter(|it| !is_function(it)).filter_map(note).take(3).collect()
    }

    fn draw_skipped(&mut self, id: StateId, rng: &mut Rng) -> Option<(Token, StateId)> {
        let next = self.skip(id)?;
        self.draw(next, rng)
    }

    /// A lexeme for an example, or None to follow advice.
    fn draw(&mut self, id: StateId, rng: &mut Rng) -> Option<(Token, StateId)> {
        use Term::*;
        let (goal, at) = self.top(id)?;
        let core = &self.scopes[at.scope].core;
        let is_pending = core.clause == Clause::Outputs;
        let terms: &[Term] = match goal {
            Goal::Operand(_) if self.scopes[at.scope].purpose == Purpose::Derived => return None,
            Goal::Operand(_) if rng.u8(..5) == 0 => {
                let name = *rng.choice(&["count", "max", "sum", "abs", "lower"])?;
                let token = Token::Name(self.scopes.names.of(name), Quote::Bare);
                let next = self.next(id, token)?;
                return self.next(next, Token::Term(Open)).map(|_| (token, next));
            }
            Goal::Operand(_) | Goal::Assignment | Goal::Target(_) | Goal::Listed(_) => {
                // The columns of one table leave `FROM` short.
                let first =
                    core.needs.first().and_then(|it| self.catalog.columns.get(&it.reference.name));
                let table = first.and_then(|tables| self.catalog.tables.get(tables.first()?));
                let mut names = match table.filter(|_| is_pending) {
                    Some(table) => self.scopes.columns(table.relation).collect(),
                    None => self.listed(id),
                };
                let is_table = matches!(goal, Goal::Target(_));
                let is_stored =
                    |name| self.catalog.columns.get(&name).is_some_and(|it| !it.is_empty());
                names.retain(|&name| is_table || is_stored(name));
                let name = rng.choice(names).filter(|_| is_pending || rng.u8(..3) > 0)?;
                let quote = if self.scopes.names.is_bare(name) { Quote::Bare } else { Quote::Back };
                // In quotes it cannot be taken for a function.
                let next = self.named(id, name, Quote::Back)?;
                return Some((Token::Name(name, quote), next));
            }
            Goal::FirstArgument(_) => return self.draw_skipped(id, rng),
            Goal::Operators { least: 0, count: 0, .. } if core.clause == Clause::Where => {
                &[Equal, Less, Greater, Unequal]
            }
            _ if rng.bool() => return None,
            Goal::Core => &[Select, Select, Insert, Update, Delete],
            Goal::MoreOutputs => &[Comma],
            Goal::Where | Goal::ChangeFilter => &[Where],
            Goal::Group => &[Group],
            Goal::Order => &[Order],
            Goal::Direction => &[Asc, Desc],
            Goal::Limit => &[Limit],
            _ => &[],
        };
        let token = Token::Term(*rng.choice(terms)?);
        self.next(id, token).map(|next| (token, next))
    }
}
