//! Where a tensor's elements are, within the span of bytes that holds them all.
#![forbid(unsafe_code)]

use crate::error::{Error, Result};
use crate::tensor::Layout;
use smallvec::SmallVec;
use std::ops::{ControlFlow, Range};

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
    /// Where the element at index zero is in the span.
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
            let axes = [Axis { extent: size, stride: 1 }].into_iter().collect();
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
        let mut compact = 1;
        for (axis, &extent) in layout.shape.iter().enumerate().rev() {
            let stride = layout.strides.map_or(compact, |strides| strides[axis]) as isize;
            let stride = if extent == 1 { 0 } else { stride.checked_mul(element as isize)? };
            let reach = stride.checked_abs()?.checked_mul(extent as isize - 1)?;
            size = size.checked_add(reach)?;
            first += if stride < 0 { reach as usize } else { 0 };
            compact *= extent;
            axes.push(Axis { extent: extent as usize, stride });
        }
        axes.reverse();
        Some(Self { axes, element, first, size: size as usize })
    }

    /// Whether `test` holds for some run of adjacent elements. The runs cover every element, in
    /// the order of memory and not of indices, so a transposed tensor is one run.
    pub(super) fn any_run(&self, mut test: impl FnMut(Range<usize>) -> bool) -> bool {
        let moving = self.axes.iter().filter(|axis| axis.stride != 0);
        let mut axes: Axes =
            moving.map(|axis| Axis { stride: axis.stride.abs(), ..*axis }).collect();
        axes.sort_unstable_by_key(|axis| -axis.stride);
        let mut run = self.element;
        while let Some(inner) = axes.last().filter(|inner| inner.stride as usize <= run) {
            run += inner.stride as usize * (inner.extent - 1);
            axes.pop();
        }
        let outer = Self { axes, first: 0, ..*self };
        let found = outer.walk(&outer, |_, [start, _]| match test(start..start + run) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        });
        found.is_some()
    }

    /// Visits each run, as it lies in a block in which the span starts at `offset`.
    pub(super) fn for_each_run(&self, offset: usize, mut visit: impl FnMut(Range<usize>)) {
        self.any_run(|run| {
            visit(offset + run.start..offset + run.end);
            false
        });
    }

    /// Visits each index in order, with its element's place here and in `other`, which has the same
    /// shape. Along an axis on which neither moves, only index 0 is visited.
    pub(super) fn walk<T>(
        &self,
        other: &Self,
        mut visit: impl FnMut(&[usize], [usize; 2]) -> ControlFlow<T>,
    ) -> Option<T> {
        if self.size == 0 {
            return None;
        }
        let mut index = SmallVec::<[usize; 6]>::from_elem(0, self.axes.len());
        let mut places = [self.first, other.first];
        'elements: loop {
            if let ControlFlow::Break(found) = visit(&index, places) {
                return Some(found);
            }
            for ((at, ours), theirs) in index.iter_mut().zip(&self.axes).zip(&other.axes).rev() {
                let strides = [ours.stride, theirs.stride];
                let goes_on = *at + 1 < ours.extent && strides != [0, 0];
                let steps = if goes_on { 1 } else { -(*at as isize) };
                *at = at.wrapping_add_signed(steps);
                places = [0, 1].map(|side| places[side].wrapping_add_signed(steps * strides[side]));
                if goes_on {
                    continue 'elements;
                }
            }
            return None;
        }
    }
}
