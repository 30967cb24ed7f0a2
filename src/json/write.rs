//! Writes values as JSON text.

use super::number::{write_float, write_int};
use crate::abi::index;
use crate::container::{ArrayObj, ListObj, MapObj};
use crate::convert::Text;
use crate::error::{Error, Result, descend};
use crate::value::{Value, write_quoted};
use foldhash::HashSet;

/// More than any number or word needs.
const SCALAR_ROOM: usize = 32;
/// Keeps a wild argument from turning a few values into gigabytes of spaces.
const MAX_INDENT: i32 = 1024;

/// An indent of 0 gives compact text, and a negative one breaks lines without indenting them.
pub(crate) fn stringify(value: &Value, indent: i32) -> Result<Text> {
    if indent > MAX_INDENT {
        return Err(Error::value(format!("an indent of {indent} is more than {MAX_INDENT}")));
    }
    let indent = (indent != 0).then_some(indent.max(0) as usize);
    let mut writer = Writer { indent, ..Writer::default() };
    writer.value(value)?;
    Text::from_buffer(writer.out)
}

/// Text in the making. Each method reserves its own room, so too much text is an error.
#[derive(Default)]
pub(crate) struct Writer {
    pub(crate) out: Vec<u8>,
    indent: Option<usize>,
    /// The Lists being written. Nothing else that JSON can hold is able to close a cycle.
    open_lists: HashSet<usize>,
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
        // Any byte may need a backslash, and a control character four bytes more.
        let count = || text.iter().filter(|byte| byte.is_ascii_control()).count();
        let controls = if text.len() < 4096 { text.len() } else { count() };
        self.out.try_reserve(2 + 2 * text.len() + 4 * controls)?;
        write_quoted(&mut self.out, text);
        Ok(())
    }

    #[inline]
    pub(crate) fn value(&mut self, value: &Value) -> Result<()> {
        self.value_at(value, 0)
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
            _ => descend(|| self.container(value, depth + 1)),
        }
    }

    fn container(&mut self, value: &Value, depth: usize) -> Result<()> {
        if let Some(map) = value.downcast() {
            self.object(map, depth)
        } else if let Some(array) = value.downcast() {
            self.array(array, depth)
        } else if let Some(list) = value.downcast() {
            self.list(list, depth)
        } else {
            Err(Error::value(format!("Unsupported type: `{}`", value.type_key())))
        }
    }

    fn list(&mut self, list: &ListObj, depth: usize) -> Result<()> {
        if !self.open_lists.insert(list.handle().addr()) {
            return Err(Error::value("Cycle detected: List contains itself"));
        }
        self.array(&*list.to_array()?, depth)?;
        self.open_lists.remove(&list.handle().addr());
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
