//! What Linux tells through `/proc`.
#![forbid(unsafe_code)]

use bstr::ByteSlice;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A name for the running program, even if its file has been replaced or removed.
pub(crate) fn program_path() -> PathBuf {
    "/proc/self/exe".into()
}

/// A name for an open file, even one that is in no folder. It lasts while the file is open.
pub(crate) fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// As `descriptor_path`, but another process, such as a debugger, can open it too.
pub(crate) fn shared_descriptor_path(file: &File) -> io::Result<PathBuf> {
    let folder = Path::new("/proc/self/fd").canonicalize()?;
    Ok(folder.join(file.as_raw_fd().to_string()))
}

/// A range of this process's addresses, and the file that is mapped there.
#[derive(Clone)]
pub(crate) struct MappedFile {
    pub(crate) addresses: Range<usize>,
    /// Absolute. It follows a rename.
    pub(crate) path: PathBuf,
    pub(crate) is_deleted: bool,
    inode: u64,
}

impl MappedFile {
    /// All of them, in the order of their addresses.
    pub(crate) fn all() -> io::Result<impl Iterator<Item = Self>> {
        let lines = BufReader::new(File::open("/proc/self/maps")?).split(b'\n');
        Ok(lines.map_while(Result::ok).filter_map(|line| Self::parse(&line)))
    }

    /// Whether `path` now names this very file.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|metadata| metadata.ino() == self.inode)
    }

    /// The fields are the range, permissions, offset, device, inode and path.
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn_str(6, " ");
        let (start, end) = fields.next()?.to_str().ok()?.split_once('-')?;
        let start = usize::from_str_radix(start, 16).ok()?;
        let end = usize::from_str_radix(end, 16).ok()?;
        let inode = fields.nth(3)?.to_str().ok()?.parse().ok()?;
        let listed = fields.next()?.trim_ascii_start();
        let deleted = listed.strip_suffix(b" (deleted)");
        // The list writes a newline as `\012`, and escapes nothing else.
        let path = super::path(&deleted.unwrap_or(listed).replace(r"\012", "\n")).to_owned();
        let file = Self { addresses: start..end, path, is_deleted: deleted.is_some(), inode };
        file.path.is_absolute().then_some(file)
    }
}

/// The id and start time of the oldest of this process's ancestors that was started with `variable`,
/// which is `NAME=value`, or else of this process. A launcher and its workers all get the same
/// answer, whenever each of them runs. It is empty if there is no `/proc`.
pub(crate) fn run_id(variable: &[u8]) -> String {
    let mut id = String::new();
    let mut process = "self".to_owned();
    while let Some(ProcessStatus { pid, parent, start_time }) = ProcessStatus::of(&process) {
        id = format!("{pid}@{start_time}");
        let environment = fs::read(format!("/proc/{parent}/environ")).unwrap_or_default();
        if !environment.split_str("\0").any(|entry| entry == variable) {
            break;
        }
        process = parent;
    }
    id
}

/// Fields 1, 4 and 22 of proc_pid_stat(5).
struct ProcessStatus {
    pid: String,
    parent: String,
    start_time: String,
}

impl ProcessStatus {
    fn of(process: &str) -> Option<Self> {
        let status = fs::read(format!("/proc/{process}/stat")).ok()?;
        let status = String::from_utf8_lossy(&status);
        // The second field is the program's name in parentheses, and may hold any text.
        let (pid, _) = status.split_once(" (")?;
        let (_, from_third) = status.rsplit_once(") ")?;
        let field = |number: usize| from_third.split(' ').nth(number - 3).map(String::from);
        Some(Self { pid: pid.into(), parent: field(4)?, start_time: field(22)? })
    }
}

pub(crate) fn processor_name() -> String {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    // Most Arm kernels give no model name.
    model_name(&cpuinfo).unwrap_or(std::env::consts::ARCH).into()
}

/// The model name of the first processor in the list.
fn model_name(cpuinfo: &str) -> Option<&str> {
    let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
    let (_, name) = fields.find(|(key, _)| key.trim() == "model name")?;
    Some(name.trim()).filter(|name| !name.is_empty())
}

#[test]
fn only_a_model_name_counts() {
    let x86 = "processor\t: 0\nmodel\t\t: 1\nmodel name\t: AMD EPYC 7B13: 64 cores\n";
    assert_eq!(model_name(x86), Some("AMD EPYC 7B13: 64 cores"));
    assert_eq!(model_name("processor\t: 0\nCPU part\t: 0xd4f\n"), None);
    assert_eq!(model_name("model name\t: \n"), None);
}
