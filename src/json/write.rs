//! Writes values as JSON text.

use super::number::{write_float, write_int};
use crate::abi::index;
use crate::container::{ArrayObj, MapObj};
use crate::convert::Text;
use crate::error::{Error, Result, TryPut, descend};
use crate::value::{Value, write_quoted};
use foldhash::HashMap;
use std::ops::Range;

/// More than any number or word needs.
const SCALAR_ROOM: usize = 32;
/// Keeps a wild argument from turning a few values into gigabytes of spaces.
const MAX_INDENT: i32 = 1024;

/// A shared container is written in full each time, so a few kilobytes of Arrays could otherwise
/// ask for more text than any machine holds.
const MAX_REPEATED: usize = 1 << 28;

/// An indent of 0 gives compact text, and a negative one breaks lines without indenting them.
pub(crate) fn stringify(value: &Value, indent: i32) -> Result<Text> {
    if indent > MAX_INDENT {
        return Err(Error::value(format!("an indent of {indent} is more than {MAX_INDENT}")));
    }
    let indent = if indent == 0 { None } else { Some(indent.max(0) as usize) };
    let mut writer = Writer { indent, ..Writer::default() };
    writer.value(value)?;
    Text::from_buffer(writer.out)
}

/// A growing JSON text. Each method reserves its own room, so too much text is a `MemoryError`.
#[derive(Default)]
pub(crate) struct Writer {
    pub(crate) out: Vec<u8>,
    indent: Option<usize>,
    /// The shared containers that have been met, by address.
    shared: HashMap<u64, Written>,
    /// The bytes that repeat the text of a shared container.
    repeated: usize,
}

enum Written {
    /// The writer is still inside the container.
    Partly,
    /// Where its text is in the output.
    At(Range<usize>),
}

impl Writer {
    /// Appends punctuation, or anything else that needs no escaping.
    #[inline(always)]
    pub(crate) fn raw(&mut self, text: &str) -> Result<()> {
        self.out.try_reserve(text.len())?;
        self.out.extend_from_slice(text.as_bytes());
        Ok(())
    }

    #[inline]
    pub(crate) fn int(&mut self, value: i64) -> Result<()> {
        self.out.try_reserve(SCALAR_ROOM)?;
        write_int(&mut self.out, value);
        Ok(())
    }

    #[inline]
    pub(crate) fn string(&mut self, text: &[u8]) -> Result<()> {
        // Any byte may need a backslash, and a control character four bytes more. Only in a long
        // text are those worth counting.
        let controls = match text.len() {
            short @ ..4096 => short,
            _ => text.iter().filter(|byte| byte.is_ascii_control()).count(),
        };
        self.out.try_reserve(2 + 2 * text.len() + 4 * controls)?;
        write_quoted(&mut self.out, text);
        Ok(())
    }

    #[inline]
    pub(crate) fn value(&mut self, value: &Value) -> Result<()> {
        self.value_at(value, 0)?;
        // Forget this value's addresses, which the next value may reuse.
        if !self.shared.is_empty() {
            self.shared = HashMap::default();
        }
        Ok(())
    }

    #[inline(always)]
    fn value_at(&mut self, value: &Value, depth: usize) -> Result<()> {
        if let Some(text) = value.as_str() {
            return self.string(text);
        }
        match value.type_index() {
            index::NONE => self.raw("null"),
            index::BOOL if value.payload() == 0 => self.raw("false"),
            index::BOOL => self.raw("true"),
            index::INT => self.int(value.payload() as i64),
            index::FLOAT => {
                self.out.try_reserve(SCALAR_ROOM)?;
                write_float(&mut self.out, f64::from_bits(value.payload()));
                Ok(())
            }
            _ if value.as_object().is_some_and(|object| !object.is_unique()) => {
                descend(|| self.shared_container(value, depth + 1))
            }
            _ => descend(|| self.container(value, depth + 1)),
        }
    }

    fn container(&mut self, value: &Value, depth: usize) -> Result<()> {
        if let Some(map) = value.downcast() {
            self.object(map, depth)
        } else if let Some(array) = value.to_array()? {
            self.array(&array, depth)
        } else {
            Err(Error::value(format!("Unsupported type: `{}`", value.type_key())))
        }
    }

    fn shared_container(&mut self, value: &Value, depth: usize) -> Result<()> {
        let address = value.payload();
        let start = self.out.len();
        let repeated = self.repeated;
        match self.shared.try_put(address, Written::Partly)? {
            None => self.container(value, depth)?,
            Some(Written::Partly) => {
                return Err(Error::value("Cycle detected: List contains itself"));
            }
            Some(Written::At(earlier)) if repeated + earlier.len() > MAX_REPEATED => {
                return Err(Error::value(format!(
                    "the JSON text would repeat shared values for more than {MAX_REPEATED} bytes; \
                     a JSON graph stores each once"
                )));
            }
            Some(Written::At(earlier)) => {
                // Indented text depends on the depth, and so cannot be copied.
                if self.indent.is_some() {
                    self.container(value, depth)?;
                } else {
                    self.out.try_reserve(earlier.len())?;
                    self.out.extend_from_within(earlier);
                }
                self.repeated = repeated + (self.out.len() - start);
            }
        }
        self.shared.try_put(address, Written::At(start..self.out.len()))?;
        Ok(())
    }

    fn array(&mut self, array: &ArrayObj, depth: usize) -> Result<()> {
        self.raw("[")?;
        for (at, item) in array.items().iter().enumerate() {
            self.start_member(at, depth)?;
            self.value_at(item, depth)?;
        }
        self.new_line(depth - 1)?;
        self.raw("]")
    }

    fn object(&mut self, map: &MapObj, depth: usize) -> Result<()> {
        self.raw("{")?;
        for (at, pair) in map.iter().enumerate() {
            let Some(key) = pair.key.as_str() else {
                let found = pair.key.type_key();
                return Err(Error::value(format!("Expect key to be string, got `{found}`")));
            };
            self.start_member(at, depth)?;
            self.string(key)?;
            self.raw(":")?;
            if self.indent.is_some() {
                self.raw(" ")?;
            }
            self.value_at(&pair.value, depth)?;
        }
        self.new_line(depth - 1)?;
        self.raw("}")
    }

    #[inline(always)]
    fn start_member(&mut self, at: usize, depth: usize) -> Result<()> {
        if at > 0 {
            self.raw(",")?;
        }
        self.new_line(depth)
    }

    #[inline(always)]
    fn new_line(&mut self, levels: usize) -> Result<()> {
        if let Some(indent) = self.indent {
            self.raw("\n")?;
            self.out.try_reserve(indent * levels)?;
            self.out.resize(self.out.len() + indent * levels, b' ');
        }
        Ok(())
    }
}
