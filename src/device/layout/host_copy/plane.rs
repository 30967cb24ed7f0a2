//! Two dimensions of a copy, whose memory the caller has vouched for.

use super::Dim;

/// `rows` by `columns` runs of `run` bytes. The target's strides are least along a row.
///
/// Each run's source is readable and its target writable, so a loop that stays within the runs is
/// sound.
#[derive(Clone, Copy)]
pub(super) struct Plane {
    from: usize,
    to: usize,
    run: usize,
    rows: Dim,
    columns: Dim,
}

impl Plane {
    /// # Safety
    /// While the plane is used, the host can read its source and write its target, and they do not
    /// overlap.
    #[inline(always)]
    pub(super) unsafe fn new(
        from: usize,
        to: usize,
        run: usize,
        [rows, columns]: [Dim; 2],
    ) -> Self {
        Self { from, to, run, rows, columns }
    }

    #[inline(always)]
    pub(super) fn run(&self) -> usize {
        self.run
    }

    /// The rows, then the columns.
    #[inline(always)]
    pub(super) fn dims(&self) -> [Dim; 2] {
        [self.rows, self.columns]
    }

    /// The source and the target of one run.
    #[inline(always)]
    pub(super) fn at(&self, row: usize, column: usize) -> (*const u8, *mut u8) {
        let (from, to) = self.rows.advance(self.from, self.to, row);
        let (from, to) = self.columns.advance(from, to, column);
        (from as *const u8, to as *mut u8)
    }

    #[inline(always)]
    pub(super) fn source_at(&self, row: usize, column: usize) -> *const u8 {
        self.at(row, column).0
    }

    #[inline(always)]
    pub(super) fn target_at(&self, row: usize, column: usize) -> *mut u8 {
        self.at(row, column).1
    }

    /// Whether the source is denser down a column than along a row.
    #[inline(always)]
    pub(super) fn is_transposed(&self) -> bool {
        (1..self.columns.from.abs()).contains(&self.rows.from.abs())
    }

    /// Whether each run is one `T`, and each row of the target is an array of them.
    #[inline(always)]
    pub(super) fn writes_rows_of<T>(&self) -> bool {
        self.run == size_of::<T>() && self.columns.to == size_of::<T>() as isize
    }
}
