//! Runs a chosen call through the log, the trace, the checks and the dump, whichever are on.
#![forbid(unsafe_code)]

use super::check::Outcome;
use super::describe::DescribedArgument;
use super::device_time;
use super::find::{self, CallTensor};
use super::session::{Session, Summaries};
use super::streams::Streams;
use crate::abi::DLDevice;
use crate::device::Probe;
use crate::error::{Error, Result};
use crate::function::{Named, Origin};
use crate::signature::Signature;
use crate::tensor::HOST;
use crate::trace::{self, Category, Label, Shapes, Shown, Stopwatch, warn_once};
use crate::value::{Any, AnyView};
use bstr::ByteSlice;
use std::fmt::{self, Display};

/// A call that is about to be made, or is being made.
pub(super) struct Call<'a> {
    pub(super) name: &'a [u8],
    pub(super) callee: Callee<'a>,
    pub(super) signature: Option<&'a Signature>,
    pub(super) args: &'a [AnyView<'a>],
}

#[derive(Clone, Copy)]
pub(super) enum Callee<'a> {
    Function(&'a Named),
    /// A launch of a GPU kernel.
    Kernel,
    /// The function of a saved call, which had this origin.
    Replayed(Origin),
}

/// Makes the call, with its own arguments or with copies of them.
pub(super) trait Run: FnOnce(&[AnyView<'_>]) -> Result<Any> {}
impl<F: FnOnce(&[AnyView<'_>]) -> Result<Any>> Run for F {}

impl Call<'_> {
    /// Makes the call with `run`, inside each tool that the session has on.
    #[inline]
    pub(super) fn observe(&self, session: &Session, run: impl Run) -> Result<Any> {
        let log_entry = session.log.as_deref().map(|log| log.begin(self));
        let mut nanoseconds = 0;
        let run_timed =
            |args: &[AnyView<'_>]| self.time(&session.summaries, &mut nanoseconds, || run(args));
        let reads_tensors = session.checks.any() || session.dump.is_some();
        let result = if reads_tensors && !self.is_callback() {
            self.check_and_dump(session, run_timed)
        } else {
            run_timed(self.args)
        };
        if let Some(entry) = log_entry {
            entry.end(&result, nanoseconds);
        }
        result
    }

    /// Times the call on the host, and on its GPU if a trace or a summary wants that.
    #[inline]
    fn time(
        &self,
        summaries: &Summaries,
        nanoseconds: &mut u64,
        run: impl FnOnce() -> Result<Any>,
    ) -> Result<Any> {
        let run_timed = || self.time_on_host(summaries, nanoseconds, run);
        if (trace::is_on() || !summaries.is_empty())
            && !self.is_callback()
            && let Some(gpu) = self.gpu()
        {
            return device_time::measure(gpu, self.name, summaries, run_timed);
        }
        run_timed()
    }

    #[inline(always)]
    fn time_on_host(
        &self,
        summaries: &Summaries,
        nanoseconds: &mut u64,
        run: impl FnOnce() -> Result<Any>,
    ) -> Result<Any> {
        let mut tensors = Shapes::default();
        if trace::is_on() {
            tensors.add_arguments(self.args);
        }
        let is_nested = trace::depth() > 0;

        let stopwatch = Stopwatch::start(self.name);
        let result = trace::nested(run);

        let error = result.as_ref().err().map(summarize);
        let category = if self.is_callback() { Category::Callback } else { Category::Call };
        *nanoseconds = stopwatch.stop(&Label {
            category,
            name: self.name,
            tensors: Some(&tensors),
            note: error.as_deref(),
            is_nested,
        });
        summaries.add(category, self.name, *nanoseconds, is_nested);
        result
    }

    /// Only a check may fail a call. What spoils a dump is noted in that dump.
    #[inline(never)]
    fn check_and_dump(&self, session: &Session, run: impl Run) -> Result<Any> {
        let is_checked = session.checks.any();
        let tensors = match find::in_arguments(self.args, self.signature) {
            Ok(tensors) => tensors,
            Err(error) if is_checked => return Err(error),
            Err(_) => Vec::new(),
        };
        Streams::with(&tensors, |streams| {
            let why_unreadable = self.wait_for_tensors(streams, is_checked)?;
            let saved = match &session.dump {
                Some(dump) => dump.save(self, session.checks, why_unreadable),
                None => None,
            };
            let outcome = match why_unreadable {
                Some(_) => Outcome::from(run(self.args)),
                None => session.checks.run(self, &tensors, streams, run),
            };
            if let Some(saved) = saved {
                saved.finish(&outcome);
            }
            if is_checked { outcome.into_result() } else { outcome.result }
        })
    }

    /// Waits for the work that was queued before the call. Gives the reason if the tensors cannot
    /// be read all the same.
    fn wait_for_tensors(
        &self,
        streams: &Streams<'_>,
        is_checked: bool,
    ) -> Result<Option<&'static str>> {
        if streams.is_capturing() {
            let notice =
                "calls that a GPU graph captures are not checked, and their data is not dumped";
            warn_once(notice, notice);
            return Ok(Some("it was captured into a GPU graph"));
        }
        match streams.synchronize() {
            Ok(()) => Ok(None),
            Err(error) if is_checked => {
                Err(error.within(format_args!("the device had failed before `{}`", self.name())))
            }
            Err(_) => Ok(Some("the device had failed before it")),
        }
    }

    /// `None` for a kernel's launch.
    #[inline]
    pub(super) fn origin(&self) -> Option<Origin> {
        match self.callee {
            Callee::Function(function) => Some(function.origin),
            Callee::Replayed(origin) => Some(origin),
            Callee::Kernel => None,
        }
    }

    #[inline]
    fn is_callback(&self) -> bool {
        self.origin() == Some(Origin::Callback)
    }

    /// The GPU of the first argument that is on one, or else that of the stream being called on.
    #[inline]
    fn gpu(&self) -> Option<DLDevice> {
        let of_argument = self.args.iter().find_map(|arg| Probe::gpu_of(arg.as_dltensor()?.device));
        of_argument.or_else(Probe::calling)
    }

    pub(super) fn device(&self) -> DLDevice {
        self.gpu().unwrap_or(HOST)
    }

    pub(super) fn name(&self) -> Shown<'_> {
        Shown(self.name)
    }

    /// Leaves a tensor that could not be read out of the checks, and tells the user once.
    pub(super) fn or_warn<T>(&self, tensor: &CallTensor<'_>, read: Result<T>) -> Option<T> {
        if let Err(error) = &read {
            let name = self.name();
            let why = Shown(error.message());
            let notice = format_args!("{} of `{name}` is not checked: {why}", tensor.path);
            warn_once(format_args!("unreadable {name}"), notice);
        }
        read.ok()
    }
}

/// An error's kind and the start of its message.
#[cold]
fn summarize(error: &Error) -> String {
    const MOST_BYTES: usize = 2048;
    let start = |text: &[u8]| text[..text.len().min(MOST_BYTES)].to_str_lossy().into_owned();
    format!("{}: {}", start(error.kind()), start(error.message()))
}

/// `name(arguments)`
impl Display for Call<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_ARGUMENTS: usize = 256;
        write!(out, "{}(", self.name())?;
        for (at, &arg) in self.args.iter().take(MOST_ARGUMENTS).enumerate() {
            let separator = if at == 0 { "" } else { ", " };
            write!(out, "{separator}{}", DescribedArgument(arg))?;
        }
        out.write_str(if self.args.len() > MOST_ARGUMENTS { ", ...)" } else { ")" })
    }
}
