//! Two axes of a copy, and the choice of a loop for them.

use super::transpose::{self, Vector};
use super::{Step, channels, runs};

/// `rows` by `columns` runs of `run` bytes. The target's strides are least along a row.
///
/// A plane is *valid* if its source is readable, its target writable, and they do not overlap.
#[derive(Clone, Copy)]
pub(super) struct Plane {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) run: usize,
    pub(super) rows: Step,
    pub(super) columns: Step,
}

impl Plane {
    #[inline(always)]
    pub(super) fn at(&self, row: usize, column: usize) -> (*const u8, *mut u8) {
        let (from, to) = self.rows.advance(self.from, self.to, row);
        let (from, to) = self.columns.advance(from, to, column);
        (from as *const u8, to as *mut u8)
    }

    /// Whether the source is denser down a column than along a row.
    #[inline(always)]
    pub(super) fn is_transposed(&self) -> bool {
        (1..self.columns.from.abs()).contains(&self.rows.from.abs())
    }

    /// This and the loops that it calls are always inlined, so that they are compiled with the
    /// caller's instruction set.
    ///
    /// # Safety
    /// The plane is valid, and the processor has `V`'s instructions.
    #[inline(always)]
    pub(super) unsafe fn copy<V: Vector>(&self) {
        // SAFETY: by the caller's promise; each type has the size of a run.
        unsafe {
            let is_done = match self.run {
                1 => self.copy_elements::<V, u8>(),
                2 => self.copy_elements::<V, u16>(),
                4 => self.copy_elements::<V, u32>(),
                8 => self.copy_elements::<V, u64>(),
                _ => false,
            };
            if !is_done {
                runs::copy(self);
            }
        }
    }

    /// Gives false, having copied nothing, if no vector loop suits the strides.
    ///
    /// # Safety
    /// As for `copy`, and a run is one `T`.
    #[inline(always)]
    unsafe fn copy_elements<V: Vector, T>(&self) -> bool {
        // SAFETY: by the caller's promise; both loops need the dense rows that are checked first.
        self.columns.to == size_of::<T>() as isize
            && unsafe { transpose::try_copy::<V, T>(self) || channels::try_copy::<V, T>(self) }
    }
}
