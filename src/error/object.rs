//! Error objects.

use super::{Result, backtrace};
use crate::abi::TVMFFIBacktraceUpdateMode::kTVMFFIBacktraceUpdateModeAppend;
use crate::abi::{TVMFFIByteArray, TVMFFIErrorCell, TVMFFIObjectHandle, index};
use crate::object::{Body, KeepAlive, Obj, Object, ObjectRef, Ref, ThreadSafe, heap};
use crate::sync::OnceCell;
use crate::value::{byte_array, bytes_of};
use std::cell::{Cell, UnsafeCell};
use std::mem::ManuallyDrop;

/// Anyone's error. It is read field by field, since the oldest callers' cells are shorter.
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
struct Own {
    public: ErrorBody,
    changed_backtrace: Cell<Vec<u8>>,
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

    /// Whether code built against 0.1.7 or earlier made it. Its cell ends before the cause, and
    /// the private word there is a copy of the kind's address.
    fn is_short(&self) -> bool {
        let cell = self.fields();
        cell.cause_chain.cast_const() == cell.kind.data.cast()
    }

    fn link(&self, pick: fn(&TVMFFIErrorCell) -> TVMFFIObjectHandle) -> Option<&Object> {
        // SAFETY: in a whole cell each word is NULL or a reference that the error owns.
        (!self.is_short()).then(|| unsafe { Object::from_borrowed(pick(self.fields())) })?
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

    /// The cause and the extra context, to put in another error.
    pub(crate) fn links(&self) -> [Option<KeepAlive>; 2] {
        [self.cause(), self.link(|cell| cell.extra_context)].map(|link| link.map(KeepAlive::from))
    }

    /// A report in Python's style: causes first, each with its outermost frame first.
    pub(crate) fn report(&self) -> Result<Vec<u8>> {
        // Ends the loop if a caller has made the causes into a cycle.
        const MAX_CAUSES: usize = 100;
        let causes = std::iter::successors(Some(self), |error| {
            error.cause()?.downcast::<Self>().map(|cause| &**cause)
        });
        let mut out = Vec::new();
        for error in causes.take(MAX_CAUSES).collect::<Vec<_>>().into_iter().rev() {
            const MOST_ADDED: usize = 128;
            let texts = [error.kind(), error.message(), error.backtrace()];
            out.try_reserve(texts.iter().fold(MOST_ADDED, |size, text| size + text.len()))?;
            if !out.is_empty() {
                out.extend_from_slice(b"\n\nThat error caused this one:\n\n");
            }
            if !error.backtrace().is_empty() {
                out.extend_from_slice(b"Traceback (most recent call last):\n");
            }
            let frames = error.backtrace().rsplit(|&byte| byte == b'\n');
            for frame in frames.filter(|frame| !frame.is_empty()) {
                out.extend_from_slice(frame);
                out.push(b'\n');
            }
            for part in [error.kind(), b": ", error.message()] {
                out.extend_from_slice(part);
            }
        }
        Ok(out)
    }
}

impl ErrorRef {
    /// The error, or a copy if its cell is short: newer callers read the whole cell unguarded.
    pub(crate) fn with_whole_cell(self) -> Self {
        let copy = || Self::create([self.kind(), self.message(), self.backtrace()], [None, None]);
        self.is_short().then(copy).flatten().unwrap_or(self)
    }

    /// Copies the kind, the message and the backtrace. `None` if there is no memory for them.
    pub(crate) fn create(texts: [&[u8]; 3], links: [Option<KeepAlive>; 2]) -> Option<Self> {
        let size = texts.iter().try_fold(3usize, |size, text| size.checked_add(text.len()))?;
        let allocate = |size| {
            if heap::is_exhausted() {
                std::ptr::null_mut()
            } else {
                heap::allocate_with_reserve(size)
            }
        };
        // SAFETY: `Own` starts with the cell, and the tail has room for each text and its NUL.
        unsafe {
            let error = Ref::with_tail_from(allocate, index::ERROR, size, |mut tail| {
                let [kind, message, backtrace] = texts.map(|text| {
                    let copy = TVMFFIByteArray { data: tail.cast(), size: text.len() };
                    tail.copy_from_nonoverlapping(text.as_ptr(), text.len());
                    tail.add(text.len()).write(0);
                    tail = tail.add(text.len() + 1);
                    copy
                });
                let [cause_chain, extra_context] = links.map(|link| {
                    link.map_or(std::ptr::null_mut(), |link| ManuallyDrop::new(link).handle())
                });
                let cell = TVMFFIErrorCell {
                    kind,
                    message,
                    backtrace,
                    update_backtrace: Some(update_backtrace),
                    cause_chain,
                    extra_context,
                };
                Own { public: ErrorBody(cell.into()), changed_backtrace: Cell::default() }
            });
            Some(error?.cast_into())
        }
    }

    /// An error with this thread's backtrace, or without if that does not fit. If the message does
    /// not fit either, it is a MemoryError.
    #[inline(always)]
    pub(crate) fn traced(kind: &[u8], message: &[u8]) -> Self {
        let trace = backtrace::capture(None, false);
        Self::create([kind, message, &trace], [None, None])
            .or_else(|| Self::create([kind, message, b""], [None, None]))
            .unwrap_or_else(Self::out_of_memory)
    }

    /// One MemoryError for all threads. It is made at load, and never changes.
    #[cold]
    pub(crate) fn out_of_memory() -> Self {
        extern "C" fn ignore(_: TVMFFIObjectHandle, _: *const TVMFFIByteArray, _: i32) {}
        static SHARED: OnceCell<ErrorRef> = OnceCell::new();
        let make = || {
            let error = Self::create([b"MemoryError", b"not enough memory", b""], [None, None]);
            let error = error.expect("there is memory at load");
            // SAFETY: nobody else has the error yet.
            unsafe { (*error.cell()).update_backtrace = Some(ignore) };
            error
        };
        SHARED.get_or_init(make).clone()
    }
}

impl Drop for Own {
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
    // SAFETY: callers find this function in one of our errors, and pass that error to it.
    let given =
        unsafe { (Obj::<Own>::from_borrowed(error), text.as_ref().and_then(|t| bytes_of(t))) };
    let (Some(error), Some(text)) = given else { return };
    let append = mode == kTVMFFIBacktraceUpdateModeAppend as i32;
    let kept = if append { error.public.backtrace() } else { &[] };
    let kept_size = kept.len();
    let size = kept.len() + text.len();
    let mut buffer = error.changed_backtrace.take();
    let has_room = kept.as_ptr() == buffer.as_ptr() && size < buffer.capacity();
    if has_room && !buffer.as_ptr_range().contains(&text.as_ptr()) {
        buffer.truncate(kept_size);
        buffer.extend_from_slice(text);
    } else {
        // Twice what is kept, since an interpreter appends once for each of its frames.
        let mut grown = Vec::new();
        if grown.try_reserve_exact(size.saturating_add(kept_size + 1)).is_err() {
            return error.changed_backtrace.set(buffer);
        }
        [kept, text].iter().for_each(|part| grown.extend_from_slice(part));
        buffer = grown;
    }
    buffer.push(0);
    // SAFETY: the caller is the error's only user, and the error keeps the buffer.
    unsafe { (*error.public.cell()).backtrace = byte_array(&buffer[..size]) };
    error.changed_backtrace.set(buffer);
}
