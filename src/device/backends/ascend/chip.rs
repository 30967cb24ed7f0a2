//! What must be inferred from a chip's name, since ACL cannot be asked.
#![forbid(unsafe_code)]

/// Whether it is known to have `aclrtMemsetD32Async`, which elsewhere reports success and does
/// nothing. Atlas A2 is 910B1 and so on, and A3 is 910_9391 and so on.
pub(super) fn has_wide_fills(name: &str) -> bool {
    let model = name.strip_prefix("Ascend").unwrap_or("").as_bytes();
    matches!(model, [b'9', b'1', b'0', b'B' | b'_', b'0'..=b'9', ..] | [b'9', b'5', b'0', ..])
}

#[test]
fn an_old_or_unknown_chip_has_no_wide_fills() {
    for name in ["Ascend910B3", "Ascend910B2C", "Ascend910_9391", "Ascend950PR_9599"] {
        assert!(has_wide_fills(name), "{name}");
    }
    for name in ["Ascend910A", "Ascend910B", "Ascend910ProB", "Ascend310P3", "Ascend610", ""] {
        assert!(!has_wide_fills(name), "{name}");
    }
}
