//! Function objects: calling anyone's, and making ours from closures and C callbacks.

use super::watcher;
use crate::abi::{TVMFFIAny, TVMFFIFunctionCell, index};
use crate::error::{Error, Result, check_status, guard};
use crate::object::{Body, Obj, Owner, Ref, Release};
use crate::value::{Any, AnyView, Value};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

pub(crate) type FunctionObj = Obj<TVMFFIFunctionCell>;
pub(crate) type Function = Ref<TVMFFIFunctionCell>;
pub(crate) type SafeCall =
    unsafe extern "C" fn(*mut c_void, *const TVMFFIAny, i32, *mut TVMFFIAny) -> c_int;

// SAFETY: every Function has this cell.
unsafe impl Body for TVMFFIFunctionCell {
    const KEY: &'static str = "ffi.Function";

    fn type_index() -> i32 {
        index::FUNCTION
    }
}

/// The public cell, then what `safe_call` needs.
#[repr(C)]
pub(super) struct WithState<S> {
    cell: TVMFFIFunctionCell,
    pub(super) state: S,
}

/// Any thread may call `call(context, ...)` as a packed function, as long as `_keeper` lives.
pub(super) struct Callback {
    pub(super) call: SafeCall,
    pub(super) context: *mut c_void,
    pub(super) _keeper: Owner,
}

/// C's argument array as a slice.
///
/// # Safety
/// `args` is NULL, or holds `count` valid values for `'a`.
#[inline]
pub(crate) unsafe fn arguments<'a>(
    args: *const TVMFFIAny,
    count: i64,
) -> Result<&'a [AnyView<'a>]> {
    #[cold]
    fn refuse(count: i64) -> Error {
        Error::value(format!("cannot read {count} values: a bad count, or a NULL array"))
    }
    if count > 0 && !args.is_null() && count <= isize::MAX as i64 / 16 {
        // SAFETY: by the caller's promise; a view has the layout of a `TVMFFIAny`.
        return Ok(unsafe { std::slice::from_raw_parts(args.cast(), count as usize) });
    }
    if count == 0 { Ok(&[]) } else { Err(refuse(count)) }
}

impl FunctionObj {
    /// As `call`, for values in any form.
    #[inline(always)]
    pub(crate) fn call_with<const N: usize>(&self, args: [&Value; N]) -> Result<Any> {
        // SAFETY: the views go only to the function, which `call` trusts with any address.
        self.call(&args.map(|arg| unsafe { arg.view() }))
    }

    /// Runs a caller's code, so hold no lock, and no borrow of a List's or Dict's items.
    ///
    /// This is the limit of what types can check. A packed function may take an int or a pointer
    /// for an address, as kernels and `tenon.TensorWrap` do, and nothing marks those that do. So
    /// Tenon calls only functions whose contract it knows, and those that a caller supplied for
    /// the very values that they are given.
    #[inline(always)]
    pub(crate) fn call(&self, args: &[AnyView<'_>]) -> Result<Any> {
        let call = self.safe_call.ok_or_else(|| Error::value("the function has no safe_call"))?;
        // SAFETY: a function's `safe_call` takes the function as its context.
        unsafe { call_packed(call, self.handle(), args) }
    }
}

/// # Safety
/// `call` keeps to the packed calling convention, given `context`.
#[inline(always)]
pub(super) unsafe fn call_packed(
    call: SafeCall,
    context: *mut c_void,
    args: &[AnyView<'_>],
) -> Result<Any> {
    let count = i32::try_from(args.len()).map_err(|_| Error::value("too many arguments"))?;
    let mut result = Any::NONE.into_raw();
    // SAFETY: by that convention, success leaves an owned value.
    unsafe {
        check_status(call(context, args.as_ptr().cast(), count, &mut result))?;
        Any::from_returned(result)
    }
}

impl Any {
    /// Takes over what a caller's function left as its result.
    ///
    /// # Safety
    /// As for `from_owned`, except that the value may be one that only arguments should be.
    #[inline]
    pub(crate) unsafe fn from_returned(result: TVMFFIAny) -> Result<Self> {
        // SAFETY: the caller gives up this value.
        let result = unsafe { Self::from_owned(result) };
        // C functions do return string literals, which no owned value may hold.
        if (index::RAW_STR..=index::RVALUE_REF).contains(&result.type_index()) {
            return result.to_any();
        }
        Ok(result)
    }
}

impl Function {
    /// A function that takes any arguments.
    pub(crate) fn packed<F>(body: F) -> Self
    where
        F: Fn(&[AnyView<'_>]) -> Result<Any> + Send + Sync + 'static,
    {
        // SAFETY: `call_closure::<F>` expects this state.
        unsafe { Self::with_state(call_closure::<F>, body) }
    }

    /// A caller's function, which calls `call(context, ...)` and ends with `release(context)`. As
    /// upstream's does, one with neither is called directly, and sees the function object.
    ///
    /// # Safety
    /// `call` keeps to the packed calling convention, and any thread may call either.
    #[inline(always)]
    pub(crate) unsafe fn from_foreign(
        context: *mut c_void,
        call: SafeCall,
        release: Release,
    ) -> Self {
        let has_context = !context.is_null() || release.is_some();
        // SAFETY: by the caller's promise; `call_callback` expects this state.
        unsafe {
            let callback = || Callback { call, context, _keeper: Owner::new(context, release) };
            match watcher::current() {
                None if has_context => Self::with_state(call_callback, callback()),
                None => Self::with_state(call, ()),
                Some(_) => Self::watched_callback(callback(), has_context),
            }
        }
    }

    /// # Safety
    /// `safe_call` keeps to the packed calling convention, given an object with this state.
    #[inline]
    pub(super) unsafe fn with_state<S>(safe_call: SafeCall, state: S) -> Self {
        let cell = TVMFFIFunctionCell { safe_call: Some(safe_call), cpp_call: null_mut() };
        // SAFETY: the body starts with the cell.
        unsafe { Ref::with_index(index::FUNCTION, WithState { cell, state }).cast_into() }
    }
}

unsafe extern "C" fn call_closure<F: Fn(&[AnyView<'_>]) -> Result<Any>>(
    function: *mut c_void,
    args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    guard(|| {
        if result.is_null() {
            return Err(Error::value("`result` is NULL"));
        }
        // SAFETY: the calling convention passes the object that `packed` made, valid arguments,
        // and a result that holds nothing.
        unsafe {
            let body = &(&*function.cast::<Obj<WithState<F>>>()).state;
            result.write(body(arguments(args, count.into())?)?.into_raw());
        }
        Ok(())
    })
}

unsafe extern "C" fn call_callback(
    function: *mut c_void,
    args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    // SAFETY: the calling convention passes an object that was made with a `Callback`.
    unsafe {
        let Callback { call, context, .. } = &(&*function.cast::<Obj<WithState<Callback>>>()).state;
        call(*context, args, count, result)
    }
}
