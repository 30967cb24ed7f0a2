//! Runs a call on guarded copies of its tensors, and then makes it as if it had the originals.

use super::guarded::{Guarded, Member};
use super::substitute::{Substitution, copy_back};
use crate::abi::{DLTensor, TVMFFIAny, index};
use crate::error::Result;
use crate::function::arguments;
use crate::object::Owner;
use crate::observe::call::{Call, Run};
use crate::observe::elements::{self, TensorRef};
use crate::observe::find::Found;
use crate::observe::streams::Streams;
use crate::tensor::{Layout, Tensor, TensorObj};
use crate::trace::warn_once;
use crate::value::{Any, AnyView};
use foldhash::HashMap;

pub(super) struct Copies<'a> {
    call: &'a Call<'a>,
    blocks: Vec<Guarded<'a>>,
    /// The description of each `DLTensor*` argument's copy, by the original's address.
    bare: HashMap<u64, DLTensor>,
    /// From tensor objects, and the containers that hold them, to their copies.
    objects: Substitution,
    /// What stands for each argument that is such an object.
    replaced: Vec<Option<Any>>,
}

impl<'a> Copies<'a> {
    pub(super) fn new(call: &'a Call<'a>, found: &'a [Found<'a>]) -> Result<Self> {
        let blocks = guard_all(call, found);
        let mut bare = HashMap::default();
        let mut objects = Substitution::default();
        for block in &blocks {
            for Member { found, elements } in &block.members {
                match &found.tensor {
                    TensorRef::Bare(view) => {
                        let raw = elements.layout.raw;
                        let data = raw.data.wrapping_byte_add(block.shift());
                        bare.insert(view.payload(), DLTensor { data, ..*raw });
                    }
                    TensorRef::Object(tensor) => {
                        let owner = block.owner();
                        // SAFETY: the block has a copy of every element, at that distance.
                        let copy =
                            unsafe { shifted(tensor, elements.layout, block.shift(), owner) }?;
                        objects.insert(tensor.clone().into(), copy.into());
                    }
                }
            }
        }
        let replaced = call.args.iter().map(|arg| objects.apply(arg, &|_| Ok(None)));
        let replaced = replaced.collect::<Result<_>>()?;
        Ok(Self { call, blocks, bare, objects, replaced })
    }

    pub(super) fn pass(&self, run: impl Run) -> Result<Any> {
        // A function may write to a description that it is given.
        let mut bare = self.bare.clone();
        let bare: HashMap<u64, *mut DLTensor> =
            bare.iter_mut().map(|(&address, copy)| (address, &raw mut *copy)).collect();
        let mut raw = Vec::new();
        for (arg, replaced) in self.call.args.iter().zip(&self.replaced) {
            let copy = bare.get(&arg.payload()).filter(|_| arg.type_index() == index::DLTENSOR_PTR);
            raw.push(match (copy, replaced) {
                (Some(&copy), _) => {
                    let address = AnyView::from(copy as i64);
                    TVMFFIAny { type_index: index::DLTENSOR_PTR, ..address.raw() }
                }
                (None, Some(object)) => object.raw(),
                (None, None) => arg.raw(),
            });
        }
        // SAFETY: each value is an argument, or points at what `self` or this frame keeps.
        run(unsafe { arguments(raw.as_ptr(), raw.len() as i64) }?)
    }

    /// Copies the call's writes back, points `result` at the originals, and fails if the call wrote
    /// where it must not. Its work must be done.
    pub(super) fn finish(self, result: Option<&mut Any>, streams: &Streams<'_>) -> Result<()> {
        let Self { call, mut blocks, objects, replaced, .. } = self;
        let name = call.name();
        if blocks.iter().any(|block| matches!(block.has_original_changed(), Ok(true))) {
            let notice = format_args!(
                "a tensor of `{name}` was written through another reference during the call, \
                 which under check=bounds has a copy, so its results may be wrong; the filter \
                 -{name} leaves it out"
            );
            warn_once(format_args!("shares {name}"), notice);
        }
        let mut verdict = Ok(());
        for block in &mut blocks {
            verdict = verdict.and(block.finish(call));
        }
        drop(replaced);
        copy_back(objects, result, &|tensor| view_of_original(&blocks, tensor))?;
        // A GPU's stream keeps the tensors of finished work for a while, which tells nothing.
        if streams.is_empty() && blocks.iter().any(Guarded::is_in_use) {
            let notice = format_args!(
                "`{name}` keeps a tensor that it is given, which under check=bounds is a copy, so \
                 later writes to one miss the other; the filter -{name} leaves it out"
            );
            warn_once(format_args!("keeps {name}"), notice);
        }
        verdict
    }
}

/// A tensor that cannot be copied is passed as it is, and the user is told.
fn guard_all<'a>(call: &Call<'_>, found: &'a [Found<'a>]) -> Vec<Guarded<'a>> {
    let mut members = Vec::new();
    for found in found {
        if let Some(elements) = call.or_warn(found, found.tensor.elements()) {
            members.push(Some(Member { found, elements }));
        }
    }
    let blocks = elements::blocks(members.iter().flatten().map(|member| member.elements.memory));
    let mut guarded = Vec::new();
    for (number, block) in blocks.into_iter().enumerate() {
        let own: Vec<_> = block.members.iter().filter_map(|&at| members[at].take()).collect();
        let first = own[0].found;
        guarded.extend(call.or_warn(first, Guarded::new(block.memory, own, number)));
    }
    guarded
}

/// If the call made `tensor` as a view of a copy, the same view of the original.
fn view_of_original(blocks: &[Guarded<'_>], tensor: &TensorObj) -> Result<Option<Tensor>> {
    let view = TensorRef::Object(tensor.to_owned());
    let Ok(elements) = view.elements() else { return Ok(None) };
    for block in blocks {
        let Some(holder) = block.holder_of(elements.memory) else { continue };
        let owner = match &holder.found.tensor {
            TensorRef::Object(original) => Owner::of(original.clone().into_object()),
            TensorRef::Bare(_) => Owner::nothing(),
        };
        // SAFETY: the view lies within the original, which the owner keeps. A bare original is the
        // caller's to keep, as it would have been for the function's own view of it.
        return unsafe { shifted(tensor, elements.layout, block.shift().wrapping_neg(), owner) }
            .map(Some);
    }
    Ok(None)
}

/// A tensor like `tensor`, whose layout is `layout`, `shift` bytes further on.
///
/// # Safety
/// The memory there is valid for as long as the new tensor is used.
unsafe fn shifted(
    tensor: &TensorObj,
    layout: Layout<'_>,
    shift: usize,
    owner: Owner,
) -> Result<Tensor> {
    let data = layout.raw.data.wrapping_byte_add(shift);
    let description = layout.description().at(data, layout.raw.byte_offset);
    // SAFETY: the memory is valid, as this function requires.
    unsafe { Tensor::wrap(description.layout()?, tensor.flags(), || owner) }
}
