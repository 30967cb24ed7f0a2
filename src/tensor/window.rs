//! The geometry of views: which of a tensor's elements a slice, a selection, a permutation or a
//! reshape leaves. Every operation is checked, so a window never leaves its tensor.
#![forbid(unsafe_code)]

use super::Layout;
use crate::abi::TenonSlice;
use crate::error::{Error, Result};
use smallvec::{SmallVec, smallvec};

type Axes = SmallVec<[i64; 6]>;

/// Strides and the offset count elements. Their arithmetic wraps, since the strides that are never
/// used, of an empty tensor or of an axis of extent 1, may be anything.
pub(crate) struct Window {
    /// From the tensor's first element to the window's.
    offset: i64,
    shape: Axes,
    strides: Axes,
}

impl Window {
    /// All of a tensor.
    #[inline]
    pub(crate) fn of(layout: Layout<'_>) -> Self {
        let strides = match layout.strides {
            Some(strides) => Axes::from_slice(strides),
            None => compact_strides(layout.shape),
        };
        Self { offset: 0, shape: Axes::from_slice(layout.shape), strides }
    }

    #[inline]
    pub(crate) fn shape(&self) -> &[i64] {
        &self.shape
    }

    #[inline]
    pub(crate) fn strides(&self) -> &[i64] {
        &self.strides
    }

    /// 0 for an empty window, which has no first element.
    #[inline]
    pub(crate) fn offset(&self) -> i64 {
        if self.shape.contains(&0) { 0 } else { self.offset }
    }

    /// A negative axis counts from the last.
    #[inline]
    fn resolve(&self, axis: i64) -> Result<usize> {
        let ndim = self.shape.len() as i64;
        if !(-ndim..ndim).contains(&axis) {
            return Err(Error::index(format!("shape {:?} has no axis {axis}", self.shape)));
        }
        Ok(if axis < 0 { axis + ndim } else { axis } as usize)
    }

    #[cold]
    fn outside(&self, axis: usize, what: std::fmt::Arguments<'_>) -> Error {
        Error::index(format!("{what} is out of range for axis {axis} of shape {:?}", self.shape))
    }

    #[inline]
    pub(crate) fn slice(&mut self, slice: TenonSlice) -> Result<()> {
        let TenonSlice { axis, start, stop, step } = slice;
        let axis = self.resolve(axis)?;
        let extent = self.shape[axis];
        let is_inside = match step {
            0 => return Err(Error::value("a slice's step must not be 0")),
            1.. => 0 <= start && start <= stop && stop <= extent,
            _ => -1 <= stop && stop <= start && start < extent,
        };
        if !is_inside {
            return Err(self.outside(axis, format_args!("the slice {start}:{stop}:{step}")));
        }
        let length = start.abs_diff(stop);
        let count = if step == 1 { length } else { length.div_ceil(step.unsigned_abs()) };
        self.offset = self.offset.wrapping_add(start.wrapping_mul(self.strides[axis]));
        self.shape[axis] = count as i64;
        if count > 1 {
            self.strides[axis] = self.strides[axis].wrapping_mul(step);
        }
        Ok(())
    }

    /// Keeps one position of an axis, and removes the axis.
    #[inline]
    pub(crate) fn select(&mut self, axis: i64, index: i64) -> Result<()> {
        let axis = self.resolve(axis)?;
        if !(0..self.shape[axis]).contains(&index) {
            return Err(self.outside(axis, format_args!("index {index}")));
        }
        self.shape.remove(axis);
        let stride = self.strides.remove(axis);
        self.offset = self.offset.wrapping_add(index.wrapping_mul(stride));
        Ok(())
    }

    /// Axis `n` of the result is `axes[n]`.
    #[inline]
    pub(crate) fn permute(&mut self, axes: &[i64]) -> Result<()> {
        let refuse = || {
            let shape = &self.shape;
            Error::value(format!("the axes {axes:?} must name each axis of shape {shape:?} once"))
        };
        if axes.len() != self.shape.len() {
            return Err(refuse());
        }
        let mut is_taken: SmallVec<[bool; 16]> = smallvec![false; axes.len()];
        let mut shape = self.shape.clone();
        let mut strides = self.strides.clone();
        for (to, &axis) in axes.iter().enumerate() {
            let from = self.resolve(axis)?;
            if std::mem::replace(&mut is_taken[from], true) {
                return Err(refuse());
            }
            shape[to] = self.shape[from];
            strides[to] = self.strides[from];
        }
        self.shape = shape;
        self.strides = strides;
        Ok(())
    }

    /// The same elements in the same order. One extent may be -1, for whatever is left.
    #[inline]
    pub(crate) fn reshape(&mut self, wanted: &[i64]) -> Result<()> {
        let refuse = |why: &str| {
            let (shape, strides) = (&self.shape, &self.strides);
            Error::value(format!(
                "cannot reshape {shape:?}, with strides {strides:?}, to {wanted:?}: {why}"
            ))
        };
        let elements: i64 = self.shape.iter().product();
        let shape = complete_shape(wanted, elements).map_err(refuse)?;
        let strides = match elements {
            0 => compact_strides(&shape),
            _ => self.strides_for(&shape).ok_or_else(|| refuse("that would need a copy"))?,
        };
        self.shape = shape;
        self.strides = strides;
        Ok(())
    }

    /// Strides that give this window's elements the new shape, if there are any. Works from the last
    /// axis: each new axis is cut from a run of evenly spaced elements, and a run grows by the next
    /// old axis if that continues it.
    #[inline]
    fn strides_for(&self, shape: &[i64]) -> Option<Axes> {
        let old = self.shape.iter().zip(&self.strides).rev();
        let mut old = old.filter(|&(&extent, _)| extent != 1);
        let mut strides: Axes = smallvec![0; shape.len()];
        // The run has `length` elements, of which the new axes so far span `used`.
        let (mut length, mut used, mut spacing) = (1, 1, 1i64);
        for (stride, &extent) in strides.iter_mut().zip(shape).rev() {
            while used * extent > length {
                let (&old_extent, &old_stride) = old.next()?;
                if old_stride == spacing.wrapping_mul(length) {
                    length *= old_extent;
                } else if used == length {
                    (length, used, spacing) = (old_extent, 1, old_stride);
                } else {
                    return None;
                }
            }
            *stride = spacing.wrapping_mul(used);
            used *= extent;
        }
        Some(strides)
    }
}

/// `wanted` with its -1 replaced, if it then has this many elements.
#[inline]
fn complete_shape(wanted: &[i64], elements: i64) -> Result<Axes, &'static str> {
    const MISMATCH: &str = "the numbers of elements differ";
    let mut known = 1i64;
    let mut unknown = None;
    for (axis, &extent) in wanted.iter().enumerate() {
        match extent {
            -1 if unknown.is_none() => unknown = Some(axis),
            ..0 => return Err("only one extent may be negative, and it must be -1"),
            _ => known = known.checked_mul(extent).ok_or(MISMATCH)?,
        }
    }
    let mut shape = Axes::from_slice(wanted);
    match unknown {
        None if known == elements => {}
        Some(_) if known == 0 => return Err("the -1 could stand for any extent"),
        Some(axis) if elements % known == 0 => shape[axis] = elements / known,
        _ => return Err(MISMATCH),
    }
    Ok(shape)
}

fn compact_strides(shape: &[i64]) -> Axes {
    let mut strides: Axes = smallvec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].wrapping_mul(shape[axis]);
    }
    strides
}
