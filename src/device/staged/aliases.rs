//! Finds the arguments of a staged call that share bytes, which separate copies would hide.
#![forbid(unsafe_code)]

use super::argument::Staged;
use crate::device::layout::{Overlap, Plan, View, walk};
use crate::error::{Result, TryPush, try_collect};
use crate::value::AnyView;
use std::convert::Infallible;
use std::ops::Range;

/// Marks each written argument that shares bytes with another, by a sweep over their addresses.
pub(super) fn find_aliases(staged: &mut [Staged], args: &[AnyView<'_>]) -> Result<()> {
    let mut is_staged = try_collect(args.iter().map(|_| Ok(false)))?;
    staged.iter().flat_map(|arg| &arg.positions).for_each(|&at| is_staged[at] = true);
    let unstaged = args.iter().zip(is_staged).filter(|(_, is_staged)| !is_staged);
    let unstaged = unstaged.filter_map(|(arg, _)| View::of(arg.tensor_layout()?.ok()?).ok());
    // Each with its index in `staged`, if it has one.
    let mut views = Vec::new();
    views.try_extend(staged.iter().map(|arg| arg.host.view.clone()).zip((0..).map(Some)))?;
    views.try_extend(unstaged.map(|view| (view, None)))?;
    views.retain(|(view, _)| !view.is_empty());
    views.sort_unstable_by_key(|(view, _)| view.bounds());
    for (at, (first, first_index)) in views.iter().enumerate() {
        let later = views[at + 1..].iter();
        for (second, second_index) in later.take_while(|it| it.0.bounds()[0] <= first.bounds()[1]) {
            let pair = [*first_index, *second_index];
            let is_written =
                pair.iter().flatten().any(|&index: &usize| staged[index].direction.writes);
            if is_written && share_bytes(first, second)? {
                note_alias(staged, pair[0], pair[1]);
                note_alias(staged, pair[1], pair[0]);
            }
        }
    }
    Ok(())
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
