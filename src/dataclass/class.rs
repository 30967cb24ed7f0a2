//! Makes, copies and frees the objects of classes that a binding defines at run time.

use super::{Storage, register_init};
use crate::abi::{TVMFFIFieldGetter, index};
use crate::error::{Error, Lossy, Result, check_status};
use crate::function::Function;
use crate::object::{Object, ObjectRef, Ref, whole};
use crate::reflect::{INIT, NEW, SHALLOW_COPY};
use crate::sync::NameTable;
use crate::types::{self, Field, TypeRecord};
use crate::value::Any;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr::fn_addr_eq;

/// The classes by the bytes of their type index, which is all that a deleter knows of an object.
static CLASSES: NameTable<Class> = NameTable::new();

struct Class {
    type_index: i32,
    /// An object's size, with its header.
    size: usize,
    /// The bytes that each field takes.
    fields: Vec<Range<usize>>,
    /// The fields that may hold a reference. Of two at the same offset, only one is listed.
    references: Vec<ReferenceField>,
}

struct ReferenceField {
    bytes: Range<usize>,
    /// `Storage::Any` or `Storage::Object`.
    storage: Storage,
    /// The field's getter if it is a caller's own, in which case the storage is only a guess: a
    /// C++ parent's `std::optional<int64_t>` has the static type and the size of an `Any`.
    foreign_getter: TVMFFIFieldGetter,
}

/// Gives a type whose fields are all registered its `__ffi_new__`, `__ffi_shallow_copy__` and
/// `__ffi_init__`. Its objects start as `size` bytes of zeros.
///
/// # Safety
/// Zeros are a valid body for the type, and a copy of its fields is a valid copy. That is so for a
/// class that a binding has just registered, and not for a type with a body of Tenon's own.
pub(crate) unsafe fn register_class(record: &'static TypeRecord, size: i32) -> Result<()> {
    let type_index = record.index();
    let key = Lossy(record.key());
    let class = Class::new(record, size)
        .map_err(|why| Error::value(format!("cannot define the class `{key}`: {why}")))?;
    if [&NEW, &SHALLOW_COPY, &INIT].iter().any(|column| column.get(type_index).is_some()) {
        return Err(Error::runtime(format!(
            "`{key}` already has __ffi_new__, __ffi_shallow_copy__ or __ffi_init__"
        )));
    }
    let class = CLASSES.try_get_or_insert(&type_index.to_ne_bytes(), || class)?;
    NEW.set(type_index, Function::typed("__ffi_new__", || class.blank()))?;
    let copy = Function::typed("__ffi_shallow_copy__", |object: &Object| class.copy(object));
    SHALLOW_COPY.set(type_index, copy)?;
    register_init(record)
}

impl ReferenceField {
    /// How the field holds a reference, if it can. A C++ parent's may be of either form under one
    /// static type, so there the size decides.
    fn of(field: &Field, bytes: Range<usize>) -> Option<Self> {
        let storage = match (Storage::of(field.static_type()).ok()?, bytes.len()) {
            (Storage::Any | Storage::Object, size) if size == size_of::<Any>() => Storage::Any,
            (Storage::Any | Storage::Object, size) if size == size_of::<ObjectRef>() => {
                Storage::Object
            }
            _ => return None,
        };
        let getter = field.getter;
        let is_tenons = getter.zip(storage.getter()).is_some_and(|(a, b)| fn_addr_eq(a, b));
        Some(Self { bytes, storage, foreign_getter: getter.filter(|_| !is_tenons) })
    }

    /// A bitwise copy of the reference that this field of `object` holds, if it holds one.
    ///
    /// # Safety
    /// `object` is of this field's class.
    #[inline]
    unsafe fn reference(&self, object: *mut c_void) -> Option<ManuallyDrop<ObjectRef>> {
        // SAFETY: `object` is of this field's class, so the field has this size and alignment and
        // suits its getter. Its bytes are a reference if the storage is Tenon's own, or if the
        // getter returns that same object.
        unsafe {
            let field = object.byte_add(self.bytes.start);
            let handle = match self.storage {
                Storage::Any if field.cast::<i32>().read() < index::OBJECT => return None,
                Storage::Any => field.cast::<*mut c_void>().add(1).read(),
                _ => field.cast::<*mut c_void>().read(),
            };
            if let Some(getter) = self.foreign_getter
                && !handle.is_null()
            {
                let mut value = Any::NONE.into_raw();
                check_status(getter(field, &mut value)).ok()?;
                let value = Any::from_returned(value).ok()?;
                if value.as_object()?.handle() != handle {
                    return None;
                }
            }
            ObjectRef::from_owned(handle).map(ManuallyDrop::new)
        }
    }
}

impl Class {
    fn new(record: &TypeRecord, size: i32) -> Result<Self, String> {
        const HEADER: i64 = size_of::<Object>() as i64;
        let type_index = record.index();
        if type_index < index::DYNAMIC_BEGIN || !types::is_instance(type_index, index::OBJECT) {
            return Err("it is a built-in type, or does not descend from ffi.Object".into());
        }
        if i64::from(size) < HEADER {
            return Err(format!("{size} bytes cannot hold an object's header"));
        }
        let mut fields = Vec::new();
        let mut references = Vec::new();
        for field in record.all_fields() {
            let offset = field.offset;
            let name = Lossy(field.name());
            if offset < HEADER || offset.saturating_add(field.size) > size.into() {
                return Err(format!("field `{name}` is not inside the body of {size} bytes"));
            }
            let bytes = offset as usize..(offset + field.size) as usize;
            fields.push(bytes.clone());
            let Some(reference) = ReferenceField::of(field, bytes) else { continue };
            if offset % align_of::<Any>() as i64 != 0 {
                return Err(format!("field `{name}` is misaligned"));
            }
            references.push(reference);
        }
        let overlap = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
        for ReferenceField { bytes, .. } in &references {
            let sharers = references.iter().filter(|other| other.bytes == *bytes).count();
            if fields.iter().filter(|field| overlap(field, bytes)).count() > sharers {
                return Err("a field overlaps one that holds a reference".into());
            }
        }
        references.sort_unstable_by_key(|field| field.bytes.start);
        references.dedup_by_key(|field| field.bytes.start);
        // A C++ parent may end in members that are no fields, which its methods still use.
        let inherited = record.ancestors().iter().filter_map(|parent| parent.metadata());
        let size = inherited.map(|metadata| metadata.total_size).fold(size, i32::max);
        Ok(Self { type_index, size: size as usize, fields, references })
    }

    fn blank(&self) -> Result<ObjectRef> {
        let tail = self.size - size_of::<Object>();
        // SAFETY: zeros are a valid value of every field, and the tail has this size.
        let object = unsafe {
            Ref::with_tail(self.type_index, tail, |fields| {
                fields.write_bytes(0, tail);
                Instance
            })
        };
        match object {
            Some(object) => Ok(object.into_object()),
            None => Err(Error::no_memory(format_args!("an object of {} bytes", self.size))),
        }
    }

    fn copy(&self, original: &Object) -> Result<ObjectRef> {
        if !types::is_instance(original.type_index(), self.type_index) {
            let given = types::key_of(original.type_index());
            let wanted = types::key_of(self.type_index);
            return Err(Error::wrong_type(format!("Cannot copy a `{given}` as a `{wanted}`")));
        }
        let copy = self.blank()?;
        // SAFETY: both objects have these fields, and each reference that the bytes of the copy
        // now hold is counted once more.
        unsafe {
            for field in &self.fields {
                let from = original.handle().byte_add(field.start);
                let to = copy.handle().byte_add(field.start);
                to.copy_from_nonoverlapping(from, field.len());
            }
            for field in &self.references {
                if let Some(reference) = field.reference(copy.handle()) {
                    std::mem::forget(ObjectRef::clone(&reference));
                }
            }
        }
        Ok(copy)
    }
}

/// The body of a class's objects. It has no size: the fields are in the object's tail.
struct Instance;

impl Drop for Instance {
    fn drop(&mut self) {
        let handle = whole(self).cast::<Object>().wrapping_sub(1);
        // SAFETY: a body follows its header, whose class this is. Nothing reads the fields again.
        unsafe {
            let type_index = (*handle).type_index();
            let Some(class) = CLASSES.get(&type_index.to_ne_bytes()) else { return };
            for field in &class.references {
                if let Some(reference) = field.reference(handle.cast()) {
                    drop(ManuallyDrop::into_inner(reference));
                }
            }
        }
    }
}
