//! Runs a chosen call through the log, the trace, the checks and the dump, whichever are on.
#![forbid(unsafe_code)]

use super::describe::Argument;
use super::device_time::Timer;
use super::elements::HOST;
use super::find::{self, Found};
use super::session::Session;
use super::streams::Streams;
use crate::abi::DLDevice;
use crate::device::Probe;
use crate::error::{Error, Result};
use crate::function::Origin;
use crate::signature::Signature;
use crate::trace::{self, Category, Label, Shapes, Shown, Stopwatch, warn_once};
use crate::value::{Any, AnyView};
use bstr::ByteSlice;
use std::fmt::{self, Display};

pub(super) struct Call<'a> {
    pub(super) name: &'a [u8],
    pub(super) callee: Callee,
    pub(super) signature: Option<&'a Signature>,
    pub(super) args: &'a [AnyView<'a>],
}

#[derive(Clone, Copy)]
pub(super) enum Callee {
    /// `code` is an address in it, which tells its library.
    Function { origin: Origin, code: usize },
    /// A launch of a GPU kernel.
    Kernel,
}

/// Makes the call, with its own arguments or with copies of them.
pub(super) trait Run: FnOnce(&[AnyView<'_>]) -> Result<Any> {}
impl<F: FnOnce(&[AnyView<'_>]) -> Result<Any>> Run for F {}

impl Call<'_> {
    #[inline]
    pub(super) fn observe(&self, session: &Session, run: impl Run) -> Result<Any> {
        let logged = session.log.as_deref().map(|log| (log, log.before(self)));
        let mut nanoseconds = 0;
        let timed = |args: &[AnyView<'_>]| self.time(session, &mut nanoseconds, || run(args));
        let looks_inside = session.checks.any() || session.dump.is_some();
        let outcome = if looks_inside && !self.is_callback() {
            self.inspect(session, timed)
        } else {
            timed(self.args)
        };
        if let Some((log, number)) = logged {
            log.after(number, self, &outcome, nanoseconds);
        }
        outcome
    }

    /// Times the call for the log, the trace and the summaries.
    #[inline]
    fn time(
        &self,
        session: &Session,
        nanoseconds: &mut u64,
        run: impl FnOnce() -> Result<Any>,
    ) -> Result<Any> {
        let is_traced = trace::is_on();
        let is_timed = is_traced || !session.summaries.is_empty();
        let gpu = if is_timed && !self.is_callback() { self.gpu() } else { None };
        let timer = gpu.and_then(|device| Timer::start(device, self.probe(device).ok()?));
        let mut tensors = Shapes::default();
        if is_traced {
            tensors.add_arguments(self.args);
        }
        let depth = trace::depth();
        let is_nested = depth.get() > 0;

        let stopwatch = Stopwatch::start(self.name);
        depth.set(depth.get() + 1);
        let outcome = run();
        depth.set(depth.get() - 1);
        let error = outcome.as_ref().err().map(summarize);
        let category = if self.is_callback() { Category::Callback } else { Category::Call };
        *nanoseconds = stopwatch.stop(&Label {
            category,
            name: self.name,
            tensors: Some(&tensors),
            note: error.as_deref(),
            is_nested,
        });

        session.summaries.add(category, self.name, *nanoseconds, is_nested);
        if let Some(timer) = timer {
            timer.stop(self.name, &session.summaries);
        }
        outcome
    }

    /// Runs the call between the checks and the two halves of its dump.
    #[inline(never)]
    fn inspect(&self, session: &Session, run: impl Run) -> Result<Any> {
        // Only a check may fail a call. What spoils a dump is noted in that dump.
        let is_strict = session.checks.any();
        let tensors = find::in_arguments(self.args, self.signature);
        let tensors = if is_strict { tensors? } else { tensors.unwrap_or_default() };
        let streams = Streams::of(self, &tensors);
        let obstacle = if streams.is_capturing() {
            let notice =
                "calls that a GPU graph captures are not checked, and their data is not dumped";
            warn_once(notice, notice);
            Some("it was captured into a GPU graph")
        } else if let Err(error) = streams.synchronize() {
            if is_strict {
                return Err(
                    error.within(format_args!("the device had failed before `{}`", self.name()))
                );
            }
            Some("the device had failed before it")
        } else {
            None
        };
        let saved =
            session.dump.as_ref().and_then(|dump| dump.save(self, session.checks, obstacle));
        let checked = match obstacle {
            Some(_) => run(self.args).into(),
            None => session.checks.run(self, &tensors, &streams, run),
        };
        if let Some(saved) = saved {
            saved.finish(&checked);
        }
        if is_strict { checked.into_result() } else { checked.outcome }
    }

    fn is_callback(&self) -> bool {
        matches!(self.callee, Callee::Function { origin: Origin::Callback, .. })
    }

    /// The GPU whose stream the call uses, as far as its arguments and the thread tell.
    #[inline]
    fn gpu(&self) -> Option<DLDevice> {
        let theirs = self.args.iter().find_map(|arg| Probe::gpu_of(arg.as_dltensor()?.device));
        theirs.or_else(Probe::calling)
    }

    pub(super) fn device(&self) -> DLDevice {
        self.gpu().unwrap_or(HOST)
    }

    pub(super) fn name(&self) -> Shown<'_> {
        Shown(self.name)
    }

    /// A tensor that cannot be read is left out of the checks, and the user is told once.
    pub(super) fn or_warn<T>(&self, found: &Found<'_>, attempt: Result<T>) -> Option<T> {
        if let Err(error) = &attempt {
            let name = self.name();
            let why = Shown(error.message());
            let subject = format_args!("unreadable {name}");
            warn_once(subject, format_args!("{} of `{name}` is not checked: {why}", found.place));
        }
        attempt.ok()
    }
}

/// An error's kind and the start of its message.
#[cold]
fn summarize(error: &Error) -> String {
    let parts = [error.kind(), error.message()].map(|it| it[..it.len().min(2048)].to_str_lossy());
    parts.join(": ")
}

/// `name(arguments)`
impl Display for Call<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_ARGUMENTS: usize = 256;
        write!(out, "{}(", self.name())?;
        for (at, &arg) in self.args.iter().take(MOST_ARGUMENTS).enumerate() {
            write!(out, "{}{}", if at == 0 { "" } else { ", " }, Argument(arg))?;
        }
        out.write_str(if self.args.len() > MOST_ARGUMENTS { ", ...)" } else { ")" })
    }
}
