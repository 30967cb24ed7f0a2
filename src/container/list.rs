//! List: a sequence that is shared and changed in place.
//!
//! Dropping an item can run a caller's code, which may use this list. So each change puts the list
//! in order first, and drops what it removed last.

use super::{Sequence, position};
use crate::abi::index;
use crate::error::{Error, Result};
use crate::object::{Body, Obj, Ref, SelfContained};
use crate::value::Any;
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

    pub(crate) fn collect(mut items: impl ExactSizeIterator<Item = Result<Any>>) -> Result<Self> {
        let list = Self::with_capacity(items.len())?;
        items.try_for_each(|item| list.push(item?))?;
        Ok(list)
    }
}

impl ListBody {
    /// Makes room for `capacity` items in all.
    pub(crate) fn reserve(&self, capacity: usize) -> Result<()> {
        if capacity <= self.capacity.get() {
            return Ok(());
        }
        let bytes = capacity.checked_mul(size_of::<Any>()).filter(|&n| n <= isize::MAX as usize);
        let grown = bytes.map(|bytes| operator_new(bytes, &0)).filter(|block| !block.is_null());
        let grown = grown.ok_or_else(|| Error::no_memory(format!("a List of {capacity} items")))?;
        let old = self.data.replace(grown.cast());
        let delete = self.data_deleter.replace(Some(operator_delete));
        self.capacity.set(capacity);
        if !old.is_null() {
            // SAFETY: the items move to the larger buffer, and the old one goes to its own deleter.
            unsafe {
                old.copy_to_nonoverlapping(grown.cast(), self.len());
                delete.inspect(|delete| delete(old.cast()));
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

    /// Lends the items to `change`. Meanwhile the list has no buffer, so nothing else can reach them.
    #[inline]
    fn with_items<T>(&self, change: impl FnOnce(&mut [Any]) -> T) -> T {
        let data = self.data.replace(std::ptr::null_mut());
        let size = self.size.take();
        let capacity = self.capacity.take();
        let delete = self.data_deleter.get();
        let items = match size {
            0 => &mut [],
            // SAFETY: the first `size` slots hold values, and this is the only way to them.
            _ => unsafe { std::slice::from_raw_parts_mut(data, size) },
        };
        let result = change(items);
        self.data.set(data);
        self.size.set(size);
        self.capacity.set(capacity);
        self.data_deleter.set(delete);
        result
    }

    /// # Panics
    /// If the list is empty.
    fn pop(&self) -> Any {
        let last = self.with_items(|items| items.last_mut().map(std::mem::take));
        let last = last.expect("the list has an item");
        self.size.set(self.len() - 1);
        last
    }

    pub(crate) fn set(&self, index: i64, item: Any) -> Result<()> {
        let at = position(index, self.len())?;
        drop(self.with_items(|items| std::mem::replace(&mut items[at], item)));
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
        self.with_items(|items| items[at..].rotate_left(1));
        Ok(self.pop())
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
        self.with_items(|items| {
            removed.extend(items[range.clone()].iter_mut().map(std::mem::take));
            items[range.start..].rotate_left(range.len());
        });
        self.size.set(self.len() - range.len());
        new.iter().for_each(|item| self.push_within_capacity(item.clone()));
        self.with_items(|items| items[range.start..].rotate_right(new.len()));
        Ok(())
    }

    pub(crate) fn reverse(&self) {
        self.with_items(<[Any]>::reverse);
    }
}
