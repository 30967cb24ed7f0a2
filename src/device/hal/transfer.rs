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
    /// The source and the target are where `path` says, as the back end of `stream` sees them. They
    /// do not overlap, and last until the copy is done. The target is writable.
    #[inline]
    pub(crate) unsafe fn new(plan: &'a Plan, path: CopyPath, stream: StreamHandle<'a>) -> Self {
        Self { plan, path, stream }
    }

    #[inline]
    pub(crate) fn plan(self) -> &'a Plan {
        self.plan
    }

    #[inline]
    pub(crate) fn path(self) -> CopyPath {
        self.path
    }

    #[inline]
    pub(crate) fn stream(self) -> StreamHandle<'a> {
        self.stream
    }
}

/// A strided fill that is safe to queue on its stream.
#[derive(Clone, Copy)]
pub(crate) struct Fill<'a> {
    plan: &'a Plan,
    element: &'a [u8],
    path: CopyPath,
    stream: StreamHandle<'a>,
}

impl<'a> Fill<'a> {
    /// # Safety
    /// `plan` goes from the target to itself. The target is writable, is where `path` says, and lasts
    /// until the fill is done. `element` has the size of its elements, and lies outside it.
    #[inline]
    pub(crate) unsafe fn new(
        plan: &'a Plan,
        element: &'a [u8],
        path: CopyPath,
        stream: StreamHandle<'a>,
    ) -> Self {
        Self { plan, element, path, stream }
    }

    #[inline]
    pub(crate) fn plan(self) -> &'a Plan {
        self.plan
    }

    #[inline]
    pub(crate) fn element(self) -> &'a [u8] {
        self.element
    }

    #[inline]
    pub(crate) fn path(self) -> CopyPath {
        self.path
    }

    #[inline]
    pub(crate) fn stream(self) -> StreamHandle<'a> {
        self.stream
    }
}
