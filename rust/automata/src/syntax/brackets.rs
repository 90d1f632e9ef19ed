//! Parses bracketed character classes.

use super::Dialect;
use super::classes::Members;
use super::escapes::Escape;
use super::parser::Parser;
use crate::error::{Error, ErrorKind, Result};

impl Parser<'_> {
    /// Reads the class whose `[` is at `open`.
    pub(super) fn brackets(&mut self, open: usize) -> Result<Members> {
        let mut members = Members::default();
        members.is_negated = self.eat("^");
        // Python takes a leading `]` as a member; in ECMA-262 it closes an empty class.
        if self.dialect == Dialect::Python {
            self.member_or_range(open, &mut members)?;
        }
        while !self.eat("]") {
            self.member_or_range(open, &mut members)?;
        }
        Ok(members)
    }

    fn member_or_range(&mut self, open: usize, members: &mut Members) -> Result<()> {
        tokensieve_limits::meter::charge(0)?;
        let start = self.at;
        let first = self.member(open)?;
        if self.rest().starts_with("-]") || !self.eat("-") {
            if let Escape::Char(code_point) = first {
                self.refuse_surrogate(code_point, start)?;
            }
            members.add(first);
            return Ok(());
        }
        match (first, self.member(open)?) {
            (Escape::Char(lo), Escape::Char(hi)) if lo <= hi => members.listed.push((lo, hi)),
            (Escape::Char(_), Escape::Char(_)) => {
                return Err(self.malformed("this range ends before it starts", start));
            }
            _ if self.dialect == Dialect::Python => {
                let reason = r"a class cannot bound a range; write \- for a hyphen";
                return Err(self.malformed(reason, start));
            }
            (first, second) => {
                [first, Escape::Char('-'.into()), second].into_iter().for_each(|m| members.add(m));
            }
        }
        Ok(())
    }

    fn member(&mut self, open: usize) -> Result<Escape> {
        let start = self.at;
        match self.bump() {
            Some('\\') => self.escape(start, true),
            Some(c) => Ok(Escape::Char(c.into())),
            None => Err(Error::at(ErrorKind::Syntax("this class is never closed"), open..open + 1)),
        }
    }
}
