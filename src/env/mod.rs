//! What a host sets up for the kernels that it calls.

pub(crate) mod allocators;
pub(crate) mod init_once;
pub(crate) mod signals;
pub(crate) mod stream;
