//! The globals that make views of tensors.

use super::def;
use super::device::Ints;
use crate::abi::TenonSlice;
use crate::tensor::TensorObj;

pub(super) fn register() {
    def("tenon.TensorSlice", |tensor: &TensorObj, axis: i64, start: i64, stop: i64, step: i64| {
        tensor.slice(TenonSlice { axis, start, stop, step })
    });
    def("tenon.TensorSelect", |tensor: &TensorObj, axis: i64, index: i64| {
        tensor.select(axis, index)
    });
    def("tenon.TensorPermute", |tensor: &TensorObj, axes: Ints| tensor.permute(&axes.0));
    def("tenon.TensorReshape", |tensor: &TensorObj, shape: Ints| tensor.reshape(&shape.0));
}
