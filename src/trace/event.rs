//! An event of Chrome's trace format, as it is written and read.
#![forbid(unsafe_code)]

use super::{Ids, now};
use crate::sync::OnceCell;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::ops::{Not, Range};
use std::time::SystemTime;

const LONGEST_NAME: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Category {
    Call,
    Callback,
    /// Tenon's own work, on the host.
    Device,
    /// A call's work, on its stream.
    Gpu,
    /// Another tool's event, in a merged trace.
    #[serde(other)]
    Other,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Event<'a> {
    #[serde(borrow)]
    pub(super) name: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cat: Option<Category>,
    #[serde(skip_deserializing)]
    ph: &'static str,
    /// Microseconds of Unix time.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    ts: Option<f64>,
    /// Microseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) dur: Option<f64>,
    #[serde(skip_deserializing)]
    pid: u32,
    #[serde(skip_deserializing)]
    tid: u32,
    #[serde(borrow, skip_serializing_if = "Details::is_empty")]
    pub(super) args: Details<'a>,
}

/// What a viewer shows of a selected event. Empty members are left out.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Details<'a> {
    /// Of a process or a track.
    #[serde(skip_deserializing, skip_serializing_if = "str::is_empty")]
    pub(crate) name: Cow<'a, str>,
    /// Of a process: see `run_id`.
    #[serde(borrow, skip_serializing_if = "str::is_empty")]
    pub(crate) run: Cow<'a, str>,
    #[serde(skip_deserializing, skip_serializing_if = "str::is_empty")]
    pub(crate) tensors: Cow<'a, str>,
    #[serde(skip_deserializing, skip_serializing_if = "str::is_empty")]
    pub(crate) detail: Cow<'a, str>,
    #[serde(skip_deserializing, skip_serializing_if = "str::is_empty")]
    pub(crate) error: Cow<'a, str>,
    /// True if another call's span already counts this time.
    #[serde(skip_serializing_if = "Not::not")]
    pub(crate) nested: bool,
}

impl Details<'_> {
    fn is_empty(&self) -> bool {
        let texts = [&self.name, &self.run, &self.tensors, &self.detail, &self.error];
        !self.nested && texts.iter().all(|text| text.is_empty())
    }
}

impl<'a> Event<'a> {
    pub(super) fn metadata(kind: &'static str, ids: Ids, args: Details<'a>) -> Self {
        let Ids { process: pid, thread: tid } = ids;
        Self { name: kind.into(), ph: "M", pid, tid, args, ..Self::default() }
    }

    #[inline]
    pub(super) fn span(
        category: Category,
        name: &'a [u8],
        ids: Ids,
        times: Range<u64>,
        args: Details<'a>,
    ) -> Self {
        let start = unix_micros(times.start);
        Self {
            name: name[..name.len().min(LONGEST_NAME)].to_str_lossy(),
            cat: Some(category),
            ph: "X",
            ts: Some(start),
            dur: Some(unix_micros(times.end) - start),
            pid: ids.process,
            tid: ids.thread,
            args,
        }
    }
}

/// Readers keep times as doubles, which hold today's Unix time to a quarter of a microsecond. Both
/// ends of a span are rounded to that, so that spans still nest. The two clocks are compared only
/// once, so a step of the system's clock does not reorder events.
#[inline]
fn unix_micros(monotonic: u64) -> f64 {
    static OFFSET: OnceCell<u64> = OnceCell::new();
    let offset = OFFSET.get_or_init(|| {
        let unix = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        (unix.as_nanos() as u64).wrapping_sub(now())
    });
    (monotonic.wrapping_add(*offset) / 250) as f64 / 4.0
}
