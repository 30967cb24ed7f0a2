//! PTX, NVIDIA's portable assembly.

use super::{DriverVersion, KernelInfo, ParameterInfo, ParameterKind};
use crate::value::without_bom;

/// The lines, trimmed and without their comments. A cubin's copy ends each with a NUL.
fn lines(code: &[u8]) -> impl Iterator<Item = &str> {
    let code = without_bom(code);
    code.split(|byte| matches!(byte, b'\n' | 0)).filter_map(|line| {
        let end = memchr::memmem::find(line, b"//").unwrap_or(line.len());
        str::from_utf8(&line[..end]).ok().map(str::trim)
    })
}

/// The first word after a directive that starts a line.
fn directive<'a>(code: &'a [u8], name: &str) -> Option<&'a str> {
    let rest = lines(code).find_map(|line| line.strip_prefix(name))?;
    rest.split([' ', '\t', ',']).find(|word| !word.is_empty())
}

pub(super) fn target(code: &[u8]) -> Option<String> {
    Some(format!("compute_{}", directive(code, ".target")?.strip_prefix("sm_")?))
}

pub(super) fn oldest_driver(code: &[u8]) -> Option<DriverVersion> {
    let (major, minor) = directive(code, ".version")?.split_once('.')?;
    let major: u8 = major.parse().ok()?;
    let minor: u8 = minor.parse().ok()?;
    Some(driver_for(major.into(), minor.into()))
}

/// PTX 7.0 came with CUDA 11.0, and the two have risen together, but CUDA 12.6 brought no new PTX.
pub(super) fn driver_for(major: usize, minor: usize) -> DriverVersion {
    let minor = if major == 8 && minor >= 6 { minor + 1 } else { minor };
    DriverVersion { major: major + 4, minor }
}

pub(super) fn kernels(code: &[u8]) -> Vec<KernelInfo> {
    let mut kernels = Vec::new();
    let mut lines = lines(code);
    while let Some(line) = lines.next() {
        let Some((_, rest)) = line.split_once(".entry") else { continue };
        let mut heading = rest.to_owned();
        let mut line = rest;
        while !line.contains([')', '{'])
            && let Some(next) = lines.next()
        {
            line = next;
            heading.push(' ');
            heading.push_str(line);
        }
        kernels.extend(kernel(&heading));
    }
    kernels
}

/// Reads `name(.param .u64 a, .param .f32 b)`. The list may be absent.
fn kernel(heading: &str) -> Option<KernelInfo> {
    let heading = heading.split([')', '{']).next()?;
    let (name, list) = heading.split_once('(').unwrap_or((heading, ""));
    let declarations = list.split(',').filter(|declaration| !declaration.trim().is_empty());
    Some(KernelInfo {
        name: name.split_whitespace().next()?.to_owned(),
        parameters: declarations.map(parameter).collect::<Option<_>>()?,
    })
}

/// Reads `.param .u64 .ptr a`, or an array such as `.param .align 8 .b8 a[24]`.
fn parameter(declaration: &str) -> Option<ParameterInfo> {
    let words = || declaration.split(['.', ' ', '\t']);
    let mut parameter = words().find_map(scalar_type)?;
    if let Some((_, rest)) = declaration.split_once('[') {
        let length: usize = rest.split(']').next()?.trim().parse().ok()?;
        parameter.size = parameter.size.checked_mul(length)?;
        parameter.kind = ParameterKind::Unknown;
    } else if words().any(|word| word == "ptr") {
        parameter.kind = ParameterKind::Pointer;
    }
    Some(parameter)
}

/// Reads the name of a type, such as `u64` or `f32`.
fn scalar_type(word: &str) -> Option<ParameterInfo> {
    let (letter, bits) = word.split_at_checked(1)?;
    let kind = match letter {
        "s" | "u" => ParameterKind::Integer,
        "f" => ParameterKind::Float,
        "b" => ParameterKind::Unknown,
        _ => return None,
    };
    let bits: usize = bits.parse().ok()?;
    Some(ParameterInfo { size: bits / 8, kind })
}
