//! Opens shared libraries. They stay mapped, since their deleters and functions outlive modules.

use super::elf;
use crate::error::{Error, Lossy, Result};
use crate::sync::Mutex;
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY, RTLD_LOCAL, RTLD_NOW};
use object::ReadCache;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_void};
use std::fmt::Display;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// When a library's references to other libraries' functions must be resolvable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binding {
    Now,
    OnFirstCall,
}

/// The loader's handle for a library that is never closed.
#[derive(Clone, Copy)]
pub(super) struct SharedLibrary(usize);

struct Opened {
    /// The file's size and time of change when it was opened.
    stamp: (u64, i64, i64),
    library: SharedLibrary,
}

/// By device and inode. A mapped file's inode cannot be reused.
static OPENED: Mutex<BTreeMap<(u64, u64), Opened>> = Mutex::new(BTreeMap::new());

impl SharedLibrary {
    /// # Safety
    /// The library's initialisers run, so it must be one that the caller trusts.
    pub(super) unsafe fn open(path: &Path, binding: Binding) -> Result<Self> {
        let refuse = |why: &dyn Display| {
            Error::runtime(format!(
                "Failed to load dynamic shared library {}: {why}",
                path.display()
            ))
        };
        // SAFETY: by the caller's promise.
        let open = |path: &Path| unsafe { Self::dlopen(path, binding) }.map_err(|why| refuse(&why));
        make_tenon_global();
        let found = match locate(path, binding) {
            Some(found) => anchored(found),
            None => {
                // The loader answers a name that it has seen with the old library, so ask the file.
                let library = open(path)?;
                match library.path().filter(|_| binding == Binding::Now) {
                    Some(found) => found,
                    None => return Ok(library),
                }
            }
        };
        // Asked first, since opening a pipe would wait for a writer.
        if !found.metadata().map_err(|why| refuse(&why))?.is_file() {
            return Err(refuse(&"it is not a file"));
        }
        let file = File::open(&found).map_err(|why| refuse(&why))?;
        let facts = file.metadata().map_err(|why| refuse(&why))?;
        let (identity, size) = ((facts.dev(), facts.ino()), facts.size());
        let (stamp, file) = ((size, facts.mtime(), facts.mtime_nsec()), ReadCache::new(file));
        if let Some(needed) = elf::needed_length(&file).filter(|&needed| needed > size) {
            return Err(refuse(&format!("it is truncated, at {size} of {needed} bytes")));
        }
        let known = OPENED.lock().get(&identity).map(|opened| (opened.stamp, opened.library));
        let library = match known {
            Some((then, _)) if then != stamp => {
                return Err(refuse(
                    &"it was overwritten in place while loaded; write a new file and rename it",
                ));
            }
            Some((_, library)) => library,
            None if is_loaded(&found) => open(&fresh_spelling(&found))?,
            None => open(&found)?,
        };
        OPENED.lock().insert(identity, Opened { stamp, library });
        // The loader does not bind again a library that someone has opened lazily.
        if binding == Binding::Now
            && let Some(missing) = elf::imports(&file)
                .unwrap_or_default()
                .iter()
                .find(|import| !library.resolves(import))
        {
            return Err(refuse(&format!("undefined symbol: {}", Lossy(missing.name))));
        }
        Ok(library)
    }

    /// # Safety
    /// As for `open`.
    unsafe fn dlopen(path: &Path, binding: Binding) -> Result<Self, libloading::Error> {
        let mode = if binding == Binding::Now { RTLD_NOW } else { RTLD_LAZY };
        // SAFETY: by the caller's promise.
        Ok(Self(unsafe { Library::open(Some(path), mode | RTLD_LOCAL) }?.into_raw() as usize))
    }

    /// Where the loader found it, if that still means the same place.
    fn path(self) -> Option<PathBuf> {
        // The start of glibc's `struct link_map`: an address, and then the name.
        let mut map = std::ptr::null::<[*const c_char; 2]>();
        // SAFETY: the library is never closed, and so the loader keeps its map and its name.
        let name = unsafe {
            libc::dlinfo(self.0 as *mut c_void, libc::RTLD_DI_LINKMAP, (&raw mut map).cast());
            CStr::from_ptr(map.as_ref()?[1].as_ref()?)
        };
        Some(PathBuf::from(OsStr::from_bytes(name.to_bytes()))).filter(|path| path.is_absolute())
    }

    /// The names of the symbols that it defines.
    pub(super) fn exports(self) -> Vec<&'static [u8]> {
        // SAFETY: the library is never closed.
        unsafe { super::listing_loaded::exports(self.0 as *mut c_void) }.unwrap_or_default()
    }

    pub(super) fn symbol(self, name: &[u8]) -> Option<*mut c_void> {
        lookup(self.0 as *mut c_void, name, None)
    }

    fn resolves(self, import: &elf::Import<'_>) -> bool {
        let scopes = [libc::RTLD_DEFAULT, self.0 as *mut c_void];
        let has = |scope, version| lookup(scope, import.name, version).is_some();
        scopes.into_iter().any(|scope| has(scope, None) || has(scope, import.version))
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
        // Leaves no stale message for the host's next `dlerror`.
        libc::dlerror();
        (!address.is_null()).then_some(address)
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

/// The file that a name means, unless only the loader's own search can tell. Tenon's loader also
/// looks for a bare name in the current folder, where upstream's does not.
fn locate(path: &Path, binding: Binding) -> Option<PathBuf> {
    if path.as_os_str().is_empty() || path.as_os_str().as_bytes().contains(&b'/') {
        return Some(path.into());
    }
    let search_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders =
        std::env::split_paths(&search_path).filter(|folder| !folder.as_os_str().is_empty());
    let here = (binding == Binding::Now).then(|| PathBuf::from("."));
    here.into_iter().chain(folders).map(|folder| folder.join(path)).find(|file| file.is_file())
}

/// The absolute path, by which backtraces still find the file after the host changes its folder.
/// Not if that adds a `$`, which the loader might expand.
fn anchored(path: PathBuf) -> PathBuf {
    let absolute = std::path::absolute(&path).ok();
    absolute.filter(|absolute| !absolute.as_os_str().as_bytes().contains(&b'$')).unwrap_or(path)
}

fn is_loaded(path: &Path) -> bool {
    // SAFETY: with this flag nothing is loaded, so no initialiser runs.
    unsafe { Library::open(Some(path), RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok()
}

/// The same path, spelled as it never has been. The loader answers a name that it knows with the
/// old library, but for a new name it looks at the file, which may have been rebuilt.
fn fresh_spelling(path: &Path) -> PathBuf {
    static SPELLINGS: AtomicU64 = AtomicU64::new(1);
    let number = SPELLINGS.fetch_add(1, Ordering::Relaxed);
    let mut spelling = OsString::from(path.parent().unwrap_or(Path::new("/")));
    spelling.push("/.//");
    for bit in 0..=number.ilog2() {
        spelling.push(if number >> bit & 1 == 1 { "./" } else { "/" });
    }
    spelling.push(path.file_name().unwrap_or_default());
    spelling.into()
}

/// Many kernels import `TVMFFI*` without linking a library for them, and a host may have opened
/// this one privately.
fn make_tenon_global() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if IS_DONE.load(Ordering::Acquire) {
        return;
    }
    // SAFETY: zeros are a `Dl_info`, whose name is a C string on success. Nothing new is loaded.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(make_tenon_global as *const c_void, &mut info) != 0 {
            let path = OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes());
            drop(Library::open(Some(path), RTLD_LAZY | RTLD_GLOBAL | libc::RTLD_NOLOAD));
        }
    }
    IS_DONE.store(true, Ordering::Release);
}
