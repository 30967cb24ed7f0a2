//! Array: a sequence that only a sole owner may change.

use super::Sequence;
use crate::abi::index;
use crate::error::{Error, Result};
use crate::object::{Body, Obj, Ref};
use crate::value::{Any, AnyView, Value};
use std::borrow::Cow;
use std::ops::Deref;

#[repr(transparent)]
pub(crate) struct ArrayBody(Sequence);
pub(crate) type ArrayObj = Obj<ArrayBody>;
pub(crate) type Array = Ref<ArrayBody>;

// SAFETY: every Array has this cell.
unsafe impl Body for ArrayBody {
    const KEY: &'static str = "ffi.Array";

    fn type_index() -> i32 {
        index::ARRAY
    }
}

impl Deref for ArrayBody {
    type Target = Sequence;

    #[inline]
    fn deref(&self) -> &Sequence {
        &self.0
    }
}

impl ArrayBody {
    #[inline]
    pub(crate) fn items(&self) -> &[Any] {
        // SAFETY: only a sole owner changes an Array, and none does while lending it.
        unsafe { self.as_slice() }
    }
}

/// An Array that nobody else has seen yet, with its items inside the object.
pub(crate) struct ArrayBuilder(Array);

impl ArrayBuilder {
    #[inline]
    pub(crate) fn with_capacity(capacity: usize) -> Result<Self> {
        let tail = capacity.saturating_mul(size_of::<Any>());
        // SAFETY: the body is an Array's, and the tail has room for `capacity` values.
        let array = unsafe {
            Ref::with_tail(index::ARRAY, tail, |items| {
                let sequence = Sequence::new(None);
                sequence.data.set(items.cast());
                sequence.capacity.set(capacity);
                ArrayBody(sequence)
            })
        };
        match array {
            Some(array) => Ok(Self(array)),
            None => Err(Error::no_memory(format!("an Array of {capacity} items"))),
        }
    }

    /// # Panics
    /// If the capacity is used up.
    #[inline]
    pub(crate) fn push(&mut self, item: Any) {
        self.0.push_within_capacity(item);
    }

    #[inline]
    pub(crate) fn finish(self) -> Array {
        self.0
    }
}

impl Array {
    #[inline]
    pub(crate) fn collect(items: impl ExactSizeIterator<Item = Result<Any>>) -> Result<Self> {
        let mut array = ArrayBuilder::with_capacity(items.len())?;
        for item in items {
            array.push(item?);
        }
        Ok(array.finish())
    }

    /// Takes the items over.
    #[inline]
    pub(crate) fn of(
        items: impl IntoIterator<Item = Any, IntoIter: ExactSizeIterator>,
    ) -> Result<Self> {
        let items = items.into_iter();
        let mut array = ArrayBuilder::with_capacity(items.len())?;
        for item in items {
            array.push(item);
        }
        Ok(array.finish())
    }

    /// Takes over the items from `start` on.
    #[inline]
    pub(crate) fn split_off(items: &mut Vec<Any>, start: usize) -> Result<Self> {
        let taken = &items[start..];
        let array = ArrayBuilder::with_capacity(taken.len())?.finish();
        array.size.set(taken.len());
        // SAFETY: the items move to the array, which has room, and the vector forgets them.
        unsafe {
            array.data.get().copy_from_nonoverlapping(taken.as_ptr(), taken.len());
            items.set_len(start);
        }
        Ok(array)
    }

    /// Appends in place if this is the only reference and there is room, and otherwise to a copy.
    pub(crate) fn push(&mut self, item: Any) -> Result<()> {
        if !self.is_unique() || self.len() == self.capacity.get() {
            let mut copy = ArrayBuilder::with_capacity((self.len() * 2).max(4))?;
            for old in self.items() {
                copy.push(old.clone());
            }
            *self = copy.finish();
        }
        self.push_within_capacity(item);
        Ok(())
    }

    /// Owned copies of a call's arguments.
    #[inline]
    pub(crate) fn from_views(items: &[AnyView<'_>]) -> Result<Self> {
        let mut array = ArrayBuilder::with_capacity(items.len())?;
        for item in items {
            array.push(item.to_any()?);
        }
        Ok(array.finish())
    }
}

impl Value {
    /// An Array as it is, or a List's items copied into one. Either way no callback can change
    /// what the caller then walks.
    #[inline]
    pub(crate) fn to_array(&self) -> Result<Option<Cow<'_, ArrayObj>>> {
        if let Some(array) = self.downcast() {
            return Ok(Some(Cow::Borrowed(array)));
        }
        let list: Option<&super::ListObj> = self.downcast();
        list.map(|list| list.to_array().map(Cow::Owned)).transpose()
    }
}
