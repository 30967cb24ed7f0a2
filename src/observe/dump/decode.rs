//! Makes a record's values again, with their tensors in new memory.
#![forbid(unsafe_code)]

use super::ALIGNMENT;
use super::record::{self, Object, Values, damaged};
use crate::abi::{DLDataType, DLDevice, DLPACK_FLAG_BITMASK_READ_ONLY};
use crate::container::{Array, Dict, List, Shape};
use crate::convert::from_decimal;
use crate::error::{Error, Lossy, Result};
use crate::object::invalid_object;
use crate::observe::arguments::{self, Argument};
use crate::observe::geometry::Geometry;
use crate::observe::memory::{Buffer, tensor_without_bytes};
use crate::tensor::{Description, Tensor, TensorObj};
use crate::trace::Shown;
use crate::value::{Any, AnyView, Value};
use std::ffi::c_void;
use std::ops::Range;

/// Gives the device on which to put what was saved from another.
pub(super) type Placement<'a> = &'a dyn Fn(DLDevice) -> DLDevice;

/// A record's values.
#[derive(Default)]
pub(super) struct Decoded {
    pub(super) arguments: Vec<Any>,
    /// The same arguments, in the forms in which they were passed.
    passed: Vec<Argument<'static>>,
    pub(super) result: Any,
    /// Names the first value that was not saved.
    pub(super) unsaved: Option<String>,
}

/// Whether a decoded value stands for one that was not saved.
pub(super) fn is_unsaved(value: &Value) -> bool {
    value.is_identical(&AnyView::from(invalid_object()))
}

impl Decoded {
    /// Runs `call` with the arguments in the forms that they had.
    pub(super) fn lend_arguments<T>(
        &self,
        call: impl FnOnce(&[AnyView<'_>]) -> Result<T>,
    ) -> Result<T> {
        arguments::lend(&self.passed, call)
    }
}

struct Decoder<'a> {
    placement: Placement<'a>,
    blocks: Vec<LoadedBlock>,
    objects: Vec<DecodedObject>,
    /// The first thing that was not saved, in the value or object that is being decoded.
    unsaved: Option<String>,
}

struct LoadedBlock {
    buffer: Buffer,
    /// Where the block's bytes are in the buffer.
    range: Range<usize>,
}

struct DecodedObject {
    value: Any,
    /// The first thing inside the object that was not saved.
    unsaved: Option<String>,
}

/// `bytes_of` gives a block's bytes by its name.
pub(super) fn decode<'d>(
    values: &Values,
    bytes_of: impl Fn(&str) -> Result<&'d [u8]>,
    placement: Placement<'_>,
) -> Result<Decoded> {
    let mut decoder = Decoder { placement, blocks: Vec::new(), objects: Vec::new(), unsaved: None };
    for block in &values.blocks {
        let bytes = bytes_of(&block.name)?;
        let mut buffer = Buffer::new(placement(block.device.into()), bytes.len() + ALIGNMENT)?;
        let start = buffer.offset_aligned_like(block.misalignment.into(), ALIGNMENT);
        buffer.write(start, bytes)?;
        decoder.blocks.push(LoadedBlock { buffer, range: start..start + bytes.len() });
    }
    for object in &values.objects {
        let value = decoder.object(object)?;
        let unsaved = decoder.unsaved.take();
        decoder.objects.push(DecodedObject { value, unsaved });
    }
    let mut decoded = Decoded::default();
    if let Some(result) = &values.result {
        decoded.result = decoder.value(result)?;
        if let Some(what) = decoder.unsaved.take() {
            decoded.unsaved = Some(format!("its result was not saved: {what}"));
        }
    }
    for (at, saved) in values.arguments.iter().enumerate() {
        let value = decoder.value(saved)?;
        if let Some(what) = decoder.unsaved.take() {
            decoded.unsaved.get_or_insert(format!("argument #{at} was not saved: {what}"));
        }
        decoded.passed.push(in_saved_form(value.clone(), saved, &values.objects));
        decoded.arguments.push(value);
    }
    Ok(decoded)
}

fn in_saved_form(value: Any, saved: &record::Value, objects: &[Object]) -> Argument<'static> {
    if let record::Value::Dltensor(number) = *saved
        && let Some(Object::Tensor(saved)) = objects.get(number)
        && let Some(tensor) = value.downcast().map(TensorObj::to_owned)
    {
        return Argument::Bare { tensor, has_strides: saved.strides.is_some() };
    }
    match saved {
        record::Value::RawStr(_) => Argument::RawStr(value),
        record::Value::RawBytes(_) => Argument::RawBytes(value),
        _ => Argument::Owned(value),
    }
}

impl Decoder<'_> {
    fn value(&mut self, saved: &record::Value) -> Result<Any> {
        use record::Value as Saved;
        Ok(match saved {
            Saved::None => Any::NONE,
            &Saved::Bool(flag) => flag.into(),
            &Saved::Int(int) => int.into(),
            Saved::Float(text) => text.parse::<f64>().map_err(damaged)?.into(),
            Saved::BigInt(digits) => from_decimal(digits.as_bytes())?,
            Saved::Str(text) | Saved::RawStr(text) => Any::str(&text.0)?,
            Saved::Bytes(text) | Saved::RawBytes(text) => Any::bytes(&text.0)?,
            &Saved::Dtype(dtype) => DLDataType::from(dtype).into(),
            &Saved::Device(device) => (self.placement)(device.into()).into(),
            Saved::Shape(extents) => Shape::of(extents)?.into(),
            Saved::Pointer(_) => std::ptr::null_mut::<c_void>().into(),
            &Saved::Object(number) | &Saved::Dltensor(number) => {
                let object = self.objects.get(number);
                let object = object.ok_or_else(|| damaged("an object is missing"))?;
                if self.unsaved.is_none() {
                    self.unsaved = object.unsaved.clone();
                }
                object.value.clone()
            }
            Saved::Unsaved(what) => {
                self.unsaved.get_or_insert(format!("{:.200}", Shown(&what.0)));
                invalid_object().to_owned().into()
            }
        })
    }

    fn object(&mut self, saved: &Object) -> Result<Any> {
        Ok(match saved {
            Object::Tensor(tensor) => self.tensor(tensor)?.into(),
            Object::Array(items) => Array::collect(items.iter().map(|it| self.value(it)))?.into(),
            Object::List(items) => List::collect(items.iter().map(|it| self.value(it)))?.into(),
            Object::Map(pairs) => self.dict(pairs)?.to_map()?.into(),
            Object::Dict(pairs) => self.dict(pairs)?.into(),
        })
    }

    fn dict(&mut self, pairs: &[(record::Value, record::Value)]) -> Result<Dict> {
        let dict = Dict::empty()?;
        for (key, value) in pairs {
            dict.insert(self.value(key)?, self.value(value)?)?;
        }
        Ok(dict)
    }

    fn tensor(&self, saved: &record::Tensor) -> Result<Tensor> {
        let as_damage = |error: Error| damaged(Lossy(error.message()));
        let strides = saved.strides.as_deref();
        if strides.is_some_and(|strides| strides.len() != saved.shape.len()) {
            return Err(damaged("a tensor's shape and strides differ in length"));
        }
        let device = (self.placement)(saved.device.into());
        let description = Description::new(device, saved.dtype.into(), &saved.shape)
            .with_strides(strides)
            .at(std::ptr::null_mut(), saved.byte_offset);
        let layout = description.layout().map_err(as_damage)?;
        let geometry = Geometry::of(layout).map_err(as_damage)?;
        let flags = if saved.read_only { DLPACK_FLAG_BITMASK_READ_ONLY } else { 0 };
        if geometry.size == 0 {
            return tensor_without_bytes(layout, flags);
        }

        let outside = || damaged("a tensor is outside its block");
        let block = saved.block.and_then(|number| self.blocks.get(number)).ok_or_else(outside)?;
        let LoadedBlock { buffer, range } = block;
        if !(geometry.first..range.len()).contains(&saved.start) {
            return Err(outside());
        }
        let first = range.start + saved.start;
        if saved.byte_offset as usize >= buffer.memory().start() + first {
            return Err(damaged("a tensor's byte offset is too large"));
        }
        buffer.tensor_in(first - geometry.first..range.end, layout, flags).map_err(as_damage)
    }
}
