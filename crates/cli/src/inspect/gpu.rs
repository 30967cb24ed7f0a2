//! Lists a file's GPU code, and checks it against this machine's devices.

use super::report::{DeviceCode, Missing};
use crate::{Result, globals};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use tenon::{Device, Image};

/// The pieces of GPU code in a library, or the one that an image is.
pub(super) fn read(file: &Path) -> Result<Vec<DeviceCode>> {
    Ok(serde_json::from_str(&globals::library_device_code(file)?)?)
}

/// What this machine lacks to run the code.
pub(super) fn missing(code: &[DeviceCode]) -> Result<Vec<Missing>> {
    let mut by_kind = BTreeMap::<&str, Vec<&DeviceCode>>::new();
    for piece in code {
        by_kind.entry(&piece.kind).or_default().push(piece);
    }
    let mut missing = Vec::new();
    for (kind, pieces) in by_kind {
        let present = architectures_here(kind.parse()?)?;
        missing.extend(missing_driver(&kind.to_uppercase(), &pieces, &present)?);
        if pieces.iter().any(|piece| piece.format == "source") {
            missing.extend(missing_compiler(kind, &present));
        } else {
            missing.extend(missing_device(&pieces, &present));
        }
    }
    Ok(missing)
}

/// The architecture of each device of this one's kind.
fn architectures_here(kind: Device) -> Result<Vec<String>> {
    let mut architectures = Vec::new();
    for id in 0..kind.count()? {
        let properties = Device { id, ..kind }.properties()?;
        architectures.push(properties.get("architecture")?.unwrap_or_default());
    }
    Ok(architectures)
}

/// `driver` is its name in the report of `tenon devices`.
fn missing_driver(
    driver: &str,
    pieces: &[&DeviceCode],
    present: &[String],
) -> Result<Option<Missing>> {
    let missing = |reason: &str| Ok(Some(Missing::new("driver", driver, reason)));
    let report = Device::report()?;
    let status = report.lines().find_map(|line| line.strip_prefix(driver)?.strip_prefix(": "));
    let status = status.unwrap_or_default();
    if let Some(why) = status.strip_prefix("unusable: ") {
        return missing(why);
    }
    // Any piece will do. One that needs no particular version gives `None`, which is the least.
    let needs = pieces.iter().map(|piece| parse_version(piece.oldest_driver.as_deref()?));
    if let Some(needed @ (major, minor)) = needs.min().flatten()
        && let Some((_, version)) = status.rsplit_once(", version ")
        && parse_version(version).is_some_and(|version| version < needed)
    {
        return missing(&format!("the code needs version {major}.{minor} or later, not {status}"));
    }
    if present.is_empty() { missing("it has no device") } else { Ok(None) }
}

/// Reads the major and minor numbers at the start of `12.9 (12090)`.
fn parse_version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split(['.', ' ']).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// Compiles an empty program, for a GPU that is here or else for a common one.
fn missing_compiler(kind: &str, present: &[String]) -> Option<Missing> {
    let (compiler, common) = if kind == "cuda" { ("NVRTC", "sm_80") } else { ("hipRTC", "gfx90a") };
    let target = present.first().map_or(common, String::as_str);
    let error = Image::compile("\n", target, &[]).err()?;
    Some(Missing::new("compiler", compiler, error.message()))
}

/// A library often holds the same kernels once for each architecture, so any piece will do.
fn missing_device(pieces: &[&DeviceCode], present: &[String]) -> Option<Missing> {
    let built: BTreeSet<&str> =
        pieces.iter().flat_map(|piece| &piece.architectures).map(String::as_str).collect();
    let can_run = built.iter().any(|code| present.iter().any(|device| runs_on(code, device)));
    if can_run || built.is_empty() || present.is_empty() {
        return None;
    }
    let reason = format!("the GPUs here are {}", present.join(", "));
    Some(Missing::new("device", &Vec::from_iter(built).join(" or "), &reason))
}

fn runs_on(code: &str, device: &str) -> bool {
    match nvidia_version(code).zip(nvidia_version(device)) {
        // The suffix `a` is for that one device.
        Some((built, present)) if code.ends_with('a') => built == present,
        // PTX runs on everything later, unless the suffix `f` narrows that.
        Some((built, present)) if code.starts_with("compute_") && !code.ends_with('f') => {
            built <= present
        }
        // Machine code runs on later minor versions.
        Some((built, present)) => built <= present && built / 10 == present / 10,
        None => {
            let device = amd_processor(device);
            let code = amd_processor(code);
            code == device || Some(code) == amd_generic_target(device)
        }
    }
}

/// The 90 of `sm_90a` or `compute_90`.
fn nvidia_version(architecture: &str) -> Option<u32> {
    let (_, version) = architecture.split_once('_')?;
    version.trim_end_matches(['a', 'f']).parse().ok()
}

/// The `gfx90a` of `gfx90a:xnack-`.
fn amd_processor(architecture: &str) -> &str {
    architecture.split_once(':').map_or(architecture, |(processor, _)| processor)
}

/// The target whose code runs on the whole of a processor's family, if it has one.
fn amd_generic_target(processor: &str) -> Option<&'static str> {
    const FAMILIES: [(&str, &str); 7] = [
        ("gfx90", "gfx9-generic"),
        ("gfx94", "gfx9-4-generic"),
        ("gfx95", "gfx9-4-generic"),
        ("gfx101", "gfx10-1-generic"),
        ("gfx103", "gfx10-3-generic"),
        ("gfx11", "gfx11-generic"),
        ("gfx120", "gfx12-generic"),
    ];
    if matches!(processor, "gfx908" | "gfx90a") {
        return None;
    }
    let (_, target) = FAMILIES.into_iter().find(|(prefix, _)| processor.starts_with(prefix))?;
    Some(target)
}
