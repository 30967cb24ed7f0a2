//! Saves a call before it runs, and its results after. Nothing here fails the call.

use super::encode::{self, Data};
use super::folder::{Folder, Space};
use super::record::{self, CallRecord, Contents, ResultRecord, Text, Values};
use super::{AFTER, BEFORE, Files};
use crate::container::MapBuilder;
use crate::error::{Error, Lossy, Result};
use crate::function::Origin;
use crate::observe::call::{Call, Callee};
use crate::observe::check::{Checked, Checks};
use crate::observe::library;
use crate::os::{Draft, Durability};
use crate::trace::{Ids, Shown, warn_once};
use crate::value::{Any, Value};
use crate::weights;
use serde::Serialize;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(in crate::observe) struct Dump {
    pub(in crate::observe) folder: Arc<Folder>,
    pub(in crate::observe) limit: u64,
    pub(in crate::observe) keep: Keep,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::observe) enum Keep {
    #[default]
    All,
    /// A call is saved as any other, since it may crash, and is deleted once it has passed.
    Failed,
}

/// A call whose first half is on disk.
pub(in crate::observe) struct Saved<'a> {
    writer: Writer<'a>,
    path: PathBuf,
    process: u32,
    has_values: bool,
}

struct Writer<'a> {
    dump: &'a Dump,
    call: &'a Call<'a>,
    space: Space<'a>,
}

impl Dump {
    /// With an `obstacle`, the call is recorded without its arguments.
    pub(in crate::observe) fn save<'a>(
        &'a self,
        call: &'a Call<'a>,
        checks: Checks,
        obstacle: Option<&str>,
    ) -> Option<Saved<'a>> {
        let space = self.folder.space(self.limit)?;
        let mut writer = Writer { dump: self, call, space };
        let mut has_values = false;
        let added = self.folder.add_call(|path| {
            // The folder itself takes a block.
            writer.space.take(1)?;
            let contents = match obstacle {
                Some(why) => Contents::Unsaved { unsaved: Text::of(why) },
                None => writer.write_values(&path.join(BEFORE.data), None),
            };
            has_values = matches!(contents, Contents::Saved(_));
            writer.write_record(path, BEFORE, &call_record(call, checks, contents))
        });
        let path = added.inspect_err(|why| writer.warn(why)).ok()?;
        Some(Saved { writer, path, process: Ids::here().process, has_values })
    }
}

impl Saved<'_> {
    pub(in crate::observe) fn finish(self, checked: &Checked) {
        let Self { mut writer, path, process, has_values } = self;
        // A call that began before a fork is the parent's.
        if process != Ids::here().process {
            return;
        }
        if writer.dump.keep == Keep::Failed && !checked.has_failed() {
            return writer.dump.folder.delete(&path);
        }
        if has_values {
            let contents = match (&checked.outcome, &checked.device_error) {
                (Err(error), _) | (_, Some(error)) => Contents::Raised { error: error.into() },
                (Ok(result), None) => writer.write_values(&path.join(AFTER.data), Some(result)),
            };
            let failed_check = checked.violation.as_ref().map(Into::into);
            let record = ResultRecord { failed_check, contents };
            if let Err(why) = writer.write_record(&path, AFTER, &record) {
                writer.warn(&why);
            }
        }
        writer.space.keep_for(path);
    }
}

fn call_record(call: &Call<'_>, checks: Checks, contents: Contents) -> CallRecord {
    let (origin, mapping) = match call.callee {
        Callee::Kernel => (record::Origin::Kernel, None),
        Callee::Function { origin, code } => match origin {
            Origin::Builtin => (record::Origin::Global, None),
            Origin::Global => (record::Origin::Global, library::containing(code)),
            Origin::Export => (record::Origin::Library, library::containing(code)),
            Origin::Method => (record::Origin::Method, library::containing(code)),
            Origin::Module | Origin::Callback => {
                (record::Origin::Module, library::containing(code))
            }
        },
    };
    let Ids { process, thread } = Ids::here();
    CallRecord {
        function: Text::of(call.name),
        origin,
        library: mapping.map(|mapping| record::Library {
            path: Text::of(mapping.path.as_os_str().as_encoded_bytes()),
            crc32: library::mapped_checksum(mapping),
        }),
        process,
        thread,
        summary: call.to_string(),
        signature: call.signature.map(ToString::to_string),
        checks: checks.any().then_some(checks),
        contents,
    }
}

impl Writer<'_> {
    fn warn(&self, why: &io::Error) {
        let name = self.call.name();
        let why = why.to_string();
        let why = Shown(why.as_bytes());
        let notice =
            format_args!("a call of `{name}` is not dumped in full, nor perhaps later ones: {why}");
        warn_once(format_args!("unsaved {}", self.dump.folder.path().display()), notice);
    }

    /// Writes the tensors' bytes to `file`, and gives the values, or else why they are not saved.
    fn write_values(&mut self, file: &Path, result: Option<&Value>) -> Contents {
        let written = encode::snapshot(self.call.args, result, |values, data| {
            Ok(self.write_data(file, values, data))
        });
        match written.map_err(to_io).flatten() {
            Ok(values) => Contents::Saved(values),
            Err(why) => {
                self.warn(&why);
                Contents::Unsaved { unsaved: Text::of(why.to_string()) }
            }
        }
    }

    fn write_data(
        &mut self,
        file: &Path,
        mut values: Values,
        data: &[Data<'_>],
    ) -> io::Result<Values> {
        /// More than a block's entry in the header takes, unless it has scores of axes.
        const ENTRY: u64 = 256;
        if data.is_empty() {
            return Ok(values);
        }
        let sizes = data.iter().map(|it| it.memory.size() as u64 + ENTRY);
        let size = sizes.fold(ENTRY, u64::saturating_add);
        self.space.take(size)?;
        let saved = save_blocks(file, &values.blocks, data).map_err(to_io);
        // Read back, since another thread may be writing the gaps of a strided tensor.
        match saved.and_then(|()| library::crc32(File::open(file)?)) {
            Ok(checksum) => values.data_crc32 = Some(checksum),
            Err(why) => {
                drop(fs::remove_file(file));
                self.space.give_back(size);
                return Err(why);
            }
        }
        Ok(values)
    }

    fn write_record(
        &mut self,
        call: &Path,
        files: Files,
        record: &impl Serialize,
    ) -> io::Result<()> {
        let text = record::write(record);
        self.space.take(text.len() as u64)?;
        let draft = Draft::beside(&call.join(files.record))?;
        draft.file().write_all(&text)?;
        draft.commit(Durability::Cached)
    }
}

fn save_blocks(file: &Path, blocks: &[record::Block], data: &[Data<'_>]) -> Result<()> {
    let mut tensors = MapBuilder::with_capacity(data.len())?;
    for (block, data) in blocks.iter().zip(data) {
        // SAFETY: the tensor is only saved, before this returns.
        let tensor = unsafe { data.memory.as_tensor(data.dtype, &data.shape) }?;
        tensors.insert(Any::str(&block.name)?, tensor.into())?;
    }
    weights::save(file, &tensors.finish(), None, Durability::Cached)
}

fn to_io(error: Error) -> io::Error {
    io::Error::other(Lossy(error.message()).to_string())
}
