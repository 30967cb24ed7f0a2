//! Data that is never freed, in layouts that callers read in place with no lock.

use super::{Field, Method};
use crate::abi::{TVMFFIAny, TVMFFIByteArray, index};
use crate::error::Result;
use crate::sync::Mutex;
use crate::value::{Any, Value, byte_array, bytes_of};
use std::ffi::CStr;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::{self, null_mut};
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering};

/// Guards every write to a type record or an attribute column.
pub(super) static WRITING: Mutex<Writer> = Mutex::new(Writer { retired: Vec::new() });

/// Proof that `WRITING` is held.
pub(super) struct Writer {
    /// Arrays that have been replaced. Readers may still use them, so they are never freed, and
    /// this list keeps leak checkers from reporting them.
    retired: Vec<AtomicPtr<()>>,
}

/// An `Option<&'static T>` that any thread may read or replace. It has the layout of a pointer.
#[repr(transparent)]
pub(crate) struct StaticRef<T: 'static>(AtomicPtr<T>, PhantomData<&'static T>);

impl<T> StaticRef<T> {
    pub(crate) const fn none() -> Self {
        Self(AtomicPtr::new(null_mut()), PhantomData)
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&'static T> {
        // SAFETY: `set` stores only static references.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    pub(crate) fn set(&self, value: Option<&'static T>) {
        let pointer = value.map_or(ptr::null(), ptr::from_ref);
        self.0.store(pointer.cast_mut(), Ordering::Release);
    }
}

/// A `&'static [u8]` with a NUL after it, in the layout of a `TVMFFIByteArray`.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct StaticText(TVMFFIByteArray);

impl StaticText {
    pub(super) fn copy_of(text: &[u8]) -> Self {
        if text.is_empty() {
            return c"".into();
        }
        let with_nul = [text, &[0]].concat().leak();
        Self(byte_array(&with_nul[..text.len()]))
    }

    #[inline]
    pub(super) fn get(&self) -> &'static [u8] {
        // SAFETY: both constructors take bytes that are never changed or freed.
        unsafe { bytes_of(&self.0) }.unwrap_or_default()
    }
}

impl From<&'static CStr> for StaticText {
    fn from(text: &'static CStr) -> Self {
        Self(byte_array(text.to_bytes()))
    }
}

/// An owned value that is never released.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(super) struct StaticValue(TVMFFIAny);

impl From<Any> for StaticValue {
    fn from(value: Any) -> Self {
        Self(value.into_raw())
    }
}

impl Deref for StaticValue {
    type Target = Value;

    #[inline]
    fn deref(&self) -> &Value {
        // SAFETY: it was made of an owned value, whose reference is never released.
        unsafe { Value::from_raw(&self.0) }
    }
}

/// An array that only grows, whose pointer and count are separate fields of an ABI struct. The
/// pointer is published first, so it always leads to at least `count` items.
///
/// The capacity is not stored: it is the count's next power of two, or `LEAST` if that is enough.
pub(super) struct SharedArray<'a, T, const LEAST: usize = 4> {
    items: &'a AtomicPtr<T>,
    count: &'a AtomicI32,
}

impl<T: Copy + 'static, const LEAST: usize> SharedArray<'_, T, LEAST> {
    #[inline]
    pub(super) fn get(&self) -> &'static [T] {
        match self.count.load(Ordering::Acquire) as usize {
            0 => &[],
            // SAFETY: a later array holds the same items and more, and none is freed.
            count => unsafe {
                std::slice::from_raw_parts(self.items.load(Ordering::Acquire), count)
            },
        }
    }

    pub(super) fn push(&self, writer: &mut Writer, item: T) -> Result<()> {
        let count = self.get().len();
        let items = self.reserve(writer, count + 1, item)?;
        // SAFETY: there is room, and no reader looks at the new slot until the count covers it.
        unsafe { items.add(count).write(item) };
        self.count.store(count as i32 + 1, Ordering::Release);
        Ok(())
    }

    /// Publishes a changed copy. A reader that has the old array keeps the old items.
    pub(super) fn update(&self, writer: &mut Writer, change: impl FnOnce(&mut [T])) -> Result<()> {
        let mut items = self.get().to_vec();
        change(&mut items);
        let Some(&filler) = items.last() else { return Ok(()) };
        self.publish(writer, &items, items.len(), filler)?;
        Ok(())
    }

    fn capacity(count: usize) -> usize {
        if count <= LEAST { LEAST } else { count.next_power_of_two() }
    }

    /// The array, with room for `needed` items. New slots hold `filler`.
    fn reserve(&self, writer: &mut Writer, needed: usize, filler: T) -> Result<*mut T> {
        let old = self.get();
        if old.is_empty() || needed > Self::capacity(old.len()) {
            return self.publish(writer, old, needed, filler);
        }
        Ok(self.items.load(Ordering::Acquire))
    }

    /// Replaces the array with one that starts with `items`, and has the capacity for `room`.
    fn publish(&self, writer: &mut Writer, items: &[T], room: usize, filler: T) -> Result<*mut T> {
        let mut new = Vec::new();
        new.try_reserve_exact(Self::capacity(room))?;
        new.extend_from_slice(items);
        new.resize(Self::capacity(room), filler);
        let new = new.leak().as_mut_ptr();
        let old = self.items.swap(new, Ordering::AcqRel);
        if !old.is_null() {
            writer.retired.push(AtomicPtr::new(old.cast()));
        }
        Ok(new)
    }
}

/// A type's fields and methods, laid out as in a `TVMFFITypeInfo`.
#[repr(C)]
#[derive(Default)]
pub(super) struct Members {
    field_count: AtomicI32,
    method_count: AtomicI32,
    fields: AtomicPtr<Field>,
    methods: AtomicPtr<Method>,
}

impl Members {
    #[inline]
    pub(super) fn fields(&self) -> SharedArray<'_, Field> {
        SharedArray { items: &self.fields, count: &self.field_count }
    }

    #[inline]
    pub(super) fn methods(&self) -> SharedArray<'_, Method> {
        SharedArray { items: &self.methods, count: &self.method_count }
    }
}

/// Values by index, each set at most once, laid out as a `TVMFFITypeAttrColumn`.
#[repr(C)]
#[derive(Default)]
pub(super) struct ValueArray {
    items: AtomicPtr<TVMFFIAny>,
    count: AtomicI32,
    /// Stays 0: callers built against 0.1.7 or earlier read this as the count's upper half.
    begin_index: i32,
}

impl ValueArray {
    /// Room for every type index that loading gives out.
    const FIRST_CAPACITY: usize = 144;

    pub(super) fn is_empty(&self) -> bool {
        self.count.load(Ordering::Acquire) == 0
    }

    /// `None` also for a value that is None.
    #[inline]
    pub(super) fn get(&self, at: u32) -> Option<&'static Any> {
        if at >= self.count.load(Ordering::Acquire) as u32 {
            return None;
        }
        // SAFETY: the array holds that many values for good, and one that is set never changes.
        unsafe {
            let slot = self.items.load(Ordering::Acquire).add(at as usize);
            let held = AtomicI32::from_ptr(&raw mut (*slot).type_index).load(Ordering::Acquire);
            (held != index::NONE).then(|| &*slot.cast::<Any>())
        }
    }

    /// # Panics
    /// If there is a value there already.
    pub(super) fn set(&self, writer: &mut Writer, at: u32, value: &Any) -> Result<()> {
        assert!(at < i32::MAX as u32 && self.get(at).is_none());
        let array: SharedArray<'_, _, { Self::FIRST_CAPACITY }> =
            SharedArray { items: &self.items, count: &self.count };
        let count = array.get().len().max(at as usize + 1);
        let items = array.reserve(writer, count, Any::NONE.raw())?;
        let TVMFFIAny { type_index, length, payload } = value.clone().into_raw();
        // SAFETY: there is room. Readers look at the type index first, so it is written last.
        unsafe {
            let slot = items.add(at as usize);
            (*slot).length = length;
            (*slot).payload = payload;
            AtomicI32::from_ptr(&raw mut (*slot).type_index).store(type_index, Ordering::Release);
        }
        self.count.store(count as i32, Ordering::Release);
        Ok(())
    }
}
