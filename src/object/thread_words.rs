//! Thread-local integers that a function can keep using after one lookup.
//!
//! In a shared library each use of a thread-local is a call of `__tls_get_addr`.

/// Defines `fn $name() -> &'static [Cell<usize>; $count]`: this thread's words, which start as zero
/// and last as long as it does. A `&Cell` cannot leave its thread.
macro_rules! thread_words {
    ($(#[$doc:meta])* fn $name:ident() -> [Cell<usize>; $count:literal]) => {
        $(#[$doc])*
        #[inline(always)]
        fn $name() -> &'static [std::cell::Cell<usize>; $count] {
            thread_local!(static WORDS: [std::cell::Cell<usize>; $count] =
                const { [const { std::cell::Cell::new(0) }; $count] });
            // SAFETY: the storage has no destructor, and outlasts all code that runs on its thread.
            unsafe { &*WORDS.with(std::ptr::from_ref) }
        }
    };
}

pub(crate) use thread_words;
