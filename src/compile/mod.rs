//! Compiles CUDA and HIP source to kernel images, with NVRTC or hipRTC. Neither needs a GPU.

mod headers;
mod program;
mod search;
mod toolkit;

pub(crate) use headers::Header;
pub(crate) use search::set_package_folders;

use crate::error::{Error, Lossy, Result, TryPush, bounded, try_concat};
use crate::os;
use crate::value::without_bom;
use headers::{NUMERIC, NVRTC_ONLY};
use search::Vendor;
use std::ffi::{CStr, CString};
use toolkit::Toolkit;

/// The kind of image to make.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Output {
    Cubin,
    Ptx,
    Hsaco,
}

impl Output {
    fn for_architecture(architecture: &[u8]) -> Result<Self> {
        if architecture.starts_with(b"sm_") {
            Ok(Self::Cubin)
        } else if architecture.starts_with(b"compute_") {
            Ok(Self::Ptx)
        } else if architecture.starts_with(b"gfx") {
            Ok(Self::Hsaco)
        } else {
            Err(Error::value(format!(
                "`{}` is no GPU architecture: use one such as sm_90a, compute_80 or gfx942",
                Lossy(architecture)
            )))
        }
    }

    fn vendor(self) -> Vendor {
        if self == Self::Hsaco { Vendor::Amd } else { Vendor::Nvidia }
    }

    /// Its name in the compiler's functions, as in `nvrtcGetCUBIN`.
    fn api_name(self) -> &'static str {
        match self {
            Self::Cubin => "CUBIN",
            Self::Ptx => "PTX",
            Self::Hsaco => "Code",
        }
    }
}

/// `architecture` chooses the compiler and the result: `sm_90a` a cubin, `compute_80` PTX, and
/// `gfx942` an hsaco.
pub(crate) fn compile(
    source: &[u8],
    architecture: &[u8],
    options: &[&[u8]],
    headers: &[Header<'_>],
) -> Result<Vec<u8>> {
    let architecture = bounded(architecture, "an architecture")?;
    let output = Output::for_architecture(architecture)?;
    let source = c_string(without_bom(source), "the source, which must be UTF-8,")?;
    let flag: &[u8] = match output.vendor() {
        Vendor::Nvidia => b"--gpu-architecture=",
        Vendor::Amd => b"--offload-arch=",
    };
    let mut all_options = vec![c_string(&[flag, architecture].concat(), "the architecture")?];
    for option in options {
        all_options.try_push(c_string(option, "an option")?)?;
    }
    let run = || run_compiler(&source, architecture, output, all_options, headers);
    // NVRTC 12.4 sets the process's locale to C.
    let mut image = os::uncancellable(|| os::keeping_locale(run))?;
    // The size of PTX counts a final NUL, which ptxas refuses.
    if output == Output::Ptx {
        image.pop_if(|last| *last == 0);
    }
    Ok(image)
}

fn run_compiler(
    source: &CStr,
    architecture: &[u8],
    output: Output,
    mut options: Vec<CString>,
    headers: &[Header<'_>],
) -> Result<Vec<u8>> {
    let toolkit = Toolkit::get(output.vendor())?;
    let shown = Lossy(architecture);
    if !toolkit.may_have(architecture) {
        let title = toolkit.compiler.title;
        return Err(Error::runtime(format!("this {title} has no architecture {shown}")));
    }
    options.try_extend(toolkit.include_options.iter().cloned())?;
    let compile_with = |headers: &[Header<'_>]| {
        program::compile(toolkit, source, &options, headers, output.api_name())
    };
    let image = match output.vendor() {
        Vendor::Nvidia => compile_with(&[headers, &NUMERIC, &NVRTC_ONLY].concat()),
        // hipRTC reads the host's headers, which are complete, but work only with some releases.
        Vendor::Amd => {
            compile_with(headers).or_else(|_| compile_with(&[headers, &NUMERIC].concat()))
        }
    };
    image.map_err(|why| why.within(format_args!("cannot compile for {shown}")))
}

fn c_string(text: &[u8], what: &str) -> Result<CString> {
    let terminated = try_concat(&[text, b"\0"])?;
    CString::from_vec_with_nul(terminated)
        .map_err(|_| Error::value(format!("{what} has a NUL in it")))
}
