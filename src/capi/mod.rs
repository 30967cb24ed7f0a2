//! The exported C functions. Each checks its pointers, calls the runtime and writes its results.
//!
//! Unless one says otherwise: it returns 0, or -1 with an error raised on this thread and its
//! outputs untouched; it borrows its inputs for the call; an output handle or value is the caller's
//! to release; a NULL where none is allowed is a `ValueError`; and any thread may call it.

pub(crate) mod arg;
mod compile;
mod container;
pub(crate) mod context;
mod device;
mod env;
mod error;
mod function;
mod module;
mod object;
mod observe;
mod reflect;
mod signature;
mod tensor;
mod types;
mod value;
mod view;
mod weights;
