//! Writes tensors as one safetensors file.

use super::header::{LENGTH_BYTES, MAX_HEADER_BYTES};
use super::staging::{Staging, on_cpu, stream_after_work_on};
use super::{ALIGNMENT, dtypes, error, folder, system_error};
use crate::abi::{DLDevice, DLTensor};
use crate::container::{MapBuilder, MapObj};
use crate::device::Access;
use crate::dtype;
use crate::error::{Error, Lossy, Result, require_memory, try_collect};
use crate::object::Owner;
use crate::os::{Draft, Durability};
use crate::tensor::{Layout, Tensor, is_host_memory};
use crate::value::Value;
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::hash_map::{Entry, HashMap};
use std::io::{BufWriter, Write};
use std::path::Path;

/// A file's JSON header. Its maps are sorted, so that equal saves are equal bytes.
#[derive(Serialize)]
struct Header<'a> {
    #[serde(rename = "__metadata__", skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<&'a str, &'a str>,
    #[serde(flatten)]
    tensors: BTreeMap<&'a str, TensorInfo>,
}

struct SavedTensor<'a> {
    name: &'a str,
    tensor: Tensor,
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: usize,
}

/// As `save`, for a caller's Map, which may also hold a bare `DLTensor*`. The file is synced.
///
/// # Safety
/// Each of those, and the memory that it describes, is valid until this returns.
pub(crate) unsafe fn save_borrowed(
    path: &Path,
    tensors: &MapObj,
    metadata: Option<&MapObj>,
) -> Result<()> {
    let mut objects = MapBuilder::with_capacity(tensors.len())?;
    for pair in tensors.iter() {
        // SAFETY: a `DLTensor*` and its memory are valid until this returns, as this function
        // requires, and the tensor object that wraps it does not outlive the call.
        let object = unsafe {
            match pair.value.view().as_dltensor() {
                Some(raw) if pair.value.as_object().is_none() => {
                    Tensor::wrap_pointer(Layout::new(raw)?, 0, Owner::nothing)?.into()
                }
                _ => pair.value.clone(),
            }
        };
        objects.insert(pair.key.clone(), object)?;
    }
    save(path, &objects.finish(), metadata, Durability::Synced)
}

/// `tensors` holds tensor objects, of any strides and on any devices. The file appears whole or not
/// at all.
pub(crate) fn save(
    path: &Path,
    tensors: &MapObj,
    metadata: Option<&MapObj>,
    durability: Durability,
) -> Result<()> {
    if folder::is_index(path) {
        let why = "a name that ends in .json is read as an index, and a save writes one whole file";
        let path = path.display();
        return Err(error("ValueError", format_args!("cannot write weights to {path}: {why}")));
    }
    let mut items =
        try_collect(tensors.iter().map(|pair| SavedTensor::new(&pair.key, &pair.value)))?;
    // The format allows no gaps. For readers that map the file, this order keeps every tensor
    // aligned to its element, and as many as it can to 64 bytes.
    items.sort_unstable_by_key(|item| {
        let breaks_alignment = !item.bytes.is_multiple_of(ALIGNMENT);
        (breaks_alignment, Reverse(item.dtype.bitsize()), item.name)
    });
    let header = header(&items, metadata)?;

    let failed = |why| system_error("write weights to", path, why);
    let draft = Draft::beside(path).map_err(failed)?;
    let mut out = BufWriter::with_capacity(1 << 16, draft.file());
    let mut write = |bytes: &[u8]| out.write_all(bytes).map_err(failed);
    write(&header)?;
    write_data(&items, write)?;
    out.into_inner().map_err(|why| failed(why.into_error()))?;
    draft.commit(durability).map_err(failed)
}

fn text(value: &Value, what: impl std::fmt::Display) -> Result<&str> {
    let Some(bytes) = value.as_str() else {
        let given = value.type_key();
        return Err(error("TypeError", format_args!("{what} must be a string, but is {given}")));
    };
    str::from_utf8(bytes)
        .map_err(|_| error("ValueError", format_args!("{what} is not UTF-8: {}", Lossy(bytes))))
}

impl<'a> SavedTensor<'a> {
    fn new(name: &'a Value, value: &Value) -> Result<Self> {
        let name = text(name, "a tensor's name")?;
        let shown = Lossy(name.as_bytes());
        let refuse = |why: &str| error("ValueError", format_args!("cannot save `{shown}`: {why}"));
        if name == "__metadata__" {
            return Err(refuse("the format reserves that name"));
        }
        let Some(tensor) = value.downcast::<DLTensor>() else {
            let given = value.type_key();
            return Err(error(
                "TypeError",
                format_args!("`{shown}` must be a tensor, but is {given}"),
            ));
        };
        let layout = tensor.layout()?;
        let mut shape: Vec<_> = layout.shape.iter().map(|&extent| extent as usize).collect();
        let Some(dtype) = dtypes::from_dlpack(tensor.dtype, &mut shape) else {
            let dtype = dtype::name(tensor.dtype)?;
            let dtype = Lossy(dtype.as_str().unwrap_or_default());
            return Err(refuse(&format!("safetensors has no dtype {dtype}")));
        };
        if !(layout.elements as u128 * layout.element_bits() as u128).is_multiple_of(8) {
            return Err(refuse("its elements do not end on a whole byte"));
        }
        if layout.element_bytes().is_none() && !layout.is_contiguous() {
            return Err(refuse("its elements are packed, and it is not contiguous"));
        }
        let bytes = layout.compact_bytes()?;
        Ok(Self { name, tensor: tensor.to_owned(), dtype, shape, bytes })
    }
}

/// The length and the JSON, padded with spaces so that the data starts aligned.
fn header(items: &[SavedTensor<'_>], metadata: Option<&MapObj>) -> Result<Vec<u8>> {
    let pairs = || metadata.into_iter().flat_map(|metadata| metadata.iter());
    let text_bytes = |text: &Value| text.as_str().map_or(0, <[u8]>::len) + 16;
    let strings: usize = pairs().map(|pair| text_bytes(&pair.key) + text_bytes(&pair.value)).sum();
    let names: usize = items.iter().map(|item| item.name.len() + 32 * item.shape.len() + 256).sum();
    require_memory(16 * (names + strings), "a safetensors header")?;

    let mut header = Header { metadata: BTreeMap::new(), tensors: BTreeMap::new() };
    for pair in pairs() {
        let key = text(&pair.key, "a metadata key")?;
        let value = text(&pair.value, format_args!("the metadata value of `{key}`"))?;
        header.metadata.insert(key, value);
    }
    let too_large = |why: &str| Error::value(format!("cannot save weights: {why}"));
    let mut start = 0usize;
    for item in items {
        let end = start.checked_add(item.bytes).ok_or_else(|| too_large("they are too large"))?;
        let info =
            TensorInfo { dtype: item.dtype, shape: item.shape.clone(), data_offsets: (start, end) };
        header.tensors.insert(item.name, info);
        start = end;
    }
    let mut json = serde_json::to_vec(&header).expect("its keys are strings");
    let data_start = (LENGTH_BYTES + json.len()).next_multiple_of(ALIGNMENT);
    json.resize(data_start - LENGTH_BYTES, b' ');
    if json.len() > MAX_HEADER_BYTES {
        return Err(too_large(&format!("a header may have {MAX_HEADER_BYTES} bytes")));
    }
    Ok([&(json.len() as u64).to_le_bytes(), &json[..]].concat())
}

fn write_data(items: &[SavedTensor<'_>], mut write: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let largest = items.iter().map(|item| item.bytes).max().unwrap_or(0);
    let mut stagings = HashMap::<DLDevice, Staging>::new();
    for SavedTensor { tensor, .. } in items.iter().filter(|item| item.bytes > 0) {
        let stream = stream_after_work_on(tensor, Access::Read)?;
        if is_host_memory(tensor.device) && tensor.layout()?.is_contiguous() {
            write(on_cpu(tensor)?.host_bytes("save")?)?;
            continue;
        }
        let staging = match stagings.entry(tensor.device) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Staging::new(stream, largest)?),
        };
        staging.download(tensor, &mut write)?;
    }
    Ok(())
}
