//! Checks that a kernel image is whole. A driver is given no length, and trusts the image's own.
#![forbid(unsafe_code)]

use object::LittleEndian;
use object::elf::{ELFMAG, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};

const EM_CUDA: u16 = 190;
const CUDA_SECTIONS_WITHOUT_BYTES: [u32; 2] = [0x7000_0007, 0x7000_000a];

const FATBIN: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE: &[u8] = b"CCOB";

/// Accepts PTX, an ELF file (cubin or hsaco), a fatbin or an offload bundle. `image` is aligned to
/// 8.
pub(crate) fn check(image: &[u8]) -> Result<(), &'static str> {
    let whole = if image.starts_with(&ELFMAG) {
        check_elf(image)
    } else if image.starts_with(FATBIN) {
        check_fatbin(image)
    } else if image.starts_with(BUNDLE) {
        check_bundle(image)
    } else if image.starts_with(COMPRESSED_BUNDLE) {
        check_compressed_bundle(image)
    } else {
        return check_text(image);
    };
    whole.ok_or("it is cut short or damaged: its own sizes reach past its end")
}

/// A little-endian number of up to 8 bytes.
fn number(image: &[u8], offset: u64, size: u64) -> Option<u64> {
    Some(part(image, offset, size)?.iter().rev().fold(0, |high, &low| high << 8 | u64::from(low)))
}

fn part(image: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    image.get(offset as usize..offset.checked_add(size)? as usize)
}

fn check_elf(image: &[u8]) -> Option<()> {
    let header = FileHeader64::<LittleEndian>::parse(image).ok()?;
    let endian = header.endian().ok()?;
    // The reader below takes a table at offset 0 for an absent one, where a driver might not.
    part(image, header.e_phoff(endian), u64::from(header.e_phnum(endian)) * 56)?;
    part(image, header.e_shoff(endian), u64::from(header.e_shnum(endian)) * 64)?;
    let segments = header.program_headers(endian, image).ok()?.iter();
    let sections = header.section_headers(endian, image).ok()?.iter();
    // Relocatable cubins have sections for global and shared memory, which have a size and no
    // bytes.
    let is_cuda = header.e_machine(endian) == EM_CUDA;
    let sections = sections.filter(|section| {
        !(is_cuda && CUDA_SECTIONS_WITHOUT_BYTES.contains(&section.sh_type(endian)))
    });
    let ranges = segments.map(|segment| segment.file_range(endian));
    let ranges = ranges.chain(sections.filter_map(|section| section.file_range(endian)));
    ranges
        .filter(|range| range.1 > 0)
        .try_for_each(|(offset, size)| part(image, offset, size).map(drop))
}

fn check_fatbin(image: &[u8]) -> Option<()> {
    part(image, number(image, 6, 2)?, number(image, 8, 8)?).map(drop)
}

fn check_bundle(image: &[u8]) -> Option<()> {
    let mut at = BUNDLE.len() as u64 + 8;
    for _ in 0..number(image, at - 8, 8)? {
        part(image, number(image, at, 8)?, number(image, at + 8, 8)?)?;
        at += 24 + part(image, at + 24, number(image, at + 16, 8)?)?.len() as u64;
    }
    Some(())
}

/// Version 1 has no size field, so it cannot be checked and is refused.
fn check_compressed_bundle(image: &[u8]) -> Option<()> {
    let (width, header) = match number(image, 4, 2)? {
        2 => (4, 24),
        3 => (8, 32),
        _ => return None,
    };
    part(image, 0, number(image, 8, width)?.max(header)).map(drop)
}

fn check_text(image: &[u8]) -> Result<(), &'static str> {
    let end = image.iter().rposition(|&byte| byte != 0).ok_or("it is empty")?;
    if image[..end].contains(&0) {
        return Err("it is not PTX, a cubin, a fatbin, an hsaco or an offload bundle");
    }
    Ok(())
}
