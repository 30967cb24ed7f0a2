//! Finding and describing devices, and their memory.

mod event;
mod graph;
mod kernel;
mod native;
mod stream;

use super::arg::{In, Out, return_handle, return_plain, return_value};
use crate::abi::*;
use crate::device::{self, Device};
use crate::error::{Result, guard};
use crate::value::Any;
use std::ffi::c_int;

fn find(device_type: i32, device_id: i32) -> Result<&'static Device> {
    Device::get(DLDevice { device_type, device_id })
}

/// Gives the device that `TENON_DEVICE` names (`cpu`, `cuda:1`, `rocm`), or an error if that one is
/// unusable. If it is not set: the first device of HIP, or else of CUDA or Ascend, or else the CPU.
///
/// `TENON_CUDA_LIBRARY`, `TENON_HIP_LIBRARY` and `TENON_ASCEND_LIBRARY` name the only driver file
/// to try.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonDeviceDefault(out: Out<'_, DLDevice>) -> c_int {
    return_plain(out, device::default_device)
}

/// Counts the devices of a `DLDeviceType`. It is 0, and no error, where the driver is absent or
/// unusable; `TenonDeviceReport` says why.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonDeviceCount(device_type: i32, out: Out<'_, i32>) -> c_int {
    return_plain(out, || device::count(device_type))
}

/// Gives a string for people: each back end with its file, version and devices, or why it is
/// unusable. It starts every driver that it finds.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonDeviceReport(out: Out<'_, TVMFFIAny>) -> c_int {
    return_value(out, || Any::str(device::report()))
}

/// Gives the id of this thread's current device of a type, as the driver and frameworks see it.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonDeviceGetCurrent(device_type: i32, out: Out<'_, i32>) -> c_int {
    return_plain(out, || device::current(device_type))
}

/// Makes a device this thread's current one of its type. Only kernels that are called plainly need
/// this: each of Tenon's functions switches to its own device, and back.
#[unsafe(no_mangle)]
pub extern "C" fn TenonDeviceSetCurrent(device_type: i32, device_id: i32) -> c_int {
    guard(|| find(device_type, device_id)?.set_current())
}

/// Gives a Map that has the same keys on every back end. `name`, `architecture` and `pci_bus_id`
/// (such as `0000:1a:00.0`, or empty) are strings. The
/// rest are ints, and 0 where a device has no such thing: `total_memory`, `multiprocessors`,
/// `warp_size`, `capability_major`, `capability_minor`, `max_threads_per_block`,
/// `max_threads_per_multiprocessor`, `max_block_x`, `max_grid_x` (and `_y`, `_z`),
/// `shared_memory_per_block`, `shared_memory_per_block_opt_in`, `shared_memory_per_multiprocessor`,
/// `clock_khz`, `memory_clock_khz` and `l2_cache_bytes`.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonDeviceProperties(
    device_type: i32,
    device_id: i32,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || find(device_type, device_id)?.properties())
}

/// Waits for all work on a device, and gives the memory of dropped tensors back to the driver. Such
/// a wait breaks any capture: it is refused during those that Tenon can see.
#[unsafe(no_mangle)]
pub extern "C" fn TenonDeviceReleaseCache(device_type: i32, device_id: i32) -> c_int {
    guard(|| find(device_type, device_id)?.release_cache())
}

/// Gives a Map of sizes in bytes. `total` and `free` are the driver's. `used` is what Tenon's
/// tensors and graphs take on the device, `cached` what it keeps for later ones, and `cache_limit` is
/// described at `TenonDeviceSetCacheLimit`. The last three are 0 on the CPU, whose memory is not
/// cached.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonDeviceMemoryInfo(
    device_type: i32,
    device_id: i32,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || find(device_type, device_id)?.memory_info())
}

/// Sets how many bytes of dropped tensors may be waiting before Tenon waits for the whole device to
/// reuse them, and how many idle bytes it keeps. Until this is called it is 256 MiB, and idle
/// stream-ordered memory is kept on top of that. A negative size is a `ValueError`.
#[unsafe(no_mangle)]
pub extern "C" fn TenonDeviceSetCacheLimit(device_type: i32, device_id: i32, bytes: i64) -> c_int {
    guard(|| find(device_type, device_id)?.set_cache_limit(bytes))
}

/// Lets a device's kernels use the memory of device `peer_id`, and its copies reach that memory
/// without passing through the host. Gives 1, or 0 if the hardware cannot. It holds in one
/// direction, for the whole process, and may be repeated.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonDeviceEnablePeerAccess(
    device_type: i32,
    device_id: i32,
    peer_id: i32,
    out: Out<'_, i32>,
) -> c_int {
    return_plain(out, || find(device_type, device_id)?.enable_peer_access(peer_id).map(i32::from))
}

/// As `TenonTensorEmpty`, in host memory that the prototype's device can reach directly. The tensor
/// is on `kDLCUDAHost`, `kDLROCMHost` or `kDLCPU`. Copies of it do not block, and can be captured.
///
/// # Safety
/// `prototype` and its shape are readable, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonTensorEmptyPinned(
    prototype: In<'_, DLTensor>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || device::empty_pinned(prototype.layout("prototype")?))
}
