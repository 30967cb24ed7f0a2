//! Reads traces into a summary, a piece at a time.
#![forbid(unsafe_code)]

use super::{Category, Shown, Summary, warn};
use crate::error::{Error, Result};
use crate::value::without_bom;
use bstr::ByteSlice;
use serde::Deserialize;
use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// How much is read at a time, and so the most that an event may take.
const PIECE: u64 = 1 << 20;

/// As much of an event as is read back.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StoredEvent<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    cat: Option<Category>,
    /// Microseconds.
    dur: Option<f64>,
    pub(super) args: StoredArgs,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StoredArgs {
    pub(super) run: String,
    nested: bool,
}

pub(crate) fn summarize(traces: &[&Path]) -> Result<Summary> {
    let mut summary = Summary::default();
    for &path in traces {
        let name = Shown::path(path);
        match File::open(path).and_then(|file| add_events(file, &mut summary)) {
            Ok(Ending::Whole) => {}
            Ok(Ending::CutShort) => {
                warn(format_args!("{name} is cut short; its whole events count"))
            }
            Err(why) => return Err(Error::runtime(format!("cannot read the trace {name}: {why}"))),
        }
    }
    Ok(summary)
}

enum Ending {
    Whole,
    CutShort,
}

/// serde_json parses a slice several times as fast as a reader, so each event is parsed from a
/// buffer, which is refilled when an event runs past its end.
fn add_events(mut file: File, summary: &mut Summary) -> io::Result<Ending> {
    let mut read_piece = |buffer: &mut Vec<u8>| file.by_ref().take(PIECE).read_to_end(buffer);
    let mut buffer = Vec::new();
    read_piece(&mut buffer)?;
    let mut at = first_event(&buffer)?;
    let mut count = 0u64;
    loop {
        at += buffer[at..].iter().take_while(|byte| b", \t\r\n".contains(byte)).count();
        if buffer.get(at) == Some(&b']') {
            read_piece(&mut buffer)?;
            if buffer[at + 1..].trim_ascii_start().starts_with(b"[") {
                return Err(io::Error::other("it has several traces; name each as a file"));
            }
            return Ok(Ending::Whole);
        }
        let text = &buffer[at..];
        let mut events = serde_json::Deserializer::from_slice(text).into_iter::<StoredEvent>();
        match events.next() {
            Some(Ok(event)) => {
                if let Some((category, micros)) = event.cat.zip(event.dur) {
                    summary.add(category, event.name.as_bytes(), micros, event.args.nested);
                }
                at += events.byte_offset();
                count += 1;
            }
            Some(Err(why)) if text.len() as u64 > PIECE || !ends_early(text, &why) => {
                return Err(io::Error::other(format!("event {} is malformed: {why}", count + 1)));
            }
            // The buffer ends inside the event, or just before it.
            _ => {
                buffer.drain(..at);
                at = 0;
                if read_piece(&mut buffer)? == 0 {
                    return Ok(Ending::CutShort);
                }
            }
        }
    }
}

/// True if the parser stopped at the end of the text. It calls a number that is cut off after its
/// sign or its point a syntax error.
fn ends_early(text: &[u8], why: &serde_json::Error) -> bool {
    let last_line = text.rsplit_str("\n").next().unwrap_or_default();
    let lines = 1 + text.find_iter("\n").count();
    why.is_eof() || (why.line(), why.column()) == (lines, last_line.len())
}

/// The offset after the array's bracket. Tenon writes a bare array.
/// Viewers and merging tools save it as the member `traceEvents`.
fn first_event(start: &[u8]) -> io::Result<usize> {
    let text = without_bom(start).trim_ascii_start();
    let array = match text {
        [] => return Err(io::Error::other("it is empty")),
        [0x1f, 0x8b, ..] => {
            return Err(io::Error::other("it is compressed; unpack it with gunzip"));
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            return Err(io::Error::other("it is UTF-16; save it as UTF-8"));
        }
        [b'[', ..] => Some(text),
        [b'{', ..] => text.split_once_str("\"traceEvents\"").map(|(_, rest)| rest),
        _ => None,
    };
    let events = array.and_then(|array| array.split_once_str("["));
    let (_, events) = events.ok_or_else(|| io::Error::other("it is not trace-event JSON"))?;
    Ok(start.len() - events.len())
}
