//! What each generation of chips lacks. ACL has no query for it, so it is inferred from the name.
#![forbid(unsafe_code)]

#[derive(Debug, PartialEq)]
pub(super) struct Features {
    pub(super) has_capture: bool,
    pub(super) has_wide_fills: bool,
}

/// An unknown chip is assumed to have every feature; ACL returns an error if it does not.
pub(super) fn features(name: &str) -> Features {
    let (has_capture, has_wide_fills) = match name.strip_prefix("Ascend").unwrap_or("").as_bytes() {
        // Atlas A2 is 910B1 and so on, and A3 is 910_9391 and so on.
        [b'9', b'1', b'0', b'B' | b'_', b'0'..=b'9', ..] => (true, true),
        [b'3', b'1', b'0', b'P', ..] => (true, false),
        [b'9' | b'3', b'1', b'0', ..] => (false, false),
        _ => (true, true),
    };
    Features { has_capture, has_wide_fills }
}

#[test]
fn only_the_first_generations_lack_anything() {
    for (names, has_capture, has_wide_fills) in [
        (&["Ascend910A", "Ascend910B", "Ascend910ProB", "Ascend310B4"][..], false, false),
        (&["Ascend310P3"], true, false),
        (&["Ascend910B3", "Ascend910B2C", "Ascend910_9391", "Ascend950PR_9599", ""], true, true),
    ] {
        for name in names {
            assert_eq!(features(name), Features { has_capture, has_wide_fills }, "{name}");
        }
    }
}
