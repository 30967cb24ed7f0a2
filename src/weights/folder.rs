//! Finds which tensors of which files a path stands for.
#![forbid(unsafe_code)]

use super::header::{MAX_HEADER_BYTES, open_file, read_json_text, refuse_lfs_pointer};
use super::shard::Shard;
use super::{read_error, unreadable};
use crate::error::{Error, Result, TryPush, check_memory};
use crate::value::without_bom;
use std::collections::BTreeMap;
use std::path::{Component, Path};

const FILE_ENDING: &str = ".safetensors";
/// What follows is `.json`, or a variant such as `.fp16.json`.
const INDEX_MARK: &str = ".safetensors.index";
/// Later shards are opened again for each read, since a process may have few descriptors.
const MAX_OPEN_SHARDS: usize = 16;

/// A file, with the names of the tensors to take from it.
pub(super) struct SelectedShard {
    pub(super) shard: Shard,
    pub(super) names: Vec<String>,
}

type Selection = Vec<SelectedShard>;

pub(super) fn open(path: &Path) -> Result<Selection> {
    if path.is_dir() {
        open_folder(path)
    } else if is_index(path) {
        open_indexed(path)
    } else {
        open_whole(path)
    }
}

pub(super) fn is_index(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json")
}

fn open_whole(path: &Path) -> Result<Selection> {
    let shard = Shard::open(path)?;
    let names = shard.header.offset_keys();
    Ok(vec![SelectedShard { shard, names }])
}

/// Opens the model named `model`, or else the folder's only one.
fn open_folder(folder: &Path) -> Result<Selection> {
    const USUAL_INDEX: &str = "model.safetensors.index.json";
    const USUAL_FILE: &str = "model.safetensors";
    let names = list(folder)?;
    let has = |wanted: &str| names.iter().any(|name| name == wanted);
    let ending = |end: &str| {
        // No more than a message can list.
        names.iter().filter(|name| name.ends_with(end)).take(16).collect()
    };

    if has(USUAL_INDEX) {
        return open_index_or_file(folder, USUAL_INDEX, &names);
    }
    if has(USUAL_FILE) {
        return open_whole(&folder.join(USUAL_FILE));
    }
    let mut candidates: Vec<&String> = ending(".safetensors.index.json");
    if candidates.is_empty() {
        candidates = ending(".json");
    }
    if candidates.is_empty() {
        candidates = ending(FILE_ENDING);
    }
    match candidates[..] {
        [] => Err(unreadable(folder, "it has no *.safetensors or *.safetensors.index.json file")),
        [only] if is_index(only.as_ref()) => open_index_or_file(folder, only, &names),
        [first, ..] if is_one_of_several(first) => {
            Err(unreadable(folder, format_args!("it has shards, such as {first}, but no index")))
        }
        [only] => open_whole(&folder.join(only)),
        _ => Err(unreadable(folder, format_args!("name one of its files {candidates:?}"))),
    }
}

/// The sorted names of a folder's safetensors files and indexes.
fn list(folder: &Path) -> Result<Vec<String>> {
    let failed = |why| read_error(folder, why);
    let mut names = Vec::new();
    for entry in folder.read_dir().map_err(failed)? {
        let name = entry.map_err(failed)?.file_name().to_string_lossy().into_owned();
        let is_weights =
            name.ends_with(FILE_ENDING) || name.contains(INDEX_MARK) && is_index(name.as_ref());
        // macOS leaves a hidden `._name` beside each file that it archives.
        if is_weights && !name.starts_with('.') {
            check_memory()?;
            names.try_push(name)?;
        }
    }
    names.sort_unstable();
    Ok(names)
}

/// Whether a name is a shard's, as `model-00001-of-00004.safetensors` is. A variant may precede the
/// ending.
fn is_one_of_several(name: &str) -> bool {
    let total = name.rsplit_once("-of-").and_then(|(_, rest)| rest.split_once('.'));
    total.and_then(|(total, _)| total.parse::<u32>().ok()).is_some_and(|total| total > 1)
}

/// Opens an index, or the single file of the same model. Saving a model again in the other form
/// leaves both in the folder, and nothing says which is newer, so only one may be complete.
fn open_index_or_file(folder: &Path, index: &str, names: &[String]) -> Result<Selection> {
    let (stem, ending) = index.split_once(INDEX_MARK).unwrap_or_default();
    let variant = ending.strip_suffix(".json").unwrap_or_default();
    let twins = [format!("{stem}{variant}{FILE_ENDING}"), format!("{stem}{FILE_ENDING}")];
    let indexed = open_indexed(&folder.join(index));
    let Some(twin) = twins.iter().find(|twin| names.contains(twin)) else { return indexed };

    let is_incomplete = |why: &Error| matches!(why.kind(), b"FileNotFoundError" | b"ValueError");
    match (indexed, open_whole(&folder.join(twin))) {
        (Ok(indexed), Ok(whole)) => {
            let twin_path = &whole[0].shard.path;
            if !indexed.iter().any(|selected| selected.shard.path == *twin_path) {
                let why = format_args!("both {twin} and {index} are complete; name or remove one");
                return Err(unreadable(folder, why));
            }
            // The single file is one of the index's shards.
            Ok(if indexed.len() == 1 { whole } else { indexed })
        }
        (Ok(complete), Err(why)) | (Err(why), Ok(complete)) if is_incomplete(&why) => Ok(complete),
        (Err(why), _) | (_, Err(why)) => Err(why),
    }
}

fn open_indexed(index: &Path) -> Result<Selection> {
    let folder = index.parent().unwrap_or(Path::new(""));
    let mut selection = Selection::new();
    for (file, names) in read_index(index)? {
        let is_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(&file).components().all(is_inside) {
            return Err(unreadable(index, format_args!("its shard {file} is outside its folder")));
        }
        let mut shard = Shard::open(&folder.join(&file))?;
        if let Some(name) = names.iter().find(|name| shard.header.info(name).is_none()) {
            let why = format!("it places `{name}` in {file}, which has no such tensor");
            return Err(unreadable(index, why));
        }
        if selection.len() >= MAX_OPEN_SHARDS {
            shard.close();
        }
        check_memory()?;
        selection.try_push(SelectedShard { shard, names })?;
    }
    Ok(selection)
}

/// The tensors' names, by file.
fn read_index(index: &Path) -> Result<BTreeMap<String, Vec<String>>> {
    let file = open_file(index)?;
    let size = file.metadata().map_err(|why| read_error(index, why))?.len();
    if size > MAX_HEADER_BYTES as u64 {
        return Err(unreadable(index, format_args!("an index may have {MAX_HEADER_BYTES} bytes")));
    }
    let text = read_json_text(index, file, size as usize)?;
    refuse_lfs_pointer(index, &text)?;
    let text = without_bom(&text);
    let json: serde_json::Value = serde_json::from_slice(text)
        .map_err(|why| unreadable(index, format_args!("it is not JSON in UTF-8: {why}")))?;
    let Some(weight_map) = json["weight_map"].as_object() else {
        return Err(unreadable(index, "it has no `weight_map` object"));
    };
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for (name, file) in weight_map {
        let file = file.as_str().ok_or_else(|| {
            unreadable(index, format_args!("it gives no file's name for `{name}`"))
        })?;
        by_file.entry(file.to_owned()).or_default().push(name.clone());
    }
    Ok(by_file)
}
