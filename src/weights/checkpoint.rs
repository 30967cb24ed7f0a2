//! An open checkpoint: what its headers say, with no tensor read.

use super::folder::SelectedShard;
use super::shard::Shard;
use super::{dtypes, error, folder, unreadable};
use crate::abi::{DLDataType, DLDevice};
use crate::container::{Array, Map, MapBuilder};
use crate::error::{Lossy, Result, TryPush, check_memory, try_collect};
use crate::tensor::{Description, HOST};
use crate::types::dynamic_type;
use crate::value::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// It never changes, so any number of threads may read from it.
pub(crate) struct Checkpoint {
    path: PathBuf,
    shards: Vec<Arc<Shard>>,
    /// By shard, and then in the order of their data.
    pub(super) entries: Vec<StoredTensor>,
    /// Positions in `entries`, sorted by name.
    by_name: Vec<usize>,
}

dynamic_type!(final Checkpoint = "tenon.Weights");

/// One tensor, as its file describes it.
pub(crate) struct StoredTensor {
    pub(super) name: String,
    pub(super) shard: Arc<Shard>,
    /// Where its data starts in the file.
    pub(super) offset: u64,
    pub(crate) shape: Vec<i64>,
    pub(crate) dtype: DLDataType,
}

impl StoredTensor {
    fn new(shard: &Arc<Shard>, name: String) -> Result<Self> {
        let refuse = |why: &str| unreadable(&shard.path, format_args!("tensor `{name}` {why}"));
        let info = shard.header.info(&name).ok_or_else(|| refuse("is not in it"))?;
        let shape = info.shape.iter().map(|&extent| i64::try_from(extent));
        let mut shape = try_collect(shape.map(|it| it.map_err(|_| refuse("has a huge extent"))))?;
        let dtype = dtypes::to_dlpack(info.dtype, &mut shape);
        let dtype = dtype.ok_or_else(|| refuse("has a dtype that DLPack lacks"))?;
        if let Err(why) = Description::new(HOST, dtype, &shape).layout() {
            return Err(refuse(&format!("is refused: {}", Lossy(why.message()))));
        }
        let offset = shard.data_start + info.data_offsets.0 as u64;
        Ok(Self { name, shard: Arc::clone(shard), offset, shape, dtype })
    }

    pub(crate) fn describe(&self, device: DLDevice) -> Description<'_> {
        Description::new(device, self.dtype, &self.shape)
    }

    pub(crate) fn file(&self) -> &Path {
        &self.shard.path
    }
}

impl Checkpoint {
    /// `path` is a file, an index of shards, or a folder with either. Every header is checked.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut shards = Vec::new();
        let mut entries: Vec<StoredTensor> = Vec::new();
        for SelectedShard { shard, names } in folder::open(path)? {
            let shard = Arc::new(shard);
            let first = entries.len();
            for name in names {
                check_memory()?;
                entries.try_push(StoredTensor::new(&shard, name)?)?;
            }
            entries[first..].sort_unstable_by(|a, b| (a.offset, &a.name).cmp(&(b.offset, &b.name)));
            shards.try_push(shard)?;
        }
        let mut by_name = try_collect((0..entries.len()).map(Ok))?;
        by_name.sort_unstable_by_key(|&at| &entries[at].name);
        Ok(Self { path: path.into(), shards, entries, by_name })
    }

    /// The tensors' names in the order of their data, which is the fastest order to read them in.
    pub(crate) fn keys(&self) -> Result<Array> {
        Array::collect(self.entries.iter().map(|entry| Any::str(&entry.name)))
    }

    pub(crate) fn entry(&self, name: &[u8]) -> Result<&StoredTensor> {
        match self.by_name.binary_search_by_key(&name, |&at| self.entries[at].name.as_bytes()) {
            Ok(rank) => Ok(&self.entries[self.by_name[rank]]),
            Err(_) => {
                let path = self.path.display();
                Err(error("KeyError", format_args!("{path} has no tensor `{}`", Lossy(name))))
            }
        }
    }

    /// The strings that the headers have beside the tensors. Where shards differ, the last wins.
    pub(crate) fn metadata(&self) -> Result<Map> {
        let pairs = self.shards.iter().flat_map(|shard| shard.header.metadata()).flatten();
        let mut pairs = try_collect(pairs.zip(0..).map(Ok))?;
        pairs.sort_unstable_by_key(|&((key, _), order)| (key, order));
        let mut map = MapBuilder::with_capacity(pairs.len())?;
        for ((key, value), _) in pairs {
            map.insert(Any::str(key)?, Any::str(value)?)?;
        }
        Ok(map.finish())
    }
}
