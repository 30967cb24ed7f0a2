//! Where calls enter the tools: a named function's call, and a kernel's launch.

use super::call::{Call, Callee};
use super::session::CURRENT;
use crate::abi::{TVMFFIAny, device_type};
use crate::device::Stream;
use crate::error::{Error, Result, guard, raised};
use crate::function::{Function, Named, Origin, arguments, watcher};
use crate::os;
use crate::value::{Any, AnyView};
use std::ffi::c_int;

/// # Safety
/// The arguments keep to the packed calling convention.
pub(super) unsafe extern "C" fn call(
    function: &Named,
    raw_args: *const TVMFFIAny,
    count: i32,
    result: *mut TVMFFIAny,
) -> c_int {
    let session = CURRENT.load();
    let chosen = session.as_deref().filter(|it| it.chooses(function) && !result.is_null());
    // SAFETY: `raw_args` points to `count` values, as the convention requires.
    let (Some(session), Ok(args)) = (chosen, unsafe { arguments(raw_args, count.into()) }) else {
        drop(session);
        // SAFETY: the arguments are passed on as they came.
        return unsafe { function.call(raw_args, count, result) };
    };
    // The function's own status and error reach its caller as they are, whatever they are.
    let mut failure = None;
    let run = |args: &[AnyView<'_>]| {
        let mut value = Any::NONE.into_raw();
        // SAFETY: a view has the layout of a `TVMFFIAny`, and `value` is writable.
        let call = || unsafe { function.call(args.as_ptr().cast(), args.len() as i32, &mut value) };
        // Cancellation could not unwind through these frames.
        let status = os::uncancellable(call);
        if status == 0 {
            // SAFETY: success leaves an owned value.
            return Ok(unsafe { Any::from_owned(value) });
        }
        let error = if status == -1 { raised::take() } else { None };
        failure = Some((status, error.clone()));
        let silent = || Error::runtime(format!("status {status}, with no error of its own"));
        Err(error.map_or_else(silent, Error::from))
    };
    let callee = Callee::Function { origin: function.origin, code: function.code };
    let call = Call { name: &function.name, callee, signature: function.signature(), args };
    let mut refusal = None;
    let guard_status = guard(|| {
        match call.observe(session, run) {
            // SAFETY: `result` is writable, and holds nothing.
            Ok(value) => unsafe { result.write(value.into_raw()) },
            Err(error) => refusal = Some(error),
        }
        Ok(())
    });
    match (failure, refusal) {
        (Some((status, error)), _) => {
            if let Some(error) = error {
                raised::set(error);
            }
            status
        }
        (None, Some(refusal)) => refusal.raise(),
        (None, None) => guard_status,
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
    // The CPU has no kernels, and its capture would keep the lent function.
    let is_gpu = stream.device_id().device_type != device_type::CPU;
    let chosen = CURRENT.load_full().filter(|it| is_gpu && it.chooses_name(name, Origin::Export));
    let Some(session) = chosen else { return launch(args) };
    let observed = |(): &mut (), args: &[AnyView<'_>]| {
        let call = Call { name, callee: Callee::Kernel, signature: None, args };
        call.observe(&session, |args| launch(args).map(|()| Any::NONE))
    };
    // As a call on the stream, it has its tensors ordered before the checks read them.
    Function::lend(&mut (), observed, |function| stream.call(function, args)).map(drop)
}
