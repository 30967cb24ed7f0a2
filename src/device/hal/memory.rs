//! Kinds of memory, and the ends of a copy.
#![forbid(unsafe_code)]

use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Memory {
    Device,
    /// Page-locked host memory, which every device can copy from without blocking.
    Pinned,
    /// Moved by the driver to wherever it is used.
    Managed,
}

pub(crate) enum Allocated {
    At(usize),
    /// It has the driver's own error.
    OutOfMemory(Error),
}

/// Where one end of a copy is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Host,
    Managed,
    Device(i32),
}

/// Where a copy goes, and on what kind of stream.
#[derive(Clone, Copy)]
pub(crate) struct CopyPath {
    pub(crate) from: Side,
    pub(crate) to: Side,
    /// The stream's device.
    pub(crate) device: i32,
    pub(crate) is_captured: bool,
}

impl CopyPath {
    /// The source and target devices, if they are two.
    pub(crate) fn peers(self) -> Option<(i32, i32)> {
        match (self.from, self.to) {
            (Side::Device(from), Side::Device(to)) if from != to => Some((from, to)),
            _ => None,
        }
    }
}

/// When a back end should do a strided copy itself. One that it declines goes through the host.
#[derive(Clone, Copy)]
pub(crate) enum CopyPolicy {
    IfEfficient,
    /// Unless it would take a driver call for each element.
    UnlessByElement,
    Always,
}
