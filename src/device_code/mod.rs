//! Reads what a GPU's code says about itself, with no driver. What cannot be read is left out.
#![forbid(unsafe_code)]

mod bundle;
mod bytes;
mod cubin;
mod fatbin;
mod hsaco;
mod names;
mod ptx;

pub(crate) use names::{list_names, resolve_name};

use object::elf::{ELFMAG, EM_AMDGPU, EM_CUDA};
use std::collections::BTreeSet;

/// A kernel, as its image describes it.
pub(crate) struct KernelInfo {
    /// Its symbol, which is mangled unless it was declared `extern "C"`.
    pub(crate) name: String,
    pub(crate) parameters: Vec<ParameterInfo>,
}

impl KernelInfo {
    /// The size of each parameter, in bytes.
    pub(crate) fn sizes(&self) -> Vec<usize> {
        self.parameters.iter().map(|parameter| parameter.size).collect()
    }
}

/// A kernel's parameter, as its image describes it.
#[derive(Clone, Copy)]
pub(crate) struct ParameterInfo {
    /// In bytes.
    pub(crate) size: usize,
    pub(crate) kind: ParameterKind,
}

/// As much of a parameter's type as the image's format records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ParameterKind {
    Pointer,
    /// An integer, or an address that the compiler has not marked as one.
    Integer,
    Float,
    Unknown,
}

/// A version of the CUDA driver, such as 12.9.
pub(crate) struct DriverVersion {
    pub(crate) major: usize,
    pub(crate) minor: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Ptx,
    Cubin,
    Fatbin,
    Hsaco,
    /// Clang's offload bundle, compressed or not.
    Bundle,
}

impl Format {
    /// Recognises the format by its bytes, since a file's name or label may be wrong.
    pub(crate) fn of(code: &[u8]) -> Option<Self> {
        const MACHINE: usize = 18;
        if code.starts_with(&ELFMAG) {
            return match bytes::number(code, MACHINE, 2)? as u16 {
                EM_CUDA => Some(Self::Cubin),
                EM_AMDGPU => Some(Self::Hsaco),
                _ => None,
            };
        }
        if code.starts_with(fatbin::MAGIC) {
            return Some(Self::Fatbin);
        }
        if bundle::is_bundle(code) {
            return Some(Self::Bundle);
        }
        ptx::target(code).map(|_| Self::Ptx)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ptx => "ptx",
            Self::Cubin => "cubin",
            Self::Fatbin => "fatbin",
            Self::Hsaco => "hsaco",
            Self::Bundle => "bundle",
        }
    }

    pub(crate) fn is_nvidia(self) -> bool {
        matches!(self, Self::Ptx | Self::Cubin | Self::Fatbin)
    }

    /// The targets that the code was built for, such as `sm_90a`, `compute_80` for PTX, or
    /// `gfx942`.
    pub(crate) fn architectures(self, code: &[u8]) -> BTreeSet<String> {
        match self {
            Self::Ptx => ptx::target(code).into_iter().collect(),
            Self::Cubin => cubin::architecture(code).into_iter().collect(),
            Self::Fatbin => fatbin::entries(code).map(|entry| entry.architecture()).collect(),
            Self::Hsaco => hsaco::architectures(code),
            Self::Bundle => hsaco::architectures(&bundle::expand(code).unwrap_or_default()),
        }
    }

    /// The oldest CUDA driver that can load the code.
    pub(crate) fn oldest_driver(self, code: &[u8]) -> Option<DriverVersion> {
        match self {
            Self::Ptx => ptx::oldest_driver(code),
            Self::Cubin => cubin::oldest_driver(code),
            Self::Fatbin => fatbin::oldest_driver(code),
            Self::Hsaco | Self::Bundle => None,
        }
    }
}

/// The kernels, sorted by name. A container repeats them for each architecture, so only its first
/// readable member is read.
pub(crate) fn kernels(code: &[u8]) -> Vec<KernelInfo> {
    let listed = |kernels: Option<Vec<KernelInfo>>| kernels.filter(|kernels| !kernels.is_empty());
    let kernels = match Format::of(code) {
        Some(Format::Ptx) => Some(ptx::kernels(code)),
        Some(Format::Cubin) => cubin::kernels(code),
        Some(Format::Fatbin) => fatbin::entries(code).find_map(|entry| listed(entry.kernels())),
        Some(Format::Hsaco) => hsaco::kernels(code),
        Some(Format::Bundle) => bundle::expand(code).and_then(|bundle| {
            bundle::members(&bundle).find_map(|member| listed(hsaco::kernels(member)))
        }),
        None => None,
    };
    let mut kernels = kernels.unwrap_or_default();
    kernels.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    kernels
}
