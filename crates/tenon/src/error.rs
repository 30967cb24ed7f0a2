//! Errors, and their way across the C boundary.

use crate::handle::{Handle, SharedHandle};
use crate::runtime::{call, output};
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
pub struct Error(Box<Parts>);

#[derive(Clone, Default)]
struct Parts {
    kind: String,
    message: String,
    backtrace: String,
    cause: Option<Error>,
    object: Option<SharedHandle>,
}

/// Limits how far causes are followed, since native code can make them cyclic.
const MAX_CAUSES: usize = 100;

impl Error {
    /// An error of a kind such as `ValueError`, `TypeError` or `RuntimeError`.
    #[cold]
    pub fn new(kind: impl Into<String>, message: impl Into<String>) -> Self {
        Self(Box::new(Parts { kind: kind.into(), message: message.into(), ..Parts::default() }))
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
        // SAFETY: `raw` is writable, and receives NULL or a reference to an Error.
        unsafe {
            let taken = call!(TVMFFIErrorMoveFromRaised(&mut raw));
            match taken.and_then(|()| Handle::from_owned(raw)) {
                Ok(object) => Self::from_object(object, MAX_CAUSES),
                Err(_) => Self::runtime(format!("a call returned {status} and raised no error")),
            }
        }
    }

    /// # Safety
    /// `object` is an Error.
    unsafe fn from_object(object: Handle, causes_left: usize) -> Self {
        // SAFETY: by the caller's promise. The cell of TVM FFI 0.1.7 and earlier has no cause; the
        // private word in its place is a copy of the kind's address.
        unsafe {
            let cell = &*object.body::<TVMFFIErrorCell>();
            let may_have_cause =
                causes_left > 0 && cell.cause_chain.addr() != cell.kind.data.addr();
            let cause = may_have_cause.then(|| Handle::from_borrowed(cell.cause_chain).ok());
            Self(Box::new(Parts {
                kind: lossy(cell.kind),
                message: lossy(cell.message),
                backtrace: lossy(cell.backtrace),
                cause: cause.flatten().map(|cause| Self::from_object(cause, causes_left - 1)),
                object: Some(SharedHandle(object)),
            }))
        }
    }

    /// Keeps one of ours as it is. Any other is a `RuntimeError`, with its sources as causes.
    pub(crate) fn from_dynamic(error: &(dyn std::error::Error + 'static)) -> Self {
        let chain = std::iter::successors(Some(error), |error| error.source()).take(MAX_CAUSES);
        let link = |cause, error: &(dyn std::error::Error + 'static)| {
            Some(error.downcast_ref::<Self>().cloned().unwrap_or_else(|| {
                let mut ours = Self::runtime(error.to_string());
                ours.0.cause = cause;
                ours
            }))
        };
        let outermost = chain.collect::<Vec<_>>().into_iter().rfold(None, link);
        outermost.expect("the chain starts with `error`")
    }

    fn to_object(&self) -> Result<Handle> {
        let Parts { kind, message, backtrace, cause, object } = &*self.0;
        if let Some(object) = object {
            return Ok(object.0.clone());
        }
        let [kind, message, trace] = [kind, message, backtrace].map(|t| byte_array(t.as_bytes()));
        // SAFETY: the arrays are readable, the cause is an Error, and the output is a new reference.
        unsafe {
            let with_cause = cause.as_ref().map(|cause| {
                let cause = cause.to_object()?;
                let cause = cause.raw();
                let context = null_mut();
                output!(TVMFFIErrorCreateWithCauseAndExtraContext(
                    &kind, &message, &trace, cause, context
                ))
            });
            // Runtimes before 0.1.8 have no causes.
            let plain = || output!(TVMFFIErrorCreate(&kind, &message, &trace));
            Handle::from_owned(with_cause.and_then(Result::ok).map_or_else(plain, Ok)?)
        }
    }

    #[cold]
    fn raise(self) -> c_int {
        // SAFETY: the object is an Error, and the texts are C strings or NULL.
        drop(unsafe {
            match self.to_object() {
                Ok(object) => call!(TVMFFIErrorSetRaised(object.raw())),
                Err(_) => call!(TVMFFIErrorSetRaisedFromCStr(c"MemoryError".as_ptr(), null())),
            }
        });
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
        self.backtrace().lines().try_for_each(|frame| write!(out, "\n{frame}"))?;
        self.0.cause.iter().try_for_each(|cause| write!(out, "\nCaused by {cause:?}"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.cause.as_ref()?)
    }
}
