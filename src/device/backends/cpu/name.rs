//! The processor's name, from /proc/cpuinfo.
#![forbid(unsafe_code)]

use crate::sync::NoCancel;

/// Arm processors identify themselves by two numbers of their MIDR register. This is the first.
const IMPLEMENTERS: [(u32, &str); 10] = [
    (0x41, "Arm"),
    (0x43, "Cavium"),
    (0x46, "Fujitsu"),
    (0x48, "HiSilicon"),
    (0x4e, "NVIDIA"),
    (0x51, "Qualcomm"),
    (0x61, "Apple"),
    (0x6d, "Microsoft"),
    (0x70, "Phytium"),
    (0xc0, "Ampere"),
];

/// The cores that servers and GPU boards have, by implementer and part.
const PARTS: [(u32, u32, &str); 18] = [
    (0x41, 0xd07, "Cortex-A57"),
    (0x41, 0xd08, "Cortex-A72"),
    (0x41, 0xd0b, "Cortex-A76"),
    (0x41, 0xd0c, "Neoverse N1"),
    (0x41, 0xd40, "Neoverse V1"),
    (0x41, 0xd42, "Cortex-A78AE"),
    (0x41, 0xd49, "Neoverse N2"),
    (0x41, 0xd4f, "Neoverse V2"),
    (0x41, 0xd84, "Neoverse V3"),
    (0x41, 0xd85, "Cortex-X925"),
    (0x41, 0xd87, "Cortex-A725"),
    (0x41, 0xd8e, "Neoverse N3"),
    (0x43, 0x0af, "ThunderX2"),
    (0x46, 0x001, "A64FX"),
    (0x48, 0xd01, "TaiShan v110"),
    (0x4e, 0x004, "Carmel"),
    (0x6d, 0xd49, "Azure Cobalt 100"),
    (0xc0, 0xac3, "AmpereOne"),
];

pub(super) fn of_this_host() -> Option<String> {
    let _no_cancel = NoCancel::new();
    parse(&std::fs::read_to_string("/proc/cpuinfo").ok()?)
}

/// The name of the first processor that is listed.
fn parse(cpuinfo: &str) -> Option<String> {
    let field = |wanted: &str| {
        let mut fields = cpuinfo.lines().filter_map(|line| line.split_once(':'));
        Some(fields.find(|(key, _)| key.trim() == wanted)?.1.trim()).filter(|text| !text.is_empty())
    };
    let number = |key| u32::from_str_radix(field(key)?.strip_prefix("0x")?, 16).ok();
    // Most Arm kernels give no model name, and some give only the architecture's.
    let model = field("model name").filter(|name| !name.starts_with("ARMv"));
    match model {
        Some(model) => Some(model.into()),
        None => Some(arm_name(number("CPU implementer")?, number("CPU part")?)),
    }
}

fn arm_name(implementer: u32, part: u32) -> String {
    let maker = IMPLEMENTERS.iter().find(|known| known.0 == implementer);
    let core = PARTS.iter().find(|known| (known.0, known.1) == (implementer, part));
    match (maker, core) {
        (Some((_, maker)), Some((.., core))) => format!("{maker} {core}"),
        (Some((_, maker)), None) => format!("{maker} part {part:#05x}"),
        (None, _) => format!("Implementer {implementer:#04x} part {part:#05x}"),
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    fn arm(implementer: &str, part: &str) -> String {
        format!(
            "processor\t: 0\nBogoMIPS\t: 2000.00\nFeatures\t: fp asimd sve2\n\
             CPU implementer\t: {implementer}\nCPU architecture: 8\nCPU variant\t: 0x0\n\
             CPU part\t: {part}\nCPU revision\t: 0\n\n"
        )
    }

    #[test]
    fn x86_has_a_model_name() {
        let text = "processor\t: 0\nmodel\t\t: 1\nmodel name\t: AMD EPYC 7B13: 64 cores\n";
        assert_eq!(parse(text).unwrap(), "AMD EPYC 7B13: 64 cores");
    }

    #[test]
    fn arm_is_named_by_its_first_implementer_and_part() {
        for (implementer, part, name) in [
            ("0x41", "0xd4f", "Arm Neoverse V2"),
            ("0x48", "0xd01", "HiSilicon TaiShan v110"),
            ("0x4e", "0x0ff", "NVIDIA part 0x0ff"),
            ("0x07", "0xd4f", "Implementer 0x07 part 0xd4f"),
        ] {
            assert_eq!(parse(&(arm(implementer, part) + &arm("0x41", "0xd0c"))).unwrap(), name);
        }
    }

    #[test]
    fn an_arm_kernel_s_model_name_is_used_unless_it_is_generic() {
        let named =
            |model: &str| parse(&format!("model name\t: {model}\n{}", arm("0x41", "0xd42")));
        assert_eq!(named("Kunpeng 920").unwrap(), "Kunpeng 920");
        assert_eq!(named("ARMv8 Processor rev 1 (v8l)").unwrap(), "Arm Cortex-A78AE");
        assert_eq!(named("").unwrap(), "Arm Cortex-A78AE");
    }

    #[test]
    fn other_text_has_no_name() {
        for text in ["", "processor\t: 0\nisa\t: rv64gc\n", &arm("0x41", "many")] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
