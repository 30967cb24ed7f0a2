//! Saves a call before it runs, and its results after. Nothing here fails the call.

use super::encode::{self, BlockData};
use super::folder::{Folder, Reservation, delete_call};
use super::record::{self, CallRecord, CalleeKind, Contents, ResultRecord, Text, Values};
use super::{AFTER, BEFORE};
use crate::container::MapBuilder;
use crate::error::{Error, Lossy};
use crate::function::Origin;
use crate::object::Owner;
use crate::observe::call::{Call, Callee};
use crate::observe::check::{Checks, Outcome};
use crate::observe::library;
use crate::os::{Draft, Durability};
use crate::tensor::Description;
use crate::trace::{Ids, Shown, warn_once};
use crate::value::{Any, Value};
use crate::weights;
use serde::Serialize;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Where calls are saved, and which of them stay.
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

/// A call whose arguments are on disk, and whose results are yet to be.
pub(in crate::observe) struct SavedCall<'a> {
    writer: CallWriter<'a>,
    path: PathBuf,
    process: u32,
    has_arguments: bool,
}

/// Writes one call's files, within the folder's limit.
struct CallWriter<'a> {
    dump: &'a Dump,
    call: &'a Call<'a>,
    reservation: Reservation<'a>,
}

impl Dump {
    /// Saves a call that is about to run. With `why_unreadable`, it is recorded without its
    /// arguments. `None` if nothing could be saved, which the user is told.
    pub(in crate::observe) fn save<'a>(
        &'a self,
        call: &'a Call<'a>,
        checks: Checks,
        why_unreadable: Option<&str>,
    ) -> Option<SavedCall<'a>> {
        let reservation = self.folder.reserve(self.limit)?;
        let mut writer = CallWriter { dump: self, call, reservation };
        let mut has_arguments = false;
        let added = self.folder.add_call(|path| {
            // The call's folder itself takes a block.
            writer.reservation.grow(1)?;
            let contents = match why_unreadable {
                Some(why) => Contents::Unsaved { unsaved: Text::of(why) },
                None => writer.write_values(&path.join(BEFORE.data), None),
            };
            has_arguments = matches!(contents, Contents::Saved(_));
            writer.write_record(&path.join(BEFORE.record), &call_record(call, checks, contents))
        });
        match added {
            Ok(path) => {
                Some(SavedCall { writer, path, process: Ids::here().process, has_arguments })
            }
            Err(why) => {
                writer.warn(&why);
                None
            }
        }
    }
}

impl SavedCall<'_> {
    /// Saves the results, or deletes the call if it is not to be kept.
    pub(in crate::observe) fn finish(self, outcome: &Outcome) {
        let Self { mut writer, path, process, has_arguments } = self;
        // A call that began before a fork is the parent's.
        if process != Ids::here().process {
            return;
        }
        if writer.dump.keep == Keep::Failed && !outcome.has_failed() {
            delete_call(&path);
            return;
        }
        if has_arguments {
            let contents = match (&outcome.result, &outcome.device_error) {
                (Err(error), _) | (_, Some(error)) => Contents::Raised { error: error.into() },
                (Ok(result), None) => writer.write_values(&path.join(AFTER.data), Some(result)),
            };
            let failed_check = outcome.violation.as_ref().map(Into::into);
            let record = ResultRecord { failed_check, contents };
            if let Err(why) = writer.write_record(&path.join(AFTER.record), &record) {
                writer.warn(&why);
            }
        }
        writer.reservation.commit(path);
    }
}

fn call_record(call: &Call<'_>, checks: Checks, contents: Contents) -> CallRecord {
    let origin = match call.origin() {
        None => CalleeKind::Kernel,
        Some(Origin::Builtin | Origin::Global) => CalleeKind::Global,
        Some(Origin::Export) => CalleeKind::Library,
        Some(Origin::Method) => CalleeKind::Method,
        Some(Origin::Module | Origin::Callback) => CalleeKind::Module,
    };
    let mapping = match call.callee {
        Callee::Function(function) if function.origin != Origin::Builtin => {
            library::mapping_of(function)
        }
        _ => None,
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

impl CallWriter<'_> {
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
        let args = self.call.args;
        let write = |values, data: &[BlockData<'_>]| Ok(self.write_data(file, values, data));
        let written = encode::snapshot(args, result, write);
        match written.unwrap_or_else(|error| Err(to_io(error))) {
            Ok(values) => Contents::Saved(values),
            Err(why) => {
                self.warn(&why);
                Contents::Unsaved { unsaved: Text::of(why.to_string()) }
            }
        }
    }

    /// Writes the blocks, and adds their file's checksum to `values`.
    fn write_data(
        &mut self,
        file: &Path,
        mut values: Values,
        data: &[BlockData<'_>],
    ) -> io::Result<Values> {
        /// More than a block's entry in the header takes, unless it has scores of axes.
        const HEADER_ENTRY: u64 = 256;
        if data.is_empty() {
            return Ok(values);
        }
        let sizes = data.iter().map(|block| block.memory.size() as u64 + HEADER_ENTRY);
        let size = sizes.fold(HEADER_ENTRY, u64::saturating_add);
        self.reservation.grow(size)?;
        match save_blocks(file, &values.blocks, data) {
            Ok(checksum) => {
                values.data_crc32 = Some(checksum);
                Ok(values)
            }
            Err(why) => {
                _ = fs::remove_file(file);
                self.reservation.shrink(size);
                Err(why)
            }
        }
    }

    fn write_record(&mut self, file: &Path, record: &impl Serialize) -> io::Result<()> {
        let text = record::write(record);
        self.reservation.grow(text.len() as u64)?;
        let draft = Draft::beside(file)?;
        draft.file().write_all(&text)?;
        draft.commit(Durability::Cached)
    }
}

/// Writes a safetensors file, and gives its checksum.
fn save_blocks(file: &Path, blocks: &[record::Block], data: &[BlockData<'_>]) -> io::Result<u32> {
    let save = || {
        let mut tensors = MapBuilder::with_capacity(data.len())?;
        for (block, BlockData { memory, dtype, shape }) in blocks.iter().zip(data) {
            let description = Description::new(memory.device(), *dtype, shape);
            // SAFETY: the tensor is only saved, and is dropped while `data` is still borrowed.
            let tensor =
                unsafe { memory.tensor_at(0, description.layout()?, 0, Owner::nothing()) }?;
            tensors.insert(Any::str(&block.name)?, tensor.into())?;
        }
        weights::save(file, &tensors.finish(), None, Durability::Cached)
    };
    save().map_err(to_io)?;
    // The file is read back, since another thread may be writing the gaps of a strided tensor.
    library::crc32(File::open(file)?)
}

fn to_io(error: Error) -> io::Error {
    io::Error::other(Lossy(error.message()).to_string())
}
