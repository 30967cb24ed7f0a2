//! Native backtraces, in the text form that errors carry.
//!
//! Finding a return address's unwind rule and its source lines is slow, and errors come from the
//! same places again and again. So each thread remembers both, by address, and needs no lock.

mod image;
mod symbols;
mod unwind;

pub(crate) use image::prepare;

use crate::abi::TVMFFIByteArray;
use crate::object::ThreadExit;
use crate::value::byte_array;
use image::Image;
use std::cell::Cell;
use std::ffi::CStr;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use symbols::Lines;
use unwind::{Registers, Rule, Step};

const DEFAULT_LIMIT: usize = 512;
/// Bounds a thread's memory; its sites are forgotten when there are this many.
const MAX_SITES: usize = 4096;

/// The innermost frame, from a caller who knows it better than debug information would.
pub(crate) struct GivenFrame<'a> {
    pub(crate) file: &'a [u8],
    pub(crate) line: i32,
    pub(crate) function: &'a [u8],
}

/// What is known about one return address.
struct Site {
    address: usize,
    /// Compared on each use, since a library can be unloaded and another take its place.
    image: Option<Image>,
    rule: Rule,
    lines: Lines,
}

/// Sorted by address.
#[derive(Default)]
struct Sites(Vec<Site>);

struct Remembered {
    sites: Sites,
    /// The trace that `lend` was last given, and C's description of it.
    lent: (Vec<u8>, TVMFFIByteArray),
}

thread_local! {
    /// Boxed, since `thread_words` is quickest while all thread-locals together are small.
    static REMEMBERED: ManuallyDrop<Cell<Option<Box<Remembered>>>> =
        const { ManuallyDrop::new(Cell::new(None)) };
}

static AT_EXIT: ThreadExit = ThreadExit::new(|| drop(REMEMBERED.with(|slot| slot.take())));

fn with_remembered<T>(with: impl FnOnce(&mut Remembered) -> T) -> T {
    REMEMBERED.with(|slot| {
        let mut remembered = slot.take().unwrap_or_else(|| {
            AT_EXIT.arm();
            Box::new(Remembered { sites: Sites::default(), lent: (Vec::new(), byte_array(&[])) })
        });
        let result = with(&mut remembered);
        slot.set(Some(remembered));
        result
    })
}

impl Sites {
    /// `near` is the previous frame's image, which is usually this frame's too.
    fn find(&mut self, address: usize, near: &mut Option<Image>) -> &Site {
        // A call can be the last instruction of its function, so look just before its return.
        let call = address.wrapping_sub(1);
        if !near.is_some_and(|image| image.contains(call)) {
            *near = Image::containing(call);
        }
        match self.0.binary_search_by_key(&address, |site| site.address) {
            Ok(at) if self.0[at].image == *near => {
                // This may be another file. Stale lines only mislead, but a stale rule would crash.
                if near.is_some_and(|image| image.build_id.is_none() && !image.is_tenon()) {
                    self.0[at].rule =
                        super::stack::on_new_stack(|| Rule::at(call, *near)).unwrap_or(Rule::Other);
                }
                &self.0[at]
            }
            _ => self.learn(address, *near),
        }
    }

    #[cold]
    fn learn(&mut self, address: usize, image: Option<Image>) -> &Site {
        let call = address.wrapping_sub(1);
        let (rule, lines) =
            super::stack::on_new_stack(|| (Rule::at(call, image), symbols::describe(call, image)))
                .unwrap_or((Rule::Other, Lines::default()));
        let full = self.0.len() == MAX_SITES;
        self.0.retain(|site| !full && site.address != address);
        let at = self.0.partition_point(|site| site.address < address);
        self.0.insert(at, Site { address, image, rule, lines });
        &self.0[at]
    }
}

struct Trace {
    text: Vec<u8>,
    frames_left: usize,
    /// The first frame outside Tenon has been written already, from a `GivenFrame`.
    skip_caller: bool,
    cross_boundary: bool,
}

impl Trace {
    fn add(&mut self, lines: &Lines) -> ControlFlow<()> {
        if lines.is_boundary && !self.cross_boundary {
            return ControlFlow::Break(());
        }
        let skipped = !lines.frames.is_empty() && std::mem::take(&mut self.skip_caller);
        let shown = lines.frames.iter().skip(skipped.into()).flatten();
        for line in shown.take(self.frames_left) {
            self.text.extend_from_slice(line);
            self.frames_left -= 1;
        }
        if self.frames_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Follows remembered rules. False if it met a frame that only the system's unwinder can leave.
    fn walk_by_rules(&mut self, sites: &mut Sites) -> bool {
        let Some(mut registers) = Registers::here() else { return false };
        let mut image = None;
        loop {
            let site = sites.find(registers.address(), &mut image);
            if self.add(&site.lines).is_break() {
                return true;
            }
            // SAFETY: the registers are those of a frame of this thread, and the rule is its own.
            match unsafe { registers.step(site.rule) } {
                Step::Caller => {}
                Step::End => return true,
                Step::Unsupported => return false,
            }
        }
    }

    fn walk(&mut self, sites: &mut Sites) {
        let (length, frames_left, skip_caller) =
            (self.text.len(), self.frames_left, self.skip_caller);
        if !self.walk_by_rules(sites) {
            self.text.truncate(length);
            (self.frames_left, self.skip_caller) = (frames_left, skip_caller);
            let mut image = None;
            let _ = unwind::by_system()
                .into_iter()
                .try_for_each(|address| self.add(&sites.find(address, &mut image).lines));
        }
    }
}

/// This thread's frames outside Tenon, innermost first. Unless `cross_boundary`, it ends where an
/// interpreter begins, since that adds its own frames.
pub(crate) fn capture(given: Option<GivenFrame<'_>>, cross_boundary: bool) -> Vec<u8> {
    let mut trace = Trace {
        text: Vec::with_capacity(1000),
        frames_left: limit(),
        skip_caller: given.is_some(),
        cross_boundary,
    };
    if let Some(GivenFrame { file, line, function }) = given.filter(|_| trace.frames_left > 0) {
        write_frame(&mut trace.text, file, line.into(), function);
        trace.frames_left -= 1;
    }
    if trace.frames_left > 0 {
        // Damaged debug information must cost no more than the rest of the trace.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            with_remembered(|remembered| trace.walk(&mut remembered.sites));
        }));
    }
    trace.text
}

/// Keeps a trace, with a NUL after it, until this thread lends another.
pub(crate) fn lend(mut trace: Vec<u8>) -> *const TVMFFIByteArray {
    trace.push(0);
    let description = byte_array(&trace[..trace.len() - 1]);
    with_remembered(|remembered| {
        remembered.lent = (trace, description);
        &raw const remembered.lent.1
    })
}

fn write_frame(out: &mut Vec<u8>, file: &[u8], line: i64, function: &[u8]) {
    const MOST_SHOWN: usize = 1 << 16;
    let [file, function] = [file, function].map(|text| &text[..text.len().min(MOST_SHOWN)]);
    out.extend_from_slice(b"  File \"");
    out.extend_from_slice(file);
    let _ = write!(out, "\", line {line}, in ");
    out.extend_from_slice(function);
    out.push(b'\n');
}

/// `TVM_TRACEBACK_LIMIT`, or the default if that is no number of frames.
fn limit() -> usize {
    // SAFETY: the answer is NULL or a C string, which is read at once.
    let text = unsafe {
        libc::getenv(c"TVM_TRACEBACK_LIMIT".as_ptr()).as_ref().map(|text| CStr::from_ptr(text))
    };
    text.and_then(|text| text.to_str().ok()?.trim().parse().ok()).unwrap_or(DEFAULT_LIMIT)
}
