//! `--save`: writes a call's tensors, and loses none that an input file also has.

use super::named::{NamedTensor, UniqueNames};
use crate::Result;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use tenon::Device;
use tenon::weights::{self, Weights};

pub(super) fn is_same_file(first: &Path, second: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    identity(first).is_some_and(|first| Some(first) == identity(second))
}

pub(super) fn save(path: &Path, tensors: &[NamedTensor], inputs: &[Weights]) -> Result<()> {
    if tensors.is_empty() {
        return Err("there is nothing to save: no argument or result is a tensor".into());
    }
    if is_an_input(path, inputs)? {
        return update(path, tensors);
    }
    Ok(weights::save(path, tensors.iter().map(|it| (&it.name, &it.tensor)))?)
}

/// Whether `path` is a file that an argument named, or one of the shards of an index that one
/// named.
fn is_an_input(path: &Path, inputs: &[Weights]) -> Result<bool> {
    for input in inputs {
        for name in input.keys()? {
            if is_same_file(&input.file(&name)?, path) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Replaces the tensors that came from this file, adds the others, and keeps all else.
fn update(path: &Path, tensors: &[NamedTensor]) -> Result<()> {
    let mut contents = weights::load(path, Device::CPU)?;
    let mut names = UniqueNames::default();
    for name in contents.keys() {
        names.take(name);
    }
    for NamedTensor { name, tensor, source } in tensors {
        let stored = match source {
            Some(source) if is_same_file(&source.file, path) => source.name.clone(),
            _ => names.take(name),
        };
        if stored != *name {
            eprintln!("tenon: {name:?} is saved as {stored:?}, since the file keeps its names");
        }
        contents.insert(stored, tensor.clone());
    }
    Ok(weights::save_with_metadata(path, &contents, &weights::metadata(path)?)?)
}
