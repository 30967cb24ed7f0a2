//! Raw declarations of the C functions in `libtvm_ffi.so`, with the types that they use.
//!
//! The headers in `include/tenon` state each function's contract. The `tenon-ffi` crate is the safe
//! interface.

#[rustfmt::skip]
mod functions;

pub use functions::*;
pub use tenon_abi::*;
