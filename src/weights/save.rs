//! Writes tensors as one safetensors file.

use super::draft::Draft;
use super::header::{LENGTH_BYTES, MAX_HEADER_BYTES};
use super::host::CPU;
use super::staging::{Staging, compact_copy, host_view, is_host_memory, synchronized_env_stream};
use super::{ALIGNMENT, dtypes, system_error};
use crate::abi::{DLDataTypeCode, DLDevice, DLTensor, device_type};
use crate::container::{MapBuilder, MapObj};
use crate::device::{Device, Stream};
use crate::dtype;
use crate::error::{Error, Lossy, Result, require_memory, try_collect};
use crate::object::Owner;
use crate::sync::NoCancel;
use crate::tensor::{Layout, Tensor};
use crate::value::Value;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use std::cmp::Reverse;
use std::collections::hash_map::{Entry, HashMap};
use std::io::{BufWriter, Write};
use std::path::Path;

struct Item<'a> {
    name: &'a str,
    tensor: Tensor,
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: usize,
}

/// As `save`, for a caller's Map, which may also hold a bare `DLTensor*`.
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
        // SAFETY: by the caller's promise; the tensor that is made here does not outlive the call.
        let object = unsafe {
            match pair.value.view().as_dltensor().filter(|_| pair.value.as_object().is_none()) {
                Some(raw) => Tensor::wrap_pointer(Layout::new(raw)?, 0, Owner::nothing)?.into(),
                None => pair.value.clone(),
            }
        };
        objects.insert(pair.key.clone(), object)?;
    }
    save(path, &objects.finish(), metadata)
}

/// `tensors` holds tensor objects, of any strides and on any devices. The file appears whole or not
/// at all.
pub(crate) fn save(path: &Path, tensors: &MapObj, metadata: Option<&MapObj>) -> Result<()> {
    let _no_cancel = NoCancel::new();
    let items = tensors.iter().map(|pair| Item::new(&pair.key, &pair.value));
    let mut items = try_collect(items)?;
    // The format allows no gaps. This order keeps every tensor aligned to its element, and as many
    // as can be aligned for mapping.
    items.sort_unstable_by_key(|item| {
        (!item.bytes.is_multiple_of(ALIGNMENT), Reverse(item.dtype.bitsize()), item.name)
    });
    let names: usize = items.iter().map(|item| item.name.len() + 32 * item.shape.len() + 256).sum();
    let strings = metadata.into_iter().flat_map(|metadata| metadata.iter());
    let strings = strings.flat_map(|pair| [&pair.key, &pair.value]);
    let strings: usize = strings.map(|text| text.as_str().map_or(0, <[u8]>::len) + 16).sum();
    require_memory(16 * (names + strings), "a safetensors header")?;
    let header = header(&items, metadata)?;
    let failed = |why| system_error("write weights to", path, why);
    let (draft, file) = Draft::beside(path).map_err(failed)?;
    let mut out = BufWriter::with_capacity(1 << 16, file);
    let mut write = |bytes: &[u8]| out.write_all(bytes).map_err(failed);
    write(&header)?;
    write_data(&items, write)?;
    let file = out.into_inner().map_err(|why| failed(why.into_error()))?;
    draft.finish(file).map_err(failed)
}

fn text<'a>(value: &'a Value, what: &str) -> Result<&'a str> {
    let bytes = value.as_str().ok_or_else(|| {
        Error::wrong_type(format!("{what} must be a string, but is {}", value.type_key()))
    })?;
    str::from_utf8(bytes)
        .map_err(|_| Error::value(format!("{what} is not UTF-8: {}", Lossy(bytes))))
}

impl<'a> Item<'a> {
    fn new(name: &'a Value, value: &Value) -> Result<Self> {
        let name = text(name, "a tensor's name")?;
        let shown = Lossy(name.as_bytes());
        let refuse = |why: &str| Error::value(format!("cannot save `{shown}`: {why}"));
        if name == "__metadata__" {
            return Err(refuse("the format reserves that name"));
        }
        let tensor = value.downcast::<DLTensor>().map(ToOwned::to_owned).ok_or_else(|| {
            Error::wrong_type(format!("`{shown}` must be a tensor, but is {}", value.type_key()))
        })?;
        let (layout, lanes) = (tensor.layout()?, usize::from(tensor.dtype.lanes));
        let mut shape: Vec<_> = layout.shape.iter().map(|&extent| extent as usize).collect();
        // PyTorch holds 4-bit floats in pairs, where the format counts each one.
        let is_paired = (tensor.dtype.code, lanes) == (DLDataTypeCode::kDLFloat4_e2m1fn as u8, 2);
        let last = shape.last_mut().filter(|_| is_paired).map(|extent| *extent *= 2);
        let Some(dtype) =
            dtypes::from_dlpack(tensor.dtype).filter(|_| lanes == 1 || last.is_some())
        else {
            let dtype = dtype::name(tensor.dtype)?;
            let dtype = Lossy(dtype.as_str().unwrap_or_default());
            return Err(refuse(&format!("safetensors has no dtype {dtype}")));
        };
        if !(layout.elements as u128 * (lanes * dtype.bitsize()) as u128).is_multiple_of(8) {
            return Err(refuse("its elements do not end on a whole byte"));
        }
        let bytes = layout.compact_bytes()?;
        Ok(Self { name, tensor, dtype, shape, bytes })
    }
}

/// The length and the JSON, padded with spaces so that the data starts aligned.
fn header(items: &[Item<'_>], metadata: Option<&MapObj>) -> Result<Vec<u8>> {
    let invalid = |why: &dyn std::fmt::Display| Error::value(format!("cannot save weights: {why}"));
    let pairs = metadata.into_iter().flat_map(|metadata| metadata.iter()).map(|pair| {
        let (key, value) =
            (text(&pair.key, "a metadata key")?, text(&pair.value, "a metadata value")?);
        Ok((key.to_owned(), value.to_owned()))
    });
    let pairs = pairs.collect::<Result<Vec<_>>>()?;
    let mut end = 0usize;
    let entries = items.iter().map(|item| {
        let start = end;
        end = end.saturating_add(item.bytes);
        let info =
            TensorInfo { dtype: item.dtype, shape: item.shape.clone(), data_offsets: (start, end) };
        (item.name.to_owned(), info)
    });
    let pairs = (!pairs.is_empty()).then(|| pairs.into_iter().collect());
    let header = Metadata::new(pairs, entries.collect()).map_err(|why| invalid(&why))?;
    let mut json = serde_json::to_vec(&header).map_err(|why| invalid(&why))?;
    json.resize((LENGTH_BYTES + json.len()).next_multiple_of(ALIGNMENT) - LENGTH_BYTES, b' ');
    if json.len() > MAX_HEADER_BYTES {
        return Err(invalid(&format_args!("a header may have {MAX_HEADER_BYTES} bytes")));
    }
    Ok([&(json.len() as u64).to_le_bytes(), &json[..]].concat())
}

fn write_data(items: &[Item<'_>], mut write: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let largest = items.iter().map(|item| item.bytes).max().unwrap_or(0);
    let mut stagings = HashMap::<DLDevice, Staging>::new();
    for Item { tensor, bytes, .. } in items.iter().filter(|item| item.bytes > 0) {
        let (place, layout) = (tensor.device, tensor.layout()?);
        // The host reads managed memory directly, so no copy orders it after the GPU's kernels.
        if place.device_type == device_type::CUDA_MANAGED {
            synchronized_env_stream(DLDevice { device_type: device_type::CUDA, ..place })?;
        }
        if !is_host_memory(place) {
            let staging = match stagings.entry(place) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Staging::for_downloads(place, largest)?),
            };
            staging.download(tensor, &mut write)?;
        } else if layout.is_contiguous() {
            write(host_view(tensor, *bytes)?.host_bytes("save")?)?;
        } else {
            write(compact_copy(&*Stream::create(Device::get(CPU)?)?, tensor)?.host_bytes("save")?)?;
        }
    }
    Ok(())
}
