//! A part of one axis of a tensor.

/// The positions `start`, `start + step` and so on of one axis, up to but excluding `stop`, by the
/// rules of `TenonTensorSlice`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TenonSlice {
    pub axis: i64,
    pub start: i64,
    pub stop: i64,
    pub step: i64,
}
