//! Describes values for a record, and gathers the memory of their tensors into blocks.
#![forbid(unsafe_code)]

use super::ALIGNMENT;
use super::record::{Members, array, ints, object, text};
use crate::abi::DLDataTypeCode::{kDLBfloat, kDLFloat, kDLInt, kDLUInt};
use crate::abi::{DLDataType, DLDevice, TVMFFIShapeCell, index};
use crate::container::{Items, Map, MapBuilder, is_container};
use crate::convert::to_decimal;
use crate::error::{Error, Lossy, Result, descend};
use crate::observe::elements::{Elements, Memory, layout_of};
use crate::tensor::{Layout, Tensor, TensorObj};
use crate::value::{Any, AnyView, TextKind, Value};
use foldhash::HashMap;

/// Values as they are now. The tensors' memory is not copied.
pub(super) struct Snapshot {
    pub(super) members: Members,
    /// A tensor over each block, by name. These borrow the values' memory.
    pub(super) blocks: Map,
    pub(super) block_bytes: u64,
}

#[derive(Default)]
struct Encoder {
    /// Each comes after those that it holds. A tensor's is filled in once the blocks are known.
    objects: Vec<Any>,
    /// An object's number by its address; `None` while its items are being described.
    numbers: HashMap<u64, Option<usize>>,
    /// Each tensor, its number, and the name of the value if it is one.
    tensors: Vec<(Any, usize, Option<String>)>,
}

/// `result` is `None` before the call.
pub(super) fn snapshot(args: &[AnyView<'_>], result: Option<&Value>) -> Result<Snapshot> {
    let mut encoder = Encoder::default();
    let arguments = array(args.iter().enumerate().map(|(at, arg)| match arg.type_index() {
        index::RVALUE_REF if result.is_some() => unsaved("a value that was moved"),
        _ => encoder.value(arg, Some(format!("argument{at}"))),
    }))?;
    let mut members = vec![("arguments", arguments)];
    if let Some(result) = result {
        members.push(("result", encoder.value(result, Some("result".into()))?));
    }
    encoder.finish(members)
}

fn unsaved(what: &str) -> Result<Any> {
    object([("unsaved", text(what.as_bytes())?)])
}

fn dtype_json(DLDataType { code, bits, lanes }: DLDataType) -> Result<Any> {
    ints(&[code.into(), bits.into(), lanes])
}

fn device_json(device: DLDevice) -> Result<Any> {
    ints(&[device.device_type, device.device_id])
}

fn number(count: usize) -> Any {
    (count as i64).into()
}

impl Encoder {
    fn value(&mut self, value: &Value, name: Option<String>) -> Result<Any> {
        let Some(value) = &value.normalized() else { return unsaved("a malformed value") };
        let tagged = if let Some(kind) = value.text_kind() {
            let Some(bytes) = value.as_text(kind) else { return unsaved("a NULL text") };
            let tag = match value.type_index() {
                index::RAW_STR => "raw_str",
                index::BYTE_ARRAY_PTR => "raw_bytes",
                _ if kind == TextKind::Str => "str",
                _ => "bytes",
            };
            (tag, text(bytes)?)
        } else if let Some(float) = value.as_float() {
            ("float", Any::str(format!("{float:?}"))?)
        } else if let Some(dtype) = value.as_dtype() {
            ("dtype", dtype_json(dtype)?)
        } else if let Some(device) = value.as_device() {
            ("device", device_json(device)?)
        } else if let Some(shape) = value.downcast::<TVMFFIShapeCell>() {
            ("shape", ints(shape.extents())?)
        } else if value.is_tensor() || is_container(value.type_index()) {
            return self.reference(value, name);
        } else {
            match value.type_index() {
                index::NONE | index::INT => return value.to_any(),
                index::BOOL => return Ok((value.payload() != 0).into()),
                index::BIG_INT => ("big_int", Any::str(to_decimal(value)?)?),
                index::OPAQUE_PTR if value.payload() == 0 => ("pointer", 0.into()),
                index::OPAQUE_PTR => return unsaved("a raw pointer"),
                _ => return unsaved(&value.type_key()),
            }
        };
        object([tagged])
    }

    fn reference(&mut self, value: &Value, name: Option<String>) -> Result<Any> {
        let at = match self.numbers.get(&value.payload()) {
            Some(&Some(known)) => known,
            Some(None) => return unsaved("a container that holds itself"),
            None => match self.add_object(value, name)? {
                Ok(added) => added,
                Err(why) => return unsaved(&why),
            },
        };
        let tag = if value.type_index() == index::DLTENSOR_PTR { "dltensor" } else { "object" };
        object([(tag, number(at))])
    }

    /// Gives its number, or why it cannot be saved.
    fn add_object(&mut self, value: &Value, name: Option<String>) -> Result<Result<usize, String>> {
        self.numbers.try_reserve(1)?;
        let described = if let Some(items) = Items::of(value)? {
            self.numbers.insert(value.payload(), None);
            descend(|| self.container(value.type_index(), &items))?
        } else if let Err(error) = Elements::of(value).and_then(|it| it.memory.require_readable()) {
            return Ok(Err(format!("a tensor, since {}", Lossy(error.message()))));
        } else {
            self.tensors.try_reserve(1)?;
            self.tensors.push((value.to_any()?, self.objects.len(), name));
            Any::NONE
        };
        self.numbers.insert(value.payload(), Some(self.objects.len()));
        self.objects.try_reserve(1)?;
        self.objects.push(described);
        Ok(Ok(self.objects.len() - 1))
    }

    fn container(&mut self, type_index: i32, items: &Items<'_>) -> Result<Any> {
        let mut described = Vec::new();
        described.try_reserve_exact(items.as_container().len())?;
        for (key, item) in items.iter() {
            described.push(match key {
                Some(key) => array([key, item].into_iter().map(|it| self.value(it, None)))?,
                None => self.value(item, None)?,
            });
        }
        let tag = match type_index {
            index::ARRAY => "array",
            index::LIST => "list",
            index::MAP => "map",
            _ => "dict",
        };
        object([(tag, array(described.into_iter().map(Ok))?)])
    }

    /// Tensors that overlap share a block, which is how their aliasing survives.
    fn finish(mut self, mut members: Members) -> Result<Snapshot> {
        let mut tensors = Vec::new();
        tensors.try_reserve_exact(self.tensors.len())?;
        for (tensor, at, name) in &self.tensors {
            tensors.push((Elements::of(tensor)?, tensor, *at, name));
        }
        tensors.sort_unstable_by_key(|(Elements { memory, .. }, _, at, _)| {
            (memory.device().device_type, memory.device().device_id, memory.start(), *at)
        });
        let mut blocks: Vec<Block<'_>> = Vec::new();
        blocks.try_reserve_exact(tensors.len())?;
        for (Elements { memory, geometry, .. }, tensor, at, name) in tensors {
            let layout = layout_of(tensor).unwrap_or_else(|| Err(tensor.unusable()))?;
            if let Some(last) = blocks.last_mut()
                && let Some(joined) = last.memory.union(memory)
            {
                (last.memory, last.whole) =
                    (joined, last.whole.filter(|_| joined.size() == last.memory.size()));
            } else if memory.size() > 0 {
                let name = name.clone().unwrap_or_else(|| format!("object{at}"));
                blocks.push(Block { memory, name, whole: Some(layout).filter(is_plain) });
            }
            let block = blocks.last().filter(|_| memory.size() > 0);
            let place = block
                .map(|it| (blocks.len() - 1, memory.start() - it.memory.start() + geometry.first));
            self.objects[at] = tensor_json(layout, tensor, place)?;
        }
        let mut views = MapBuilder::with_capacity(blocks.len())?;
        blocks.iter().try_for_each(|it| views.insert(Any::str(&it.name)?, it.view()?.into()))?;
        members.push(("objects", array(self.objects.into_iter().map(Ok))?));
        members.push(("blocks", array(blocks.iter().map(Block::json))?));
        let block_bytes =
            blocks.iter().map(|it| it.memory.size() as u64).fold(0, u64::saturating_add);
        Ok(Snapshot { members, blocks: views.finish(), block_bytes })
    }
}

/// `place` is its block, and where its first element is in that.
fn tensor_json(layout: Layout<'_>, tensor: &Value, place: Option<(usize, usize)>) -> Result<Any> {
    let byte_offset = i64::try_from(layout.raw.byte_offset);
    let members = [
        ("dtype", dtype_json(layout.raw.dtype)?),
        ("device", device_json(layout.raw.device)?),
        ("shape", ints(layout.shape)?),
        ("strides", layout.strides.map_or(Ok(Any::NONE), ints)?),
        (
            "byte_offset",
            byte_offset.map_err(|_| Error::value("a byte offset is too large"))?.into(),
        ),
        ("read_only", tensor.downcast().is_some_and(TensorObj::is_read_only).into()),
        ("block", place.map_or(Any::NONE, |(block, _)| number(block))),
        ("start", number(place.map_or(0, |(_, start)| start))),
    ];
    object([("tensor", object(members)?)])
}

/// Whether any reader of safetensors can show it as it is.
fn is_plain(layout: &Layout<'_>) -> bool {
    let DLDataType { code, bits, lanes } = layout.raw.dtype;
    let is_known = match bits {
        8 | 16 | 32 | 64 if code == kDLInt as u8 || code == kDLUInt as u8 => true,
        16 | 32 | 64 if code == kDLFloat as u8 => true,
        _ => bits == 16 && code == kDLBfloat as u8,
    };
    is_known && lanes == 1 && layout.is_contiguous()
}

struct Block<'a> {
    memory: Memory<'a>,
    name: String,
    /// A tensor that is the whole block, and so lends it a dtype and a shape.
    whole: Option<Layout<'a>>,
}

impl Block<'_> {
    fn json(&self) -> Result<Any> {
        object([
            ("name", Any::str(&self.name)?),
            ("device", device_json(self.memory.device())?),
            ("misalignment", number(self.memory.start() % ALIGNMENT)),
        ])
    }

    fn view(&self) -> Result<Tensor> {
        let bytes = [self.memory.size() as i64];
        let shape = self.whole.map_or(&bytes[..], |whole| whole.shape);
        let dtype = self.whole.map_or(super::BYTE, |whole| whole.raw.dtype);
        self.memory.as_tensor(dtype, shape)
    }
}
