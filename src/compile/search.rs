//! The places where a vendor's compiler may be installed.
#![forbid(unsafe_code)]

use crate::os::{self, LoadedFile};
use crate::sync::Mutex;
use std::cmp::Reverse;
use std::env;
use std::ffi::CStr;
use std::path::{Path, PathBuf};

/// What is known of a compiler before it is opened.
pub(super) struct Compiler {
    pub(super) title: &'static str,
    /// Of its functions, and of its file after `lib`.
    pub(super) prefix: &'static str,
    /// Names the only file to try.
    pub(super) variable: &'static str,
    /// The major versions that the system's loader is asked for.
    versions: [u32; 2],
    /// Variables that name an installation, and then its usual place.
    roots: ([&'static str; 2], &'static str),
    /// An installation's program, which may be on `PATH`.
    program: &'static str,
    /// The Python packages that may hold it, in their `lib` or in that of a folder inside.
    packages: &'static [&'static str],
    /// From the library's folder. The later ones are where pip and conda put them.
    pub(super) includes: &'static [&'static str],
    pub(super) source_name: &'static CStr,
}

pub(super) const NVRTC: Compiler = Compiler {
    title: "NVRTC",
    prefix: "nvrtc",
    variable: "TENON_NVRTC_LIBRARY",
    versions: [13, 12],
    roots: (["CUDA_HOME", "CUDA_PATH"], "/usr/local/cuda"),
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
    title: "hipRTC",
    prefix: "hiprtc",
    variable: "TENON_HIPRTC_LIBRARY",
    versions: [7, 6],
    roots: (["ROCM_PATH", "HIP_PATH"], "/opt/rocm"),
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

/// The host's, then `PYTHONPATH`'s, then the one that holds this library's own package.
fn package_folders() -> Vec<PathBuf> {
    let mut folders = PACKAGE_FOLDERS.lock().clone();
    folders.extend(paths_in("PYTHONPATH"));
    let own = LoadedFile::tenon().and_then(|file| Some(file.path()?.parent()?.to_owned()));
    folders.extend(own.filter(|own| own.ends_with("lib")).map(|own| own.join("../..")));
    folders
}

fn paths_in(variable: &str) -> Vec<PathBuf> {
    let paths = env::var_os(variable).unwrap_or_default();
    env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty()).collect()
}

/// Sorted, and none if it cannot be read.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let found = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = found.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Major and minor.
type Version = (u32, u32);

impl Compiler {
    /// The installations that variables name, and the usual one.
    pub(super) fn roots(&self) -> impl Iterator<Item = PathBuf> {
        let named =
            self.roots.0.into_iter().filter_map(env::var_os).filter(|root| !root.is_empty());
        named.map(PathBuf::from).chain([self.roots.1.into()])
    }

    fn library_folders(&self) -> Vec<PathBuf> {
        let mut roots: Vec<_> = self.roots().collect();
        let programs = paths_in("PATH").into_iter().map(|folder| folder.join(self.program));
        roots.extend(programs.filter_map(|program| {
            Some(program.canonicalize().ok()?.ancestors().nth(2)?.to_owned())
        }));
        roots.extend(paths_in("CONDA_PREFIX"));
        for folder in package_folders() {
            for package in self.packages.iter().map(|name| folder.join(name)) {
                roots.extend(entries(&package));
                roots.push(package);
            }
        }
        roots.iter().flat_map(|root| [root.join("lib64"), root.join("lib")]).collect()
    }

    /// The newest copy in a folder. NVIDIA's wheels give the minor version only in the name of the
    /// compiler's companion. A file with no version counts as the oldest.
    fn newest_in(&self, folder: &Path) -> Option<(Version, PathBuf)> {
        let stem = format!("lib{}", self.prefix);
        let version = |file: &PathBuf| {
            let rest = file.file_name()?.to_str()?.strip_prefix(&stem)?;
            let rest = rest.strip_prefix("-builtins").unwrap_or(rest).strip_prefix(".so")?;
            let mut numbers = rest.split('.').skip(1).map(|number| number.parse().unwrap_or(0));
            Some((numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)))
        };
        let version: Version = entries(folder).iter().filter_map(version).max()?;
        let names = [format!("{stem}.so.{}", version.0), format!("{stem}.so")];
        names
            .iter()
            .map(|name| folder.join(name))
            .find(|file| file.exists())
            .map(|it| (version, it))
    }

    /// The files to try, in order, and never none. A copy that the host has loaded comes first, and
    /// then the newest. Those past the major version `newest_usable` come last.
    pub(super) fn candidates(&self, newest_usable: Option<u32>) -> Vec<PathBuf> {
        if let Some(only) = env::var_os(self.variable).filter(|only| !only.is_empty()) {
            return vec![only.into()];
        }
        let stem = format!("lib{}.so", self.prefix);
        let by_name = |major| ((major, u32::MAX), PathBuf::from(format!("{stem}.{major}")));
        let mut found = Vec::from(self.versions.map(by_name));
        found.push(((0, u32::MAX), stem.clone().into()));
        found.extend(self.library_folders().iter().filter_map(|folder| self.newest_in(folder)));
        found.sort_by_key(|&(version, _)| {
            (newest_usable.is_some_and(|newest| version.0 > newest), Reverse(version))
        });
        let is_it = |file: &PathBuf| {
            file.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(stem.as_bytes()))
        };
        let loaded = os::loaded_paths().into_iter().filter(is_it);
        loaded.chain(found.into_iter().map(|(_, file)| file)).collect()
    }
}
