//! Functions: calling anyone's, and making them of closures.

use crate::callee::{Callable, answer};
use crate::convert::object_conversions;
use crate::error::drop_quietly;
use crate::handle::{Handle, SharedHandle, create};
use crate::runtime::{check, output};
use crate::sys::{TVMFFIAny, TVMFFIFunctionCell, index};
use crate::tensor::unlocked;
use crate::text::byte_array;
use crate::{Args, Bytes, Error, FromValue, Result, Value, ValueView};
use std::ffi::{c_int, c_void};

/// A function in any language. It keeps its library loaded, and any thread may call it.
///
/// ```
/// use tenon::Function;
///
/// let repeat = Function::new(|text: &str, times: usize| text.repeat(times))?;
/// assert_eq!(repeat.call::<String>(("ab", 3))?, "ababab");
/// assert_eq!(repeat.call::<String>((3, "ab")).unwrap_err().kind(), "TypeError");
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone)]
pub struct Function(pub(crate) SharedHandle);

object_conversions!(Function, "ffi.Function", if |value| value.type_index() == index::FUNCTION,
    |handle| Self(SharedHandle(handle)), |this| this.0.0);

impl Function {
    /// Makes a function of a closure, whose parameters' types check its arguments. A panic in it
    /// reaches the caller as a `RuntimeError`.
    ///
    /// Any thread may call it, and it may be kept for ever:
    ///
    /// ```compile_fail,E0277
    /// let count = std::rc::Rc::new(1);
    /// tenon::Function::new(move || *count);
    /// ```
    ///
    /// Safe code could pass it one tensor on two threads, so it takes a
    /// [`TensorView`](crate::TensorView) where an [exported](crate::export) function takes a slice:
    ///
    /// ```compile_fail,E0080
    /// tenon::Function::new(|x: &mut [f32]| x.fill(0.0));
    /// ```
    pub fn new<F, Signature>(body: F) -> Result<Self>
    where
        F: Callable<Signature> + Send + Sync + 'static,
    {
        const { assert!(!F::BORROWS, "a closure cannot take a slice: take a TensorView or a Tensor") }
        // SAFETY: no parameter borrows a tensor's memory.
        Self::variadic(move |args| unsafe { body.invoke(args, &[]) })
    }

    /// Makes a function of a closure that takes any arguments.
    ///
    /// ```
    /// use tenon::{Function, Result, Value};
    ///
    /// let sum = Function::variadic(|args| {
    ///     Value::new(args.iter().map(|arg| arg.get::<i64>()).sum::<Result<i64>>()?)
    /// })?;
    /// assert_eq!(sum.call::<i64>((1, 2, 3))?, 6);
    /// # Ok::<(), tenon::Error>(())
    /// ```
    pub fn variadic<F>(body: F) -> Result<Self>
    where
        F: Fn(&[ValueView]) -> Result<Value> + Send + Sync + 'static,
    {
        let context = Box::into_raw(Box::new(body)).cast();
        // SAFETY: both callbacks expect this box, which is still ours after a failure.
        unsafe {
            create!(TVMFFIFunctionCreate(context, Some(call_boxed::<F>), Some(drop_boxed::<F>)))
                .inspect_err(|_| drop_boxed::<F>(context))
                .map(Self)
        }
    }

    /// Calls it with a tuple of arguments, and converts the result to `R`; `()` discards it.
    ///
    /// Numbers, slices, borrowed objects and strings below 256 bytes are passed with no allocation.
    #[inline(always)]
    pub fn call<R: FromValue>(&self, args: impl Args) -> Result<R> {
        // SAFETY: every Function has this cell.
        let Some(entry) = (unsafe { (*self.0.body::<TVMFFIFunctionCell>()).safe_call }) else {
            return Err(Error::value("the function has no entry point"));
        };
        args.with(|args| {
            // SAFETY: this is the calling convention, and whoever made the function vouched for it.
            unsafe {
                returned(args, |args, count, result| {
                    Error::check(entry(self.0.raw(), args, count, result))
                })
            }
        })
    }

    /// Its name, if it is a library's function, a global or a method.
    pub fn name(&self) -> Result<Option<String>> {
        builtin("tenon.FunctionGetName", (self,))
    }

    /// Looks up a global function. A missing one is a `KeyError`.
    ///
    /// # Safety
    /// As for [`Module::load`](crate::Module::load): the calls that are made of it must be ones
    /// that it can take. Some of the runtime's own globals load libraries, take addresses as
    /// integers, or keep a slice that they are lent.
    pub unsafe fn global(name: &str) -> Result<Self> {
        // SAFETY: the name is readable, and the output is NULL or a new reference to a Function.
        let found = unsafe {
            Handle::from_owned(output!(TVMFFIFunctionGetGlobal(&byte_array(name.as_bytes())))?)
        };
        let missing = |_| Error::new("KeyError", format!("no global function is named {name}"));
        found.map(|handle| Self(SharedHandle(handle))).map_err(missing)
    }

    /// Registers it as a global function. A name that is taken is a `RuntimeError`.
    pub fn register(&self, name: &str) -> Result<()> {
        // SAFETY: the name is readable, and the handle is a Function.
        unsafe { check!(TVMFFIFunctionSetGlobal(&byte_array(name.as_bytes()), self.0.raw(), 0)) }
    }

    /// The names of all global functions, sorted.
    pub fn global_names() -> Result<Vec<String>> {
        let lister: Self = builtin("ffi.FunctionListGlobalNamesFunctor", ())?;
        let name = |at: i64| Ok(String::from_utf8_lossy(&lister.call::<Bytes>((at,))?.0).into());
        let mut names = (0..lister.call((-1,))?).map(name).collect::<Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    /// A global function's metadata, as JSON. Its signature is under `type_schema`, if it has one.
    pub fn global_metadata(name: &str) -> Result<String> {
        builtin("ffi.GetGlobalFuncMetadata", (name,))
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Value::from_handle(self.0.0.clone()).fmt(out)
    }
}

/// Calls one of the runtime's globals, which must be one that is safe with these arguments.
pub(crate) fn builtin<R: FromValue>(name: &str, args: impl Args) -> Result<R> {
    // SAFETY: this crate names only such globals, and `register` cannot replace them.
    unsafe { Function::global(name) }?.call(args)
}

/// Has `call` fill in a result, and converts that while the arguments, which it may point into,
/// are still there.
///
/// # Safety
/// On success `call` leaves the result alone, or makes it a valid value that the caller owns.
#[inline(always)]
pub(crate) unsafe fn returned<R: FromValue>(
    args: &[ValueView],
    call: impl FnOnce(*const TVMFFIAny, i32, *mut TVMFFIAny) -> Result<()>,
) -> Result<R> {
    let count = i32::try_from(args.len()).map_err(|_| Error::value("too many arguments"))?;
    let mut result = Value::NONE;
    call(args.as_ptr().cast(), count, (&raw mut result).cast())?;
    result.get().map_err(|error| error.about(format_args!("the result")))
}

unsafe extern "C" fn call_boxed<F: Fn(&[ValueView]) -> Result<Value>>(
    context: *mut c_void,
    args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    // SAFETY: the runtime passes the box that `variadic` gave it, and the caller's arguments.
    unlocked(|| unsafe { answer(args, count, result, &*context.cast::<F>()) })
}

/// # Safety
/// `context` is a `Box<T>`, which is not used again.
pub(crate) unsafe extern "C" fn drop_boxed<T>(context: *mut c_void) {
    // SAFETY: `context` is a box that is not used again, as this function requires.
    drop_quietly(unsafe { Box::from_raw(context.cast::<T>()) });
}
