//! Lists a file's GPU code, and checks it against this machine's devices.

use super::{global, need};
use crate::Result;
use serde_json::Value as Json;
use std::collections::BTreeMap;
use std::path::Path;
use tenon::{Device, Value};

/// The pieces of GPU code in a library, or the one that an image is.
pub(super) fn read(file: &Path) -> tenon::Result<Vec<Json>> {
    let code: Value = global("tenon.LibraryDeviceCode", (file,))?;
    let text: String = global("ffi.json.Stringify", (code, ()))?;
    Ok(serde_json::from_str(&text).expect("the runtime gives a list"))
}

/// What this machine lacks to run the code.
pub(super) fn missing(code: &[Json]) -> Result<Vec<Json>> {
    // A library often holds the same kernels once for each architecture, so any piece will do.
    let mut kinds = BTreeMap::<&str, Vec<&Json>>::new();
    for piece in code {
        kinds.entry(piece["kind"].as_str().unwrap_or_default()).or_default().push(piece);
    }
    let mut missing = Vec::new();
    for (kind, pieces) in kinds {
        missing.extend(check(kind, &pieces)?);
    }
    Ok(missing)
}

/// Reads the start of `12.9 (12090)`.
fn parse_version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split(['.', ' ']).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn check_driver(title: &str, pieces: &[&Json]) -> Result<Option<Json>> {
    let report = Device::report()?;
    let line = report.lines().find_map(|line| line.strip_prefix(title)?.strip_prefix(": "));
    let line = line.unwrap_or_default();
    if let Some(why) = line.strip_prefix("unusable: ") {
        return Ok(Some(need("driver", title, why)));
    }
    let present = line.rsplit_once(", version ").and_then(|(_, version)| parse_version(version));
    let oldest = pieces.iter().map(|piece| parse_version(piece["oldest_driver"].as_str()?));
    Ok(match (oldest.min().flatten(), present) {
        (Some(oldest), Some(present)) if present < oldest => {
            let (major, minor) = oldest;
            let reason = format!("the code needs version {major}.{minor} or later, not {line}");
            Some(need("driver", title, &reason))
        }
        _ => None,
    })
}

fn check(kind: &str, pieces: &[&Json]) -> Result<Vec<Json>> {
    let (first, title): (Device, _) = (kind.parse()?, kind.to_uppercase());
    let architecture =
        |id| Ok(Device { id, ..first }.properties()?.get("architecture")?.unwrap_or_default());
    let present = (0..first.count()?).map(architecture).collect::<Result<Vec<String>>>()?;
    let mut missing = Vec::from_iter(check_driver(&title, pieces)?);
    if present.is_empty() && missing.is_empty() {
        missing.push(need("driver", &title, "it has no device"));
    }
    let built = pieces.iter().filter_map(|piece| piece["architectures"].as_array()).flatten();
    let mut built: Vec<_> = built.filter_map(Json::as_str).collect();
    built.sort_unstable();
    built.dedup();
    if pieces.iter().any(|piece| piece["format"] == "source") {
        let (compiler, any) =
            if first == Device::cuda(0) { ("NVRTC", "sm_80") } else { ("hipRTC", "gfx90a") };
        let target = present.first().map_or(any, String::as_str);
        let trial = global::<()>("tenon.Compile", ("\n", target, Vec::<String>::new()));
        missing.extend(trial.err().map(|why| need("compiler", compiler, why.message())));
    } else if !present.is_empty()
        && !built.is_empty()
        && !built.iter().any(|code| present.iter().any(|device| runs_on(code, device)))
    {
        let reason = format!("the GPUs here are {}", present.join(", "));
        missing.push(need("device", &built.join(" or "), &reason));
    }
    Ok(missing)
}

/// AMD's code runs on its own processor. NVIDIA's machine code runs on later minor versions too,
/// and PTX (`compute_`) on everything later; the suffix `f` narrows that to one major version, and
/// `a` to one device.
fn runs_on(code: &str, device: &str) -> bool {
    fn version(name: &str) -> Option<u32> {
        name.split_once('_')?.1.trim_end_matches(['a', 'f']).parse().ok()
    }
    let (Some(built), Some(present)) = (version(code), version(device)) else {
        let family = code.strip_suffix("-generic").and_then(|name| name.split('-').next());
        return family.is_some_and(|family| device.starts_with(family))
            || code.split(':').next() == device.split(':').next();
    };
    match code.chars().last() {
        Some('a') => built == present,
        Some('0'..='9') if code.starts_with("compute_") => built <= present,
        _ => built <= present && built / 10 == present / 10,
    }
}
