//! Errors, and their way across the C boundary.

use crate::handle::{Handle, SharedHandle, create};
use crate::runtime::call;
use crate::sys::TVMFFIErrorCell;
use crate::tensor::unlocked;
use crate::text::{byte_array, lossy};
use std::ffi::c_int;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};

/// The result of anything that can fail with an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with a kind that is named as Python's exceptions are.
///
/// One that came from a call is passed on as the same object, so a Python exception that crosses
/// Rust code arrives as itself.
///
/// ```
/// let error = tenon::Error::new("ValueError", "3 is odd");
/// assert_eq!(error.to_string(), "ValueError: 3 is odd");
/// ```
#[derive(Clone)]
pub struct Error(Box<ErrorData>);

#[derive(Clone, Default)]
struct ErrorData {
    kind: String,
    message: String,
    backtrace: String,
    cause: Option<Error>,
    /// The runtime's object, if the error came from a call and has not been changed.
    object: Option<SharedHandle>,
}

/// Limits how far causes are followed, since native code can make them cyclic.
const MAX_CAUSES: usize = 100;

impl Error {
    /// An error of a kind such as `ValueError`, `TypeError` or `RuntimeError`.
    #[cold]
    pub fn new(kind: impl Into<String>, message: impl Into<String>) -> Self {
        Self(Box::new(ErrorData {
            kind: kind.into(),
            message: message.into(),
            ..ErrorData::default()
        }))
    }

    /// The kind, such as `ValueError`. Unlike the message, it is the same in every release.
    pub fn kind(&self) -> &str {
        &self.0.kind
    }

    /// What went wrong, without the kind.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The native frames where it was raised, one a line and the innermost first. May be empty.
    pub fn backtrace(&self) -> &str {
        &self.0.backtrace
    }

    pub(crate) fn value(message: impl Into<String>) -> Self {
        Self::new("ValueError", message)
    }

    pub(crate) fn wrong_type(message: impl Into<String>) -> Self {
        Self::new("TypeError", message)
    }

    pub(crate) fn runtime(message: impl Into<String>) -> Self {
        Self::new("RuntimeError", message)
    }

    /// Says which argument or item the error is about.
    #[cold]
    pub(crate) fn about(mut self, subject: fmt::Arguments<'_>) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self.0.object = None;
        self
    }

    /// Turns a C function's status into its raised error.
    #[inline]
    pub(crate) fn check(status: c_int) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(Self::take_raised(status)) }
    }

    #[cold]
    fn take_raised(status: c_int) -> Self {
        // Code built for TVM FFI 0.1.7 or earlier says so when Python holds the exception.
        if status == -2 {
            return Self::new("EnvErrorAlreadySet", "");
        }
        let mut raw = null_mut();
        // SAFETY: `raw` is writable. If the call cannot be made, it stays NULL.
        _ = unsafe { call!(TVMFFIErrorMoveFromRaised(&mut raw)) };
        // SAFETY: the runtime gave NULL or a reference, which is now ours.
        match unsafe { Handle::from_owned(raw) } {
            // SAFETY: only an Error can be raised.
            Ok(object) => unsafe { Self::from_object(object, MAX_CAUSES) },
            Err(_) => Self::runtime(format!("a call returned {status} and raised no error")),
        }
    }

    /// # Safety
    /// `object` is an Error.
    unsafe fn from_object(object: Handle, causes_left: usize) -> Self {
        // SAFETY: an Error's body starts with this cell, whose texts are readable and whose cause
        // is NULL or an Error. Any thread may use an Error.
        unsafe {
            let cell = &*object.body::<TVMFFIErrorCell>();
            // TVM FFI 0.1.7 and earlier have no cause, and keep the kind's address in its place.
            let has_cause_field = cell.cause_chain.addr() != cell.kind.data.addr();
            let mut cause = None;
            if has_cause_field
                && causes_left > 0
                && let Ok(handle) = Handle::from_borrowed(cell.cause_chain)
            {
                cause = Some(Self::from_object(handle, causes_left - 1));
            }
            Self(Box::new(ErrorData {
                kind: lossy(cell.kind),
                message: lossy(cell.message),
                backtrace: lossy(cell.backtrace),
                cause,
                object: Some(SharedHandle::new(object)),
            }))
        }
    }

    /// Keeps one of ours as it is. Any other is a `RuntimeError`, with its sources as causes.
    pub(crate) fn from_dynamic(error: &(dyn std::error::Error + 'static)) -> Self {
        Self::from_chain(error, MAX_CAUSES)
    }

    fn from_chain(error: &(dyn std::error::Error + 'static), causes_left: usize) -> Self {
        if let Some(ours) = error.downcast_ref::<Self>() {
            return ours.clone();
        }
        let mut converted = Self::runtime(error.to_string());
        if causes_left > 0
            && let Some(source) = error.source()
        {
            converted.0.cause = Some(Self::from_chain(source, causes_left - 1));
        }
        converted
    }

    fn to_object(&self) -> Result<SharedHandle> {
        if let Some(object) = &self.0.object {
            return Ok(object.clone());
        }
        let kind = byte_array(self.kind().as_bytes());
        let message = byte_array(self.message().as_bytes());
        let backtrace = byte_array(self.backtrace().as_bytes());
        if let Some(cause) = &self.0.cause
            && let Ok(cause) = cause.to_object()
        {
            let cause = cause.raw();
            let context = null_mut();
            // SAFETY: the arrays are readable, and the cause is an Error.
            let created = unsafe {
                create!(TVMFFIErrorCreateWithCauseAndExtraContext(
                    &kind, &message, &backtrace, cause, context
                ))
            };
            // Runtimes before 0.1.8 lack that function, and get the error without its cause.
            if created.is_ok() {
                return created;
            }
        }
        // SAFETY: the arrays are readable.
        unsafe { create!(TVMFFIErrorCreate(&kind, &message, &backtrace)) }
    }

    /// Leaves the error for this thread's C caller, and gives the status that says so.
    #[cold]
    fn raise(self) -> c_int {
        // With no runtime, there is nobody to tell.
        _ = match self.to_object() {
            // SAFETY: the object is an Error.
            Ok(object) => unsafe { call!(TVMFFIErrorSetRaised(object.raw())) },
            // SAFETY: the kind is a C string, and the message may be NULL.
            Err(_) => unsafe {
                call!(TVMFFIErrorSetRaisedFromCStr(c"MemoryError".as_ptr(), null()))
            },
        };
        -1
    }

    #[cold]
    fn from_panic(payload: Box<dyn std::any::Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        let error = Self::runtime(format!("Rust code panicked: {text}"));
        drop_quietly(payload);
        error
    }
}

/// Runs Rust code for a C caller: gives 0, or raises its error or panic and gives -1.
#[inline]
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> c_int {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => 0,
        Ok(Err(error)) => error.raise(),
        Err(payload) => Error::from_panic(payload).raise(),
    }
}

/// Drops a value where a panic must not unwind, as in a deleter that C calls.
pub(crate) fn drop_quietly<T>(value: T) {
    unlocked(|| {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| drop(value))) {
            // Dropping the payload could panic too. That second payload is leaked.
            std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(payload))));
        }
    });
}

impl From<std::collections::TryReserveError> for Error {
    fn from(error: std::collections::TryReserveError) -> Self {
        Self::new("MemoryError", error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.kind(), self.message())
    }
}

/// Adds the backtrace and the causes, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{self}")?;
        for frame in self.backtrace().lines() {
            write!(out, "\n{frame}")?;
        }
        if let Some(cause) = &self.0.cause {
            write!(out, "\nCaused by {cause:?}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.cause.as_ref()?)
    }
}
