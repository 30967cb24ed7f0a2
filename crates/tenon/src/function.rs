//! Functions: calling anyone's, and making them of closures.

use crate::args::shared_slices_in;
use crate::builtin;
use crate::callee::{Callable, answer};
use crate::convert::object_conversions;
use crate::error::drop_quietly;
use crate::handle::{Handle, SharedHandle, create};
use crate::runtime::{check, output};
use crate::signature::WrittenParameters;
use crate::sys::{TVMFFIAny, TVMFFIFunctionCell, TVMFFIObjectHandle, index};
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
pub struct Function {
    handle: SharedHandle,
    pub(crate) written: WrittenParameters,
}

object_conversions!(Function, "ffi.Function", index::FUNCTION,
    wrap: |handle| Self::from_handle(SharedHandle::checked(handle)), handle: handle);

impl Function {
    /// # Panics
    /// If the object is of another type.
    pub(crate) fn from_handle(handle: SharedHandle) -> Self {
        assert_eq!(handle.type_index(), index::FUNCTION);
        Self { handle, written: WrittenParameters::unknown() }
    }

    #[inline]
    pub(crate) fn raw_handle(&self) -> TVMFFIObjectHandle {
        self.handle.raw()
    }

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
        const {
            assert!(!F::BORROWS, "a closure cannot take a slice: take a TensorView or a Tensor");
        }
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
        // SAFETY: both callbacks expect this box.
        let created = unsafe {
            create!(TVMFFIFunctionCreate(context, Some(call_boxed::<F>), Some(drop_boxed::<F>)))
        };
        if created.is_err() {
            // SAFETY: after a failure the box is still ours.
            unsafe { drop_boxed::<F>(context) };
        }
        created.map(Self::from_handle)
    }

    /// Calls it with a tuple of arguments, and converts the result to `R`; `()` discards it.
    ///
    /// Numbers, slices, borrowed objects and strings below 256 bytes are passed with no allocation.
    /// A `&` slice for a parameter that the signature declares as written is a `ValueError`.
    #[inline(always)]
    pub fn call<R: FromValue>(&self, args: impl Args) -> Result<R> {
        let shared_slices = shared_slices_in(&args);
        // SAFETY: the body of a Function starts with this cell.
        let entry = unsafe { (*self.handle.body::<TVMFFIFunctionCell>()).safe_call };
        let Some(entry) = entry else {
            return Err(Error::value("the function has no entry point"));
        };
        args.with(|args| {
            if self.written.may_include(shared_slices) {
                self.refuse_written_slices(shared_slices, args)?;
            }
            // SAFETY: this is the calling convention, and whoever made the function vouched for it.
            unsafe {
                call_and_convert(args, |args, count, result| {
                    Error::check(entry(self.handle.raw(), args, count, result))
                })
            }
        })
    }

    /// Its name, if it is a library's function, a global or a method.
    pub fn name(&self) -> Result<Option<String>> {
        builtin::FUNCTION_NAME.call((self,))
    }

    /// Looks up a global function. A missing one is a `KeyError`.
    ///
    /// # Safety
    /// As for [`Module::load`](crate::Module::load): the calls that are made of it must be ones
    /// that it can take. Some of the runtime's own globals load libraries, take addresses as
    /// integers, or keep a slice that they are lent.
    pub unsafe fn global(name: &str) -> Result<Self> {
        // SAFETY: the name is readable.
        let raw = unsafe { output!(TVMFFIFunctionGetGlobal(&byte_array(name.as_bytes()))) }?;
        // SAFETY: the output is NULL or a new reference to a Function.
        match unsafe { Handle::from_owned(raw) } {
            Ok(handle) => Ok(Self::from_handle(SharedHandle::checked(handle))),
            Err(_) => Err(Error::new("KeyError", format!("no global function is named {name}"))),
        }
    }

    /// Registers it as a global function. A name that is taken is a `RuntimeError`.
    pub fn register(&self, name: &str) -> Result<()> {
        let name = byte_array(name.as_bytes());
        let may_replace = 0;
        // SAFETY: the name is readable, and the handle is a Function.
        unsafe { check!(TVMFFIFunctionSetGlobal(&name, self.handle.raw(), may_replace)) }
    }

    /// The names of all global functions, sorted.
    pub fn global_names() -> Result<Vec<String>> {
        // This function gives the name at an index, or their number for -1.
        let name_at: Self = builtin::GLOBAL_NAMES.call(())?;
        let count: i64 = name_at.call((-1,))?;
        let mut names = Vec::new();
        for index in 0..count {
            let Bytes(name) = name_at.call((index,))?;
            names.push(String::from_utf8_lossy(&name).into_owned());
        }
        names.sort();
        Ok(names)
    }

    /// A global function's metadata, as JSON. Its signature is under `type_schema`, if it has one.
    pub fn global_metadata(name: &str) -> Result<String> {
        builtin::GLOBAL_METADATA.call((name,))
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        Value::from_handle(self.handle.clone()).fmt(out)
    }
}

/// The arguments as C takes them: an array and its length.
#[inline(always)]
pub(crate) fn raw_arguments(args: &[ValueView]) -> Result<(*const TVMFFIAny, i32)> {
    let count = i32::try_from(args.len()).map_err(|_| Error::value("too many arguments"))?;
    Ok((args.as_ptr().cast(), count))
}

/// Has `call` fill in a result, and converts that while the arguments, which it may point into,
/// are still there.
///
/// # Safety
/// On success `call` leaves the result alone, or makes it a valid value that the caller owns.
#[inline(always)]
pub(crate) unsafe fn call_and_convert<R: FromValue>(
    args: &[ValueView],
    call: impl FnOnce(*const TVMFFIAny, i32, *mut TVMFFIAny) -> Result<()>,
) -> Result<R> {
    let (values, count) = raw_arguments(args)?;
    let mut result = Value::NONE;
    call(values, count, (&raw mut result).cast())?;
    result.get().map_err(|error| error.about(format_args!("the result")))
}

/// # Safety
/// `context` is a live `Box<F>`, and the rest keeps to the calling convention.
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
