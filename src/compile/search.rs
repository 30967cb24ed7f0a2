//! The places where a vendor's compiler may be installed.
#![forbid(unsafe_code)]

use crate::os::{self, LoadedFile};
use crate::sync::Mutex;
use std::cmp::Reverse;
use std::env;
use std::ffi::CStr;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Vendor {
    Nvidia,
    Amd,
}

/// What is known of a compiler before it is opened.
pub(super) struct Compiler {
    pub(super) vendor: Vendor,
    pub(super) title: &'static str,
    /// Starts its functions' names, and follows `lib` in its file's.
    pub(super) prefix: &'static str,
    /// The environment variable that names the only file to try.
    pub(super) variable: &'static str,
    /// The major versions that the system's loader is asked for.
    versions: [u32; 2],
    /// Environment variables that name an installation.
    root_variables: [&'static str; 2],
    usual_root: &'static str,
    /// An installation's program, which may be on `PATH`.
    program: &'static str,
    /// The Python packages that may hold it, in their `lib` or in that of a folder inside.
    packages: &'static [&'static str],
    /// Header folders, relative to the library's. The later ones are where pip and conda put them.
    pub(super) includes: &'static [&'static str],
    /// The file name that its diagnostics show.
    pub(super) source_name: &'static CStr,
}

pub(super) const NVRTC: Compiler = Compiler {
    vendor: Vendor::Nvidia,
    title: "NVRTC",
    prefix: "nvrtc",
    variable: "TENON_NVRTC_LIBRARY",
    versions: [13, 12],
    root_variables: ["CUDA_HOME", "CUDA_PATH"],
    usual_root: "/usr/local/cuda",
    program: "nvcc",
    packages: &["nvidia"],
    includes: &[
        "../include",
        "../include/cccl",
        "../../cuda_runtime/include",
        "../../cuda_cccl/include",
    ],
    source_name: c"source.cu",
};

pub(super) const HIPRTC: Compiler = Compiler {
    vendor: Vendor::Amd,
    title: "hipRTC",
    prefix: "hiprtc",
    variable: "TENON_HIPRTC_LIBRARY",
    versions: [7, 6],
    root_variables: ["ROCM_PATH", "HIP_PATH"],
    usual_root: "/opt/rocm",
    program: "hipcc",
    packages: &["_rocm_sdk_core", "torch"],
    includes: &["../include"],
    source_name: c"source.hip",
};

static PACKAGE_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Names the folders in which the host's Python finds its packages.
pub(crate) fn set_package_folders(folders: Vec<PathBuf>) {
    *PACKAGE_FOLDERS.lock() = folders;
}

/// Where Python packages may be: the host's folders, `PYTHONPATH`, and beside Tenon's own package.
fn package_folders() -> Vec<PathBuf> {
    let mut folders = PACKAGE_FOLDERS.lock().clone();
    folders.extend(paths_in("PYTHONPATH"));
    if let Some(tenon) = LoadedFile::tenon()
        && let Some(folder) = tenon.path().and_then(Path::parent)
        && folder.ends_with("lib")
    {
        folders.push(folder.join("../.."));
    }
    folders
}

fn paths_in(variable: &str) -> Vec<PathBuf> {
    let paths = env::var_os(variable).unwrap_or_default();
    env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty()).collect()
}

/// The sorted paths in a folder, or none if it cannot be read.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let found = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = found.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    major: u32,
    minor: u32,
}

/// A compiler's library that may be there.
struct Candidate {
    version: Version,
    path: PathBuf,
}

impl Compiler {
    /// The installations that variables name, and the usual one.
    pub(super) fn roots(&self) -> Vec<PathBuf> {
        let named = self.root_variables.into_iter().filter_map(env::var_os);
        let mut roots: Vec<_> = named.filter(|root| !root.is_empty()).map(PathBuf::from).collect();
        roots.push(self.usual_root.into());
        roots
    }

    fn library_folders(&self) -> Vec<PathBuf> {
        let mut roots = self.roots();
        for folder in paths_in("PATH") {
            // The program is ROOT/bin/NAME.
            if let Ok(program) = folder.join(self.program).canonicalize() {
                roots.extend(program.ancestors().nth(2).map(Path::to_owned));
            }
        }
        roots.extend(paths_in("CONDA_PREFIX"));
        for folder in package_folders() {
            for package in self.packages.iter().map(|name| folder.join(name)) {
                roots.extend(entries(&package));
                roots.push(package);
            }
        }
        roots.iter().flat_map(|root| [root.join("lib64"), root.join("lib")]).collect()
    }

    /// The newest copy in a folder. NVIDIA's wheels give the minor version only in the name of
    /// `libnvrtc-builtins`. A file with no version counts as the oldest.
    fn newest_in(&self, folder: &Path) -> Option<Candidate> {
        let stem = format!("lib{}", self.prefix);
        let version_of = |file: &PathBuf| {
            let rest = file.file_name()?.to_str()?.strip_prefix(&stem)?;
            let rest = rest.strip_prefix("-builtins").unwrap_or(rest).strip_prefix(".so")?;
            let mut numbers = rest.split('.').skip(1).map(|number| number.parse().unwrap_or(0));
            Some(Version { major: numbers.next().unwrap_or(0), minor: numbers.next().unwrap_or(0) })
        };
        let version = entries(folder).iter().filter_map(version_of).max()?;
        let names = [format!("{stem}.so.{}", version.major), format!("{stem}.so")];
        let path = names.iter().map(|name| folder.join(name)).find(|path| path.exists())?;
        Some(Candidate { version, path })
    }

    /// The files to try, in order, and never none. A copy that the host has loaded comes first, and
    /// then the newest. Those past the major version `newest_usable` come last.
    pub(super) fn candidates(&self, newest_usable: Option<u32>) -> Vec<PathBuf> {
        if let Some(only) = env::var_os(self.variable).filter(|only| !only.is_empty()) {
            return vec![only.into()];
        }
        let stem = format!("lib{}.so", self.prefix);
        // A bare name, which the system's loader searches for, beats any file of its major version.
        let bare = |major, name: String| Candidate {
            version: Version { major, minor: u32::MAX },
            path: name.into(),
        };
        let mut found =
            Vec::from(self.versions.map(|major| bare(major, format!("{stem}.{major}"))));
        found.push(bare(0, stem.clone()));
        found.extend(self.library_folders().iter().filter_map(|folder| self.newest_in(folder)));
        found.sort_by_key(|candidate| {
            let is_too_new = newest_usable.is_some_and(|newest| candidate.version.major > newest);
            (is_too_new, Reverse(candidate.version))
        });
        let is_compiler = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default();
            name.as_encoded_bytes().starts_with(stem.as_bytes())
        };
        let loaded = os::loaded_paths().into_iter().filter(is_compiler);
        loaded.chain(found.into_iter().map(|candidate| candidate.path)).collect()
    }
}
