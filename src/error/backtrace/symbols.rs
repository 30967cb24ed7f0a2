//! Turns a code address into the lines of a backtrace.
#![forbid(unsafe_code)]

use super::debug_info::with_debug_info;
use super::{unwind, write_frame};
use crate::os::LoadedFile;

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

#[derive(Default)]
pub(super) struct Lines {
    /// One for each inlined call, innermost first, or `None` for one that is not worth showing.
    /// Tenon's own code has none at all.
    pub(super) frames: Vec<Option<Box<[u8]>>>,
    pub(super) is_boundary: bool,
    /// It is the program's `main`. Nothing below that is shown, so unwinding can stop.
    pub(super) is_outermost: bool,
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

pub(super) fn describe(address: usize, binary: Option<LoadedFile<'_>>) -> Lines {
    let mut lines = Lines::default();
    let Some(binary) = binary else {
        lines.push("<unknown>", 0, &format!("{address:#x}"));
        return lines;
    };
    if binary.is_tenon() {
        return lines;
    }
    let offset = address.wrapping_sub(binary.bias()) as u64;
    let path =
        binary.path().map(Into::into).or_else(|| std::env::current_exe().ok()).unwrap_or_default();
    let start = unwind::function_start(address).saturating_sub(binary.bias()) as u64;
    let binary_name = path.to_string_lossy();
    with_debug_info(binary, |info| {
        // A stripped file's nearest symbol may belong to some earlier function.
        let symbol = info.find_symbol_info(offset).filter(|symbol| symbol.address() >= start);
        lines.is_outermost =
            binary.path().is_none() && symbol.as_ref().is_some_and(|it| it.name() == "main");
        let symbol = symbol.map(|symbol| addr2line::demangle_auto(symbol.name().into(), None));
        let mut frames = info.find_frames(offset).ok();
        while let Some(frame) = frames.as_mut().and_then(|frames| frames.next().ok()?) {
            let name = frame.function.as_ref().and_then(|name| name.demangle().ok());
            let place = frame.location.as_ref();
            let file = place.and_then(|place| place.file).unwrap_or(&binary_name);
            let function = name.as_deref().or(symbol.as_deref()).unwrap_or("<unknown>");
            lines.push(file, place.and_then(|place| place.line).unwrap_or(0), function);
        }
        if let Some(symbol) = symbol.filter(|_| lines.frames.is_empty()) {
            lines.push(&binary_name, 0, &symbol);
        }
    });
    if lines.frames.is_empty()
        && let Some(export) = binary.exports().find(|export| export.addresses.contains(&address))
    {
        let name = addr2line::demangle_auto(String::from_utf8_lossy(export.name), None);
        lines.push(&binary_name, 0, &name);
    }
    if lines.frames.is_empty() && binary_name.contains("/libc.so") {
        // The nameless frames below `main` and below every thread.
        lines.frames.push(None);
    } else if lines.frames.is_empty() {
        lines.push(&binary_name, 0, &format!("{offset:#x}"));
    }
    lines
}
