//! Finds a driver's library, and its functions by name.

use crate::device::hal::{Backend, BackendId, Unusable};
use crate::error::{Error, Lossy, Result};
use crate::os::{self, Binding, Library, LoadedFile};
use std::ffi::{OsStr, c_char};
use std::path::{Path, PathBuf};

/// Where a driver's library may be.
pub(crate) struct Search {
    /// The environment variable that names the only file to try.
    pub(crate) variable: &'static str,
    /// Otherwise the first of these that can be opened is used.
    pub(crate) candidates: fn() -> Vec<PathBuf>,
    /// Reports name the file that defines this symbol: the library, or one that it depends on.
    pub(crate) symbol: &'static str,
}

/// Opens a back end's driver, and has `start` make the back end from that file and its path.
pub(crate) fn start<B: Backend + 'static>(
    backend: BackendId,
    search: &Search,
    start: impl FnOnce(DriverFile, &str) -> Result<B>,
) -> Result<Box<dyn Backend>, Unusable> {
    let unusable = |why: Error, file| Unusable { why: Lossy(why.message()).to_string(), file };
    let library = search.open().map_err(|why| unusable(why, None))?;
    let file = DriverFile { library, backend };
    let path = file.path_of(search.symbol);
    match start(file, path.as_deref().unwrap_or_default()) {
        Ok(started) => Ok(Box::new(started)),
        Err(why) => Err(unusable(why, path)),
    }
}

impl Search {
    fn open(&self) -> Result<Library> {
        let open = |path: &Path| {
            // SAFETY: the file is the vendor's driver, or one that the user named in its place.
            let opened = unsafe { Library::open(path, Binding::Now) };
            opened.map_err(|why| why.to_string())
        };
        let variable = self.variable;
        if let Some(path) = std::env::var_os(variable).filter(|path| !path.is_empty()) {
            return open(Path::new(&path))
                .map_err(|why| Error::runtime(format!("cannot open {variable}: {why}")));
        }
        let mut reasons = Vec::new();
        for path in (self.candidates)() {
            let why = match open(&path) {
                Ok(library) => return Ok(library),
                Err(why) => why,
            };
            // Report every file that exists but fails to load, and only one missing file.
            let is_missing = why.starts_with(&format!("{}: cannot open", path.display()));
            if reasons.is_empty() || !is_missing {
                reasons.push(why);
            }
        }
        Err(Error::runtime(format!("no driver: {}", reasons.join("; "))))
    }
}

/// A driver's library, which is never closed.
#[derive(Clone, Copy)]
pub(crate) struct DriverFile {
    library: Library,
    backend: BackendId,
}

impl DriverFile {
    pub(crate) fn backend(self) -> BackendId {
        self.backend
    }

    /// # Safety
    /// `F` is the type of a pointer to the function of that name.
    pub(crate) unsafe fn function<F: Copy>(self, name: &str) -> Result<F> {
        // SAFETY: `F` is the function's type, as this function requires.
        unsafe { self.library.function(name) }.ok_or_else(|| {
            let path =
                self.library.file().and_then(|file| file.path()).unwrap_or(Path::new("driver"));
            Error::runtime(format!("{}: undefined symbol: {name}", path.display()))
        })
    }

    pub(crate) fn has(self, name: &str) -> bool {
        self.library.symbol(name.as_bytes()).is_some()
    }

    /// The path of the file that defines a symbol.
    fn path_of(self, name: &str) -> Option<String> {
        let address = self.library.symbol(name.as_bytes())?.addr();
        // SAFETY: the driver is never closed, and so keeps that file loaded.
        let file = unsafe { LoadedFile::containing(address) }?;
        Some(file.path()?.display().to_string())
    }
}

/// The folders that these environment variables name, and then the usual ones.
pub(crate) fn install_roots(variables: &[&str], usual: &[&str]) -> Vec<PathBuf> {
    let named = variables.iter().filter_map(std::env::var_os).filter(|root| !root.is_empty());
    named.map(PathBuf::from).chain(usual.iter().map(PathBuf::from)).collect()
}

/// The path of a library that is already loaded, and whose file name starts with `stem`.
pub(crate) fn mapped(stem: &str) -> Option<PathBuf> {
    let matches = |name: &OsStr| name.as_encoded_bytes().starts_with(stem.as_bytes());
    os::loaded_paths().into_iter().find(|path| path.file_name().is_some_and(matches))
}

/// # Safety
/// `text` is NULL, or a C string.
pub(crate) unsafe fn text_at(text: *const c_char) -> Option<String> {
    // SAFETY: `text` is NULL or a C string, which is copied at once.
    let text = unsafe { os::c_bytes(text) }?;
    Some(String::from_utf8_lossy(text).into_owned())
}

/// The text in a buffer, up to any NUL.
pub(crate) fn text_in(buffer: &[u8]) -> String {
    let text = buffer.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).into_owned()
}
