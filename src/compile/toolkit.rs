//! Opens a vendor's compiler, and finds the headers that are installed beside it.

use super::search::{Compiler, HIPRTC, NVRTC, Vendor};
use crate::error::{Error, Result};
use crate::os::{Binding, Library, LoadedFile};
use crate::sync::OnceCell;
use std::ffi::{CString, c_char, c_int};
use std::path::{Path, PathBuf};

type GetVersion = unsafe extern "C" fn(major: *mut c_int, minor: *mut c_int) -> c_int;

/// An open compiler. It is never closed.
pub(super) struct Toolkit {
    pub(super) compiler: &'static Compiler,
    library: Library,
    pub(super) include_options: Vec<CString>,
    /// AMD's code object manager, which is the compiler under hipRTC.
    comgr: Option<Library>,
}

impl Toolkit {
    /// A failure is not remembered, so a host may load the library itself and try again.
    pub(super) fn get(vendor: Vendor) -> Result<&'static Self> {
        static OPEN: [OnceCell<Toolkit>; 2] = [OnceCell::new(), OnceCell::new()];
        let cell = &OPEN[vendor as usize];
        if let Some(toolkit) = cell.get() {
            return Ok(toolkit);
        }
        let toolkit = Self::open(if vendor == Vendor::Nvidia { &NVRTC } else { &HIPRTC })?;
        Ok(cell.get_or_init(|| toolkit))
    }

    fn open(compiler: &'static Compiler) -> Result<Self> {
        let library = open_first_candidate(compiler)?;
        let mut toolkit = Self { compiler, library, include_options: Vec::new(), comgr: None };
        // SAFETY: `nvrtcVersion` and `hiprtcVersion` have this type.
        let get_version = unsafe { toolkit.function::<GetVersion>("Version") }?;
        let folder = folder_of(get_version);
        match (&folder, compiler.vendor) {
            (None, _) => {}
            (Some(folder), Vendor::Nvidia) => {
                let mut major = 0;
                let mut minor = 0;
                // SAFETY: it only writes the two numbers.
                unsafe { get_version(&mut major, &mut minor) };
                // NVRTC opens this by its bare name, which finds only a copy that is loaded already
                // unless its folder is on the loader's path.
                _ = open_library(&folder.join(format!("libnvrtc-builtins.so.{major}.{minor}")));
            }
            (Some(folder), Vendor::Amd) => {
                let names = ["libamd_comgr.so.3", "libamd_comgr.so.2"];
                toolkit.comgr = names.iter().find_map(|name| open_library(&folder.join(name)).ok());
            }
        }
        toolkit.include_options = include_options(compiler, folder);
        Ok(toolkit)
    }

    /// False only if the compiler is known to lack the architecture, on which hipRTC would crash.
    pub(super) fn may_have(&self, architecture: &[u8]) -> bool {
        self.comgr.and_then(|comgr| comgr_has(comgr, architecture)).unwrap_or(true)
    }

    /// The function whose name is the compiler's prefix and then `name`.
    ///
    /// # Safety
    /// `F` is that function's type.
    pub(super) unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        let Compiler { title, prefix, .. } = self.compiler;
        let name = format!("{prefix}{name}");
        // SAFETY: `F` is the function's type, as this function requires.
        unsafe { self.library.function(&name) }
            .ok_or_else(|| Error::runtime(format!("cannot use {title}: undefined symbol: {name}")))
    }
}

fn open_first_candidate(compiler: &Compiler) -> Result<Library> {
    let newest_usable = if compiler.vendor == Vendor::Nvidia { cuda_driver_major() } else { None };
    let mut failures = Vec::new();
    for path in compiler.candidates(newest_usable) {
        match open_library(&path) {
            Ok(library) => return Ok(library),
            Err(why) => failures.push(why.to_string()),
        }
    }
    let Compiler { title, prefix, variable, .. } = compiler;
    // A file that is there but does not load says more than one that is not there.
    let is_absent =
        |why: &str| why.contains(&format!("lib{prefix}")) && why.contains("No such file");
    let why = failures.iter().find(|why| !is_absent(why)).unwrap_or(&failures[0]);
    Err(Error::runtime(format!(
        "cannot open {title}: {why}; install it, or set {variable} to its file"
    )))
}

fn open_library(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: it is the vendor's library, or one that the user has named in its place.
    unsafe { Library::open(path, Binding::Now) }
}

/// The folder of the file that defines a compiler's function, with links resolved.
fn folder_of(function: GetVersion) -> Option<PathBuf> {
    // SAFETY: a compiler's library is never closed.
    let file = unsafe { LoadedFile::containing(function as usize) }?;
    file.path()?.canonicalize().ok()?.parent().map(Path::to_owned)
}

/// An `-I` for each header folder beside the compiler's library, or in a known installation.
fn include_options(compiler: &Compiler, library_folder: Option<PathBuf>) -> Vec<CString> {
    let mut folders = Vec::from_iter(library_folder);
    folders.extend(compiler.roots().iter().map(|root| root.join("lib")));
    let mut options = Vec::new();
    for folder in folders {
        for relative in compiler.includes {
            let Ok(include) = folder.join(relative).canonicalize() else { continue };
            // The host's C headers would hide hipRTC's built-in ones. NVRTC has none built in, and
            // a distribution may install CUDA's there.
            if compiler.vendor == Vendor::Amd && include == Path::new("/usr/include") {
                continue;
            }
            options.extend(CString::new([b"-I", include.as_os_str().as_encoded_bytes()].concat()));
        }
    }
    options
}

/// Whether AMD's code object manager knows an architecture. `None` if it cannot be asked.
fn comgr_has(comgr: Library, architecture: &[u8]) -> Option<bool> {
    type GetMetadata = unsafe extern "C" fn(*const c_char, *mut u64) -> c_int;
    type DestroyMetadata = unsafe extern "C" fn(u64) -> c_int;
    let name = CString::new([b"amdgcn-amd-amdhsa--", architecture].concat()).ok()?;
    // SAFETY: the two functions have these types, and metadata that is found is ours to destroy.
    unsafe {
        let get = comgr.function::<GetMetadata>("amd_comgr_get_isa_metadata")?;
        let destroy = comgr.function::<DestroyMetadata>("amd_comgr_destroy_metadata")?;
        let mut metadata = 0;
        let is_found = get(name.as_ptr(), &mut metadata) == 0;
        if is_found {
            destroy(metadata);
        }
        Some(is_found)
    }
}

/// The major version of the CUDA driver, if one is loaded. It cannot run a later compiler's code.
fn cuda_driver_major() -> Option<u32> {
    type GetDriverVersion = unsafe extern "C" fn(*mut c_int) -> c_int;
    let driver = Library::already_loaded(Path::new("libcuda.so.1"))?;
    let mut version = 0;
    // SAFETY: `cuDriverGetVersion` has this type, and needs no started driver.
    let status =
        unsafe { driver.function::<GetDriverVersion>("cuDriverGetVersion")?(&mut version) };
    (status == 0).then_some(version as u32 / 1000)
}
