//! Finds and opens a vendor's compiler, and the headers that are installed beside it.

use crate::error::{Error, Result};
use crate::os::{self, Binding, Library, LoadedFile};
use crate::sync::OnceCell;
use std::env;
use std::ffi::{CString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Vendor {
    Nvidia,
    Amd,
}

/// What is known of a compiler before it is opened.
pub(super) struct Compiler {
    pub(super) title: &'static str,
    /// Of its functions, and of its file after `lib`.
    prefix: &'static str,
    /// Names the only file to try.
    variable: &'static str,
    versions: [&'static str; 3],
    /// Variables that name an installation, and then its usual place.
    roots: ([&'static str; 2], &'static str),
    /// From the library's folder. The later ones are where pip and conda put them.
    includes: &'static [&'static str],
    pub(super) source_name: &'static std::ffi::CStr,
}

const NVRTC: Compiler = Compiler {
    title: "NVRTC",
    prefix: "nvrtc",
    variable: "TENON_NVRTC_LIBRARY",
    versions: [".13", ".12", ""],
    roots: (["CUDA_HOME", "CUDA_PATH"], "/usr/local/cuda"),
    includes: &[
        "../include",
        "../include/cccl",
        "../../cuda_runtime/include",
        "../../cuda_cccl/include",
    ],
    source_name: c"source.cu",
};

const HIPRTC: Compiler = Compiler {
    title: "hipRTC",
    prefix: "hiprtc",
    variable: "TENON_HIPRTC_LIBRARY",
    versions: [".7", ".6", ""],
    roots: (["ROCM_PATH", "HIP_PATH"], "/opt/rocm"),
    includes: &["../include"],
    source_name: c"source.hip",
};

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
        let library = compiler.candidates().into_iter().find_map(|path| {
            open_library(&path).map_err(|why| failures.push(why.to_string())).ok()
        });
        let library = library.ok_or_else(|| {
            // A file that is there but does not load says more than one that is not there.
            let telling = failures.iter().find(|why| {
                !why.contains(&format!("lib{}", compiler.prefix)) || !why.contains("No such file")
            });
            let (Compiler { title, variable, .. }, why) =
                (compiler, telling.unwrap_or(&failures[0]));
            Error::runtime(format!(
                "cannot open {title}: {why}; install it, or set {variable} to its file"
            ))
        })?;
        let mut toolkit = Self { compiler, library, include_options: Vec::new(), manager: None };
        let (mut major, mut minor) = (0, 0);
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
        let option =
            |folder: PathBuf| CString::new([b"-I", folder.as_os_str().as_bytes()].concat()).ok();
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
                Some(
                    (find(name.as_ptr(), &mut description) == 0)
                        .then(|| destroy(description))
                        .is_some(),
                )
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
        // SAFETY: by the caller's promise.
        unsafe { self.library.function(&name) }
            .ok_or_else(|| Error::runtime(format!("cannot use {title}: undefined symbol: {name}")))
    }
}

fn open_library(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: it is the vendor's library, or one that the user has named in its place.
    unsafe { Library::open(path, Binding::Now) }
}

impl Compiler {
    fn roots(&self) -> impl Iterator<Item = PathBuf> {
        let named =
            self.roots.0.into_iter().filter_map(env::var_os).filter(|root| !root.is_empty());
        named.map(PathBuf::from).chain([self.roots.1.into()])
    }

    /// In order, and never none. A copy that the host has loaded comes first.
    fn candidates(&self) -> Vec<PathBuf> {
        if let Some(only) = env::var_os(self.variable).filter(|only| !only.is_empty()) {
            return vec![only.into()];
        }
        let stem = format!("lib{}.so", self.prefix);
        let names = self.versions.map(|version| PathBuf::from(format!("{stem}{version}")));
        let is_it = |file: &PathBuf| {
            file.file_name().is_some_and(|name| name.as_bytes().starts_with(stem.as_bytes()))
        };
        let folders = self.roots().flat_map(|root| [root.join("lib64"), root.join("lib")]);
        let installed = folders.flat_map(|folder| names.clone().map(|name| folder.join(name)));
        os::loaded_paths().into_iter().filter(is_it).chain(names.clone()).chain(installed).collect()
    }
}
