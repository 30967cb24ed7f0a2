//! A part of one axis of a tensor.

/// The positions `start`, `start + step` and so on of one axis, up to but excluding `stop`, by the
/// rules of `TenonTensorSlice`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TenonSlice {
    /// A negative axis counts from the last.
    pub axis: i64,
    /// The first position.
    pub start: i64,
    /// Where to stop. With a negative step, -1 includes position 0.
    pub stop: i64,
    /// The distance between positions, which is not 0.
    pub step: i64,
}
