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
    // SAFETY: that is its type, and there are `count` strings.
    let status = unsafe {
        toolkit.function::<Compile>("CompileProgram")?(
            program.handle,
            count,
            pointers(options)?.as_ptr(),
        )
    };
    let image = program.check(status).and_then(|()| program.get(output)).map_err(|why| {
        let log = program.get("ProgramLog").unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let log = log.trim_end_matches(['\0', '\n']);
        // hipRTC logs nothing about an option that it refuses.
        let log = if log.is_empty() { &format!("Its options were {options:?}") } else { log };
        Error::runtime(format!("{}\n{log}", Lossy(why.message())))
    })?;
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
        let copy = |text: &str| c_string(text.as_bytes(), "a header");
        let names = headers.iter().map(|header| copy(header.0)).collect::<Result<Vec<_>>>()?;
        let texts = headers.iter().map(|header| copy(header.1)).collect::<Result<Vec<_>>>()?;
        // SAFETY: those are their types, and both arrays have a string for each header.
        unsafe {
            let create = toolkit.function::<Create>("CreateProgram")?;
            let mut program =
                Self { toolkit, handle: null_mut(), destroy: toolkit.function("DestroyProgram")? };
            let status = create(
                &mut program.handle,
                source.as_ptr(),
                toolkit.compiler.source_name.as_ptr(),
                headers.len() as c_int,
                pointers(&texts)?.as_ptr(),
                pointers(&names)?.as_ptr(),
            );
            program.check(status).map(|()| program)
        }
    }

    fn get(&self, what: &str) -> Result<Vec<u8>> {
        let mut size = 0;
        let mut bytes = Vec::new();
        // SAFETY: those are their types, and the second writes as much as the first has said. One
        // more byte is there in case a size leaves out its text's NUL.
        unsafe {
            self.check(self.toolkit.function::<GetSize>(&format!("Get{what}Size"))?(
                self.handle,
                &mut size,
            ))?;
            bytes.try_reserve_exact(size + 1)?;
            bytes.resize(size + 1, 0);
            self.check(self.toolkit.function::<Get>(&format!("Get{what}"))?(
                self.handle,
                bytes.as_mut_ptr(),
            ))?;
        }
        bytes.truncate(size);
        Ok(bytes)
    }

    fn check(&self, status: c_int) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(Error::runtime(self.describe(status))) }
    }

    fn describe(&self, status: c_int) -> String {
        // SAFETY: that is its type, and it gives NULL or a static string.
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
