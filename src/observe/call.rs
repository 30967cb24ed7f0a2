//! Wraps a chosen call in the log, the trace, the checks and the dump, whichever are on.

use super::check::Before;
use super::describe::{Described, DeviceName, write_shapes};
use super::device_time::Timer;
use super::elements::{HOST, view_of};
use super::find::{self, Found, Place};
use super::session::{CURRENT, Session};
use crate::abi::{DLDevice, TVMFFIAny, device_type};
use crate::device::Probe;
use crate::error::{Error, Result, guard, raised};
use crate::function::{Named, Origin, arguments};
use crate::sync::{NameTable, NoCancel};
use crate::trace::{self, Shown, Span, say};
use crate::value::{Any, AnyView, Value};
use std::cell::Cell;
use std::ffi::c_int;
use std::fmt::{self, Display};

pub(super) struct Call<'a> {
    pub(super) function: &'a Named,
    pub(super) args: &'a [AnyView<'a>],
}

pub(super) type Outcome<'a> = Result<&'a Value>;

/// # Safety
/// The arguments keep to the packed calling convention.
pub(super) unsafe extern "C" fn watch(
    function: &Named,
    raw_args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    // Cancellation could not unwind through these frames.
    let no_cancel = NoCancel::new();
    let session = CURRENT.load();
    let chosen =
        session.as_deref().filter(|session| session.chooses(function) && !result.is_null());
    // SAFETY: by the caller's promise.
    let (Some(session), Ok(args)) = (chosen, unsafe { arguments(raw_args, count.into()) }) else {
        drop((session, no_cancel));
        // SAFETY: likewise.
        return unsafe { function.call(raw_args, count, result) };
    };
    // The function's own status and error reach its caller as they are, whatever they are.
    let (mut status, mut own_error) = (None, None);
    let run = || {
        let depth = trace::depth();
        depth.set(depth.get() + 1);
        // SAFETY: by the caller's promise.
        let status = *status.insert(unsafe { function.call(raw_args, count, result) });
        depth.set(depth.get() - 1);
        if status == 0 {
            // SAFETY: success leaves a valid value.
            return Ok(unsafe { Value::from_raw(&*result) });
        }
        own_error = (status == -1).then(raised::take).flatten();
        let silent = || Error::runtime(format!("status {status}, with no error of its own"));
        Err(own_error.clone().map_or_else(silent, Error::from))
    };
    let mut refusal = None;
    let call = Call { function, args };
    let panicked = guard(|| {
        refusal = call.observe(session, run).err();
        Ok(())
    });
    match status {
        Some(0) if refusal.is_none() && panicked == 0 => return 0,
        // SAFETY: the result is owned, and the caller of a failed call will not release it.
        Some(0) => drop(unsafe { Any::from_owned(result.replace(Any::NONE.into_raw())) }),
        Some(failure) => {
            if let Some(error) = own_error {
                raised::set(error);
            }
            return failure;
        }
        None => {}
    }
    refusal.map_or(-1, Error::raise)
}

impl Call<'_> {
    fn observe<'r>(&self, session: &Session, run: impl FnOnce() -> Outcome<'r>) -> Result<()> {
        let logged = session.log.as_deref().map(|log| (log, log.before(self)));
        let took = Cell::new(0);
        let run = || {
            let start = logged.map(|_| trace::now());
            let outcome = self.trace(run);
            took.set(start.map_or(0, |start| trace::now() - start));
            outcome
        };
        let looks_inside = session.checks.any() || session.dump.is_some();
        let outcome = match self.function.origin {
            Origin::Callback => run(),
            _ if looks_inside => self.inspect(session, run),
            _ => run(),
        };
        if let Some((log, number)) = logged {
            log.after(number, self, &outcome, took.get());
        }
        outcome.map(drop)
    }

    fn trace<'r>(&self, run: impl FnOnce() -> Outcome<'r>) -> Outcome<'r> {
        if !trace::is_on() {
            return run();
        }
        let (name, is_callback) = (&self.function.name, self.function.origin == Origin::Callback);
        let gpu =
            Some(self.device()).filter(|it| it.device_type != device_type::CPU && !is_callback);
        let timer = gpu.and_then(|device| Timer::start(device, self.probe(device).ok()?));
        let category = if is_callback { "callback" } else { "call" };
        let span = Span::of_call(category, name, |out| write_shapes(out, self.args));
        let outcome = run();
        match &outcome {
            Ok(_) => drop(span),
            Err(error) => span.fail(
                &[error.kind(), b": ", error.message()]
                    .map(|it| &it[..it.len().min(2048)])
                    .concat(),
            ),
        }
        if let Some(timer) = timer {
            timer.stop(name);
        }
        outcome
    }

    /// Runs the call between the checks and the two halves of its dump.
    fn inspect<'r>(&self, session: &Session, run: impl FnOnce() -> Outcome<'r>) -> Outcome<'r> {
        // Only a check may fail a call. What spoils a dump is noted in that dump.
        let is_strict = session.checks.any();
        let tensors = find::tensors(self.args, Place::Argument);
        let tensors = if is_strict { tensors? } else { tensors.unwrap_or_default() };
        let gpus = self.gpus(&tensors);
        let is_capturing = || gpus.iter().any(Probe::is_capturing);
        let wait = |when: &str| {
            let waited = gpus.iter().try_for_each(Probe::synchronize);
            waited.map_err(|error| error.within(format_args!("{when} `{}`", self.name())))
        };
        let dump = |why_not| session.dump.as_ref()?.save(self, session.dump_limit, why_not);
        if is_capturing() {
            say_once(
                "calls that a GPU graph captures are not checked, and their data is not dumped",
            );
            dump(Some("it was captured into a GPU graph"));
            return run();
        }
        if is_strict {
            wait("the device had failed before")?;
        } else if gpus.iter().any(|gpu| gpu.synchronize().is_err()) {
            dump(Some("the device had failed before it"));
            return run();
        }
        let saved = dump(None);
        let before = Before::new(session.checks, self, &tensors)?;
        let mut outcome = run();
        if is_capturing() {
            return outcome;
        }
        let waited = wait("the device failed during");
        if let Some(saved) = saved {
            saved.finish(outcome.as_ref().and_then(|result| waited.as_ref().map(|()| *result)));
        }
        if is_strict {
            outcome = outcome
                .and_then(|result| waited.and_then(|()| before.judge(result)).map(|()| result));
        }
        outcome
    }

    /// The device whose stream the call uses, as far as its arguments and the thread tell.
    pub(super) fn device(&self) -> DLDevice {
        let gpu = self.args.iter().find_map(|arg| Probe::gpu_of(arg.as_dltensor()?.device));
        gpu.or_else(Probe::calling).unwrap_or(HOST)
    }

    fn probe(&self, device: DLDevice) -> Result<Probe<'_>> {
        // SAFETY: the probe borrows `self`, which lasts only for the call.
        unsafe { Probe::new(device) }
    }

    /// The streams that may be working on the call's tensors.
    fn gpus(&self, tensors: &[Found]) -> Vec<Probe<'_>> {
        let theirs = tensors
            .iter()
            .filter_map(|it| Probe::gpu_of(view_of(&it.tensor).as_dltensor()?.device));
        let mut devices = Vec::new();
        for device in theirs.chain(Probe::calling()) {
            if !devices.contains(&device) {
                devices.push(device);
            }
        }
        let probe = |device| {
            let say = |error: &Error| {
                let (device, why) = (DeviceName(device), Shown(error.message()));
                say_once(&format!("calls on {device} are not checked or dumped in full: {why}"));
            };
            self.probe(device).inspect_err(say).ok()
        };
        devices.into_iter().filter_map(probe).collect()
    }

    pub(super) fn name(&self) -> Shown<'_> {
        Shown(&self.function.name)
    }

    /// A tensor that cannot be read is left out of the checks, and the user is told once.
    pub(super) fn or_say<T>(&self, found: &Found, attempt: Result<T>) -> Option<T> {
        let say = |error: &Error| {
            let (name, why) = (self.name(), Shown(error.message()));
            if is_first(&self.function.name) {
                say(format_args!("{} of `{name}` is not checked: {why}", found.place));
            }
        };
        attempt.inspect_err(say).ok()
    }
}

/// `name(arguments)`
impl Display for Call<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_ARGUMENTS: usize = 256;
        write!(out, "{}(", self.name())?;
        for (at, arg) in self.args.iter().take(MOST_ARGUMENTS).enumerate() {
            write!(out, "{}{}", if at == 0 { "" } else { ", " }, Described(arg))?;
        }
        out.write_str(if self.args.len() > MOST_ARGUMENTS { ", ...)" } else { ")" })
    }
}

/// True the first time that it is given `subject`, so that a notice is printed once.
fn is_first(subject: &[u8]) -> bool {
    static SAID: NameTable<()> = NameTable::new();
    let mut is_first = false;
    SAID.get_or_insert(subject, || is_first = true);
    is_first
}

fn say_once(notice: &str) {
    if is_first(notice.as_bytes()) {
        say(notice);
    }
}
