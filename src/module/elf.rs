//! Reads from a shared library's file what the system's loader does not check.
#![forbid(unsafe_code)]

use object::elf::{FileHeader64, PT_LOAD, SHT_DYNSYM, STB_WEAK};
use object::read::elf::{FileHeader, ProgramHeader, Sym};
use object::{NativeEndian, ReadRef};

type Header = FileHeader64<NativeEndian>;

/// How long the file must be for all of its segments to be there. The loader maps them without
/// looking, and a missing page is then a bus error. `None` if it is no library that could get that
/// far, which the loader itself reports.
pub(crate) fn needed_length<'a>(file: impl ReadRef<'a>) -> Option<u64> {
    let segments = Header::parse(file).ok()?.program_headers(NativeEndian, file).ok()?;
    let loaded = segments.iter().filter(|segment| segment.p_type(NativeEndian) == PT_LOAD);
    loaded
        .map(|segment| segment.file_range(NativeEndian))
        .map(|(start, size)| start.saturating_add(size))
        .max()
}

/// A symbol that the library cannot do without.
pub(crate) struct Import<'a> {
    pub(super) name: &'a [u8],
    pub(super) version: Option<&'a [u8]>,
}

pub(crate) fn imports<'a>(file: impl ReadRef<'a>) -> object::Result<Vec<Import<'a>>> {
    let sections = Header::parse(file)?.sections(NativeEndian, file)?;
    let symbols = sections.symbols(NativeEndian, file, SHT_DYNSYM)?;
    let versions = sections.versions(NativeEndian, file)?.unwrap_or_default();
    let wanted = symbols.enumerate().skip(1);
    wanted
        .filter(|(_, symbol)| symbol.is_undefined(NativeEndian) && symbol.st_bind() != STB_WEAK)
        .map(|(index, symbol)| {
            let version = versions.version(versions.version_index(NativeEndian, index))?;
            let name = symbols.symbol_name(NativeEndian, symbol)?;
            Ok(Import { name, version: version.map(|version| version.name()) })
        })
        .collect()
}

/// The names of the symbols that the library defines.
pub(super) fn exports<'a>(file: impl ReadRef<'a>) -> object::Result<Vec<&'a [u8]>> {
    let sections = Header::parse(file)?.sections(NativeEndian, file)?;
    let symbols = sections.symbols(NativeEndian, file, SHT_DYNSYM)?;
    let defined = symbols.iter().filter(|symbol| !symbol.is_undefined(NativeEndian));
    defined.map(|symbol| symbols.symbol_name(NativeEndian, symbol)).collect()
}
