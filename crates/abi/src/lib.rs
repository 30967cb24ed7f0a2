//! The layouts and numbers that Tenon shares with its callers; the C headers are made from them.
#![forbid(unsafe_code)]
// Names are spelled as in C.
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]
#![allow(clippy::enum_variant_names)]

mod any;
mod cells;
mod device;
mod dlpack;
mod object;
mod reflection;
mod slice;

pub use any::*;
pub use cells::*;
pub use device::*;
pub use dlpack::*;
pub use object::*;
pub use reflection::*;
pub use slice::*;

/// The major number of the TVM FFI release whose ABI this is.
pub const TVM_FFI_VERSION_MAJOR: u32 = 0;
/// Its minor number.
pub const TVM_FFI_VERSION_MINOR: u32 = 1;
/// Its patch number.
pub const TVM_FFI_VERSION_PATCH: u32 = 16;

/// A TVM FFI release.
#[repr(C)]
pub struct TVMFFIVersion {
    /// The first of its three numbers.
    pub major: u32,
    /// The second.
    pub minor: u32,
    /// The third.
    pub patch: u32,
}
