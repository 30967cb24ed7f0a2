//! Type attributes: for each name, a column of values by type index.

use super::TypeRecord;
use super::members::{WRITING, own, reserve};
use crate::abi::{TVMFFIAny, TVMFFITypeAttrColumn, index};
use crate::error::{Error, Lossy, Result};
use crate::sync::{NameTable, OnceCell};
use crate::value::{Any, Value};
use std::ffi::c_void;
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering};

/// A column starts with room for every index that loading gives out.
const BUILT_IN_TYPES: usize = 144;

static COLUMNS: NameTable<Column> = NameTable::new();

/// `TVMFFITypeAttrColumn`, with atomics for what grows.
#[repr(C)]
#[derive(Default)]
pub(crate) struct Column {
    values: AtomicPtr<TVMFFIAny>,
    count: AtomicI32,
    /// Stays 0: callers built against 0.1.7 or earlier read this as the count's upper half.
    begin_index: i32,
}

const _: () = assert!(size_of::<Column>() == size_of::<TVMFFITypeAttrColumn>());

impl Column {
    pub(crate) fn find(name: &[u8]) -> Option<&'static Self> {
        COLUMNS.get(name)
    }

    pub(crate) fn find_or_create(name: &[u8]) -> Result<&'static Self> {
        Ok(COLUMNS.try_get_or_insert(name, Self::default)?)
    }

    /// Gives `owner` its one value for the attribute `name`.
    ///
    /// # Safety
    /// Every thread may read the value from now on, as if it were `Shared`. A pointer is a hook of
    /// the kind that this attribute's readers call.
    pub(crate) unsafe fn set(name: &[u8], owner: &TypeRecord, value: &Value) -> Result<()> {
        let value = own(value, "a type attribute")?;
        let (column, at) = (Self::find_or_create(name)?, owner.index());
        let mut superseded = WRITING.lock();
        if column.get(at).is_some() {
            let (name, key) = (Lossy(name), Lossy(owner.key()));
            return Err(Error::runtime(format!(
                "Type attr `{name}` is already set for type `{key}`"
            )));
        }
        let count = column.count.load(Ordering::Relaxed).max(at + 1);
        let TVMFFIAny { type_index, length, payload } = value.raw();
        // SAFETY: the lock is held. Readers look at the index first, so it is written last.
        unsafe {
            let list = (&column.values, &column.count);
            let slot = reserve::<_, BUILT_IN_TYPES>(
                &mut superseded,
                list,
                count as usize,
                Any::NONE.raw(),
            )?
            .add(at as usize);
            ((*slot).length, (*slot).payload) = (length, payload);
            AtomicI32::from_ptr(&raw mut (*slot).type_index).store(type_index, Ordering::Release);
        }
        std::mem::forget(value);
        column.count.store(count, Ordering::Release);
        Ok(())
    }

    /// The type's own value; an ancestor's does not count.
    #[inline]
    pub(crate) fn get(&self, type_index: i32) -> Option<&'static Any> {
        if type_index as u32 >= self.count.load(Ordering::Acquire) as u32 {
            return None;
        }
        // SAFETY: the array holds that many values for good, and one that is set never changes.
        unsafe {
            let slot = self.values.load(Ordering::Acquire).add(type_index as usize);
            let held = AtomicI32::from_ptr(&raw mut (*slot).type_index).load(Ordering::Acquire);
            (held != index::NONE).then(|| &*slot.cast::<Any>())
        }
    }

    /// Whether no type has this attribute.
    pub(crate) fn is_empty(&self) -> bool {
        self.count.load(Ordering::Acquire) == 0
    }

    pub(crate) fn as_raw(&self) -> *const TVMFFITypeAttrColumn {
        std::ptr::from_ref(self).cast()
    }
}

/// An attribute that Tenon itself consults, declared as a static so that its name is sought once.
pub(crate) struct Attribute {
    name: &'static str,
    column: OnceCell<&'static Column>,
}

impl Attribute {
    pub(crate) const fn new(name: &'static str) -> Self {
        Self { name, column: OnceCell::new() }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    /// Its column, which this creates if need be.
    #[inline]
    pub(crate) fn column(&self) -> &'static Column {
        self.column.get_or_init(|| COLUMNS.get_or_insert(self.name.as_bytes(), Column::default))
    }

    #[inline]
    pub(crate) fn get(&self, type_index: i32) -> Option<&'static Any> {
        self.column().get(type_index)
    }

    /// `Send` and `Sync` rule out raw pointers, and objects that change without a lock.
    pub(crate) fn set(&self, type_index: i32, value: impl Into<Any> + Send + Sync) -> Result<()> {
        let value = value.into();
        assert!(value.as_pointer().is_none(), "a raw hook is set with `set_raw`");
        // SAFETY: by the bounds and the check above.
        unsafe { Column::set(self.name.as_bytes(), super::require(type_index)?, &value) }
    }

    /// # Safety
    /// `hook` is a function of the kind that this attribute's readers call.
    pub(crate) unsafe fn set_raw(&self, type_index: i32, hook: *mut c_void) -> Result<()> {
        // SAFETY: by the caller's promise.
        unsafe { Column::set(self.name.as_bytes(), super::require(type_index)?, &Any::from(hook)) }
    }
}
