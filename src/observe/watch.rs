//! Where calls enter the tools: a named function's call, and a kernel's launch.

use super::call::{Call, Callee};
use super::session::{CURRENT, Session};
use crate::abi::{TVMFFIAny, device_type};
use crate::device::Stream;
use crate::error::{Error, ErrorRef, Result, guard, raised};
use crate::function::{Function, Named, Origin, arguments, watcher};
use crate::os;
use crate::value::{Any, AnyView};
use std::ffi::c_int;

// SAFETY: `call` runs the function once, on any thread, and passes its status and result on.
pub(super) static WATCHER: watcher::Watcher = unsafe { watcher::Watcher::new(wants, call) };

fn wants(name: &[u8], origin: Origin) -> bool {
    CURRENT.load().as_ref().is_some_and(|session| session.wants(name, origin))
}

/// Stands in for each call of a named function while any tool is on.
///
/// # Safety
/// The arguments keep to the packed calling convention.
unsafe extern "C" fn call(
    function: &Named,
    raw_args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    if let Some(session) = &*CURRENT.load()
        && session.chooses(function)
        && !result.is_null()
        // SAFETY: by the calling convention, `raw_args` points to `count` values.
        && let Ok(args) = unsafe { arguments(raw_args, count.into()) }
    {
        // SAFETY: `result` is not NULL, so by the convention it is writable and owns nothing.
        let deliver = |value: Any| unsafe { result.write(value.into_raw()) };
        return call_observed(session, function, args, deliver);
    }
    // SAFETY: the arguments are passed on as they came.
    unsafe { function.call(raw_args, count, result) }
}

/// How a function failed. Its caller gets this very status and error, whatever they are.
struct Failure {
    status: c_int,
    error: Option<ErrorRef>,
}

#[inline(always)]
fn call_observed(
    session: &Session,
    function: &Named,
    args: &[AnyView<'_>],
    deliver: impl FnOnce(Any),
) -> c_int {
    let mut failure = None;
    let run = |args: &[AnyView<'_>]| match call_unobserved(function, args) {
        Ok(value) => Ok(value),
        Err(failed) => Err(failure.insert(failed).to_error()),
    };
    let call = Call {
        name: &function.name,
        callee: Callee::Function(function),
        signature: function.signature(),
        args,
    };
    // Kept, and not raised, since the function's own failure takes precedence.
    let mut observed_error = None;
    let guard_status = guard(|| {
        match call.observe(session, run) {
            Ok(value) => deliver(value),
            Err(error) => observed_error = Some(error),
        }
        Ok(())
    });
    match (failure, observed_error) {
        (Some(failure), _) => failure.raise(),
        (None, Some(error)) => error.raise(),
        (None, None) => guard_status,
    }
}

#[inline(always)]
fn call_unobserved(function: &Named, args: &[AnyView<'_>]) -> Result<Any, Failure> {
    let mut value = Any::NONE.into_raw();
    // SAFETY: a view has the layout of a `TVMFFIAny`, and `value` is writable.
    let call = || unsafe { function.call(args.as_ptr().cast(), args.len() as i32, &mut value) };
    // Cancellation could not unwind through these frames.
    match os::uncancellable(call) {
        // SAFETY: success leaves an owned value.
        0 => Ok(unsafe { Any::from_owned(value) }),
        -1 => Err(Failure { status: -1, error: raised::take() }),
        status => Err(Failure { status, error: None }),
    }
}

impl Failure {
    /// The error that the tools record.
    #[cold]
    fn to_error(&self) -> Error {
        match &self.error {
            Some(error) => error.clone().into(),
            None => Error::runtime(format!("status {}, with no error of its own", self.status)),
        }
    }

    #[cold]
    fn raise(self) -> c_int {
        if let Some(error) = self.error {
            raised::set(error);
        }
        self.status
    }
}

/// Has `launch` queue the kernel `name` on `stream`, seen by the tools as a call of that name.
#[inline]
pub(crate) fn launch(
    name: &[u8],
    stream: &Stream,
    args: &[AnyView<'_>],
    launch: impl Fn(&[AnyView<'_>]) -> Result<()>,
) -> Result<()> {
    match watcher::current() {
        None => launch(args),
        Some(_) => launch_watched(name, stream, args, &launch),
    }
}

#[cold]
fn launch_watched(
    name: &[u8],
    stream: &Stream,
    args: &[AnyView<'_>],
    launch: &dyn Fn(&[AnyView<'_>]) -> Result<()>,
) -> Result<()> {
    let Some(session) = CURRENT.load_full() else { return launch(args) };
    // The CPU has no kernels, and its capture would keep the lent function.
    let is_gpu = stream.device_id().device_type != device_type::CPU;
    if !is_gpu || !session.chooses_name(name, Origin::Export) {
        return launch(args);
    }
    let run = |args: &[AnyView<'_>]| {
        launch(args)?;
        Ok(Any::NONE)
    };
    let observed = |(): &mut (), args: &[AnyView<'_>]| {
        Call { name, callee: Callee::Kernel, signature: None, args }.observe(&session, run)
    };
    // As a call on the stream, the launch has its tensors ordered before the checks read them.
    // SAFETY: the stream is a GPU's, so it saves no arguments.
    Function::lend(&mut (), observed, |function| unsafe { stream.call(function, args) })?;
    Ok(())
}
