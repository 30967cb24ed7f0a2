//! Which objects may cross threads.
//!
//! A List, a Dict and an object with settable fields change through `&self`, with no lock. So
//! whatever may be one of them (`Object`, `ObjectRef`, `Value`, `Any`) is neither `Send` nor `Sync`.
//!
//! | To use on another thread | Type |
//! | --- | --- |
//! | An object whose type is known to allow it | `Ref<T>`, where `T` is [`ThreadSafe`] |
//! | Any object, only to keep it alive | [`KeepAlive`] |
//! | A caller's value, under the C API's rule of one thread at a time | [`Shared`] |

use super::{Obj, Object, ObjectRef, Ref};
use crate::abi::{DLTensor, TVMFFIFunctionCell, TVMFFIObjectHandle};
use std::ops::Deref;

/// A body whose `Ref` is `Send` and `Sync`.
///
/// # Safety
/// Any number of threads may use the body at once.
pub(crate) unsafe trait ThreadSafe {}

// SAFETY: by the ABI a function's cell never changes, and any thread may call it.
unsafe impl ThreadSafe for TVMFFIFunctionCell {}
// SAFETY: by the ABI a tensor's description never changes.
unsafe impl ThreadSafe for DLTensor {}

// SAFETY: the counts are atomic, any thread may call a deleter, and `T` allows the rest.
unsafe impl<T: ThreadSafe> Sync for Obj<T> {}
// SAFETY: a `Ref` is a counted `&Obj<T>`, which is `Sync`, and any thread may release it.
unsafe impl<T: ThreadSafe> Send for Ref<T> {}
// SAFETY: a `&Ref` gives only `&Obj<T>`, which is `Sync`, and clones, which count atomically.
unsafe impl<T: ThreadSafe> Sync for Ref<T> {}

/// A strong reference to any object, which gives no access to the body.
#[derive(Clone)]
pub(crate) struct KeepAlive(ObjectRef);

// SAFETY: the counts are atomic, any thread may call a deleter, and nothing reaches the body.
unsafe impl Send for KeepAlive {}
// SAFETY: as for `Send`.
unsafe impl Sync for KeepAlive {}

impl KeepAlive {
    #[inline]
    pub(crate) fn handle(&self) -> TVMFFIObjectHandle {
        self.0.handle()
    }

    /// Whether this is the object's only reference.
    #[inline]
    pub(crate) fn is_unique(&self) -> bool {
        self.0.is_unique()
    }
}

impl<T> From<Ref<T>> for KeepAlive {
    #[inline]
    fn from(object: Ref<T>) -> Self {
        Self(object.into_object())
    }
}

impl<T> From<&Obj<T>> for KeepAlive {
    #[inline]
    fn from(object: &Obj<T>) -> Self {
        Self(Object::to_owned(object.as_object()))
    }
}

/// A value that is `Send` and `Sync` by its creator's promise, and not by its type.
pub(crate) struct Shared<T>(T);

// SAFETY: `new` requires that any thread may drop the value.
unsafe impl<T> Send for Shared<T> {}
// SAFETY: `new` requires that no thread changes the value while another uses it.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    /// # Safety
    /// Any thread may drop `value`, and no thread changes it, or what it refers to, while another
    /// uses it. For a caller's List, Dict or field, the C API requires that of the caller.
    #[inline]
    pub(crate) unsafe fn new(value: T) -> Self {
        Self(value)
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}
