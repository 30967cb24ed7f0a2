//! The state that a walk passes down, with its depth limit and cycle detection.

use super::Options;
use super::node::Region;
use crate::error::{Error, Result, descend_by};
use crate::object::{Object, thread_words};
use std::cell::Cell;

/// What a walk is working on: a node's address, and that of the other node or of the walker.
pub(super) type NodeIds = [u64; 2];

thread_words! {
    /// The nesting depth of this thread's walks, and the checkpoint of Brent's cycle detection.
    fn cycle_state() -> [Cell<usize>; 3]
}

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
    /// For a value that a hook passes, which it may well pass again.
    pub(super) const UNKNOWN: u32 = 0;
    /// For a value from a getter: the field's reference, and the getter's.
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
    pub(super) fn enter<T>(place: NodeIds, body: impl FnOnce() -> Result<T>) -> Result<T> {
        enter_levels(STRIDE.into(), place, body)
    }
}

/// Runs the walk of one node's children, unless that is too deep or has found a cycle.
#[inline]
pub(super) fn enter<T>(place: NodeIds, body: impl FnOnce() -> Result<T>) -> Result<T> {
    enter_levels(1, place, body)
}

/// The depth limit alone would end a cycle too, but only after walking everything that hangs
/// from it a hundred thousand times. So this is Brent's cycle detection: each place is compared
/// with one earlier place, which moves down whenever the depth doubles.
#[inline]
fn enter_levels<T>(levels: usize, place: NodeIds, body: impl FnOnce() -> Result<T>) -> Result<T> {
    /// No cycle is reported at a lesser depth, so a callback may go round one a few times.
    const FIRST_CHECKPOINT: usize = 16;
    /// Decrements the depth rather than restoring it, since fibers' walks need not end in order.
    struct Leave(&'static [Cell<usize>; 3], [usize; 2]);

    impl Drop for Leave {
        #[inline]
        fn drop(&mut self) {
            let [entered, checkpoint @ ..] = self.0;
            entered.set(entered.get() - 1);
            let before = if entered.get() == 0 { [0; 2] } else { self.1 };
            checkpoint.iter().zip(before).for_each(|(word, before)| word.set(before));
        }
    }

    let words @ [entered, checkpoint @ ..] = cycle_state();
    let place = place.map(|address| address as usize);
    if checkpoint.each_ref().map(Cell::get) == place {
        return Err(Error::value("the value contains itself: it has a cyclic reference"));
    }
    let _outer = Leave(words, checkpoint.each_ref().map(Cell::get));
    entered.set(entered.get() + 1);
    if entered.get() >= FIRST_CHECKPOINT && entered.get().is_power_of_two() {
        checkpoint.iter().zip(place).for_each(|(word, address)| word.set(address));
    }
    descend_by(levels, body)
}
