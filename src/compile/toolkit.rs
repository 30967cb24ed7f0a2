//! Opens a vendor's compiler, and finds the headers that are installed beside it.

use super::search::{Compiler, HIPRTC, NVRTC};
use crate::error::{Error, Result};
use crate::os::{Binding, Library, LoadedFile};
use crate::sync::OnceCell;
use std::ffi::{CString, c_char, c_int};
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Vendor {
    Nvidia,
    Amd,
}

/// An open compiler. It is never closed.
pub(super) struct Toolkit {
    pub(super) compiler: &'static Compiler,
    library: Library,
    pub(super) include_options: Vec<CString>,
    /// AMD's code object manager, which is the compiler under hipRTC.
    manager: Option<Library>,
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
        let mut failures = Vec::new();
        let newest_usable =
            if compiler.prefix == NVRTC.prefix { cuda_driver_major() } else { None };
        let library = compiler.candidates(newest_usable).into_iter().find_map(|path| {
            open_library(&path).map_err(|why| failures.push(why.to_string())).ok()
        });
        let library = library.ok_or_else(|| {
            // A file that is there but does not load says more than one that is not there.
            let telling = failures.iter().find(|why| {
                !why.contains(&format!("lib{}", compiler.prefix)) || !why.contains("No such file")
            });
            let Compiler { title, variable, .. } = compiler;
            let why = telling.unwrap_or(&failures[0]);
            Error::runtime(format!(
                "cannot open {title}: {why}; install it, or set {variable} to its file"
            ))
        })?;
        let mut toolkit = Self { compiler, library, include_options: Vec::new(), manager: None };
        let mut major = 0;
        let mut minor = 0;
        // SAFETY: both compilers have this function, which writes two numbers and stays loaded.
        let file = unsafe {
            let version = toolkit
                .function::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("Version")?;
            if compiler.prefix == NVRTC.prefix {
                version(&mut major, &mut minor);
            }
            LoadedFile::containing(version as usize)
        };
        let file = file.and_then(|file| file.path()?.canonicalize().ok());
        let folder = file.as_deref().and_then(Path::parent);
        if let Some(folder) = folder.filter(|_| compiler.prefix == NVRTC.prefix) {
            // NVRTC opens this by its bare name, which finds only a copy that is loaded already
            // unless its folder is on the loader's path.
            _ = open_library(&folder.join(format!("libnvrtc-builtins.so.{major}.{minor}")));
        }
        if let Some(folder) = folder.filter(|_| compiler.prefix == HIPRTC.prefix) {
            let mut files = ["libamd_comgr.so.3", "libamd_comgr.so.2"].into_iter();
            toolkit.manager = files.find_map(|file| open_library(&folder.join(file)).ok());
        }
        let folders = folder
            .map(Path::to_owned)
            .into_iter()
            .chain(compiler.roots().map(|root| root.join("lib")));
        let includes =
            folders.flat_map(|folder| compiler.includes.iter().map(move |to| folder.join(to)));
        let includes = includes.filter_map(|folder| folder.canonicalize().ok());
        // The host's C headers would hide hipRTC's built-in ones. NVRTC has none built in, and a
        // distribution may install CUDA's there.
        let includes = includes.filter(|folder| {
            folder != Path::new("/usr/include") || compiler.prefix == NVRTC.prefix
        });
        let option = |folder: PathBuf| {
            CString::new([b"-I", folder.as_os_str().as_encoded_bytes()].concat()).ok()
        };
        toolkit.include_options = includes.filter_map(option).collect();
        Ok(toolkit)
    }

    /// False only if it is known not to. hipRTC crashes on an architecture that it does not have.
    pub(super) fn may_have(&self, architecture: &[u8]) -> bool {
        type Find = unsafe extern "C" fn(*const c_char, *mut u64) -> c_int;
        type Destroy = unsafe extern "C" fn(u64) -> c_int;
        let ask = |manager: Library| {
            let name = CString::new([b"amdgcn-amd-amdhsa--", architecture].concat()).ok()?;
            // SAFETY: those are their types, and a description that is found is ours to destroy.
            unsafe {
                let find = manager.function::<Find>("amd_comgr_get_isa_metadata")?;
                let destroy = manager.function::<Destroy>("amd_comgr_destroy_metadata")?;
                let mut description = 0;
                let is_found = find(name.as_ptr(), &mut description) == 0;
                if is_found {
                    destroy(description);
                }
                Some(is_found)
            }
        };
        self.manager.and_then(ask).unwrap_or(true)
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

fn open_library(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: it is the vendor's library, or one that the user has named in its place.
    unsafe { Library::open(path, Binding::Now) }
}

/// Of the driver that the process has loaded, if any. It cannot run a later major version's code.
fn cuda_driver_major() -> Option<u32> {
    type GetVersion = unsafe extern "C" fn(*mut c_int) -> c_int;
    let driver = Library::already_loaded(Path::new("libcuda.so.1"))?;
    let mut version = 0;
    // SAFETY: that is its type, and it needs no started driver.
    let status = unsafe { driver.function::<GetVersion>("cuDriverGetVersion")?(&mut version) };
    (status == 0).then_some(version as u32 / 1000)
}
