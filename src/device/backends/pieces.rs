//! Makes strided copies and fills out of a driver's runs, rows and narrow fills.

use crate::device::hal::{CopyPath, CopyPolicy, Fill, StreamHandle, Transfer};
use crate::device::layout::{Dim, Plan, walk};
use crate::error::{Error, Result};
use smallvec::SmallVec;

// Only this module can make the next three, and it lends them immutably. Each is a part of a
// `Transfer` or a `Fill`, so it is safe to queue.

/// Contiguous bytes to copy.
pub(crate) struct Run<'a> {
    pub(crate) from: usize,
    pub(crate) to: usize,
    pub(crate) bytes: usize,
    pub(crate) path: CopyPath,
    pub(crate) stream: StreamHandle<'a>,
    _valid: (),
}

/// A 2D copy: rows of `width` bytes, each a pitch after the one before.
pub(crate) struct Rows<'a> {
    pub(crate) from: usize,
    pub(crate) from_pitch: usize,
    pub(crate) to: usize,
    pub(crate) to_pitch: usize,
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) path: CopyPath,
    pub(crate) stream: StreamHandle<'a>,
    _valid: (),
}

/// `count` repeats of a pattern of 1, 2 or 4 bytes, at an address that is aligned to its size.
pub(crate) struct Memset<'a> {
    pub(crate) at: usize,
    pub(crate) pattern: &'a [u8],
    pub(crate) count: usize,
    pub(crate) stream: StreamHandle<'a>,
    _valid: (),
}

/// The largest 2D copy that a driver takes.
pub(crate) struct RowLimits {
    pub(crate) pitch: usize,
    pub(crate) width: usize,
    pub(crate) height: usize,
}

/// Past this many calls, each must move `EFFICIENT_BYTES` to be faster than copying through the
/// host.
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

/// A driver's plain copies and fills.
pub(crate) trait CopyEngine {
    fn copy_run(&self, run: &Run) -> Result<()>;
    /// `None` if there is no 2D copy on this path.
    fn row_limits(&self, path: CopyPath) -> Result<Option<RowLimits>>;
    /// False if the driver refuses the rows, which are then copied one by one.
    fn copy_rows(&self, rows: &Rows) -> Result<bool>;
    /// The sizes of the patterns that `memset` takes, from the widest down to 1.
    fn memset_widths(&self) -> &[usize];
    fn memset(&self, memset: &Memset) -> Result<()>;
}

/// Implements `Backend::copy` with 2D copies where the strides allow, and otherwise run by run.
pub(crate) fn copy(
    engine: &impl CopyEngine,
    transfer: Transfer,
    policy: CopyPolicy,
) -> Result<bool> {
    let plan = transfer.plan();
    if plan.dims.iter().any(|dim| dim.from < 0) {
        return Ok(false);
    }
    let runs: usize = plan.dims.iter().map(|dim| dim.extent).product();
    if let Some(axis) = axis_of_rows(engine, plan, transfer.path())? {
        let height = plan.dims[axis].extent;
        if !policy.accepts(runs / height, height * plan.run, plan.element) {
            return Ok(false);
        }
        if copy_by_rows(engine, transfer, axis)? {
            return Ok(true);
        }
    }
    if !policy.accepts(runs, plan.run, plan.element) {
        return Ok(false);
    }
    let path = transfer.path();
    let stream = transfer.stream();
    walk(&plan.dims, plan.from, plan.to, &mut |from, to| {
        engine.copy_run(&Run { from, to, bytes: plan.run, path, stream, _valid: () })
    })?;
    Ok(true)
}

/// Copies with one 2D copy for each index of the other axes. False if the driver refuses one.
fn copy_by_rows(engine: &impl CopyEngine, transfer: Transfer, axis: usize) -> Result<bool> {
    enum Stop {
        Refused,
        Failed(Error),
    }
    let plan = transfer.plan();
    let mut outer = plan.dims.clone();
    let dim = outer.remove(axis);
    let copied = walk(&outer, plan.from, plan.to, &mut |from, to| {
        let rows = Rows {
            from,
            from_pitch: dim.from as usize,
            to,
            to_pitch: dim.to as usize,
            width: plan.run,
            height: dim.extent,
            path: transfer.path(),
            stream: transfer.stream(),
            _valid: (),
        };
        match engine.copy_rows(&rows) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Stop::Refused),
            Err(error) => Err(Stop::Failed(error)),
        }
    });
    match copied {
        Ok(()) => Ok(true),
        Err(Stop::Refused) => Ok(false),
        Err(Stop::Failed(error)) => Err(error),
    }
}

/// The longest axis whose strides can be a 2D copy's pitches.
fn axis_of_rows(engine: &impl CopyEngine, plan: &Plan, path: CopyPath) -> Result<Option<usize>> {
    if plan.dims.is_empty() {
        return Ok(None);
    }
    let Some(limits) = engine.row_limits(path)?.filter(|limits| plan.run <= limits.width) else {
        return Ok(None);
    };
    let is_pitch =
        |stride: isize| stride > 0 && (plan.run..=limits.pitch).contains(&(stride as usize));
    let fits = |dim: &Dim| dim.extent <= limits.height && is_pitch(dim.from) && is_pitch(dim.to);
    let fitting = plan.dims.iter().enumerate().filter(|(_, dim)| fits(dim));
    Ok(fitting.max_by_key(|(_, dim)| dim.extent).map(|(axis, _)| axis))
}

/// Implements `Backend::fill`: writes the first run, then doubles what is written along each axis.
/// That takes few calls for any element and strides, and no host memory, so a capture can record
/// it.
pub(crate) fn fill(engine: &impl CopyEngine, fill: Fill) -> Result<()> {
    let plan = fill.plan();
    let copy_piece = |piece: Plan| {
        // SAFETY: each piece below goes from one part of the fill's target to a later part.
        let transfer = unsafe { Transfer::new(&piece, fill.path(), fill.stream()) };
        copy(engine, transfer, CopyPolicy::Always)
    };
    let mut written = start_fill(engine, fill)?;
    while written < plan.run {
        let run = written.min(plan.run - written);
        let to = plan.to + written;
        copy_piece(Plan { from: plan.to, to, run, dims: Default::default(), ..*plan })?;
        written += run;
    }
    for (axis, dim) in plan.dims.iter().enumerate().rev() {
        let mut written = 1;
        while written < dim.extent {
            let extent = written.min(dim.extent - written);
            let mut dims = SmallVec::from_slice(&plan.dims[axis + 1..]);
            if extent > 1 {
                dims.insert(0, Dim { extent, ..*dim });
            }
            let to = plan.to + written * dim.to as usize;
            copy_piece(Plan { from: plan.to, to, dims, ..*plan })?;
            written += extent;
        }
    }
    Ok(())
}

/// Fills the whole first run if one memset can, and otherwise its first element. Returns the number
/// of bytes written.
fn start_fill(engine: &impl CopyEngine, fill: Fill) -> Result<usize> {
    let Plan { to: at, run, .. } = *fill.plan();
    let element = fill.element();
    let stream = fill.stream();
    let memset =
        |at, pattern, count| engine.memset(&Memset { at, pattern, count, stream, _valid: () });
    let widths = engine.memset_widths().iter().copied();
    let widths = widths.filter(|width| (at | element.len()).is_multiple_of(*width));
    let repeats = |&width: &usize| element.chunks(width).all(|part| *part == element[..width]);
    if let Some(width) = widths.clone().find(repeats) {
        memset(at, &element[..width], run / width)?;
        return Ok(run);
    }
    let width = widths.max().unwrap_or(1);
    for (index, part) in element.chunks(width).enumerate() {
        memset(at + index * width, part, 1)?;
    }
    Ok(element.len())
}
