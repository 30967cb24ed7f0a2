//! The run-time records of types.

use crate::builtin;
use crate::runtime::{call, output};
use crate::sys::{TVMFFIFieldInfo, TVMFFIMethodInfo, TVMFFITypeInfo, flag};
use crate::text::{byte_array, lossy, slice};
use crate::{Error, Result};
use std::fmt;

/// A type that the runtime or a library has registered.
///
/// ```
/// let path = tenon::Type::find("ffi.reflection.AccessPath")?;
/// assert!(path.fields().iter().any(|field| field.name == "depth"));
/// assert_eq!(path.parent().map(|parent| parent.key()).as_deref(), Some("ffi.Object"));
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type(*const TVMFFITypeInfo);

/// A field of a [`Type`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its documentation, or nothing.
    pub doc: String,
    /// JSON, with its type under `type_schema` if it declares one.
    pub metadata: String,
    /// Whether it can be set.
    pub is_writable: bool,
}

/// A method of a [`Type`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Method {
    /// Its name. The constructor's is `__ffi_init__`.
    pub name: String,
    /// Its documentation, or nothing.
    pub doc: String,
    /// JSON, with its signature under `type_schema` if it declares one.
    pub metadata: String,
    /// Whether it is called with no object.
    pub is_static: bool,
}

impl Type {
    /// Looks up a type by its key. A missing one is a `KeyError`.
    pub fn find(key: &str) -> Result<Self> {
        // A runtime that cannot be loaded must not look like a missing type.
        crate::runtime_path()?;
        // SAFETY: the key is readable.
        match unsafe { output!(TVMFFITypeKeyToIndex(&byte_array(key.as_bytes()))) } {
            Ok(index) => Self::from_index(index),
            Err(_) => Err(Error::new("KeyError", format!("no type is named {key}"))),
        }
    }

    /// Every type that is registered.
    pub fn all() -> Result<Vec<Self>> {
        let keys: Vec<String> = builtin::TYPE_KEYS.call(())?;
        keys.iter().map(|key| Self::find(key)).collect()
    }

    pub(crate) fn from_index(index: i32) -> Result<Self> {
        // SAFETY: the function takes only a number.
        let record = unsafe { call!(TVMFFIGetTypeInfo(index)) }?;
        if record.is_null() {
            Err(Error::value(format!("no type has index {index}")))
        } else {
            Ok(Self(record))
        }
    }

    /// Its name, such as `ffi.Array`.
    pub fn key(self) -> String {
        // SAFETY: a record and what it points at last until the process ends.
        unsafe { lossy((*self.0).type_key) }
    }

    /// Its documentation, or nothing.
    pub fn doc(self) -> String {
        // SAFETY: a record, its metadata if it has any, and their texts last until the process
        // ends.
        unsafe {
            match (*self.0).metadata.as_ref() {
                Some(metadata) => lossy(metadata.doc),
                None => String::new(),
            }
        }
    }

    /// The type that it derives from.
    pub fn parent(self) -> Option<Self> {
        // SAFETY: a record has as many ancestors as its depth, and they last until the process
        // ends.
        let ancestors = unsafe { slice((*self.0).type_ancestors, (*self.0).type_depth as usize) };
        ancestors.last().copied().map(Self)
    }

    /// Its own fields, without its ancestors'.
    pub fn fields(self) -> Vec<Field> {
        // SAFETY: a record, its fields and their texts last until the process ends.
        unsafe {
            let fields = members(&raw const (*self.0).num_fields, &raw const (*self.0).fields);
            let describe = |field: &TVMFFIFieldInfo| Field {
                name: lossy(field.name),
                doc: lossy(field.doc),
                metadata: lossy(field.metadata),
                is_writable: field.flags & flag::WRITABLE != 0,
            };
            fields.iter().map(describe).collect()
        }
    }

    /// Its own methods, without its ancestors'.
    pub fn methods(self) -> Vec<Method> {
        // SAFETY: a record, its methods and their texts last until the process ends.
        unsafe {
            let methods = members(&raw const (*self.0).num_methods, &raw const (*self.0).methods);
            let describe = |method: &TVMFFIMethodInfo| Method {
                name: lossy(method.name),
                doc: lossy(method.doc),
                metadata: lossy(method.metadata),
                is_static: method.flags & flag::STATIC_METHOD != 0,
            };
            methods.iter().map(describe).collect()
        }
    }
}

/// Reads a list that another thread may be adding to. The runtime publishes the array before its
/// count, and keeps the arrays that it has outgrown.
///
/// # Safety
/// The two are a record's count and array.
unsafe fn members<T>(count: *const i32, array: *const *const T) -> &'static [T] {
    use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering::Acquire};
    // SAFETY: the count and the array are one record's, as this function requires.
    unsafe {
        let count = AtomicI32::from_ptr(count.cast_mut()).load(Acquire);
        let array = AtomicPtr::<T>::from_ptr(array.cast_mut().cast()).load(Acquire);
        slice(array, count as usize)
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.key())
    }
}
