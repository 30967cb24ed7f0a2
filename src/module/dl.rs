//! The system's dynamic loader.

use super::Binding;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY, RTLD_LOCAL, RTLD_NOW};
use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The loader's handle for a library that is never closed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SharedLibrary(usize);

/// The start of glibc's `struct link_map`.
#[repr(C)]
struct LinkMap {
    bias: usize,
    name: *const c_char,
    /// Tags and values, up to a zero tag.
    dynamic: *const [u64; 2],
}

impl SharedLibrary {
    /// # Safety
    /// The library's initialisers run, so it must be one that the caller trusts.
    pub(super) unsafe fn dlopen(path: &Path, binding: Binding) -> Result<Self, libloading::Error> {
        let mode = if binding == Binding::Now { RTLD_NOW } else { RTLD_LAZY };
        // SAFETY: by the caller's promise.
        unsafe { Self::with_mode(path, mode | RTLD_LOCAL) }
    }

    /// The library that has this name, or else that was loaded from the file of this name.
    pub(super) fn already_loaded(path: &Path) -> Option<Self> {
        // SAFETY: with this flag nothing is loaded, so no initialiser runs.
        unsafe { Self::with_mode(path, RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
    }

    /// # Safety
    /// As for `dlopen`.
    unsafe fn with_mode(path: &Path, mode: libc::c_int) -> Result<Self, libloading::Error> {
        // SAFETY: by the caller's promise.
        Ok(Self(unsafe { Library::open(Some(path), mode) }?.into_raw() as usize))
    }

    /// The loader's name for it, and its dynamic section.
    fn records(self) -> Option<(&'static CStr, &'static [[u64; 2]])> {
        let mut map = std::ptr::null::<LinkMap>();
        // SAFETY: the library is never closed, so the loader keeps its map, name and segments.
        unsafe {
            libc::dlinfo(self.0 as *mut c_void, libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
            let LinkMap { name, dynamic, .. } = *map.as_ref()?;
            let count = (0..).take_while(|&at| (*dynamic.add(at))[0] != 0).count();
            Some((CStr::from_ptr(name), std::slice::from_raw_parts(dynamic, count)))
        }
    }

    /// Where the loader found it, if that still means the same place.
    pub(super) fn path(self) -> Option<PathBuf> {
        let name = OsStr::from_bytes(self.records()?.0.to_bytes());
        Some(PathBuf::from(name)).filter(|path| path.is_absolute())
    }

    /// A checksum of the dynamic section in memory. Truncating the file discards the pages that
    /// the loader relocated, which changes this even if the same bytes are then written back.
    pub(super) fn relocation_checksum(self) -> u64 {
        let entries = self.records().map_or(&[][..], |(_, dynamic)| dynamic);
        entries.iter().fold(0, |sum, [_, value]| sum.wrapping_add(*value))
    }

    /// The names of the symbols that it defines.
    pub(super) fn exports(self) -> Vec<&'static [u8]> {
        // SAFETY: the library is never closed.
        unsafe { super::loaded::exports(self.0 as *mut c_void) }.unwrap_or_default()
    }

    pub(super) fn symbol(self, name: &[u8]) -> Option<*mut c_void> {
        lookup(self.0 as *mut c_void, name, None).filter(|address| !address.is_null())
    }

    /// Whether the process's global scope or this library's own has the symbol.
    pub(super) fn can_bind(self, name: &[u8], version: Option<&[u8]>) -> bool {
        let has = |scope, version| lookup(scope, name, version).is_some();
        let scopes = [libc::RTLD_DEFAULT, self.0 as *mut c_void];
        scopes.into_iter().any(|scope| has(scope, None) || has(scope, version))
    }
}

fn lookup(scope: *mut c_void, name: &[u8], version: Option<&[u8]>) -> Option<*mut c_void> {
    let (name, version) = (CString::new(name).ok()?, version.map(CString::new).transpose().ok()?);
    // SAFETY: the scope is the default one or an open library, and the names are C strings.
    unsafe {
        let address = match version {
            Some(version) => libc::dlvsym(scope, name.as_ptr(), version.as_ptr()),
            None => libc::dlsym(scope, name.as_ptr()),
        };
        // Also leaves no stale message for the host's next `dlerror`.
        (libc::dlerror().is_null() || !address.is_null()).then_some(address)
    }
}

/// The bytes from `address` to the end of the symbol that starts there, if the loader knows them.
pub(super) fn symbol_size(address: *mut c_void) -> Option<usize> {
    const RTLD_DL_SYMENT: libc::c_int = 1;
    // SAFETY: zeros are a `Dl_info`, and on success `symbol` is NULL or in a loaded table.
    unsafe {
        let (mut info, mut symbol) = (std::mem::zeroed(), std::ptr::null_mut());
        let is_known = libc::dladdr1(address, &mut info, &mut symbol, RTLD_DL_SYMENT) != 0;
        let symbol = symbol
            .cast::<libc::Elf64_Sym>()
            .as_ref()
            .filter(|_| is_known && info.dli_saddr == address)?;
        (symbol.st_size > 0).then_some(symbol.st_size as usize)
    }
}

/// Many kernels import `TVMFFI*` without linking a library for them, and a host may have opened
/// this one privately.
pub(super) fn make_tenon_global() {
    static DONE: crate::sync::OnceCell<()> = crate::sync::OnceCell::new();
    // SAFETY: zeros are a `Dl_info`, whose name is a C string on success. Nothing new is loaded.
    DONE.get_or_init(|| unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(make_tenon_global as *const c_void, &mut info) != 0 {
            let path = OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes());
            drop(Library::open(Some(path), RTLD_LAZY | RTLD_GLOBAL | libc::RTLD_NOLOAD));
        }
    });
}
