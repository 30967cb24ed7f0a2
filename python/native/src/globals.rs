//! The library's global functions that the extension calls itself, with the interpreter lock held.

use crate::any::{Any, View, byte_array};
use crate::error::{self, check, new_value};
use crate::interpreter::Result;
use once_cell::race::OnceBox;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use std::ptr::null_mut;
use tenon_sys::*;

/// A built-in function that checks its arguments. It is looked up once.
pub struct Global {
    name: &'static str,
    function: OnceBox<Any>,
}

macro_rules! globals {
    ($($constant:ident = $name:literal;)*) => {
        $(pub static $constant: Global = Global { name: $name, function: OnceBox::new() };)*
    };
}

globals! {
    ARRAY = "ffi.Array";
    ARRAY_SIZE = "ffi.ArraySize";
    ARRAY_ITEM = "ffi.ArrayGetItem";
    LIST_SIZE = "ffi.ListSize";
    LIST_ITEM = "ffi.ListGetItem";
    MAP = "ffi.Map";
    MAP_SIZE = "ffi.MapSize";
    MAP_CURSOR = "ffi.MapForwardIterFunctor";
    DICT_SIZE = "ffi.DictSize";
    DICT_CURSOR = "ffi.DictForwardIterFunctor";
    FIRST_GPU = "ffi.ContainerFindFirstNonCPUDevice";
    STREAM_WAIT_NATIVE = "tenon.StreamWaitNative";
}

/// `None` if the library has no such function.
pub fn find(py: Python<'_>, name: &str) -> Result<Option<Any>> {
    let mut handle = null_mut();
    // SAFETY: the name outlives the call, which writes NULL or a new reference.
    unsafe {
        check(py, TVMFFIFunctionGetGlobal(&byte_array(name.as_bytes()), &mut handle))?;
        if handle.is_null() { Ok(None) } else { Ok(Some(Any::from_object(handle))) }
    }
}

pub fn call(py: Python<'_>, function: &Any, args: &[View<'_>]) -> Result<Any> {
    let function = function.view().handle();
    let count = i32::try_from(args.len()).map_err(error::no_memory)?;
    let args = args.as_ptr().cast_mut().cast();
    // SAFETY: the function is NULL or an object, the arguments are alive, and a result is owned.
    unsafe { new_value(py, |out| TVMFFIFunctionCall(function, args, count, out)) }
}

impl Global {
    pub fn call(&self, py: Python<'_>, args: &[View<'_>]) -> Result<Any> {
        let function = self.function.get_or_try_init(|| self.look_up(py))?;
        call(py, function, args)
    }

    #[cold]
    fn look_up(&self, py: Python<'_>) -> Result<Box<Any>> {
        let missing = || PyRuntimeError::new_err(format!("the library has no {}", self.name));
        let function = find(py, self.name)?.ok_or_else(missing)?;
        Ok(Box::new(function))
    }
}
