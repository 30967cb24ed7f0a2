//! Native backtraces, in the text form that errors carry.
//!
//! Finding a return address's source lines is slow, and errors come from the same places again and
//! again. So each thread caches them, by address.

mod debug_info;
mod symbols;

use crate::abi::TVMFFIByteArray;
use crate::object::heap;
use crate::os::{self, FileIdentity, LoadedFile, ThreadExit};
use crate::value::byte_array;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use symbols::Lines;

const DEFAULT_LIMIT: usize = 512;
/// Bounds a thread's memory; its cache is emptied when there are this many.
const MAX_SITES: usize = 4096;
/// Bounds a walk, which may pass many frames that are not shown.
const MAX_FRAMES: usize = 4096;

/// The innermost frame, from a caller who knows it better than debug information would.
pub(crate) struct GivenFrame<'a> {
    pub(crate) file: &'a [u8],
    pub(crate) line: i32,
    pub(crate) function: &'a [u8],
}

/// Where a backtrace ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// Where Python's interpreter begins, since that adds its own frames.
    ToInterpreter,
    WholeStack,
}

/// What is known about one return address.
struct Site {
    address: usize,
    /// Compared on each use, since a library can be unloaded and another take its place.
    file: Option<FileIdentity>,
    lines: Lines,
}

/// Sorted by address.
#[derive(Default)]
struct Sites(Vec<Site>);

struct ThreadCache {
    sites: Sites,
    /// The trace that `lend` was last given.
    lent_text: Vec<u8>,
    /// Points at `lent_text`.
    lent: TVMFFIByteArray,
}

thread_local! {
    static CACHE: ManuallyDrop<Cell<Option<Box<ThreadCache>>>> =
        const { ManuallyDrop::new(Cell::new(None)) };
}

static AT_EXIT: ThreadExit = ThreadExit::new(|| drop(CACHE.with(|slot| slot.take())));

impl ThreadCache {
    /// Moves this thread's cache out of its slot. An error that a signal handler or an allocator
    /// raises meanwhile then starts a new one.
    fn take() -> Box<Self> {
        if let Some(cache) = CACHE.with(|slot| slot.take()) {
            return cache;
        }
        AT_EXIT.arm();
        Box::new(Self { sites: Sites::default(), lent_text: Vec::new(), lent: byte_array(&[]) })
    }

    fn put_back(self: Box<Self>) {
        CACHE.with(|slot| slot.set(Some(self)));
    }
}

impl Sites {
    fn get(&self, address: usize, file: Option<FileIdentity>) -> Option<&Lines> {
        let at = self.0.binary_search_by_key(&address, |site| site.address).ok()?;
        let site = &self.0[at];
        (site.file == file).then_some(&site.lines)
    }

    fn insert(&mut self, site: Site) {
        if self.0.len() == MAX_SITES {
            self.0.clear();
        }
        // The cache outgrows what the reserve serves, and raising an error must not fail.
        if self.0.try_reserve(1).is_err() {
            return;
        }
        match self.0.binary_search_by_key(&site.address, |other| other.address) {
            Ok(at) => self.0[at] = site,
            Err(at) => self.0.insert(at, site),
        }
    }
}

/// A backtrace that is being written.
struct Trace {
    text: Vec<u8>,
    frames_left: usize,
    /// The first frame outside Tenon has been written already, from a `GivenFrame`.
    skip_caller: bool,
    extent: Extent,
}

impl Trace {
    fn add(&mut self, lines: &Lines) -> ControlFlow<()> {
        if lines.is_interpreter && self.extent == Extent::ToInterpreter {
            return ControlFlow::Break(());
        }
        let mut frames = lines.frames.as_slice();
        if self.skip_caller && !frames.is_empty() {
            self.skip_caller = false;
            frames = &frames[1..];
        }
        for line in frames.iter().flatten().take(self.frames_left) {
            if self.text.try_reserve(line.len() + 1).is_err() {
                return ControlFlow::Break(());
            }
            self.text.extend_from_slice(line);
            self.frames_left -= 1;
        }
        if self.frames_left == 0 || lines.is_outermost {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    /// Unwinds, and adds frames as long as the cache has them. Returns the addresses of the rest.
    #[inline(always)]
    fn add_known(&mut self, sites: &Sites) -> Vec<usize> {
        let mut unknown = Vec::new();
        let mut file = None::<LoadedFile<'_>>;
        let mut identity = None;
        os::unwind::for_each_frame(|return_address| {
            // A call can be the last instruction of its function, so look just before its return.
            let address = return_address - 1;
            if unknown.is_empty() {
                if !file.is_some_and(|file| file.contains(address)) {
                    // SAFETY: the file has a frame on this stack, so it cannot be unloaded.
                    file = unsafe { LoadedFile::containing(address) };
                    identity = file.filter(|file| !file.is_tenon()).map(|file| file.identity());
                }
                if file.is_some_and(|file| file.is_tenon()) {
                    return ControlFlow::Continue(());
                }
                if let Some(lines) = sites.get(address, identity) {
                    return self.add(lines);
                }
            }
            if unknown.len() == MAX_FRAMES || unknown.try_reserve(1).is_err() {
                return ControlFlow::Break(());
            }
            unknown.push(address);
            ControlFlow::Continue(())
        });
        unknown
    }

    /// Adds the frames at `addresses`, and caches them. That reads files, which takes more stack
    /// than a fiber may have, so it runs on a new one.
    #[cold]
    #[inline(never)]
    fn add_unknown(&mut self, sites: &mut Sites, addresses: &[usize]) {
        let add = |&address| {
            // SAFETY: `add_known` found the addresses further up this stack.
            let file = unsafe { LoadedFile::containing(address) };
            let identity = file.map(|file| file.identity());
            if let Some(lines) = sites.get(address, identity) {
                return self.add(lines);
            }
            let lines = symbols::describe(address, file);
            let next = self.add(&lines);
            sites.insert(Site { address, file: identity, lines });
            next
        };
        // Damaged debug information must cost no more than the rest of the trace.
        let add_all = AssertUnwindSafe(|| addresses.iter().try_for_each(add));
        super::stack::on_new_stack(|| drop(catch_unwind(add_all)));
    }
}

/// This thread's frames outside Tenon, innermost first. It ends early if memory runs out.
#[inline(always)]
pub(crate) fn capture(given: Option<GivenFrame<'_>>, extent: Extent) -> Vec<u8> {
    if heap::is_exhausted() {
        return Vec::new();
    }
    let mut trace = Trace {
        text: Vec::with_capacity(1000),
        frames_left: os::parse_variable(c"TVM_TRACEBACK_LIMIT").unwrap_or(DEFAULT_LIMIT),
        skip_caller: given.is_some(),
        extent,
    };
    if trace.frames_left > 0
        && let Some(GivenFrame { file, line, function }) = given
    {
        write_frame(&mut trace.text, file, line.into(), function);
        trace.frames_left -= 1;
    }
    if trace.frames_left > 0 {
        let mut cache = ThreadCache::take();
        let unknown = trace.add_known(&cache.sites);
        if !unknown.is_empty() {
            trace.add_unknown(&mut cache.sites, &unknown);
        }
        cache.put_back();
    }
    trace.text
}

/// Keeps a trace, with a NUL after it, until this thread lends another.
pub(crate) fn lend(mut trace: Vec<u8>) -> *const TVMFFIByteArray {
    struct Empty(TVMFFIByteArray);
    // SAFETY: it points at a constant.
    unsafe impl Sync for Empty {}
    static EMPTY: Empty = Empty(byte_array(c"".to_bytes()));

    if trace.is_empty() || trace.try_reserve(1).is_err() {
        return &EMPTY.0;
    }
    trace.push(0);
    let mut cache = ThreadCache::take();
    cache.lent = byte_array(&trace[..trace.len() - 1]);
    cache.lent_text = trace;
    let lent = &raw const cache.lent;
    cache.put_back();
    lent
}

/// Writes nothing if there is no memory.
fn write_frame(out: &mut Vec<u8>, file: &[u8], line: i64, function: &[u8]) {
    const MOST_SHOWN: usize = 1 << 16;
    let [file, function] = [file, function].map(|text| &text[..text.len().min(MOST_SHOWN)]);
    let mut digits = itoa::Buffer::new();
    let line = digits.format(line).as_bytes();
    let parts = [b"  File \"", file, b"\", line ", line, b", in ", function, b"\n"];
    if out.try_reserve(parts.iter().map(|part| part.len()).sum()).is_err() {
        return;
    }
    for part in parts {
        out.extend_from_slice(part);
    }
}
