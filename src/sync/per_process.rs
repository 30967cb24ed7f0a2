//! State that a forked child starts afresh.
#![forbid(unsafe_code)]

use super::{OnceCell, fork};

/// A `T` for this process. A child gets a default one, and never reads or drops its parent's, so
/// `T` may hold standard locks, a `OnceLock`, condition variables and threads.
pub(crate) struct PerProcess<T>(OnceCell<Instance<T>>);

/// A node of a list with one value for each ancestor process that used it, oldest first.
struct Instance<T> {
    generation: usize,
    value: std::mem::ManuallyDrop<T>,
    successor: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceCell::new())
    }
}

impl<T: Default> PerProcess<T> {
    #[inline]
    pub(crate) fn get(&'static self) -> &'static T {
        let generation = fork::generation();
        let mut link = self;
        loop {
            let instance = link.0.get_or_init(|| Instance {
                generation,
                value: Default::default(),
                successor: Self::new(),
            });
            if instance.generation == generation {
                return &instance.value;
            }
            link = &instance.successor;
        }
    }
}
