//! Reads a safetensors header, and checks it against its file's length.
#![forbid(unsafe_code)]

use super::{read_error, unreadable};
use crate::error::{Result, require_memory};
use crate::os;
use safetensors::tensor::Metadata;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

/// The `safetensors` library's own limit.
pub(super) const MAX_HEADER_BYTES: usize = 100_000_000;
/// The header's length comes first, as a little-endian number of this size.
pub(super) const LENGTH_BYTES: usize = 8;
const LFS_POINTER: &[u8] = b"version https://git-lfs";

/// Opens a regular file.
pub(super) fn open_file(path: &Path) -> Result<File> {
    os::open_regular(path).map_err(|why| match why.kind() {
        ErrorKind::InvalidInput => unreadable(path, why),
        _ => read_error(path, why),
    })
}

/// Reads up to `limit` bytes of JSON, if there is also the memory to parse them. The parser cannot
/// report running out.
pub(super) fn read_json_text(path: &Path, input: impl Read, limit: usize) -> Result<Vec<u8>> {
    const PARSED_BYTES_PER_BYTE: usize = 40;
    require_memory(
        limit * PARSED_BYTES_PER_BYTE,
        format_args!("the header of {}", path.display()),
    )?;
    let mut text = Vec::with_capacity(limit);
    input.take(limit as u64).read_to_end(&mut text).map_err(|why| read_error(path, why))?;
    Ok(text)
}

pub(super) fn refuse_lfs_pointer(path: &Path, start: &[u8]) -> Result<()> {
    if start.starts_with(LFS_POINTER) {
        return Err(unreadable(path, "it is a Git LFS pointer; run `git lfs pull` to fetch it"));
    }
    Ok(())
}

/// The header of a file of `size` bytes, and where the data starts.
pub(crate) fn read(path: &Path, mut input: impl Read, size: u64) -> Result<(Metadata, u64)> {
    let start = read_json_text(path, &mut input, LFS_POINTER.len())?;
    refuse_lfs_pointer(path, &start)?;
    if start.starts_with(b"PK\x03\x04") {
        return Err(unreadable(path, "it is a zip archive, as PyTorch saves, not safetensors"));
    }
    let cut_short = |needed: u64, part: &str| {
        unreadable(path, format_args!("it is cut short, at {size} bytes; its {part} {needed}"))
    };
    let Some((length, rest)) = start.split_first_chunk::<LENGTH_BYTES>() else {
        return Err(cut_short(LENGTH_BYTES as u64, "header's length alone takes"));
    };
    let length = u64::from_le_bytes(*length);
    if length > MAX_HEADER_BYTES as u64 {
        return Err(unreadable(
            path,
            format_args!(
                "it is not a safetensors file: its header would take {length} bytes, \
                 and the limit is {MAX_HEADER_BYTES}"
            ),
        ));
    }
    let data_start = LENGTH_BYTES as u64 + length;
    if data_start > size {
        return Err(cut_short(data_start, "header ends at"));
    }
    let text = read_json_text(path, rest.chain(input), length as usize)?;
    let header: Metadata = serde_json::from_slice(&text)
        .map_err(|why| unreadable(path, format_args!("its header is invalid: {why}")))?;
    match data_start.saturating_add(header.data_len() as u64) {
        end if end > size => Err(cut_short(end, "tensors end at")),
        end if end < size => {
            Err(unreadable(path, format_args!("it has {} bytes after its tensors", size - end)))
        }
        _ => Ok((header, data_start)),
    }
}
