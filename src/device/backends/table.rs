//! Declares a driver's functions, each once, as checked methods.

use crate::device::hal::{BackendId, Handle, Unique};
use std::ffi::{CStr, c_char};
use std::marker::PhantomData;

/// The type of a parameter in a `driver_table!`.
pub(crate) trait Argument {
    /// Its type in C.
    type Raw;
    /// A handle is checked to be this back end's, and an output for one is marked as such.
    fn into_raw(self, backend: BackendId) -> Self::Raw;
}

/// A type that has no handle in it, and that a driver takes as it is.
pub(crate) trait Plain {}

impl Plain for u8 {}
impl Plain for u16 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for usize {}
impl Plain for i32 {}
impl Plain for i64 {}
impl Plain for f32 {}
impl Plain for CText<'_> {}
impl<T> Plain for *const T {}
impl<T> Plain for *mut T {}
impl<T: Plain> Plain for &T {}
impl<T: Plain> Plain for &mut T {}
impl<T: Plain, const N: usize> Plain for [T; N] {}

impl<T: Plain> Argument for T {
    type Raw = T;

    #[inline]
    fn into_raw(self, _: BackendId) -> T {
        self
    }
}

impl<K> Argument for Handle<'_, K> {
    type Raw = usize;

    #[inline]
    fn into_raw(self, backend: BackendId) -> usize {
        self.bits_for(backend)
    }
}

impl<K> Argument for Unique<K> {
    type Raw = usize;

    fn into_raw(self, backend: BackendId) -> usize {
        self.handle().bits_for(backend)
    }
}

impl<K> Argument for &mut Handle<'_, K> {
    type Raw = *mut usize;

    #[inline]
    fn into_raw(self, backend: BackendId) -> *mut usize {
        self.as_output_of(backend)
    }
}

impl<K> Argument for &mut Unique<K> {
    type Raw = *mut usize;

    fn into_raw(self, backend: BackendId) -> *mut usize {
        self.as_output_of(backend)
    }
}

/// A C string as a driver's parameter.
#[repr(transparent)]
pub(crate) struct CText<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> From<&'a CStr> for CText<'a> {
    fn from(text: &'a CStr) -> Self {
        Self(text.as_ptr(), PhantomData)
    }
}

/// Declares functions that return a status: a struct, its loader, and a checked method for each.
/// As in an `unsafe extern` block, a `safe fn` is sound for any arguments of its types. An
/// `unsafe fn` is private to the declaring module, which wraps it.
///
/// A call may reach a cancellation point, so thread cancellation is held off around it. That is
/// skipped for one that is marked `#[nonblocking]`, which is for those on the path of a launch.
///
/// Each is bound by its own name, unless the table is `named by` a struct of symbol names, which is
/// declared too.
macro_rules! driver_table {
    ($(#[$doc:meta])* struct $table:ident $(named by $names:ident)?;
     $($(#[$speed:ident])? $safety:ident fn $call:ident $args:tt;)*) => {
        driver_table!(@struct $(#[$doc])* $table; $($call $args)*);
        driver_table!(@load $table $($names)?; $($call)*);
        #[allow(non_snake_case, clippy::too_many_arguments, reason = "they are the vendor's")]
        impl $table {
            $(driver_table!(@$safety [$($speed)?] $call $args);)*
        }
    };

    // The struct has each function's symbol and address.
    (@struct $(#[$doc:meta])* $table:ident; $($call:ident($($arg:ident: $type:ty),* $(,)?))*) => {
        $(#[$doc])*
        #[allow(non_snake_case, reason = "they are the vendor's")]
        pub(super) struct $table {
            backend: $crate::device::hal::BackendId,
            errors: &'static dyn $crate::device::backends::status::Errors,
            $($call: (
                &'static str,
                unsafe extern "C" fn(
                    $(<$type as $crate::device::backends::table::Argument>::Raw),*
                ) -> std::ffi::c_int,
            ),)*
        }
    };

    // The loader.
    (@load $table:ident; $($call:ident)*) => {
        driver_table!(@bind $table (); $($call = stringify!($call);)*);
    };
    (@load $table:ident $names:ident; $($call:ident)*) => {
        pub(crate) struct $names {
            $(pub(crate) $call: &'static str,)*
        }
        driver_table!(@bind $table (names: &$names); $($call = names.$call;)*);
    };
    (@bind $table:ident ($($extra:tt)*); $($call:ident = $name:expr;)*) => {
        impl $table {
            pub(super) fn load(
                file: $crate::device::backends::loader::DriverFile,
                errors: &'static dyn $crate::device::backends::status::Errors,
                $($extra)*
            ) -> $crate::error::Result<Self> {
                let backend = file.backend();
                // SAFETY: the table gives each function the prototype in the vendor's header.
                unsafe { Ok(Self { backend, errors, $($call: ($name, file.function($name)?),)* }) }
            }
        }
    };

    // The methods.
    (@safe $speed:tt $call:ident $args:tt) => {
        driver_table!(@method [pub(super)] $speed $call $args);
    };
    (@unsafe $speed:tt $call:ident $args:tt) => {
        driver_table!(@method [unsafe] $speed $call $args);
    };
    (@method [$($qualifier:tt)*] $speed:tt $call:ident($($arg:ident: $type:ty),* $(,)?)) => {
        #[inline]
        $($qualifier)* fn $call(&self, $($arg: $type),*) -> $crate::device::backends::status::Status {
            let (symbol, function) = self.$call;
            $(let $arg = $crate::device::backends::table::Argument::into_raw($arg, self.backend);)*
            // SAFETY: each handle is this driver's. The other arguments' types are enough for a
            // `safe fn`, and the caller of an `unsafe fn` answers for them.
            match driver_table!(@run $speed unsafe { function($($arg),*) }) {
                0 => Ok(()),
                code => Err($crate::device::backends::status::failure(self.errors, symbol, code)),
            }
        }
    };
    (@run [] $call:expr) => { $crate::os::uncancellable(|| $call) };
    (@run [nonblocking] $call:expr) => { $call };
}
pub(crate) use driver_table;
