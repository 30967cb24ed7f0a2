//! Reads safetensors checkpoints in whole or in part, and saves them.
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

use crate::builtin;
use crate::handle::SharedHandle;
use crate::sys::TenonSlice;
use crate::tensor::Uses;
use crate::{DataType, Device, Function, Map, Result, Tensor, Value};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use crate::tensor::Slice;

/// An open checkpoint, of which only the headers have been read.
///
/// What it reads is complete on return, is aligned to 64 bytes, and never changes with the file.
/// An unknown name is a `KeyError`. A file that has been rewritten is a `ValueError`.
///
/// ```
/// use tenon::weights::{self, Slice, Weights};
/// use tenon::{Device, Tensor};
///
/// let path = std::env::temp_dir().join(format!("shard-{}.safetensors", std::process::id()));
/// weights::save(&path, [("w", &Tensor::from_vec(vec![1, 2, 3, 4i32], &[2, 2])?)])?;
/// let checkpoint = Weights::open(&path)?;
/// assert_eq!(checkpoint.shape("w")?, [2, 2]);
/// let column = checkpoint.read("w", &[Slice::new(1, 1..2)], Device::CPU)?;
/// assert_eq!(column.to_vec::<i32>()?, [2, 4]);
/// # std::fs::remove_file(path)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Weights {
    handle: SharedHandle,
    progress: Option<Function>,
}

impl Weights {
    /// Opens a file, an index of shards, or a folder with either.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let opened: Value = builtin::WEIGHTS_OPEN.call((path.as_ref(),))?;
        // SAFETY: any thread may use an open checkpoint.
        let handle = unsafe { SharedHandle::new(opened.to_handle()?) };
        Ok(Self { handle, progress: None })
    }

    /// Has each read call `report` now and then, on the reader's thread, with the bytes that are
    /// done and their total. They are equal in a read's last call.
    pub fn with_progress(
        self,
        report: impl Fn(usize, usize) + Send + Sync + 'static,
    ) -> Result<Self> {
        let report = Function::new(move |done: usize, total: usize| report(done, total))?;
        Ok(Self { progress: Some(report), ..self })
    }

    /// The tensors' names, in the order in which they are stored.
    pub fn keys(&self) -> Result<Vec<String>> {
        builtin::WEIGHTS_KEYS.call((self.value(),))
    }

    /// A tensor's extent along each axis.
    pub fn shape(&self, name: &str) -> Result<Vec<usize>> {
        builtin::WEIGHTS_SHAPE.call((self.value(), name))
    }

    /// The type of a tensor's elements.
    pub fn dtype(&self, name: &str) -> Result<DataType> {
        builtin::WEIGHTS_DTYPE.call((self.value(), name))
    }

    /// The absolute path of the file that holds a tensor.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        let crate::Bytes(path) = builtin::WEIGHTS_FILE.call((self.value(), name))?;
        Ok(OsStr::from_bytes(&path).into())
    }

    /// Reads a tensor, cut by each slice in turn, and no more of the file than that needs.
    pub fn read(&self, name: &str, slices: &[Slice], device: Device) -> Result<Tensor> {
        let progress = self.progress.clone();
        builtin::WEIGHTS_READ.call((self.value(), name, flatten(slices), device, progress))
    }

    /// As [`read`](Self::read), into a tensor or a view of the slice's shape and dtype. Other
    /// threads wait for the target meanwhile, so progress is reported only at the end.
    pub fn read_into(&self, name: &str, slices: &[Slice], target: &Tensor) -> Result<()> {
        // SAFETY: the function writes only the target, which is locked below.
        let read_into = unsafe { Function::global("tenon.WeightsReadInto") }?;
        let args = (self.value(), name, flatten(slices), target, None::<Function>);
        let uses = Uses::default().write(target.view());
        uses.locked(|| read_into.call::<()>(args))?;

        let Some(report) = &self.progress else { return Ok(()) };
        let bytes = target.view().size_in_bytes();
        report.call((bytes, bytes))
    }

    /// Reads every tensor.
    pub fn read_all(&self, device: Device) -> Result<BTreeMap<String, Tensor>> {
        builtin::WEIGHTS_READ_ALL.call((self.value(), device, self.progress.clone()))
    }

    fn value(&self) -> Value {
        Value::from_handle(self.handle.clone())
    }
}

/// Four numbers a slice, as the runtime takes them.
fn flatten(slices: &[Slice]) -> Vec<i64> {
    let numbers = |TenonSlice { axis, start, stop, step }| [axis, start, stop, step];
    slices.iter().map(Slice::to_raw).flat_map(numbers).collect()
}

/// Reads every tensor of a file, an index of shards, or a folder with either, onto a device.
pub fn load(path: impl AsRef<Path>, device: Device) -> Result<BTreeMap<String, Tensor>> {
    Weights::open(path)?.read_all(device)
}

/// Reads the text that a file keeps beside its tensors.
pub fn metadata(path: impl AsRef<Path>) -> Result<BTreeMap<String, String>> {
    builtin::WEIGHTS_METADATA.call((path.as_ref(),))
}

/// Saves tensors of any strides and on any devices, after their last writes on any stream. After a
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
    let mut uses = Uses::default();
    let mut named = Vec::new();
    for (name, tensor) in tensors {
        uses = uses.read(tensor.view());
        named.push((name.as_ref().to_owned(), tensor));
    }
    let metadata = if metadata.is_empty() { None } else { Some(metadata.clone()) };
    let args = (path.as_ref(), Map::new(named)?, metadata);
    // SAFETY: the function only reads the tensors, which are locked below.
    let save = unsafe { Function::global("tenon.WeightsSave") }?;
    uses.locked(|| save.call(args))
}
