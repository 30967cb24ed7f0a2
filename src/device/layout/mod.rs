//! The geometry of copies. Nothing here knows a driver or keeps state.

mod view;

mod overlap;
mod plan;

pub(super) mod host_copy;

pub(super) use overlap::Overlap;
pub(super) use plan::{Dim, Plan, walk};
pub(super) use view::View;

/// Copies the elements of one view to another.
///
/// # Safety
/// The host can read `from` and write `to`. They have one shape and dtype, and do not overlap.
pub(super) unsafe fn copy_on_host(from: &View, to: &View) {
    let ((from, from_tail), (to, to_tail)) = (from.split_tail(), to.split_tail());
    // SAFETY: by the caller's promise; a tail is the last byte of its view.
    unsafe {
        if !to.is_empty() {
            host_copy::copy(&Plan::new(&from, &to));
        }
        if let (Some(from), Some(to)) = (from_tail, to_tail) {
            let target = to.byte.address as *mut u8;
            *target = to.merge(*(from.byte.address as *const u8), *target);
        }
    }
}

#[cfg(test)]
mod tests;
