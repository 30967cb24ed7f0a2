//! Finds the arguments of a staged call that share bytes, which separate copies would hide.
#![forbid(unsafe_code)]

use super::argument::Staged;
use crate::device::layout::{Overlap, Plan, View, walk};
use crate::error::{Result, TryPush, try_collect};
use crate::value::AnyView;
use std::convert::Infallible;
use std::ops::Range;

/// The memory of a tensor argument.
struct Extent<'a> {
    view: View<'a>,
    /// Its index among the staged arguments, if it is one.
    staged: Option<usize>,
}

/// Marks each written argument that shares bytes with another, by a sweep over their addresses.
pub(super) fn find_aliases<'a>(staged: &mut [Staged<'a>], args: &'a [AnyView<'_>]) -> Result<()> {
    let extents = sorted_extents(staged, args)?;
    for (at, first) in extents.iter().enumerate() {
        let [_, first_end] = first.view.bounds();
        for second in &extents[at + 1..] {
            let [second_start, _] = second.view.bounds();
            if second_start > first_end {
                break;
            }
            let is_written =
                |extent: &Extent| extent.staged.is_some_and(|at| staged[at].direction.writes);
            if (is_written(first) || is_written(second)) && share_bytes(&first.view, &second.view)?
            {
                note_alias(staged, first.staged, second.staged);
                note_alias(staged, second.staged, first.staged);
            }
        }
    }
    Ok(())
}

/// The memory of all tensor arguments that have any, from the lowest address up.
fn sorted_extents<'a>(staged: &[Staged<'a>], args: &'a [AnyView<'_>]) -> Result<Vec<Extent<'a>>> {
    let mut extents = Vec::new();
    let mut is_staged = try_collect(args.iter().map(|_| Ok(false)))?;
    for (index, arg) in staged.iter().enumerate() {
        extents.try_push(Extent { view: arg.host.view.clone(), staged: Some(index) })?;
        for &position in &arg.positions {
            is_staged[position] = true;
        }
    }
    for (arg, is_staged) in args.iter().zip(is_staged) {
        if !is_staged
            && let Some(Ok(layout)) = arg.tensor_layout()
            && let Ok(view) = View::of(layout)
        {
            extents.try_push(Extent { view, staged: None })?;
        }
    }
    extents.retain(|extent| !extent.view.is_empty());
    extents.sort_unstable_by_key(|extent| extent.view.bounds());
    Ok(extents)
}

/// An argument that is declared as only read gets the contents from before the call, so it is no
/// conflict.
fn note_alias(staged: &mut [Staged], index: Option<usize>, other: Option<usize>) {
    let Some(index) = index.filter(|&index| staged[index].direction.writes) else { return };
    let other = other.map(|other| &staged[other]);
    let conflict = other.filter(|other| other.direction.writes || other.direction.is_assumed);
    let conflict = conflict.map(|conflict| conflict.positions[0]);
    staged[index].conflict = staged[index].conflict.or(conflict);
    staged[index].is_aliased = true;
}

/// Decides views that interleave by marking the bytes of one, and looking through the other.
fn share_bytes(first: &View, second: &View) -> Result<bool> {
    match first.overlap(second) {
        Overlap::Undecided => {}
        decided => return Ok(decided == Overlap::Yes),
    }
    let low = first.bounds()[0].min(second.bounds()[0]) as usize;
    let high = first.bounds()[1].max(second.bounds()[1]) as usize;
    let mut is_in_first = Vec::new();
    is_in_first.try_reserve_exact(high - low + 1)?;
    is_in_first.resize(high - low + 1, false);
    for_each_run(first, |run| is_in_first[run.start - low..run.end - low].fill(true));
    let mut is_shared = false;
    for_each_run(second, |run| {
        is_shared |= is_in_first[run.start - low..run.end - low].contains(&true)
    });
    Ok(is_shared)
}

/// Visits the addresses of each contiguous run of a view.
fn for_each_run(view: &View, mut visit: impl FnMut(Range<usize>)) {
    let plan = Plan::new(view, view);
    let mut visit = |start, _| {
        visit(start..start + plan.run);
        Ok::<_, Infallible>(())
    };
    let Ok(()) = walk(&plan.dims, plan.from, plan.to, &mut visit);
}
