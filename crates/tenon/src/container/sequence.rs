//! Arrays and lists.

use super::try_collect;
use crate::convert::object_conversions;
use crate::handle::Handle;
use crate::sys::{TVMFFISeqCell, TVMFFIShapeCell, index};
use crate::text::slice;
use crate::{Error, FromValue, IntoValue, Result, Value, ValueView, builtin};
use std::fmt;

/// An immutable sequence of values. A `Vec` or a tuple converts to one at each call; this is made
/// once.
///
/// ```
/// let array = tenon::Array::new(["a", "b"])?;
/// assert_eq!((array.len(), array.get::<String>(1)?.as_str()), (2, "b"));
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone)]
pub struct Array(Handle);

/// A mutable sequence of values. Clones and callees share it.
///
/// ```
/// let list = tenon::List::new([1])?;
/// tenon::Function::new(|list: tenon::List| list.push(2))?.call::<()>((&list,))?;
/// assert_eq!(list.to_vec::<i32>()?, [1, 2]);
/// # Ok::<(), tenon::Error>(())
/// ```
///
/// ```compile_fail,E0277
/// let list = tenon::List::new([1]).unwrap();
/// std::thread::scope(|scope| drop(scope.spawn(|| list.len())));
/// ```
#[derive(Clone)]
pub struct List(Handle);

macro_rules! sequence {
    ($type:ident, $key:literal, $index:pat, $new:expr) => {
        object_conversions!($type, $key, $index, wrap: Self, handle: 0);

        impl $type {
            /// Makes one with these items.
            pub fn new(items: impl IntoIterator<Item: IntoValue>) -> Result<Self> {
                let items = try_collect(items.into_iter().map(Value::new))?;
                $new.call(&items[..])
            }

            /// The number of items.
            pub fn len(&self) -> usize {
                // SAFETY: the body of an Array or a List starts with this cell.
                unsafe { (*self.0.body::<TVMFFISeqCell>()).size as usize }
            }

            /// Whether it has no items.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Converts one item. A bad index is an `IndexError`.
            pub fn get<T: FromValue>(&self, index: usize) -> Result<T> {
                let item = copy_item(&*Value::new(self)?, index)?;
                convert_item(index, &item)
            }

            /// Converts every item.
            pub fn to_vec<T: FromValue>(&self) -> Result<Vec<T>> {
                Value::new(self)?.get()
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                Value::from_handle(self.0.clone()).fmt(out)
            }
        }
    };
}

sequence!(Array, "ffi.Array", index::ARRAY, builtin::ARRAY_NEW);
sequence!(List, "ffi.List", index::LIST, builtin::LIST_NEW);

impl List {
    /// Adds an item at the end.
    pub fn push(&self, item: impl IntoValue) -> Result<()> {
        builtin::LIST_APPEND.call((self, item.into_value()?))
    }

    /// Replaces an item. A bad index is an `IndexError`.
    pub fn set(&self, index: usize, item: impl IntoValue) -> Result<()> {
        let item = item.into_value()?;
        require_index(index, self.len())?;
        builtin::LIST_SET_ITEM.call((self, index, item))
    }

    /// Takes an item out, and moves the later ones up. A bad index is an `IndexError`.
    pub fn remove(&self, index: usize) -> Result<Value> {
        require_index(index, self.len())?;
        builtin::LIST_POP.call((self, index))
    }
}

fn require_index(index: usize, len: usize) -> Result<()> {
    if index >= len {
        return Err(Error::new("IndexError", format!("no item {index} among {len}")));
    }
    Ok(())
}

/// The items of an Array or a List. Anything else is a `TypeError`.
///
/// # Safety
/// A List does not change while its items are borrowed, so no caller's code runs meanwhile.
pub(super) unsafe fn items(sequence: &ValueView) -> Result<&[ValueView]> {
    if !matches!(sequence.type_index(), index::ARRAY | index::LIST) {
        return Err(sequence.mismatch("an array"));
    }
    // SAFETY: the body of either type starts with this cell, which does not change meanwhile.
    unsafe {
        let cell = &*sequence.body::<TVMFFISeqCell>();
        Ok(slice(cell.data.cast(), cell.size as usize))
    }
}

fn copy_item(sequence: &ValueView, index: usize) -> Result<Value> {
    // SAFETY: copying an item runs no caller's code.
    let items = unsafe { items(sequence) }?;
    require_index(index, items.len())?;
    items[index].to_value()
}

/// Copies the items of an Array, a List or a Shape, since converting one may change a List.
pub(super) fn copy_items(sequence: &ValueView) -> Result<Vec<Value>> {
    if sequence.type_index() == index::SHAPE {
        // SAFETY: the body of a Shape starts with this cell, which never changes.
        let extents = unsafe {
            let cell = &*sequence.body::<TVMFFIShapeCell>();
            slice(cell.data, cell.size)
        };
        return try_collect(extents.iter().copied().map(Value::new));
    }
    // SAFETY: copying the items runs no caller's code.
    let items = unsafe { items(sequence) }?;
    try_collect(items.iter().map(ValueView::to_value))
}

pub(super) fn convert_item<T: FromValue>(index: usize, item: &ValueView) -> Result<T> {
    item.get().map_err(|error| error.about(format_args!("item {index}")))
}
