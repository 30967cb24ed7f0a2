//! Loads and saves safetensors files.
//!
//! ```
//! use tenon::{Device, Tensor, weights};
//!
//! let path = std::env::temp_dir().join(format!("bias-{}.safetensors", std::process::id()));
//! weights::save(&path, [("bias", &Tensor::from_vec(vec![1.0f32, 2.0], &[2])?)])?;
//! let loaded = weights::load(&path, Device::CPU)?;
//! assert_eq!(loaded["bias"].to_vec::<f32>()?, [1.0, 2.0]);
//! # std::fs::remove_file(path)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use crate::function::builtin;
use crate::tensor::Uses;
use crate::{Device, Map, Result, Tensor};
use std::collections::BTreeMap;
use std::path::Path;

/// Loads a file, an index of shards, or a folder with either, onto a device.
///
/// On the CPU each tensor is aligned to 64 bytes, and may be mapped from the file: replace or
/// remove that file while the tensor lives, but do not change it in place.
pub fn load(path: impl AsRef<Path>, device: Device) -> Result<BTreeMap<String, Tensor>> {
    builtin("tenon.WeightsLoad", (path.as_ref(), device))
}

/// Reads the text that a file keeps beside its tensors.
pub fn metadata(path: impl AsRef<Path>) -> Result<BTreeMap<String, String>> {
    builtin("tenon.WeightsMetadata", (path.as_ref(),))
}

/// Saves tensors of any strides and on any devices; synchronize their streams first. After a
/// failure, whatever was at `path` is untouched.
pub fn save<'a>(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor)>,
) -> Result<()> {
    save_with_metadata(path, tensors, &BTreeMap::new())
}

/// As [`save`], with text for [`metadata`] to read.
pub fn save_with_metadata<'a>(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor)>,
    metadata: &BTreeMap<String, String>,
) -> Result<()> {
    let tensors: Vec<_> =
        tensors.into_iter().map(|(name, tensor)| (name.as_ref().to_owned(), tensor)).collect();
    let uses = tensors.iter().fold(Uses::default(), |uses, (_, tensor)| uses.read(tensor.view()));
    let tensors = Map::new(tensors)?;
    let path = path.as_ref();
    let metadata = (!metadata.is_empty()).then(|| metadata.clone());
    uses.locked(|| builtin("tenon.WeightsSave", (path, tensors, metadata)))
}
