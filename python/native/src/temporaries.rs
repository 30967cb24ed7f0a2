//! Owns the objects that are made for one call's arguments.

use crate::any::{Any, View};
use crate::arrays::lent::Pool;
use crate::error;
use crate::interpreter::Result;
use crate::thread::Thread;
use pyo3::prelude::*;
use smallvec::SmallVec;
use std::cell::RefCell;
use tenon_sys::TVMFFIObjectHandle;

pub struct Temporaries<'a, 'py> {
    pub py: Python<'py>,
    /// Where lent tensors come from, and go back to.
    pub pool: &'a Pool,
    /// One reference to each.
    objects: RefCell<SmallVec<[TVMFFIObjectHandle; 16]>>,
}

impl<'a, 'py> Temporaries<'a, 'py> {
    #[inline]
    pub fn new(py: Python<'py>, thread: &'a Thread) -> Self {
        Self { py, pool: &thread.pool, objects: RefCell::new(SmallVec::new()) }
    }

    /// Keeps `value` for as long as `self` lives.
    #[inline]
    pub fn keep(&self, value: Any) -> Result<View<'_>> {
        let object = value.view().handle();
        if !object.is_null() {
            let mut objects = self.objects.borrow_mut();
            if objects.len() == objects.capacity() {
                std::hint::cold_path();
                objects.try_reserve(1).map_err(error::no_memory)?;
            }
            objects.push(object);
        }
        Ok(value.leak())
    }
}

impl Drop for Temporaries<'_, '_> {
    #[inline(always)]
    fn drop(&mut self) {
        // Newest first: once a container is gone, its lent tensors can go back to the pool.
        for &object in self.objects.get_mut().iter().rev() {
            // SAFETY: `keep` took over this reference.
            let value = unsafe { Any::from_object(object) };
            self.pool.release(self.py, value);
        }
    }
}
