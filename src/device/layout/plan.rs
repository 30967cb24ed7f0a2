//! Reduces a copy between two views to the fewest and longest runs of bytes.
#![forbid(unsafe_code)]

use super::View;
use smallvec::SmallVec;

/// One axis of a copy, with its stride in bytes at each end.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) extent: usize,
    pub(crate) from: isize,
    pub(crate) to: isize,
}

impl Step {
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
    /// The bytes that lie together at both ends.
    pub(crate) run: usize,
    /// From the outermost. The target's strides are positive.
    pub(crate) steps: SmallVec<[Step; 4]>,
}

impl Plan {
    /// The views have one shape and dtype, and are not empty.
    pub(crate) fn new(source: &View, target: &View) -> Self {
        let (mut from, mut to) = (source.address, target.address);
        let mut given = SmallVec::<[Step; 4]>::new();
        for (read, written) in source.axes.iter().zip(&target.axes) {
            let step = Step { extent: read.extent, from: read.stride, to: written.stride };
            if step.to < 0 {
                (from, to) = step.advance(from, to, step.extent - 1);
                given.push(Step { from: -step.from, to: -step.to, ..step });
            } else if step.to > 0 {
                // Only the mirror of a broadcast source has a stride of 0, and it needs one copy.
                given.push(step);
            }
        }
        given.sort_unstable_by_key(|step| step.to);
        let (mut run, mut steps) = (source.element, SmallVec::<[Step; 4]>::new());
        for step in given {
            let continues = |inner: &Step| {
                let next = |stride: isize| stride.checked_mul(inner.extent as isize);
                (next(inner.from), next(inner.to)) == (Some(step.from), Some(step.to))
            };
            match steps.last_mut() {
                None if (step.from, step.to) == (run as isize, run as isize) => run *= step.extent,
                Some(inner) if continues(inner) => inner.extent *= step.extent,
                _ => steps.push(step),
            }
        }
        steps.reverse();
        Self { from, to, element: source.element, run, steps }
    }
}

/// Visits the pair of addresses at each index of `steps`.
pub(crate) fn walk<E>(
    steps: &[Step],
    from: usize,
    to: usize,
    visit: &mut impl FnMut(usize, usize) -> Result<(), E>,
) -> Result<(), E> {
    let Some((step, inner)) = steps.split_first() else { return visit(from, to) };
    (0..step.extent).try_for_each(|index| {
        let (from, to) = step.advance(from, to, index);
        walk(inner, from, to, visit)
    })
}
