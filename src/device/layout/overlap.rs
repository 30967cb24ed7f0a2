//! Decides whether strided views share a byte, where that is quick. A copy between views that are
//! left undecided goes through a temporary.
#![forbid(unsafe_code)]

use super::View;
use crate::error::Result;
use smallvec::SmallVec;

/// The most elements of a view that are compared one by one.
const FEW_ELEMENTS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overlap {
    No,
    Yes,
    Undecided,
}

impl View<'_> {
    /// Both have one element size, are not empty, and are in one address space.
    pub(crate) fn overlap(&self, other: &View) -> Overlap {
        let [low, high] = self.bounds();
        let [other_low, other_high] = other.bounds();
        if high < other_low || other_high < low {
            return Overlap::No;
        }
        if self.is_dense() && other.is_dense() {
            return Overlap::Yes;
        }
        let mut periods = self.axes.iter().chain(&other.axes).map(|axis| axis.stride.abs());
        if periods.any(|period| period > 0 && self.interleaves(other, period as i128)) {
            return Overlap::No;
        }
        let (Ok(ours), Ok(theirs)) =
            (self.corner().sorted_addresses(), other.corner().sorted_addresses())
        else {
            return Overlap::Undecided;
        };
        let touches_theirs = |&address: &usize| {
            let next = theirs.partition_point(|&start| start + self.element <= address);
            theirs.get(next).is_some_and(|&start| start < address + self.element)
        };
        if ours.iter().any(touches_theirs) {
            Overlap::Yes
        } else if self.count().max(other.count()) <= FEW_ELEMENTS {
            Overlap::No
        } else {
            Overlap::Undecided
        }
    }

    /// Whether two of its indices name one element.
    pub(crate) fn overlaps_itself(&self) -> Result<bool> {
        if self.is_nested() {
            return Ok(false);
        }
        let is_broadcast = self.axes.iter().any(|axis| axis.stride == 0);
        if is_broadcast || self.count() as i128 * self.element as i128 > self.span() {
            return Ok(true);
        }
        Ok(self.sorted_addresses()?.windows(2).any(|pair| pair[0] == pair[1]))
    }

    /// Whether the two keep to different parts of every `period` bytes, as a matrix's columns do.
    fn interleaves(&self, other: &View, period: i128) -> bool {
        let width = |view: &View| {
            let within = view.axes.iter().filter(|axis| axis.stride as i128 % period != 0);
            let reaches = within.map(|axis| (axis.extent - 1) as i128 * axis.stride.abs() as i128);
            reaches.sum::<i128>() + view.element as i128
        };
        let shift = (other.bounds()[0] - self.bounds()[0]).rem_euclid(period);
        width(self) <= shift && shift + width(other) <= period
    }

    /// Whether each stride steps over all that the smaller ones reach, as after any slicing or
    /// transposing.
    fn is_nested(&self) -> bool {
        let mut axes: SmallVec<[_; 8]> = self.axes.iter().collect();
        axes.sort_unstable_by_key(|axis| axis.stride.abs());
        let mut reach = 0;
        for axis in axes {
            let stride = axis.stride.unsigned_abs();
            if stride <= reach {
                return false;
            }
            reach += stride * (axis.extent - 1);
        }
        true
    }

    /// Whether its elements take every byte within its bounds.
    fn is_dense(&self) -> bool {
        self.is_nested() && self.count() as i128 * self.element as i128 == self.span()
    }

    /// Its first few elements along each axis, or all of a small view.
    fn corner(&self) -> Self {
        let mut corner = self.clone();
        while corner.count() > FEW_ELEMENTS
            && let Some(longest) = corner.axes.iter_mut().max_by_key(|axis| axis.extent)
        {
            longest.extent /= 2;
            corner.axes.retain(|axis| axis.extent > 1);
        }
        corner
    }

    fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    fn span(&self) -> i128 {
        let [low, high] = self.bounds();
        high - low + 1
    }

    fn sorted_addresses(&self) -> Result<Vec<usize>> {
        let mut addresses = Vec::new();
        addresses.try_reserve_exact(self.count())?;
        addresses.push(self.address);
        for axis in &self.axes {
            // Each new address is one stride past the one that is a whole layer earlier in the list.
            for earlier in 0..addresses.len() * (axis.extent - 1) {
                addresses.push(addresses[earlier].wrapping_add_signed(axis.stride));
            }
        }
        addresses.sort_unstable();
        Ok(addresses)
    }
}
