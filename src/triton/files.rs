//! Finds a kernel's files from the path of one: `add.cubin` or `add.hsaco`, `add.json`, `add.ttir`.
#![forbid(unsafe_code)]

use super::metadata::Metadata;
use crate::error::{Error, Result};
use crate::os;
use std::io::Read;
use std::path::{Path, PathBuf};

pub(super) struct Files {
    pub(super) image: Vec<u8>,
    pub(super) metadata: Vec<u8>,
    pub(super) ir: Option<Vec<u8>>,
}

/// `path` is the image or the metadata, which may also be named `add.cubin.json`.
pub(super) fn read(path: &Path) -> Result<Files> {
    let image_path;
    let metadata;
    if path.extension().is_some_and(|extension| extension == "json") {
        metadata = read_file(path)?;
        let is_hip = Metadata::parse(&metadata)?.backend_name == "hip";
        let beside = path.with_extension(if is_hip { "hsaco" } else { "cubin" });
        image_path = existing_or(path.with_extension(""), beside);
    } else {
        // A missing image is reported before its missing metadata.
        std::fs::metadata(path).map_err(|why| Error::runtime(why.to_string()))?;
        let beside = existing_or(path.with_added_extension("json"), path.with_extension("json"));
        metadata = read_file(&beside)?;
        image_path = path.to_owned();
    }
    // A Gluon kernel has only the second.
    let ir_path =
        existing_or(image_path.with_extension("ttir"), image_path.with_extension("ttgir"));
    let ir = if ir_path.exists() { Some(read_file(&ir_path)?) } else { None };
    Ok(Files { image: read_file(&image_path)?, metadata, ir })
}

fn existing_or(first: PathBuf, otherwise: PathBuf) -> PathBuf {
    if first.is_file() { first } else { otherwise }
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let failed = |why| Error::runtime(format!("cannot read {}: {why}", path.display()));
    let mut file = os::open_regular(path).map_err(failed)?;
    let mut contents = Vec::new();
    file.read_to_end(&mut contents).map_err(failed)?;
    Ok(contents)
}
