//! Typed references to objects, owned and borrowed.

use super::counts::Counts;
use super::destroy::destroy;
use crate::abi::{TVMFFIObject, TVMFFIObjectHandle, index};
use std::borrow::Borrow;
use std::ffi::{c_int, c_void};
use std::mem::{ManuallyDrop, offset_of};
use std::ops::Deref;
use std::ptr::NonNull;

pub(super) type Deleter = unsafe extern "C" fn(*mut c_void, c_int);

/// What follows the header in the objects of one registered type.
///
/// # Safety
/// Every object whose index `covers` accepts, whoever made it, has a valid `Self` after its header.
pub(crate) unsafe trait Body: 'static {
    const KEY: &'static str;

    fn type_index() -> i32;

    /// Types that have subtypes override this.
    #[inline]
    fn covers(type_index: i32) -> bool {
        type_index == Self::type_index()
    }
}

// SAFETY: an empty body claims nothing about what follows a header.
unsafe impl Body for () {
    const KEY: &'static str = "ffi.Object";

    fn type_index() -> i32 {
        index::OBJECT
    }

    #[inline]
    fn covers(type_index: i32) -> bool {
        type_index >= index::OBJECT
    }
}

/// A body that `Ref::new` accepts.
///
/// # Safety
/// Every value that safe code can make is a valid body. That rules out the ABI's structs of raw
/// pointers, such as `DLTensor`.
pub(crate) unsafe trait SelfContained: Body {}

// SAFETY: a bare header points at nothing.
unsafe impl SelfContained for () {}

/// A live object. It exists only on the heap, so `&Obj<T>` is a reference that does not count.
#[repr(C)]
pub(crate) struct Obj<T> {
    pub(super) counts: Counts,
    pub(super) type_index: i32,
    pub(super) padding: u32,
    pub(super) deleter: Option<Deleter>,
    pub(super) body: T,
}

/// One strong reference.
#[repr(transparent)]
pub(crate) struct Ref<T>(pub(super) NonNull<Obj<T>>);

/// An object of any type.
pub(crate) type Object = Obj<()>;
pub(crate) type ObjectRef = Ref<()>;

const _: () = assert!(size_of::<Object>() == size_of::<TVMFFIObject>());
const _: () = assert!(offset_of!(Object, deleter) == offset_of!(TVMFFIObject, deleter));

/// A pointer to `part` that may access the whole of the object around it.
///
/// A pointer made from a reference may access only the bytes of that reference's type. This one has
/// the provenance of the allocation, which the object's maker exposed.
#[inline(always)]
pub(crate) fn whole<T>(part: &T) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(std::ptr::from_ref(part).addr())
}

impl<T> Obj<T> {
    #[inline]
    pub(crate) fn type_index(&self) -> i32 {
        self.type_index
    }

    /// The borrowed handle, which is also the object's identity.
    #[inline]
    pub(crate) fn handle(&self) -> TVMFFIObjectHandle {
        whole(self)
    }

    /// Whether there is one reference in all, which lets its holder change the object in place.
    #[inline]
    pub(crate) fn is_unique(&self) -> bool {
        self.counts.is_unique()
    }

    /// Whether nobody holds the object beyond that many `references`, which the caller knows of.
    #[inline]
    pub(crate) fn has_at_most(&self, references: u32) -> bool {
        self.counts.has_at_most(references)
    }

    #[inline]
    pub(crate) fn as_object(&self) -> &Object {
        // SAFETY: every object starts with a header.
        unsafe { self.cast() }
    }

    #[inline]
    pub(crate) fn downcast<U: Body>(&self) -> Option<&Obj<U>> {
        // SAFETY: by `Body`'s contract, an object with this index has a `U`.
        U::covers(self.type_index).then(|| unsafe { self.cast() })
    }

    /// # Safety
    /// A valid `U` follows the header.
    #[inline]
    pub(crate) unsafe fn cast<U>(&self) -> &Obj<U> {
        // SAFETY: a valid `U` follows the header, as this function requires.
        unsafe { &*self.handle().cast() }
    }

    /// # Safety
    /// `handle` is NULL, or an object with a `T` that lives for `'a`.
    #[inline]
    pub(crate) unsafe fn from_borrowed<'a>(handle: TVMFFIObjectHandle) -> Option<&'a Self> {
        // SAFETY: `handle` is NULL or an object that lives for `'a`, as this function requires.
        unsafe { handle.cast::<Self>().as_ref() }
    }
}

/// The body.
impl<T> Deref for Obj<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.body
    }
}

impl<T> ToOwned for Obj<T> {
    type Owned = Ref<T>;

    #[inline]
    fn to_owned(&self) -> Ref<T> {
        self.counts.retain();
        Ref(NonNull::with_exposed_provenance(NonNull::from(self).addr()))
    }
}

impl<T> Ref<T> {
    /// # Safety
    /// `handle` is NULL, or an object with a `T`, one of whose references the caller gives up.
    #[inline]
    pub(crate) unsafe fn from_owned(handle: TVMFFIObjectHandle) -> Option<Self> {
        NonNull::new(handle.cast()).map(Self)
    }

    #[inline]
    pub(crate) fn into_handle(self) -> TVMFFIObjectHandle {
        ManuallyDrop::new(self).0.as_ptr().cast()
    }

    #[inline]
    pub(crate) fn into_object(self) -> ObjectRef {
        Ref(ManuallyDrop::new(self).0.cast())
    }

    /// # Safety
    /// A valid `U` follows the header.
    #[inline]
    pub(crate) unsafe fn cast_into<U>(self) -> Ref<U> {
        Ref(ManuallyDrop::new(self).0.cast())
    }
}

impl<T> Deref for Ref<T> {
    type Target = Obj<T>;

    #[inline]
    fn deref(&self) -> &Obj<T> {
        // SAFETY: `self` holds a strong reference, so the object is live.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Borrow<Obj<T>> for Ref<T> {
    fn borrow(&self) -> &Obj<T> {
        self
    }
}

impl<T> Clone for Ref<T> {
    #[inline]
    fn clone(&self) -> Self {
        self.counts.retain();
        Self(self.0)
    }
}

impl<T> Drop for Ref<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(last) = self.counts.release() {
            // SAFETY: that was the last strong reference, and it is not used again.
            unsafe { destroy(self.0.cast(), last) }
        }
    }
}

// SAFETY: a `Ref` is a counted pointer whose address never changes, which is all that this asks.
unsafe impl<T> arc_swap::RefCnt for Ref<T> {
    type Base = Obj<T>;

    #[inline]
    fn into_ptr(me: Self) -> *mut Obj<T> {
        me.into_handle().cast()
    }

    #[inline]
    fn as_ptr(me: &Self) -> *mut Obj<T> {
        me.0.as_ptr()
    }

    #[inline]
    unsafe fn from_ptr(pointer: *const Obj<T>) -> Self {
        Self(NonNull::new(pointer.cast_mut()).expect("the pointer came from `into_ptr`"))
    }
}
