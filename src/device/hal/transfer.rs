//! Copies and fills whose memory the caller has vouched for.

use super::{CopyPath, StreamHandle};
use crate::device::layout::Plan;

/// A strided copy that is safe to queue on its stream.
#[derive(Clone, Copy)]
pub(crate) struct Transfer<'a> {
    plan: &'a Plan,
    path: CopyPath,
    stream: StreamHandle<'a>,
}

impl<'a> Transfer<'a> {
    /// # Safety
    /// Source and target are where `path` says, do not overlap, and last until the copy is done.
    /// The target is writable. The result is given only to the back end of `stream`.
    #[inline]
    pub(crate) unsafe fn new(plan: &'a Plan, path: CopyPath, stream: StreamHandle<'a>) -> Self {
        Self { plan, path, stream }
    }

    #[inline]
    pub(crate) fn parts(self) -> (&'a Plan, CopyPath, StreamHandle<'a>) {
        (self.plan, self.path, self.stream)
    }
}

/// A strided fill that is safe to queue on its stream.
#[derive(Clone, Copy)]
pub(crate) struct Fill<'a> {
    target: Transfer<'a>,
    element: &'a [u8],
}

impl<'a> Fill<'a> {
    /// # Safety
    /// `plan` goes from the target to itself, and `element` has the size of its elements and lies
    /// outside it. Otherwise as for `Transfer::new`.
    #[inline]
    pub(crate) unsafe fn new(
        plan: &'a Plan,
        element: &'a [u8],
        path: CopyPath,
        stream: StreamHandle<'a>,
    ) -> Self {
        Self { target: Transfer { plan, path, stream }, element }
    }

    #[inline]
    pub(crate) fn parts(self) -> (&'a Plan, CopyPath, StreamHandle<'a>) {
        self.target.parts()
    }

    #[inline]
    pub(crate) fn element(self) -> &'a [u8] {
        self.element
    }
}
