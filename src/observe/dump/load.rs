//! Reads a dump's files.
#![forbid(unsafe_code)]

use super::decode::{self, Decoded, Placement};
use super::folder::calls_in;
use super::record::{self, CallRecord, Contents, Values, damaged};
use super::{BEFORE, Files};
use crate::abi::{DLDevice, device_type};
use crate::container::Array;
use crate::device::Probe;
use crate::error::{Error, Result};
use crate::object::invalid_object;
use crate::observe::elements::HOST;
use crate::observe::library;
use crate::os;
use crate::tensor::TensorObj;
use crate::trace::{Shown, warn};
use crate::value::{Any, AnyView};
use crate::weights;
use serde::de::DeserializeOwned;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The folder and function name of each call in a dump, in order. `folder` may be one call's.
pub(crate) fn list_calls(folder: &Path) -> Result<Array> {
    Array::collect(calls(folder)?.iter().map(|call| {
        // What is wrong with one record is told when that call is replayed.
        let name = read_record::<CallRecord>(call, BEFORE).map_or(b"?".into(), |it| it.function.0);
        let name = Any::str(format!("{:.200}", Shown(&name)))?;
        Ok(Array::of([Any::bytes(call.as_os_str().as_encoded_bytes())?, name])?.into())
    }))
}

/// The arguments that a call was given. `folder` is that call's, or a dump whose last call it is.
pub(crate) fn load_arguments(folder: &Path, device: Option<DLDevice>) -> Result<Array> {
    let empty = || Error::value(format!("{} holds no saved call", Shown::path(folder)));
    let call = calls(folder)?.pop().ok_or_else(empty)?;
    let record: CallRecord = read_record(&call, BEFORE)?;
    let values = record.values()?.map_err(Error::value)?;
    let decoded = read_values(&call, BEFORE, values, &placement(values, device))?;
    if let Some(why) = &decoded.unsaved {
        warn(format_args!("{why}; None stands for it"));
    }
    let is_saved = |arg: &Any| !arg.is_identical(&AnyView::from(invalid_object()));
    let arguments = decoded.arguments().iter();
    Array::collect(arguments.map(|arg| Ok(if is_saved(arg) { arg.clone() } else { Any::NONE })))
}

fn calls(folder: &Path) -> Result<Vec<PathBuf>> {
    if folder.join(BEFORE.record).exists() {
        return Ok(vec![folder.into()]);
    }
    let unreadable = |why| Error::runtime(format!("cannot read {}: {why}", Shown::path(folder)));
    Ok(calls_in(folder).map_err(unreadable)?.into_iter().map(|(_, call)| call).collect())
}

impl CallRecord {
    /// Its values, or why there are none.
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
    /// The GPU that its tensors were on, if any.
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

pub(super) fn read_record<T: DeserializeOwned>(call: &Path, files: Files) -> Result<T> {
    let mut text = Vec::new();
    let read =
        os::open_regular(&call.join(files.record)).and_then(|mut it| it.read_to_end(&mut text));
    read.map_err(|why| damaged(format_args!("{}: {why}", files.record)))?;
    record::read(&text).map_err(|error| error.within(files.record))
}

pub(super) fn read_values(
    call: &Path,
    files: Files,
    values: &Values,
    placement: Placement<'_>,
) -> Result<Decoded> {
    let mut data = None;
    if !values.blocks.is_empty() {
        let path = call.join(files.data);
        let checksum = os::open_regular(&path).and_then(library::crc32);
        let checksum = checksum.map_err(|why| damaged(format_args!("{}: {why}", files.data)))?;
        if Some(checksum) != values.data_crc32 {
            return Err(damaged(format_args!("{} has the wrong checksum", files.data)));
        }
        data = Some(weights::load(&path, HOST)?);
    }
    let bytes = |name: &str| {
        let found = data.as_ref().map(|data| data.find_value(&*Any::str(name)?)).transpose()?;
        let tensor: Option<&TensorObj> = found.flatten().and_then(|it| it.downcast());
        tensor.ok_or_else(|| damaged("a block is missing"))?.host_bytes("read")
    };
    decode::decode(values, bytes, placement)
}
