//! Calls compiled kernels on any device, and writes them, over TVM FFI's C ABI.
//!
//! ```no_run
//! // SAFETY: scale.so checks its arguments, and writes only its first.
//! let module = unsafe { tenon::Module::load("./scale.so") }?;
//! let mut x = [1.0f32, 2.0, 3.0];
//! module.function("scale")?.call::<()>((&mut x, 2.0))?;
//! assert_eq!(x, [2.0, 4.0, 6.0]);
//! # Ok::<(), tenon::Error>(())
//! ```
//!
//! Only trusting native code is `unsafe`: a library, a global function, a GPU image, or a pointer.
//!
//! # Types
//!
//! | Rust | The ABI | Argument | Result | Parameter |
//! | --- | --- | --- | --- | --- |
//! | Integers, floats, `bool`, [`DataType`], [`Device`], `*mut c_void` | The same | yes | yes | yes |
//! | `()`, `Option<T>` | None | yes | yes | yes |
//! | `String`, [`Bytes`] | String, Bytes | yes | yes | yes |
//! | `&Path` | String | yes | | |
//! | `&str`, `Bytes<&[u8]>` | String, Bytes | yes | | yes |
//! | `Vec<T>`, tuples of 2 to 4; `HashMap`, `BTreeMap` | Array; Map | yes | yes | yes |
//! | [`Tensor`], [`Function`], [`Module`], [`Array`], [`List`], [`Map`], [`Dict`], [`Object`], [`Value`] | That object | yes, or by `&` | yes | yes |
//! | [`TensorView`], `&`[`ValueView`] | Any tensor; anything | yes | | yes |
//! | `&[T]`, `&mut [T]`, [`TensorRef`], [`TensorMut`] | `DLTensor*` | yes | | of an [`export`] |
//!
//! # Features
//!
//! `bundled`, the default, builds the runtime and embeds it in the program. Without it the crate
//! uses a `libtvm_ffi.so` that is already loaded, beside the program, in its `../lib`, or on the
//! loader's path. One that is already loaded always wins.
#![deny(missing_docs)]

#[doc(hidden)]
#[path = "exported.rs"]
#[allow(missing_docs)]
pub mod __exported;
mod args;
mod builtin;
mod callee;
mod container;
mod convert;
mod device;
mod dtype;
pub mod env;
mod error;
mod function;
mod handle;
mod lent_text;
mod module;
mod object;
mod observe;
mod runtime;
mod signature;
mod tensor;
mod text;
mod types;
mod value;
pub mod weights;

pub use args::{Arg, Args};
pub use callee::{Callable, Param};
pub use container::{Array, Dict, List, Map};
pub use convert::{Bytes, FromValue, IntoValue};
pub use device::{Device, Event, Graph, Image, Kernel, Launch, Memory, Stream, TritonKernel};
pub use dtype::{DataType, Element};
pub use error::{Error, Result};
pub use function::Function;
pub use module::Module;
pub use object::Object;
pub use observe::{Observe, Region};
pub use runtime::runtime_path;
pub use tensor::{Tensor, TensorMut, TensorRef, TensorView};
pub use types::{Field, Method, Type};
pub use value::{Value, ValueView};

/// The C ABI's types. This crate links nothing, so a program that calls the functions declared
/// here links `libtvm_ffi.so` itself.
pub use tenon_sys as sys;

/// Exports a function from a kernel library, with its signature and its doc comment.
///
/// The library is a `cdylib` that depends on this crate with `default-features = false`. It runs on
/// Tenon and on Apache TVM FFI. The parameters' types check the arguments, and a panic reaches the
/// caller as a `RuntimeError`.
///
/// A slice takes a contiguous tensor in host memory, of any shape. A mutable one refuses a tensor
/// that is read-only, or that overlaps any other among the arguments and their containers. A shared
/// one refuses to overlap a tensor object that the function could write, such as a [`Tensor`].
///
/// Only the arguments can be checked. The caller must see to it that nothing else reaches a slice's
/// memory during the call, such as another thread, or a tensor that the library has kept.
///
/// The attribute may give a signature, which Tenon then enforces; see [`Function::declare`].
///
/// ```
/// /// Multiplies each element of x by the factor.
/// #[tenon::export("cpu: inout x: float32[...], factor: float")]
/// fn scale(x: &mut [f32], factor: f32) {
///     x.iter_mut().for_each(|element| *element *= factor);
/// }
/// ```
///
/// It cannot keep what it is lent:
///
/// ```compile_fail
/// #[tenon::export]
/// fn keep(x: &'static [f32]) {
///     std::thread::spawn(move || x.len());
/// }
/// ```
pub use tenon_macros::export;
