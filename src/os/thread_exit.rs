//! Clean-up for thread-locals that must stay usable while their thread ends.

use crate::sync::OnceCell;
use std::ffi::c_void;

/// Empties a thread-local that has no destructor of its own.
///
/// Rust's thread-local destructors make their value unusable, yet callers still raise errors and
/// set streams from later destructors and from `atexit`. A pthread key can be armed again.
pub(crate) struct ThreadExit {
    key: OnceCell<Option<libc::pthread_key_t>>,
    clean: fn(),
}

impl ThreadExit {
    pub(crate) const fn new(clean: fn()) -> Self {
        Self { key: OnceCell::new(), clean }
    }

    /// Has `clean` run when this thread ends. A process that is out of keys leaks instead.
    pub(crate) fn arm(&'static self) {
        let key = self.key.get_or_init(|| {
            let mut key = 0;
            // SAFETY: `key` is writable, and the library is never unloaded, so `run` stays valid.
            let status = unsafe { libc::pthread_key_create(&mut key, Some(run)) };
            (status == 0).then_some(key)
        });
        if let Some(key) = *key {
            // SAFETY: the key exists and is never deleted.
            unsafe { libc::pthread_setspecific(key, std::ptr::from_ref(self).cast()) };
        }
    }
}

unsafe extern "C" fn run(hook: *mut c_void) {
    // SAFETY: the key's only value is the `&'static ThreadExit` that `arm` stored.
    let hook = unsafe { &*hook.cast::<ThreadExit>() };
    (hook.clean)();
}
