//! Finds a write to a tensor that is read-only, or is declared as an input.
#![forbid(unsafe_code)]

use crate::error::{Error, Result};
use crate::observe::call::Call;
use crate::observe::elements::{self, Elements};
use crate::observe::find::Found;
use crate::observe::geometry::Geometry;
use std::ops::ControlFlow::{Break, Continue};

pub(super) struct Before<'a> {
    call: &'a Call<'a>,
    tensors: Vec<(&'a Found<'a>, Elements<'a>)>,
    /// Each block of memory that holds a protected tensor, with its bytes.
    blocks: Vec<(elements::Block<'a>, Vec<u8>)>,
}

impl<'a> Before<'a> {
    pub(super) fn new(call: &'a Call<'a>, found: &'a [Found<'a>]) -> Self {
        let located =
            |found: &'a Found| Some((found, call.or_warn(found, found.tensor.elements())?));
        let tensors: Vec<_> = found.iter().filter_map(located).collect();
        let mut blocks = Vec::new();
        for block in elements::blocks(tensors.iter().map(|(_, elements)| elements.memory)) {
            let mut members = block.members.iter().map(|&member| tensors[member].0);
            if let Some(protected) = members.find(|found| found.protection().is_some())
                && let Some(bytes) = call.or_warn(protected, block.memory.to_vec())
            {
                blocks.push((block, bytes));
            }
        }
        Self { call, tensors, blocks }
    }

    pub(super) fn check(self) -> Result<()> {
        for (block, mut expected) in self.blocks {
            let members = || block.members.iter().map(|&member| &self.tensors[member]);
            let offset = |elements: &Elements| elements.memory.start() - block.memory.start();
            let first = self.tensors[block.members[0]].0;
            let Some(now) = self.call.or_warn(first, block.memory.to_vec()) else { continue };
            // A call in place changes its input through its output.
            for (_, elements) in members().filter(|(found, _)| found.protection().is_none()) {
                elements.geometry.for_each_run(offset(elements), |run| {
                    expected[run.clone()].copy_from_slice(&now[run]);
                });
            }
            for (found, elements) in members() {
                let at = offset(elements);
                refuse_write(self.call, found, &elements.geometry, &expected[at..], &now[at..])?;
            }
        }
        Ok(())
    }
}

/// Fails if the tensor is protected and has changed. Both slices start at its lowest element.
pub(super) fn refuse_write(
    call: &Call<'_>,
    found: &Found<'_>,
    geometry: &Geometry,
    before: &[u8],
    now: &[u8],
) -> Result<()> {
    let Some(protection) = found.protection() else { return Ok(()) };
    if !geometry.any_run(|run| before[run.clone()] != now[run]) {
        return Ok(());
    }
    let index = geometry.walk(geometry, |index, [start, _]| {
        let element = start..start + geometry.element;
        if before[element.clone()] == now[element] { Continue(()) } else { Break(index.to_vec()) }
    });
    Err(Error::runtime(format!(
        "`{}` wrote to {}, which {protection}, first at index {:?} ({})",
        call.name(),
        found.place,
        index.unwrap_or_default(),
        found.tensor
    )))
}
