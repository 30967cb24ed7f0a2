//! A cubin, the ELF file of NVIDIA's machine code.

use super::bytes::{KernelInfo, Kind, ParameterInfo, aligned, number, part, words_after};
use super::ptx;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use std::collections::{BTreeMap, BTreeSet};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// The bit of a symbol's `st_other` that marks a kernel.
const ENTRY_POINT: u8 = 0x10;
/// Each function has a section of attributes, named this and then its symbol.
const ATTRIBUTES: &str = ".nv.info.";

const PARAMETER: u8 = 0x17;
/// What replaces `PARAMETER` in a kernel with more than 4 KiB of them.
const LARGE_PARAMETER: u8 = 0x45;
/// Of the toolkit, such as 129 for 12.9.
const CUDA_VERSION: u8 = 0x37;

pub(super) fn architecture(code: &[u8]) -> Option<String> {
    // Newer cubins record the assembler's options, which alone give a suffix such as `a`.
    if let Some(sm) = words_after(code, "-arch sm_").next() {
        return Some(format!("sm_{sm}"));
    }
    let abi_version = number(code, 8, 1)?;
    let flags = number(code, 48, 4)?;
    Some(match abi_version {
        ..8 => format!("sm_{}{}", flags & 0xff, if flags & 0x800 != 0 { "a" } else { "" }),
        _ => format!("sm_{}", flags >> 8 & 0xff),
    })
}

/// Machine code runs on any driver of its toolkit's major version.
pub(super) fn oldest_driver(code: &[u8]) -> Option<(usize, usize)> {
    let code = aligned(code)?;
    let elf = Elf::parse(&*code).ok()?;
    let mut all = attribute_sections(&elf).flat_map(|(_, section)| attributes(section));
    let (_, version) = all.find(|(attribute, _)| *attribute == CUDA_VERSION)?;
    Some((number(version, 0, 4)? / 10, 0))
}

pub(super) fn kernels(code: &[u8]) -> Option<Vec<KernelInfo>> {
    let code = aligned(code)?;
    let elf = Elf::parse(&*code).ok()?;
    let entries = elf.symbols().filter(|symbol| symbol.elf_symbol().st_other & ENTRY_POINT != 0);
    let entries: BTreeSet<_> = entries.filter_map(|symbol| symbol.name().ok()).collect();
    // A cubin with line information holds its PTX too, which has the parameters' kinds.
    let text = elf.section_by_name(".nv_debug_ptx_txt").and_then(|section| section.data().ok());
    let typed = ptx::kernels(text.unwrap_or_default()).into_iter();
    let mut typed: BTreeMap<_, _> = typed.map(|kernel| (kernel.name.clone(), kernel)).collect();

    let mut kernels = Vec::new();
    for (name, section) in attribute_sections(&elf).filter(|(name, _)| entries.contains(name)) {
        let sized = KernelInfo { name: name.to_owned(), parameters: parameters(section)? };
        let typed = typed.remove(name).filter(|typed| typed.sizes() == sized.sizes());
        kernels.push(typed.unwrap_or(sized));
    }
    Some(kernels)
}

/// Each function's name, with the bytes of its attributes.
fn attribute_sections<'a>(elf: &Elf<'a>) -> impl Iterator<Item = (&'a str, &'a [u8])> {
    elf.sections().filter_map(|section| {
        Some((section.name().ok()?.strip_prefix(ATTRIBUTES)?, section.data().ok()?))
    })
}

/// Each has a byte for its form, one for its meaning, and two for a value or for a value's size.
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
        by_position.insert(number(value, 4, 2)?, ParameterInfo { size, kind: Kind::Unknown });
    }
    Some(by_position.into_values().collect())
}
