//! What a piece of work does with memory.
#![forbid(unsafe_code)]

/// Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Read,
    /// A function that declares nothing was given it.
    MayWrite,
    Write,
}

impl Access {
    pub(super) fn writes(self) -> bool {
        self != Self::Read
    }

    /// Two uses of the same memory need an order unless both only read it.
    pub(super) fn conflicts_with(self, other: Self) -> bool {
        self.writes() || other.writes()
    }
}
