//! Error objects.

use super::Result;
use super::backtrace::{self, Extent};
use crate::abi::TVMFFIBacktraceUpdateMode::kTVMFFIBacktraceUpdateModeAppend;
use crate::abi::{TVMFFIByteArray, TVMFFIErrorCell, TVMFFIObjectHandle, index};
use crate::object::{Body, KeepAlive, Obj, Object, ObjectRef, Ref, ThreadSafe, heap};
use crate::sync::OnceCell;
use crate::value::{byte_array, bytes_of};
use std::cell::{Cell, UnsafeCell};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

/// The body of an Error, whoever made it. Code built against 0.1.7 or earlier makes a *short* cell,
/// which ends before the cause.
#[repr(transparent)]
pub(crate) struct ErrorBody(UnsafeCell<TVMFFIErrorCell>);

pub(crate) type ErrorRef = Ref<ErrorBody>;

// SAFETY: every Error has a cell. Where it is the short one, private data makes up the length.
unsafe impl Body for ErrorBody {
    const KEY: &'static str = "ffi.Error";

    fn type_index() -> i32 {
        index::ERROR
    }
}

// SAFETY: safe code only reads an error, and cannot reach the body of its context. A caller who
// changes the backtrace is its sole user.
unsafe impl ThreadSafe for ErrorBody {}

/// An error that Tenon made. Its three texts follow it, until the backtrace is changed.
#[repr(C)]
struct OwnError {
    public: ErrorBody,
    changed_backtrace: Cell<Vec<u8>>,
}

/// What an error is made of.
#[derive(Default)]
pub(crate) struct ErrorParts<'a> {
    pub(crate) kind: &'a [u8],
    pub(crate) message: &'a [u8],
    pub(crate) backtrace: &'a [u8],
    /// The error that led to this one.
    pub(crate) cause: Option<KeepAlive>,
    /// Any object that says more.
    pub(crate) context: Option<KeepAlive>,
}

impl ErrorBody {
    fn cell(&self) -> *mut TVMFFIErrorCell {
        self.0.get()
    }

    fn fields(&self) -> &TVMFFIErrorCell {
        // SAFETY: even a short error is as long as the cell, and only its sole user changes it.
        unsafe { &*self.cell() }
    }

    fn text(&self, pick: fn(&TVMFFIErrorCell) -> &TVMFFIByteArray) -> &[u8] {
        // SAFETY: an error keeps its texts.
        unsafe { bytes_of(pick(self.fields())) }.unwrap_or_default()
    }

    pub(crate) fn kind(&self) -> &[u8] {
        self.text(|cell| &cell.kind)
    }

    pub(crate) fn message(&self) -> &[u8] {
        self.text(|cell| &cell.message)
    }

    pub(crate) fn backtrace(&self) -> &[u8] {
        self.text(|cell| &cell.backtrace)
    }

    /// In a short cell, the private word where the cause would be is a copy of the kind's address.
    fn is_short(&self) -> bool {
        let cell = self.fields();
        cell.cause_chain.cast_const() == cell.kind.data.cast()
    }

    fn link(&self, pick: fn(&TVMFFIErrorCell) -> TVMFFIObjectHandle) -> Option<&Object> {
        if self.is_short() {
            return None;
        }
        // SAFETY: in a whole cell each link is NULL or a reference that the error owns.
        unsafe { Object::from_borrowed(pick(self.fields())) }
    }

    fn cause(&self) -> Option<&Object> {
        self.link(|cell| cell.cause_chain)
    }

    /// # Safety
    /// Threads may share an error, but its context can be any object, such as a List. So no thread
    /// changes that object while another uses it.
    pub(crate) unsafe fn extra_context(&self) -> Option<&Object> {
        self.link(|cell| cell.extra_context)
    }

    /// Its parts, from which to make a changed copy.
    pub(crate) fn parts(&self) -> ErrorParts<'_> {
        ErrorParts {
            kind: self.kind(),
            message: self.message(),
            backtrace: self.backtrace(),
            cause: self.cause().map(KeepAlive::from),
            context: self.link(|cell| cell.extra_context).map(KeepAlive::from),
        }
    }

    /// A report in Python's style: causes first, each with its outermost frame first.
    pub(crate) fn report(&self) -> Result<Vec<u8>> {
        // Ends the loop if a caller has made the causes into a cycle.
        const MAX_CAUSES: usize = 100;
        let causes = std::iter::successors(Some(self), |error| {
            error.cause()?.downcast::<Self>().map(|cause| &**cause)
        });
        let chain: Vec<_> = causes.take(MAX_CAUSES).collect();
        let mut out = Vec::new();
        for error in chain.into_iter().rev() {
            error.append_report(&mut out)?;
        }
        Ok(out)
    }

    fn append_report(&self, out: &mut Vec<u8>) -> Result<()> {
        /// More than the fixed words below take.
        const HEADINGS: usize = 128;
        out.try_reserve(
            HEADINGS + self.kind().len() + self.message().len() + self.backtrace().len(),
        )?;
        if !out.is_empty() {
            out.extend_from_slice(b"\n\nThat error caused this one:\n\n");
        }
        if !self.backtrace().is_empty() {
            out.extend_from_slice(b"Traceback (most recent call last):\n");
        }
        let frames = self.backtrace().rsplit(|&byte| byte == b'\n');
        for frame in frames.filter(|frame| !frame.is_empty()) {
            out.extend_from_slice(frame);
            out.push(b'\n');
        }
        for part in [self.kind(), b": ", self.message()] {
            out.extend_from_slice(part);
        }
        Ok(())
    }
}

/// Copies a text and a NUL to `*next`, and moves that past them.
///
/// # Safety
/// `*next` has room for them.
unsafe fn copy_text(text: &[u8], next: &mut *mut u8) -> TVMFFIByteArray {
    let copy = *next;
    // SAFETY: there is room for the text and a NUL, as this function requires.
    unsafe {
        copy.copy_from_nonoverlapping(text.as_ptr(), text.len());
        copy.add(text.len()).write(0);
        *next = copy.add(text.len() + 1);
    }
    TVMFFIByteArray { data: copy.cast(), size: text.len() }
}

/// An error may use the reserve, but not the part that running work needs in order to end.
fn allocate(size: usize) -> *mut u8 {
    if heap::is_exhausted() { null_mut() } else { heap::allocate_with_reserve(size) }
}

impl ErrorRef {
    /// An error with copies of the texts. `None` if there is no memory for them.
    pub(crate) fn from_parts(parts: ErrorParts<'_>) -> Option<Self> {
        let ErrorParts { kind, message, backtrace, cause, context } = parts;
        let sizes = [kind, message, backtrace].map(|text| text.len() + 1);
        let size = sizes.into_iter().try_fold(0, usize::checked_add)?;
        let into_handle = |link: Option<KeepAlive>| {
            link.map_or(null_mut(), |link| ManuallyDrop::new(link).handle())
        };
        // SAFETY: `OwnError` starts with the cell, and the tail has room for each text and its NUL.
        unsafe {
            let error = Ref::with_tail_from(allocate, index::ERROR, size, |mut tail| {
                let cell = TVMFFIErrorCell {
                    kind: copy_text(kind, &mut tail),
                    message: copy_text(message, &mut tail),
                    backtrace: copy_text(backtrace, &mut tail),
                    update_backtrace: Some(update_backtrace),
                    cause_chain: into_handle(cause),
                    extra_context: into_handle(context),
                };
                OwnError { public: ErrorBody(cell.into()), changed_backtrace: Cell::default() }
            })?;
            Some(error.cast_into())
        }
    }

    /// A copy with another message, or else the error itself if there is no memory for one.
    pub(crate) fn with_message(self, message: &[u8]) -> Self {
        Self::from_parts(ErrorParts { message, ..self.parts() }).unwrap_or(self)
    }

    /// The error, or a copy if its cell is short: newer callers read the whole cell unguarded.
    pub(crate) fn with_whole_cell(self) -> Self {
        if self.is_short() { Self::from_parts(self.parts()).unwrap_or(self) } else { self }
    }

    /// An error with this thread's backtrace, or without if that does not fit. If the message does
    /// not fit either, it is a MemoryError.
    #[inline(always)]
    pub(crate) fn traced(kind: &[u8], message: &[u8]) -> Self {
        let with = |backtrace| {
            Self::from_parts(ErrorParts { kind, message, backtrace, ..Default::default() })
        };
        let backtrace = backtrace::capture(None, Extent::ToInterpreter);
        with(&backtrace).or_else(|| with(b"")).unwrap_or_else(Self::out_of_memory)
    }

    /// One MemoryError for all threads. It is made at load, and never changes.
    #[cold]
    pub(crate) fn out_of_memory() -> Self {
        extern "C" fn ignore(_: TVMFFIObjectHandle, _: *const TVMFFIByteArray, _: i32) {}
        static SHARED: OnceCell<ErrorRef> = OnceCell::new();
        let make = || {
            let parts = ErrorParts {
                kind: b"MemoryError",
                message: b"not enough memory",
                ..Default::default()
            };
            let error = Self::from_parts(parts).expect("there is memory at load");
            // SAFETY: nobody else has the error yet.
            unsafe { (*error.cell()).update_backtrace = Some(ignore) };
            error
        };
        SHARED.get_or_init(make).clone()
    }
}

impl OwnError {
    /// Appends `text` to the backtrace, or replaces that. Without memory nothing changes.
    ///
    /// # Safety
    /// No other thread is using the error, and nothing but `text` borrows its backtrace.
    unsafe fn change_backtrace(&self, text: &[u8], append: bool) {
        let kept = if append { self.public.backtrace() } else { &[] };
        let kept_size = kept.len();
        let size = kept_size + text.len();
        let mut buffer = self.changed_backtrace.take();
        let has_room = kept.as_ptr() == buffer.as_ptr() && size < buffer.capacity();
        let is_own_text = buffer.as_ptr_range().contains(&text.as_ptr());
        if has_room && !is_own_text {
            buffer.truncate(kept_size);
            buffer.extend_from_slice(text);
        } else {
            // Room for twice what is kept, since an interpreter appends once for each of its frames.
            let mut grown = Vec::new();
            if grown.try_reserve_exact(size.saturating_add(kept_size + 1)).is_err() {
                self.changed_backtrace.set(buffer);
                return;
            }
            grown.extend_from_slice(kept);
            grown.extend_from_slice(text);
            buffer = grown;
        }
        buffer.push(0);
        // SAFETY: nothing else is using the cell, and the error keeps the buffer.
        unsafe { (*self.public.cell()).backtrace = byte_array(&buffer[..size]) };
        self.changed_backtrace.set(buffer);
    }
}

impl Drop for OwnError {
    fn drop(&mut self) {
        // Read now, since callers' inlined code replaces the context of an error that it owns.
        let cell = self.public.0.get_mut();
        for link in [cell.cause_chain, cell.extra_context] {
            // SAFETY: each is NULL or a reference that this error owns.
            drop(unsafe { ObjectRef::from_owned(link) });
        }
    }
}

/// Has no way to report a failure, so bad input or a lack of memory leaves the text as it was.
unsafe extern "C" fn update_backtrace(
    error: TVMFFIObjectHandle,
    text: *const TVMFFIByteArray,
    mode: i32,
) {
    // SAFETY: callers find this function in one of our errors, and pass that error, of which they
    // are the only user, with a readable text.
    unsafe {
        let Some(error) = Obj::<OwnError>::from_borrowed(error) else { return };
        let Some(text) = text.as_ref().and_then(|text| bytes_of(text)) else { return };
        error.change_backtrace(text, mode == kTVMFFIBacktraceUpdateModeAppend as i32);
    }
}
