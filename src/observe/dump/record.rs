//! A dump's JSON: its version and checksum, and the pieces that it is written in.
#![forbid(unsafe_code)]

use crate::container::{Array, MapBuilder, MapObj};
use crate::error::{Error, Result};
use crate::json;
use crate::value::{Any, Value};
use base64::prelude::{BASE64_STANDARD, Engine};
use std::fmt::Display;

const FORMAT: &str = "tenon-dump";
const VERSION: i64 = 1;
/// The checksum is the last member, and covers all that comes before this.
const BEFORE_CHECKSUM: &[u8] = b",\"crc32\":";

pub(super) type Members = Vec<(&'static str, Any)>;

pub(super) fn object(members: impl IntoIterator<Item = (&'static str, Any)>) -> Result<Any> {
    let members: Members = members.into_iter().collect();
    let mut map = MapBuilder::with_capacity(members.len())?;
    members.into_iter().try_for_each(|(name, value)| map.insert(Any::str(name)?, value))?;
    Ok(map.finish().into())
}

pub(super) fn array(items: impl ExactSizeIterator<Item = Result<Any>>) -> Result<Any> {
    Array::collect(items).map(Any::from)
}

pub(super) fn ints<T: Into<i64> + Copy>(ints: &[T]) -> Result<Any> {
    array(ints.iter().map(|&int| Ok(int.into().into())))
}

/// A string if the bytes are UTF-8, and otherwise `{"base64": ...}`.
pub(super) fn text(bytes: &[u8]) -> Result<Any> {
    if str::from_utf8(bytes).is_ok() {
        return Any::str(bytes);
    }
    let mut encoded = String::new();
    encoded.try_reserve_exact(bytes.len().div_ceil(3) * 4)?;
    BASE64_STANDARD.encode_string(bytes, &mut encoded);
    object([("base64", Any::str(encoded)?)])
}

/// A whole file: one line.
pub(super) fn write(members: Members) -> Result<Vec<u8>> {
    let head = [("format", Any::str(FORMAT)?), ("version", VERSION.into())];
    let mut writer = json::Writer::default();
    writer.value(&*object(head.into_iter().chain(members))?)?;
    writer.out.pop();
    seal(writer.out)
}

pub(super) fn seal(mut body: Vec<u8>) -> Result<Vec<u8>> {
    let end = format!("{}}}\n", crc32fast::hash(&body));
    body.try_reserve(BEFORE_CHECKSUM.len() + end.len())?;
    body.extend(BEFORE_CHECKSUM.iter().chain(end.as_bytes()));
    Ok(body)
}

pub(super) fn damaged(why: impl Display) -> Error {
    Error::value(format!("the dump is damaged: {why}"))
}

pub(super) fn read(file: &[u8]) -> Result<Any> {
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let parsed = json::parse(file).map_err(|error| match error.kind() {
        b"MemoryError" => error,
        _ => damaged(format_args!("it is not JSON ({error:?})")),
    })?;
    let record = Json(&parsed);
    if record.get("format")?.text()? != FORMAT.as_bytes() {
        return Err(damaged("it is not a record of Tenon's"));
    }
    // Asked first, since a later version may have another checksum.
    match record.get("version")?.int::<i64>()? {
        VERSION => {}
        later if later > VERSION => {
            return Err(Error::value(format!(
                "the dump has version {later}, and this Tenon reads only version {VERSION}"
            )));
        }
        other => return Err(damaged(format_args!("there is no version {other}"))),
    }
    let end = file.windows(BEFORE_CHECKSUM.len()).rposition(|bytes| bytes == BEFORE_CHECKSUM);
    if end.map(|end| crc32fast::hash(&file[..end])) != Some(record.get("crc32")?.int()?) {
        return Err(damaged("its checksum is wrong, so it has been changed or reformatted"));
    }
    Ok(parsed)
}

/// A part of a record that has been read. Asking it for what it is not is an error.
#[derive(Clone, Copy)]
pub(super) struct Json<'a>(pub(super) &'a Value);

impl<'a> Json<'a> {
    fn expected(self, what: &str) -> Error {
        damaged(format_args!("it has {} in place of {what}", self.0.type_key()))
    }

    fn members(self) -> Result<&'a MapObj> {
        self.0.downcast().ok_or_else(|| self.expected("an object"))
    }

    /// `None` if the member is absent or null.
    pub(super) fn find(self, name: &str) -> Result<Option<Self>> {
        let found = self.members()?.find_value(&*Any::str(name)?)?;
        Ok(found.filter(|value| !value.is_none()).map(|value| Self(value)))
    }

    pub(super) fn get(self, name: &str) -> Result<Self> {
        self.find(name)?.ok_or_else(|| damaged(format_args!("`{name}` is missing")))
    }

    /// The name and value of an object's only member.
    pub(super) fn tagged(self) -> Result<(&'a [u8], Self)> {
        let members = self.members()?;
        let only = members.iter().next().filter(|_| members.len() == 1);
        let only = only.ok_or_else(|| self.expected("an object with one member"))?;
        Ok((only.key.as_str().unwrap_or_default(), Self(&only.value)))
    }

    pub(super) fn items(self) -> Result<impl ExactSizeIterator<Item = Self>> {
        let array: &crate::container::ArrayObj =
            self.0.downcast().ok_or_else(|| self.expected("an array"))?;
        Ok(array.items().iter().map(|item| Self(item)))
    }

    pub(super) fn tuple<const N: usize>(self) -> Result<[Self; N]> {
        let items: Vec<_> = self.items()?.take(N + 1).collect();
        items.try_into().map_err(|_| damaged(format_args!("an array does not have {N} items")))
    }

    pub(super) fn int<T: TryFrom<i64>>(self) -> Result<T> {
        let int = self.0.as_int().ok_or_else(|| self.expected("an integer"))?;
        int.try_into().map_err(|_| damaged(format_args!("{int} is out of range")))
    }

    pub(super) fn ints(self) -> Result<Vec<i64>> {
        let (items, mut ints) = (self.items()?, Vec::new());
        ints.try_reserve_exact(items.len())?;
        items.into_iter().try_for_each(|item| item.int().map(|int| ints.push(int)))?;
        Ok(ints)
    }

    pub(super) fn text(self) -> Result<Vec<u8>> {
        let (plain, mut bytes) = (self.0.as_str(), Vec::new());
        let encoded = if plain.is_some() { self } else { self.get("base64")? };
        let encoded = encoded.0.as_str().ok_or_else(|| encoded.expected("a string"))?;
        bytes.try_reserve_exact(encoded.len() + 3)?;
        match plain {
            Some(plain) => bytes.extend_from_slice(plain),
            None => BASE64_STANDARD.decode_vec(encoded, &mut bytes).map_err(damaged)?,
        }
        Ok(bytes)
    }
}
