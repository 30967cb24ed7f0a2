//! The run-time records of types.

use crate::function::builtin;
use crate::runtime::{call, output};
use crate::sys::{TVMFFIByteArray, TVMFFITypeInfo, flag};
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
        crate::runtime_path()?;
        // SAFETY: the key is readable.
        let index = unsafe { output!(TVMFFITypeKeyToIndex(&byte_array(key.as_bytes()))) };
        Self::from_index(
            index.map_err(|_| Error::new("KeyError", format!("no type is named {key}")))?,
        )
    }

    /// Every type that is registered.
    pub fn all() -> Result<Vec<Self>> {
        let keys: Vec<String> = builtin("ffi.GetRegisteredTypeKeys", ())?;
        keys.iter().map(|key| Self::find(key)).collect()
    }

    pub(crate) fn from_index(index: i32) -> Result<Self> {
        // SAFETY: it takes only a number.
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
        // SAFETY: as in `key`.
        unsafe { (*self.0).metadata.as_ref().map(|metadata| lossy(metadata.doc)) }
            .unwrap_or_default()
    }

    /// The type that it derives from.
    pub fn parent(self) -> Option<Self> {
        // SAFETY: as in `key`.
        let ancestors = unsafe { slice((*self.0).type_ancestors, (*self.0).type_depth as usize) };
        ancestors.last().copied().map(Self)
    }

    /// Its own fields, without its ancestors'.
    pub fn fields(self) -> Vec<Field> {
        // SAFETY: as in `key`.
        let fields =
            unsafe { members(&raw const (*self.0).num_fields, &raw const (*self.0).fields) };
        let describe = |field: &crate::sys::TVMFFIFieldInfo| {
            let [name, doc, metadata] = texts([field.name, field.doc, field.metadata]);
            Field { name, doc, metadata, is_writable: field.flags & flag::WRITABLE != 0 }
        };
        fields.iter().map(describe).collect()
    }

    /// Its own methods, without its ancestors'.
    pub fn methods(self) -> Vec<Method> {
        // SAFETY: as in `key`.
        let methods =
            unsafe { members(&raw const (*self.0).num_methods, &raw const (*self.0).methods) };
        let describe = |method: &crate::sys::TVMFFIMethodInfo| {
            let [name, doc, metadata] = texts([method.name, method.doc, method.metadata]);
            Method { name, doc, metadata, is_static: method.flags & flag::STATIC_METHOD != 0 }
        };
        methods.iter().map(describe).collect()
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
        slice(AtomicPtr::<T>::from_ptr(array.cast_mut().cast()).load(Acquire), count as usize)
    }
}

fn texts(arrays: [TVMFFIByteArray; 3]) -> [String; 3] {
    // SAFETY: the callers pass a member's texts, which last until the process ends.
    arrays.map(|array| unsafe { lossy(array) })
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.key())
    }
}
