//! A value that is made on first use, with no thread ever waiting for another.
#![forbid(unsafe_code)]

use once_cell::race::OnceBox;

/// Threads that come at once may each run the initialiser. The first to finish wins, and the
/// others' values are dropped.
pub(crate) struct OnceCell<T>(OnceBox<T>);

impl<T> OnceCell<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceBox::new())
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&T> {
        self.0.get()
    }

    #[inline]
    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.0.get_or_init(|| Box::new(make()))
    }
}

impl<T> Default for OnceCell<T> {
    fn default() -> Self {
        Self::new()
    }
}
