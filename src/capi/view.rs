//! Checked views of tensors.

use super::arg::{Handle, In, Out, return_handle};
use crate::abi::*;
use std::ffi::c_int;

/// Gives the positions `start`, `start + step` and so on of one axis, up to but excluding `stop`.
/// With a negative step they count down, and a `stop` of -1 includes position 0. A negative axis
/// counts from the last; positions never do, and a slice that leaves the axis is an `IndexError`.
///
/// Like every view, it copies nothing and works on any device. It keeps the tensor's memory alive,
/// and has its read-only flag and its stream order. Its offset is in `data`, and `byte_offset` is 0,
/// except where `data` is a handle (OpenCL, Vulkan, Metal and WebGPU). A view of packed elements
/// must start on a whole byte.
///
/// # Safety
/// `tensor` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonTensorSlice(
    tensor: Handle<'_>,
    axis: i64,
    start: i64,
    stop: i64,
    step: i64,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    let slice = TenonSlice { axis, start, stop, step };
    return_handle(out, || tensor.object::<DLTensor>("tensor")?.slice(slice))
}

/// Gives a view of one position of an axis, without that axis; otherwise as `TenonTensorSlice`.
///
/// # Safety
/// `tensor` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonTensorSelect(
    tensor: Handle<'_>,
    axis: i64,
    index: i64,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || tensor.object::<DLTensor>("tensor")?.select(axis, index))
}

/// Gives a view whose axis `n` is the tensor's axis `axes[n]`. Each axis is named once.
///
/// # Safety
/// `tensor` is an object, `axes` has `count` values, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonTensorPermute(
    tensor: Handle<'_>,
    axes: In<'_, i64>,
    count: i32,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        // SAFETY: `axes` has `count` values, as this function requires.
        let axes = unsafe { axes.per_axis(count, "axes") }?;
        tensor.object::<DLTensor>("tensor")?.permute(axes)
    })
}

/// Gives a view with the same elements in the same order, and another shape. One extent may be -1,
/// for whatever is left. It never copies: if no strides give that shape, it is a `ValueError`.
///
/// # Safety
/// `tensor` is an object, `shape` has `ndim` values, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonTensorReshape(
    tensor: Handle<'_>,
    shape: In<'_, i64>,
    ndim: i32,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        // SAFETY: `shape` has `ndim` values, as this function requires.
        let shape = unsafe { shape.per_axis(ndim, "shape") }?;
        tensor.object::<DLTensor>("tensor")?.reshape(shape)
    })
}
