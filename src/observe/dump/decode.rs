//! Makes a record's values again, with their tensors in new memory.

use super::ALIGNMENT;
use super::record::{self, Object, Values, damaged};
use crate::abi::{
    DLDevice, DLPACK_FLAG_BITMASK_READ_ONLY, DLTensor, TVMFFIAny, TVMFFIByteArray, index,
};
use crate::container::{Array, Dict, List, Shape};
use crate::convert::from_decimal;
use crate::error::{Lossy, Result};
use crate::function::arguments;
use crate::object::{Owner, invalid_object};
use crate::observe::elements::Buffer;
use crate::observe::geometry::Geometry;
use crate::tensor::{Description, Tensor};
use crate::trace::Shown;
use crate::value::{Any, AnyView, byte_array};
use std::ptr::{self, null_mut};

/// Where to put what was on a device.
pub(super) type Placement<'a> = &'a dyn Fn(DLDevice) -> DLDevice;

#[derive(Default)]
pub(super) struct Decoded {
    arguments: Vec<Any>,
    forms: Vec<Form>,
    pub(super) result: Any,
    /// Names the first value that was not saved. `MISSING` stands for each such value.
    pub(super) unsaved: Option<String>,
}

/// How an argument was passed. A C function may accept nothing else.
enum Form {
    Owned,
    RawStr,
    RawBytes(TVMFFIByteArray),
    Bare(DLTensor),
}

struct Decoder<'a> {
    placement: Placement<'a>,
    blocks: Vec<Block>,
    /// Each object, and what in it was not saved.
    objects: Vec<(Any, Option<String>)>,
    /// The first thing found, since this was cleared, that was not saved.
    unsaved: Option<String>,
}

struct Block {
    buffer: Buffer,
    /// Where its bytes are in the buffer.
    offset: usize,
    size: usize,
}

/// `data` gives a block's bytes by its name.
pub(super) fn decode<'d>(
    values: &Values,
    data: impl Fn(&str) -> Result<&'d [u8]>,
    placement: Placement<'_>,
) -> Result<Decoded> {
    let mut decoder = Decoder { placement, blocks: Vec::new(), objects: Vec::new(), unsaved: None };
    for block in &values.blocks {
        let bytes = data(&block.name)?;
        let mut buffer = Buffer::new(placement(block.device.into()), bytes.len() + ALIGNMENT)?;
        let offset = buffer.offset_like(block.misalignment.into(), ALIGNMENT);
        buffer.write(offset, bytes)?;
        decoder.blocks.push(Block { buffer, offset, size: bytes.len() });
    }
    for object in &values.objects {
        let object = decoder.object(object)?;
        decoder.objects.push((object, decoder.unsaved.take()));
    }
    let mut decoded = Decoded::default();
    if let Some(result) = &values.result {
        decoded.result = decoder.value(result)?;
        decoded.unsaved =
            decoder.unsaved.take().map(|it| format!("its result was not saved: {it}"));
    }
    for (at, saved) in values.arguments.iter().enumerate() {
        let value = decoder.value(saved)?;
        if let Some(what) = decoder.unsaved.take() {
            decoded.unsaved.get_or_insert(format!("argument #{at} was not saved: {what}"));
        }
        decoded.forms.push(match (saved, value.downcast::<DLTensor>()) {
            (record::Value::RawStr(_), _) => Form::RawStr,
            (record::Value::RawBytes(_), _) => Form::RawBytes(byte_array(&[])),
            (&record::Value::Dltensor(number), Some(raw)) => match &values.objects[number] {
                Object::Tensor(record::Tensor { strides: None, .. }) => {
                    Form::Bare(DLTensor { strides: null_mut(), ..**raw })
                }
                _ => Form::Bare(**raw),
            },
            _ => Form::Owned,
        });
        decoded.arguments.push(value);
    }
    Ok(decoded)
}

impl Decoder<'_> {
    fn value(&mut self, saved: &record::Value) -> Result<Any> {
        use record::Value::*;
        Ok(match saved {
            None => Any::NONE,
            &Bool(flag) => flag.into(),
            &Int(int) => int.into(),
            Float(text) => text.parse::<f64>().map_err(damaged)?.into(),
            BigInt(digits) => from_decimal(digits.as_bytes())?,
            Str(text) | RawStr(text) => Any::str(&text.0)?,
            Bytes(text) | RawBytes(text) => Any::bytes(&text.0)?,
            &Dtype(dtype) => crate::abi::DLDataType::from(dtype).into(),
            &Device(device) => (self.placement)(device.into()).into(),
            Shape(extents) => self::Shape::of(extents)?.into(),
            Pointer(_) => null_mut::<std::ffi::c_void>().into(),
            &Object(number) | &Dltensor(number) => {
                let earlier = self.objects.get(number);
                let (object, unsaved) = earlier.ok_or_else(|| damaged("an object is missing"))?;
                self.unsaved = self.unsaved.take().or_else(|| unsaved.clone());
                object.clone()
            }
            Unsaved(what) => {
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
        let strides = saved.strides.as_deref();
        if strides.is_some_and(|strides| strides.len() != saved.shape.len()) {
            return Err(damaged("a tensor's shape and strides differ in length"));
        }
        let device = (self.placement)(saved.device.into());
        let description =
            Description::new(device, saved.dtype.into(), &saved.shape).with_strides(strides);
        let geometry = description.layout().and_then(Geometry::of);
        let geometry = geometry.map_err(|error| damaged(Lossy(error.message())))?;
        let mut data = 0;
        let mut owner = Owner::nothing();
        if geometry.size > 0 {
            let lowest = saved.start.checked_sub(geometry.first);
            let end = lowest.and_then(|lowest| lowest.checked_add(geometry.size));
            let holds_it = |it: &&Block| {
                end.is_some_and(|end| end <= it.size) && it.buffer.memory().device() == device
            };
            let block = saved.block.and_then(|number| self.blocks.get(number)).filter(holds_it);
            let block = block.ok_or_else(|| damaged("a tensor is outside its block"))?;
            let first = block.buffer.memory().start() + block.offset + saved.start;
            let base = first.checked_sub(saved.byte_offset as usize).filter(|&base| base > 0);
            data = base.ok_or_else(|| damaged("a tensor's byte offset is too large"))?;
            owner = block.buffer.owner();
        }
        let flags = if saved.read_only { DLPACK_FLAG_BITMASK_READ_ONLY } else { 0 };
        let description = description.at(data as _, saved.byte_offset);
        // SAFETY: every element is inside the block, which the tensor keeps.
        unsafe { Tensor::wrap(description.layout()?, flags, || owner) }
    }
}

impl Decoded {
    /// Shows `call` the arguments in the forms that they had.
    pub(super) fn pass<T>(&mut self, call: impl FnOnce(&[AnyView<'_>]) -> Result<T>) -> Result<T> {
        let pointer = |type_index, address: usize| TVMFFIAny {
            type_index,
            ..AnyView::from(address as i64).raw()
        };
        let mut raw = Vec::new();
        for (value, form) in self.arguments.iter().zip(&mut self.forms) {
            raw.push(match form {
                Form::Owned => value.raw(),
                // Owned text always ends in a NUL.
                Form::RawStr => {
                    pointer(index::RAW_STR, value.as_str().map_or(0, |it| it.as_ptr() as usize))
                }
                Form::RawBytes(array) => {
                    *array = byte_array(value.as_bytes().unwrap_or_default());
                    pointer(index::BYTE_ARRAY_PTR, ptr::from_mut(array) as usize)
                }
                Form::Bare(tensor) => pointer(index::DLTENSOR_PTR, ptr::from_mut(tensor) as usize),
            });
        }
        // SAFETY: each value points only at what `self` keeps.
        call(unsafe { arguments(raw.as_ptr(), raw.len() as i64) }?)
    }

    pub(super) fn arguments(&self) -> &[Any] {
        &self.arguments
    }
}

/// Reads a record, with its checksum put right and 64 bytes in each block. Whatever is accepted
/// must have every element inside its memory, and be the same as itself.
#[cfg(any(test, fuzzing))]
pub(crate) fn read_for_fuzzing(input: &[u8]) -> Result<()> {
    use super::compare::Comparison;
    use super::record::{CallRecord, Contents, ResultRecord};
    use crate::observe::{elements::HOST, find::ValuePath};
    drop(record::read::<CallRecord>(input));
    let body = &input[..input.iter().rposition(|&byte| byte == b',').unwrap_or(0)];
    let record: ResultRecord = record::read(&record::seal(body.into()))?;
    let Contents::Saved(values) = record.contents else { return Err(damaged("it has no values")) };
    let read = || decode(&values, |_| Ok(&[0x7f; 64]), &|_| HOST);
    let mut first = read()?;
    let second = read()?;
    first.pass(|views| super::encode::snapshot(views, None, |_, _| Ok(())))?;
    let mut comparison = Comparison::default();
    for (saved, now) in first.arguments.iter().zip(&second.arguments) {
        assert_eq!(comparison.difference(saved, now, ValuePath::Result)?, None);
    }
    Ok(())
}

/// Most of the reader's checks are on numbers, which a fuzzer is slow to get to their extremes.
#[test]
fn any_number_in_a_record_may_be_extreme() {
    let record = include_str!("../../../tests/fuzz/dump/every-value");
    let values = record.find(r#""arguments""#).unwrap();
    let is_digit = |at: usize| record.as_bytes()[at].is_ascii_digit();
    let mut verdicts = [0; 2];
    for start in (values..record.len()).filter(|&at| is_digit(at) && !is_digit(at - 1)) {
        let end = (start..).find(|&at| !is_digit(at)).unwrap();
        for number in [0, -1, 7, 255, 1 << 31, 1 << 61, i64::MAX, i64::MIN] {
            let changed = format!("{}{number}{}", &record[..start], &record[end..]);
            verdicts[usize::from(read_for_fuzzing(changed.as_bytes()).is_ok())] += 1;
        }
    }
    assert!(verdicts.iter().all(|&count| count > 100), "refused and accepted: {verdicts:?}");
}
