//! Runs a saved call again.
#![forbid(unsafe_code)]

use super::compare::Comparison;
use super::decode::{Arguments, Decoder, Placement, device_of};
use super::folder::calls_in;
use super::record::{self, Json, array, damaged};
use super::{AFTER, BEFORE, Files};
use crate::abi::{DLDevice, device_type};
use crate::device::{Device, Probe, Stream};
use crate::error::{Error, Result};
use crate::function::{Function, registry};
use crate::module::{self, Binding, Method};
use crate::observe::elements::HOST;
use crate::observe::find::Place;
use crate::observe::library;
use crate::sync::NoCancel;
use crate::tensor::TensorObj;
use crate::trace::Shown;
use crate::value::{Any, AnyView, Value};
use crate::weights;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// What to change from the saved call.
pub(crate) struct Replay<'a> {
    pub(crate) device: Option<DLDevice>,
    pub(crate) library: Option<&'a [u8]>,
    pub(crate) rtol: Option<f64>,
    pub(crate) atol: Option<f64>,
}

/// A word, and what there is to add to it.
type Verdict = (&'static str, String);

/// The folder and function name of each call in a dump, in order. `folder` may be one call's.
pub(crate) fn list_calls(folder: &[u8]) -> Result<Any> {
    let _no_cancel = NoCancel::new();
    let folder = Path::new(OsStr::from_bytes(folder));
    let calls = match folder.join(BEFORE.record).exists() {
        true => vec![(0, folder.into())],
        false => calls_in(folder).map_err(|why| unreadable(folder, why))?,
    };
    array(calls.iter().map(|(_, call)| {
        // What is wrong with one record is told when that call is replayed.
        let name = read_record(call, BEFORE).and_then(|it| Json(&it).get("function")?.text());
        let name = format!("{:.200}", Shown(name.as_deref().unwrap_or(b"?")));
        array([Any::bytes(call.as_os_str().as_bytes()), Any::str(name)].into_iter())
    }))
}

fn unreadable(path: &Path, why: io::Error) -> Error {
    Error::runtime(format!("cannot read {}: {why}", Shown::path(path)))
}

/// Opening a pipe would wait for a writer.
fn open(path: &Path) -> io::Result<File> {
    if fs::metadata(path)?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other("it is not a file"))
    }
}

fn read_record(call: &Path, files: Files) -> Result<Any> {
    let (path, mut bytes) = (call.join(files.record), Vec::new());
    let read = open(&path).and_then(|mut file| io::Read::read_to_end(&mut file, &mut bytes));
    read.map_err(|why| damaged(format_args!("{}: {why}", files.record)))?;
    record::read(&bytes).map_err(|error| error.within(files.record))
}

fn decode<'a>(
    call: &Path,
    files: Files,
    record: Json<'_>,
    placement: Placement<'a>,
) -> Result<Decoder<'a>> {
    let mut data = None;
    if record.get("blocks")?.items()?.len() > 0 {
        let path = call.join(files.data);
        let checksum = open(&path).and_then(library::crc32);
        let checksum = checksum.map_err(|why| damaged(format_args!("{}: {why}", files.data)))?;
        if checksum != record.get("data_crc32")?.int::<u32>()? {
            return Err(damaged(format_args!("{} has the wrong checksum", files.data)));
        }
        data = Some(weights::load(&path, HOST)?);
    }
    let bytes = |name: &[u8]| {
        let found = data.as_ref().map(|data| data.find_value(&*Any::str(name)?)).transpose()?;
        let tensor: Option<&TensorObj> = found.flatten().and_then(|it| it.downcast());
        tensor.ok_or_else(|| damaged("a block is missing"))?.host_bytes("read")
    };
    Decoder::new(record, bytes, placement)
}

fn skipped(why: impl std::fmt::Display) -> Result<Verdict> {
    Ok(("skipped", why.to_string()))
}

impl Replay<'_> {
    /// Runs the code that the record names: replaying a dump is trusting it.
    pub(crate) fn run(&self, call: &[u8]) -> Result<Verdict> {
        if [self.rtol, self.atol].into_iter().flatten().any(|it| it.is_nan() || it < 0.0) {
            return Err(Error::value("a tolerance is negative, or not a number"));
        }
        let _no_cancel = NoCancel::new();
        let call = Path::new(OsStr::from_bytes(call));
        let before = read_record(call, BEFORE)?;
        let before = Json(&before);
        if let Some(why) = before.find("unsaved")? {
            return skipped(format_args!("its arguments were not saved: {}", Shown(&why.text()?)));
        }
        // With a GPU's tensors in the call, the host's stay where they are.
        let devices = before.get("blocks")?.items()?.map(|block| device_of(block.get("device")?));
        let gpu = devices.collect::<Result<Vec<_>>>()?.into_iter().find_map(Probe::gpu_of);
        let placement = |saved: DLDevice| {
            self.device
                .filter(|_| gpu.is_none() || saved.device_type != device_type::CPU)
                .unwrap_or(saved)
        };
        let mut args = decode(call, BEFORE, before, &placement)?.arguments(before)?;
        if let Some(why) = &args.unsaved {
            return skipped(why);
        }
        let after =
            call.join(AFTER.record).exists().then(|| read_record(call, AFTER)).transpose()?;
        let function = match self.function(before)? {
            Ok(function) => function,
            Err(why) => return skipped(why),
        };
        let stream = Stream::create(Device::get(self.device.or(gpu).unwrap_or(HOST))?)?;
        // The stream is not shown the arguments, since it would fill in missing strides.
        let call_it = |args: &mut Arguments, _: &[AnyView]| args.pass(|views| function.call(views));
        let outcome = Function::lend(&mut args, call_it, |lent| stream.call(lent, &[]));
        let outcome = stream.synchronize().and(outcome);
        self.judge(call, after.as_deref().map(Json), args.values(), outcome.as_deref())
    }

    /// The function, or why this call cannot be run here.
    fn function(&self, record: Json<'_>) -> Result<Result<Function, String>> {
        let (name, origin) = (record.get("function")?.text()?, record.get("origin")?.text()?);
        let saved = record.find("library")?.filter(|_| self.library.is_none());
        let saved_path = saved.map(|library| library.get("path")?.text()).transpose()?;
        let path = self.library.or(saved_path.as_deref());
        let unchanged =
            || saved.zip(path).map_or(Ok(()), |(saved, path)| require_unchanged(saved, path));
        match &origin[..] {
            b"global" => {
                unchanged()?;
                // Its library may be one that only an interpreter can load.
                let loaded = path.map(|path| module::load_shared(path, Binding::Now)).transpose();
                Ok(registry::get_watched(&name).ok_or_else(|| match loaded {
                    Ok(_) => "no global of that name is registered here".into(),
                    Err(error) => format!(
                        "the global's library does not load here: {}",
                        Shown(error.message())
                    ),
                }))
            }
            b"method" => Ok(Err("it is a method".into())),
            b"module" if self.library.is_none() => Ok(Err(
                "it is no library's symbol; --library can name an export of its module".into(),
            )),
            b"library" | b"module" => {
                unchanged()?;
                let path =
                    path.ok_or_else(|| Error::runtime("its code was in no file; name a library"))?;
                // A bare name is a file in this folder, and not one for the loader to search for.
                let file = Path::new(".").join(OsStr::from_bytes(path));
                // Bound lazily, as upstream does, since it may import what it never calls.
                let library =
                    module::load_symbols(file.as_os_str().as_bytes(), Binding::OnFirstCall)?;
                let found = library.search(Method::GetFunction, &*Any::str(&name)?, true)?;
                Ok(found
                    .cast::<Option<Function>>()?
                    .ok_or_else(|| format!("{} has no such function", Shown(path))))
            }
            other => Err(damaged(format_args!("`{:.64}` is no origin", Shown(other)))),
        }
    }

    fn judge(
        &self,
        call: &Path,
        after: Option<Json<'_>>,
        args: &[Any],
        outcome: Result<&Value, &Error>,
    ) -> Result<Verdict> {
        let raised = |error: &Error| {
            format!("it raised {}: {}", Shown(error.kind()), Shown(error.message()))
        };
        let Some(after) = after else {
            return Ok(match outcome {
                Ok(_) => {
                    ("ran", "it returned; the saved call never did, or its result was lost".into())
                }
                Err(error) => ("failed", raised(error)),
            });
        };
        let saved_kind = after.find("error")?.map(|error| error.get("kind")?.text()).transpose()?;
        let result = match (outcome, saved_kind) {
            (Ok(result), None) => result,
            (Err(error), None) => return Ok(("failed", raised(error))),
            (Err(error), Some(kind)) if kind == error.kind() => return Ok(("same", raised(error))),
            (_, Some(kind)) => {
                let now = outcome.map_or_else(raised, |_| "it returned".into());
                return Ok(("differs", format!("the saved call raised {}; {now}", Shown(&kind))));
            }
        };
        if let Some(why) = after.find("unsaved")? {
            return Ok(("ran", format!("its results were not saved: {}", Shown(&why.text()?))));
        }
        let mut decoder = decode(call, AFTER, after, &|_| HOST)?;
        let saved_result = after.find("result")?.map_or(Ok(Any::NONE), |it| decoder.value(it))?;
        let unsaved = decoder.take_unsaved();
        let saved = decoder.arguments(after)?;
        if saved.values().len() != args.len() {
            return Err(damaged("its two records differ in their number of arguments"));
        }
        let mut comparison = Comparison::new(self.rtol, self.atol);
        let pairs = saved.values().iter().zip(args).enumerate();
        let pairs = pairs.map(|(at, (saved, now))| (&**saved, &**now, Place::Argument(at)));
        for (saved, now, place) in pairs.chain([(&*saved_result, result, Place::Result)]) {
            if let Some(difference) = comparison.difference(saved, now, place)? {
                return Ok(("differs", difference));
            }
        }
        let unsaved =
            unsaved.map(|what| format!("its result was not saved: {what}")).or(saved.unsaved);
        Ok(("same", unsaved.map(|what| format!("as far as is known; {what}")).unwrap_or_default()))
    }
}

fn require_unchanged(library: Json<'_>, path: &[u8]) -> Result<()> {
    let refuse = |why: &dyn std::fmt::Display| {
        let path = Shown(path);
        Err(Error::runtime(format!(
            "the library {path} {why}; name the build to use with --library"
        )))
    };
    let Some(saved) = library.find("crc32")? else {
        return refuse(&"had been deleted or replaced before the call was saved");
    };
    match open(Path::new(OsStr::from_bytes(path))).and_then(library::checksum) {
        Ok(now) if now == saved.int::<u32>()? => Ok(()),
        Ok(_) => refuse(&"has changed since the call was saved"),
        Err(why) => refuse(&format_args!("cannot be read ({why})")),
    }
}
