//! Each instruction set's loops against a copy of one byte at a time.

use super::portable::Portable;
use super::{Dim, Plan, copy, copy_by_planes, fill};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const UNTOUCHED: u8 = 0xEE;

/// The offsets of each run at both ends, from the first run's.
fn offsets(dims: &[Dim]) -> Vec<(isize, isize)> {
    dims.iter().fold(vec![(0, 0)], |outer, dim| {
        let along = |(from, to)| {
            (0..dim.extent as isize).map(move |i| (from + i * dim.from, to + i * dim.to))
        };
        outer.into_iter().flat_map(along).collect()
    })
}

/// Compares the whole target, so a write between or beside its elements fails too. Both ends start
/// at odd addresses.
fn assert_copies(run: usize, dims: &[Dim]) {
    let offsets = offsets(dims);
    let first = 1 - offsets.iter().map(|at| at.0).min().unwrap();
    let source_bytes = (first + offsets.iter().map(|at| at.0).max().unwrap()) as usize + run;
    let source: Vec<u8> =
        (0..source_bytes as u32).map(|i| (i.wrapping_mul(0x9E37_79B1) >> 24) as u8).collect();
    let mut expected = vec![UNTOUCHED; offsets.last().unwrap().1 as usize + run + 64];
    for (from, to) in offsets {
        for byte in 0..run {
            expected[1 + to as usize + byte] = source[(first + from) as usize + byte];
        }
    }
    for is_portable in [true, false] {
        let mut target = vec![UNTOUCHED; expected.len()];
        let from = source.as_ptr() as usize + first as usize;
        let to = target.as_mut_ptr() as usize;
        let plan = Plan { from, to: to + 1, element: run, run, dims: dims.into() };
        // SAFETY: each buffer holds every offset of its end.
        unsafe { if is_portable { copy_by_planes(&plan, Portable) } else { copy(&plan) } };
        let dims: Vec<_> = dims.iter().map(|dim| (dim.extent, dim.from, dim.to)).collect();
        assert!(target == expected, "portable: {is_portable}, runs of {run}, dims {dims:?}");
    }
}

fn dim(extent: usize, from: usize, to: usize) -> Dim {
    Dim { extent, from: from as isize, to: to as isize }
}

#[test]
fn transposes_are_right_on_each_side_of_a_block_and_of_a_tile() {
    for size in [1, 2, 4, 8] {
        let sides = [2, 3, 4, 5, 17, 16 / size, 32 / size - 1, 32 / size, 256 / size + 1];
        for (rows, columns) in sides.into_iter().flat_map(|rows| sides.map(|side| (rows, side))) {
            assert_copies(
                size,
                &[dim(rows, size, columns * size), dim(columns, rows * size, size)],
            );
        }
    }
}

#[test]
fn transposes_into_rows_a_power_of_two_apart_are_right() {
    for size in [1, 2, 4, 8] {
        for (rows, columns) in [(16 / size, 32 / size), (1024 / size + 3, 64 / size + 5)] {
            assert_copies(size, &[dim(rows, size, 1024), dim(columns, rows * size, size)]);
        }
    }
}

#[test]
fn channels_are_separated_and_interleaved() {
    for size in [1, 2, 4, 8] {
        for channels in 2..=4 {
            let pixels = 131;
            let pixel = channels * size;
            assert_copies(size, &[dim(channels, size, pixels * size), dim(pixels, pixel, size)]);
            assert_copies(size, &[dim(pixels, size, pixel), dim(channels, pixels * size, size)]);
        }
    }
}

#[test]
fn rows_of_every_small_stride_are_right() {
    for size in [1, 2, 4, 8] {
        for from in -2 * size..=5 * size {
            let columns = Dim { extent: 131, from, to: size };
            assert_copies(size as usize, &[dim(2, 6000, 1100), columns]);
        }
    }
}

#[test]
fn runs_of_every_length_are_right() {
    for run in 1..=260 {
        assert_copies(run, &[]);
        assert_copies(run, &[dim(2, run, 4 * run + 3), dim(3, 2 * run, run + 1)]);
    }
}

#[test]
fn a_fill_writes_each_element_and_nothing_else() {
    for element in [&[7][..], &[1, 2], &[1, 2, 3], &[1, 2, 3, 4], &[1, 2, 3, 4, 5, 6, 7, 8]] {
        for count in [1, 5, 6000] {
            let run = count * element.len();
            let dims = [dim(2, 0, 40 * run + 1), dim(17, 0, 2 * run)];
            let mut target = vec![UNTOUCHED; 80 * run];
            let mut expected = target.clone();
            for (_, to) in offsets(&dims) {
                expected[to as usize..][..run].copy_from_slice(&element.repeat(count));
            }
            let to = target.as_mut_ptr() as usize;
            let plan = Plan { from: to, to, element: element.len(), run, dims: dims[..].into() };
            // SAFETY: `target` holds every offset, as `expected` has shown.
            unsafe { fill(&plan, element) };
            assert!(target == expected, "{count} of {element:?}");
        }
    }
}

/// An axis's extent, its rank in the source's order, what multiplies its stride there, and the
/// runs of padding that come before it in the target.
fn axis() -> impl Strategy<Value = (usize, u8, isize, usize)> {
    let factor = select(&[1, 1, 1, 1, -1, 0, 2][..]);
    (prop_oneof![1..5_usize, 1..40_usize], any::<u8>(), factor, select(&[0, 0, 0, 1][..]))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(500)
    })]

    #[test]
    fn permuted_sliced_flipped_and_broadcast_sources_are_right(
        run in select(&[1, 2, 4, 8, 3, 16][..]),
        axes in prop::collection::vec(axis(), 1..4),
    ) {
        let mut dims: Vec<_> = axes.iter().map(|axis| dim(axis.0, 0, 0)).collect();
        let mut order: Vec<_> = (0..axes.len()).rev().collect();
        let mut from = run as isize;
        let mut to = run;
        for &i in &order {
            to += axes[i].3 * run;
            dims[i].to = to as isize;
            to *= axes[i].0;
        }
        order.sort_by_key(|&i| axes[i].1);
        for i in order {
            dims[i].from = from * axes[i].2;
            from *= axes[i].0 as isize * axes[i].2.abs().max(1);
        }
        assert_copies(run, &dims);
    }
}
