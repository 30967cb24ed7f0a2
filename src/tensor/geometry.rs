//! The geometry of views: which of a tensor's elements a slice, a selection, a permutation or a
//! reshape leaves. Every operation is checked, so a view never leaves its tensor.
//!
//! Strides and offsets count elements. Their arithmetic wraps, since the strides that are never
//! used, of an empty tensor or of an axis of extent 1, may be anything.
#![forbid(unsafe_code)]

use crate::abi::TenonSlice;
use crate::error::{Error, Result};

/// A valid tensor's axes.
#[derive(Clone, Copy)]
pub(super) struct Axes<'a> {
    pub(super) shape: &'a [i64],
    pub(super) strides: &'a [i64],
}

/// A view's axes, which the operations below write in place.
pub(crate) struct AxesMut<'a> {
    pub(crate) shape: &'a mut [i64],
    pub(crate) strides: &'a mut [i64],
}

/// The position of a caller's axis. A negative one counts from the last.
#[inline]
fn resolve(shape: &[i64], axis: i64) -> Result<usize> {
    let ndim = shape.len() as i64;
    if !(-ndim..ndim).contains(&axis) {
        return Err(no_axis(shape, axis));
    }
    Ok(if axis < 0 { axis + ndim } else { axis } as usize)
}

#[cold]
fn no_axis(shape: &[i64], axis: i64) -> Error {
    Error::index(format!("shape {shape:?} has no axis {axis}"))
}

#[cold]
fn outside(shape: &[i64], axis: usize, what: std::fmt::Arguments<'_>) -> Error {
    Error::index(format!("{what} is out of range for axis {axis} of shape {shape:?}"))
}

impl AxesMut<'_> {
    /// Gives every axis the extent and stride of the axis of `from` that `source` names for it.
    #[inline(always)]
    pub(super) fn take(&mut self, from: Axes<'_>, source: impl Fn(usize) -> usize) {
        for (axis, (extent, stride)) in self.shape.iter_mut().zip(&mut *self.strides).enumerate() {
            *extent = from.shape[source(axis)];
            *stride = from.strides[source(axis)];
        }
    }

    /// Narrows one axis in place, and gives the offset of the new first element.
    #[inline]
    pub(crate) fn slice(&mut self, slice: TenonSlice) -> Result<i64> {
        let TenonSlice { axis, start, stop, step } = slice;
        let axis = resolve(self.shape, axis)?;
        let extent = self.shape[axis];
        let is_inside = match step {
            0 => return Err(Error::value("a slice's step must not be 0")),
            1.. => 0 <= start && start <= stop && stop <= extent,
            _ => -1 <= stop && stop <= start && start < extent,
        };
        if !is_inside {
            return Err(outside(self.shape, axis, format_args!("the slice {start}:{stop}:{step}")));
        }
        let length = start.abs_diff(stop);
        let count = if step == 1 { length } else { length.div_ceil(step.unsigned_abs()) };
        let stride = self.strides[axis];
        self.shape[axis] = count as i64;
        if count > 1 {
            self.strides[axis] = stride.wrapping_mul(step);
        }
        Ok(start.wrapping_mul(stride))
    }

    /// Takes the axes of `from` but one, and gives the offset of position `index` along that one.
    #[inline]
    pub(super) fn select(&mut self, from: Axes<'_>, axis: i64, index: i64) -> Result<i64> {
        let axis = resolve(from.shape, axis)?;
        if !(0..from.shape[axis]).contains(&index) {
            return Err(outside(from.shape, axis, format_args!("index {index}")));
        }
        self.take(from, |kept| if kept < axis { kept } else { kept + 1 });
        Ok(index.wrapping_mul(from.strides[axis]))
    }

    /// Axis `n` becomes axis `order[n]` of `from`.
    #[inline]
    pub(super) fn permute(&mut self, from: Axes<'_>, order: &[i64]) -> Result<()> {
        let refuse = || {
            let shape = from.shape;
            Error::value(format!("the axes {order:?} must name each axis of shape {shape:?} once"))
        };
        if order.len() != from.shape.len() {
            return Err(refuse());
        }
        let ndim = order.len() as i64;
        for (to, &given) in order.iter().enumerate() {
            let axis = resolve(from.shape, given)?;
            let names_this_axis =
                |&other: &i64| other == axis as i64 || other == axis as i64 - ndim;
            if order[..to].iter().any(names_this_axis) {
                return Err(refuse());
            }
            self.shape[to] = from.shape[axis];
            self.strides[to] = from.strides[axis];
        }
        Ok(())
    }

    /// Takes the shape `wanted`, with strides that give the elements of `from` in their order. One
    /// extent may be -1, for whatever is left.
    #[inline]
    pub(super) fn reshape(&mut self, from: Axes<'_>, wanted: &[i64]) -> Result<()> {
        let refuse = |why: &str| {
            let Axes { shape, strides } = from;
            Error::value(format!(
                "cannot reshape {shape:?}, with strides {strides:?}, to {wanted:?}: {why}"
            ))
        };
        let elements: i64 = from.shape.iter().product();
        self.set_shape(wanted, elements).map_err(refuse)?;
        if elements == 0 {
            self.make_compact();
            return Ok(());
        }
        self.find_strides(from).ok_or_else(|| refuse("that would need a copy"))
    }

    /// Takes `wanted`, with its -1 replaced, if it then has this many elements.
    #[inline]
    fn set_shape(&mut self, wanted: &[i64], elements: i64) -> Result<(), &'static str> {
        const MISMATCH: &str = "the numbers of elements differ";
        // Zeros are left out of the product, which must not overflow even for an empty tensor.
        let mut product = 1i64;
        let mut is_empty = false;
        let mut unknown = None;
        for (slot, &extent) in self.shape.iter_mut().zip(wanted) {
            *slot = extent;
            match extent {
                1.. => product = product.checked_mul(extent).ok_or(MISMATCH)?,
                0 => is_empty = true,
                -1 if unknown.is_none() => unknown = Some(slot),
                _ => return Err("only one extent may be negative, and it must be -1"),
            }
        }
        let known_elements = if is_empty { 0 } else { product };
        match unknown {
            None if elements == known_elements => {}
            Some(_) if is_empty => return Err("the -1 could stand for any extent"),
            Some(slot) if elements % product == 0 => *slot = elements / product,
            _ => return Err(MISMATCH),
        }
        Ok(())
    }

    /// Finds strides that give this shape the elements of `from`, if there are any. Works from the
    /// last axis: each new axis is cut from a run of evenly spaced elements, and a run grows by the
    /// next old axis if that continues it.
    #[inline]
    fn find_strides(&mut self, from: Axes<'_>) -> Option<()> {
        let old = from.shape.iter().zip(from.strides).rev();
        let mut old = old.filter(|&(&extent, _)| extent != 1);
        // The run has `length` elements, `spacing` apart, of which the new axes so far span `used`.
        let mut length = 1;
        let mut spacing = 1i64;
        let mut used = 1;
        for (stride, &extent) in self.strides.iter_mut().zip(&*self.shape).rev() {
            while used * extent > length {
                let (&old_extent, &old_stride) = old.next()?;
                if old_stride == spacing.wrapping_mul(length) {
                    length *= old_extent;
                } else if used == length {
                    length = old_extent;
                    spacing = old_stride;
                    used = 1;
                } else {
                    return None;
                }
            }
            *stride = spacing.wrapping_mul(used);
            used *= extent;
        }
        Some(())
    }

    /// Sets row-major strides for the shape.
    pub(crate) fn make_compact(&mut self) {
        let mut elements = 1;
        for (stride, &extent) in self.strides.iter_mut().zip(&*self.shape).rev() {
            *stride = elements;
            elements *= extent;
        }
    }
}
