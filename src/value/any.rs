//! The ABI's 16-byte value in its three forms: owned, borrowed by value, borrowed by reference.

use super::text::{SMALL_MAX, TextKind};
use crate::abi::{DLDataType, DLDevice, TVMFFIAny, TVMFFIObjectHandle, index};
use crate::object::{Body, Obj, Object, ObjectRef, Ref};
use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, transmute};
use std::ops::Deref;

/// Two words, and not the ABI's three fields, so that a value travels in two registers.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Bits {
    index_and_length: u64,
    payload: u64,
    /// A value may refer to a List or a Dict, which changes through `&self`.
    not_send_or_sync: PhantomData<*const ()>,
}

impl Bits {
    #[inline]
    pub(super) const fn new(type_index: i32, length: usize, payload: u64) -> Self {
        let index_and_length = type_index as u32 as u64 | (length as u64) << 32;
        Self { index_and_length, payload, not_send_or_sync: PhantomData }
    }

    #[inline]
    pub(super) fn length(&self) -> usize {
        (self.index_and_length >> 32) as usize
    }
}

/// What `Any` and `AnyView` both dereference to, as `String` and `&str` do to `str`. An object or
/// text that it points at is valid while it is borrowed, though a caller's pointer may be NULL. A
/// `DLTensor*` is only an address here, since an `Any` can outlive what it points at.
#[repr(transparent)]
pub(crate) struct Value(pub(super) Bits);

/// Owned: a result, a container's item, a field. Never a raw string or an rvalue reference.
#[repr(transparent)]
pub(crate) struct Any(Value);

/// Borrowed, and never counting: an argument. A C argument array is a `&[AnyView]`. Unlike an
/// `Any`'s, its `DLTensor*` is NULL or valid.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(crate) struct AnyView<'a>(pub(super) Bits, pub(super) PhantomData<&'a Value>);

/// A borrowed value whose unused bytes are zero.
pub(crate) struct Normalized<'a> {
    view: AnyView<'a>,
    /// Keeps the object behind an rvalue reference alive, since a hook could take and release it.
    _moved_object: Option<ObjectRef>,
}

impl<'a> From<AnyView<'a>> for Normalized<'a> {
    #[inline]
    fn from(view: AnyView<'a>) -> Self {
        Self { view, _moved_object: None }
    }
}

impl Deref for Normalized<'_> {
    type Target = Value;

    #[inline]
    fn deref(&self) -> &Value {
        &self.view
    }
}

impl Value {
    /// # Safety
    /// What `raw` points at, by its type index, is NULL or valid while `raw` is borrowed.
    #[inline]
    pub(crate) unsafe fn from_raw(raw: &TVMFFIAny) -> &Self {
        // SAFETY: the two have one layout.
        unsafe { &*std::ptr::from_ref(raw).cast() }
    }

    #[inline]
    pub(crate) fn raw(&self) -> TVMFFIAny {
        // SAFETY: the two have one layout, and any bits are a `TVMFFIAny`.
        unsafe { transmute::<Bits, TVMFFIAny>(self.0) }
    }

    #[inline]
    pub(crate) fn type_index(&self) -> i32 {
        self.0.index_and_length as i32
    }

    /// The last 8 bytes, whatever they mean.
    #[inline]
    pub(crate) fn payload(&self) -> u64 {
        self.0.payload
    }

    /// The last 8 bytes, where they lie.
    #[inline]
    pub(super) fn payload_bytes(&self) -> &[u8; 8] {
        // SAFETY: any `u64` is 8 valid bytes.
        unsafe { &*(&raw const self.0.payload).cast() }
    }

    /// All 16 bytes.
    #[inline]
    pub(crate) fn words(&self) -> (u64, u64) {
        (self.0.index_and_length, self.0.payload)
    }

    /// Whether all 16 bytes match: equal plain values, or one object.
    #[inline]
    pub(crate) fn is_identical(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    /// # Safety
    /// If the value is a `DLTensor*`, that is NULL or valid while the value is borrowed.
    #[inline]
    pub(crate) unsafe fn view(&self) -> AnyView<'_> {
        AnyView(self.0, PhantomData)
    }

    #[inline]
    pub(crate) fn is_none(&self) -> bool {
        self.type_index() == index::NONE
    }

    /// An int, or a bool as 0 or 1.
    #[inline]
    pub(crate) fn as_int(&self) -> Option<i64> {
        matches!(self.type_index(), index::INT | index::BOOL).then_some(self.payload() as i64)
    }

    #[inline]
    pub(crate) fn as_float(&self) -> Option<f64> {
        (self.type_index() == index::FLOAT).then_some(f64::from_bits(self.payload()))
    }

    #[inline]
    pub(crate) fn as_pointer(&self) -> Option<*mut c_void> {
        (self.type_index() == index::OPAQUE_PTR).then_some(self.address())
    }

    #[inline]
    pub(crate) fn as_dtype(&self) -> Option<DLDataType> {
        let [code, bits, low, high, ..] = self.payload().to_le_bytes();
        let dtype = DLDataType { code, bits, lanes: u16::from_le_bytes([low, high]) };
        (self.type_index() == index::DTYPE).then_some(dtype)
    }

    #[inline]
    pub(crate) fn as_device(&self) -> Option<DLDevice> {
        let device_type = self.payload() as i32;
        let device_id = (self.payload() >> 32) as i32;
        (self.type_index() == index::DEVICE).then_some(DLDevice { device_type, device_id })
    }

    #[inline]
    pub(crate) fn as_object(&self) -> Option<&Object> {
        self.downcast()
    }

    /// The object, if it has this type. Text of up to 7 bytes is no object.
    #[inline]
    pub(crate) fn downcast<T: Body>(&self) -> Option<&Obj<T>> {
        if !T::covers(self.type_index()) {
            return None;
        }
        // SAFETY: a value with an object's index points at such an object, or is NULL.
        unsafe { Obj::from_borrowed(self.address()) }
    }

    #[inline]
    pub(super) fn address(&self) -> *mut c_void {
        self.payload() as *mut c_void
    }

    /// The same value with its unused bytes zeroed, as keys need and C callers may forget. An
    /// rvalue reference is read, not taken. `None` for a NULL object or an impossible length.
    #[inline]
    pub(crate) fn normalized(&self) -> Option<Normalized<'_>> {
        self.as_word().map(Normalized::from).or_else(|| self.normalized_rare())
    }

    /// An int, a bool, a float or an opaque pointer.
    #[inline(always)]
    fn is_number(&self) -> bool {
        matches!(self.type_index(), index::INT..=index::OPAQUE_PTR)
    }

    /// The usual values, whose payload is a whole word: a number, a pointer or an object.
    #[inline]
    pub(crate) fn as_word(&self) -> Option<AnyView<'_>> {
        let type_index = self.type_index();
        let payload = self.payload();
        let is_word = self.is_number() || type_index >= index::OBJECT && payload != 0;
        is_word.then(|| AnyView::of(type_index, payload))
    }

    #[inline(never)]
    fn normalized_rare(&self) -> Option<Normalized<'_>> {
        let type_index = self.type_index();
        let length = self.0.length();
        let payload = self.payload();
        let view = match type_index {
            index::SMALL_STR | index::SMALL_BYTES if length > SMALL_MAX => return None,
            index::SMALL_STR | index::SMALL_BYTES => {
                let payload = payload & ((1 << (8 * length)) - 1);
                AnyView(Bits::new(type_index, length, payload), PhantomData)
            }
            index::NONE => AnyView::NONE,
            index::OBJECT.. if payload == 0 => return None,
            index::DTYPE => AnyView::of(type_index, payload & u64::from(u32::MAX)),
            index::RVALUE_REF => {
                // SAFETY: an rvalue reference is the address of a handle, which is NULL or live.
                let object = unsafe { Object::from_borrowed(*self.rvalue_slot()?) };
                let view = object.map_or(AnyView::NONE, AnyView::from);
                return Some(Normalized { view, _moved_object: object.map(Object::to_owned) });
            }
            _ => AnyView::of(type_index, payload),
        };
        Some(view.into())
    }

    /// The address of the handle that an rvalue reference offers, unless that is NULL.
    fn rvalue_slot(&self) -> Option<*mut TVMFFIObjectHandle> {
        (self.payload() != 0).then_some(self.address().cast())
    }

    /// An owned copy: raw text is copied and an rvalue reference is consumed. `None` if the value
    /// is malformed or there is no memory; `to_any` turns that into an error.
    #[inline(always)]
    pub(crate) fn try_own(&self) -> Option<Any> {
        if self.is_number() {
            return Some(Any::of(Bits::new(self.type_index(), 0, self.payload())));
        }
        if let Some(object) = self.as_word() {
            return Some(object.retained());
        }
        let owned = self.own_rare();
        if owned.is_identical(&Any::FAILED) { None } else { Some(owned) }
    }

    /// The same bits, with one more reference if they are an object. They must not be raw text or an
    /// rvalue reference.
    #[inline(always)]
    fn retained(&self) -> Any {
        if let Some(object) = self.as_object() {
            std::mem::forget(object.to_owned());
        }
        Any::of(self.0)
    }

    /// Returns `Any::FAILED` in place of `None`. An `Option<Any>` is returned through memory, which
    /// would cost the common values in `try_own` a store-forwarding stall too.
    #[inline(never)]
    fn own_rare(&self) -> Any {
        self.try_own_rare().unwrap_or(Any::FAILED)
    }

    fn try_own_rare(&self) -> Option<Any> {
        match self.type_index() {
            index::RAW_STR => Any::text(TextKind::Str, self.as_str()?),
            index::BYTE_ARRAY_PTR => Any::text(TextKind::Bytes, self.as_bytes()?),
            index::RVALUE_REF => {
                let slot = self.rvalue_slot()?;
                // SAFETY: the slot offers a reference, which setting it to NULL takes over.
                let object = unsafe { ObjectRef::from_owned(slot.replace(std::ptr::null_mut())) };
                Some(object.map_or(Any::NONE, Any::from))
            }
            _ => Some(self.normalized_rare()?.retained()),
        }
    }
}

impl Any {
    pub(crate) const NONE: Self = Self::of(AnyView::NONE.0);
    /// No normalized value has these bits.
    const FAILED: Self = Self::of(Bits::new(index::NONE, 1, 0));
    /// What a structural mutation returns to leave a value where it is.
    pub(crate) const UNCHANGED: Self = Self::of(AnyView::of(index::UNCHANGED, 0).0);

    #[inline]
    pub(super) const fn of(bits: Bits) -> Self {
        Self(Value(bits))
    }

    /// # Safety
    /// `raw` is a valid owned value, which the caller gives up.
    #[inline]
    pub(crate) unsafe fn from_owned(raw: TVMFFIAny) -> Self {
        // SAFETY: the two have one layout.
        Self::of(unsafe { transmute::<TVMFFIAny, Bits>(raw) })
    }

    #[inline]
    pub(crate) fn into_raw(self) -> TVMFFIAny {
        ManuallyDrop::new(self).raw()
    }

    /// The reference that this holds, or else the value back.
    #[inline]
    pub(crate) fn into_ref<T: Body>(self) -> Result<Ref<T>, Self> {
        if !T::covers(self.type_index()) {
            return Err(self);
        }
        let handle = ManuallyDrop::new(self).address();
        // SAFETY: the value owned a reference to such an object, which the `Ref` takes over.
        unsafe { Ref::from_owned(handle) }.ok_or(Self::NONE)
    }
}

impl AnyView<'_> {
    pub(crate) const NONE: Self = Self::of(index::NONE, 0);

    #[inline]
    pub(super) const fn of(type_index: i32, payload: u64) -> Self {
        Self(Bits::new(type_index, 0, payload), PhantomData)
    }
}

impl Deref for Any {
    type Target = Value;

    #[inline]
    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Deref for AnyView<'_> {
    type Target = Value;

    #[inline]
    fn deref(&self) -> &Value {
        // SAFETY: both are transparent wrappers of `Bits`.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

impl Default for Any {
    fn default() -> Self {
        Self::NONE
    }
}

impl Clone for Any {
    #[inline]
    fn clone(&self) -> Self {
        self.retained()
    }
}

impl Drop for Any {
    #[inline]
    fn drop(&mut self) {
        if self.type_index() >= index::OBJECT {
            // SAFETY: an `Any` that holds an object owns one reference, which this takes over.
            drop(unsafe { ObjectRef::from_owned(self.address()) });
        }
    }
}

impl<T> From<Ref<T>> for Any {
    #[inline]
    fn from(object: Ref<T>) -> Self {
        let type_index = object.type_index();
        Self::of(Bits::new(type_index, 0, object.into_handle() as u64))
    }
}

impl<T> From<Option<Ref<T>>> for Any {
    #[inline]
    fn from(object: Option<Ref<T>>) -> Self {
        object.map_or(Self::NONE, Self::from)
    }
}

impl<'a, T> From<&'a Obj<T>> for AnyView<'a> {
    #[inline]
    fn from(object: &'a Obj<T>) -> Self {
        Self::of(object.type_index(), object.handle() as u64)
    }
}

/// Plain values convert alike to both forms.
macro_rules! from_plain {
    ($($value:ident: $type:ty => $index:expr, $payload:expr;)*) => {$(
        impl From<$type> for AnyView<'_> {
            #[inline]
            fn from($value: $type) -> Self {
                Self::of($index, $payload)
            }
        }

        impl From<$type> for Any {
            #[inline]
            fn from(value: $type) -> Self {
                Self::of(AnyView::from(value).0)
            }
        }
    )*};
}

from_plain! {
    int: i64 => index::INT, int as u64;
    int: i32 => index::INT, i64::from(int) as u64;
    flag: bool => index::BOOL, u64::from(flag);
    float: f64 => index::FLOAT, float.to_bits();
    pointer: *mut c_void => index::OPAQUE_PTR, pointer as u64;
    dtype: DLDataType => index::DTYPE,
        u64::from(dtype.code) | u64::from(dtype.bits) << 8 | u64::from(dtype.lanes) << 16;
    device: DLDevice => index::DEVICE,
        u64::from(device.device_type as u32) | u64::from(device.device_id as u32) << 32;
}

const _: () = assert!(cfg!(target_endian = "little") && size_of::<usize>() == 8);
