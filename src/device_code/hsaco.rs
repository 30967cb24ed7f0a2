//! An hsaco, the ELF file of AMD's machine code. A note describes its kernels in MessagePack.

use super::bytes::aligned;
use super::{KernelInfo, ParameterInfo, ParameterKind};
use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use rmpv::Value;
use std::collections::BTreeSet;

const NT_AMDGPU_METADATA: u32 = 32;
/// Well past the metadata's own nesting, and little enough for a small stack.
const MAX_DEPTH: usize = 32;

/// Both an hsaco's note and a bundle's index name their targets in full.
pub(super) fn architectures(code: &[u8]) -> BTreeSet<String> {
    memchr::memmem::find_iter(code, "-gfx").map(|at| target_name(&code[at + 1..])).collect()
}

/// The processor that `text` starts with, such as `gfx942`, or its family, such as `gfx9-4-generic`.
fn target_name(text: &[u8]) -> String {
    const LONGEST: usize = 20;
    const GENERIC: &str = "-generic";
    let letters = text.iter().take(LONGEST).map(|&byte| char::from(byte));
    let mut name: String = letters.take_while(|&c| c.is_ascii_alphanumeric() || c == '-').collect();
    let end = match name.find(GENERIC) {
        Some(at) => at + GENERIC.len(),
        None => name.find('-').unwrap_or(name.len()),
    };
    name.truncate(end);
    name
}

pub(super) fn kernels(code: &[u8]) -> Option<Vec<KernelInfo>> {
    let code = aligned(code)?;
    let code = &*code;
    let header = FileHeader64::<LittleEndian>::parse(code).ok()?;
    let mut kernels = Vec::new();
    for section in header.section_headers(LittleEndian, code).ok()? {
        let Some(mut notes) = section.notes(LittleEndian, code).ok()? else { continue };
        while let Some(note) = notes.next().ok()? {
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian) == NT_AMDGPU_METADATA {
                let metadata = rmpv::decode::read_value_with_max_depth(&mut note.desc(), MAX_DEPTH);
                let metadata = metadata.ok()?;
                let listed = metadata["amdhsa.kernels"].as_array()?;
                kernels.extend(listed.iter().filter_map(kernel));
            }
        }
    }
    Some(kernels)
}

fn kernel(metadata: &Value) -> Option<KernelInfo> {
    let mut parameters = Vec::new();
    for argument in metadata[".args"].as_array().into_iter().flatten() {
        let kind = match argument[".value_kind"].as_str()? {
            // The runtime fills these in.
            hidden if hidden.starts_with("hidden_") => continue,
            "global_buffer" => ParameterKind::Pointer,
            _ => ParameterKind::Unknown,
        };
        let size = argument[".size"].as_u64()? as usize;
        parameters.push(ParameterInfo { size, kind });
    }
    Some(KernelInfo { name: metadata[".name"].as_str()?.to_owned(), parameters })
}
