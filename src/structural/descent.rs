//! The state that a walk passes down, with its depth limit and cycle detection.
#![forbid(unsafe_code)]

use super::Options;
use super::node::Region;
use crate::error::{Error, Result, descend_by};
use crate::object::Object;
use std::cell::Cell;

/// What a walk is working on: a node's address, and that of the other node or of the walker.
pub(super) type NodeIds = [u64; 2];

/// The state of Brent's cycle detection, which all of a thread's walks share.
struct CycleDetector {
    /// How many calls of `enter` are in progress.
    depth: Cell<usize>,
    /// A node that the walk is inside, or zeros.
    checkpoint: Cell<NodeIds>,
}

thread_local! {
    static CYCLES: CycleDetector =
        const { CycleDetector { depth: Cell::new(0), checkpoint: Cell::new([0; 2]) } };
}

/// No cycle is reported at a lesser depth, so a callback may go round one a few times.
const FIRST_CHECKPOINT: usize = 16;

/// Equality and hashing check their stack and their depth only once in this many levels.
const STRIDE: u16 = 8;

/// What equality and hashing pass from a node to its children. It fits in a register.
#[derive(Clone, Copy)]
pub(super) struct Descent {
    /// How many references to the node this path accounts for. Any more may be another path.
    references: u32,
    /// Wraps around: only its remainder by `STRIDE` matters.
    depth: u16,
    pub(super) region: Region,
}

impl Descent {
    /// The `references` of a value from a hook. It always counts as shared, since it may come
    /// again.
    pub(super) const UNKNOWN: u32 = 0;
    /// The `references` of a value from a getter: the field's, and the getter's.
    pub(super) const FIELD: u32 = 2;

    pub(super) fn root(options: Options) -> Self {
        let region = if options.map_free_vars { Region::Pattern } else { Region::Use };
        Self { references: u32::MAX, depth: 0, region }
    }

    #[inline]
    pub(super) fn child(self, region: Region, references: u32) -> Self {
        Self { references, depth: self.depth.wrapping_add(1), region }
    }

    /// Whether the walk could reach the node in some other way too.
    #[inline]
    pub(super) fn is_shared(self, node: &Object) -> bool {
        !node.has_at_most(self.references)
    }

    /// Whether this is one of the levels at which to call `enter`.
    #[inline]
    pub(super) fn is_checked(self) -> bool {
        self.depth.is_multiple_of(STRIDE)
    }

    /// `enter`, for this level and the unchecked ones below it.
    pub(super) fn enter<T>(ids: NodeIds, body: impl FnOnce() -> Result<T>) -> Result<T> {
        enter_levels(STRIDE.into(), ids, body)
    }
}

/// Runs the walk of one node's children, unless that is too deep or has found a cycle.
#[inline]
pub(super) fn enter<T>(ids: NodeIds, body: impl FnOnce() -> Result<T>) -> Result<T> {
    enter_levels(1, ids, body)
}

/// The depth limit alone would end a cycle too, but only after walking everything that hangs
/// from it a hundred thousand times. So this is Brent's cycle detection: each node is compared
/// with one of its ancestors, the checkpoint, which moves down whenever the depth doubles.
#[inline]
fn enter_levels<T>(levels: usize, ids: NodeIds, body: impl FnOnce() -> Result<T>) -> Result<T> {
    CYCLES.with(|detector| {
        let outer_checkpoint = detector.checkpoint.get();
        if outer_checkpoint == ids {
            return Err(Error::value("the value contains itself: it has a cyclic reference"));
        }
        let depth = detector.depth.get() + 1;
        detector.depth.set(depth);
        let _leave = Leave { detector, outer_checkpoint };
        if depth >= FIRST_CHECKPOINT && depth.is_power_of_two() {
            detector.checkpoint.set(ids);
        }
        descend_by(levels, body)
    })
}

/// Undoes one level of `enter` when it is dropped.
struct Leave<'a> {
    detector: &'a CycleDetector,
    outer_checkpoint: NodeIds,
}

impl Drop for Leave<'_> {
    #[inline]
    fn drop(&mut self) {
        // Decremented, and not restored, since the walks of fibers need not end in order.
        let depth = self.detector.depth.get() - 1;
        self.detector.depth.set(depth);
        self.detector.checkpoint.set(if depth == 0 { [0; 2] } else { self.outer_checkpoint });
    }
}
