//! The C functions that the library in this process may lack: Tenon's own, and those of late
//! releases of TVM FFI. Linking to one would make the extension fail to import beside such a
//! library. Each function here forwards to the C function of its name, and has its contract.
#![allow(non_snake_case)]

use crate::error;
use once_cell::race::OnceBox;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use std::ffi::{CString, c_int, c_void};
use tenon_sys::{
    DLDevice, TVMFFIAny, TVMFFIByteArray, TVMFFIObjectHandle, TVMFFIStreamHandle, signatures,
};

/// Declares each function, with what it gives where the library lacks it.
macro_rules! optional {
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?) -> $result:ty = $missing:expr;)*) => {
        struct Functions {
            $($name: Option<signatures::$name>,)*
        }

        #[cold]
        fn look_up() -> Box<Functions> {
            Box::new(Functions {$(
                $name: {
                    let name = concat!(stringify!($name), "\0");
                    // SAFETY: the name is a C string, and a function of that name has that type.
                    unsafe {
                        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr().cast());
                        std::mem::transmute::<*mut c_void, Option<signatures::$name>>(address)
                    }
                },
            )*})
        }

        $(
            /// # Safety
            /// As for the C function.
            #[inline]
            pub unsafe fn $name($($argument: $type),*) -> $result {
                match functions().$name {
                    // SAFETY: the caller keeps the C function's contract.
                    Some(function) => unsafe { function($($argument),*) },
                    None => $missing,
                }
            }
        )*
    };
}

optional! {
    fn TenonStreamGetDevice(stream: TVMFFIObjectHandle, out: *mut DLDevice) -> c_int
        = refuse("a stream");
    fn TenonStreamGetNative(stream: TVMFFIObjectHandle, out: *mut TVMFFIStreamHandle) -> c_int
        = refuse("a stream");
    fn TenonStreamCall(
        stream: TVMFFIObjectHandle,
        function: TVMFFIObjectHandle,
        args: *const TVMFFIAny,
        count: i32,
        result: *mut TVMFFIAny,
    ) -> c_int = refuse("a stream");
    // The stock library has no stream-ordered memory.
    fn TenonFunctionCallOrdered(
        function: TVMFFIObjectHandle,
        args: *const TVMFFIAny,
        count: i32,
        result: *mut TVMFFIAny,
    ) -> c_int = {
        // SAFETY: the two functions have one contract.
        unsafe { tenon_sys::TVMFFIFunctionCall(function, args.cast_mut(), count, result) }
    };
    fn TenonStreamCallStaged(
        stream: TVMFFIObjectHandle,
        function: TVMFFIObjectHandle,
        args: *const TVMFFIAny,
        access: *const u8,
        count: i32,
        result: *mut TVMFFIAny,
    ) -> c_int = refuse("a stream");
    // The stock library's tensors have no flags.
    fn TenonTensorGetFlags(tensor: TVMFFIObjectHandle, out: *mut u64) -> c_int = 0;
    fn TVMFFIBigIntFromByteArray(words: *const TVMFFIByteArray, out: *mut TVMFFIAny) -> c_int
        = refuse("an integer of more than 64 bits");
    // A library that lacks this makes no big integer.
    fn TVMFFIBigIntGetContentByteArray(value: *const TVMFFIAny) -> TVMFFIByteArray
        = TVMFFIByteArray { data: std::ptr::null(), size: 0 };
}

#[inline]
fn functions() -> &'static Functions {
    static FUNCTIONS: OnceBox<Functions> = OnceBox::new();
    FUNCTIONS.get_or_init(look_up)
}

/// False if the process had loaded Apache TVM FFI's own library before the package.
#[pyfunction]
pub fn is_on_tenon() -> bool {
    functions().TenonStreamCall.is_some()
}

fn needs_tenon(what: &str) -> String {
    format!(
        "{what} needs Tenon's library, and this process had loaded Apache TVM FFI's own before \
         `import tenon`. Run `tenon enable` once for this environment, start the program with \
         `tenon run`, or import tenon first."
    )
}

#[pyfunction]
pub fn require_tenon(what: &str) -> PyResult<()> {
    if is_on_tenon() { Ok(()) } else { Err(PyRuntimeError::new_err(needs_tenon(what))) }
}

#[cold]
fn refuse(what: &str) -> c_int {
    error::fail(&CString::new(needs_tenon(what)).unwrap_or_default())
}
