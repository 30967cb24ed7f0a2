//! Lists the GPU code in a file, with nothing loaded and no GPU.
#![forbid(unsafe_code)]

use super::payload;
use crate::abi::device_type;
use crate::container::{Array, Map};
use crate::device::check_image;
use crate::device_code::{self, DriverVersion, Format};
use crate::error::{Error, Lossy, Result};
use crate::module::{blob, elf, read_library};
use crate::value::Any;
use object::ReadRef;

/// Where nvcc and hipcc put the code of a library that launches its own kernels.
const SECTIONS: [(&str, Format); 2] =
    [(".nv_fatbin", Format::Fatbin), (".hip_fatbin", Format::Bundle)];

/// A Map for each piece of code in a library, or one for a file that is itself an image.
pub(crate) fn describe_library(path: &[u8]) -> Result<Array> {
    let mut found = Vec::new();
    read_library(path, |file, unreadable| {
        if let Some((format, code)) = bare_image(file) {
            check_image(code).map_err(|why| Error::value(format!("{}: {why}", Lossy(path))))?;
            let kernels = device_code::kernels(code);
            let names: Vec<_> = kernels.iter().map(|kernel| kernel.name.as_bytes()).collect();
            found.push(DeviceCode::image(format, code, names).describe()?);
            return Ok(());
        }
        let blob = elf::symbol_data(file, b"__tvm_ffi__library_bin").map_err(unreadable)?;
        for entry in blob.map(blob::parse).transpose()?.unwrap_or_default() {
            payload::refuse_unsupported(entry.kind)?;
            if payload::device_type_of(entry.kind).is_some() {
                found.push(describe_payload(entry.kind, entry.payload)?);
            }
        }
        for (section, format) in SECTIONS {
            if let Some(code) = elf::section_data(file, section).map_err(unreadable)? {
                found.push(DeviceCode::image(format, code, Vec::new()).describe()?);
            }
        }
        Ok(())
    })?;
    Array::of(found)
}

/// The file's format and contents, if it is an image. Of any other file only the start is read.
fn bare_image<'a>(file: impl ReadRef<'a>) -> Option<(Format, &'a [u8])> {
    const START: u64 = 64 << 10;
    let size = file.len().ok()?;
    let format = Format::of(file.read_bytes_at(0, size.min(START)).ok()?)?;
    Some((format, file.read_bytes_at(0, size).ok()?))
}

fn describe_payload(kind: &[u8], bytes: &[u8]) -> Result<Any> {
    let module = payload::parse(kind, bytes)?;
    for kernel in &module.kernels {
        kernel.check()?;
    }
    let is_nvidia = module.device_type == device_type::CUDA;
    let usual = if is_nvidia { Format::Cubin } else { Format::Hsaco };
    let format = if module.is_source { None } else { Format::of(module.code).or(Some(usual)) };
    let kernels = module.kernels.iter().map(|kernel| kernel.name).collect();
    DeviceCode { is_nvidia, format, code: module.code, kernels }.describe()
}

/// One piece of GPU code in a file.
struct DeviceCode<'a> {
    is_nvidia: bool,
    /// `None` for source.
    format: Option<Format>,
    code: &'a [u8],
    kernels: Vec<&'a [u8]>,
}

impl<'a> DeviceCode<'a> {
    fn image(format: Format, code: &'a [u8], kernels: Vec<&'a [u8]>) -> Self {
        Self { is_nvidia: format.is_nvidia(), format: Some(format), code, kernels }
    }

    fn describe(self) -> Result<Any> {
        let Self { is_nvidia, format, code, kernels } = self;
        let architectures = format.map(|format| format.architectures(code)).unwrap_or_default();
        let driver = match format.and_then(|format| format.oldest_driver(code)) {
            Some(DriverVersion { major, minor }) => Any::str(format!("{major}.{minor}"))?,
            None => Any::NONE,
        };
        let pairs = [
            ("kind", Any::str(if is_nvidia { "cuda" } else { "hip" })?),
            ("format", Any::str(format.map_or("source", Format::name))?),
            ("bytes", (code.len() as i64).into()),
            ("architectures", Array::collect(architectures.iter().map(Any::str))?.into()),
            ("kernels", Array::collect(kernels.iter().map(Any::str))?.into()),
            ("oldest_driver", driver),
        ];
        Map::of_members(pairs).map(Any::from)
    }
}
