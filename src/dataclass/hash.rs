//! A hash that agrees with `equal`, and with upstream's bit for bit.
#![forbid(unsafe_code)]

use super::walk::{Child, Memo, Seen, Walk};
use super::{COMPARE, EQUAL};
use crate::abi::{TVMFFIShapeCell, flag, index};
use crate::container::Items;
use crate::error::{Error, Result};
use crate::object::Object;
use crate::types::Attribute;
use crate::value::hash::{bytes, mix};
use crate::value::{Any, Value};

pub(crate) static HASH: Attribute = Attribute::new("__ffi_hash__");

pub(crate) fn hash(value: &Any) -> Result<i64> {
    Hasher::default().value(Child::given(value)).map(|hash| hash as i64)
}

/// A BigInt's hash, as a value and as a key.
pub(crate) fn hash_integer(value: &Value) -> i64 {
    bytes(value.as_int_words().unwrap_or_default().as_flattened()) as i64
}

#[derive(Default)]
struct Hasher(Memo<u64, 1>);

impl Walk<1> for Hasher {
    type Answer = u64;

    fn memo(&mut self) -> &mut Memo<u64, 1> {
        &mut self.0
    }

    fn revisit(&mut self, [object]: [&Object; 1], seen: Seen<u64>) -> Result<u64> {
        match seen {
            Seen::Open => Ok(object.record()?.key_hash()),
            Seen::Done(hash) => Ok(hash),
        }
    }
}

impl Hasher {
    fn value(&mut self, value: Child<'_>) -> Result<u64> {
        if let Some(kind) = value.text_kind() {
            let text = value.as_text(kind).ok_or_else(|| value.unusable())?;
            return Ok(mix(kind as u64, bytes(text)));
        }
        match value.as_object() {
            None => Ok(plain(&value)),
            Some(_) if value.type_index() == index::BIG_INT => Ok(hash_integer(&value) as u64),
            Some(object) => self.enter([object], value.is_shared, |it| it.object(&value, object)),
        }
    }

    fn object(&mut self, value: &Value, object: &Object) -> Result<u64> {
        let seed = object.record()?.key_hash();
        if let Some(shape) = object.downcast::<TVMFFIShapeCell>() {
            let extents = shape.extents().iter().map(|&extent| extent as u64);
            return Ok(extents.fold(mix(seed, shape.size as u64), mix));
        }
        let Some(items) = Items::of(value)? else { return self.record(value, object, seed) };
        let holders = items.references();
        let mut child = |value: &Value| self.value(Child::held_by(holders, value));
        match &items {
            Items::Sequence(array) => {
                let mut hash = mix(seed, array.len() as u64);
                for (at, item) in array.items().iter().enumerate() {
                    hash = mix(hash, mix(child(item)?, at as u64));
                }
                Ok(hash)
            }
            Items::Table(pairs) => {
                let mut hashes = Vec::new();
                hashes.try_reserve_exact(pairs.len())?;
                for pair in pairs.iter() {
                    hashes.push(mix(child(&pair.key)?, child(&pair.value)?));
                }
                hashes.sort_unstable();
                Ok(hashes.into_iter().fold(mix(seed, pairs.len() as u64), mix))
            }
        }
    }

    fn record(&mut self, value: &Value, object: &Object, seed: u64) -> Result<u64> {
        let type_index = object.type_index();
        if let Some(hook) = HASH.get(type_index) {
            let resume = |it: &mut Self, [child]: [Child; 1]| Ok((it.value(child)? as i64).into());
            return Ok(self.call_hook(hook, [object], resume)?.cast::<i64>()? as u64);
        }
        if EQUAL.get(type_index).or(COMPARE.get(type_index)).is_some() {
            return Err(Error::value(format!(
                "`{}` defines __ffi_eq__ or __ffi_compare__ but not __ffi_hash__, \
                 so its equal objects might hash differently",
                value.type_key()
            )));
        }
        let mut hash = seed;
        for field in object.fields()?.filter(|field| !field.has(flag::HASH_OFF | flag::COMPARE_OFF))
        {
            let value = field.get()?;
            hash = mix(hash, self.value(Child::of_field(&value))?);
        }
        Ok(hash)
    }
}

fn plain(value: &Value) -> u64 {
    let seed = value.type_index() as u64;
    if let Some(float) = value.as_float() {
        // Adding zero turns -0.0 into 0.0.
        let canonical = if float.is_nan() { f64::NAN } else { float + 0.0 };
        return mix(seed, canonical.to_bits());
    }
    if let Some(dtype) = value.as_dtype() {
        let parts = [dtype.code.into(), dtype.bits.into(), dtype.lanes.into()];
        return parts.into_iter().fold(seed, mix);
    }
    if let Some(device) = value.as_device() {
        return mix(mix(seed, device.device_type as u64), device.device_id as u64);
    }
    mix(seed, value.payload())
}
