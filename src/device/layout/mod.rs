//! The geometry of copies. Nothing here knows a driver or keeps state.

mod view;

mod overlap;
mod plan;

pub(super) mod host_copy;

pub(super) use overlap::Overlap;
pub(super) use plan::{Dim, Plan, walk};
pub(super) use view::{Tail, View};

/// Copies the elements of one view to another.
///
/// # Safety
/// The host can read `from` and write `to`. They have one shape and dtype, and do not overlap.
pub(super) unsafe fn copy_on_host(from: &View, to: &View) {
    let (from, from_tail) = from.split_tail();
    let (to, to_tail) = to.split_tail();
    // SAFETY: the plan and the tails lie within the views, which the host can read and write.
    unsafe {
        if !to.is_empty() {
            host_copy::copy(&Plan::new(&from, &to));
        }
        if let (Some(from), Some(to)) = (from_tail, to_tail) {
            let source = from.byte.address as *const u8;
            let target = to.byte.address as *mut u8;
            *target = to.merge(*source, *target);
        }
    }
}

#[cfg(test)]
mod tests;
