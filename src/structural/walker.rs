//! What visitors and mutators share, whoever made them, and the calls between them and hooks.
//!
//! A table's entries and the raw hooks have one convention: they take the walker and borrowed
//! values, and return an owned value, which is an Error if they failed.

use super::node::Region;
use crate::abi::{TVMFFIAny, TVMFFIObjectHandle};
use crate::error::{Error, ErrorBody, Result, catch_foreign, descend, guard_as_value};
use crate::function::FunctionObj;
use crate::object::{Body, Obj, Object};
use crate::types::Attribute;
use crate::value::{Any, AnyView, Normalized, Value};
use std::cell::Cell;
use std::ffi::c_void;

pub(super) type Entry = unsafe extern "C-unwind" fn(TVMFFIObjectHandle, TVMFFIAny) -> TVMFFIAny;

/// The public part of a visitor or a mutator. One thread uses it at a time.
#[repr(C)]
pub(crate) struct Walker<Table: 'static> {
    /// Lives at least as long as the object.
    table: Option<&'static Table>,
    /// A `TVMFFIDefRegionKind`, which callers' inlined code sets too.
    region: Cell<i32>,
}

impl<Table> Walker<Table> {
    pub(super) fn new(table: &'static Table) -> Self {
        Self { table: Some(table), region: Cell::new(Region::Use as i32) }
    }

    #[inline]
    pub(super) fn entry<F>(&self, pick: impl FnOnce(&Table) -> Option<F>) -> Result<F> {
        let entry = self.table.and_then(pick);
        entry.ok_or_else(|| Error::value("a visitor's or mutator's table has a NULL entry"))
    }

    #[inline]
    pub(crate) fn region_number(&self) -> i32 {
        self.region.get()
    }

    #[inline]
    pub(super) fn region(&self) -> Region {
        Region::from_number(self.region.get().into())
    }

    #[inline]
    pub(super) fn in_region<T>(&self, region: Region, body: impl FnOnce() -> T) -> T {
        let outer = self.region.replace(region as i32);
        let result = body();
        self.region.set(outer);
        result
    }

    /// Calls a caller's function in the region of its choice, which a pattern overrides.
    pub(crate) fn call_in_region(&self, number: i64, function: &FunctionObj) -> Result<Any> {
        let asked = Region::from_number(number);
        if asked as i64 != number {
            return Err(Error::value(format!("{number} is no kind of definition region")));
        }
        let region = if self.region() == Region::Pattern { Region::Pattern } else { asked };
        self.in_region(region, || function.call(&[]))
    }
}

impl<Table> Obj<Walker<Table>> {
    /// Calls one of the table's entries.
    #[inline]
    pub(super) fn call_entry(
        &self,
        pick: impl FnOnce(&Table) -> Option<Entry>,
        value: &Value,
    ) -> Result<Any> {
        let entry = self.entry(pick)?;
        // SAFETY: the entry is from this walker's table.
        unsafe { call_raw(|| entry(self.handle(), value.raw())) }
    }
}

/// Hooks and callbacks may fail by returning an Error.
#[inline]
pub(super) fn unless_error(answer: Any) -> Result<Any> {
    match answer.into_ref::<ErrorBody>() {
        Ok(error) => Err(error.into()),
        Err(answer) => Ok(answer),
    }
}

/// # Safety
/// `call` keeps to the convention above.
#[inline]
pub(super) unsafe fn call_raw(call: impl FnOnce() -> TVMFFIAny) -> Result<Any> {
    // SAFETY: by the caller's promise.
    unless_error(unsafe { Any::from_returned(catch_foreign(call)?) }?)
}

/// Calls the hook that the value's type has in a column, if it has one.
///
/// # Safety
/// A pointer in that column is an `Entry` for this kind of walker.
#[inline]
pub(super) unsafe fn call_hook(
    column: &Attribute,
    walker: &Object,
    value: &Value,
) -> Option<Result<Any>> {
    let hook = column.get(value.type_index())?;
    Some(descend(|| {
        if let Some(address) = hook.as_pointer().filter(|address| !address.is_null()) {
            // SAFETY: by the caller's promise.
            return unsafe {
                let entry = std::mem::transmute::<*mut c_void, Entry>(address);
                call_raw(|| entry(walker.handle(), value.raw()))
            };
        }
        let function: &FunctionObj = hook.downcast().ok_or_else(|| {
            let (name, key) = (column.name(), value.type_key());
            Error::wrong_type(format!(
                "{name} must be a function pointer or an ffi.Function, but that of `{key}` is not"
            ))
        })?;
        unless_error(function.call_with([&AnyView::from(walker), value])?)
    }))
}

/// The other side of `call_raw`: the body of one of Tenon's entries or hooks.
///
/// # Safety
/// `walker` is NULL or a live object, and the values are valid.
#[inline]
pub(super) unsafe fn serve<W: Body, const N: usize>(
    walker: TVMFFIObjectHandle,
    values: [TVMFFIAny; N],
    body: impl FnOnce(&Obj<W>, [&Value; N]) -> Result<Any>,
) -> TVMFFIAny {
    guard_as_value(|| {
        // SAFETY: by the caller's promise.
        let walker = unsafe { Object::from_borrowed(walker) }.and_then(Object::downcast);
        let walker = walker.ok_or_else(|| Error::wrong_type(format!("expected a `{}`", W::KEY)))?;
        let mut views = [AnyView::NONE; N].map(Normalized::from);
        for (view, value) in views.iter_mut().zip(&values) {
            // SAFETY: by the caller's promise.
            let value = unsafe { Value::from_raw(value) };
            *view = value.normalized().ok_or_else(|| value.unusable())?;
        }
        body(walker, views.each_ref().map(|value| &**value))
    })
}

/// The walker of Tenon's own that starts with this public part.
#[inline]
pub(super) fn own<Engine, W>(walker: &Obj<W>) -> Result<&Obj<Engine>> {
    if !walker.is_made_as::<Engine>() {
        return Err(Error::wrong_type("a table's entry was called with another table's walker"));
    }
    // SAFETY: only an object with this body has this deleter.
    Ok(unsafe { walker.cast() })
}
