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

thread_words! {
    /// One block, so that a deleter finds both of its parts with one lookup.
    fn object_words() -> [Cell<usize>; 11]
}

/// How many of our deleters are running, and how many objects are waiting for them.
#[inline(always)]
pub(super) fn deleter_counts() -> [&'static std::cell::Cell<usize>; 2] {
    let [running, waiting, ..] = object_words();
    [running, waiting]
}

/// The words of `spare`.
#[inline(always)]
pub(super) fn spare_words() -> &'static [std::cell::Cell<usize>; 9] {
    let [_, _, spare @ ..] = object_words();
    spare
}
