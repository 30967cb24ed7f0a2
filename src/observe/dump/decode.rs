//! Makes a record's values again, with their tensors in new memory.

use super::record::{Json, damaged};
use super::{ALIGNMENT, BYTE};
use crate::abi::{
    DLDataType, DLDevice, DLPACK_FLAG_BITMASK_READ_ONLY, DLTensor, TVMFFIAny, TVMFFIByteArray,
    index,
};
use crate::container::{Array, Dict, List, Shape};
use crate::convert::from_decimal;
use crate::device::{self, Device, Stream};
use crate::error::{Lossy, Result};
use crate::function::arguments;
use crate::object::{Owner, invalid_object};
use crate::observe::elements::{HOST, is_host_memory};
use crate::observe::geometry::Geometry;
use crate::tensor::{Description, Tensor};
use crate::trace::Shown;
use crate::value::{Any, AnyView, byte_array};
use std::ptr::{self, null_mut};

/// Where to put what was on a device.
pub(super) type Placement<'a> = &'a dyn Fn(DLDevice) -> DLDevice;

pub(super) struct Decoder<'a> {
    placement: Placement<'a>,
    blocks: Vec<Block>,
    /// Each object, and what in it was not saved.
    objects: Vec<(Any, Option<String>)>,
    /// The first thing found, since this was cleared, that was not saved. `MISSING` stands for it.
    unsaved: Option<String>,
}

struct Block {
    memory: Tensor,
    start: usize,
    size: usize,
}

pub(super) fn device_of(json: Json<'_>) -> Result<DLDevice> {
    let [device_type, device_id] = json.tuple()?;
    Ok(DLDevice { device_type: device_type.int()?, device_id: device_id.int()? })
}

fn dtype_of(json: Json<'_>) -> Result<DLDataType> {
    let [code, bits, lanes] = json.tuple()?;
    Ok(DLDataType { code: code.int()?, bits: bits.int()?, lanes: lanes.int()? })
}

impl Block {
    fn new(bytes: &[u8], device: DLDevice, misalignment: u8) -> Result<Self> {
        let (size, padded) = ([bytes.len() as i64], [(bytes.len() + ALIGNMENT) as i64]);
        let memory = device::empty(Description::new(device, BYTE, &padded).layout()?)?;
        let base = memory.data.addr() + memory.byte_offset as usize;
        let start = base + usize::from(misalignment).wrapping_sub(base) % ALIGNMENT;
        let place = if is_host_memory(device) { HOST } else { device };
        let ends = [(HOST, bytes.as_ptr() as usize), (place, start)];
        let [from, to] = ends.map(|(device, address)| {
            let description = Description::new(device, BYTE, &size).at(address as _, 0);
            // SAFETY: both ranges outlast the copy, which is waited for, and only reads `bytes`.
            unsafe { Tensor::wrap(description.layout()?, 0, Owner::nothing) }
        });
        let stream = Stream::create(Device::get(place)?)?;
        stream.copy(&*from?, &*to?)?;
        stream.synchronize()?;
        Ok(Self { memory, start, size: bytes.len() })
    }
}

impl<'a> Decoder<'a> {
    /// `data` gives a block's bytes by its name.
    pub(super) fn new<'d>(
        record: Json<'_>,
        data: impl Fn(&[u8]) -> Result<&'d [u8]>,
        placement: Placement<'a>,
    ) -> Result<Self> {
        let (blocks, objects) = (record.get("blocks")?.items()?, record.get("objects")?.items()?);
        let mut decoder =
            Self { placement, blocks: Vec::new(), objects: Vec::new(), unsaved: None };
        decoder.blocks.try_reserve_exact(blocks.len())?;
        decoder.objects.try_reserve_exact(objects.len())?;
        for block in blocks {
            let (bytes, device) =
                (data(&block.get("name")?.text()?)?, device_of(block.get("device")?)?);
            decoder.blocks.push(Block::new(
                bytes,
                placement(device),
                block.get("misalignment")?.int()?,
            )?);
        }
        for object in objects {
            let object = decoder.object(object)?;
            decoder.objects.push((object, decoder.unsaved.take()));
        }
        Ok(decoder)
    }

    pub(super) fn value(&mut self, json: Json<'_>) -> Result<Any> {
        if matches!(json.0.type_index(), index::NONE | index::BOOL | index::INT) {
            return json.0.to_any();
        }
        let (tag, content) = json.tagged()?;
        Ok(match tag {
            b"str" | b"raw_str" => Any::str(content.text()?)?,
            b"bytes" | b"raw_bytes" => Any::bytes(&content.text()?)?,
            b"float" => {
                String::from_utf8_lossy(&content.text()?).parse::<f64>().map_err(damaged)?.into()
            }
            b"big_int" => from_decimal(&content.text()?)?,
            b"dtype" => dtype_of(content)?.into(),
            b"device" => (self.placement)(device_of(content)?).into(),
            b"shape" => Shape::of(&content.ints()?)?.into(),
            b"pointer" => null_mut::<std::ffi::c_void>().into(),
            b"object" | b"dltensor" => {
                let earlier = self.objects.get(content.int::<usize>()?);
                let (object, unsaved) = earlier.ok_or_else(|| damaged("an object is missing"))?;
                self.unsaved = self.unsaved.take().or_else(|| unsaved.clone());
                object.clone()
            }
            b"unsaved" => {
                self.unsaved.get_or_insert(format!("{:.200}", Shown(&content.text()?)));
                invalid_object().to_owned().into()
            }
            _ => return Err(damaged(format_args!("`{:.64}` is no kind of value", Shown(tag)))),
        })
    }

    /// What was not saved in the last value.
    pub(super) fn take_unsaved(&mut self) -> Option<String> {
        self.unsaved.take()
    }

    fn object(&mut self, json: Json<'_>) -> Result<Any> {
        let (tag, content) = json.tagged()?;
        Ok(match tag {
            b"tensor" => self.tensor(content)?.into(),
            b"array" => Array::collect(content.items()?.map(|item| self.value(item)))?.into(),
            b"list" => List::collect(content.items()?.map(|item| self.value(item)))?.into(),
            b"map" | b"dict" => {
                let dict = Dict::empty()?;
                for pair in content.items()? {
                    let [key, value] = pair.tuple()?;
                    dict.insert(self.value(key)?, self.value(value)?)?;
                }
                if tag == b"map" { dict.to_map()?.into() } else { dict.into() }
            }
            _ => return Err(damaged(format_args!("`{:.64}` is no kind of object", Shown(tag)))),
        })
    }

    fn tensor(&self, json: Json<'_>) -> Result<Tensor> {
        let (shape, strides) = (json.get("shape")?.ints()?, json.find("strides")?.map(Json::ints));
        let strides = strides.transpose()?;
        if strides.as_ref().is_some_and(|strides| strides.len() != shape.len()) {
            return Err(damaged("a tensor's shape and strides differ in length"));
        }
        let device = (self.placement)(device_of(json.get("device")?)?);
        let byte_offset = json.get("byte_offset")?.int::<u64>()?;
        let description = Description::new(device, dtype_of(json.get("dtype")?)?, &shape)
            .with_strides(strides.as_deref());
        let geometry = description.layout().and_then(Geometry::of);
        let geometry = geometry.map_err(|error| damaged(Lossy(error.message())))?;
        let (mut data, mut owner) = (0, None);
        if geometry.size > 0 {
            let (block, first) =
                (json.get("block")?.int::<usize>()?, json.get("start")?.int::<usize>()?);
            let end =
                first.checked_sub(geometry.first).and_then(|low| low.checked_add(geometry.size));
            let holds_it =
                |it: &&Block| end.is_some_and(|end| end <= it.size) && it.memory.device == device;
            let block = self.blocks.get(block).filter(holds_it);
            let block = block.ok_or_else(|| damaged("a tensor is outside its block"))?;
            let base =
                (block.start + first).checked_sub(byte_offset as usize).filter(|&base| base > 0);
            data = base.ok_or_else(|| damaged("a tensor's byte offset is too large"))?;
            owner = Some(block.memory.clone().into_object());
        }
        let is_read_only = json.get("read_only")?.int::<u8>()? != 0;
        let flags = if is_read_only { DLPACK_FLAG_BITMASK_READ_ONLY } else { 0 };
        let description = description.at(data as _, byte_offset);
        let owner = || owner.map_or_else(Owner::nothing, Owner::of);
        // SAFETY: every element is inside the block, which the tensor keeps.
        unsafe { Tensor::wrap(description.layout()?, flags, owner) }
    }

    pub(super) fn arguments(&mut self, record: Json<'_>) -> Result<Arguments> {
        let (saved, mut args) = (record.get("arguments")?.items()?, Arguments::default());
        args.owned.try_reserve_exact(saved.len())?;
        args.forms.try_reserve_exact(saved.len())?;
        for (at, json) in saved.enumerate() {
            let value = self.value(json)?;
            if let Some(what) = self.unsaved.take() {
                args.unsaved.get_or_insert(format!("argument #{at} was not saved: {what}"));
            }
            args.forms.push(match (json.tagged().ok(), value.downcast::<DLTensor>()) {
                (Some((b"raw_str", _)), _) => Form::RawStr,
                (Some((b"raw_bytes", _)), _) => Form::RawBytes(byte_array(&[])),
                (Some((b"dltensor", number)), Some(raw)) => {
                    let described = record.get("objects")?.items()?.nth(number.int()?);
                    let strides =
                        described.map(|it| it.get("tensor")?.find("strides")).transpose()?;
                    let strides = strides.flatten().map_or(null_mut(), |_| raw.strides);
                    Form::Bare(DLTensor { strides, ..**raw })
                }
                _ => Form::Owned,
            });
            args.owned.push(value);
        }
        Ok(args)
    }
}

/// How an argument was passed. A C function may accept nothing else.
enum Form {
    Owned,
    RawStr,
    RawBytes(TVMFFIByteArray),
    Bare(DLTensor),
}

#[derive(Default)]
pub(super) struct Arguments {
    owned: Vec<Any>,
    forms: Vec<Form>,
    /// Names the first one that was not saved.
    pub(super) unsaved: Option<String>,
}

impl Arguments {
    pub(super) fn values(&self) -> &[Any] {
        &self.owned
    }

    /// Shows `call` the arguments in the forms that they had.
    pub(super) fn pass<T>(&mut self, call: impl FnOnce(&[AnyView<'_>]) -> Result<T>) -> Result<T> {
        let mut raw = Vec::new();
        raw.try_reserve_exact(self.owned.len())?;
        let pointer = |type_index, address: usize| TVMFFIAny {
            type_index,
            ..AnyView::from(address as i64).raw()
        };
        raw.extend(self.owned.iter().zip(&mut self.forms).map(|(value, form)| match form {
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
        }));
        // SAFETY: each value points only at what `self` keeps.
        call(unsafe { arguments(raw.as_ptr(), raw.len() as i64) }?)
    }
}

/// Reads a record, with its checksum put right and 64 bytes in each block. Whatever is accepted
/// must have every element inside its memory, and be the same as itself.
#[cfg(any(test, fuzzing))]
pub(crate) fn read_for_fuzzing(input: &[u8]) -> Result<()> {
    use super::{compare::Comparison, record};
    use crate::observe::find::Place;
    drop(record::read(input));
    let body = &input[..input.iter().rposition(|&byte| byte == b',').unwrap_or(0)];
    let record = record::read(&record::seal(body.into())?)?;
    let read =
        || Decoder::new(Json(&record), |_| Ok(&[0x7f; 64]), &|_| HOST)?.arguments(Json(&record));
    let (mut first, second, mut comparison) = (read()?, read()?, Comparison::default());
    first.pass(|views| super::encode::snapshot(views, None).map(drop))?;
    for (saved, now) in first.values().iter().zip(second.values()) {
        assert_eq!(comparison.difference(saved, now, Place::Result)?, None);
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
