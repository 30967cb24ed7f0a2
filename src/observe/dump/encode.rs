//! Describes values for a record, and gathers the memory of their tensors into blocks.
#![forbid(unsafe_code)]

use super::ALIGNMENT;
use super::record::{self, Object, Text, Values};
use crate::abi::DLDataTypeCode::{kDLBfloat, kDLFloat, kDLInt, kDLUInt};
use crate::abi::{DLDataType, TVMFFIShapeCell, index};
use crate::container::{Items, is_container};
use crate::convert::to_decimal;
use crate::error::{Lossy, Result, descend};
use crate::observe::elements::{self, Elements, Memory, TensorRef};
use crate::tensor::{BYTE, Layout};
use crate::value::{AnyView, TextKind, Value};
use foldhash::HashMap;

/// The bytes of one of a record's blocks, as the safetensors file shows them.
pub(super) struct Data<'a> {
    pub(super) memory: Memory<'a>,
    pub(super) dtype: DLDataType,
    pub(super) shape: Vec<i64>,
}

#[derive(Default)]
struct Encoder<'a> {
    objects: Vec<Object>,
    /// An object's number by its address; `None` while its items are being described.
    numbers: HashMap<u64, Option<usize>>,
    tensors: Vec<Listed<'a>>,
}

struct Listed<'a> {
    tensor: TensorRef<'a>,
    number: usize,
    /// What a block that starts with it is called.
    name: String,
}

/// Shows `write` the values as they are now, and the memory of each block, which is not copied.
/// `result` is `None` before the call.
pub(super) fn snapshot<T>(
    args: &[AnyView<'_>],
    result: Option<&Value>,
    write: impl FnOnce(Values, &[Data<'_>]) -> Result<T>,
) -> Result<T> {
    let mut encoder = Encoder::default();
    let mut arguments = Vec::new();
    for (at, &arg) in args.iter().enumerate() {
        let name = Some(format!("argument{at}"));
        arguments.push(match TensorRef::of_argument(arg) {
            _ if arg.type_index() == index::RVALUE_REF && result.is_some() => {
                unsaved("a value that was moved")
            }
            Some(tensor) => encoder.tensor(tensor, name)?,
            None => encoder.value(&arg, name)?,
        });
    }
    let result = result.map(|result| encoder.value(result, Some("result".into()))).transpose()?;
    let Encoder { objects, tensors, .. } = encoder;
    let mut values = Values { arguments, result, objects, blocks: Vec::new(), data_crc32: None };
    let data = place_in_blocks(&tensors, &mut values)?;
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

    /// Its place in a block is filled in later.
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
        self.tensors.push(Listed { tensor, number, name });
        Ok(reference(number))
    }

    fn container(&mut self, container: &Value) -> Result<record::Value> {
        match self.numbers.get(&container.payload()) {
            Some(&Some(known)) => return Ok(record::Value::Object(known)),
            Some(None) => return Ok(unsaved("a container that holds itself")),
            None => self.numbers.insert(container.payload(), None),
        };
        let items = Items::of(container)?.ok_or_else(|| container.unusable())?;
        let mut keys = Vec::new();
        let mut values = Vec::new();
        values.try_reserve_exact(items.as_container().len())?;
        descend(|| {
            for (key, item) in items.iter() {
                keys.extend(key.map(|key| self.value(key, None)).transpose()?);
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
        self.numbers.insert(address, Some(self.objects.len()));
        self.objects.push(object);
        self.objects.len() - 1
    }
}

/// Tensors that overlap share a block, which is how their aliasing survives.
fn place_in_blocks<'a>(tensors: &'a [Listed<'_>], values: &mut Values) -> Result<Vec<Data<'a>>> {
    let all: Vec<Elements> =
        tensors.iter().map(|it| it.tensor.elements()).collect::<Result<_>>()?;
    let mut data = Vec::new();
    for elements::Block { memory, members } in elements::blocks(all.iter().map(|it| it.memory)) {
        for &member in &members {
            if let Object::Tensor(described) = &mut values.objects[tensors[member].number] {
                described.block = Some(values.blocks.len());
                let Elements { memory: own, geometry, .. } = &all[member];
                described.start = own.start() - memory.start() + geometry.first;
            }
        }
        values.blocks.push(record::Block {
            name: tensors[members[0]].name.clone(),
            device: memory.device().into(),
            misalignment: (memory.start() % ALIGNMENT) as u8,
        });
        let first = &all[members[0]];
        data.push(if first.memory.size() == memory.size() && is_plain(first.layout) {
            Data { memory, dtype: first.layout.raw.dtype, shape: first.layout.shape.into() }
        } else {
            Data { memory, dtype: BYTE, shape: vec![memory.size() as i64] }
        });
    }
    Ok(data)
}

/// Whether any reader of safetensors can show it as it is.
fn is_plain(layout: Layout<'_>) -> bool {
    let DLDataType { code, bits, lanes } = layout.raw.dtype;
    let is_known = match bits {
        8 | 16 | 32 | 64 if code == kDLInt as u8 || code == kDLUInt as u8 => true,
        16 | 32 | 64 if code == kDLFloat as u8 => true,
        _ => bits == 16 && code == kDLBfloat as u8,
    };
    is_known && lanes == 1 && layout.is_contiguous()
}
