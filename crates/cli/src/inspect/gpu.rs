//! Lists a library's embedded GPU code, and checks it against this machine's devices.

use super::{global, need};
use crate::Result;
use serde_json::Value as Json;
use std::collections::BTreeMap;
use std::path::Path;
use tenon::{Device, Value};

/// Gives the code, and adds what it lacks here to `missing`.
pub(super) fn embedded(library: &Path, missing: &mut Vec<Json>) -> Result<Json> {
    let code: Value = match global("tenon.LibraryDeviceCode", (library,)) {
        Ok(code) => code,
        Err(why) => {
            missing.push(need("other", "GPU code that can be read", why.message()));
            return Ok(Json::Array(Vec::new()));
        }
    };
    let code: Json = serde_json::from_str(&global::<String>("ffi.json.Stringify", (code, ()))?)?;
    // A library often holds the same kernels once for each architecture, so any piece will do.
    let mut kinds = BTreeMap::<&str, Vec<&Json>>::new();
    for piece in code.as_array().into_iter().flatten() {
        kinds.entry(piece["kind"].as_str().unwrap_or_default()).or_default().push(piece);
    }
    for (kind, pieces) in kinds {
        missing.extend(check(kind, &pieces)?);
    }
    Ok(code)
}

fn check(kind: &str, pieces: &[&Json]) -> Result<Vec<Json>> {
    let (first, title): (Device, _) = (kind.parse()?, kind.to_uppercase());
    let architecture =
        |id| Ok(Device { id, ..first }.properties()?.get("architecture")?.unwrap_or_default());
    let present = (0..first.count()?).map(architecture).collect::<Result<Vec<String>>>()?;
    let mut missing = Vec::new();
    if present.is_empty() {
        let (report, start) = (Device::report()?, format!("{title}: unusable: "));
        let why = report.lines().find_map(|line| line.strip_prefix(&start));
        missing.push(need("driver", &title, why.unwrap_or("it has no device")));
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
