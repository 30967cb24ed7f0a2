//! Tells the processes of one run of a program from those of an earlier run.
#![forbid(unsafe_code)]

use bstr::ByteSlice;
use std::fs;

/// The id and start time of the oldest of this process's ancestors that was started with `variable`,
/// which is `NAME=value`, or else of this process. A launcher and its workers all get the same
/// answer, whenever each of them runs. It is empty if there is no `/proc`.
pub(crate) fn run_id(variable: &[u8]) -> String {
    let mut id = String::new();
    let mut process = "self".to_owned();
    while let Some([own, parent, started]) = status_of(&process) {
        id = format!("{own}@{started}");
        let environment = fs::read(format!("/proc/{parent}/environ")).unwrap_or_default();
        if !environment.split_str("\0").any(|entry| entry == variable) {
            break;
        }
        process = parent;
    }
    id
}

/// Fields 1, 4 and 22 of proc_pid_stat(5). The second, in parentheses, may hold any text.
fn status_of(process: &str) -> Option<[String; 3]> {
    let status = fs::read(format!("/proc/{process}/stat")).ok()?;
    let (own, _) = status.split_once_str(" (")?;
    let (_, rest) = status.rsplit_once_str(") ")?;
    let fields: Vec<_> = rest.split_str(" ").collect();
    Some([own, fields.get(1)?, fields.get(19)?].map(|field| field.to_str_lossy().into_owned()))
}
