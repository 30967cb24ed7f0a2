//! Runs a saved call again, under the bounds check and the checks that it had.
#![forbid(unsafe_code)]

use super::compare::Comparison;
use super::decode::Decoded;
use super::load::{placement, read_record, read_values};
use super::record::{self, CallRecord, Contents, ResultRecord, damaged};
use super::{AFTER, BEFORE};
use crate::abi::DLDevice;
use crate::device::{Device, Stream};
use crate::error::{Error, Result};
use crate::function::{Function, Origin, registry};
use crate::module::{self, Binding, Method};
use crate::observe::call::{Call, Callee};
use crate::observe::check::{Checked, Checks};
use crate::observe::elements::HOST;
use crate::observe::find::{self, ValuePath};
use crate::observe::library;
use crate::observe::streams::Streams;
use crate::os;
use crate::signature::{Access, Signature};
use crate::trace::Shown;
use crate::value::{Any, AnyView};
use std::path::Path;

/// What to change from the saved call.
pub(crate) struct Replay<'a> {
    pub(crate) device: Option<DLDevice>,
    pub(crate) library: Option<&'a Path>,
    pub(crate) rtol: Option<f64>,
    pub(crate) atol: Option<f64>,
}

/// The status of a replayed call, and its detail.
type Verdict = (&'static str, String);

impl Replay<'_> {
    /// Runs the code that the record names: replaying a dump is trusting it.
    pub(crate) fn run(&self, call: &Path) -> Result<Verdict> {
        if [self.rtol, self.atol].into_iter().flatten().any(|it| it.is_nan() || it < 0.0) {
            return Err(Error::value("a tolerance is negative, or not a number"));
        }
        let before: CallRecord = read_record(call, BEFORE)?;
        let values = match before.values()? {
            Ok(values) => values,
            Err(why) => return Ok(("skipped", why)),
        };
        let mut args = read_values(call, BEFORE, values, &placement(values, self.device))?;
        if let Some(why) = args.unsaved {
            return Ok(("skipped", why));
        }
        let has_result = call.join(AFTER.record).exists();
        let after = has_result.then(|| read_record(call, AFTER)).transpose()?;
        let mut function = match self.function(&before)? {
            Ok(function) => function,
            Err(verdict) => return Ok(verdict),
        };
        // The program may have declared what the library does not. A new build's own word wins.
        let own = function.signature().map(Signature::to_string);
        let is_settled = own == before.signature || own.is_some() && self.library.is_some();
        if let Some(text) = before.signature.as_ref().filter(|_| !is_settled) {
            function = function.declare(text.as_bytes(), None)?;
        }
        let function = function.taking_any_alignment();
        let device = self.device.or(values.gpu()).unwrap_or(HOST);
        let checked = run_checked(&before, &function, &mut args, device)?;
        self.compare(call, after, function.signature(), args.arguments(), checked)
    }

    /// The function, or why this call cannot be run here.
    fn function(&self, record: &CallRecord) -> Result<Result<Function, Verdict>> {
        let skipped = |why: &str| Ok(Err(("skipped", why.into())));
        let name = &record.function.0;
        match record.origin {
            record::Origin::Method => skipped("it is a method"),
            record::Origin::Kernel => {
                skipped("it is a launch of a kernel, whose code is not saved")
            }
            record::Origin::Module if self.library.is_none() => {
                skipped("it is no library's symbol; --library can name an export of its module")
            }
            record::Origin::Global => {
                let path = self.library_of(record)?.map(|path| path.as_os_str().as_encoded_bytes());
                // Its library may be one that only an interpreter can load.
                let loaded = path.map(|path| module::load_shared(path, Binding::Now)).transpose();
                match (registry::get_watched(name), loaded) {
                    (Some(function), _) => Ok(Ok(function)),
                    (None, Ok(_)) if self.library.is_some() => {
                        Ok(Err(("missing", "no global of that name is registered here".into())))
                    }
                    (None, Ok(_)) => skipped("no global of that name is registered here"),
                    (None, Err(error)) => {
                        let why = Shown(error.message());
                        skipped(&format!("the global's library does not load here: {why}"))
                    }
                }
            }
            record::Origin::Library | record::Origin::Module => {
                let in_no_file = || Error::runtime("its code was in no file; name a library");
                let path = self.library_of(record)?.ok_or_else(in_no_file)?;
                // A bare name is a file in this folder, and not one for the loader to search for.
                let file = Path::new(".").join(path);
                // Bound lazily, as upstream does, since it may import what it never calls.
                let library = module::load_symbols(
                    file.as_os_str().as_encoded_bytes(),
                    Binding::OnFirstCall,
                )?;
                let found = library.search(Method::GetFunction, &*Any::str(name)?, true)?;
                let missing = || ("missing", format!("{} has no such function", Shown::path(path)));
                Ok(found.cast::<Option<Function>>()?.ok_or_else(missing))
            }
        }
    }

    /// The build that the user named, or else the saved one, which must not have changed.
    fn library_of<'a>(&'a self, record: &'a CallRecord) -> Result<Option<&'a Path>> {
        let (None, Some(saved)) = (self.library, &record.library) else { return Ok(self.library) };
        let path = os::path(&saved.path.0);
        let problem = match (saved.crc32, library::checksum(path)) {
            (None, _) => "had been deleted or replaced before the call was saved".into(),
            (Some(then), Ok(now)) if then == now => return Ok(Some(path)),
            (_, Ok(_)) => "has changed since the call was saved".into(),
            (_, Err(why)) => format!("cannot be read ({why})"),
        };
        let path = Shown::path(path);
        Err(Error::runtime(format!(
            "the library {path} {problem}; name the build to use with --library"
        )))
    }

    fn compare(
        &self,
        call: &Path,
        after: Option<ResultRecord>,
        signature: Option<&Signature>,
        args: &[Any],
        checked: Checked,
    ) -> Result<Verdict> {
        let text = |error: &Error| format!("{}: {}", Shown(error.kind()), Shown(error.message()));
        if let Some(violation) = &checked.violation {
            return Ok(("failed", text(violation)));
        }
        let outcome = checked.into_result();
        let contents = after.as_ref().map(|after| &after.contents);
        if let Some(Contents::Raised { error: saved }) = contents {
            let kind = Shown(&saved.kind.0);
            return Ok(match &outcome {
                Err(error) if saved.kind.0 == error.kind() => {
                    ("same", format!("it raised {}", text(error)))
                }
                Err(error) => {
                    ("differs", format!("the saved call raised {kind}; it raised {}", text(error)))
                }
                Ok(_) => ("differs", format!("the saved call raised {kind}; it returned")),
            });
        }
        let result = match outcome {
            Ok(result) => result,
            Err(error) => return Ok(("failed", format!("it raised {}", text(&error)))),
        };
        if let Some(failure) = after.as_ref().and_then(|after| after.failed_check.as_ref()) {
            let message = Shown(&failure.message.0);
            return Ok((
                "ran",
                format!("it passes the check that the saved call failed: {message}"),
            ));
        }
        let saved = match contents {
            Some(Contents::Saved(values)) => read_values(call, AFTER, values, &|_| HOST)?,
            Some(Contents::Unsaved { unsaved }) => {
                return Ok(("ran", format!("its results were not saved: {}", Shown(&unsaved.0))));
            }
            _ => {
                let detail = "it returned; the saved call never did, or its result was lost";
                return Ok(("ran", detail.into()));
            }
        };
        if saved.arguments().len() != args.len() {
            return Err(damaged("its two records differ in their number of arguments"));
        }
        let is_scratch = |at| signature.is_some_and(|it| it.access(at) == Access::Scratch);
        let pairs =
            saved.arguments().iter().zip(args).enumerate().filter(|(at, _)| !is_scratch(*at));
        let pairs =
            pairs.map(|(at, (saved, now))| (saved, now, ValuePath::argument(at, signature)));
        let mut comparison = Comparison::new(self.rtol, self.atol);
        for (saved, now, place) in pairs.chain([(&saved.result, &result, ValuePath::Result)]) {
            if let Some(difference) = comparison.difference(saved, now, place)? {
                return Ok(("differs", difference));
            }
        }
        let caveat = saved.unsaved.map(|what| format!("as far as is known; {what}"));
        Ok(("same", caveat.unwrap_or_default()))
    }
}

fn run_checked(
    record: &CallRecord,
    function: &Function,
    args: &mut Decoded,
    device: DLDevice,
) -> Result<Checked> {
    let checks = Checks { bounds: true, ..record.checks.unwrap_or_default() };
    let is_global = matches!(record.origin, record::Origin::Global);
    let origin = if is_global { Origin::Global } else { Origin::Export };
    let callee = Callee::Function { origin, code: 0 };
    let check = |args: &[AnyView<'_>]| {
        let call = Call { name: &record.function.0, callee, signature: function.signature(), args };
        let tensors = find::in_arguments(args, call.signature)?;
        let streams = Streams::of(&call, &tensors);
        Ok(checks.run(&call, &tensors, &streams, |args: &[AnyView<'_>]| function.call(args)))
    };
    // The stream is not shown the arguments, since it would fill in missing strides.
    let call = |(args, checked): &mut (&mut Decoded, Checked), _: &[AnyView<'_>]| {
        *checked = args.pass(check)?;
        Ok(Any::NONE)
    };
    let stream = Stream::create(Device::get(device)?)?;
    let mut state = (args, Checked::from(Ok(Any::NONE)));
    let submitted = Function::lend(&mut state, call, |lent| stream.call(lent, &[]));
    // After a fault, the stream may refuse to finish the submission too.
    if state.1.device_error.is_none() {
        submitted?;
    }
    Ok(state.1)
}
