//! Finds a write outside a tensor. The call runs on guarded copies of its tensors, and what it
//! wrote to their elements is then copied back.

mod guarded;
mod substitute;

use super::{Check, Operand};
use crate::error::Result;
use crate::observe::arguments::Argument;
use crate::observe::call::Call;
use crate::observe::elements::TensorRef;
use crate::observe::find::CallTensor;
use crate::observe::memory::alias_groups;
use crate::observe::streams::gpus_of;
use crate::tensor::{Tensor, TensorObj};
use crate::trace::warn_once;
use crate::value::Any;
use foldhash::HashMap;
use guarded::GuardedCopy;
use substitute::Substitution;

struct BoundsCheck<'a> {
    call: &'a Call<'a>,
    copies: Vec<GuardedCopy<'a>>,
    /// From tensor objects, and the containers that hold them, to their copies.
    substitution: Substitution,
    arguments: Vec<Argument<'a>>,
    uses_gpu: bool,
}

pub(super) fn begin<'a>(
    call: &'a Call<'a>,
    tensors: &'a [CallTensor<'a>],
) -> Result<Box<dyn Check + 'a>> {
    let copies = copy_all(call, tensors);

    let mut substitution = Substitution::default();
    // The copy of each `DLTensor*` argument, by the original's address.
    let mut bare_copies = HashMap::default();
    for copy in &copies {
        for operand in copy.operands() {
            let tensor = copy.tensor_for(operand)?;
            match &operand.call_tensor.tensor {
                TensorRef::Object(original) => {
                    substitution.insert(original.clone().into(), tensor.into());
                }
                TensorRef::Bare(original) => {
                    bare_copies.insert(original.payload(), tensor);
                }
            }
        }
    }

    let mut arguments = Vec::new();
    for &arg in call.args {
        if let Some(original @ TensorRef::Bare(_)) = TensorRef::of_argument(arg)
            && let Some(copy) = bare_copies.get(&arg.payload())
        {
            let has_strides = original.layout()?.strides.is_some();
            arguments.push(Argument::Bare { tensor: copy.clone(), has_strides });
        } else if let Some(copy) = substitution.apply(&arg, &|_| Ok(None))? {
            arguments.push(Argument::Owned(copy));
        } else {
            arguments.push(Argument::View(arg));
        }
    }
    let uses_gpu = !gpus_of(tensors).is_empty();
    Ok(Box::new(BoundsCheck { call, copies, substitution, arguments, uses_gpu }))
}

/// A tensor that cannot be copied is passed as it is, and the user is told.
fn copy_all<'a>(call: &Call<'_>, tensors: &'a [CallTensor<'a>]) -> Vec<GuardedCopy<'a>> {
    let groups = alias_groups(Operand::all(call, tensors), |operand| operand.elements.memory);
    let mut copies = Vec::new();
    for (number, group) in groups.into_iter().enumerate() {
        let first = group.members[0].call_tensor;
        if let Some(copy) = call.or_warn(first, GuardedCopy::new(group, number)) {
            copies.push(copy);
        }
    }
    copies
}

impl Check for BoundsCheck<'_> {
    fn arguments(&self) -> Option<&[Argument<'_>]> {
        Some(&self.arguments)
    }

    fn finish(self: Box<Self>, result: &mut Any) -> Result<()> {
        self.copy_back(Some(result))
    }

    fn finish_after_failure(self: Box<Self>) {
        // The caller gets the earlier error.
        let _ = self.copy_back(None);
    }
}

impl BoundsCheck<'_> {
    /// Copies the call's writes back, and points `result` at the originals.
    fn copy_back(self, result: Option<&mut Any>) -> Result<()> {
        let Self { call, mut copies, substitution, arguments, uses_gpu } = self;
        let name = call.name();
        if copies.iter().any(|copy| matches!(copy.has_original_changed(), Ok(true))) {
            let notice = format_args!(
                "a tensor of `{name}` was written through another reference during the call, \
                 which under check=bounds has a copy, so its results may be wrong; the filter \
                 -{name} leaves it out"
            );
            warn_once(format_args!("shares {name}"), notice);
        }

        // Every copy is written back, and the first error is kept.
        let mut verdict = Ok(());
        for copy in &mut copies {
            let finished = copy.finish(call);
            verdict = verdict.and(finished);
        }
        drop(arguments);
        substitution.undo(result, &|tensor| view_of_original(&copies, tensor))?;

        // A GPU's stream keeps the tensors of finished work for a while, which proves nothing.
        if !uses_gpu && copies.iter().any(GuardedCopy::is_in_use) {
            let notice = format_args!(
                "`{name}` keeps a tensor that it is given, which under check=bounds is a copy, so \
                 later writes to one miss the other; the filter -{name} leaves it out"
            );
            warn_once(format_args!("keeps {name}"), notice);
        }
        verdict
    }
}

/// If the call made `view` from a copy, the same view of the original.
fn view_of_original(copies: &[GuardedCopy<'_>], view: &TensorObj) -> Result<Option<Tensor>> {
    let flags = view.flags();
    let view = TensorRef::Object(view.to_owned());
    let Ok(elements) = view.elements() else { return Ok(None) };
    copies.iter().find_map(|copy| copy.view_of_original(&elements, flags)).transpose()
}
