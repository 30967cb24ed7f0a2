//! Lists the GPU code in a library's file, with nothing loaded and no GPU.
#![forbid(unsafe_code)]

use super::payload;
use crate::abi::device_type;
use crate::container::{Array, MapBuilder};
use crate::error::{Error, Result};
use crate::module::{blob, elf, read_library};
use crate::value::Any;
use std::collections::BTreeSet;

const FATBIN: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
/// Where nvcc and hipcc put the code of a library that launches its own kernels.
const SECTIONS: [(&str, &str); 2] = [(".nv_fatbin", "cuda"), (".hip_fatbin", "hip")];

/// A Map of `kind`, `format`, `bytes`, `architectures` and `kernels` for each piece of code.
pub(crate) fn describe_library(path: &[u8]) -> Result<Array> {
    let mut found = Vec::new();
    read_library(path, |file, unreadable| {
        let blob = elf::symbol_data(file, b"__tvm_ffi__library_bin").map_err(unreadable)?;
        for entry in blob.map(blob::parse).transpose()?.unwrap_or_default() {
            if payload::device_type_of(entry.kind).is_some() {
                let module = payload::parse(entry.kind, entry.payload)?;
                let kind = if module.device_type == device_type::CUDA { "cuda" } else { "hip" };
                let kernels: Vec<_> = module.kernels.iter().map(|kernel| kernel.name).collect();
                found.push(describe(kind, module.is_source, module.code, &kernels)?);
            }
        }
        for (section, kind) in SECTIONS {
            if let Some(code) = elf::section_data(file, section).map_err(unreadable)? {
                found.push(describe(kind, false, code, &[])?);
            }
        }
        Ok::<_, Error>(())
    })?;
    Array::of(found)
}

fn describe(kind: &str, is_source: bool, code: &[u8], kernels: &[&[u8]]) -> Result<Any> {
    let (format, architectures) = match (is_source, kind) {
        (true, _) => ("source", BTreeSet::new()),
        (false, "cuda") => nvidia_image(code),
        _ => {
            (if code.starts_with(b"\x7fELF") { "hsaco" } else { "bundle" }, amd_architectures(code))
        }
    };
    let pairs = [
        ("kind", Any::str(kind)?),
        ("format", Any::str(format)?),
        ("bytes", (code.len() as i64).into()),
        ("architectures", Array::collect(architectures.into_iter().map(Any::str))?.into()),
        ("kernels", Array::collect(kernels.iter().map(Any::str))?.into()),
    ];
    let mut map = MapBuilder::with_capacity(pairs.len())?;
    pairs.into_iter().try_for_each(|(key, value)| map.insert(Any::str(key)?, value))?;
    Ok(map.finish().into())
}

/// Its format, going by its bytes, and the architectures that it has code for.
pub(crate) fn nvidia_image(code: &[u8]) -> (&'static str, BTreeSet<String>) {
    if code.starts_with(FATBIN) {
        let mut found = BTreeSet::new();
        fatbin_architectures(code, &mut found);
        ("fatbin", found)
    } else if code.starts_with(b"\x7fELF") {
        ("cubin", cubin_architecture(code).into_iter().collect())
    } else {
        ("ptx", words_after(code, b".target sm_").map(|sm| format!("compute_{sm}")).collect())
    }
}

/// A little-endian number of `size` bytes.
fn number(code: &[u8], at: usize, size: usize) -> Option<usize> {
    Some(code.get(at..at + size)?.iter().rev().fold(0, |high, &low| high << 8 | usize::from(low)))
}

/// The letters and digits that follow each occurrence of `start`.
fn words_after<'a>(code: &'a [u8], start: &'a [u8]) -> impl Iterator<Item = String> + 'a {
    (0..code.len()).filter_map(move |at| {
        let word = code[at..].strip_prefix(start)?.iter().take(16);
        Some(
            word.take_while(|byte| byte.is_ascii_alphanumeric())
                .map(|&byte| char::from(byte))
                .collect(),
        )
    })
}

fn cubin_architecture(code: &[u8]) -> Option<String> {
    // Newer cubins record the assembler's options, which alone give a suffix such as `a`.
    if let Some(sm) = words_after(code, b"-arch sm_").next() {
        return Some(format!("sm_{sm}"));
    }
    let (abi_version, flags) = (number(code, 8, 1)?, number(code, 48, 4)?);
    Some(match abi_version {
        ..8 => format!("sm_{}{}", flags & 0xff, if flags & 0x800 != 0 { "a" } else { "" }),
        _ => format!("sm_{}", flags >> 8 & 0xff),
    })
}

/// A section holds one fatbin after another, and each of those one entry after another.
fn fatbin_architectures(mut code: &[u8], found: &mut BTreeSet<String>) -> Option<()> {
    const PTX: usize = 1;
    while code.starts_with(FATBIN) {
        let (header, size) = (number(code, 6, 2)?.max(16), number(code, 8, 8)?);
        let mut entries;
        (entries, code) = code.get(header..)?.split_at_checked(size)?;
        while !entries.is_empty() {
            let prefix = if number(entries, 0, 2)? == PTX { "compute" } else { "sm" };
            let (sm, flags) = (number(entries, 28, 4)?, number(entries, 40, 8)?);
            let suffix = ["", "a", "f", ""][flags >> 20 & 3];
            found.insert(format!("{prefix}_{sm}{suffix}"));
            entries = entries
                .get(number(entries, 4, 4)?.max(48).checked_add(number(entries, 8, 8)?)?..)?;
        }
        code = &code[code.iter().position(|&byte| byte != 0)?..];
    }
    Some(())
}

/// Both an hsaco's notes and a bundle's index name their targets in full.
fn amd_architectures(code: &[u8]) -> BTreeSet<String> {
    words_after(code, b"-gfx").map(|chip| format!("gfx{chip}")).collect()
}
