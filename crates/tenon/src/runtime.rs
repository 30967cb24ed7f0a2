//! Finds `libtvm_ffi.so` on first use, and calls its functions by address.
//!
//! Nothing is linked. So a program needs no run path, and a kernel library uses whichever runtime
//! its host has, Apache TVM FFI's included. No lock is taken, so a forked child cannot hang here.

use crate::{Error, Result};
use std::ffi::{CStr, CString, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicPtr, Ordering};

const NAME: &str = "libtvm_ffi.so";
/// A function that every runtime has.
const UNIVERSAL_SYMBOL: &CStr = c"TVMFFIFunctionCall";

/// Calls a C function, and gives what it returns, or an error if the runtime lacks it. This macro
/// and the two below go in an `unsafe` block, whose reason is that function's contract.
macro_rules! call {
    ($name:ident($($arg:expr),* $(,)?)) => {{
        static SYMBOL: $crate::runtime::Symbol = $crate::runtime::Symbol::new();
        match SYMBOL.get(concat!(stringify!($name), "\0")) {
            Ok(address) => Ok(std::mem::transmute::<
                std::ptr::NonNull<std::ffi::c_void>,
                $crate::sys::signatures::$name,
            >(address)($($arg),*)),
            Err(error) => Err(error),
        }
    }};
}

/// Calls a C function that returns a status.
macro_rules! check {
    ($($call:tt)*) => {
        $crate::runtime::call!($($call)*).and_then($crate::Error::check)
    };
}

/// Calls a C function that returns a status, and gives the output that is its last parameter.
macro_rules! output {
    ($name:ident($($arg:expr),* $(,)?)) => {{
        let mut out = std::mem::MaybeUninit::zeroed();
        match $crate::runtime::check!($name($($arg,)* out.as_mut_ptr())) {
            Ok(()) => Ok(out.assume_init()),
            Err(error) => Err(error),
        }
    }};
}

pub(crate) use {call, check, output};

/// A function's address, once it has been looked up.
pub(crate) struct Symbol(AtomicPtr<c_void>);

impl Symbol {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    /// `name` ends in a NUL.
    #[inline]
    pub(crate) fn get(&self, name: &'static str) -> Result<NonNull<c_void>> {
        match NonNull::new(self.0.load(Ordering::Acquire)) {
            Some(address) => Ok(address),
            None => self.resolve(name),
        }
    }

    #[cold]
    fn resolve(&self, name: &str) -> Result<NonNull<c_void>> {
        let name = CStr::from_bytes_until_nul(name.as_bytes()).unwrap_or_default();
        let Some(address) = lookup(open()?, name) else {
            return Err(Error::runtime(format!(
                "{} has no {}: it is Apache TVM FFI's library, or an older Tenon",
                runtime_path()?.display(),
                name.to_string_lossy(),
            )));
        };
        self.0.store(address.as_ptr(), Ordering::Release);
        Ok(address)
    }
}

/// Loads the runtime if nothing has yet, and gives its file. An embedded one is under `/proc`.
///
/// Every function loads the runtime when it first needs it. Call this beforehand only if the
/// program opens a library that needs the runtime in some other way than by [`crate::Module`].
pub fn runtime_path() -> Result<PathBuf> {
    let address = lookup(open()?, UNIVERSAL_SYMBOL).map_or(null_mut(), NonNull::as_ptr);
    // SAFETY: zeros are a `Dl_info`, whose name is a C string on success.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address, &mut info) == 0 {
            return Err(Error::runtime(format!("this {NAME} is not a TVM FFI runtime")));
        }
        Ok(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

/// The loader's scope that holds the runtime. It is never closed.
#[derive(Clone, Copy)]
struct Scope(*mut c_void);

fn lookup(scope: Scope, name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the scope is open. Reading the message leaves none for the host's next `dlerror`.
    unsafe {
        let address = libc::dlsym(scope.0, name.as_ptr());
        libc::dlerror();
        NonNull::new(address)
    }
}

/// The runtime that the process has; or else the embedded one; or else one that was shipped with
/// the program; or else the system's.
fn open() -> Result<Scope> {
    let global = Scope(libc::RTLD_DEFAULT);
    if lookup(global, UNIVERSAL_SYMBOL).is_some() {
        return Ok(global);
    }
    // The loader matches a bare name against the SONAME of each library that it has.
    // SAFETY: with this flag, nothing is loaded.
    if let Ok(private) = unsafe { dlopen(Path::new(NAME), libc::RTLD_NOLOAD) } {
        return Ok(private);
    }
    let mut reasons = Vec::new();
    #[cfg(embedded)]
    // SAFETY: the file is the runtime that was built with this crate.
    match embedded_file().and_then(|file| unsafe { dlopen(&file, libc::RTLD_GLOBAL) }) {
        Ok(scope) => return Ok(scope),
        Err(why) => reasons.push(format!("the embedded copy: {why}")),
    }
    let shipped = shipped_file();
    if shipped.is_none() {
        reasons.push("there is none beside the program or in its ../lib".to_owned());
    }
    let file = shipped.as_deref().unwrap_or(Path::new(NAME));
    // SAFETY: a file of this name is the runtime, which is trusted as a linked library would be.
    match unsafe { dlopen(file, libc::RTLD_GLOBAL) } {
        Ok(scope) => return Ok(scope),
        Err(why) => reasons.push(why.to_string()),
    }
    Err(Error::runtime(format!("could not load {NAME}: {}", reasons.join("; "))))
}

/// # Safety
/// The library's initialisers are sound to run.
unsafe fn dlopen(path: &Path, flags: libc::c_int) -> std::io::Result<Scope> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path and the loader's message are C strings, and the library may be run.
    unsafe {
        let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | flags);
        if !handle.is_null() {
            return Ok(Scope(handle));
        }
        let why = libc::dlerror().as_ref().map(|why| CStr::from_ptr(why).to_string_lossy());
        Err(std::io::Error::other(why.unwrap_or_default()))
    }
}

fn shipped_file() -> Option<PathBuf> {
    let program = std::env::current_exe().ok()?;
    let folder = program.parent()?;
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let siblings = ["lib", "lib64", &multiarch].map(|name| folder.with_file_name(name));
    let folders = std::iter::once(folder.to_owned()).chain(siblings);
    folders.map(|folder| folder.join(NAME)).find(|file| file.is_file())
}

/// A file in memory with the embedded runtime. Threads that race agree on one file, so the loader
/// makes one copy. It stays open, since backtraces read it.
#[cfg(embedded)]
fn embedded_file() -> std::io::Result<PathBuf> {
    use std::io::Write;
    use std::os::fd::{AsRawFd, FromRawFd};
    use std::sync::atomic::AtomicI32;

    static BYTES: &[u8] = include_bytes!(env!("TENON_EMBEDDED_LIBRARY"));
    static CHOSEN: AtomicI32 = AtomicI32::new(-1);

    // SAFETY: the name is a C string, and a descriptor that this returns is ours alone.
    let mut file = unsafe {
        match libc::memfd_create(c"libtvm_ffi.so".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => return Err(std::io::Error::last_os_error()),
            descriptor => std::fs::File::from_raw_fd(descriptor),
        }
    };
    file.write_all(BYTES)?;
    let chosen = CHOSEN.compare_exchange(-1, file.as_raw_fd(), Ordering::AcqRel, Ordering::Acquire);
    if chosen.is_ok() {
        std::mem::forget(file);
    }
    // Not `/proc/self`, which a debugger would take for its own.
    let process = Path::new("/proc").join(std::fs::read_link("/proc/self")?);
    Ok(process.join(format!("fd/{}", CHOSEN.load(Ordering::Acquire))))
}
