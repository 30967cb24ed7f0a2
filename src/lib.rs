//! Tenon: call a compiled kernel from any language, on any device, over TVM FFI's C ABI.
//!
//! The modules form a ladder, listed here from the bottom: each uses only those before it.

mod abi;
