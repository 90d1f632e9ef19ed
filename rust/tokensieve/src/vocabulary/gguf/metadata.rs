//! The tokenizer's part of a GGUF file's metadata, which comes before the weights.

use std::collections::HashMap;
use std::io::{ErrorKind, Read};

use crate::Error;
use crate::vocabulary::tokens::{MAX_FILE_BYTES, refusal};

const DAMAGED: &str = "it is damaged or cut short";

pub(super) enum Value {
    Text(Vec<u8>),
    Texts(Vec<Vec<u8>>),
    /// The bits of a number, read as unsigned. Ids, types and flags are all small and positive.
    Number(u64),
    Numbers(Vec<u64>),
}

/// The values whose keys start with `tokenizer.ggml.` or `tokenizer.`, by the rest of the key.
pub(super) struct Metadata(HashMap<Vec<u8>, Value>);

impl Metadata {
    pub fn read(file: impl Read) -> Result<Self, Error> {
        let mut reader = Reader { file, left: MAX_FILE_BYTES, is_big_endian: false };
        match reader.bytes(4) {
            Ok(magic) if magic == b"GGUF" => {}
            Err(error @ Error::Io(..)) => return Err(error),
            _ => return Err(refusal("it is not a GGUF file")),
        }
        let version = reader.number(4)? as u32;
        reader.is_big_endian = version & 0xFF == 0;
        let version = if reader.is_big_endian { version.swap_bytes() } else { version };
        if !matches!(version, 2 | 3) {
            return Err(refusal(format!("it is in GGUF version {version}, not 2 or 3")));
        }
        let (_tensors, count) = (reader.number(8)?, reader.number(8)?);
        let mut values = HashMap::new();
        for _ in 0..count {
            let (key, value) = (reader.text()?, reader.value()?);
            if let Some(key) = key.strip_prefix(b"tokenizer.") {
                values.insert(key.strip_prefix(b"ggml.").unwrap_or(key).to_vec(), value);
            }
        }
        Ok(Self(values))
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key.as_bytes())
    }

    /// Empty if there is none.
    pub fn text(&self, key: &str) -> &[u8] {
        if let Some(Value::Text(text)) = self.get(key) { text } else { b"" }
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        if let Some(&Value::Number(number)) = self.get(key) { Some(number) } else { None }
    }
}

struct Reader<R> {
    file: R,
    /// The memory that values may still take. A length is never trusted beyond it.
    left: u64,
    is_big_endian: bool,
}

impl<R: Read> Reader<R> {
    fn value(&mut self) -> Result<Value, Error> {
        const STRING: u64 = 8;
        const ARRAY: u64 = 9;
        let width = |kind| match kind {
            0 | 1 | 7 => Ok(1),
            2 | 3 => Ok(2),
            4..=6 => Ok(4),
            10..=12 => Ok(8),
            _ => Err(refusal(format!("its metadata has a value of the unknown type {kind}"))),
        };
        Ok(match self.number(4)? {
            STRING => Value::Text(self.text()?),
            ARRAY => match (self.number(4)?, 0..self.number(8)?) {
                (STRING, all) => Value::Texts(all.map(|_| self.text()).collect::<Result<_, _>>()?),
                (kind, all) => {
                    let numbers = all.map(|_| self.number(width(kind)?));
                    Value::Numbers(numbers.collect::<Result<_, _>>()?)
                }
            },
            kind => Value::Number(self.number(width(kind)?)?),
        })
    }

    fn text(&mut self) -> Result<Vec<u8>, Error> {
        let length = self.number(8)?;
        self.bytes(length)
    }

    fn bytes(&mut self, length: u64) -> Result<Vec<u8>, Error> {
        self.reserve(length.saturating_add(size_of::<Vec<u8>>() as u64))?;
        let mut bytes = vec![0; length as usize];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    fn number(&mut self, width: usize) -> Result<u64, Error> {
        self.reserve(8)?;
        let mut bytes = [0; 8];
        self.fill(&mut bytes[..width])?;
        if self.is_big_endian {
            bytes[..width].reverse();
        }
        Ok(u64::from_le_bytes(bytes))
    }

    fn reserve(&mut self, bytes: u64) -> Result<(), Error> {
        let reason = || format!("{DAMAGED}: its metadata takes over {} MiB", MAX_FILE_BYTES >> 20);
        self.left = self.left.checked_sub(bytes).ok_or_else(|| refusal(reason()))?;
        Ok(())
    }

    fn fill(&mut self, buffer: &mut [u8]) -> Result<(), Error> {
        self.file.read_exact(buffer).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => refusal(DAMAGED),
            _ => error.into(),
        })
    }
}
