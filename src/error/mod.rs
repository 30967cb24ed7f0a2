//! Errors, and how they cross between Rust and C.

pub(crate) mod backtrace;
mod guard;
mod memory;
mod object;
pub(crate) mod raised;
mod stack;

pub(crate) use guard::{catch_foreign, check_status, guard, guard_as_value};
pub(crate) use memory::{TryPush, TryPut, check_memory, require_memory, try_collect, try_concat};
pub(crate) use object::{ErrorBody, ErrorParts, ErrorRef};
pub(crate) use stack::{MAX_DEPTH, descend, descend_by};

use crate::object::heap;
use std::any::Any;
use std::fmt;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind that stands for an exception which Python already holds. It has no message.
const ALREADY_SET_KIND: &str = "EnvErrorAlreadySet";

/// Makes the shared `MemoryError` at load, while there is memory for it.
pub(crate) fn prepare() {
    drop(ErrorRef::out_of_memory());
}

/// The error of every fallible function here. It gets a backtrace only when it leaves Rust.
pub(crate) struct Error(Box<Form>);

enum Form {
    /// One of Tenon's own, which is not an object yet.
    Described { kind: &'static str, message: String },
    /// An Error object, such as one that a caller's function raised.
    Made(ErrorRef),
}

impl Error {
    /// `kind` is named as Python's exceptions are; the common ones have their own constructors.
    #[cold]
    pub(crate) fn new(kind: &'static str, message: impl Into<String>) -> Self {
        Self(Box::new(Form::Described { kind, message: message.into() }))
    }

    #[cold]
    pub(crate) fn runtime(message: impl Into<String>) -> Self {
        Self::new("RuntimeError", message)
    }

    #[cold]
    pub(crate) fn value(message: impl Into<String>) -> Self {
        Self::new("ValueError", message)
    }

    #[cold]
    pub(crate) fn wrong_type(message: impl Into<String>) -> Self {
        Self::new("TypeError", message)
    }

    #[cold]
    pub(crate) fn index(message: impl Into<String>) -> Self {
        Self::new("IndexError", message)
    }

    #[cold]
    pub(crate) fn internal(message: impl Into<String>) -> Self {
        Self::new("InternalError", message)
    }

    /// `what` could not be allocated.
    #[cold]
    pub(crate) fn no_memory(what: impl fmt::Display) -> Self {
        Self::new("MemoryError", format!("not enough memory for {what}"))
    }

    #[cold]
    fn from_panic(panic: Box<dyn Any + Send>) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Self::internal(format!("a bug in Tenon: {text}"))
    }

    pub(crate) fn kind(&self) -> &[u8] {
        match &*self.0 {
            Form::Described { kind, .. } => kind.as_bytes(),
            Form::Made(error) => error.kind(),
        }
    }

    pub(crate) fn message(&self) -> &[u8] {
        match &*self.0 {
            Form::Described { message, .. } => message.as_bytes(),
            Form::Made(error) => error.message(),
        }
    }

    /// The same error, with `place` before its message.
    #[cold]
    pub(crate) fn within(self, place: impl fmt::Display) -> Self {
        if self.kind() == ALREADY_SET_KIND.as_bytes() {
            return self;
        }
        let error = self.into_object();
        let message = format!("{place}: {}", Lossy(error.message()));
        error.with_message(message.as_bytes()).into()
    }

    /// The error as callers see it. One that Tenon described gets its backtrace now.
    #[inline(always)]
    pub(crate) fn into_object(self) -> ErrorRef {
        match *self.0 {
            Form::Described { kind, message } => ErrorRef::traced(kind.as_ref(), message.as_ref()),
            Form::Made(error) => error,
        }
    }
}

impl From<ErrorRef> for Error {
    #[cold]
    fn from(error: ErrorRef) -> Self {
        Self(Box::new(Form::Made(error)))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", Lossy(self.kind()), Lossy(self.message()))
    }
}

/// Refuses a name, path, doc or metadata that is too long, or that there is no memory to copy.
pub(crate) fn bounded(text: &[u8], what: impl fmt::Display) -> Result<&[u8]> {
    const LONGEST: usize = 1 << 20;
    if text.len() > LONGEST {
        return Err(Error::value(format!("{what} is longer than {LONGEST} bytes")));
    }
    // A name is copied a few times.
    require_memory(8 * text.len(), what)?;
    Ok(text)
}

/// Shows a caller's bytes, which need not be UTF-8, in a message. A huge text is cut short.
pub(crate) struct Lossy<'a>(pub(crate) &'a [u8]);

impl fmt::Display for Lossy<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_SHOWN: usize = 1 << 16;
        const ALWAYS_SHOWN: usize = heap::SMALL / 16;
        let mut length = self.0.len().min(MOST_SHOWN);
        if length > ALWAYS_SHOWN && !heap::can_allocate(16 * length) {
            length = ALWAYS_SHOWN;
        }
        let (shown, rest) = self.0.split_at(length);
        out.write_str(&String::from_utf8_lossy(shown))?;
        out.write_str(if rest.is_empty() { "" } else { "..." })
    }
}
