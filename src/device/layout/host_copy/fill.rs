//! Fills the host's memory: writes the first run, then copies it along each axis.

use super::{Dim, Plan, copy};
use std::ptr::copy_nonoverlapping;

/// # Safety
/// The host can write the plan's target, which does not hold `element`.
pub(in crate::device) unsafe fn fill(plan: &Plan, element: &[u8]) {
    /// The most that one step of doubling copies, so that its source stays in the cache.
    const PIECE: usize = 16 << 10;
    let first = plan.to as *mut u8;
    // SAFETY: the target is writable, and each copy is from a written part of it to another part.
    unsafe {
        if element.iter().all(|&byte| byte == element[0]) {
            first.write_bytes(element[0], plan.run);
        } else {
            copy_nonoverlapping(element.as_ptr(), first, element.len());
            let mut written = element.len();
            let piece = PIECE.next_multiple_of(element.len());
            while written < plan.run {
                let more = written.min(plan.run - written).min(piece);
                copy_nonoverlapping(first, first.add(written), more);
                written += more;
            }
        }
        for (axis, dim) in plan.dims.iter().enumerate().rev() {
            let rest = Dim { extent: dim.extent - 1, from: 0, to: dim.to };
            let inner = plan.dims[axis + 1..].iter().map(|dim| Dim { from: 0, ..*dim });
            let dims = std::iter::once(rest).chain(inner).collect();
            copy(&Plan { from: plan.to, to: plan.to + dim.to as usize, dims, ..*plan });
        }
    }
}
