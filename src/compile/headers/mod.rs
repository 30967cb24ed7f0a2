//! The standard headers that GPU source often includes, and that its compilers have no copy of.
#![forbid(unsafe_code)]

/// A header that exists only in memory: its name, and its text.
pub(crate) type Header<'a> = (&'a str, &'a str);

/// NVRTC has `size_t`, `printf`, `assert`, `memcpy` and `malloc` built in.
const BUILT_IN: &str = "namespace std { using ::size_t; using ::ptrdiff_t; }\n";

/// The header of the same name in CUDA's C++ library (CCCL), under `std`.
macro_rules! from_cccl {
    ($name:literal) => {
        (
            $name,
            concat!(
                "#include <cuda/std/",
                $name,
                ">\nnamespace std { using namespace ::cuda::std; }\n"
            ),
        )
    };
}

/// For both vendors.
pub(super) const NUMERIC: [Header<'static>; 8] = [
    ("stdint.h", include_str!("stdint.h")),
    ("cstdint", "#include <stdint.h>\n"),
    ("math.h", include_str!("math.h")),
    ("cmath", "#include <math.h>\n"),
    ("limits.h", include_str!("limits.h")),
    ("climits", "#include <limits.h>\n"),
    ("float.h", "#include <limits.h>\n"),
    ("cfloat", "#include <limits.h>\n"),
];

pub(super) const NVRTC_ONLY: [Header<'static>; 15] = [
    ("assert.h", BUILT_IN),
    ("cassert", BUILT_IN),
    ("stddef.h", BUILT_IN),
    ("cstddef", BUILT_IN),
    ("stdio.h", BUILT_IN),
    ("cstdio", BUILT_IN),
    ("stdlib.h", BUILT_IN),
    ("cstdlib", BUILT_IN),
    ("string.h", BUILT_IN),
    ("cstring", BUILT_IN),
    from_cccl!("array"),
    from_cccl!("limits"),
    from_cccl!("tuple"),
    from_cccl!("type_traits"),
    from_cccl!("utility"),
];
