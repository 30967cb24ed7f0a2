//! A checked copy of a kernel image. CUDA and HIP are given no length, and trust the image's own.
#![forbid(unsafe_code)]

use super::{ImageHandle, Unique, kind};
use crate::error::{Error, Result};
use crate::value::without_bom;
use object::LittleEndian;
use object::elf::{ELFCLASS32, ELFDATA2MSB, ELFMAG, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use std::ops::Range;

const ALIGNMENT: usize = 16;
/// The zeros after an image: the NUL of PTX, and room for a driver to look for any magic number.
const PADDING: usize = 64;

const EM_CUDA: u16 = 190;
/// Relocatable cubins have sections for global and shared memory, which have only a size.
const CUDA_SECTIONS_WITHOUT_BYTES: [u32; 2] = [0x7000_0007, 0x7000_000a];

const FATBIN: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE: &[u8] = b"CCOB";

/// An image that has passed `check_image`. It is aligned to 16 bytes, and followed by 64 zeros.
#[derive(Default)]
pub(crate) struct ImageBytes {
    buffer: Vec<u8>,
    image: Range<usize>,
}

impl ImageBytes {
    pub(crate) fn copy_of(bytes: &[u8]) -> Result<Self> {
        // Editors on Windows start a text with a byte order mark.
        let bytes = without_bom(bytes);
        let mut buffer = Vec::<u8>::new();
        buffer.try_reserve_exact(ALIGNMENT + bytes.len() + PADDING)?;
        let start = buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        buffer.resize(start, 0);
        buffer.extend_from_slice(bytes);
        let image = start..buffer.len();
        buffer.resize(image.end + PADDING, 0);
        check_image(&buffer[image.clone()]).map_err(invalid_image)?;
        Ok(Self { buffer, image })
    }

    /// The padding can be read through this pointer too.
    pub(crate) fn as_ptr(&self) -> *const std::ffi::c_void {
        self.buffer[self.image.start..].as_ptr().cast()
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.buffer[self.image.clone()]
    }
}

/// A driver's module with the bytes that it was loaded from, which a driver may read until unload.
#[derive(Default)]
pub(crate) struct LoadedImage {
    module: Unique<kind::CodeObject>,
    bytes: ImageBytes,
}

impl LoadedImage {
    pub(crate) fn new(module: Unique<kind::CodeObject>, bytes: ImageBytes) -> Self {
        Self { module, bytes }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.bytes.bytes()
    }

    pub(crate) fn handle(&self) -> ImageHandle<'_> {
        self.module.handle()
    }

    /// Frees the bytes after `unload` has returned.
    pub(crate) fn unload<T>(self, unload: impl FnOnce(Unique<kind::CodeObject>) -> T) -> T {
        unload(self.module)
    }
}

pub(crate) fn invalid_image(why: &str) -> Error {
    Error::value(format!("invalid kernel image: {why}"))
}

/// Accepts PTX, an ELF file, a fatbin or an offload bundle, unless its own sizes reach past its
/// end. `image` is aligned to 8.
pub(crate) fn check_image(image: &[u8]) -> Result<(), &'static str> {
    let whole = if image.starts_with(&ELFMAG) {
        if matches!(image[ELFMAG.len()..], [ELFCLASS32, ..] | [_, ELFDATA2MSB, ..]) {
            return Err("it is a 32-bit or big-endian ELF file, which no device runs");
        }
        check_elf(image)
    } else if image.starts_with(FATBIN) {
        check_fatbin(image)
    } else if image.starts_with(BUNDLE) {
        check_bundle(image)
    } else if image.starts_with(COMPRESSED_BUNDLE) {
        // Version 1 has no size field, so it cannot be checked.
        if number(image, 4, 2).is_some_and(|version| !matches!(version, 2 | 3)) {
            return Err("it is a compressed offload bundle of another version than 2 or 3; \
                        build it without --offload-compress");
        }
        check_compressed_bundle(image)
    } else {
        return check_text(image);
    };
    whole.ok_or("it is cut short or damaged: its own sizes reach past its end")
}

/// A little-endian number of up to 8 bytes.
fn number(image: &[u8], offset: u64, size: u64) -> Option<u64> {
    let bytes = part(image, offset, size)?;
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    Some(u64::from_le_bytes(word))
}

/// `None` if it reaches past the end. The checks below pass that on.
fn part(image: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    let end = offset.checked_add(size)?;
    image.get(offset as usize..end as usize)
}

fn check_elf(image: &[u8]) -> Option<()> {
    const PROGRAM_HEADER_SIZE: u64 = 56;
    const SECTION_HEADER_SIZE: u64 = 64;
    let header = FileHeader64::<LittleEndian>::parse(image).ok()?;
    let endian = header.endian().ok()?;
    // `object` treats a table at offset 0 as absent, but a driver might read it.
    part(image, header.e_phoff(endian), u64::from(header.e_phnum(endian)) * PROGRAM_HEADER_SIZE)?;
    part(image, header.e_shoff(endian), u64::from(header.e_shnum(endian)) * SECTION_HEADER_SIZE)?;
    for segment in header.program_headers(endian, image).ok()? {
        let (offset, size) = segment.file_range(endian);
        if size > 0 {
            part(image, offset, size)?;
        }
    }
    let is_cuda = header.e_machine(endian) == EM_CUDA;
    for section in header.section_headers(endian, image).ok()? {
        if is_cuda && CUDA_SECTIONS_WITHOUT_BYTES.contains(&section.sh_type(endian)) {
            continue;
        }
        if let Some((offset, size @ 1..)) = section.file_range(endian) {
            part(image, offset, size)?;
        }
    }
    Some(())
}

fn check_fatbin(image: &[u8]) -> Option<()> {
    let header_size = number(image, 6, 2)?;
    let body_size = number(image, 8, 8)?;
    part(image, header_size, body_size)?;
    Some(())
}

/// After the magic comes a count, and for each entry an offset, a size and the name of its target.
fn check_bundle(image: &[u8]) -> Option<()> {
    let count = number(image, BUNDLE.len() as u64, 8)?;
    let mut entry = BUNDLE.len() as u64 + 8;
    for _ in 0..count {
        let offset = number(image, entry, 8)?;
        let size = number(image, entry + 8, 8)?;
        let name_size = number(image, entry + 16, 8)?;
        part(image, offset, size)?;
        part(image, entry + 24, name_size)?;
        entry += 24 + name_size;
    }
    Some(())
}

fn check_compressed_bundle(image: &[u8]) -> Option<()> {
    let version = number(image, 4, 2)?;
    let (size_width, header_size) = if version == 2 { (4, 24) } else { (8, 32) };
    let total_size = number(image, 8, size_width)?;
    part(image, 0, total_size.max(header_size))?;
    Some(())
}

fn check_text(image: &[u8]) -> Result<(), &'static str> {
    let end = image.iter().rposition(|&byte| byte != 0).ok_or("it is empty")?;
    if image[..end].contains(&0) {
        return Err("it is not PTX, a cubin, a fatbin, an hsaco or an offload bundle");
    }
    Ok(())
}
