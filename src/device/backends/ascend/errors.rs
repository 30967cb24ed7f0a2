//! Puts ACL's failures into words.
#![forbid(unsafe_code)]

use super::sys::*;
use crate::device::backends::status::{Errors, Status, succeeded};
use crate::error::Result;
use std::ffi::c_int;

/// The statuses with which ACL says that a chip or a version lacks something.
pub(super) const UNSUPPORTED: [c_int; 2] =
    [ACL_ERROR_RT_FEATURE_NOT_SUPPORT, ACL_ERROR_API_NOT_SUPPORT];

/// Those with which it declines a question: also a parameter or a table that it does not know.
pub(super) const UNANSWERED: [c_int; 3] =
    [ACL_ERROR_RT_FEATURE_NOT_SUPPORT, ACL_ERROR_API_NOT_SUPPORT, ACL_ERROR_RT_PARAM_INVALID];

pub(super) const OUT_OF_MEMORY: [c_int; 3] =
    [ACL_ERROR_RT_MEMORY_ALLOCATION, ACL_ERROR_RT_DEVICE_OOM, ACL_ERROR_BAD_ALLOC];

pub(super) struct Messages(pub(super) GetText);

impl Messages {
    /// This thread's text since it was last taken, on one line.
    fn take(&self) -> Option<String> {
        let text = self.0.call()?;
        Some(text.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
    }

    /// ACL stores an error text for an expected status too. Left there, it would be prepended to
    /// the next failure's message, ours or the host's.
    pub(super) fn clear(&self) {
        self.take();
    }

    /// As `status::succeeded`, and clears the text of an expected status.
    #[inline]
    pub(super) fn succeeded(&self, status: Status, answers: &[c_int]) -> Result<bool> {
        let has_succeeded = succeeded(status, answers)?;
        if !has_succeeded {
            self.clear();
        }
        Ok(has_succeeded)
    }
}

impl Errors for Messages {
    fn text(&self, code: c_int) -> Option<String> {
        let name = status_name(code).unwrap_or("unknown error");
        let meaning = match code {
            _ if UNSUPPORTED.contains(&code) => ", this chip or CANN lacks it",
            _ if OUT_OF_MEMORY.contains(&code) => ", out of memory",
            _ => "",
        };
        let message = self.take().map(|text| format!(": {text}")).unwrap_or_default();
        Some(format!("{name}{meaning}{message}"))
    }
}
