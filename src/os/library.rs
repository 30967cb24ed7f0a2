//! Opens shared libraries, and finds their symbols.

use super::loaded::LinkMap;
use super::{LoadedFile, uncancellable};
use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_LAZY, RTLD_LOCAL, RTLD_NOW};
use std::ffi::{CString, c_int, c_void};
use std::path::Path;

/// When a library's references to other libraries' functions must be resolvable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binding {
    Now,
    OnFirstCall,
}

/// The loader's handle for a library that is never closed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Library(usize);

impl Library {
    /// The process's global scope, which is glibc's `RTLD_DEFAULT`.
    pub(crate) const GLOBAL: Self = Self(0);

    /// # Safety
    /// The library's initialisers run, so it must be one that the caller trusts.
    pub(crate) unsafe fn open(path: &Path, binding: Binding) -> Result<Self, libloading::Error> {
        let mode = if binding == Binding::Now { RTLD_NOW } else { RTLD_LAZY };
        // SAFETY: the caller trusts the library's initialisers, as this function requires.
        let open = || unsafe { unix::Library::open(Some(path), mode | RTLD_LOCAL) };
        uncancellable(open).map(Self::keep)
    }

    /// The library that has this name, or else that was loaded from the file of this name.
    pub(crate) fn already_loaded(path: &Path) -> Option<Self> {
        Self::reopen(path, RTLD_LOCAL)
    }

    /// Adds a library that is already loaded to the global scope.
    pub(crate) fn make_global(path: &Path) {
        Self::reopen(path, RTLD_GLOBAL);
    }

    fn reopen(path: &Path, scope: c_int) -> Option<Self> {
        // SAFETY: with this flag nothing is loaded, so no initialiser runs.
        let library =
            unsafe { unix::Library::open(Some(path), scope | RTLD_LAZY | libc::RTLD_NOLOAD) };
        library.map(Self::keep).ok()
    }

    fn keep(library: unix::Library) -> Self {
        Self(library.into_raw() as usize)
    }

    /// `None` for the global scope.
    pub(crate) fn file(self) -> Option<LoadedFile<'static>> {
        if self == Self::GLOBAL {
            return None;
        }
        let mut map = std::ptr::null::<LinkMap>();
        // SAFETY: the library is never closed, so the loader keeps its map and its segments.
        unsafe {
            libc::dlinfo(self.0 as *mut c_void, libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
            LoadedFile::containing(map.as_ref()?.dynamic)
        }
    }

    /// Searches the library, and then those that it depends on.
    pub(crate) fn symbol(self, name: &[u8]) -> Option<*mut c_void> {
        self.lookup(name, None).filter(|address| !address.is_null())
    }

    /// # Safety
    /// `F` is the type of a pointer to the function of that name.
    pub(crate) unsafe fn function<F: Copy>(self, name: &str) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
        let address = self.symbol(name.as_bytes())?;
        // SAFETY: `F` is the symbol's type, and the library is never closed.
        Some(unsafe { std::mem::transmute_copy(&address) })
    }

    /// Whether the process's global scope or this library's own has the symbol.
    pub(crate) fn can_bind(self, name: &[u8], version: Option<&[u8]>) -> bool {
        let has = |scope: Self, version| scope.lookup(name, version).is_some();
        [Self::GLOBAL, self].into_iter().any(|scope| has(scope, None) || has(scope, version))
    }

    fn lookup(self, name: &[u8], version: Option<&[u8]>) -> Option<*mut c_void> {
        let scope = self.0 as *mut c_void;
        let name = CString::new(name).ok()?;
        let version = version.map(CString::new).transpose().ok()?;
        // SAFETY: the scope is the default one or an open library, and the names are C strings.
        unsafe {
            let address = match version {
                Some(version) => libc::dlvsym(scope, name.as_ptr(), version.as_ptr()),
                None => libc::dlsym(scope, name.as_ptr()),
            };
            // A symbol's value may be NULL. Asking also clears the message, which the host's next
            // `dlerror` would otherwise get.
            let has_failed = !libc::dlerror().is_null() && address.is_null();
            if has_failed { None } else { Some(address) }
        }
    }
}
