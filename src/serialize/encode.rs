//! Walks a value, and describes each distinct part of it as one node, children first.

use super::{BASE64, DATA_TO_JSON, is_inline};
use crate::abi::{TVMFFIShapeCell, index};
use crate::container::Dict;
use crate::container::key::Key;
use crate::dtype;
use crate::error::{Error, Result, TryPush, TryPut, descend, require_memory};
use crate::function::FunctionObj;
use crate::object::Object;
use crate::reflect::{EnumBody, IntEnumBody};
use crate::types;
use crate::value::{Any, TextKind, Value};
use base64::Engine;
use foldhash::{HashMap, HashSet};

/// A name and a value in a JSON object.
pub(super) type Member = (&'static [u8], Any);

/// A node's `data`.
pub(super) enum Data<'a> {
    Absent,
    Value(&'a Value),
    Ints(&'a [i64]),
    Fields(&'a [Member]),
}

/// Where the nodes go, in order.
pub(super) trait NodeSink {
    fn push(&mut self, type_key: &[u8], data: Data<'_>) -> Result<()>;
}

/// Gives `nodes` each node of `root`'s graph, and returns the root's index.
pub(super) fn encode(root: &Value, nodes: &mut impl NodeSink) -> Result<i64> {
    let mut encoder = Encoder {
        nodes,
        count: 0,
        known_plain: HashMap::default(),
        known: Dict::empty()?,
        open: HashSet::default(),
        indices: Vec::new(),
    };
    encoder.index_of(&root.to_any()?)
}

struct Encoder<'a, N> {
    nodes: &'a mut N,
    count: i64,
    /// The index of each value that is not an object, by its 16 bytes.
    known_plain: HashMap<(u64, u64), i64>,
    /// The index of each object that may be met again. It keeps them alive, so that no address can
    /// come to mean another object.
    known: Dict,
    /// The addresses of the shared objects that the walk is inside.
    open: HashSet<usize>,
    /// The children, so far, of each container that the walk is inside.
    indices: Vec<i64>,
}

impl<N: NodeSink> Encoder<'_, N> {
    fn index_of(&mut self, value: &Any) -> Result<i64> {
        if value.type_index() < index::OBJECT {
            return self.index_of_plain(value);
        }
        // A short text that a caller has put in an object shares the node of its inline form.
        if let Some(kind) = value.text_kind()
            && let Some(short) = value.as_text(kind).and_then(|text| Any::small_text(kind, text))
        {
            return self.index_of_plain(&short);
        }
        let object = value.as_object().filter(|_| value.text_kind().is_none());
        // Most objects have one owner, and so are met once and need no record.
        if let Some(object) = object.filter(|object| object.is_unique())
            && !Key::new(value)?.has_any_hook()
        {
            return descend(|| self.object(value, object));
        }
        if let Some(index) = self.known.get(value)? {
            return Ok(index.payload() as i64);
        }
        let index = match object {
            Some(object) => self.shared_object(value, object)?,
            None => self.plain(value)?,
        };
        self.known.insert(value.clone(), index.into())?;
        Ok(index)
    }

    #[inline]
    fn index_of_plain(&mut self, value: &Any) -> Result<i64> {
        if let Some(&index) = self.known_plain.get(&value.words()) {
            return Ok(index);
        }
        let index = self.plain(value)?;
        self.known_plain.try_put(value.words(), index)?;
        Ok(index)
    }

    fn push(&mut self, type_index: i32, data: Data<'_>) -> Result<i64> {
        self.nodes.push(types::require(type_index)?.key(), data)?;
        self.count += 1;
        Ok(self.count - 1)
    }

    /// Writes the node of a value that has no children.
    fn plain(&mut self, value: &Value) -> Result<i64> {
        if value.text_kind() == Some(TextKind::Str) {
            self.push(index::STR, Data::Value(value))
        } else if let Some(bytes) = value.as_bytes() {
            require_memory(bytes.len().saturating_mul(2), "base64 text")?;
            let text = Any::str(BASE64.encode(bytes))?;
            self.push(index::BYTES, Data::Value(&text))
        } else if let Some(dtype) = value.as_dtype() {
            self.push(index::DTYPE, Data::Value(&*dtype::name(dtype)?))
        } else if let Some(device) = value.as_device() {
            let parts = [device.device_type.into(), device.device_id.into()];
            self.push(index::DEVICE, Data::Ints(&parts))
        } else if value.is_none() {
            self.push(index::NONE, Data::Absent)
        } else if matches!(value.type_index(), index::INT..=index::FLOAT) {
            self.push(value.type_index(), Data::Value(value))
        } else {
            Err(Error::runtime(format!("Cannot serialize type `{}`", value.type_key())))
        }
    }

    fn shared_object(&mut self, value: &Value, object: &Object) -> Result<i64> {
        self.open.try_reserve(1)?;
        if !self.open.insert(object.handle().addr()) {
            return Err(Error::value(format!(
                "Cycle detected during serialization: a `{}` contains itself",
                value.type_key()
            )));
        }
        let index = descend(|| self.object(value, object))?;
        self.open.remove(&object.handle().addr());
        Ok(index)
    }

    fn object(&mut self, value: &Value, object: &Object) -> Result<i64> {
        let type_index = object.type_index();
        if let Some(array) = value.to_array()? {
            self.container(type_index, array.items().iter())
        } else if let Some(map) = value.to_map()? {
            self.container(type_index, map.iter().flat_map(|pair| [&pair.key, &pair.value]))
        } else if let Some(shape) = object.downcast::<TVMFFIShapeCell>() {
            self.push(type_index, Data::Ints(shape.extents()))
        } else if let Some(member) = object.downcast::<IntEnumBody>() {
            self.push(type_index, Data::Value(&Any::from(member.0.number.get())))
        } else if let Some(member) = object.downcast::<EnumBody>() {
            self.push(type_index, Data::Value(&member.name.get()))
        } else if let Some(hook) = DATA_TO_JSON.get(type_index) {
            let data = hook.cast::<&FunctionObj>()?.call_with([value])?;
            self.push(type_index, Data::Value(&data))
        } else {
            let fields = self.fields(object)?;
            self.push(type_index, Data::Fields(&fields))
        }
    }

    fn container<'v>(
        &mut self,
        type_index: i32,
        children: impl Iterator<Item = &'v Any>,
    ) -> Result<i64> {
        let start = self.indices.len();
        for child in children {
            let index = self.index_of(child)?;
            self.indices.try_push(index)?;
        }
        // Moved out meanwhile, since `push` borrows the whole encoder.
        let mut indices = std::mem::take(&mut self.indices);
        let index = self.push(type_index, Data::Ints(&indices[start..]));
        indices.truncate(start);
        self.indices = indices;
        index
    }

    fn fields(&mut self, object: &Object) -> Result<Vec<Member>> {
        if !object.record()?.can_create() {
            return Err(Error::wrong_type(format!(
                "Type `{}` does not support ToJSONGraph: it could not be loaded again, \
                 having neither a creator nor `__ffi_new__`",
                types::key_of(object.type_index())
            )));
        }
        let mut members = Vec::new();
        for field in object.fields()? {
            let value = field.get()?;
            let data = if !is_inline(&field) {
                self.index_of(&value)?.into()
            } else if let Some(dtype) = value.as_dtype() {
                dtype::name(dtype)?
            } else {
                value
            };
            members.try_push((field.name(), data))?;
        }
        Ok(members)
    }
}
