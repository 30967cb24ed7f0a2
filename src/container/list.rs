//! List: a sequence that is shared and changed in place.
//!
//! Dropping an item can run a caller's code, which may use this list. So each change puts the list
//! in order first, and drops what it removed last.

use super::{Sequence, position};
use crate::abi::index;
use crate::error::{Error, Result};
use crate::object::{Body, Obj, Ref, SelfContained};
use crate::value::Any;
use std::alloc::Layout;
use std::ffi::c_void;
use std::ops::{Deref, Range};

// Inlined C++ grows a list with `operator new` and keeps its deleter, so ours must match.
unsafe extern "C" {
    #[link_name = "_ZnwmRKSt9nothrow_t"]
    safe fn operator_new(bytes: usize, nothrow: &u8) -> *mut c_void;
    #[link_name = "_ZdlPv"]
    fn operator_delete(block: *mut c_void);
}

#[repr(transparent)]
pub(crate) struct ListBody(Sequence);
pub(crate) type ListObj = Obj<ListBody>;
pub(crate) type List = Ref<ListBody>;

// SAFETY: its cell is private, and only ever describes a buffer that it owns.
unsafe impl SelfContained for ListBody {}

// SAFETY: every List has this cell.
unsafe impl Body for ListBody {
    const KEY: &'static str = "ffi.List";

    fn type_index() -> i32 {
        index::LIST
    }
}

impl Deref for ListBody {
    type Target = Sequence;

    #[inline]
    fn deref(&self) -> &Sequence {
        &self.0
    }
}

impl List {
    pub(crate) fn with_capacity(capacity: usize) -> Result<Self> {
        let list = Self::new(ListBody(Sequence::new(Some(operator_delete))));
        list.reserve(capacity)?;
        Ok(list)
    }

    pub(crate) fn collect(items: impl ExactSizeIterator<Item = Result<Any>>) -> Result<Self> {
        let list = Self::with_capacity(items.len())?;
        for item in items {
            list.push(item?)?;
        }
        Ok(list)
    }
}

impl ListBody {
    /// Makes room for `capacity` items in all.
    pub(crate) fn reserve(&self, capacity: usize) -> Result<()> {
        if capacity <= self.capacity.get() {
            return Ok(());
        }
        let no_room = || Error::no_memory(format!("a List of {capacity} items"));
        let layout = Layout::array::<Any>(capacity).map_err(|_| no_room())?;
        let grown = operator_new(layout.size(), &0);
        if grown.is_null() {
            return Err(no_room());
        }
        let old = self.data.replace(grown.cast());
        let delete = self.data_deleter.replace(Some(operator_delete));
        self.capacity.set(capacity);
        if !old.is_null() {
            // SAFETY: the items move to the larger buffer, and the old one goes to its own deleter.
            unsafe {
                old.copy_to_nonoverlapping(grown.cast(), self.len());
                if let Some(delete) = delete {
                    delete(old.cast());
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn make_room(&self, size: usize) -> Result<()> {
        if size <= self.capacity.get() {
            return Ok(());
        }
        std::hint::cold_path();
        self.reserve(size.max(self.capacity.get() * 2).max(4))
    }

    #[inline(always)]
    pub(crate) fn push(&self, item: Any) -> Result<()> {
        self.make_room(self.len() + 1)?;
        self.push_within_capacity(item);
        Ok(())
    }

    /// # Safety
    /// Nothing else uses the items or resizes the list while the slice is in use. That means running
    /// none of a caller's code, which even dropping a value can do.
    #[inline]
    unsafe fn items_mut<'a>(&self) -> &'a mut [Any] {
        match self.len() {
            0 => &mut [],
            // SAFETY: the first `size` slots hold values, and nothing else is using them.
            size => unsafe { std::slice::from_raw_parts_mut(self.data.get(), size) },
        }
    }

    pub(crate) fn set(&self, index: i64, item: Any) -> Result<()> {
        let at = position(index, self.len())?;
        // SAFETY: the slice is used only for the swap, and the old item is dropped afterwards.
        let old = std::mem::replace(unsafe { &mut self.items_mut()[at] }, item);
        drop(old);
        Ok(())
    }

    pub(crate) fn insert(&self, index: i64, item: Any) -> Result<()> {
        let at = index as usize;
        let size = self.len();
        if at > size {
            return Err(Error::index(format!("Index {index} out of bounds [0, {size}]")));
        }
        self.splice(at..at, &[item])
    }

    pub(crate) fn remove(&self, index: i64) -> Result<Any> {
        let at = position(index, self.len())?;
        // SAFETY: items are only moved while the slice is in use.
        let items = unsafe { self.items_mut() };
        let removed = std::mem::take(&mut items[at]);
        items[at..].rotate_left(1);
        self.size.set(self.len() - 1);
        Ok(removed)
    }

    /// Puts copies of `items` where `start..end` was.
    pub(crate) fn replace(&self, start: i64, end: i64, items: &[Any]) -> Result<()> {
        let size = self.len();
        if start as usize > end as usize || end as usize > size {
            return Err(Error::index(format!("Erase range [{start}, {end}) out of bounds {size}")));
        }
        self.splice(start as usize..end as usize, items)
    }

    fn splice(&self, range: Range<usize>, new: &[Any]) -> Result<()> {
        let mut removed = Vec::new();
        removed.try_reserve_exact(range.len())?;
        self.make_room(self.len() - range.len() + new.len())?;
        // SAFETY: items are only moved while the slice is in use.
        let items = unsafe { self.items_mut() };
        removed.extend(items[range.clone()].iter_mut().map(std::mem::take));
        items[range.start..].rotate_left(range.len());
        self.size.set(self.len() - range.len());

        for item in new {
            self.push_within_capacity(item.clone());
        }
        // SAFETY: items are only moved while the slice is in use.
        let items = unsafe { self.items_mut() };
        items[range.start..].rotate_right(new.len());
        drop(removed);
        Ok(())
    }

    pub(crate) fn reverse(&self) {
        // SAFETY: items are only moved while the slice is in use.
        unsafe { self.items_mut() }.reverse();
    }
}
