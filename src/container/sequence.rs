//! What Array and List share: a counted run of values.

use super::Array;
use super::key::Key;
use crate::abi::TVMFFISeqCell;
use crate::error::{Error, Result};
use crate::object::Release;
use crate::value::{Any, Value};
use std::cell::Cell;

/// `TVMFFISeqCell`. Callers change it in place, so every field is read afresh.
#[repr(C)]
pub(crate) struct Sequence {
    pub(super) data: Cell<*mut Any>,
    pub(super) size: Cell<usize>,
    pub(super) capacity: Cell<usize>,
    pub(super) data_deleter: Cell<Release>,
}

const _: () = assert!(size_of::<Sequence>() == size_of::<TVMFFISeqCell>());

/// A caller's index, if it is below `size`.
#[inline]
pub(crate) fn position(index: i64, size: usize) -> Result<usize> {
    #[cold]
    fn refuse(index: i64, size: usize) -> Error {
        Error::index(format!("Index {index} out of bounds {size}"))
    }
    if (index as usize) < size { Ok(index as usize) } else { Err(refuse(index, size)) }
}

impl Sequence {
    /// An empty sequence with no buffer.
    #[inline]
    pub(super) fn new(data_deleter: Release) -> Self {
        Self {
            data: Cell::new(std::ptr::null_mut()),
            size: Cell::new(0),
            capacity: Cell::new(0),
            data_deleter: Cell::new(data_deleter),
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.size.get()
    }

    /// # Safety
    /// The sequence does not change while the slice is in use. For a List, that means running none
    /// of a caller's code, which even dropping a value can do.
    #[inline]
    pub(super) unsafe fn as_slice(&self) -> &[Any] {
        if self.data.get().is_null() {
            return &[];
        }
        // SAFETY: the first `size` slots hold values, and the caller keeps them so.
        unsafe { std::slice::from_raw_parts(self.data.get(), self.len()) }
    }

    #[inline]
    pub(crate) fn get(&self, index: i64) -> Result<Any> {
        // SAFETY: cloning a value runs no caller's code.
        let items = unsafe { self.as_slice() };
        Ok(items[position(index, items.len())?].clone())
    }

    /// A new Array of the same items.
    #[inline]
    pub(crate) fn to_array(&self) -> Result<Array> {
        // SAFETY: cloning values runs no caller's code.
        Array::of(unsafe { self.as_slice() }.iter().cloned())
    }

    /// Appends an item.
    ///
    /// # Panics
    /// If the capacity is used up.
    #[inline(always)]
    pub(super) fn push_within_capacity(&self, item: Any) {
        let size = self.len();
        assert!(size < self.capacity.get(), "a sequence was filled past its capacity");
        // SAFETY: the slot is inside the buffer and holds nothing yet, so nobody is borrowing it.
        unsafe { self.data.get().add(size).write(item) };
        self.size.set(size + 1);
    }

    /// Offers each item to `replace`, and stores what that returns, if anything.
    ///
    /// # Safety
    /// Nothing has borrowed the items. If `replace` may change the sequence, it first takes its own
    /// reference to the item.
    #[inline]
    pub(super) unsafe fn replace_each(
        &self,
        mut replace: impl FnMut(&Value) -> Result<Option<Any>>,
    ) -> Result<()> {
        for at in 0..self.len() {
            // SAFETY: the size is checked afresh before each use of the slot.
            unsafe {
                let Some(item) = self.as_slice().get(at).map(|item| item.raw()) else { break };
                let Some(new) = replace(Value::from_raw(&item))? else { continue };
                if at < self.len() {
                    drop(self.data.get().add(at).replace(new));
                }
            }
        }
        Ok(())
    }

    /// Compares as map keys are compared.
    pub(crate) fn contains(&self, wanted: &Value) -> Result<bool> {
        let wanted = Key::new(wanted)?;
        if !wanted.has_equality_hook() {
            // SAFETY: with no hook, comparing runs no caller's code.
            return Ok(unsafe { self.as_slice() }.iter().any(|item| wanted.matches(item)));
        }
        // The hook may change a List, so each item is copied and the length is read afresh.
        let mut at = 0;
        while at < self.len() {
            if wanted.equals(&*self.get(at as i64)?)? {
                return Ok(true);
            }
            at += 1;
        }
        Ok(false)
    }
}

impl Drop for Sequence {
    #[inline]
    fn drop(&mut self) {
        let data = self.data.get();
        if data.is_null() {
            return;
        }
        // SAFETY: the sequence owns its first `size` values, and its buffer if it has a deleter.
        unsafe {
            std::ptr::slice_from_raw_parts_mut(data, self.len()).drop_in_place();
            if let Some(delete) = self.data_deleter.get() {
                delete(data.cast());
            }
        }
    }
}
