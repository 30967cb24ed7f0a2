//! The checks, which look at a call's tensors before and after it.
//!
//! To add one, write a file like `readonly.rs` and list it in `CHECKS`.

mod bounds;
mod nan;
mod readonly;

use super::arguments::{self, Argument};
use super::call::{Call, Run};
use super::elements::Elements;
use super::find::CallTensor;
use super::streams::Streams;
use crate::error::{Error, Result};
use crate::trace::Shown;
use crate::value::Any;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Each check's name, for `TENON_CHECK` and for dumps, and how it begins. After a call they finish
/// in this order, and the first violation is reported.
const CHECKS: &[(&str, Begin)] = &[
    ("bounds", bounds::begin),
    ("readonly", readonly::begin),
    ("nan", nan::begin),
    // Every check waits for the device before and after the call, and this one does no more.
    ("sync", |_, _| Ok(Box::new(()))),
];

/// Looks at a call before it runs. An error fails the call, which is then not made.
type Begin = for<'a> fn(&'a Call<'a>, &'a [CallTensor<'a>]) -> Result<Box<dyn Check + 'a>>;

/// What a check remembers from before a call.
trait Check {
    /// The arguments to pass in place of the call's own. Only one check can give any, and `bounds`
    /// does.
    fn arguments(&self) -> Option<&[Argument<'_>]> {
        None
    }

    /// Looks at the call after its work is done, and fails if it did what the check forbids.
    fn finish(self: Box<Self>, result: &mut Any) -> Result<()>;

    /// Runs in place of `finish` if the call raised an error, or has failed another check.
    fn finish_after_failure(self: Box<Self>) {}
}

impl Check for () {
    fn finish(self: Box<Self>, _: &mut Any) -> Result<()> {
        Ok(())
    }
}

/// One of a call's tensors, with its elements.
struct Operand<'a> {
    call_tensor: &'a CallTensor<'a>,
    elements: Elements<'a>,
}

impl<'a> Operand<'a> {
    /// `None`, with a notice for the user, if the tensor's description is unusable.
    fn new(call: &Call<'_>, call_tensor: &'a CallTensor<'a>) -> Option<Self> {
        let elements = call.or_warn(call_tensor, call_tensor.tensor.elements())?;
        Some(Self { call_tensor, elements })
    }

    fn all(call: &Call<'_>, tensors: &'a [CallTensor<'a>]) -> Vec<Self> {
        tensors.iter().filter_map(|tensor| Self::new(call, tensor)).collect()
    }
}

/// The checks that are on. A dump stores each one's name with a bool.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(into = "StoredChecks", from = "StoredChecks")]
pub(super) struct Checks([bool; CHECKS.len()]);

/// The values are of any type, since a reader ignores the members that it does not know.
type StoredChecks = BTreeMap<String, serde_json::Value>;

impl Checks {
    pub(super) const ALL: Self = Self([true; CHECKS.len()]);

    pub(super) fn any(self) -> bool {
        self.0.contains(&true)
    }

    /// These checks, and the one of that name.
    pub(super) fn with(mut self, name: &[u8]) -> Result<Self, String> {
        let names: Vec<_> = CHECKS.iter().map(|&(name, _)| name).collect();
        let Some(at) = names.iter().position(|known| known.as_bytes().eq_ignore_ascii_case(name))
        else {
            return Err(format!("`{:.64}` is not one of {}", Shown(name), names.join(", ")));
        };
        self.0[at] = true;
        Ok(self)
    }

    /// Makes the call with `run`, waits for it, and checks it. The streams must be idle.
    pub(super) fn run(
        self,
        call: &Call<'_>,
        tensors: &[CallTensor<'_>],
        streams: &Streams<'_>,
        run: impl Run,
    ) -> Outcome {
        let checks = match self.begin(call, tensors) {
            Ok(checks) => checks,
            Err(error) => return Outcome::from(Err(error)),
        };
        let copies = checks.iter().find_map(|check| check.arguments());
        let mut outcome = Outcome::from(match copies {
            Some(copies) => arguments::lend(copies, run),
            None => run(call.args),
        });

        let name = call.name();
        if streams.is_capturing() {
            if copies.is_some() {
                outcome.violation = Some(Error::runtime(format!(
                    "`{name}` began a capture, so its writes to the guarded copies are lost"
                )));
            }
        } else if let Err(error) = streams.synchronize() {
            let error = error.within(format_args!("the device failed during `{name}`"));
            outcome.device_error = Some(error);
        } else {
            for check in checks {
                outcome.finish_check(check);
            }
        }
        outcome
    }

    fn begin<'a>(
        self,
        call: &'a Call<'a>,
        tensors: &'a [CallTensor<'a>],
    ) -> Result<Vec<Box<dyn Check + 'a>>> {
        let chosen = CHECKS.iter().zip(self.0).filter(|&(_, is_on)| is_on);
        chosen.map(|((_, begin), _)| begin(call, tensors)).collect()
    }
}

impl From<Checks> for StoredChecks {
    fn from(checks: Checks) -> Self {
        CHECKS.iter().zip(checks.0).map(|(&(name, _), is_on)| (name.into(), is_on.into())).collect()
    }
}

impl From<StoredChecks> for Checks {
    fn from(stored: StoredChecks) -> Self {
        Self(std::array::from_fn(|at| stored.get(CHECKS[at].0).is_some_and(|value| value == true)))
    }
}

/// How a call went.
pub(super) struct Outcome {
    /// What the function itself gave.
    pub(super) result: Result<Any>,
    /// Set if a stream failed during the call, so that its tensors cannot be read.
    pub(super) device_error: Option<Error>,
    /// Set if the function returned, but did what a check forbids.
    pub(super) violation: Option<Error>,
}

impl From<Result<Any>> for Outcome {
    fn from(result: Result<Any>) -> Self {
        Self { result, device_error: None, violation: None }
    }
}

impl Outcome {
    pub(super) fn has_failed(&self) -> bool {
        self.result.is_err() || self.device_error.is_some() || self.violation.is_some()
    }

    /// The function's own error comes first, and then the device's.
    pub(super) fn into_result(self) -> Result<Any> {
        let value = self.result?;
        match self.device_error.or(self.violation) {
            Some(error) => Err(error),
            None => Ok(value),
        }
    }

    fn finish_check(&mut self, check: Box<dyn Check + '_>) {
        match &mut self.result {
            Ok(value) if self.violation.is_none() => {
                self.violation = check.finish(value).err();
            }
            _ => check.finish_after_failure(),
        }
    }
}
