//! Saves a call before it runs, and its results after. Nothing here fails the call.
#![forbid(unsafe_code)]

use super::folder::{BLOCK, Folder};
use super::record::{self, Members, object, text};
use super::{AFTER, BEFORE, Files, encode};
use crate::error::{Error, Lossy, Result};
use crate::function::Origin;
use crate::observe::call::Call;
use crate::observe::library;
use crate::trace::{Ids, Shown, say};
use crate::value::{Any, Value};
use crate::weights;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering;

/// A call whose first half is on disk.
pub(in crate::observe) struct Saved<'a> {
    writer: Writer<'a>,
    number: u64,
    size: u64,
    process: u32,
    has_values: bool,
}

#[derive(Clone, Copy)]
struct Writer<'a> {
    folder: &'a Folder,
    limit: u64,
    call: &'a Call<'a>,
}

impl Folder {
    /// With `why_not`, the call is recorded without its arguments.
    pub(in crate::observe) fn save<'a>(
        &'a self,
        call: &'a Call<'a>,
        limit: u64,
        why_not: Option<&str>,
    ) -> Option<Saved<'a>> {
        self.is_usable().then_some(())?;
        let writer = Writer { folder: self, limit, call };
        let added = writer.reserving(BLOCK, || {
            let fill = |path: &Path| {
                let written = head(call)
                    .and_then(|it| writer.half(path, BEFORE, it, why_not.map_or(Ok(None), Err)));
                written.map_err(|error| io::Error::other(Lossy(error.message()).to_string()))
            };
            self.add_call(fill).map_err(from_io)
        });
        let ((number, (size, has_values)), _) = added.inspect_err(|why| writer.say(why)).ok()?;
        Some(Saved { writer, number, size: BLOCK + size, process: Ids::here().process, has_values })
    }
}

impl Saved<'_> {
    pub(in crate::observe) fn finish(mut self, outcome: Result<&Value, &Error>) {
        if !self.has_values || self.process != Ids::here().process {
            return;
        }
        let path = self.writer.folder.call_path(self.number);
        let written = match outcome {
            Ok(result) => {
                self.writer.half(&path, AFTER, Vec::new(), Ok(Some(result))).map(|it| it.0)
            }
            Err(error) => error_json(error)
                .and_then(|error| self.writer.record(&path, AFTER, vec![("error", error)])),
        };
        self.size += written.inspect_err(|why| self.writer.say(why)).unwrap_or(0);
    }
}

impl Drop for Saved<'_> {
    fn drop(&mut self) {
        if self.process == Ids::here().process {
            self.writer.folder.finish_call(self.number, self.size);
        }
    }
}

fn from_io(why: io::Error) -> Error {
    Error::runtime(why.to_string())
}

fn error_json(error: &Error) -> Result<Any> {
    object([("kind", text(error.kind())?), ("message", text(error.message())?)])
}

/// What was called, and by whom.
fn head(call: &Call<'_>) -> Result<Members> {
    let origin = match call.function.origin {
        Origin::Export => "library",
        Origin::Global | Origin::Builtin => "global",
        Origin::Method => "method",
        Origin::Module | Origin::Callback => "module",
    };
    let mapping = library::containing(call.function.code);
    let library = match mapping.filter(|_| call.function.origin != Origin::Builtin) {
        Some(mapping) => object([
            ("path", text(mapping.path.as_os_str().as_bytes())?),
            ("crc32", mapping.checksum().map_or(Any::NONE, |sum| i64::from(sum).into())),
        ])?,
        None => Any::NONE,
    };
    let Ids { process, thread } = Ids::here();
    Ok(vec![
        ("function", text(&call.function.name)?),
        ("origin", Any::str(origin)?),
        ("library", library),
        ("process", i64::from(process).into()),
        ("thread", i64::from(thread).into()),
        ("summary", Any::str(call.to_string())?),
    ])
}

impl Writer<'_> {
    fn say(self, why: &Error) {
        if !self.folder.has_said_unsaved.swap(true, Ordering::Relaxed) {
            let (name, why) = (self.call.name(), Shown(why.message()));
            say(format_args!(
                "a call of `{name}` is not dumped in full, nor perhaps later ones: {why}"
            ));
        }
    }

    /// Runs `write`, which adds at most `size` bytes to the folder. Also gives the bytes counted.
    fn reserving<T>(self, size: u64, write: impl FnOnce() -> Result<T>) -> Result<(T, u64)> {
        let size = size.div_ceil(BLOCK).saturating_mul(BLOCK);
        self.folder.reserve(size, self.limit).map_err(Error::runtime)?;
        write().map(|written| (written, size)).inspect_err(|_| self.folder.release(size))
    }

    /// Writes the values, or else why it could not. `values` has the result if there is one yet.
    /// Gives the bytes taken, and whether the values are there.
    fn half(
        self,
        path: &Path,
        files: Files,
        mut members: Members,
        values: Result<Option<&Value>, &str>,
    ) -> Result<(u64, bool)> {
        let why = match values.map(|result| self.values(path, files, members.clone(), result)) {
            Ok(Ok(size)) => return Ok((size, true)),
            Ok(Err(why)) => {
                self.say(&why);
                text(why.message())?
            }
            Err(why) => Any::str(why)?,
        };
        members.push(("unsaved", why));
        Ok((self.record(path, files, members)?, false))
    }

    fn values(
        self,
        path: &Path,
        files: Files,
        mut members: Members,
        result: Option<&Value>,
    ) -> Result<u64> {
        /// More than a block's entry in the header takes, unless it has scores of axes.
        const ENTRY: u64 = 256;
        let snapshot = encode::snapshot(self.call.args, result)?;
        members.extend(snapshot.members);
        if snapshot.blocks.len() == 0 {
            return self.record(path, files, members);
        }
        let (data, header) = (path.join(files.data), ENTRY * (snapshot.blocks.len() as u64 + 1));
        let written = self.reserving(snapshot.block_bytes.saturating_add(header), || {
            weights::save(&data, &snapshot.blocks, None, crate::os::Durability::Cached)?;
            // Read back, since another thread may be writing the gaps of a strided tensor.
            let checksum = File::open(&data).and_then(library::crc32).map_err(from_io)?;
            members.push(("data_crc32", i64::from(checksum).into()));
            self.record(path, files, members)
        });
        written.map(|(record, data)| record + data).inspect_err(|_| drop(fs::remove_file(&data)))
    }

    fn record(self, path: &Path, files: Files, members: Members) -> Result<u64> {
        let (bytes, scratch) = (record::write(members)?, path.join(".partial"));
        let write = || {
            let written = fs::write(&scratch, &bytes);
            let renamed = written.and_then(|()| fs::rename(&scratch, path.join(files.record)));
            renamed.inspect_err(|_| drop(fs::remove_file(&scratch))).map_err(from_io)
        };
        Ok(self.reserving(bytes.len() as u64, write)?.1)
    }
}
