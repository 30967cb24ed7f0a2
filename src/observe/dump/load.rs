//! Reads a dump's files.
#![forbid(unsafe_code)]

use super::decode::{Decoded, Placement, decode, is_unsaved};
use super::folder::calls_in;
use super::record::{self, CallRecord, Contents, Values, damaged};
use super::{BEFORE, FileNames};
use crate::abi::{DLDevice, device_type};
use crate::container::Array;
use crate::device::Probe;
use crate::error::{Error, Result};
use crate::observe::library;
use crate::os;
use crate::tensor::{HOST, TensorObj};
use crate::trace::{Shown, warn};
use crate::value::Any;
use crate::weights;
use serde::de::DeserializeOwned;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The folder and function name of each call in a dump, in order. `folder` may be one call's.
pub(crate) fn list_calls(folder: &Path) -> Result<Array> {
    Array::collect(calls(folder)?.iter().map(|call| {
        // What is wrong with one record is told when that call is replayed.
        let name = match read_record::<CallRecord>(call, BEFORE) {
            Ok(record) => format!("{:.200}", Shown(&record.function.0)),
            Err(_) => "?".into(),
        };
        let path = Any::bytes(call.as_os_str().as_encoded_bytes())?;
        Ok(Array::of([path, Any::str(name)?])?.into())
    }))
}

/// The arguments that a call was given. `folder` is that call's, or a dump whose last call it is.
pub(crate) fn load_arguments(folder: &Path, device: Option<DLDevice>) -> Result<Array> {
    let Some(call) = calls(folder)?.pop() else {
        return Err(Error::value(format!("{} holds no saved call", Shown::path(folder))));
    };
    let record: CallRecord = read_record(&call, BEFORE)?;
    let values = record.values()?.map_err(Error::value)?;
    let decoded = read_values(&call, BEFORE, values, &placement(values, device))?;
    if let Some(why) = &decoded.unsaved {
        warn(format_args!("{why}; None stands for it"));
    }
    let or_none = |arg: Any| if is_unsaved(&arg) { Any::NONE } else { arg };
    Array::collect(decoded.arguments.into_iter().map(or_none).map(Ok))
}

fn calls(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.join(BEFORE.record).exists() {
        return Ok(vec![folder.into()]);
    }
    let unreadable = |why| Error::runtime(format!("cannot read {}: {why}", Shown::path(folder)));
    Ok(calls_in(folder).map_err(unreadable)?.into_iter().map(|(_, call)| call).collect())
}

impl CallRecord {
    /// The values, or why there are none.
    pub(super) fn values(&self) -> Result<Result<&Values, String>> {
        match &self.contents {
            Contents::Saved(values) => Ok(Ok(values)),
            Contents::Unsaved { unsaved } => {
                Ok(Err(format!("its arguments were not saved: {}", Shown(&unsaved.0))))
            }
            Contents::Raised { .. } => Err(damaged("a call's record has no arguments")),
        }
    }
}

impl Values {
    /// The GPU that the tensors were on, if any.
    pub(super) fn gpu(&self) -> Option<DLDevice> {
        self.blocks.iter().find_map(|block| Probe::gpu_of(block.device.into()))
    }
}

/// Moves tensors to `device`: those that were on a GPU, or all if none was.
pub(super) fn placement(
    values: &Values,
    device: Option<DLDevice>,
) -> impl Fn(DLDevice) -> DLDevice + use<> {
    let has_gpu = values.gpu().is_some();
    move |saved| match device {
        Some(device) if !has_gpu || saved.device_type != device_type::CPU => device,
        _ => saved,
    }
}

pub(super) fn read_record<T: DeserializeOwned>(call: &Path, names: FileNames) -> Result<T> {
    let unreadable = |why| damaged(format_args!("{}: {why}", names.record));
    let mut file = os::open_regular(&call.join(names.record)).map_err(unreadable)?;
    let mut text = Vec::new();
    file.read_to_end(&mut text).map_err(unreadable)?;
    record::read(&text).map_err(|error| error.within(names.record))
}

/// Decodes a record's values, with their tensors' bytes from the call's folder.
pub(super) fn read_values(
    call: &Path,
    names: FileNames,
    values: &Values,
    placement: Placement<'_>,
) -> Result<Decoded> {
    let missing = || damaged("a block is missing");
    if values.blocks.is_empty() {
        return decode(values, |_| Err(missing()), placement);
    }
    let path = call.join(names.data);
    let checksum = os::open_regular(&path).and_then(library::crc32);
    let checksum = checksum.map_err(|why| damaged(format_args!("{}: {why}", names.data)))?;
    if Some(checksum) != values.data_crc32 {
        return Err(damaged(format_args!("{} has the wrong checksum", names.data)));
    }
    let blocks = weights::load(&path, HOST)?;
    let bytes_of = |name: &str| {
        let block = blocks.find_value(&*Any::str(name)?)?.ok_or_else(missing)?;
        let tensor: &TensorObj = block.downcast().ok_or_else(missing)?;
        tensor.host_bytes("read")
    };
    decode(values, bytes_of, placement)
}
