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
    let (image, metadata) = if path.extension().is_some_and(|it| it == "json") {
        let metadata = read_file(path)?;
        let is_hip = Metadata::parse(&metadata)?.backend_name == "hip";
        let beside = path.with_extension(if is_hip { "hsaco" } else { "cubin" });
        (first_file(path.with_extension(""), beside), metadata)
    } else {
        std::fs::metadata(path).map_err(|why| Error::runtime(why.to_string()))?;
        let metadata = first_file(path.with_added_extension("json"), path.with_extension("json"));
        (path.to_owned(), read_file(&metadata)?)
    };
    let ir = image.with_extension("ttir");
    let ir = if ir.exists() { Some(read_file(&ir)?) } else { None };
    Ok(Files { image: read_file(&image)?, metadata, ir })
}

fn first_file(first: PathBuf, otherwise: PathBuf) -> PathBuf {
    if first.is_file() { first } else { otherwise }
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let refuse = |why: &dyn std::fmt::Display| {
        Error::runtime(format!("cannot read {}: {why}", path.display()))
    };
    let mut file = os::open_regular(path).map_err(|why| refuse(&why))?;
    let mut contents = Vec::new();
    file.read_to_end(&mut contents).map_err(|why| refuse(&why))?;
    Ok(contents)
}
