//! Makes strided copies and fills out of a driver's runs, rows and narrow fills.

use super::{Driver, Rows, Vendor, succeeded};
use crate::device::backend::{Attribute, Backend, Handle, Insist, Route, Side};
use crate::device::copy::{Plan, Step, walk};
use crate::error::{Error, Result};

/// Past this many calls, each must move `EFFICIENT_BYTES` to beat a bounce through the host.
const FEW_CALLS: usize = 32;
const EFFICIENT_BYTES: usize = 16 << 10;

impl Insist {
    fn accepts(self, calls: usize, bytes_each: usize, element: usize) -> bool {
        let is_by_element = calls > 1 && bytes_each == element;
        match self {
            Self::Always => true,
            Self::UnlessByElement => !is_by_element,
            Self::IfEfficient => {
                !is_by_element && (calls <= FEW_CALLS || bytes_each >= EFFICIENT_BYTES)
            }
        }
    }
}

impl<V: Vendor> Driver<V> {
    /// # Safety
    /// As for `Backend::copy`.
    pub(super) unsafe fn copy_in_pieces(
        &self,
        plan: &Plan,
        route: Route,
        insist: Insist,
        stream: Handle,
    ) -> Result<bool> {
        if plan.steps.iter().any(|step| step.from < 0) {
            return Ok(false);
        }
        let runs: usize = plan.steps.iter().map(|step| step.extent).product();
        if let Some(axis) = self.axis_of_rows(plan, route)? {
            let mut outer = plan.steps.clone();
            let Step { extent: height, from, to } = outer.remove(axis);
            if !insist.accepts(runs / height, height * plan.run, plan.element) {
                return Ok(false);
            }
            let (from_pitch, to_pitch, width) = (from as usize, to as usize, plan.run);
            let copied = walk(&outer, plan.from, plan.to, &mut |from, to| {
                let rows = Rows { from, from_pitch, to, to_pitch, width, height };
                // SAFETY: by the caller's promise; the rows are a part of the plan.
                unsafe { self.vendor.copy_rows(&rows, route, stream) }
            });
            // A driver may refuse a pitch that it did not choose.
            if succeeded(copied, V::BAD_PITCH)? {
                return Ok(true);
            }
        }
        if !insist.accepts(runs, plan.run, plan.element) {
            return Ok(false);
        }
        walk(&plan.steps, plan.from, plan.to, &mut |from, to| {
            // SAFETY: by the caller's promise; the run is a part of the plan.
            unsafe { self.vendor.copy(from, to, plan.run, route, stream) }
        })?;
        Ok(true)
    }

    /// The longest axis whose strides can be a 2D copy's pitches.
    fn axis_of_rows(&self, plan: &Plan, route: Route) -> Result<Option<usize>> {
        let is_peer =
            matches!((route.from, route.to), (Side::Device(a), Side::Device(b)) if a != b);
        if plan.steps.is_empty() || is_peer {
            return Ok(None);
        }
        let pitches =
            plan.run as isize..=self.attribute(route.device, Attribute::MaxPitch)? as isize;
        let steps = plan.steps.iter().enumerate();
        let fitting =
            steps.filter(|(_, step)| [step.from, step.to].iter().all(|at| pitches.contains(at)));
        Ok(fitting.max_by_key(|(_, step)| step.extent).map(|(axis, _)| axis))
    }

    /// Writes the first run, and then doubles what is written along each axis. That takes few calls
    /// for any element and strides, and no host memory, so a capture can record it.
    ///
    /// # Safety
    /// As for `Backend::fill`.
    pub(super) unsafe fn fill_by_doubling(
        &self,
        plan: &Plan,
        element: &[u8],
        route: Route,
        stream: Handle,
    ) -> Result<()> {
        let double = |written: usize, total: usize, piece: &dyn Fn(usize, usize) -> Plan| {
            let sizes = std::iter::successors(Some(written), |size| size.checked_mul(2));
            sizes.take_while(|&size| size < total).try_for_each(|size| {
                let piece = piece(size, size.min(total - size));
                // SAFETY: by the caller's promise; both halves are parts of the target.
                unsafe { self.copy_in_pieces(&piece, route, Insist::Always, stream) }.map(drop)
            })
        };
        let first = Plan { from: plan.to, steps: Default::default(), ..*plan };
        // SAFETY: by the caller's promise; the run is a part of the target.
        let written = unsafe { self.seed(plan.to, plan.run, element, stream) }?;
        double(written, plan.run, &|at, run| Plan { to: plan.to + at, run, ..first.clone() })?;
        for (axis, step) in plan.steps.iter().enumerate().rev() {
            double(1, step.extent, &|at, extent| {
                let along = (extent > 1).then_some(Step { extent, ..*step });
                let steps = along.into_iter().chain(plan.steps[axis + 1..].iter().copied());
                Plan { to: plan.to + at * step.to as usize, steps: steps.collect(), ..first }
            })?;
        }
        Ok(())
    }

    /// Fills a whole run if the driver's fills can, and otherwise its first element. Gives the
    /// bytes.
    ///
    /// # Safety
    /// The run is writable on the stream.
    unsafe fn seed(&self, at: usize, run: usize, element: &[u8], stream: Handle) -> Result<usize> {
        // SAFETY: by the caller's promise; each use below stays inside the run, and is aligned.
        let fill = |at: usize, pattern: &[u8], count: usize| unsafe {
            match *pattern {
                [a] => self.common.fill_8(at, a, count, stream),
                [a, b] => self.common.fill_16(at, u16::from_ne_bytes([a, b]), count, stream),
                [a, b, c, d] => {
                    self.common.fill_32(at, u32::from_ne_bytes([a, b, c, d]), count, stream)
                }
                _ => unreachable!("a pattern has one of the three widths"),
            }
            .map_err(Error::from)
        };
        let widths =
            [4, 2, 1].into_iter().filter(|width| (at | element.len()).is_multiple_of(*width));
        let repeats = |&width: &usize| element.chunks(width).all(|part| *part == element[..width]);
        if let Some(width) = widths.clone().find(repeats) {
            return fill(at, &element[..width], run / width).map(|()| run);
        }
        let width = widths.max().unwrap_or(1);
        for (index, part) in element.chunks(width).enumerate() {
            fill(at + index * width, part, 1)?;
        }
        Ok(element.len())
    }
}
