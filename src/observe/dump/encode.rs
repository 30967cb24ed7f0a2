//! Describes values for a record, and gathers the memory of their tensors into blocks.
#![forbid(unsafe_code)]

use super::ALIGNMENT;
use super::record::{self, Object, Text, Values};
use crate::abi::DLDataTypeCode::{kDLBfloat, kDLFloat, kDLInt, kDLUInt};
use crate::abi::{DLDataType, TVMFFIShapeCell, index};
use crate::container::{Items, is_container};
use crate::convert::to_decimal;
use crate::error::{Lossy, Result, descend};
use crate::observe::elements::TensorRef;
use crate::observe::memory::{AliasGroup, Memory, alias_groups};
use crate::tensor::{BYTE, Layout};
use crate::value::{AnyView, TextKind, Value};
use foldhash::HashMap;

/// The memory of one of a record's blocks, with the dtype and shape that its file gives it.
pub(super) struct BlockData<'a> {
    pub(super) memory: Memory<'a>,
    pub(super) dtype: DLDataType,
    pub(super) shape: Vec<i64>,
}

#[derive(Default)]
struct Encoder<'a> {
    objects: Vec<Object>,
    /// An object's index in `objects`, by its address. `None` while its items are being encoded.
    numbers: HashMap<u64, Option<usize>>,
    tensors: Vec<EncodedTensor<'a>>,
}

struct EncodedTensor<'a> {
    tensor: TensorRef<'a>,
    /// Its index in `objects`.
    number: usize,
    /// The name of its block, if it is the block's first tensor.
    name: String,
}

/// Lends `write` the values as they are now, and the memory of each block, which is not copied.
/// `result` is `None` before the call.
pub(super) fn snapshot<T>(
    args: &[AnyView<'_>],
    result: Option<&Value>,
    write: impl FnOnce(Values, &[BlockData<'_>]) -> Result<T>,
) -> Result<T> {
    let mut encoder = Encoder::default();
    let mut arguments = Vec::new();
    for (at, &arg) in args.iter().enumerate() {
        let name = Some(format!("argument{at}"));
        let may_be_moved = arg.type_index() == index::RVALUE_REF && result.is_some();
        arguments.push(if may_be_moved {
            unsaved("a value that was moved")
        } else if let Some(tensor) = TensorRef::of_argument(arg) {
            encoder.tensor(tensor, name)?
        } else {
            encoder.value(&arg, name)?
        });
    }
    let result = match result {
        Some(result) => Some(encoder.value(result, Some("result".into()))?),
        None => None,
    };
    let Encoder { objects, tensors, .. } = encoder;
    let mut values = Values { arguments, result, objects, blocks: Vec::new(), data_crc32: None };
    let data = assign_blocks(&tensors, &mut values)?;
    write(values, &data)
}

fn unsaved(what: impl AsRef<[u8]>) -> record::Value {
    record::Value::Unsaved(Text::of(what))
}

impl<'a> Encoder<'a> {
    fn value(&mut self, value: &Value, name: Option<String>) -> Result<record::Value> {
        use record::Value as Saved;
        let Some(value) = &value.normalized() else { return Ok(unsaved("a malformed value")) };
        Ok(if let Some(kind) = value.text_kind() {
            match (value.as_text(kind).map(Text::of), value.type_index()) {
                (None, _) => unsaved("a NULL text"),
                (Some(text), index::RAW_STR) => Saved::RawStr(text),
                (Some(text), index::BYTE_ARRAY_PTR) => Saved::RawBytes(text),
                (Some(text), _) if kind == TextKind::Str => Saved::Str(text),
                (Some(text), _) => Saved::Bytes(text),
            }
        } else if let Some(float) = value.as_float() {
            Saved::Float(format!("{float:?}"))
        } else if let Some(dtype) = value.as_dtype() {
            Saved::Dtype(dtype.into())
        } else if let Some(device) = value.as_device() {
            Saved::Device(device.into())
        } else if let Some(shape) = value.downcast::<TVMFFIShapeCell>() {
            Saved::Shape(shape.extents().into())
        } else if let Some(tensor) = TensorRef::of_value(value) {
            self.tensor(tensor, name)?
        } else if is_container(value.type_index()) {
            self.container(value)?
        } else {
            match value.type_index() {
                index::NONE => Saved::None,
                index::INT => Saved::Int(value.payload() as i64),
                index::BOOL => Saved::Bool(value.payload() != 0),
                index::BIG_INT => Saved::BigInt(to_decimal(value)?),
                index::OPAQUE_PTR if value.payload() == 0 => Saved::Pointer(0),
                index::OPAQUE_PTR => unsaved("a raw pointer"),
                _ => unsaved(value.type_key().as_bytes()),
            }
        })
    }

    /// `assign_blocks` fills in the tensor's block and start later.
    fn tensor(&mut self, tensor: TensorRef<'a>, name: Option<String>) -> Result<record::Value> {
        let reference = match tensor {
            TensorRef::Bare(_) => record::Value::Dltensor,
            TensorRef::Object(_) => record::Value::Object,
        };
        let address = tensor.view().payload();
        if let Some(&Some(known)) = self.numbers.get(&address) {
            return Ok(reference(known));
        }
        if let Err(error) = tensor.elements().and_then(|it| it.memory.require_readable()) {
            return Ok(unsaved(format!("a tensor, since {}", Lossy(error.message()))));
        }
        let layout = tensor.layout()?;
        let described = record::Tensor {
            dtype: layout.raw.dtype.into(),
            device: layout.raw.device.into(),
            shape: layout.shape.into(),
            strides: layout.strides.map(Vec::from),
            byte_offset: layout.raw.byte_offset,
            read_only: tensor.is_read_only(),
            block: None,
            start: 0,
        };
        let number = self.add(address, Object::Tensor(described));
        let name = name.unwrap_or_else(|| format!("object{number}"));
        self.tensors.push(EncodedTensor { tensor, number, name });
        Ok(reference(number))
    }

    fn container(&mut self, container: &Value) -> Result<record::Value> {
        match self.numbers.get(&container.payload()) {
            Some(&Some(known)) => return Ok(record::Value::Object(known)),
            Some(None) => return Ok(unsaved("a container that holds itself")),
            None => {}
        }
        self.numbers.insert(container.payload(), None);
        let items = Items::of(container)?.ok_or_else(|| container.unusable())?;
        let mut keys = Vec::new();
        let mut values = Vec::new();
        values.try_reserve_exact(items.as_container().len())?;
        descend(|| {
            for (key, item) in items.iter() {
                if let Some(key) = key {
                    keys.push(self.value(key, None)?);
                }
                values.push(self.value(item, None)?);
            }
            Ok(())
        })?;
        let object = match container.type_index() {
            index::ARRAY => Object::Array(values),
            index::LIST => Object::List(values),
            index::MAP => Object::Map(keys.into_iter().zip(values).collect()),
            _ => Object::Dict(keys.into_iter().zip(values).collect()),
        };
        Ok(record::Value::Object(self.add(container.payload(), object)))
    }

    fn add(&mut self, address: u64, object: Object) -> usize {
        let number = self.objects.len();
        self.objects.push(object);
        self.numbers.insert(address, Some(number));
        number
    }
}

/// Tensors that overlap share a block, which is how their aliasing survives.
fn assign_blocks<'a>(
    tensors: &'a [EncodedTensor<'_>],
    values: &mut Values,
) -> Result<Vec<BlockData<'a>>> {
    let mut located = Vec::new();
    for encoded in tensors {
        located.push((encoded, encoded.tensor.elements()?));
    }
    let mut data = Vec::new();
    for AliasGroup { memory, members } in alias_groups(located, |(_, elements)| elements.memory) {
        for (encoded, elements) in &members {
            if let Object::Tensor(tensor) = &mut values.objects[encoded.number] {
                tensor.block = Some(values.blocks.len());
                tensor.start = memory.offset_of(elements.memory) + elements.geometry.first;
            }
        }
        let (first, elements) = &members[0];
        values.blocks.push(record::Block {
            name: first.name.clone(),
            device: memory.device().into(),
            misalignment: (memory.start() % ALIGNMENT) as u8,
        });
        let layout = elements.layout;
        data.push(if elements.memory.size() == memory.size() && is_plain(layout) {
            BlockData { memory, dtype: layout.raw.dtype, shape: layout.shape.into() }
        } else {
            BlockData { memory, dtype: BYTE, shape: vec![memory.size() as i64] }
        });
    }
    Ok(data)
}

/// Whether every reader of safetensors can show the tensor with its own dtype and shape.
fn is_plain(layout: Layout<'_>) -> bool {
    let DLDataType { code, bits, lanes } = layout.raw.dtype;
    let is_known = match bits {
        8 | 16 | 32 | 64 if code == kDLInt as u8 || code == kDLUInt as u8 => true,
        16 | 32 | 64 if code == kDLFloat as u8 => true,
        _ => bits == 16 && code == kDLBfloat as u8,
    };
    is_known && lanes == 1 && layout.is_contiguous()
}
