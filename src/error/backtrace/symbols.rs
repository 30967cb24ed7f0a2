//! Turns a code address into the lines of a backtrace.
#![forbid(unsafe_code)]

use super::image::Image;
use super::{unwind, write_frame};
use addr2line::Loader;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;

/// Functions that only pass a call along, or start a thread.
const PLUMBING: [&str; 14] = [
    "TenonArg",
    "tenon_detail_",
    "tenon::detail",
    "tenon::Error::",
    "tenon::Function::",
    "tvm::ffi::detail",
    "tvm::ffi::Function::",
    "tvm::ffi::FunctionObj::",
    "tvm::ffi::TypedFunction",
    "std::_Function_handler",
    "std::__invoke",
    "__libc_",
    "_start",
    "__pyx_",
];

/// CPython's functions, where a trace ends.
const INTERPRETER: [&str; 4] = ["_Py", "PyObject_", "PyEval_", "slot_tp_"];

/// How many files' debug information stays open.
const MAX_OPEN_FILES: usize = 8;

#[derive(Default)]
pub(super) struct Lines {
    /// One for each inlined call, innermost first, or `None` for one that is not worth showing.
    /// Tenon's own code has none at all.
    pub(super) frames: Vec<Option<Box<[u8]>>>,
    pub(super) is_boundary: bool,
}

impl Lines {
    fn push(&mut self, file: &str, line: u32, function: &str) {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|start| function.starts_with(start));
        self.is_boundary |= starts(&INTERPRETER);
        self.frames.push((!starts(&PLUMBING)).then(|| {
            let mut text = Vec::new();
            write_frame(&mut text, file.as_bytes(), line.into(), function.as_bytes());
            text.into()
        }));
    }
}

pub(super) fn describe(address: usize, image: Option<Image>) -> Lines {
    let mut lines = Lines::default();
    let Some(image) = image else {
        lines.push("<unknown>", 0, &format!("{address:#x}"));
        return lines;
    };
    if image.is_tenon() {
        return lines;
    }
    let (path, offset) = (image.path(), address.wrapping_sub(image.bias) as u64);
    let start = unwind::function_start(address).saturating_sub(image.bias) as u64;
    let image_name = path.to_string_lossy();
    with_debug_info(&path, |info| {
        // A stripped file's nearest symbol may belong to some earlier function.
        let symbol = info.find_symbol_info(offset).filter(|symbol| symbol.address() >= start);
        let symbol = symbol.map(|symbol| addr2line::demangle_auto(symbol.name().into(), None));
        let mut frames = info.find_frames(offset).ok();
        while let Some(frame) = frames.as_mut().and_then(|frames| frames.next().ok()?) {
            let name = frame.function.as_ref().and_then(|name| name.demangle().ok());
            let place = frame.location.as_ref();
            let file = place.and_then(|place| place.file).unwrap_or(&image_name);
            let function = name.as_deref().or(symbol.as_deref()).unwrap_or("<unknown>");
            lines.push(file, place.and_then(|place| place.line).unwrap_or(0), function);
        }
        if let Some(symbol) = symbol.filter(|_| lines.frames.is_empty()) {
            lines.push(&image_name, 0, &symbol);
        }
    });
    if lines.frames.is_empty() && image_name.contains("/libc.so") {
        // The nameless frames below `main` and below every thread.
        lines.frames.push(None);
    } else if lines.frames.is_empty() {
        lines.push(&image_name, 0, &format!("{offset:#x}"));
    }
    lines
}

/// Runs `read` on the file's symbols and debug information, if it can be opened.
fn with_debug_info(path: &Path, read: impl FnOnce(&Loader)) {
    /// Each file with its device, inode, size and time of change, the latest used last.
    static OPEN: Mutex<Vec<([i64; 5], Loader)>> = Mutex::new(Vec::new());

    let Ok(file) = path.metadata() else { return };
    let (device, inode, size) = (file.dev() as i64, file.ino() as i64, file.size() as i64);
    let stamp = [device, inode, size, file.mtime(), file.mtime_nsec()];
    // Never waits, since in a forked child the lock's holder may be gone.
    let known = OPEN.try_lock().ok().and_then(|mut open| {
        let at = open.iter().position(|(other, _)| *other == stamp)?;
        Some(open.remove(at).1)
    });
    let Some(info) = known.or_else(|| Loader::new(path).ok()) else { return };
    read(&info);
    if let Ok(mut open) = OPEN.try_lock() {
        if open.len() == MAX_OPEN_FILES {
            open.remove(0);
        }
        open.push((stamp, info));
    }
}
