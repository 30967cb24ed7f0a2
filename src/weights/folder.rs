//! Finds which tensors of which files a path stands for.
#![forbid(unsafe_code)]

use super::header::{MAX_HEADER_BYTES, Shard, open_file, read_json_text, refuse_lfs_pointer};
use super::{read_error, unreadable};
use crate::error::{Result, try_collect};
use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// Each file, with the names to take from it in the order of their data.
pub(super) fn open(path: &Path) -> Result<Vec<(Shard, Vec<String>)>> {
    let path = if path.is_dir() { choose_in(path)? } else { path.into() };
    if path.extension().is_some_and(|extension| extension == "json") {
        return open_indexed(&path);
    }
    let shard = Shard::open(&path)?;
    let names = shard.header.offset_keys();
    Ok(vec![(shard, names)])
}

/// The folder's index, or else its file. Among several, only the one named `model` will do.
fn choose_in(folder: &Path) -> Result<PathBuf> {
    const MOST_NAMED: usize = 16;
    let failed = |why| read_error(folder, why);
    let entries = folder.read_dir().map_err(failed)?;
    let mut names = try_collect(entries.map(|entry| Ok(entry.map_err(failed)?.file_name())))?;
    // macOS leaves a hidden `._name` beside each file that it archives.
    names.retain(|name| !name.as_bytes().starts_with(b"."));
    names.sort_unstable();
    let endings = [".safetensors.index.json", ".safetensors"];
    let usual = endings.iter().map(|ending| format!("model{ending}"));
    if let Some(name) = usual.into_iter().find(|usual| names.iter().any(|name| name == &**usual)) {
        return Ok(folder.join(name));
    }
    for ending in endings {
        let found = names.iter().filter(|name| name.as_bytes().ends_with(ending.as_bytes()));
        match found.take(MOST_NAMED).collect::<Vec<_>>()[..] {
            [] => continue,
            [only] if !is_one_of_several(only.as_bytes()) => return Ok(folder.join(only)),
            [first, ..] if is_one_of_several(first.as_bytes()) => {
                let why = format!("it has shards, such as {}, but no index", first.display());
                return Err(unreadable(folder, why));
            }
            ref several => {
                return Err(unreadable(folder, format_args!("name one of its files {several:?}")));
            }
        }
    }
    Err(unreadable(folder, "it has no *.safetensors or *.safetensors.index.json file"))
}

/// As in `model-00001-of-00004.safetensors`.
fn is_one_of_several(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name);
    let total = name.strip_suffix(".safetensors").and_then(|stem| stem.rsplit_once("-of-"));
    total.and_then(|(_, total)| total.parse::<u32>().ok()).is_some_and(|total| total > 1)
}

fn open_indexed(index: &Path) -> Result<Vec<(Shard, Vec<String>)>> {
    let folder = index.parent().unwrap_or(Path::new(""));
    let open = |(file, mut names): (String, Vec<String>)| {
        let is_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(&file).components().all(is_inside) {
            return Err(unreadable(index, format_args!("its shard {file} is outside its folder")));
        }
        let shard = Shard::open(&folder.join(&file))?;
        if let Some(name) = names.iter().find(|name| shard.header.info(name).is_none()) {
            let why = format!("it places `{name}` in {file}, which has no such tensor");
            return Err(unreadable(index, why));
        }
        names.sort_by_key(|name| shard.header.info(name).map(|info| info.data_offsets));
        Ok((shard, names))
    };
    try_collect(read_index(index)?.into_iter().map(open))
}

/// The tensors' names, by file.
fn read_index(index: &Path) -> Result<BTreeMap<String, Vec<String>>> {
    let (file, size) = open_file(index)?;
    if size > MAX_HEADER_BYTES as u64 {
        return Err(unreadable(index, format_args!("an index may have {MAX_HEADER_BYTES} bytes")));
    }
    let text = read_json_text(index, file, size as usize)?;
    refuse_lfs_pointer(index, &text)?;
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let json: serde_json::Value = serde_json::from_slice(text)
        .map_err(|why| unreadable(index, format_args!("it is not JSON in UTF-8: {why}")))?;
    let places = json.get("weight_map").and_then(|places| places.as_object());
    let places = places.ok_or_else(|| unreadable(index, "it has no `weight_map` object"))?;
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for (name, file) in places {
        let file = file.as_str().ok_or_else(|| {
            unreadable(index, format_args!("it gives no file's name for `{name}`"))
        })?;
        by_file.entry(file.to_owned()).or_default().push(name.clone());
    }
    Ok(by_file)
}
