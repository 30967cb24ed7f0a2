//! Compiles CUDA and HIP source to kernel images, with NVRTC or hipRTC. Neither needs a GPU.

mod headers;
mod program;
mod search;
mod toolkit;

pub(crate) use headers::Header;
pub(crate) use search::set_package_folders;

use crate::error::{Error, Lossy, Result, bounded, try_collect};
use crate::os;
use crate::value::without_bom;
use headers::{NUMERIC, NVRTC_ONLY};
use std::ffi::CString;
use toolkit::{Toolkit, Vendor};

/// `architecture` chooses the compiler and the result: `sm_90a` a cubin, `compute_80` PTX, and
/// `gfx942` an hsaco.
pub(crate) fn compile(
    source: &[u8],
    architecture: &[u8],
    options: &[&[u8]],
    headers: &[Header<'_>],
) -> Result<Vec<u8>> {
    let architecture = bounded(architecture, "an architecture")?;
    let (vendor, flag, output) = match architecture {
        [b's', b'm', b'_', ..] => (Vendor::Nvidia, "--gpu-architecture=", "CUBIN"),
        _ if architecture.starts_with(b"compute_") => {
            (Vendor::Nvidia, "--gpu-architecture=", "PTX")
        }
        [b'g', b'f', b'x', ..] => (Vendor::Amd, "--offload-arch=", "Code"),
        _ => {
            return Err(Error::value(format!(
                "`{}` is no GPU architecture: use one such as sm_90a, compute_80 or gfx942",
                Lossy(architecture)
            )));
        }
    };
    // Editors on Windows start a file with a byte order mark.
    let source = without_bom(source);
    let source = c_string(source, "the source, which must be UTF-8,")?;
    let target = c_string(&[flag.as_bytes(), architecture].concat(), "the architecture");
    let options = options.iter().map(|option| c_string(option, "an option"));
    let mut all = try_collect(std::iter::once(target).chain(options))?;
    let run = || {
        let toolkit = Toolkit::get(vendor)?;
        let shown = Lossy(architecture);
        if !toolkit.may_have(architecture) {
            let title = toolkit.compiler.title;
            return Err(Error::runtime(format!("this {title} has no architecture {shown}")));
        }
        all.extend(toolkit.include_options.iter().cloned());
        let compile_with = |standard: &[&[Header<'_>]]| {
            let headers = [headers, &standard.concat()].concat();
            program::compile(toolkit, &source, &all, &headers, output)
        };
        let image = match vendor {
            Vendor::Nvidia => compile_with(&[&NUMERIC, &NVRTC_ONLY]),
            // hipRTC reads the host's headers, which are complete, but work only with some releases.
            Vendor::Amd => compile_with(&[]).or_else(|_| compile_with(&[&NUMERIC])),
        };
        image.map_err(|why| why.within(format_args!("cannot compile for {shown}")))
    };
    // NVRTC 12.4 sets the process's locale to C.
    let mut image = os::uncancellable(|| os::keeping_locale(run))?;
    // The size of PTX counts a final NUL, which ptxas refuses.
    if output == "PTX" {
        image.pop_if(|last| *last == 0);
    }
    Ok(image)
}

fn c_string(text: &[u8], what: &str) -> Result<CString> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(text.len() + 1)?;
    copy.extend_from_slice(text);
    CString::new(copy).map_err(|_| Error::value(format!("{what} has a NUL in it")))
}
