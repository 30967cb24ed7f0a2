//! A cubin, the ELF file of NVIDIA's machine code.

use super::bytes::{aligned, number, part, words_after};
use super::{DriverVersion, KernelInfo, ParameterInfo, ParameterKind, ptx};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use std::collections::{BTreeMap, BTreeSet};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

// Offsets in the ELF header.
const EI_ABIVERSION: usize = 8;
const E_FLAGS: usize = 48;

/// The bit of a symbol's `st_other` that marks a kernel.
const ENTRY_POINT: u8 = 0x10;
/// Each function has a section of attributes, named this and then its symbol.
const ATTRIBUTES: &str = ".nv.info.";

/// The attribute that gives a parameter's position and size.
const PARAMETER: u8 = 0x17;
/// What replaces `PARAMETER` in a kernel with more than 4 KiB of them.
const LARGE_PARAMETER: u8 = 0x45;
/// The attribute that gives the toolkit's version, such as 129 for 12.9.
const CUDA_VERSION: u8 = 0x37;

pub(super) fn architecture(code: &[u8]) -> Option<String> {
    // Newer cubins record the assembler's options, which alone give a suffix such as `a`.
    if let Some(sm) = words_after(code, "-arch sm_").next() {
        return Some(format!("sm_{sm}"));
    }
    let abi_version = number(code, EI_ABIVERSION, 1)?;
    let flags = number(code, E_FLAGS, 4)?;
    if abi_version >= 8 {
        return Some(format!("sm_{}", (flags >> 8) & 0xff));
    }
    let suffix = if flags & 0x800 != 0 { "a" } else { "" };
    Some(format!("sm_{}{suffix}", flags & 0xff))
}

/// Machine code runs on any driver of its toolkit's major version.
pub(super) fn oldest_driver(code: &[u8]) -> Option<DriverVersion> {
    let code = aligned(code)?;
    let elf = Elf::parse(&*code).ok()?;
    let mut all = attribute_sections(&elf).flat_map(|(_, section)| attributes(section));
    let (_, version) = all.find(|(attribute, _)| *attribute == CUDA_VERSION)?;
    Some(DriverVersion { major: number(version, 0, 4)? / 10, minor: 0 })
}

pub(super) fn kernels(code: &[u8]) -> Option<Vec<KernelInfo>> {
    let code = aligned(code)?;
    let elf = Elf::parse(&*code).ok()?;
    let entries = elf.symbols().filter(|symbol| symbol.elf_symbol().st_other & ENTRY_POINT != 0);
    let entries: BTreeSet<_> = entries.filter_map(|symbol| symbol.name().ok()).collect();
    let mut from_ptx = embedded_ptx_kernels(&elf);
    let mut kernels = Vec::new();
    for (name, section) in attribute_sections(&elf) {
        if !entries.contains(name) {
            continue;
        }
        let untyped = KernelInfo { name: name.to_owned(), parameters: parameters(section)? };
        match from_ptx.remove(name) {
            Some(typed) if typed.sizes() == untyped.sizes() => kernels.push(typed),
            _ => kernels.push(untyped),
        }
    }
    Some(kernels)
}

/// A cubin with line information also holds its PTX, which alone has the parameters' kinds.
fn embedded_ptx_kernels(elf: &Elf<'_>) -> BTreeMap<String, KernelInfo> {
    let Some(section) = elf.section_by_name(".nv_debug_ptx_txt") else { return BTreeMap::new() };
    let kernels = ptx::kernels(section.data().unwrap_or_default());
    kernels.into_iter().map(|kernel| (kernel.name.clone(), kernel)).collect()
}

/// Each function's name, with the bytes of its attributes.
fn attribute_sections<'a>(elf: &Elf<'a>) -> impl Iterator<Item = (&'a str, &'a [u8])> {
    elf.sections().filter_map(|section| {
        Some((section.name().ok()?.strip_prefix(ATTRIBUTES)?, section.data().ok()?))
    })
}

/// Each attribute's code and value. One starts with a byte for its form, a byte for its code, and
/// two bytes for a small value or for the size of the value that follows.
fn attributes(mut section: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    const SIZED: u8 = 4;
    std::iter::from_fn(move || {
        let &[form, attribute, ..] = section else { return None };
        let size = if form == SIZED { number(section, 2, 2)? } else { 0 };
        let value = part(section, 4, size)?;
        section = &section[4 + size..];
        Some((attribute, value))
    })
}

fn parameters(section: &[u8]) -> Option<Vec<ParameterInfo>> {
    let mut by_position = BTreeMap::new();
    for (attribute, value) in attributes(section) {
        let size = match attribute {
            PARAMETER => number(value, 8, 4)? >> 18,
            LARGE_PARAMETER => number(value, 8, 2)?,
            _ => continue,
        };
        let position = number(value, 4, 2)?;
        by_position.insert(position, ParameterInfo { size, kind: ParameterKind::Unknown });
    }
    Some(by_position.into_values().collect())
}
