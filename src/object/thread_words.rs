//! Thread-local words for the paths that every launch takes.
//!
//! In a shared library, stable Rust reaches a thread-local by calling `__tls_get_addr`, which costs
//! as much as the rest of such a path. A TLS descriptor is the same storage reached by a shorter
//! way, and unlike the initial-exec model it cannot make `dlopen` fail.

/// Defines `fn $name() -> &'static [Cell<usize>; $count]`: this thread's words, which start as zero
/// and last as long as it does. A `&Cell` cannot leave its thread.
macro_rules! thread_words {
    ($(#[$doc:meta])* fn $name:ident() -> [Cell<usize>; $count:literal]) => {
        #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
        std::arch::global_asm!(
            ".pushsection .tbss, \"awT\", @nobits",
            concat!(".globl tenon_", stringify!($name)),
            concat!(".hidden tenon_", stringify!($name)),
            ".balign 8",
            concat!("tenon_", stringify!($name), ": .zero 8 * ", $count),
            ".popsection",
        );

        $(#[$doc])*
        #[inline(always)]
        fn $name() -> &'static [std::cell::Cell<usize>; $count] {
            let words: *const [std::cell::Cell<usize>; $count];
            #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
            // SAFETY: this is the psABI's sequence for a descriptor. It promises to change only
            // `rax`, but some releases of glibc do not keep the vector registers.
            unsafe {
                std::arch::asm!(
                    concat!("leaq tenon_", stringify!($name), "@tlsdesc(%rip), %rax"),
                    concat!("call *tenon_", stringify!($name), "@tlscall(%rax)"),
                    "addq %fs:0, %rax",
                    out("rax") words,
                    clobber_abi("C"),
                    options(att_syntax, pure, nomem),
                );
            }
            #[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
            {
                thread_local!(static WORDS: [std::cell::Cell<usize>; $count] =
                    const { [const { std::cell::Cell::new(0) }; $count] });
                words = WORDS.with(std::ptr::from_ref);
            }
            // SAFETY: the storage has no destructor, and outlasts all code that runs on its thread.
            unsafe { &*words }
        }
    };
}

pub(crate) use thread_words;
