//! Streams, and the copies and calls that they run.

use super::find;
use crate::abi::*;
use crate::capi::arg::{self, Handle, In, Out, return_handle, return_plain};
use crate::device::{self, Stream};
use crate::error::guard;
use crate::function::arguments;
use crate::object::Owner;
use std::ffi::{c_int, c_void};

/// Creates a stream, which has no order with any other, the default stream included.
///
/// Work on a stream may not be done when its function returns: read results after
/// `TenonStreamSynchronize`. A tensor object that a stream is given lives until that work is done.
/// Releasing the stream waits for it. The CPU's streams run their work at once.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamCreate(
    device_type: i32,
    device_id: i32,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || Stream::create(find(device_type, device_id)?))
}

/// As `TenonStreamCreate`. A lower `priority` is more urgent, and 0 is the default. One that the
/// device lacks becomes the nearest that it has.
///
/// # Safety
/// `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamCreateWithPriority(
    device_type: i32,
    device_id: i32,
    priority: i32,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || Stream::create_with_priority(find(device_type, device_id)?, priority))
}

/// Makes a stream object of a framework's stream, which Tenon never destroys. NULL and 1 are the
/// device's legacy default stream. The per-thread stream, 2, and another device's are a
/// `ValueError`. A green context's stream works, under that context.
///
/// On a GPU, objects for one native stream share their work and their capture. Releasing the last
/// does not wait, unless unfinished work may write a tensor that the host can read; tensors still
/// live until their work is done. `release(owner)` runs once, after the last reference is gone, and
/// never if this fails.
///
/// # Safety
/// `native` lives until then. Any thread may call `release`, which may be NULL. `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamWrap(
    device_type: i32,
    device_id: i32,
    native: TVMFFIStreamHandle,
    owner: *mut c_void,
    release: Option<unsafe extern "C" fn(owner: *mut c_void)>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        let device = find(device_type, device_id)?;
        // SAFETY: `native` lives until `release`, which any thread may call.
        unsafe { Stream::wrap(device, native, || Owner::new(owner, release)) }
    })
}

/// Gives a stream's device.
///
/// # Safety
/// `stream` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamGetDevice(stream: Handle<'_>, out: Out<'_, DLDevice>) -> c_int {
    return_plain(out, || Ok(stream.object::<Stream>("stream")?.device_id()))
}

/// Gives the `CUstream` or `hipStream_t`, which lives as long as the stream object. On the CPU it
/// is only a token.
///
/// # Safety
/// `stream` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamGetNative(
    stream: Handle<'_>,
    out: Out<'_, TVMFFIStreamHandle>,
) -> c_int {
    return_plain(out, || Ok(stream.object::<Stream>("stream")?.native()))
}

/// Waits for all work on a stream, and lets go of what that work kept alive. Refused, with no harm,
/// while the stream is in a capture.
///
/// # Safety
/// `stream` is an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamSynchronize(stream: Handle<'_>) -> c_int {
    guard(|| stream.object::<Stream>("stream")?.synchronize())
}

/// Gives 1 if all work on a stream is done, and otherwise 0, without waiting.
///
/// # Safety
/// `stream` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamIsIdle(stream: Handle<'_>, out: Out<'_, i32>) -> c_int {
    return_plain(out, || stream.object::<Stream>("stream")?.is_idle().map(i32::from))
}

/// As `TenonTensorEmpty`, in the stream's order: the memory is ready for this stream's later work,
/// and is reused after that work with no wait for the device. On any of Tenon's streams, a use of
/// the tensor or of a view comes after its last write, and a write after the reads too. A DLPack
/// export puts the memory under `TenonTensorEmpty`'s rule, unless it is of `TenonStreamClaim`'s
/// result. In a capture the memory is the graph's, and is reused within it once it is dropped.
///
/// A prototype on another device is a `ValueError`. Refused during the host's own capture.
///
/// # Safety
/// `stream` is an object, `prototype` and its shape are readable, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamEmpty(
    stream: Handle<'_>,
    prototype: In<'_, DLTensor>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || stream.object::<Stream>("stream")?.empty(prototype.layout("prototype")?))
}

/// Hands a tensor to code that will use it on `stream`, such as a DLPack consumer. The stream is
/// ordered after the work that Tenon's streams have on that tensor, through a view or a graph too,
/// unless it is in a capture.
///
/// Gives the tensor to export. For `TenonStreamEmpty`'s memory that is a view, which keeps `stream`
/// alive and may be used only there; the memory is then reused in that stream's order.
///
/// # Safety
/// Each handle is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamClaim(
    stream: Handle<'_>,
    tensor: Handle<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || stream.object::<Stream>("stream")?.claim(tensor.object("tensor")?))
}

/// Copies between tensors of equal shape and dtype, with any strides and on any two devices. A
/// mismatch, an overlap or a read-only target is a `ValueError`, with nothing written.
///
/// What the driver cannot express in few calls, such as negative strides or CUDA to HIP, bounces
/// through the host and blocks. In a GPU's capture that is a `ValueError`, as pageable memory is.
///
/// # Safety
/// Each handle is an object.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamCopy(
    stream: Handle<'_>,
    from: Handle<'_>,
    to: Handle<'_>,
) -> c_int {
    guard(|| {
        let stream = stream.object::<Stream>("stream")?;
        stream.copy(from.object("from")?, to.object("to")?)
    })
}

/// Queues a copy of a tensor to a new compact one from `TenonStreamEmpty`. A source in pageable
/// host memory may be changed as soon as this returns.
///
/// # Safety
/// Each handle is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamUpload(
    stream: Handle<'_>,
    tensor: Handle<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || stream.object::<Stream>("stream")?.upload(tensor.object("tensor")?))
}

/// Copies a tensor to a new compact one on the CPU, after its last write on any of Tenon's streams,
/// and waits. Refused during a capture.
///
/// # Safety
/// Each handle is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamDownload(
    stream: Handle<'_>,
    tensor: Handle<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || stream.object::<Stream>("stream")?.download(tensor.object("tensor")?))
}

/// Gives every element of a tensor, of any strides, the bytes at `value`. A `size` other than one
/// element's is a `ValueError`, as is a tensor that is read-only or that overlaps itself.
///
/// # Safety
/// Each handle is an object, and `value` has `size` readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamFill(
    stream: Handle<'_>,
    tensor: Handle<'_>,
    value: *const c_void,
    size: usize,
) -> c_int {
    guard(|| {
        // SAFETY: `value` has `size` readable bytes.
        let element =
            unsafe { arg::bytes(&TVMFFIByteArray { data: value.cast(), size }, "value") }?;
        stream.object::<Stream>("stream")?.fill(tensor.object("tensor")?, element)
    })
}

/// Calls a function with the stream's device current and the stream as the environment's, and
/// restores both, after a failure too. The stream keeps the tensor objects among the arguments,
/// those in containers too; it cannot keep what a bare `DLTensor*` describes. A `DLTensor*` with
/// NULL strides reaches the function with compact ones.
///
/// # Safety
/// Each handle is an object, `args` holds `count` values, and `result` is writable. The memory of a
/// bare `DLTensor*` lasts until the work is done, and in a capture for every launch of the graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamCall(
    stream: Handle<'_>,
    function: Handle<'_>,
    args: *const TVMFFIAny,
    count: i32,
    result: Out<'_, TVMFFIAny>,
) -> c_int {
    result.fill("result", || {
        let stream = stream.object::<Stream>("stream")?;
        let function = function.object("function")?;
        // SAFETY: `args` holds `count` values, which stay valid for as long as a graph needs them.
        let value = unsafe { stream.call(function, arguments(args, count.into())?) }?;
        Ok(value.into_raw())
    })
}

/// As `TVMFFIFunctionCall`, unless an argument has stream-ordered memory. Then it is
/// `TenonStreamCall` on the environment's stream for that tensor's device.
///
/// # Safety
/// As for `TenonStreamCall`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonFunctionCallOrdered(
    function: Handle<'_>,
    args: *const TVMFFIAny,
    count: i32,
    result: Out<'_, TVMFFIAny>,
) -> c_int {
    result.fill("result", || {
        let function = function.object("function")?;
        // SAFETY: `args` holds `count` values, which stay valid for as long as a graph needs them.
        let value = unsafe { device::call_ordered(function, arguments(args, count.into())?) }?;
        Ok(value.into_raw())
    })
}

/// As `TenonStreamCall`, on host data, and it waits. `kDLCPU` tensors, and bytes as `uint8[n]`,
/// reach the function as compact tensors on the stream's device, and are copied back through their
/// strides. Identical views share one buffer. Pinned and managed tensors, that GPU's own, and
/// values that hold no tensor pass through. After a failure nothing is copied back.
///
/// `access` gives each argument a `TenonAccess`. NULL means read and write, or only read for bytes
/// and read-only tensors. What a declared function's signature says comes before either, except that
/// an output or scratch that is given as read and write is copied both ways.
///
/// These are a `ValueError` that names the argument: a write to bytes, or to a tensor that is
/// read-only or overlaps itself; another GPU's tensor; a container with a host tensor in it; any
/// staging during a capture; and a change to a view that overlaps another which is not declared as
/// only read.
///
/// # Safety
/// As for `TenonStreamCall`; `access` is NULL or has `count` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonStreamCallStaged(
    stream: Handle<'_>,
    function: Handle<'_>,
    args: *const TVMFFIAny,
    access: *const u8,
    count: i32,
    result: Out<'_, TVMFFIAny>,
) -> c_int {
    result.fill("result", || {
        let stream = stream.object::<Stream>("stream")?;
        let function = function.object("function")?;
        // SAFETY: `args` holds `count` values, as `TenonStreamCall` requires them, and `access` is
        // NULL or has a byte for each.
        let value = unsafe {
            let args = arguments(args, count.into())?;
            let access =
                (!access.is_null()).then(|| std::slice::from_raw_parts(access, args.len()));
            stream.call_staged(function, args, access)?
        };
        Ok(value.into_raw())
    })
}
