//! Gives each type its index, and finds its record by index or by key.
#![forbid(unsafe_code)]

use super::{StaticRef, TypeRecord};
use crate::abi::index;
use crate::error::{Error, Lossy, Result, require_memory, try_collect};
use crate::sync::{Mutex, NameTable};
use std::borrow::Cow;
use std::ops::Range;

/// Indices are below this. The table's pages cost no memory until a type is in them.
const MAX_TYPES: usize = 1 << 20;
/// Each type lists all its ancestors, so an unbounded chain would take quadratic memory.
const MAX_DEPTH: usize = 4096;

static BY_INDEX: [StaticRef<TypeRecord>; MAX_TYPES] = [const { StaticRef::none() }; MAX_TYPES];
static BY_KEY: NameTable<RegisteredType> = NameTable::new();
/// The first index that no type has reserved. Its lock guards registration.
static NEXT_INDEX: Mutex<i32> = Mutex::new(index::DYNAMIC_BEGIN);

struct RegisteredType {
    record: &'static TypeRecord,
    /// What is left of the indices that it reserved for its descendants.
    spare: Mutex<Range<i32>>,
    /// Whether descendants may take indices elsewhere when those run out.
    can_overflow: bool,
}

/// The keys of indices 0 and up.
const PLAIN_KEYS: [&str; 14] = [
    "None",
    "int",
    "bool",
    "float",
    "void*",
    "DataType",
    "Device",
    "DLTensor*",
    "const char*",
    "TVMFFIByteArray*",
    "ObjectRValueRef",
    "ffi.SmallStr",
    "ffi.SmallBytes",
    "ffi.Unchanged",
];

/// The keys of `ffi.Object` and its static children.
const OBJECT_KEYS: [&str; 15] = [
    "ffi.Object",
    "ffi.String",
    "ffi.Bytes",
    "ffi.Error",
    "ffi.Function",
    "ffi.Shape",
    "ffi.Tensor",
    "ffi.Array",
    "ffi.Map",
    "ffi.Module",
    "ffi.OpaquePyObject",
    "ffi.List",
    "ffi.Dict",
    "ffi.VisitInterrupt",
    "ffi.BigInt",
];

/// A type to register.
pub(crate) struct NewType<'a> {
    pub(crate) key: &'a [u8],
    pub(crate) parent: Option<&'static TypeRecord>,
    /// An index below 128 that the type must have.
    pub(crate) static_index: Option<i32>,
    /// How many indices after its own to reserve, which makes instance tests a range check.
    pub(crate) child_slots: i32,
    pub(crate) can_overflow: bool,
}

#[inline]
pub(crate) fn get(type_index: i32) -> Option<&'static TypeRecord> {
    BY_INDEX.get(type_index as u32 as usize)?.get()
}

#[inline]
pub(crate) fn require(type_index: i32) -> Result<&'static TypeRecord> {
    get(type_index).ok_or_else(|| Error::value(format!("no type has the index {type_index}")))
}

#[inline]
pub(crate) fn find(key: &[u8]) -> Option<&'static TypeRecord> {
    Some(BY_KEY.get(key)?.record)
}

/// A name for any index, to put in a message.
pub(crate) fn key_of(type_index: i32) -> Cow<'static, str> {
    match get(type_index) {
        Some(record) => String::from_utf8_lossy(record.key()),
        None => format!("unknown type {type_index}").into(),
    }
}

/// Every type, in order of index.
pub(crate) fn all() -> Result<Vec<&'static TypeRecord>> {
    let mut records = try_collect(BY_KEY.entries().map(|(_, entry)| Ok(entry.record)))?;
    records.sort_unstable_by_key(|record| record.index());
    Ok(records)
}

/// Registers a type, or finds the one that has its key.
pub(crate) fn register(new: NewType<'_>) -> Result<&'static TypeRecord> {
    let mut next_index = NEXT_INDEX.lock();
    if let Some(record) = find(new.key) {
        return Ok(record);
    }
    let parent = new.parent.and_then(|parent| BY_KEY.get(parent.key()));
    let depth = new.parent.map_or(0, |parent| parent.ancestors().len() + 1);
    require_memory(depth * size_of::<&TypeRecord>(), "a type")?;
    let index = choose_index(&new, parent, &mut next_index)
        .map_err(|why| Error::value(format!("cannot register type `{}`: {why}", Lossy(new.key))))?;
    let reserved = if new.static_index.is_some() { 0 } else { new.child_slots };
    let entry = BY_KEY.try_get_or_insert(new.key, || {
        let record = TypeRecord::new(index, new.key, new.parent);
        BY_INDEX[index as usize].set(Some(record));
        RegisteredType {
            record,
            spare: Mutex::new(index + 1..index + 1 + reserved),
            can_overflow: new.can_overflow && parent.is_none_or(|parent| parent.can_overflow),
        }
    })?;
    Ok(entry.record)
}

/// Takes the type's index and its child slots: its static index, or some of its parent's slots, or
/// else the `next` free ones. The error is the reason.
fn choose_index(
    new: &NewType<'_>,
    parent: Option<&RegisteredType>,
    next: &mut i32,
) -> Result<i32, String> {
    if !(0..MAX_TYPES as i32).contains(&new.child_slots) {
        return Err(format!("it asks for {} child slots", new.child_slots));
    }
    if parent.is_some_and(|parent| parent.record.ancestors().len() >= MAX_DEPTH) {
        return Err(format!("it has more than {MAX_DEPTH} ancestors"));
    }
    if let Some(wanted) = new.static_index {
        let lowest = parent.map_or(0, |parent| parent.record.index() + 1);
        let is_free = (lowest..index::DYNAMIC_BEGIN).contains(&wanted) && get(wanted).is_none();
        return if is_free { Ok(wanted) } else { Err(format!("index {wanted} is not available")) };
    }
    let count = new.child_slots + 1;
    if let Some(parent) = parent {
        let mut spare = parent.spare.lock();
        if spare.end - spare.start >= count {
            spare.start += count;
            return Ok(spare.start - count);
        }
        if !parent.can_overflow {
            return Err(format!("`{}` has no child slot left", Lossy(parent.record.key())));
        }
    }
    if *next + count > MAX_TYPES as i32 {
        return Err(format!("all {MAX_TYPES} type indices are taken"));
    }
    *next += count;
    Ok(*next - count)
}

/// Registers the types whose indices the ABI fixes.
pub(crate) fn register_static_types() -> Result<()> {
    let plain = (0..).zip(PLAIN_KEYS);
    for (index, key) in plain.chain((index::OBJECT..).zip(OBJECT_KEYS)) {
        register(NewType {
            key: key.as_bytes(),
            // `ffi.Object` comes after the plain types, so neither they nor it have a parent.
            parent: get(index::OBJECT),
            static_index: Some(index),
            child_slots: 0,
            can_overflow: true,
        })?;
    }
    Ok(())
}
