//! Function objects: calling anyone's, and making ours from closures and C callbacks.

use super::callback::Callback;
use super::watcher;
use crate::abi::{TVMFFIAny, TVMFFIFunctionCell, index};
use crate::error::{Error, Result, check_status, guard};
use crate::object::{Body, Obj, Owner, Ref, Release};
use crate::value::{Any, AnyView, Value};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

pub(crate) type FunctionObj = Obj<TVMFFIFunctionCell>;
pub(crate) type Function = Ref<TVMFFIFunctionCell>;
/// `TVMFFISafeCallType`, when it is not NULL.
pub(crate) type SafeCall =
    unsafe extern "C" fn(*mut c_void, *const TVMFFIAny, i32, *mut TVMFFIAny) -> c_int;

// SAFETY: every Function has this cell.
unsafe impl Body for TVMFFIFunctionCell {
    const KEY: &'static str = "ffi.Function";

    fn type_index() -> i32 {
        index::FUNCTION
    }
}

/// The body of a function that Tenon made: the public cell, then what its `safe_call` needs.
#[repr(C)]
struct WithState<S> {
    cell: TVMFFIFunctionCell,
    state: S,
}

/// # Safety
/// `Function::with_state` made `function` with an `S`, and it lives for `'a`.
#[inline(always)]
pub(super) unsafe fn state_of<'a, S>(function: *mut c_void) -> &'a S {
    // SAFETY: the object has this body for `'a`, as this function requires.
    let function = unsafe { &*function.cast::<Obj<WithState<S>>>() };
    &function.state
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
        // SAFETY: `args` holds `count` values, and a view has the layout of a `TVMFFIAny`.
        return Ok(unsafe { std::slice::from_raw_parts(args.cast(), count as usize) });
    }
    if count == 0 { Ok(&[]) } else { Err(refuse(count)) }
}

impl FunctionObj {
    /// Calls the function. That runs a caller's code, so hold no lock, and no borrow of a List's or
    /// Dict's items. The module's documentation says why this is safe.
    #[inline(always)]
    pub(crate) fn call(&self, args: &[AnyView<'_>]) -> Result<Any> {
        let call = self.safe_call.ok_or_else(|| Error::value("the function has no safe_call"))?;
        // SAFETY: a function's `safe_call` takes the function as its context.
        unsafe { call_packed(call, self.handle(), args) }
    }

    /// As `call`, for values that may be owned or borrowed.
    #[inline(always)]
    pub(crate) fn call_with<const N: usize>(&self, args: [&Value; N]) -> Result<Any> {
        // SAFETY: the views go only to the function, which `call` trusts with any address.
        self.call(&args.map(|arg| unsafe { arg.view() }))
    }
}

/// The caller's side of the calling convention.
///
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
    // SAFETY: `args` holds `count` values, and `result` is writable and holds None.
    let status = unsafe { call(context, args.as_ptr().cast(), count, &mut result) };
    check_status(status)?;
    // SAFETY: a packed function that succeeds leaves a value that its caller owns.
    unsafe { Any::from_returned(result) }
}

/// The callee's side of the calling convention: runs `body`, and writes its result or raises.
///
/// # Safety
/// `args` is NULL or holds `count` valid values. `result` is NULL, or writable and holds no object.
#[inline(always)]
pub(super) unsafe fn serve_call(
    args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
    body: impl FnOnce(&[AnyView<'_>]) -> Result<Any>,
) -> c_int {
    guard(|| {
        if result.is_null() {
            return Err(Error::value("`result` is NULL"));
        }
        // SAFETY: `args` is NULL or holds `count` values, as this function requires.
        let args = unsafe { arguments(args, count.into()) }?;
        let value = body(args)?;
        // SAFETY: `result` is not NULL, so it is writable, and there is no old object to release.
        unsafe { result.write(value.into_raw()) };
        Ok(())
    })
}

impl Any {
    /// Takes over what a caller's function left as its result.
    ///
    /// # Safety
    /// As for `from_owned`, except that the value may also be raw text or an rvalue reference.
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

    /// A function that calls `call(context, ...)`, and `release(context)` when it is destroyed. If
    /// `context` and `release` are both NULL, `call` gets the function object, as upstream's does.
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
        // SAFETY: `call` is a packed function that takes `context`, or else any object, and
        // `call_callback` expects a `Callback` as its state.
        unsafe {
            let callback = || Callback::new(call, context, Owner::new(context, release));
            match watcher::current() {
                None if has_context => Self::with_state(call_callback, callback()),
                None => Self::with_state(call, ()),
                Some(_) if has_context => Self::watched_callback(callback()),
                Some(_) => Self::watched_callback(callback()).with_itself_as_context(),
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
    // SAFETY: the calling convention passes the object that `packed` made, valid arguments, and a
    // result that holds no object.
    unsafe { serve_call(args, count, result, state_of::<F>(function)) }
}

unsafe extern "C" fn call_callback(
    function: *mut c_void,
    args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    // SAFETY: the calling convention passes the object that `from_foreign` made, valid arguments,
    // and a result that holds no object.
    unsafe { state_of::<Callback>(function).call_raw(args, count, result) }
}
