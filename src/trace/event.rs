//! Writes events of Chrome's trace format.
#![forbid(unsafe_code)]

use super::{Ids, Shapes, now};
use crate::sync::OnceCell;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};
use std::ops::{Not, Range};
use std::time::SystemTime;

const LONGEST_NAME: usize = 4096;

#[derive(Clone, Copy, Hash, Serialize, Deserialize)]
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

/// Everything about a span but its times and its track.
#[derive(Hash)]
pub(crate) struct Label<'a> {
    pub(crate) category: Category,
    pub(crate) name: &'a [u8],
    pub(crate) tensors: Option<&'a Shapes>,
    /// A call's error, or what the device layer worked on.
    pub(crate) note: Option<&'a str>,
    /// True if another call's span already counts this time.
    pub(crate) is_nested: bool,
}

/// An event, but for its times.
#[derive(Serialize)]
struct Event<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cat: Option<Category>,
    ph: &'a str,
    pid: u32,
    tid: u32,
    args: EventArgs<'a>,
}

#[derive(Default, Serialize)]
struct EventArgs<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    run: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    tensors: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    detail: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    error: &'a str,
    #[serde(skip_serializing_if = "Not::not")]
    nested: bool,
}

impl Event<'_> {
    fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("an event holds only text and numbers")
    }
}

/// The event that names a process or a track. Only a process has a `run`: see `os::run_id`.
pub(super) fn metadata(kind: &str, ids: Ids, name: &str, run: &str) -> Vec<u8> {
    let args = EventArgs { name, run, ..EventArgs::default() };
    Event { name: kind, cat: None, ph: "M", pid: ids.process, tid: ids.thread, args }.to_json()
}

/// Writes spans. A program makes the same few calls over and over, and serializing one takes
/// longer than all the rest of tracing it, so the text of each label is kept.
#[derive(Default)]
pub(super) struct SpanWriter {
    /// An event with no closing brace, by its label and ids.
    cache: HashMap<Box<[u8]>, Box<[u8]>>,
    key: CacheKey,
}

/// Collects the bytes that `Hash` feeds it. They identify a label exactly, with no allocation.
#[derive(Default)]
struct CacheKey(Vec<u8>);

impl Hasher for CacheKey {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        0
    }
}

impl SpanWriter {
    /// The times are as `now` gives them.
    #[inline]
    pub(super) fn write(
        &mut self,
        out: &mut Vec<u8>,
        label: &Label<'_>,
        ids: Ids,
        times: Range<u64>,
    ) {
        self.key.0.clear();
        (label, ids).hash(&mut self.key);
        match self.cache.get(&self.key.0[..]) {
            Some(text) => out.extend_from_slice(text),
            None => self.write_new(out, label, ids),
        }
        let start = unix_quarters(times.start);
        out.extend_from_slice(b",\"ts\":");
        write_micros(out, start);
        out.extend_from_slice(b",\"dur\":");
        write_micros(out, unix_quarters(times.end) - start);
        out.push(b'}');
    }

    #[cold]
    fn write_new(&mut self, out: &mut Vec<u8>, label: &Label<'_>, ids: Ids) {
        const MOST_CACHED: usize = 4096;
        const LONGEST_CACHED: usize = 1024;
        let tensors = label.tensors.map(Shapes::to_string).unwrap_or_default();
        let mut args =
            EventArgs { tensors: &tensors, nested: label.is_nested, ..EventArgs::default() };
        match label.category {
            Category::Device => args.detail = label.note.unwrap_or_default(),
            _ => args.error = label.note.unwrap_or_default(),
        }
        let name = &String::from_utf8_lossy(&label.name[..label.name.len().min(LONGEST_NAME)]);
        let cat = Some(label.category);
        let mut text =
            Event { name, cat, ph: "X", pid: ids.process, tid: ids.thread, args }.to_json();
        // The times go before the closing brace.
        text.pop();
        out.extend_from_slice(&text);
        if self.cache.len() == MOST_CACHED {
            self.cache.clear();
        }
        if text.len() <= LONGEST_CACHED {
            self.cache.insert(self.key.0[..].into(), text.into());
        }
    }
}

/// Quarters of a microsecond of Unix time, which is as fine as the doubles that readers keep times
/// in. Both ends of a span are rounded so, and spans still nest. The two clocks are compared only
/// once, so a step of the system's clock does not reorder events.
#[inline]
fn unix_quarters(monotonic: u64) -> u64 {
    static OFFSET: OnceCell<u64> = OnceCell::new();
    let offset = OFFSET.get_or_init(|| {
        let unix = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        (unix.as_nanos() as u64).wrapping_sub(now())
    });
    monotonic.wrapping_add(*offset) / 250
}

#[inline(always)]
fn write_micros(out: &mut Vec<u8>, quarters: u64) {
    out.extend_from_slice(itoa::Buffer::new().format(quarters / 4).as_bytes());
    out.extend_from_slice([b".00", b".25", b".50", b".75"][quarters as usize % 4]);
}
