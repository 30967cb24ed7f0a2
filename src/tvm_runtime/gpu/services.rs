//! The helpers that a GPU library's host code calls by name. A global of the same name wins.
#![forbid(unsafe_code)]

use super::tensor_map;
use crate::abi::{DLDevice, device_type};
use crate::device::{self, Device};
use crate::error::{Error, Result};
use crate::function::{Function, registry};
use crate::value::{Any, AnyView};
use std::cell::Cell;
use std::ffi::c_void;

const SET_DEVICE: &[u8] = b"__tvm_set_device";

thread_local! {
    /// Where host code has sent this thread's next kernels. The thread's own device is left alone.
    static CHOSEN: Cell<Option<DLDevice>> = const { Cell::new(None) };
}

pub(super) fn find(name: &[u8]) -> Option<Function> {
    let default = match name {
        SET_DEVICE => return Some(Function::packed(set_device)),
        b"__tvm_tensormap_create_tiled" => tensor_map::function(tensor_map::tilelang_tiled),
        b"__tvm_tensormap_create_im2col" => tensor_map::function(tensor_map::tilelang_im2col),
        b"runtime.cuTensorMapEncodeTiled" => tensor_map::function(tensor_map::tvm_tiled),
        b"tl.cuda.current_device" => Function::packed(current_device),
        b"tl.cuda.get_host_mapped_pointer" => Function::packed(mapped_pointer),
        // These are hints for the L2 cache, which change no result. Following them would change
        // limits that the whole process shares.
        b"__tvm_cuda_stream_set_access_policy_window"
        | b"__tvm_cuda_stream_reset_access_policy_window" => Function::packed(|_| Ok(Any::NONE)),
        _ => return None,
    };
    let name = name.to_vec();
    // Host code keeps what it has found, so each call looks again for a runtime's own.
    Some(Function::packed(move |args| match registry::get(&name) {
        Some(global) => global.call(args),
        None => default.call_unwatched(args),
    }))
}

pub(crate) fn choose_device(device: DLDevice) {
    CHOSEN.set(Some(device));
}

#[inline]
pub(crate) fn chosen_device(device_type: i32) -> Result<i32> {
    match CHOSEN.get() {
        Some(chosen) if chosen.device_type == device_type => Ok(chosen.device_id),
        _ => device::current(device_type),
    }
}

pub(super) fn chosen_cuda_device() -> Result<&'static Device> {
    let device_type = device_type::CUDA;
    Device::get(DLDevice { device_type, device_id: chosen_device(device_type)? })
}

fn set_device(args: &[AnyView<'_>]) -> Result<Any> {
    let number = |at: usize| i32::try_from(args.get(at)?.as_int()?).ok();
    let (2, Some(device_type), Some(device_id)) = (args.len(), number(0), number(1)) else {
        return Err(Error::wrong_type("__tvm_set_device takes a device's type and its id"));
    };
    let device = DLDevice { device_type, device_id };
    choose_device(device);
    match registry::get(SET_DEVICE) {
        Some(own) if !runtime_lacks(device.device_type) => own.call(args),
        _ => Ok(Any::NONE),
    }
}

/// Whether TVM's runtime is loaded without its part for this GPU, which is a library of its own.
fn runtime_lacks(device_type: i32) -> bool {
    let part = match device_type {
        device_type::CUDA => b"device_api.cuda",
        device_type::ROCM => b"device_api.rocm",
        _ => return false,
    };
    registry::get(part).is_none() && registry::get(b"device_api.cpu").is_some()
}

fn current_device(_: &[AnyView<'_>]) -> Result<Any> {
    let device_type = device_type::CUDA;
    let device = DLDevice { device_type, device_id: device::current(device_type)? };
    choose_device(device);
    Ok(device.device_id.into())
}

/// With unified addressing, a GPU reaches pinned memory at the host's own address.
fn mapped_pointer(args: &[AnyView<'_>]) -> Result<Any> {
    let [pointer] = args else { return Err(Error::wrong_type("expected one pointer")) };
    let pointer = pointer.cast::<*mut c_void>()?;
    if !pointer.is_null() && !chosen_cuda_device()?.is_pinned(pointer.addr())? {
        return Err(Error::value("a host-mapped tensor must be in pinned memory"));
    }
    Ok(pointer.into())
}
