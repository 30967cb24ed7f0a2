//! Data that is never freed, in layouts that callers read in place with no lock.

use crate::abi::{TVMFFIAny, TVMFFIByteArray, index};
use crate::error::Result;
use crate::sync::Mutex;
use crate::value::{Any, Value, byte_array, bytes_of};
use std::ffi::CStr;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::{self, null_mut};
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering};

/// Held to change any record or column.
pub(super) static WRITING: Mutex<Writer> = Mutex::new(Writer(Vec::new()));

/// The right to write. It lists the arrays that larger ones have replaced, which readers may still
/// point into, so that leak checkers find them.
pub(super) struct Writer(Vec<AtomicPtr<()>>);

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
        self.0
            .store(value.map_or(null_mut(), |it| ptr::from_ref(it).cast_mut()), Ordering::Release);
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
        Self(byte_array(&[text, &[0]].concat().leak()[..text.len()]))
    }

    #[inline]
    pub(super) fn get(&self) -> &'static [u8] {
        // SAFETY: it was made of static bytes.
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
        // SAFETY: it still has its reference.
        unsafe { Value::from_raw(&self.0) }
    }
}

/// An array that only grows, whose pointer and count are separate fields of an ABI struct. The
/// pointer is published first, so it always leads to at least `count` items.
///
/// The capacity is not stored: it is the count's next power of two, or `LEAST` if that is enough.
pub(super) struct Array<'a, T, const LEAST: usize = 4> {
    items: &'a AtomicPtr<T>,
    count: &'a AtomicI32,
}

impl<T: Copy + 'static, const LEAST: usize> Array<'_, T, LEAST> {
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
        self.publish(writer, &items, items.len(), filler).map(drop)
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

    fn publish(&self, writer: &mut Writer, items: &[T], room: usize, filler: T) -> Result<*mut T> {
        let mut new = Vec::new();
        new.try_reserve_exact(Self::capacity(room))?;
        new.extend_from_slice(items);
        new.resize(Self::capacity(room), filler);
        let new = new.leak().as_mut_ptr();
        let old = self.items.swap(new, Ordering::AcqRel);
        writer.0.extend((!old.is_null()).then(|| AtomicPtr::new(old.cast())));
        Ok(new)
    }
}

/// Two arrays, laid out as a `TVMFFITypeInfo`'s fields and methods are.
#[repr(C)]
pub(super) struct ArrayPair<A, B> {
    counts: [AtomicI32; 2],
    first: AtomicPtr<A>,
    second: AtomicPtr<B>,
}

impl<A, B> ArrayPair<A, B> {
    pub(super) fn new() -> Self {
        Self { counts: Default::default(), first: Default::default(), second: Default::default() }
    }

    #[inline]
    pub(super) fn first(&self) -> Array<'_, A> {
        Array { items: &self.first, count: &self.counts[0] }
    }

    #[inline]
    pub(super) fn second(&self) -> Array<'_, B> {
        Array { items: &self.second, count: &self.counts[1] }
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
        let array = Array::<_, { Self::FIRST_CAPACITY }> { items: &self.items, count: &self.count };
        let count = array.get().len().max(at as usize + 1);
        let items = array.reserve(writer, count, Any::NONE.raw())?;
        let TVMFFIAny { type_index, length, payload } = value.clone().into_raw();
        // SAFETY: there is room. Readers look at the type index first, so it is written last.
        unsafe {
            let slot = items.add(at as usize);
            ((*slot).length, (*slot).payload) = (length, payload);
            AtomicI32::from_ptr(&raw mut (*slot).type_index).store(type_index, Ordering::Release);
        }
        self.count.store(count as i32, Ordering::Release);
        Ok(())
    }
}
