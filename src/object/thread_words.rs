//! Thread-local words for the paths that every launch takes.
//!
//! In a shared library, stable Rust reaches a thread-local by calling `__tls_get_addr`, which costs
//! as much as the rest of such a path. A TLS descriptor is the same storage reached by a shorter
//! way, and unlike the initial-exec model it cannot make `dlopen` fail.
//!
//! After `dlopen`, glibc takes the shortest way only if all of the library's thread-locals fit in
//! 512 bytes, which `ctests/host/small_thread_locals.sh` checks.

/// Defines `fn $name() -> &'static [Cell<usize>; $count]`: this thread's words, which start as zero
/// and last as long as it does. A `&Cell` cannot leave its thread.
macro_rules! thread_words {
    ($(#[$doc:meta])* fn $name:ident() -> [Cell<usize>; $count:literal]) => {
        #[cfg(all(target_arch = "x86_64", not(target_feature = "avx512f")))]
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
            #[cfg(all(target_arch = "x86_64", not(target_feature = "avx512f")))]
            // SAFETY: this is the psABI's sequence for a descriptor. It promises to change only
            // `rax`, but some releases of glibc do not keep the vector registers. A build for
            // AVX-512 has more of those, and takes the portable way.
            unsafe {
                std::arch::asm!(
                    concat!("leaq tenon_", stringify!($name), "@tlsdesc(%rip), %rax"),
                    concat!("call *tenon_", stringify!($name), "@tlscall(%rax)"),
                    "addq %fs:0, %rax",
                    out("rax") words,
                    out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _, out("xmm4") _,
                    out("xmm5") _, out("xmm6") _, out("xmm7") _, out("xmm8") _, out("xmm9") _,
                    out("xmm10") _, out("xmm11") _, out("xmm12") _, out("xmm13") _,
                    out("xmm14") _, out("xmm15") _,
                    options(att_syntax, pure, nomem),
                );
            }
            #[cfg(not(all(target_arch = "x86_64", not(target_feature = "avx512f"))))]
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

thread_words! {
    /// One block, so that a deleter finds both of its parts with one lookup.
    fn object_words() -> [Cell<usize>; 7]
}

/// How many of our deleters are running, and how many objects are waiting for them.
#[inline(always)]
pub(super) fn deleter_counts() -> [&'static std::cell::Cell<usize>; 2] {
    let [running, waiting, ..] = object_words();
    [running, waiting]
}

/// The first spare block of each size, and then one more than how many to keep.
#[inline(always)]
pub(super) fn spare_blocks() -> &'static [std::cell::Cell<usize>; 5] {
    let [_, _, spare @ ..] = object_words();
    spare
}
