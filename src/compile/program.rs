//! One run of a compiler. NVRTC and hipRTC have the same functions under two prefixes.

use super::toolkit::Toolkit;
use super::{Header, c_string};
use crate::error::{Error, Lossy, Result, try_collect};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;

type Handle = *mut c_void;
type Texts = *const *const c_char;
type Create =
    unsafe extern "C" fn(*mut Handle, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int;
type Compile = unsafe extern "C" fn(Handle, c_int, Texts) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Handle) -> c_int;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> c_int;
type Get = unsafe extern "C" fn(Handle, *mut u8) -> c_int;
type Describe = unsafe extern "C" fn(c_int) -> *const c_char;

struct Program {
    toolkit: &'static Toolkit,
    handle: Handle,
    destroy: Destroy,
}

/// `output` names the result in the compiler's `Get<output>` and `Get<output>Size`.
pub(super) fn compile(
    toolkit: &'static Toolkit,
    source: &CStr,
    options: &[CString],
    headers: &[Header<'_>],
    output: &str,
) -> Result<Vec<u8>> {
    let program = Program::new(toolkit, source, headers)?;
    let count = c_int::try_from(options.len()).map_err(|_| Error::value("too many options"))?;
    let option_pointers = pointers(options)?;
    // SAFETY: `CompileProgram` has this type, and there are `count` strings.
    let status = unsafe {
        let compile = toolkit.function::<Compile>("CompileProgram")?;
        compile(program.handle, count, option_pointers.as_ptr())
    };
    let with_log = |why| program.with_log(why, options);
    program.check(status).map_err(with_log)?;
    let image = program.get(output).map_err(with_log)?;
    if image.is_empty() {
        return Err(Error::value("with these options there is no kernel image"));
    }
    Ok(image)
}

fn pointers(texts: &[CString]) -> Result<Vec<*const c_char>> {
    try_collect(texts.iter().map(|text| Ok(text.as_ptr())))
}

impl Program {
    fn new(toolkit: &'static Toolkit, source: &CStr, headers: &[Header<'_>]) -> Result<Self> {
        let mut names = Vec::new();
        let mut texts = Vec::new();
        for (name, text) in headers {
            names.push(c_string(name.as_bytes(), "a header")?);
            texts.push(c_string(text.as_bytes(), "a header")?);
        }
        // SAFETY: the two functions have these types, and both arrays have a string for each
        // header.
        unsafe {
            let create = toolkit.function::<Create>("CreateProgram")?;
            let destroy = toolkit.function::<Destroy>("DestroyProgram")?;
            let mut program = Self { toolkit, handle: null_mut(), destroy };
            let status = create(
                &mut program.handle,
                source.as_ptr(),
                toolkit.compiler.source_name.as_ptr(),
                headers.len() as c_int,
                pointers(&texts)?.as_ptr(),
                pointers(&names)?.as_ptr(),
            );
            program.check(status)?;
            Ok(program)
        }
    }

    /// One of the compiler's outputs, through `Get<what>Size` and `Get<what>`.
    fn get(&self, what: &str) -> Result<Vec<u8>> {
        let mut size = 0;
        let mut bytes = Vec::new();
        // SAFETY: the two functions have these types, and `get` writes `size` bytes. There is room
        // for one more, in case a size leaves out its text's NUL.
        unsafe {
            let get_size = self.toolkit.function::<GetSize>(&format!("Get{what}Size"))?;
            let get = self.toolkit.function::<Get>(&format!("Get{what}"))?;
            self.check(get_size(self.handle, &mut size))?;
            bytes.try_reserve_exact(size + 1)?;
            bytes.resize(size + 1, 0);
            self.check(get(self.handle, bytes.as_mut_ptr()))?;
        }
        bytes.truncate(size);
        Ok(bytes)
    }

    /// Adds the compiler's diagnostics to a failure.
    fn with_log(&self, why: Error, options: &[CString]) -> Error {
        let why = Lossy(why.message());
        let log = self.get("ProgramLog").unwrap_or_default();
        match String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']) {
            // hipRTC logs nothing about an option that it refuses.
            "" => Error::runtime(format!("{why}\nIts options were {options:?}")),
            log => Error::runtime(format!("{why}\n{log}")),
        }
    }

    fn check(&self, status: c_int) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(Error::runtime(self.describe(status))) }
    }

    fn describe(&self, status: c_int) -> String {
        // SAFETY: `GetErrorString` has this type, and gives NULL or a static string.
        let text = unsafe {
            let describe = self.toolkit.function::<Describe>("GetErrorString").ok();
            describe.and_then(|describe| describe(status).as_ref()).map(|text| CStr::from_ptr(text))
        };
        let text = text.unwrap_or(c"an unknown error").to_string_lossy();
        format!("{} failed with {text} ({status})", self.toolkit.compiler.title)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the compiler made this handle, which is not used again.
            unsafe { (self.destroy)(&mut self.handle) };
        }
    }
}
