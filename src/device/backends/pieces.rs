//! Makes strided copies and fills out of a driver's runs, rows and narrow fills.

use crate::device::hal::{CopyPath, CopyPolicy, StreamHandle};
use crate::device::layout::{Plan, Step, walk};
use crate::error::Result;

/// Rows of `width` bytes, each a pitch after the one before.
pub(crate) struct Rows {
    pub(crate) from: usize,
    pub(crate) from_pitch: usize,
    pub(crate) to: usize,
    pub(crate) to_pitch: usize,
    pub(crate) width: usize,
    pub(crate) height: usize,
}

/// The largest 2D copy that a driver takes.
pub(crate) struct RowLimits {
    pub(crate) pitch: usize,
    pub(crate) width: usize,
    pub(crate) height: usize,
}

/// Past this many calls, each must move `EFFICIENT_BYTES` to beat a bounce through the host.
const FEW_CALLS: usize = 32;
const EFFICIENT_BYTES: usize = 16 << 10;

impl CopyPolicy {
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

/// A driver's plain copies and fills, from which the provided methods make strided ones.
pub(crate) trait CopyEngine {
    /// # Safety
    /// As for `Backend::copy`.
    unsafe fn copy_run(
        &self,
        from: usize,
        to: usize,
        bytes: usize,
        path: CopyPath,
        stream: StreamHandle,
    ) -> Result<()>;

    /// `None` if there is no 2D copy on this path.
    fn row_limits(&self, path: CopyPath) -> Result<Option<RowLimits>>;

    /// False if the driver refuses the rows, which are then copied one by one.
    ///
    /// # Safety
    /// As for `Backend::copy`.
    unsafe fn copy_rows(&self, rows: &Rows, path: CopyPath, stream: StreamHandle) -> Result<bool>;

    /// The sizes of the patterns that `fill_run` takes, from the widest down to 1.
    fn fill_widths(&self, path: CopyPath) -> &[usize];

    /// Writes `pattern` `count` times, at an address that is aligned to its size.
    ///
    /// # Safety
    /// As for `Backend::fill`.
    unsafe fn fill_run(
        &self,
        at: usize,
        pattern: &[u8],
        count: usize,
        stream: StreamHandle,
    ) -> Result<()>;

    /// # Safety
    /// As for `Backend::copy`.
    unsafe fn copy_in_pieces(
        &self,
        plan: &Plan,
        path: CopyPath,
        policy: CopyPolicy,
        stream: StreamHandle,
    ) -> Result<bool> {
        if plan.steps.iter().any(|step| step.from < 0) {
            return Ok(false);
        }
        let runs: usize = plan.steps.iter().map(|step| step.extent).product();
        if let Some(axis) = self.axis_of_rows(plan, path)? {
            let mut outer = plan.steps.clone();
            let Step { extent: height, from, to } = outer.remove(axis);
            if !policy.accepts(runs / height, height * plan.run, plan.element) {
                return Ok(false);
            }
            let (from_pitch, to_pitch, width) = (from as usize, to as usize, plan.run);
            let copied = walk(&outer, plan.from, plan.to, &mut |from, to| {
                let rows = Rows { from, from_pitch, to, to_pitch, width, height };
                // SAFETY: by the caller's promise; the rows are a part of the plan.
                match unsafe { self.copy_rows(&rows, path, stream) } {
                    Ok(true) => Ok(()),
                    Ok(false) => Err(None),
                    Err(error) => Err(Some(error)),
                }
            });
            match copied {
                Ok(()) => return Ok(true),
                Err(Some(error)) => return Err(error),
                Err(None) => {}
            }
        }
        if !policy.accepts(runs, plan.run, plan.element) {
            return Ok(false);
        }
        walk(&plan.steps, plan.from, plan.to, &mut |from, to| {
            // SAFETY: by the caller's promise; the run is a part of the plan.
            unsafe { self.copy_run(from, to, plan.run, path, stream) }
        })?;
        Ok(true)
    }

    /// The longest axis whose strides can be a 2D copy's pitches.
    fn axis_of_rows(&self, plan: &Plan, path: CopyPath) -> Result<Option<usize>> {
        if plan.steps.is_empty() {
            return Ok(None);
        }
        let Some(limits) = self.row_limits(path)?.filter(|limits| plan.run <= limits.width) else {
            return Ok(None);
        };
        let is_pitch =
            |stride: isize| stride > 0 && (plan.run..=limits.pitch).contains(&(stride as usize));
        let fitting = plan.steps.iter().enumerate().filter(|(_, step)| {
            step.extent <= limits.height && is_pitch(step.from) && is_pitch(step.to)
        });
        Ok(fitting.max_by_key(|(_, step)| step.extent).map(|(axis, _)| axis))
    }

    /// Writes the first run, and then doubles what is written along each axis. That takes few calls
    /// for any element and strides, and no host memory, so a capture can record it.
    ///
    /// # Safety
    /// As for `Backend::fill`.
    unsafe fn fill_by_doubling(
        &self,
        plan: &Plan,
        element: &[u8],
        path: CopyPath,
        stream: StreamHandle,
    ) -> Result<()> {
        let double = |written: usize, total: usize, piece: &dyn Fn(usize, usize) -> Plan| {
            let sizes = std::iter::successors(Some(written), |size| size.checked_mul(2));
            sizes.take_while(|&size| size < total).try_for_each(|size| {
                let piece = piece(size, size.min(total - size));
                // SAFETY: by the caller's promise; both halves are parts of the target.
                unsafe { self.copy_in_pieces(&piece, path, CopyPolicy::Always, stream) }.map(drop)
            })
        };
        let first = Plan { from: plan.to, steps: Default::default(), ..*plan };
        // SAFETY: by the caller's promise; the run is a part of the target.
        let written = unsafe { self.seed(plan.to, plan.run, element, path, stream) }?;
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

    /// Fills a whole run if the driver's fills can, and otherwise its first element. Returns the
    /// number of bytes written.
    ///
    /// # Safety
    /// The run is writable on the stream.
    unsafe fn seed(
        &self,
        at: usize,
        run: usize,
        element: &[u8],
        path: CopyPath,
        stream: StreamHandle,
    ) -> Result<usize> {
        // SAFETY: by the caller's promise; each use below stays inside the run, and is aligned.
        let fill = |at, pattern, count| unsafe { self.fill_run(at, pattern, count, stream) };
        let widths = self.fill_widths(path).iter().copied();
        let widths = widths.filter(|width| (at | element.len()).is_multiple_of(*width));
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
