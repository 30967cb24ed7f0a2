//! Growing a collection, with a `MemoryError` where the standard methods would abort.
#![forbid(unsafe_code)]

use super::{Error, ErrorRef, Result};
use crate::object::heap;
use smallvec::SmallVec;
use std::collections::{HashMap, TryReserveError};
use std::fmt::Display;
use std::hash::{BuildHasher, Hash};

#[cold]
fn no_room() -> Error {
    Error::no_memory("a buffer of the size asked for")
}

impl From<TryReserveError> for Error {
    #[cold]
    fn from(_: TryReserveError) -> Self {
        no_room()
    }
}

/// For a loop that makes small allocations without bound: fails once they come from the reserve.
#[inline]
pub(crate) fn check_memory() -> Result<()> {
    if heap::is_exhausted() { Err(ErrorRef::out_of_memory().into()) } else { Ok(()) }
}

/// For code that cannot be made fallible, and that allocates at most `bytes` in all.
#[inline]
pub(crate) fn require_memory(bytes: usize, what: impl Display) -> Result<()> {
    if bytes <= heap::SMALL || heap::can_allocate(bytes) {
        Ok(())
    } else {
        Err(Error::no_memory(what))
    }
}

/// `push` and `extend`, for a length that a caller chose.
pub(crate) trait TryPush<T> {
    fn try_push(&mut self, item: T) -> Result<()>;

    #[inline]
    fn try_extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<()> {
        items.into_iter().try_for_each(|item| self.try_push(item))
    }
}

impl<T> TryPush<T> for Vec<T> {
    #[inline(always)]
    fn try_push(&mut self, item: T) -> Result<()> {
        if self.len() == self.capacity() {
            self.try_reserve(1)?;
        }
        self.push(item);
        Ok(())
    }
}

impl<T, const N: usize> TryPush<T> for SmallVec<[T; N]> {
    #[inline]
    fn try_push(&mut self, item: T) -> Result<()> {
        if self.len() == self.capacity() {
            self.try_reserve(1).map_err(|_| no_room())?;
        }
        self.push(item);
        Ok(())
    }
}

/// Collects as many items as a caller chose. Each may make small allocations of its own.
pub(crate) fn try_collect<T>(items: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let items = items.into_iter();
    let mut all = Vec::new();
    all.try_reserve_exact(items.size_hint().0)?;
    for item in items {
        all.try_push(item?)?;
        check_memory()?;
    }
    Ok(all)
}

pub(crate) fn try_concat(parts: &[&[u8]]) -> Result<Vec<u8>> {
    let mut whole = Vec::new();
    whole.try_reserve_exact(parts.iter().map(|part| part.len()).sum())?;
    for part in parts {
        whole.extend_from_slice(part);
    }
    Ok(whole)
}

/// `insert`, for a map whose size a caller chose.
pub(crate) trait TryPut<K, V> {
    fn try_put(&mut self, key: K, value: V) -> Result<Option<V>>;
}

impl<K: Hash + Eq, V, S: BuildHasher> TryPut<K, V> for HashMap<K, V, S> {
    #[inline]
    fn try_put(&mut self, key: K, value: V) -> Result<Option<V>> {
        self.try_reserve(1)?;
        Ok(self.insert(key, value))
    }
}
