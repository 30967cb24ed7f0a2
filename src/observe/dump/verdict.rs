//! Says how a replayed call went, beside the saved one. docs/guides/replay.md lists the verdicts.
#![forbid(unsafe_code)]

use super::AFTER;
use super::compare::Comparison;
use super::load::read_values;
use super::record::{Contents, Failure, ResultRecord, damaged};
use crate::error::{Error, Result};
use crate::observe::check::Outcome;
use crate::observe::find::ValuePath;
use crate::signature::{Access, Signature};
use crate::tensor::HOST;
use crate::trace::Shown;
use crate::value::Any;
use std::path::Path;

/// The status of a replayed call, and its detail.
pub(crate) struct Verdict {
    pub(crate) status: Status,
    pub(crate) detail: String,
}

#[derive(Clone, Copy)]
pub(crate) enum Status {
    Same,
    Differs,
    Failed,
    /// The call returned, and there is nothing to compare it with.
    Ran,
    Skipped,
    /// The build that the user named lacks the function.
    Missing,
}

impl Status {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Differs => "differs",
            Self::Failed => "failed",
            Self::Ran => "ran",
            Self::Skipped => "skipped",
            Self::Missing => "missing",
        }
    }

    pub(super) fn because(self, detail: impl Into<String>) -> Verdict {
        Verdict { status: self, detail: detail.into() }
    }
}

/// A call that has been run again.
pub(super) struct ReplayedCall<'a> {
    pub(super) folder: &'a Path,
    pub(super) signature: Option<&'a Signature>,
    /// As the call left them.
    pub(super) arguments: &'a [Any],
    pub(super) outcome: Outcome,
}

impl ReplayedCall<'_> {
    /// `saved` is `None` if the saved call has no record of its results.
    pub(super) fn check_against(
        self,
        saved: Option<ResultRecord>,
        mut comparison: Comparison,
    ) -> Result<Verdict> {
        if let Some(violation) = &self.outcome.violation {
            return Ok(Status::Failed.because(describe(violation)));
        }
        let result = self.outcome.into_result();
        if let Some(ResultRecord { contents: Contents::Raised { error }, .. }) = &saved {
            return Ok(judge_error(error, &result));
        }
        let result = match result {
            Ok(result) => result,
            Err(error) => {
                return Ok(Status::Failed.because(format!("it raised {}", describe(&error))));
            }
        };

        let values = match saved {
            Some(ResultRecord { failed_check: Some(failure), .. }) => {
                let message = Shown(&failure.message.0);
                let detail = format!("it passes the check that the saved call failed: {message}");
                return Ok(Status::Ran.because(detail));
            }
            Some(ResultRecord { contents: Contents::Saved(values), .. }) => values,
            Some(ResultRecord { contents: Contents::Unsaved { unsaved }, .. }) => {
                let why = Shown(&unsaved.0);
                return Ok(Status::Ran.because(format!("its results were not saved: {why}")));
            }
            _ => {
                let detail = "it returned; the saved call never did, or its result was lost";
                return Ok(Status::Ran.because(detail));
            }
        };
        let saved = read_values(self.folder, AFTER, &values, &|_| HOST)?;
        if saved.arguments.len() != self.arguments.len() {
            return Err(damaged("its two records differ in their number of arguments"));
        }
        for (at, (saved, now)) in saved.arguments.iter().zip(self.arguments).enumerate() {
            if self.signature.is_some_and(|signature| signature.access(at) == Access::Scratch) {
                continue;
            }
            let path = ValuePath::argument(at, self.signature);
            if let Some(difference) = comparison.difference(saved, now, path)? {
                return Ok(Status::Differs.because(difference));
            }
        }
        if let Some(difference) =
            comparison.difference(&saved.result, &result, ValuePath::Result)?
        {
            return Ok(Status::Differs.because(difference));
        }
        let caveat = saved.unsaved.map(|what| format!("as far as is known; {what}"));
        Ok(Status::Same.because(caveat.unwrap_or_default()))
    }
}

/// The verdict on a call whose saved run raised an error.
fn judge_error(saved: &Failure, result: &Result<Any>) -> Verdict {
    let what_it_did = match result {
        Ok(_) => "it returned".into(),
        Err(error) => format!("it raised {}", describe(error)),
    };
    if result.as_ref().is_err_and(|error| error.kind() == saved.kind.0) {
        return Status::Same.because(what_it_did);
    }
    let kind = Shown(&saved.kind.0);
    Status::Differs.because(format!("the saved call raised {kind}; {what_it_did}"))
}

fn describe(error: &Error) -> String {
    format!("{}: {}", Shown(error.kind()), Shown(error.message()))
}
