//! Binds a driver's functions by name, and checks the status of every call.

use crate::error::{Error, Result};
use crate::os::{self, Binding, Library, LoadedFile};
use std::ffi::{CStr, OsStr, c_char, c_int};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

/// A driver's library, which is never closed.
#[derive(Clone, Copy)]
pub(crate) struct DriverFile(Library);

impl DriverFile {
    /// Opens the file that the environment's `variable` names, or else the first of `candidates`
    /// that can be opened.
    pub(crate) fn open<Names: IntoIterator<Item: AsRef<OsStr>>>(
        variable: &str,
        candidates: impl FnOnce() -> Names,
    ) -> Result<Self> {
        if let Some(path) = std::env::var_os(variable).filter(|path| !path.is_empty()) {
            return Self::open_one(&path)
                .map_err(|why| Error::runtime(format!("cannot open {variable}: {why}")));
        }
        let mut reasons = Vec::new();
        for name in candidates() {
            match Self::open_one(name.as_ref()) {
                Ok(file) => return Ok(file),
                Err(why) => {
                    // Report every file that exists but fails to load, and only one missing file.
                    let absent = format!("{}: cannot open", name.as_ref().display());
                    if reasons.is_empty() || !why.starts_with(&absent) {
                        reasons.push(why);
                    }
                }
            }
        }
        Err(Error::runtime(format!("no driver: {}", reasons.join("; "))))
    }

    fn open_one(path: &OsStr) -> Result<Self, String> {
        // SAFETY: the file is the vendor's driver, or one that the user named in its place.
        unsafe { Library::open(Path::new(path), Binding::Now) }
            .map(Self)
            .map_err(|why| why.to_string())
    }

    /// # Safety
    /// `F` is the type of a pointer to the function of that name.
    pub(crate) unsafe fn function<F: Copy>(self, name: &str) -> Result<F> {
        // SAFETY: `F` is the function's type, as this function requires.
        unsafe { self.0.function(name) }.ok_or_else(|| {
            let path = self.0.file().and_then(|file| file.path()).unwrap_or(Path::new("driver"));
            Error::runtime(format!("{}: undefined symbol: {name}", path.display()))
        })
    }

    pub(crate) fn has(self, name: &str) -> bool {
        self.0.symbol(name.as_bytes()).is_some()
    }

    /// The path of the file that defines a symbol: the driver's, or one that it depends on.
    pub(crate) fn path_of(self, name: &str) -> Option<String> {
        let address = self.0.symbol(name.as_bytes())?.addr();
        // SAFETY: the driver is never closed, and so keeps that file loaded.
        Some(unsafe { LoadedFile::containing(address) }?.path()?.display().to_string())
    }
}

/// The path of a library that is already loaded, and whose file name starts with `stem`.
pub(crate) fn mapped(stem: &str) -> Option<PathBuf> {
    let matches = |name: &OsStr| name.as_encoded_bytes().starts_with(stem.as_bytes());
    os::loaded_paths().into_iter().find(|path| path.file_name().is_some_and(matches))
}

/// # Safety
/// `text` is NULL, or a C string.
pub(crate) unsafe fn text_at(text: *const c_char) -> Option<String> {
    // SAFETY: `text` is not NULL, so it is a C string, as this function requires.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// A C string as a driver's parameter.
#[repr(transparent)]
pub(crate) struct CText<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> From<&'a CStr> for CText<'a> {
    fn from(text: &'a CStr) -> Self {
        Self(text.as_ptr(), PhantomData)
    }
}

/// The text in a buffer, up to any NUL.
pub(crate) fn text_in(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// How a driver reports its failures.
pub(crate) trait Errors: Sync {
    fn text(&self, code: c_int) -> Option<String>;

    /// Clears the driver's per-thread last error after a failure, so the host does not see it.
    fn forget_last(&self, _code: c_int) {}
}

/// A status other than 0. It stays a number, since a newer driver may give one unknown to us.
#[derive(Clone, Copy)]
pub(crate) struct Failure {
    pub(crate) code: c_int,
    call: &'static str,
    errors: &'static dyn Errors,
}

pub(crate) type Status = Result<(), Failure>;

#[cold]
pub(crate) fn failure(errors: &'static dyn Errors, call: &'static str, code: c_int) -> Failure {
    errors.forget_last(code);
    Failure { code, call, errors }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = self.errors.text(self.code).unwrap_or_else(|| "unknown error".into());
        write!(out, "{} failed: {text} ({})", self.call.trim_end_matches("_v2"), self.code)
    }
}

impl From<Failure> for Error {
    #[cold]
    fn from(failure: Failure) -> Self {
        Self::runtime(failure.to_string())
    }
}

/// True for success, and false for one of `answers`: statuses such as "not ready" that are no
/// error.
pub(crate) fn succeeded(status: Status, answers: &[c_int]) -> Result<bool> {
    match status {
        Ok(()) => Ok(true),
        Err(failure) if answers.contains(&failure.code) => Ok(false),
        Err(failure) => Err(failure.into()),
    }
}

/// Calls a function that writes one result, which starts as zero since a failure may not write it.
#[inline]
pub(crate) fn read<T: Default>(call: impl FnOnce(&mut T) -> Status) -> Result<T> {
    let mut value = T::default();
    call(&mut value)?;
    Ok(value)
}

/// Declares functions that return a status, each once: a struct, its loader, and a checked method
/// for each. As in an `unsafe extern` block, a `safe fn` is sound for any arguments of its types.
/// An `unsafe fn` is private to the declaring module, which wraps it.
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
    (@safe $speed:tt $call:ident $args:tt) => {
        driver_table!(@method [pub(super)] $speed $call $args);
    };
    (@unsafe $speed:tt $call:ident $args:tt) => {
        driver_table!(@method [unsafe] $speed $call $args);
    };
    (@run [] $call:expr) => { $crate::os::uncancellable(|| $call) };
    (@run [nonblocking] $call:expr) => { $call };
    (@struct $(#[$doc:meta])* $table:ident; $($call:ident($($arg:ident: $type:ty),* $(,)?))*) => {
        $(#[$doc])*
        #[allow(non_snake_case, reason = "they are the vendor's")]
        pub(super) struct $table {
            errors: &'static dyn $crate::device::backends::loader::Errors,
            $($call: (&'static str, unsafe extern "C" fn($($type),*) -> std::ffi::c_int),)*
        }
    };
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
                errors: &'static dyn $crate::device::backends::loader::Errors,
                $($extra)*
            ) -> $crate::error::Result<Self> {
                // SAFETY: the table gives each function the prototype in the vendor's header.
                unsafe { Ok(Self { errors, $($call: ($name, file.function($name)?),)* }) }
            }
        }
    };
    (@method [$($qualifier:tt)*] $speed:tt $call:ident($($arg:ident: $type:ty),* $(,)?)) => {
        #[inline]
        $($qualifier)* fn $call(
            &self,
            $($arg: $type),*
        ) -> $crate::device::backends::loader::Status {
            // SAFETY: by the arguments' types, or else by the caller's promise.
            match driver_table!(@run $speed unsafe { (self.$call.1)($($arg),*) }) {
                0 => Ok(()),
                code => {
                    Err($crate::device::backends::loader::failure(self.errors, self.$call.0, code))
                }
            }
        }
    };
}
pub(crate) use driver_table;
