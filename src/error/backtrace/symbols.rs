//! Turns a code address into the lines of a backtrace.
#![forbid(unsafe_code)]

use super::debug_info::with_debug_info;
use super::write_frame;
use crate::os::{LoadedFile, unwind};
use addr2line::{Loader, demangle_auto};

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

/// What a backtrace shows for one address.
#[derive(Default)]
pub(super) struct Lines {
    /// One for each inlined call, innermost first, or `None` for one that is not worth showing.
    /// Tenon's own code has none at all.
    pub(super) frames: Vec<Option<Box<[u8]>>>,
    /// Whether the address is in CPython's interpreter.
    pub(super) is_interpreter: bool,
    /// Whether it is in the program's `main`. Nothing below that is shown, so unwinding can stop.
    pub(super) is_outermost: bool,
}

impl Lines {
    fn push(&mut self, file: &str, line: u32, function: &str) {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|start| function.starts_with(start));
        self.is_interpreter |= starts(&INTERPRETER);
        if starts(&PLUMBING) {
            self.frames.push(None);
            return;
        }
        let mut text = Vec::new();
        write_frame(&mut text, file.as_bytes(), line.into(), function.as_bytes());
        self.frames.push(Some(text.into()));
    }
}

/// An address in a loaded file.
struct CodeAddress<'a> {
    binary: LoadedFile<'a>,
    /// Shown in place of a source file that is not known.
    binary_name: String,
    address: usize,
    /// Where the function around it starts, or 0.
    function_start: usize,
}

impl CodeAddress<'_> {
    /// The address as the file has it.
    fn offset(&self) -> u64 {
        self.address.wrapping_sub(self.binary.bias()) as u64
    }

    /// Adds the lines that debug information gives, or else the symbol table's name.
    fn add_debug_lines(&self, info: &Loader, lines: &mut Lines) {
        // A stripped file's nearest symbol may belong to some earlier function.
        let start = self.function_start.saturating_sub(self.binary.bias()) as u64;
        let symbol =
            info.find_symbol_info(self.offset()).filter(|symbol| symbol.address() >= start);
        let symbol = symbol.map(|symbol| demangle_auto(symbol.name().into(), None));
        let is_program = self.binary.path().is_none();
        lines.is_outermost = is_program && symbol.as_deref() == Some("main");

        if let Ok(mut frames) = info.find_frames(self.offset()) {
            while let Ok(Some(frame)) = frames.next() {
                let name = frame.function.as_ref().and_then(|name| name.demangle().ok());
                let function = name.as_deref().or(symbol.as_deref()).unwrap_or("<unknown>");
                let location = frame.location.as_ref();
                let file = location.and_then(|location| location.file);
                let line = location.and_then(|location| location.line);
                lines.push(file.unwrap_or(&self.binary_name), line.unwrap_or(0), function);
            }
        }
        if lines.frames.is_empty()
            && let Some(symbol) = symbol
        {
            lines.push(&self.binary_name, 0, &symbol);
        }
    }

    /// Adds a line without reading the file: an export's name, or else the offset.
    fn add_line_from_memory(&self, lines: &mut Lines) {
        let export = self.binary.exports().find(|export| export.addresses.contains(&self.address));
        if let Some(export) = export {
            let name = demangle_auto(String::from_utf8_lossy(export.name), None);
            lines.push(&self.binary_name, 0, &name);
        } else if self.binary_name.contains("/libc.so") {
            // The nameless frames below `main` and below every thread.
            lines.frames.push(None);
        } else {
            lines.push(&self.binary_name, 0, &format!("{:#x}", self.offset()));
        }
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
    let binary_name = match binary.path() {
        Some(library) => library.display().to_string(),
        None => std::env::current_exe().unwrap_or_default().display().to_string(),
    };
    let function_start = unwind::function_start(address);
    let code = CodeAddress { binary, binary_name, address, function_start };
    with_debug_info(binary, |info| code.add_debug_lines(info, &mut lines));
    if lines.frames.is_empty() {
        code.add_line_from_memory(&mut lines);
    }
    lines
}
