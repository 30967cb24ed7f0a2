//! Checked views of a tensor, which share its memory.

use super::Tensor;
use crate::handle::create;
use crate::sys::TenonSlice;
use crate::{Error, Result};
use std::ops::{Bound, Range, RangeBounds};

/// A range of one axis, as [`Weights::read`](crate::weights::Weights::read) takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    axis: usize,
    range: Range<usize>,
    step: isize,
}

impl Slice {
    /// Every position of the range.
    pub fn new(axis: usize, range: Range<usize>) -> Self {
        Self { axis, range, step: 1 }
    }

    /// Every `step`th position, from the range's first, or for a negative step from its last.
    pub fn step_by(self, step: isize) -> Self {
        Self { step, ..self }
    }

    pub(crate) fn to_raw(&self) -> TenonSlice {
        let axis = saturate(self.axis);
        let start = saturate(self.range.start);
        let stop = saturate(self.range.end);
        match self.step as i64 {
            step @ 0.. => TenonSlice { axis, start, stop, step },
            step => TenonSlice { axis, start: stop - 1, stop: start - 1, step },
        }
    }
}

/// A number that does not fit stays out of range, and does not wrap to a negative one.
fn saturate(number: usize) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

/// The numbers and their count, as C takes them.
fn per_axis(numbers: &[usize]) -> Result<(Vec<i64>, i32)> {
    let count = i32::try_from(numbers.len()).map_err(|_| Error::value("too many dimensions"))?;
    Ok((numbers.iter().copied().map(saturate).collect(), count))
}

impl Tensor {
    /// A range of one axis. Like every view it copies nothing, works on any device, and keeps this
    /// tensor's memory, flags and stream order. A range that leaves the axis is an `IndexError`.
    ///
    /// ```
    /// let x = tenon::Tensor::from_vec((0..6).collect::<Vec<i32>>(), &[2, 3])?;
    /// assert_eq!(x.slice(1, 1..)?.to_vec::<i32>()?, [1, 2, 4, 5]);
    /// assert_eq!(x.slice_by(1, .., -2)?.to_vec::<i32>()?, [2, 0, 5, 3]);
    /// assert_eq!(x.select(0, 1)?.to_vec::<i32>()?, [3, 4, 5]);
    /// assert_eq!(x.reshape(&[3, 2])?.permute(&[1, 0])?.to_vec::<i32>()?, [0, 2, 4, 1, 3, 5]);
    /// assert_eq!(x.slice(1, ..=3).unwrap_err().kind(), "IndexError");
    /// # Ok::<(), tenon::Error>(())
    /// ```
    pub fn slice(&self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        self.slice_by(axis, range, 1)
    }

    /// As [`slice`](Self::slice), with a step as [`Slice::step_by`] takes it.
    pub fn slice_by(
        &self,
        axis: usize,
        range: impl RangeBounds<usize>,
        step: isize,
    ) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.shape().get(axis).copied().unwrap_or(0),
        };
        let slice = Slice::new(axis, start..end).step_by(step);
        let TenonSlice { axis, start, stop, step } = slice.to_raw();
        // SAFETY: the handle is a tensor.
        unsafe { create!(TenonTensorSlice(self.raw_handle(), axis, start, stop, step)) }
            .map(Self::from_handle)
    }

    /// A view of one position of an axis, without that axis.
    pub fn select(&self, axis: usize, index: usize) -> Result<Self> {
        // SAFETY: the handle is a tensor.
        unsafe { create!(TenonTensorSelect(self.raw_handle(), saturate(axis), saturate(index))) }
            .map(Self::from_handle)
    }

    /// A view whose axis `n` is this tensor's axis `axes[n]`.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        let (axes, count) = per_axis(axes)?;
        // SAFETY: the handle is a tensor, and `axes` has `count` values.
        unsafe { create!(TenonTensorPermute(self.raw_handle(), axes.as_ptr(), count)) }
            .map(Self::from_handle)
    }

    /// A view with the same elements in the same order, and another shape. It never copies: if no
    /// strides give that shape, it is a `ValueError`.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let (shape, ndim) = per_axis(shape)?;
        // SAFETY: the handle is a tensor, and `shape` has `ndim` values.
        unsafe { create!(TenonTensorReshape(self.raw_handle(), shape.as_ptr(), ndim)) }
            .map(Self::from_handle)
    }
}
