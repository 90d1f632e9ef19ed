//! One value of a structural tag, with checked access to its fields.

use std::cell::RefCell;

use tokensieve_schema::JsonValue;

use super::Result;
use crate::Error;

const MOST_LEVELS: usize = 100;

/// A JSON value. An object remembers which of its fields were asked for.
pub struct Node<'a> {
    pub value: JsonValue<'a>,
    depth: usize,
    asked: RefCell<Vec<&'static str>>,
}

impl<'a> Node<'a> {
    pub fn new(value: JsonValue<'a>, depth: usize) -> Self {
        Self { value, depth, asked: RefCell::default() }
    }

    pub fn refusal(&self, reason: impl Into<String>) -> Error {
        Error::at(self.value, reason)
    }

    /// A field, unless it is absent or null.
    pub fn find(&self, key: &'static str) -> Result<Option<Self>> {
        if !self.value.is_object() {
            return Err(self.value.malformed("an object").into());
        }
        self.asked.borrow_mut().push(key);
        match self.value.get(key).filter(|field| !field.is_null()) {
            Some(field) if self.depth >= MOST_LEVELS => {
                let reason = format!("a structural tag may nest {MOST_LEVELS} levels deep");
                Err(Error::at(field, reason).into_limit())
            }
            field => Ok(field.map(|field| Self::new(field, self.depth + 1))),
        }
    }

    pub fn get(&self, key: &'static str) -> Result<Self> {
        self.find(key)?.ok_or_else(|| self.refusal(format!("the field `{key}` is missing")))
    }

    /// The fields that nothing has asked for.
    pub fn unread(&self) -> impl Iterator<Item = JsonValue<'a>> {
        self.value.children().filter(|field| !self.asked.borrow().contains(&field.key()))
    }

    pub fn string(&self) -> Result<&'a str> {
        Ok(self.value.as_str().ok_or_else(|| self.value.malformed("a string"))?)
    }

    pub fn filled_string(&self) -> Result<&'a str> {
        match self.string()? {
            "" => Err(self.refusal("this string may not be empty")),
            text => Ok(text),
        }
    }

    /// The strings in a field that may be absent. None is empty.
    pub fn strings(&self, key: &'static str) -> Result<Vec<&'a str>> {
        self.list(key)?.iter().map(Self::filled_string).collect()
    }

    pub fn items(&self) -> Result<Vec<Self>> {
        match self.value.is_array() {
            true => Ok(self.value.children().map(|item| Self::new(item, self.depth)).collect()),
            false => Err(self.value.malformed("a list").into()),
        }
    }

    pub fn string_or(&self, key: &'static str, default: &'a str) -> Result<&'a str> {
        self.find(key)?.map_or(Ok(default), |field| field.string())
    }

    /// The items of a field that may be absent.
    pub fn list(&self, key: &'static str) -> Result<Vec<Self>> {
        self.find(key)?.map_or(Ok(Vec::new()), |field| field.items())
    }

    pub fn flag(&self, key: &'static str, default: bool) -> Result<bool> {
        let Some(Self { value, .. }) = self.find(key)? else { return Ok(default) };
        Ok(value.as_bool().ok_or_else(|| value.malformed("true or false"))?)
    }

    /// A field that is a count, unless it is absent or -1.
    pub fn count(&self, key: &'static str) -> Result<Option<u32>> {
        let Some(Self { value, .. }) = self.find(key)? else { return Ok(None) };
        match value.as_digits().and_then(|digits| digits.parse::<i32>().ok()) {
            Some(count @ -1..) => Ok(count.try_into().ok()),
            _ => Err(value.malformed("a count from 0 to 2147483647, or -1 for none").into()),
        }
    }
}
