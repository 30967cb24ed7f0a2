//! The checks, which look at a call's tensors before and after it.

mod bounds;
mod guarded;
mod nan;
mod readonly;
mod substitute;

use super::call::{Call, Run};
use super::find::Found;
use super::streams::Streams;
use crate::error::{Error, Result};
use crate::value::Any;
use bounds::Copies;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Checks {
    pub(super) bounds: bool,
    pub(super) nan: bool,
    pub(super) readonly: bool,
    pub(super) sync: bool,
}

/// How a call went.
pub(super) struct Checked {
    /// What the function itself gave.
    pub(super) outcome: Result<Any>,
    /// Set if a stream failed during it, so that its tensors cannot be read.
    pub(super) device_error: Option<Error>,
    /// Set if it returned, but did what a check forbids.
    pub(super) violation: Option<Error>,
}

impl From<Result<Any>> for Checked {
    fn from(outcome: Result<Any>) -> Self {
        Self { outcome, device_error: None, violation: None }
    }
}

impl Checked {
    pub(super) fn has_failed(&self) -> bool {
        self.outcome.is_err() || self.device_error.is_some() || self.violation.is_some()
    }

    pub(super) fn into_result(self) -> Result<Any> {
        let result = self.outcome?;
        self.device_error.or(self.violation).map_or(Ok(result), Err)
    }
}

impl Checks {
    pub(super) const ALL: Self = Self { bounds: true, nan: true, readonly: true, sync: true };

    pub(super) fn any(self) -> bool {
        self != Self::default()
    }

    /// Runs the call, and waits for it. The streams must be idle.
    pub(super) fn run(
        self,
        call: &Call<'_>,
        tensors: &[Found<'_>],
        streams: &Streams<'_>,
        run: impl Run,
    ) -> Checked {
        let nan = self.nan.then(|| nan::Before::new(call, tensors));
        let readonly = self.readonly.then(|| readonly::Before::new(call, tensors));
        let copies = match self.bounds.then(|| Copies::new(call, tensors)).transpose() {
            Ok(copies) => copies,
            Err(error) => return Err(error).into(),
        };
        let mut checked = Checked::from(match &copies {
            Some(copies) => copies.pass(run),
            None => run(call.args),
        });

        if streams.is_capturing() {
            let name = call.name();
            let lost = || {
                format!("`{name}` began a capture, so its writes to the guarded copies are lost")
            };
            checked.violation = copies.map(|_| Error::runtime(lost()));
            return checked;
        }
        if let Err(error) = streams.synchronize() {
            let error = error.within(format_args!("the device failed during `{}`", call.name()));
            checked.device_error = Some(error);
            return checked;
        }
        // What a call wrote before it failed is copied back too.
        let mut verdict = match copies {
            Some(copies) => copies.finish(checked.outcome.as_mut().ok(), streams),
            None => Ok(()),
        };
        if let Ok(result) = &checked.outcome {
            verdict = verdict.and_then(|()| readonly.map_or(Ok(()), |before| before.check()));
            verdict = verdict.and_then(|()| nan.map_or(Ok(()), |before| before.check(result)));
            checked.violation = verdict.err();
        }
        checked
    }
}
