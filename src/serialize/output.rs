//! The two forms that a graph is saved in: text, and a tree of Maps and Arrays.

use super::encode::{Data, Member, NodeSink, encode};
use crate::container::{Array, Map};
use crate::convert::Text;
use crate::error::{Result, TryPush};
use crate::json::Writer;
use crate::value::{Any, Value};

/// The same as writing `to_tree`'s result, without making it.
pub(crate) fn to_text(value: &Value, metadata: &Value) -> Result<Text> {
    let mut writer = Writer::default();
    let root = encode(value, &mut writer)?;
    writer.raw("]")?;
    if !metadata.is_none() {
        writer.raw(r#","metadata":"#)?;
        writer.value(metadata)?;
    }
    writer.raw("}")?;
    // The root's index comes first, but is known last.
    let start = format!(r#"{{"root_index":{root},"nodes":["#);
    writer.out.try_reserve(start.len())?;
    writer.out.splice(..0, start.into_bytes());
    Text::from_buffer(writer.out)
}

impl NodeSink for Writer {
    #[inline]
    fn push(&mut self, type_key: &[u8], data: Data<'_>) -> Result<()> {
        if !self.out.is_empty() {
            self.raw(",")?;
        }
        self.raw(r#"{"type":"#)?;
        self.string(type_key)?;
        if !matches!(data, Data::Absent) {
            self.raw(r#","data":"#)?;
        }
        match data {
            Data::Absent => {}
            Data::Value(value) => self.value(value)?,
            Data::Ints(ints) => list(self, ["[", "]"], ints, |writer, &int| writer.int(int))?,
            Data::Fields(fields) => list(self, ["{", "}"], fields, |writer, (name, value)| {
                writer.string(name)?;
                writer.raw(":")?;
                writer.value(value)
            })?,
        }
        self.raw("}")
    }
}

#[inline]
fn list<T>(
    writer: &mut Writer,
    [open, close]: [&str; 2],
    items: &[T],
    write: impl Fn(&mut Writer, &T) -> Result<()>,
) -> Result<()> {
    writer.raw(open)?;
    for (at, item) in items.iter().enumerate() {
        if at > 0 {
            writer.raw(",")?;
        }
        write(writer, item)?;
    }
    writer.raw(close)
}

pub(crate) fn to_tree(value: &Value, metadata: &Value) -> Result<Any> {
    let mut nodes = Vec::new();
    let root = encode(value, &mut nodes)?;
    let mut members: Vec<Member> =
        vec![(b"root_index", root.into()), (b"nodes", Array::of(nodes)?.into())];
    if !metadata.is_none() {
        members.push((b"metadata", metadata.to_any()?));
    }
    object(members)
}

impl NodeSink for Vec<Any> {
    fn push(&mut self, type_key: &[u8], data: Data<'_>) -> Result<()> {
        let data = match data {
            Data::Absent => None,
            Data::Value(value) => Some(value.to_any()?),
            Data::Ints(ints) => Some(Array::of(ints.iter().map(|&int| int.into()))?.into()),
            Data::Fields(fields) => Some(object(fields.iter().cloned())?),
        };
        let type_member = (&b"type"[..], Any::str(type_key)?);
        let node = match data {
            Some(data) => object([type_member, (b"data", data)])?,
            None => object([type_member])?,
        };
        self.try_push(node)
    }
}

fn object(members: impl IntoIterator<Item = Member>) -> Result<Any> {
    Map::of_members(members).map(Any::from)
}
