//! Where a tensor's elements are, within the span of bytes that holds them all.
#![forbid(unsafe_code)]

use crate::error::{Error, Result};
use crate::tensor::Layout;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Axis {
    extent: usize,
    /// In bytes.
    stride: isize,
}

type Axes = SmallVec<[Axis; 6]>;

/// Elements that are narrower than a byte count as one axis of bytes.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Geometry {
    axes: Axes,
    /// The bytes in an element.
    pub(super) element: usize,
    /// The offset in the span of the element at index zero.
    pub(super) first: usize,
    /// The bytes in the span; 0 if there are no elements.
    pub(super) size: usize,
}

impl Geometry {
    pub(super) fn of(layout: Layout<'_>) -> Result<Self> {
        let Some(element) = layout.element_bytes() else {
            if !layout.is_contiguous() {
                return Err(Error::value("its elements are narrower than a byte, and strided"));
            }
            let size = layout.compact_bytes()?;
            let axes = smallvec![Axis { extent: size, stride: 1 }];
            return Ok(Self { axes, element: 1, first: 0, size });
        };
        if layout.elements == 0 || element == 0 {
            return Ok(Self { axes: Axes::new(), element, first: 0, size: 0 });
        }
        Self::strided(layout, element).ok_or_else(|| Error::value("its strides overflow"))
    }

    fn strided(layout: Layout<'_>, element: usize) -> Option<Self> {
        let mut axes = Axes::new();
        let mut first = 0;
        let mut size = element as isize;
        let mut compact_stride = 1;
        for (axis, &extent) in layout.shape.iter().enumerate().rev() {
            let stride = layout.strides.map_or(compact_stride, |strides| strides[axis]) as isize;
            let stride = if extent == 1 { 0 } else { stride.checked_mul(element as isize)? };
            let reach = stride.checked_abs()?.checked_mul(extent as isize - 1)?;
            size = size.checked_add(reach)?;
            if stride < 0 {
                first += reach as usize;
            }
            compact_stride *= extent;
            axes.push(Axis { extent: extent as usize, stride });
        }
        axes.reverse();
        Some(Self { axes, element, first, size: size as usize })
    }

    /// The bytes of each run of adjacent elements, in a block in which the span starts at `offset`.
    /// The runs follow the order of memory and not of indices, so a transposed tensor is one run.
    pub(super) fn runs(&self, offset: usize) -> Cursor {
        let mut axes = self.axes.clone();
        axes.retain(|axis| axis.stride != 0);
        for axis in &mut axes {
            axis.stride = axis.stride.abs();
        }
        axes.sort_unstable_by_key(|axis| -axis.stride);
        // Inner axes that leave no gaps become part of the run.
        let mut run = self.element;
        while let Some(inner) = axes.last().filter(|inner| inner.stride as usize <= run) {
            run += inner.stride as usize * (inner.extent - 1);
            axes.pop();
        }
        Self { axes, element: run, first: offset, size: self.size }.cursor()
    }

    /// The index of the first element that differs between two copies of the span.
    pub(super) fn first_difference(&self, left: &[u8], right: &[u8]) -> Option<Vec<usize>> {
        // Whole runs are compared first, which is much faster.
        if self.runs(0).all(|run| left[run.clone()] == right[run]) {
            return None;
        }
        let mut cursor = self.cursor();
        while let Some(element) = cursor.next() {
            if left[element.clone()] != right[element] {
                return Some(cursor.index().to_vec());
            }
        }
        None
    }

    /// The bytes of each element, in the order of their indices. Along a broadcast axis, only index
    /// 0 is visited.
    pub(super) fn cursor(&self) -> Cursor {
        self.cursor_beside(self)
    }

    /// As `cursor`, to move in step with that of `other`, which has the same shape. An axis is
    /// skipped only if it is broadcast in both.
    pub(super) fn cursor_beside(&self, other: &Self) -> Cursor {
        let mut axes = self.axes.clone();
        for (axis, theirs) in axes.iter_mut().zip(&other.axes) {
            if axis.stride == 0 && theirs.stride == 0 {
                axis.extent = 1;
            }
        }
        Cursor {
            index: smallvec![0; axes.len()],
            axes,
            length: self.element,
            offset: self.first,
            progress: if self.size == 0 { Progress::Done } else { Progress::NotStarted },
        }
    }
}

/// An iterator over ranges of bytes, which counts through their indices as an odometer does.
pub(super) struct Cursor {
    axes: Axes,
    index: SmallVec<[usize; 6]>,
    /// Of the range at `index`.
    offset: usize,
    length: usize,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    NotStarted,
    Started,
    Done,
}

impl Cursor {
    /// The index of the range that `next` gave last.
    pub(super) fn index(&self) -> &[usize] {
        &self.index
    }

    #[inline]
    fn advance(&mut self) -> Progress {
        for (position, axis) in self.index.iter_mut().zip(&self.axes).rev() {
            if *position + 1 < axis.extent {
                *position += 1;
                self.offset = self.offset.wrapping_add_signed(axis.stride);
                return Progress::Started;
            }
            self.offset = self.offset.wrapping_add_signed(-axis.stride * *position as isize);
            *position = 0;
        }
        Progress::Done
    }
}

impl Iterator for Cursor {
    type Item = Range<usize>;

    #[inline]
    fn next(&mut self) -> Option<Range<usize>> {
        self.progress = match self.progress {
            Progress::NotStarted => Progress::Started,
            Progress::Started => self.advance(),
            Progress::Done => Progress::Done,
        };
        (self.progress == Progress::Started).then(|| self.offset..self.offset + self.length)
    }
}
