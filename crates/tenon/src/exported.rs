//! What `#[tenon::export]` expands to. None of it is public interface.

pub use crate::callee::answer;
use crate::{Callable, Result, Value};

/// Defines a function's C symbol, and those that give its metadata, its doc and its signature.
#[doc(hidden)]
#[macro_export]
macro_rules! __export_symbols {
    ($function:ident, $name:literal, $parameters:expr $(, doc: $doc:expr)? $(; signature: $signature:expr)?) => {
        $crate::__export_symbols!(@ "__tvm_ffi_", $name, |args| {
            $crate::Callable::invoke(&$function, args, $parameters)
        });
        $crate::__export_symbols!(@ "__tvm_ffi__metadata_", $name, |_| {
            $crate::__exported::metadata(&$function)
        });
        $($crate::__export_symbols!(@ "__tvm_ffi__doc_", $name, |_| $crate::__exported::doc($doc));)?
        $($crate::__export_symbols!(@ "__tvm_ffi__signature_", $name, |_| {
            $crate::Value::new($signature)
        });)?
    };
    (@ $prefix:literal, $name:literal, $body:expr) => {
        const _: () = {
            #[unsafe(export_name = concat!($prefix, $name))]
            unsafe extern "C" fn __tenon_entry(
                _: *mut ::std::ffi::c_void,
                args: *const $crate::sys::TVMFFIAny,
                count: i32,
                result: *mut $crate::sys::TVMFFIAny,
            ) -> ::std::ffi::c_int {
                // SAFETY: by the calling convention the values are valid, and the host leaves the
                // tensors that it passes to the callee until the call returns.
                unsafe { $crate::__exported::answer(args, count, result, $body) }
            }
        };
    };
}

/// The JSON of a function's metadata, which holds its schema as a string.
pub fn metadata<Signature>(function: &impl Callable<Signature>) -> Result<Value> {
    let schema = function.schema().replace('\\', r"\\").replace('"', r#"\""#);
    Value::new(format!(r#"{{"type_schema":"{schema}"}}"#))
}

/// A doc comment, without the space that follows each `///`.
pub fn doc(comment: &str) -> Result<Value> {
    let lines: Vec<_> =
        comment.lines().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    Value::new(lines.join("\n"))
}
