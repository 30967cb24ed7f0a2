//! Views, plans and overlap, against enumeration.

use super::*;
use proptest::prelude::*;
use std::collections::HashSet;

type Axes = Vec<(usize, isize)>;

fn offsets(address: usize, axes: &[(usize, isize)]) -> Vec<usize> {
    axes.iter().fold(vec![address], |found, &(extent, stride)| {
        let along = |at: usize| (0..extent as isize).map(move |i| (at as isize + i * stride) as _);
        found.into_iter().flat_map(along).collect()
    })
}

fn axes() -> impl Strategy<Value = Axes> {
    prop::collection::vec((2..5usize, -40..40isize), 0..4)
}

proptest! {
    #[test]
    fn overlap_agrees_with_enumeration(a in axes(), b in axes(), shift in 0..60usize) {
        let first = View::of_axes(1000, &a);
        let second = View::of_axes(1000 + shift, &b);
        let own: HashSet<_> = offsets(1000, &a).into_iter().collect();
        let shares = offsets(1000 + shift, &b).iter().any(|at| own.contains(at));
        prop_assert_eq!(first.overlap(&second), if shares { Overlap::Yes } else { Overlap::No });
        let repeats = own.len() < offsets(1000, &a).len();
        prop_assert_eq!(first.overlaps_itself().unwrap(), repeats);
    }

    #[test]
    fn a_plan_pairs_the_same_bytes(source in axes(), is_reversed: bool) {
        let mut target = source.clone();
        let mut stride = if is_reversed { -1 } else { 1 };
        for axis in target.iter_mut().rev() {
            (axis.1, stride) = (stride, stride * axis.0 as isize);
        }
        let plan = Plan::new(&View::of_axes(1000, &source), &View::of_axes(5000, &target));
        let mut pairs = HashSet::new();
        let Ok(()) = walk::<std::convert::Infallible>(&plan.dims, plan.from, plan.to, &mut |a, b| {
            pairs.extend((0..plan.run).map(|at| (a + at, b + at)));
            Ok(())
        });
        let expected = offsets(1000, &source).into_iter().zip(offsets(5000, &target));
        prop_assert_eq!(pairs, expected.collect());
    }
}

#[test]
fn interleaved_columns_are_disjoint_at_any_length() {
    let rows = 1 << 40;
    let left = View::of_axes(64, &[(rows, 4), (2, 1)]);
    assert_eq!(left.overlap(&View::of_axes(66, &[(rows, 8), (2, 1)])), Overlap::No);
    assert_eq!(left.overlap(&View::of_axes(65, &[(rows, 8), (2, 1)])), Overlap::Yes);
    let far = View::of_axes(65 + (1 << 30), &[(rows, 8), (2, 1)]);
    assert_eq!(left.overlap(&far), Overlap::Undecided);
}

#[test]
fn a_compact_copy_is_one_run() {
    let axes = [(3, 20), (4, 5), (5, 1)];
    let plan = Plan::new(&View::of_axes(100, &axes), &View::of_axes(200, &axes));
    assert_eq!((plan.run, plan.dims.len()), (60, 0));
}

#[test]
fn large_dense_views_overlap_if_their_ranges_do() {
    let first = View::of_axes(64, &[(1 << 20, 1)]);
    assert_eq!(first.overlap(&View::of_axes(65, &[(1024, 1), (1024, 1024)])), Overlap::Yes);
}

#[test]
fn a_large_broadcast_or_sliding_window_overlaps_itself() {
    assert!(View::of_axes(64, &[(2, 0), (1 << 40, 16)]).overlaps_itself().unwrap());
    assert!(View::of_axes(64, &[(1 << 40, 1), (3, 1)]).overlaps_itself().unwrap());
}
