//! The processor's name, from /proc/cpuinfo.
#![forbid(unsafe_code)]

pub(super) fn of_this_host() -> String {
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    // Most Arm kernels give no model name.
    model_name(&cpuinfo).unwrap_or(std::env::consts::ARCH).into()
}

/// That of the first processor that is listed.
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
