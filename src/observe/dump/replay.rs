//! Runs a saved call again, under the bounds check and the checks that it had.

use super::callee::{self, Lookup};
use super::compare::Comparison;
use super::decode::Decoded;
use super::load::{placement, read_record, read_values};
use super::record::{CallRecord, CalleeKind};
use super::verdict::{ReplayedCall, Status, Verdict};
use super::{AFTER, BEFORE};
use crate::abi::DLDevice;
use crate::device::{Device, Stream};
use crate::error::{Error, Result};
use crate::function::{Function, Origin};
use crate::observe::call::{Call, Callee};
use crate::observe::check::Outcome;
use crate::observe::find;
use crate::observe::streams::Streams;
use crate::tensor::HOST;
use crate::value::{Any, AnyView};
use std::path::Path;

/// What to change from the saved call.
pub(crate) struct Replay<'a> {
    pub(crate) device: Option<DLDevice>,
    pub(crate) library: Option<&'a Path>,
    pub(crate) rtol: Option<f64>,
    pub(crate) atol: Option<f64>,
}

impl Replay<'_> {
    /// Replays the call in `folder`. This runs the code that its record names, and so trusts it.
    pub(crate) fn run(&self, folder: &Path) -> Result<Verdict> {
        if [self.rtol, self.atol].into_iter().flatten().any(|it| it.is_nan() || it < 0.0) {
            return Err(Error::value("a tolerance is negative, or not a number"));
        }
        let record: CallRecord = read_record(folder, BEFORE)?;
        let values = match record.values()? {
            Ok(values) => values,
            Err(why) => return Ok(Status::Skipped.because(why)),
        };
        let decoded = read_values(folder, BEFORE, values, &placement(values, self.device))?;
        if let Some(why) = decoded.unsaved {
            return Ok(Status::Skipped.because(why));
        }
        let has_results = folder.join(AFTER.record).exists();
        let saved_results = if has_results { Some(read_record(folder, AFTER)?) } else { None };
        let function = match callee::find(&record, self.library)? {
            Lookup::Found(function) => function,
            Lookup::Unavailable(verdict) => return Ok(verdict),
        };

        let device = self.device.or(values.gpu()).unwrap_or(HOST);
        let outcome = run_on_new_stream(device, &record, &function, &decoded)?;
        let signature = function.signature();
        let call = ReplayedCall { folder, signature, arguments: &decoded.arguments, outcome };
        call.check_against(saved_results, Comparison::new(self.rtol, self.atol))
    }
}

fn run_on_new_stream(
    device: DLDevice,
    record: &CallRecord,
    function: &Function,
    decoded: &Decoded,
) -> Result<Outcome> {
    let stream = Stream::create(Device::get(device)?)?;
    // The stream is not shown the arguments, since it would fill in missing strides.
    let run = |outcome: &mut Outcome, _: &[AnyView<'_>]| {
        *outcome = decoded.lend_arguments(|args| run_checked(record, function, args))?;
        Ok(Any::NONE)
    };
    let mut outcome = Outcome::from(Ok(Any::NONE));
    // SAFETY: a new stream is in no capture.
    let submitted = Function::lend(&mut outcome, run, |run| unsafe { stream.call(run, &[]) });
    // After a fault, the stream may refuse to finish the submission too.
    if outcome.device_error.is_none() {
        submitted?;
    }
    Ok(outcome)
}

fn run_checked(record: &CallRecord, function: &Function, args: &[AnyView<'_>]) -> Result<Outcome> {
    let checks = record.checks.unwrap_or_default().with(b"bounds").map_err(Error::internal)?;
    let origin = match record.origin {
        CalleeKind::Global => Origin::Global,
        _ => Origin::Export,
    };
    let call = Call {
        name: &record.function.0,
        callee: Callee::Replayed(origin),
        signature: function.signature(),
        args,
    };
    let tensors = find::in_arguments(args, call.signature)?;
    let run = |args: &[AnyView<'_>]| function.call(args);
    Ok(Streams::with(&tensors, |streams| checks.run(&call, &tensors, streams, run)))
}
