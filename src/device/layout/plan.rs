//! Reduces a copy between two views to the fewest and longest runs of bytes.
#![forbid(unsafe_code)]

use super::View;
use smallvec::SmallVec;

/// One dimension of a copy, with its stride in bytes at each end.
#[derive(Clone, Copy)]
pub(crate) struct Dim {
    pub(crate) extent: usize,
    pub(crate) from: isize,
    pub(crate) to: isize,
}

impl Dim {
    #[inline(always)]
    pub(crate) fn advance(&self, from: usize, to: usize, by: usize) -> (usize, usize) {
        let by = by as isize;
        (from.wrapping_add_signed(by * self.from), to.wrapping_add_signed(by * self.to))
    }
}

#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) from: usize,
    pub(crate) to: usize,
    pub(crate) element: usize,
    /// The length of each run: bytes that are contiguous in both the source and the target.
    pub(crate) run: usize,
    /// From the outermost. The target's strides are positive.
    pub(crate) dims: SmallVec<[Dim; 4]>,
}

impl Plan {
    /// The views have one shape and dtype, and are not empty.
    pub(crate) fn new(source: &View, target: &View) -> Self {
        let mut from = source.address;
        let mut to = target.address;
        let mut given = SmallVec::<[Dim; 4]>::new();
        for (read, written) in source.axes.iter().zip(&target.axes) {
            let dim = Dim { extent: read.extent, from: read.stride, to: written.stride };
            if dim.to < 0 {
                (from, to) = dim.advance(from, to, dim.extent - 1);
                given.push(Dim { from: -dim.from, to: -dim.to, ..dim });
            } else if dim.to > 0 {
                // A target's stride is 0 only in the `mirror` of a broadcast view. Skip that axis.
                given.push(dim);
            }
        }
        given.sort_unstable_by_key(|dim| dim.to);
        let mut run = source.element;
        let mut dims = SmallVec::<[Dim; 4]>::new();
        for dim in given {
            let continues = |inner: &Dim| {
                let next = |stride: isize| stride.checked_mul(inner.extent as isize);
                (next(inner.from), next(inner.to)) == (Some(dim.from), Some(dim.to))
            };
            match dims.last_mut() {
                None if (dim.from, dim.to) == (run as isize, run as isize) => run *= dim.extent,
                Some(inner) if continues(inner) => inner.extent *= dim.extent,
                _ => dims.push(dim),
            }
        }
        dims.reverse();
        Self { from, to, element: source.element, run, dims }
    }
}

/// Visits the pair of addresses at each index of `dims`.
pub(crate) fn walk<E>(
    dims: &[Dim],
    from: usize,
    to: usize,
    visit: &mut impl FnMut(usize, usize) -> Result<(), E>,
) -> Result<(), E> {
    let Some((dim, inner)) = dims.split_first() else { return visit(from, to) };
    (0..dim.extent).try_for_each(|index| {
        let (from, to) = dim.advance(from, to, index);
        walk(inner, from, to, visit)
    })
}
