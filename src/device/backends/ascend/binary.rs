//! Reads a kernel binary's ELF headers.
#![forbid(unsafe_code)]

use super::sys::{ACL_RT_BINARY_MAGIC_ELF_AICORE, ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE};
use object::LittleEndian as LE;
use object::elf::{FileHeader64, SHT_SYMTAB};
use object::read::elf::{FileHeader, Sym};

const EM_ASCEND: u16 = 0x1029;
/// The `e_flags` of code for the vector cores of Atlas A2 and A3.
const FOR_VECTOR_CORES: u32 = 0x93_0000;

pub(super) fn is_for_ascend(binary: &[u8]) -> bool {
    FileHeader64::<LE>::parse(binary).is_ok_and(|header| header.e_machine(LE) == EM_ASCEND)
}

/// The type of core that ACL must be told, or `None` if the binary's own notes say.
///
/// Huawei's compiler writes it to a JSON file beside the binary. This rule gives the same for each
/// binary of ctests/gpu/ascend/real_kernels.sh.
pub(super) fn magic(binary: &[u8]) -> Option<u32> {
    let header = FileHeader64::<LE>::parse(binary).ok()?;
    let sections = header.sections(LE, binary).unwrap_or_default();
    let mut names = sections.iter().filter_map(|section| sections.section_name(LE, section).ok());
    if names.any(|name| name.starts_with(b".ascend.meta")) {
        return None;
    }
    let symbols = sections.symbols(LE, binary, SHT_SYMTAB).unwrap_or_default();
    let mut names = symbols.iter().filter_map(|symbol| symbol.name(LE, symbols.strings()).ok());
    let is_mixed = names.any(|name| name.ends_with(b"_mix_aiv"));
    if header.e_flags(LE) == FOR_VECTOR_CORES && !is_mixed {
        Some(ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE)
    } else {
        Some(ACL_RT_BINARY_MAGIC_ELF_AICORE)
    }
}
