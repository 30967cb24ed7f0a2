//! Gives one library the functions that it imports by name from TVM's runtime.
//!
//! Exporting them would put them in the process's global scope, where they would stand in for the
//! runtime's own. So they are defined by a companion: a tiny library, made in memory, that needs
//! the real one. The loader then searches the companion for that library alone, after the global
//! scope. The companion has no code: its symbols are absolute addresses.
#![forbid(unsafe_code)]

use super::symbols::Symbol;
use crate::os;
use object::elf::*;
use object::{NativeEndian as NE, Pod, ReadRef, U16, U32, U64, bytes_of, bytes_of_slice};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

type Header = FileHeader64<object::NativeEndian>;

/// Makes the companion of `library`, the file at `path`. Gives the companion's file, and a path to
/// it that works while that file is open.
pub(super) fn create<'a>(
    library: impl ReadRef<'a>,
    path: &Path,
    functions: &[Symbol],
) -> io::Result<(File, PathBuf)> {
    let model = library.read_at::<Header>(0).map_err(|()| io::ErrorKind::InvalidData)?;
    let mut file = os::memory_file(c"tenon-companion")?;
    file.write_all(&image(model, path.as_os_str().as_encoded_bytes(), functions))?;
    let name = os::shared_descriptor_path(&file).map_err(|why| {
        let (import, _) = functions[0];
        io::Error::other(format!("it imports {import}, which takes /proc to supply: {why}"))
    })?;
    Ok((file, name))
}

/// Appends a table, aligned, and gives its offset, which is also its address.
fn append<T: Pod>(image: &mut Vec<u8>, table: &[T]) -> u64 {
    let offset = image.len().next_multiple_of(8);
    image.resize(offset, 0);
    image.extend_from_slice(bytes_of_slice(table));
    offset as u64
}

/// An ELF file for the same machine as `model`.
fn image(model: &Header, needed: &[u8], functions: &[Symbol]) -> Vec<u8> {
    const SEGMENTS: usize = 3;
    let mut names = [b"\0", needed, b"\0"].concat();
    let mut symbols = vec![Sym64::default()];
    for &(name, address) in functions {
        symbols.push(Sym64 {
            st_name: U32::new(NE, names.len() as u32),
            st_info: STB_GLOBAL << 4 | STT_FUNC,
            st_shndx: U16::new(NE, SHN_ABS),
            st_value: U64::new(NE, address as u64),
            ..Sym64::default()
        });
        names.extend([name.as_bytes(), b"\0"].concat());
    }
    // One bucket, whose chain runs from the last symbol down to the first.
    let count = symbols.len() as u32;
    let hash: Vec<u32> = [1, count, count - 1, 0].into_iter().chain(0..count - 1).collect();

    let mut image = vec![0; size_of::<Header>() + SEGMENTS * size_of::<ProgramHeader64<NE>>()];
    let dynamic = [
        [DT_NEEDED.into(), 1],
        [DT_HASH.into(), append(&mut image, &hash)],
        [DT_SYMTAB.into(), append(&mut image, &symbols)],
        [DT_SYMENT.into(), size_of::<Sym64<NE>>() as u64],
        [DT_STRTAB.into(), append(&mut image, &names)],
        [DT_STRSZ.into(), names.len() as u64],
        [DT_NULL.into(), 0],
    ];
    let dynamic_at = append(&mut image, dynamic.as_flattened());
    let end = image.len() as u64;
    let segment = |kind, start, end: u64, alignment| ProgramHeader64 {
        p_type: U32::new(NE, kind),
        p_flags: U32::new(NE, PF_R | PF_W),
        p_offset: U64::new(NE, start),
        p_vaddr: U64::new(NE, start),
        p_paddr: U64::new(NE, start),
        p_filesz: U64::new(NE, end - start),
        p_memsz: U64::new(NE, end - start),
        p_align: U64::new(NE, alignment),
    };
    // Without `PT_GNU_STACK`, the loader would make every stack executable.
    let segments: [_; SEGMENTS] = [
        segment(PT_LOAD, 0, end, 1 << 16),
        segment(PT_DYNAMIC, dynamic_at, end, 8),
        segment(PT_GNU_STACK, 0, 0, 16),
    ];
    let header = Header {
        e_entry: U64::new(NE, 0),
        e_phoff: U64::new(NE, size_of::<Header>() as u64),
        e_phnum: U16::new(NE, SEGMENTS as u16),
        e_shoff: U64::new(NE, 0),
        e_shnum: U16::new(NE, 0),
        e_shstrndx: U16::new(NE, 0),
        ..*model
    };
    let start = [bytes_of(&header), bytes_of_slice(&segments)].concat();
    image[..start.len()].copy_from_slice(&start);
    image
}
