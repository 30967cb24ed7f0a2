//! Makes the value of a node, and before it those of the nodes that it refers to.

use super::{BASE64, DATA_FROM_JSON, is_inline};
use crate::abi::{DLDataType, DLDevice, index};
use crate::container::{Array, Dict, List, Map, Shape, as_ints, is_container};
use crate::convert::{FromAny, Str};
use crate::dtype;
use crate::error::{Error, Lossy, Result, TryPush, descend, require_memory};
use crate::function::FunctionObj;
use crate::object::Body;
use crate::reflect::{EnumBody, IntEnumBody, ObjectField, enum_members};
use crate::types::{self, TypeRecord};
use crate::value::{Any, Value};
use base64::Engine;
use std::fmt::Display;
use std::ops::Range;

/// A node, as far as it has been understood.
pub(super) enum Node {
    /// Its JSON value.
    Json(Any),
    /// Its type, and its data as a JSON value.
    Typed(&'static TypeRecord, Any),
    /// A container's type index, and where its children are in `Decoder::children`.
    Container(i32, Range<usize>),
    /// Being made, so that a reference to it closes a cycle.
    Open,
    Made(Any),
}

#[derive(Default)]
pub(super) struct Decoder {
    pub(super) nodes: Vec<Node>,
    pub(super) children: Vec<i64>,
    /// The items, so far, of each container that is being made.
    items: Vec<Any>,
}

#[cold]
pub(super) fn malformed(what: impl Display) -> Error {
    Error::value(format!("Invalid JSON Object Graph: {what}"))
}

/// A member of a JSON object.
pub(super) fn member(object: &Map, name: &[u8]) -> Result<Option<Any>> {
    object.get(&*Any::str(name)?)
}

/// A node's position. Its methods read the node's data, and name the node in their errors.
#[derive(Clone, Copy)]
struct NodeIndex(i64);

impl NodeIndex {
    #[cold]
    fn expected(self, what: impl Display) -> Error {
        malformed(format_args!("node {}: expected {what}", self.0))
    }

    fn data<T: FromAny>(self, data: &Value) -> Result<T::Arg<'_>> {
        T::from_any(data)?.ok_or_else(|| {
            self.expected(format_args!("data of type `{}`, not `{}`", T::schema(), data.type_key()))
        })
    }

    fn object(self, data: &Value) -> Result<Map> {
        Ok(data.to_map()?.ok_or_else(|| self.expected("an object"))?.into_owned())
    }

    fn ints(self, data: &Value) -> Result<Vec<i64>> {
        let array = data.to_array()?.ok_or_else(|| self.expected("an array"))?;
        as_ints(array.items())?.ok_or_else(|| self.expected("integers"))
    }

    fn device(self, data: &Value) -> Result<DLDevice> {
        if let [device_type, device_id] = self.ints(data)?[..]
            && let (Ok(device_type), Ok(device_id)) = (device_type.try_into(), device_id.try_into())
        {
            return Ok(DLDevice { device_type, device_id });
        }
        Err(self.expected("a device type and id, each of 32 bits"))
    }

    fn bytes(self, data: &Value) -> Result<Any> {
        let text = self.data::<Str>(data)?.0;
        require_memory(text.len(), "decoded bytes")?;
        let bytes = BASE64.decode(text).map_err(|_| self.expected("base64 text"))?;
        Any::bytes(&bytes)
    }

    fn enum_member(self, record: &TypeRecord, data: &Value) -> Result<Any> {
        let key;
        let shown;
        if types::is_instance(record.index(), IntEnumBody::type_index()) {
            let number = self.data::<i64>(data)?;
            shown = number.to_string();
            key = Any::from(number);
        } else {
            shown = self.data::<Str>(data)?.to_string();
            key = data.to_any()?;
        }
        if let Some(members) = enum_members(record.index())
            && let Some(member) = members.get(&key)?
        {
            return Ok(member);
        }
        Err(self.expected(format_args!("a member of enum `{}`, not {shown}", Lossy(record.key()))))
    }
}

impl Decoder {
    /// The value of a node, which is made on first use.
    #[inline]
    pub(super) fn value(&mut self, index: i64) -> Result<Any> {
        match self.nodes.get_mut(index as usize) {
            Some(Node::Made(value)) => Ok(value.clone()),
            Some(node) => {
                let node = std::mem::replace(node, Node::Open);
                let value = descend(|| self.make(NodeIndex(index), node))?;
                self.nodes[index as usize] = Node::Made(value.clone());
                Ok(value)
            }
            None => Err(malformed(format_args!("invalid node index {index}"))),
        }
    }

    fn make(&mut self, at: NodeIndex, node: Node) -> Result<Any> {
        match node {
            Node::Json(node) => self.make_from_json(at, &at.object(&node)?),
            Node::Typed(record, data) => self.make_typed(at, record, &data),
            Node::Container(type_index, children) => self.container(at, type_index, children),
            Node::Open => Err(malformed(format_args!("node {} refers to itself", at.0))),
            Node::Made(value) => Ok(value),
        }
    }

    fn make_from_json(&mut self, at: NodeIndex, node: &Map) -> Result<Any> {
        let key = member(node, b"type")?.unwrap_or_default();
        let key = key.as_str().ok_or_else(|| at.expected("a `type` string"))?;
        let record = types::find(key).ok_or_else(|| {
            malformed(format_args!("node {}: no type is named `{}`", at.0, Lossy(key)))
        })?;
        match member(node, b"data")? {
            None if record.index() != index::NONE => Err(at.expected("`data`")),
            data => self.make_typed(at, record, &data.unwrap_or_default()),
        }
    }

    fn make_typed(&mut self, at: NodeIndex, record: &TypeRecord, data: &Any) -> Result<Any> {
        Ok(match record.index() {
            index::NONE => Any::NONE,
            index::BOOL => at.data::<bool>(data)?.into(),
            index::INT => at.data::<i64>(data)?.into(),
            index::FLOAT => at.data::<f64>(data)?.into(),
            index::STR => {
                at.data::<Str>(data)?;
                data.clone()
            }
            index::BYTES => at.bytes(data)?,
            index::DTYPE => dtype::parse(at.data::<Str>(data)?.0)?.into(),
            index::DEVICE => at.device(data)?.into(),
            index::SHAPE => Shape::of(&at.ints(data)?)?.into(),
            container if is_container(container) => {
                let start = self.children.len();
                self.children.try_extend(at.ints(data)?)?;
                let made = self.container(at, container, start..self.children.len())?;
                self.children.truncate(start);
                made
            }
            other if types::is_instance(other, EnumBody::type_index()) => {
                at.enum_member(record, data)?
            }
            other => match DATA_FROM_JSON.get(other) {
                Some(hook) => hook.cast::<&FunctionObj>()?.call_with([data])?,
                None => self.reflected(at, record, data)?,
            },
        })
    }

    fn container(&mut self, at: NodeIndex, type_index: i32, children: Range<usize>) -> Result<Any> {
        if matches!(type_index, index::MAP | index::DICT) && !children.len().is_multiple_of(2) {
            return Err(at.expected("keys and values by turns"));
        }
        let start = self.items.len();
        for child in children {
            let item = self.value(self.children[child])?;
            self.items.try_push(item)?;
        }
        Ok(match type_index {
            index::ARRAY => Array::split_off(&mut self.items, start)?.into(),
            index::MAP => Map::split_off(&mut self.items, start)?.into(),
            index::LIST => List::collect(self.items.drain(start..).map(Ok))?.into(),
            _ => {
                let dict = Dict::empty()?;
                let mut items = self.items.drain(start..);
                while let (Some(key), Some(value)) = (items.next(), items.next()) {
                    dict.insert(key, value)?;
                }
                dict.into()
            }
        })
    }

    fn reflected(&mut self, at: NodeIndex, record: &TypeRecord, data: &Value) -> Result<Any> {
        let object = record.create_blank()?;
        let members = at.object(data)?;
        for field in object.fields()? {
            if let Some(data) = member(&members, field.name())? {
                let value = self.field_value(at, field, data)?;
                field.set(&value)?;
            } else if !field.set_default()? {
                let name = Lossy(field.name());
                let key = Lossy(record.key());
                let message = format!("Required field `{name}` not set in type `{key}`");
                return Err(Error::wrong_type(message));
            }
        }
        Ok(object.into())
    }

    fn field_value(&mut self, at: NodeIndex, field: ObjectField<'_>, data: Any) -> Result<Any> {
        if !is_inline(&field) {
            let Some(index) = data.as_int() else {
                let name = Lossy(field.name());
                return Err(at.expected(format_args!("a node index for field `{name}`")));
            };
            return self.value(index);
        }
        Ok(match field.static_type() {
            index::BOOL => at.data::<bool>(&data)?.into(),
            index::INT => at.data::<i64>(&data)?.into(),
            index::FLOAT => at.data::<f64>(&data)?.into(),
            index::DTYPE => at.data::<DLDataType>(&data)?.into(),
            _ => Any::NONE,
        })
    }
}
