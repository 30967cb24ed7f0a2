//! Turns the entries of safetensors files into tensors.
#![forbid(unsafe_code)]

use super::header::Shard;
use super::staging::{Staging, is_host_memory};
use super::{dtypes, folder, host, unreadable};
use crate::abi::{DLDataType, DLDevice, device_type};
use crate::container::{Map, MapBuilder};
use crate::device;
use crate::error::{Result, check_memory, try_collect};
use crate::sync::NoCancel;
use crate::tensor::{Description, Tensor};
use crate::value::Any;
use std::path::Path;

/// One tensor, as its file describes it.
pub(super) struct Entry<'a> {
    pub(super) shard: &'a Shard,
    /// From the start of the file.
    pub(super) offset: u64,
    pub(super) bytes: usize,
    shape: Vec<i64>,
    dtype: DLDataType,
}

impl<'a> Entry<'a> {
    fn new(shard: &'a Shard, name: &str) -> Result<Self> {
        let refuse = |why: &str| unreadable(&shard.path, format_args!("tensor `{name}` {why}"));
        let info = shard.header.info(name).ok_or_else(|| refuse("is not in it"))?;
        let shape = info.shape.iter().map(|&extent| i64::try_from(extent).ok());
        let entry = Self {
            shard,
            offset: shard.data_start + info.data_offsets.0 as u64,
            bytes: info.data_offsets.1 - info.data_offsets.0,
            shape: shape.collect::<Option<_>>().ok_or_else(|| refuse("has a huge extent"))?,
            dtype: dtypes::to_dlpack(info.dtype)
                .ok_or_else(|| refuse("has a dtype that DLPack lacks"))?,
        };
        entry.describe(host::CPU).layout().map_err(|why| {
            refuse(&format!("is refused: {}", String::from_utf8_lossy(why.message())))
        })?;
        Ok(entry)
    }

    pub(super) fn describe(&self, device: DLDevice) -> Description<'_> {
        Description::new(device, self.dtype, &self.shape)
    }

    pub(super) fn allocate(&self, device: DLDevice) -> Result<Tensor> {
        device::empty(self.describe(device).layout()?)
    }
}

/// `path` is a file, an index of shards, or a folder with either. Every header is checked before
/// any tensor is read, and the tensors are complete on return.
pub(crate) fn load(path: &Path, device: DLDevice) -> Result<Map> {
    let _no_cancel = NoCancel::new();
    let shards = folder::open(path)?;
    let names = || shards.iter().flat_map(|(shard, names)| names.iter().map(move |n| (shard, n)));
    let mut entries = Vec::new();
    entries.try_reserve_exact(names().count())?;
    for (shard, name) in names() {
        check_memory()?;
        entries.push(Entry::new(shard, name)?);
    }
    let tensors = match is_host_memory(device) {
        true => host::load(&entries, device, device.device_type == device_type::CPU)?,
        false => upload(&entries, device)?,
    };
    let mut map = MapBuilder::with_capacity(entries.len())?;
    for ((_, name), tensor) in names().zip(tensors) {
        map.insert(Any::str(name)?, tensor.into())?;
    }
    Ok(map.finish())
}

fn upload(entries: &[Entry<'_>], device: DLDevice) -> Result<Vec<Tensor>> {
    let mut staging = Staging::for_uploads(device, entries.iter().map(|entry| entry.bytes).sum())?;
    // All memory first, so that a model which does not fit is refused before it is read.
    let tensors = try_collect(entries.iter().map(|entry| entry.allocate(device)))?;
    for (entry, tensor) in entries.iter().zip(&tensors) {
        staging.upload(tensor, |at, buffer| host::read(entry, at, buffer))?;
    }
    staging.finish()?;
    Ok(tensors)
}

/// The strings that the file's header has beside its tensors. Where shards differ, the last wins.
pub(crate) fn metadata(path: &Path) -> Result<Map> {
    let _no_cancel = NoCancel::new();
    let shards = folder::open(path)?;
    let pairs = shards.iter().flat_map(|(shard, _)| shard.header.metadata()).flatten();
    let mut pairs = try_collect(pairs.zip(0..).map(Ok))?;
    pairs.sort_unstable_by_key(|&((key, _), order)| (key, order));
    let mut map = MapBuilder::with_capacity(pairs.len())?;
    for ((key, value), _) in pairs {
        map.insert(Any::str(key)?, Any::str(value)?)?;
    }
    Ok(map.finish())
}
