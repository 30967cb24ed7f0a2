//! The fuzzer's way into the reader.
#![forbid(unsafe_code)]

use super::compare::Comparison;
use super::decode::decode;
use super::encode;
use super::record::{self, CallRecord, Contents, ResultRecord, damaged};
use crate::error::Result;
use crate::observe::find::ValuePath;
use crate::tensor::HOST;

/// Reads a record, with its checksum put right and 64 bytes in each block. Whatever is accepted
/// must have every element inside its memory, and be the same as itself.
pub(crate) fn read_for_fuzzing(input: &[u8]) -> Result<()> {
    _ = record::read::<CallRecord>(input);

    let last_comma = input.iter().rposition(|&byte| byte == b',').unwrap_or(0);
    let record: ResultRecord = record::read(&record::seal(input[..last_comma].into()))?;
    let Contents::Saved(values) = record.contents else { return Err(damaged("it has no values")) };
    let read = || decode(&values, |_| Ok(&[0x7f; 64]), &|_| HOST);
    let first = read()?;
    let second = read()?;
    first.lend_arguments(|args| encode::snapshot(args, None, |_, _| Ok(())))?;
    let mut comparison = Comparison::default();
    for (saved, now) in first.arguments.iter().zip(&second.arguments) {
        assert_eq!(comparison.difference(saved, now, ValuePath::Result)?, None);
    }
    Ok(())
}

/// Most of the reader's checks are on numbers, which a fuzzer is slow to get to their extremes.
#[test]
fn any_number_in_a_record_may_be_extreme() {
    let record = include_str!("../../../tests/fuzz/dump/every-value");
    let values = record.find(r#""arguments""#).unwrap();
    let is_digit = |at: usize| record.as_bytes()[at].is_ascii_digit();
    let mut accepted = 0;
    let mut refused = 0;
    for start in (values..record.len()).filter(|&at| is_digit(at) && !is_digit(at - 1)) {
        let end = (start..).find(|&at| !is_digit(at)).unwrap();
        for number in [0, -1, 7, 255, 1 << 31, 1 << 61, i64::MAX, i64::MIN] {
            let changed = format!("{}{number}{}", &record[..start], &record[end..]);
            match read_for_fuzzing(changed.as_bytes()) {
                Ok(()) => accepted += 1,
                Err(_) => refused += 1,
            }
        }
    }
    assert!(accepted > 100 && refused > 100, "{accepted} accepted and {refused} refused");
}
