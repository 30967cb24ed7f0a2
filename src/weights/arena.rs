//! New memory for tensors that are about to be read onto the CPU.
//!
//! Most of a read into new memory is page faults, and huge pages avoid nearly all of them. Few
//! tensors span whole huge pages, so a read's larger tensors lie side by side in one anonymous
//! mapping. Each still gives its own pages back when it is dropped.

use super::ALIGNMENT;
use super::part::Part;
use crate::abi::DLDevice;
use crate::device;
use crate::error::{Error, Result, try_collect};
use crate::object::Owner;
use crate::os::{self, Advice, Mapping};
use crate::tensor::Tensor;
use std::ops::Range;
use std::sync::Arc;

const HUGE_PAGE_BYTES: usize = 2 << 20;
/// A smaller tensor is allocated alone. A tensor's first and last pages are shared, and so last as
/// long as the mapping, which would keep most of a small one.
const SMALLEST_BYTES: usize = 64 << 10;

/// One tensor's share of the mapping.
struct MappedRange {
    mapping: Arc<Mapping>,
    offsets: Range<usize>,
}

impl Drop for MappedRange {
    fn drop(&mut self) {
        // SAFETY: only one tensor used the range, and it is gone.
        unsafe { self.mapping.discard(self.offsets.clone()) }
    }
}

/// The bytes that a part takes in the mapping, or 0 if it is allocated alone.
fn room_for(part: &Part<'_>) -> usize {
    if part.bytes < SMALLEST_BYTES { 0 } else { part.bytes.next_multiple_of(ALIGNMENT) }
}

/// Allocates a compact tensor for each part, and has `fill` write them.
pub(super) fn allocate(
    parts: &[Part<'_>],
    cpu: DLDevice,
    fill: impl FnOnce(&[Tensor]) -> Result<()>,
) -> Result<Vec<Tensor>> {
    let size: usize = parts.iter().map(room_for).sum();
    let mut mapping = None;
    if size >= 2 * HUGE_PAGE_BYTES {
        let Ok(new) = Mapping::anonymous(size) else {
            return Err(Error::no_memory(format_args!("{size} bytes of weights")));
        };
        os::advise(new.addresses(), Advice::HugePages);
        mapping = Some(Arc::new(new));
    }

    let mut used = 0;
    let tensors = try_collect(parts.iter().map(|part| {
        let Some(mapping) = mapping.as_ref().filter(|_| room_for(part) > 0) else {
            return device::empty(part.describe(cpu).layout()?);
        };
        let placed = part.describe(cpu).at(mapping.start().wrapping_add(used).cast(), 0);
        let range =
            MappedRange { mapping: Arc::clone(mapping), offsets: used..used + room_for(part) };
        used = range.offsets.end;
        // SAFETY: the range has room for the part, and keeps the mapping.
        unsafe { Tensor::wrap(placed.layout()?, 0, || Owner::boxed(range)) }
    }))?;
    fill(&tensors)?;

    // The huge pages stay, but the kernel will not rebuild one that a dropped tensor has broken up.
    if let Some(mapping) = mapping {
        os::advise(mapping.addresses(), Advice::NoHugePages);
    }
    Ok(tensors)
}
