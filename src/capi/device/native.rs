//! The drivers' own handles, for what Tenon has no function of its own.

use crate::capi::arg::{Handle, Out, return_plain};
use crate::device::{Event, Graph, Image, Kernel};
use std::ffi::{c_int, c_void};

/// Gives the `CUevent`, `hipEvent_t` or `aclrtEvent` of an event's latest record outside a capture,
/// to wait for or query. It lasts until the event is released, or is recorded on a stream of
/// another context. On the CPU it is only a token.
///
/// # Safety
/// `event` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonEventGetNative(
    event: Handle<'_>,
    out: Out<'_, *mut c_void>,
) -> c_int {
    return_plain(out, || Ok(event.object::<Event>("event")?.native() as _))
}

/// Gives the `CUgraphExec`, `hipGraphExec_t` or `aclmdlRI`, which lives as long as the graph. It is
/// NULL on the CPU. Tenon does not see a launch through the driver: order it, and keep the graph
/// until it is done.
///
/// # Safety
/// `graph` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonGraphGetNative(
    graph: Handle<'_>,
    out: Out<'_, *mut c_void>,
) -> c_int {
    return_plain(out, || Ok(graph.object::<Graph>("graph")?.native() as _))
}

/// Gives the `CUmodule`, `hipModule_t` or `aclrtBinHandle`, which lives as long as the image.
///
/// # Safety
/// `image` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonImageGetNative(
    image: Handle<'_>,
    out: Out<'_, *mut c_void>,
) -> c_int {
    return_plain(out, || Ok(image.object::<Image>("image")?.native() as _))
}

/// Gives the `CUfunction`, `hipFunction_t` or `aclrtFuncHandle`, which lives as long as the kernel.
///
/// # Safety
/// `kernel` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonKernelGetNative(
    kernel: Handle<'_>,
    out: Out<'_, *mut c_void>,
) -> c_int {
    return_plain(out, || Ok(kernel.object::<Kernel>("kernel")?.native() as _))
}
