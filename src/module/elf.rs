//! Reads from a shared library's file what the system's loader does not check.
#![forbid(unsafe_code)]

use super::symbols::Symbol;
use object::elf::{
    self, FileHeader32, FileHeader64, PT_LOAD, ProgramHeader64, SHT_DYNSYM, STB_WEAK,
};
use object::read::elf::{
    FileHeader, ProgramHeader, Rela, SectionHeader, SectionTable, Sym, SymbolTable,
};
use object::{Endianness, NativeEndian, ReadRef};

type Header = FileHeader64<NativeEndian>;

fn sections<'a, R: ReadRef<'a>>(file: R) -> object::Result<SectionTable<'a, Header, R>> {
    Header::parse(file)?.sections(NativeEndian, file)
}

fn dynamic_symbols<'a, R: ReadRef<'a>>(file: R) -> object::Result<SymbolTable<'a, Header, R>> {
    sections(file)?.symbols(NativeEndian, file, SHT_DYNSYM)
}

/// The segments that the loader maps.
fn loaded_segments<'a>(
    file: impl ReadRef<'a>,
) -> object::Result<impl Iterator<Item = &'a ProgramHeader64<NativeEndian>>> {
    let segments = Header::parse(file)?.program_headers(NativeEndian, file)?;
    Ok(segments.iter().filter(|segment| segment.p_type(NativeEndian) == PT_LOAD))
}

/// How long the file must be for all of its segments to be there. The loader maps them without
/// looking, and a missing page is then a bus error. `None` if it is no library that could get that
/// far, which the loader itself reports.
pub(crate) fn needed_length<'a>(file: impl ReadRef<'a>) -> Option<u64> {
    let ranges = loaded_segments(file).ok()?.map(|segment| segment.file_range(NativeEndian));
    ranges.map(|(start, size)| start.saturating_add(size)).max()
}

/// The processor that an ELF file is for, unless it is this one. The loader passes over such a
/// file, and then reports that there is none.
pub(super) fn foreign_machine<'a>(file: impl ReadRef<'a>) -> Option<String> {
    const KNOWN: [(u16, &str); 9] = [
        (elf::EM_X86_64, "x86_64"),
        (elf::EM_AARCH64, "aarch64"),
        (elf::EM_386, "x86"),
        (elf::EM_ARM, "arm"),
        (elf::EM_PPC64, "powerpc64"),
        (elf::EM_RISCV, "riscv64"),
        (elf::EM_S390, "s390x"),
        (elf::EM_CUDA, "an NVIDIA GPU"),
        (elf::EM_AMDGPU, "an AMD GPU"),
    ];
    // The field has the same place in both classes of header.
    let header = file.read_at::<FileHeader32<Endianness>>(0).ok()?;
    let machine = header.e_machine(header.endian().ok()?);
    let &(ours, _) = KNOWN.iter().find(|(_, name)| *name == std::env::consts::ARCH)?;
    if header.e_ident.magic != elf::ELFMAG || machine == ours {
        return None;
    }
    Some(match KNOWN.iter().find(|(number, _)| *number == machine) {
        Some(&(_, name)) => name.into(),
        None => format!("ELF machine {machine}"),
    })
}

/// A symbol that the library cannot do without: it is undefined, and a relocation uses it.
pub(crate) struct Import<'a> {
    pub(crate) name: &'a [u8],
    pub(super) version: Option<&'a [u8]>,
}

/// The imports, once for each relocation that uses them. Those that cannot be read are left out.
pub(crate) fn imports<'a>(
    file: impl ReadRef<'a>,
) -> object::Result<impl Iterator<Item = Import<'a>>> {
    let sections = sections(file)?;
    let symbols = sections.symbols(NativeEndian, file, SHT_DYNSYM)?;
    let versions = sections.versions(NativeEndian, file)?.unwrap_or_default();
    let tables =
        sections.iter().filter_map(move |section| section.rela(NativeEndian, file).ok()?);
    let relocations =
        tables.filter(move |(_, table)| *table == symbols.section()).flat_map(|(all, _)| all);
    Ok(relocations.filter_map(move |relocation| {
        let index = relocation.symbol(NativeEndian, false)?;
        let symbol = symbols.symbol(index).ok()?;
        if !symbol.is_undefined(NativeEndian) || symbol.st_bind() == STB_WEAK {
            return None;
        }
        let version = versions.version(versions.version_index(NativeEndian, index)).ok()?;
        let name = symbols.symbol_name(NativeEndian, symbol).ok()?;
        Some(Import { name, version: version.map(|version| version.name()) })
    }))
}

/// The names of the symbols that the library defines.
pub(super) fn exports<'a>(
    file: impl ReadRef<'a>,
) -> object::Result<impl Iterator<Item = &'a [u8]>> {
    let symbols = dynamic_symbols(file)?;
    let defined = symbols.iter().filter(|symbol| !symbol.is_undefined(NativeEndian));
    Ok(defined.filter_map(move |symbol| symbols.symbol_name(NativeEndian, symbol).ok()))
}

/// The bytes of an exported variable, if there is one of that name.
pub(crate) fn symbol_data<'a>(
    file: impl ReadRef<'a>,
    name: &[u8],
) -> object::Result<Option<&'a [u8]>> {
    let symbols = dynamic_symbols(file)?;
    let is_named = |symbol: &&_| symbols.symbol_name(NativeEndian, symbol) == Ok(name);
    let Some(symbol) = symbols.iter().find(is_named) else { return Ok(None) };
    let address = symbol.st_value(NativeEndian);
    let size = symbol.st_size(NativeEndian);
    Ok(loaded_segments(file)?.find_map(|segment| {
        let offset = address.checked_sub(segment.p_vaddr(NativeEndian))?;
        let (start, length) = segment.file_range(NativeEndian);
        if offset >= length {
            return None;
        }
        file.read_bytes_at(start.checked_add(offset)?, size).ok()
    }))
}

/// The bytes of a section, if there is one of that name.
pub(crate) fn section_data<'a>(
    file: impl ReadRef<'a>,
    name: &str,
) -> object::Result<Option<&'a [u8]>> {
    let found = sections(file)?.section_by_name(NativeEndian, name.as_bytes());
    found.map(|(_, section)| section.data(NativeEndian, file)).transpose()
}

/// Those of `names` that the library leaves undefined, used or not. Quicker than `imports`.
pub(super) fn undefined_among<'a>(
    file: impl ReadRef<'a>,
    mut names: Vec<Symbol>,
) -> object::Result<Vec<Symbol>> {
    let symbols = dynamic_symbols(file)?;
    let mut found = Vec::new();
    for symbol in symbols.iter().filter(|symbol| symbol.is_undefined(NativeEndian)) {
        let Ok(undefined) = symbols.symbol_name(NativeEndian, symbol) else { continue };
        if let Some(at) = names.iter().position(|(name, _)| name.as_bytes() == undefined) {
            found.push(names.remove(at));
        }
    }
    Ok(found)
}
