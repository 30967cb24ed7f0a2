//! Calls through the function pointers in a walker's table, and through types' raw hooks.
//!
//! Both have one convention: they take the walker and borrowed values, and return an owned value,
//! which is an Error if they failed.

use super::{MutatorTable, VisitorTable, Walker};
use crate::abi::{TVMFFIAny, TVMFFIObjectHandle, index};
use crate::error::{Error, ErrorBody, Result, catch_foreign, descend, guard_as_value};
use crate::function::FunctionObj;
use crate::object::{Body, Extends, Obj, Object};
use crate::types::{self, Attribute, Column};
use crate::value::{Any, AnyView, Normalized, Value};
use std::ffi::c_void;
use std::marker::PhantomData;

type RawWalkFn = unsafe extern "C-unwind" fn(TVMFFIObjectHandle, TVMFFIAny) -> TVMFFIAny;
type RawPairWalkFn =
    unsafe extern "C-unwind" fn(TVMFFIObjectHandle, TVMFFIAny, TVMFFIAny) -> TVMFFIAny;

/// A function in a table, or a raw hook, that takes one value and a walker with this kind of table.
#[repr(transparent)]
pub(super) struct WalkFn<Table>(RawWalkFn, PhantomData<fn(&Table)>);

/// A `WalkFn` that takes two values.
#[repr(transparent)]
pub(super) struct PairWalkFn<Table>(RawPairWalkFn, PhantomData<fn(&Table)>);

/// The body of one of Tenon's own table functions or hooks, which takes `N` values.
pub(super) trait Handler<Table, const N: usize = 1> {
    fn handle(walker: &Obj<Walker<Table>>, values: [&Value; N]) -> Result<Any>;
}

impl<Table: 'static> WalkFn<Table>
where
    Walker<Table>: Body,
{
    pub(super) const fn of<H: Handler<Table>>() -> Self {
        Self(Self::serve::<H>, PhantomData)
    }

    unsafe extern "C-unwind" fn serve<H: Handler<Table>>(
        walker: TVMFFIObjectHandle,
        value: TVMFFIAny,
    ) -> TVMFFIAny {
        // SAFETY: by the convention above, the caller passes a walker and a valid value.
        unsafe { serve::<Table, H, 1>(walker, [value]) }
    }
}

impl<Table> WalkFn<Table> {
    /// The mutate hook of a type that has no children.
    pub(super) fn unchanged() -> Self {
        extern "C-unwind" fn hook(_: TVMFFIObjectHandle, _: TVMFFIAny) -> TVMFFIAny {
            Any::UNCHANGED.into_raw()
        }
        Self(hook, PhantomData)
    }

    #[inline]
    pub(super) fn call(&self, walker: &Obj<Walker<Table>>, value: &Value) -> Result<Any> {
        unless_error(catch_foreign(|| self.call_uncaught(walker, value))??)
    }

    /// For a loop that has one `catch_foreign` around it. The answer may be an Error.
    #[inline]
    pub(super) fn call_uncaught(&self, walker: &Obj<Walker<Table>>, value: &Value) -> Result<Any> {
        // SAFETY: the function is for such a walker, and keeps to the convention above.
        unsafe { Any::from_returned(self.0(walker.handle(), value.raw())) }
    }
}

impl<Table: 'static> PairWalkFn<Table>
where
    Walker<Table>: Body,
{
    pub(super) const fn of<H: Handler<Table, 2>>() -> Self {
        Self(Self::serve::<H>, PhantomData)
    }

    unsafe extern "C-unwind" fn serve<H: Handler<Table, 2>>(
        walker: TVMFFIObjectHandle,
        first: TVMFFIAny,
        second: TVMFFIAny,
    ) -> TVMFFIAny {
        // SAFETY: by the convention above, the caller passes a walker and valid values.
        unsafe { serve::<Table, H, 2>(walker, [first, second]) }
    }

    pub(super) fn call(&self, walker: &Obj<Walker<Table>>, [a, b]: [&Value; 2]) -> Result<Any> {
        // SAFETY: the function is for such a walker, and keeps to the convention above.
        let call = || unsafe { Any::from_returned(self.0(walker.handle(), a.raw(), b.raw())) };
        unless_error(catch_foreign(call)??)
    }
}

/// Checks the raw arguments of a call, and runs `H` on them.
///
/// # Safety
/// `walker` is NULL, a live object, or a walker that is a C++ local variable, whose header is all
/// zeros. The values are valid.
#[inline]
unsafe fn serve<Table: 'static, H: Handler<Table, N>, const N: usize>(
    walker: TVMFFIObjectHandle,
    values: [TVMFFIAny; N],
) -> TVMFFIAny
where
    Walker<Table>: Body,
{
    // SAFETY: the walker and the values are valid, as this function requires.
    let (walker, values) =
        unsafe { (Object::from_borrowed(walker), values.each_ref().map(|it| Value::from_raw(it))) };
    guard_as_value(|| {
        let walker = match walker {
            // SAFETY: this function requires that an object with no type is a local walker.
            Some(local) if local.type_index() == index::NONE => Some(unsafe { local.cast() }),
            _ => walker.and_then(Object::downcast),
        };
        let walker = walker
            .ok_or_else(|| Error::wrong_type(format!("expected a `{}`", Walker::<Table>::KEY)))?;
        let mut normalized = [AnyView::NONE; N].map(Normalized::from);
        for (normalized, value) in normalized.iter_mut().zip(values) {
            *normalized = value.normalized().ok_or_else(|| value.unusable())?;
        }
        H::handle(walker, normalized.each_ref().map(|value| &**value))
    })
}

/// A type attribute whose values are Functions, or pointers to a `WalkFn<Table>`.
pub(super) struct Hooks<Table>(Attribute, PhantomData<fn(&Table)>);

pub(super) static VISIT: Hooks<VisitorTable> = Hooks(Attribute::new("__s_visit__"), PhantomData);
pub(super) static MUTATE: Hooks<MutatorTable> = Hooks(Attribute::new("__s_mutate__"), PhantomData);
pub(super) static MUTATE_IN_PLACE: Hooks<MutatorTable> =
    Hooks(Attribute::new("__s_maybe_inplace_mutate__"), PhantomData);

impl<Table> Hooks<Table> {
    pub(super) fn set(&self, type_index: i32, hook: WalkFn<Table>) -> Result<()> {
        let owner = types::require(type_index)?;
        let hook = Any::from(hook.0 as *mut c_void);
        // SAFETY: `call` is this column's reader, and expects such a hook.
        unsafe { Column::set(self.0.name().as_bytes(), owner, &hook) }
    }

    /// Calls the hook of the value's type, if it has one.
    #[inline]
    pub(super) fn call(&self, walker: &Obj<Walker<Table>>, value: &Value) -> Option<Result<Any>> {
        let hook = self.0.get(value.type_index())?;
        Some(descend(|| {
            if let Some(address) = hook.as_pointer().filter(|address| !address.is_null()) {
                // SAFETY: by the contract of `Column::set`, a pointer here is such a hook.
                let raw = unsafe { std::mem::transmute::<*mut c_void, RawWalkFn>(address) };
                return WalkFn(raw, PhantomData).call(walker, value);
            }
            let Some(function): Option<&FunctionObj> = hook.downcast() else {
                let name = self.0.name();
                let key = value.type_key();
                return Err(Error::wrong_type(format!(
                    "{name} must be a function pointer or an ffi.Function, \
                     but that of `{key}` is not"
                )));
            };
            unless_error(function.call_with([&AnyView::from(walker), value])?)
        }))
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

/// The whole of a walker that Tenon made, from its public part.
#[inline]
pub(super) fn downcast_walker<Engine: Extends>(walker: &Obj<Engine::Public>) -> Result<&Engine> {
    Engine::of(walker)
        .ok_or_else(|| Error::wrong_type("a table's entry was called with another table's walker"))
}
