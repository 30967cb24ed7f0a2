//! Finds a write to an input: a tensor that is read-only, or is declared as only read.
#![forbid(unsafe_code)]

use super::{Check, Operand};
use crate::error::{Error, Result};
use crate::observe::call::Call;
use crate::observe::find::CallTensor;
use crate::observe::memory::{AliasGroup, alias_groups};
use crate::value::Any;

struct ReadOnlyCheck<'a> {
    call: &'a Call<'a>,
    snapshots: Vec<Snapshot<'a>>,
}

/// Overlapping tensors of which at least one is an input, and their bytes before the call.
struct Snapshot<'a> {
    group: AliasGroup<'a, Operand<'a>>,
    bytes: Vec<u8>,
}

pub(super) fn begin<'a>(
    call: &'a Call<'a>,
    tensors: &'a [CallTensor<'a>],
) -> Result<Box<dyn Check + 'a>> {
    let mut snapshots = Vec::new();
    for group in alias_groups(Operand::all(call, tensors), |operand| operand.elements.memory) {
        if let Some(input) = group.members.iter().find(|operand| operand.call_tensor.is_input())
            && let Some(bytes) = call.or_warn(input.call_tensor, group.memory.to_vec())
        {
            snapshots.push(Snapshot { group, bytes });
        }
    }
    Ok(Box::new(ReadOnlyCheck { call, snapshots }))
}

impl Check for ReadOnlyCheck<'_> {
    fn finish(self: Box<Self>, _result: &mut Any) -> Result<()> {
        for Snapshot { group, bytes: mut expected } in self.snapshots {
            let now = self.call.or_warn(group.members[0].call_tensor, group.memory.to_vec());
            let Some(now) = now else { continue };
            // A call in place changes its input through its output.
            for output in group.members.iter().filter(|operand| !operand.call_tensor.is_input()) {
                let offset = group.memory.offset_of(output.elements.memory);
                for run in output.elements.geometry.runs(offset) {
                    expected[run.clone()].copy_from_slice(&now[run]);
                }
            }
            for operand in &group.members {
                let offset = group.memory.offset_of(operand.elements.memory);
                refuse_written_input(self.call, operand, &expected[offset..], &now[offset..])?;
            }
        }
        Ok(())
    }
}

/// Fails if the tensor is an input, and has changed. Both slices start at its lowest element.
pub(super) fn refuse_written_input(
    call: &Call<'_>,
    operand: &Operand<'_>,
    before: &[u8],
    now: &[u8],
) -> Result<()> {
    let Some(why_input) = operand.call_tensor.why_input() else { return Ok(()) };
    let Some(index) = operand.elements.geometry.first_difference(before, now) else {
        return Ok(());
    };
    let CallTensor { path, tensor, .. } = operand.call_tensor;
    Err(Error::runtime(format!(
        "`{}` wrote to {path}, which {why_input}, first at index {index:?} ({tensor})",
        call.name(),
    )))
}
