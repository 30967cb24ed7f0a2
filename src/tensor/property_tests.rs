//! Random DLPack tensors, judged by listing where their elements are.

use super::geometry::{Axes, AxesMut};
use super::{Requirements, Tensor};
use crate::abi::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::cell::Cell;
use std::ptr::{NonNull, null_mut};

/// Each element's offset, in row-major order of the indices.
fn offsets(axes: &[(i64, i64)]) -> Vec<i64> {
    axes.iter().fold(vec![0], |outer, &(extent, stride)| {
        outer.iter().flat_map(|start| (0..extent).map(move |at| start + at * stride)).collect()
    })
}

fn axes_of(tensor: &Tensor) -> Vec<(i64, i64)> {
    let layout = tensor.layout().unwrap();
    layout.shape.iter().copied().zip(layout.strides.unwrap().iter().copied()).collect()
}

unsafe extern "C" fn count_deletion(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: the test's context is its counter.
    unsafe { &*(*managed).manager_ctx.cast::<Cell<u32>>() }.update(|count| count + 1);
}

proptest! {
    #![proptest_config(Config {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn a_tensor_arrives_whole_or_stays_its_callers(
        axes in prop::collection::vec((0..4i64, -2..7i64), 0..4),
        (has_strides, is_read_only, contiguous) in any::<(bool, bool, bool)>(),
        alignment in prop::sample::select(vec![0, 4, 12, 64]),
        byte_offset in (0..20u64).prop_map(|words| words * 4),
    ) {
        let (mut shape, mut strides): (Vec<_>, Vec<_>) = axes.iter().copied().unzip();
        let in_order: Vec<_> = (0..shape.iter().product()).collect();
        let expected = if has_strides { offsets(&axes) } else { in_order.clone() };
        let deletions = Cell::new(0u32);
        let address = 0x3000;
        let mut managed = DLManagedTensorVersioned {
            version: DLPackVersion { major: 1, minor: 9 },
            manager_ctx: deletions.as_ptr().cast(),
            deleter: Some(count_deletion),
            flags: is_read_only.into(),
            dl_tensor: DLTensor {
                data: address as _,
                device: DLDevice { device_type: device_type::CPU, device_id: 0 },
                ndim: shape.len() as i32,
                dtype: DLDataType { code: 2, bits: 32, lanes: 1 },
                shape: shape.as_mut_ptr(),
                strides: if has_strides { strides.as_mut_ptr() } else { null_mut() },
                byte_offset,
            },
        };
        let is_aligned = alignment == 0 || (address + byte_offset) % alignment as u64 == 0;
        let is_acceptable = expected.is_empty() || is_aligned && (!contiguous || expected == in_order);

        // SAFETY: the tensor outlives everything made of it, and its data is never read.
        let imported = unsafe { Tensor::from_versioned((&mut managed).into(), Requirements { alignment, contiguous }) };
        prop_assert_eq!(imported.is_ok(), is_acceptable);
        if let Ok(imported) = imported {
            let export = NonNull::new(imported.to_versioned()).unwrap();
            drop(imported);
            // SAFETY: the export is ours to pass on.
            let again = unsafe { Tensor::from_versioned(export, Requirements::default()) }.unwrap();
            prop_assert_eq!(offsets(&axes_of(&again)), expected);
            prop_assert_eq!((again.data as u64, again.byte_offset), (address, byte_offset));
            prop_assert_eq!((again.flags(), deletions.get()), (u64::from(is_read_only), 0));
        }
        prop_assert_eq!(deletions.get(), u32::from(is_acceptable));
    }

    #[test]
    fn a_reshape_keeps_the_order_and_is_refused_only_if_no_strides_would(
        axes in prop::collection::vec((1..5i64, prop::sample::select(vec![-2, 0, 1, 2, 3, 4, 6, 12])), 0..4),
        divisors in prop::collection::vec(1..7i64, 0..3),
    ) {
        let expected = offsets(&axes);
        let mut left = expected.len() as i64;
        let mut wanted = Vec::new();
        for divisor in divisors {
            if left % divisor == 0 {
                wanted.push(divisor);
                left /= divisor;
            }
        }
        wanted.push(left);
        // An axis's stride can only be the offset of its second position.
        let only_strides = (0..wanted.len()).map(|axis| {
            let second: i64 = wanted[axis + 1..].iter().product();
            expected.get(second as usize).copied().unwrap_or(0)
        });
        let only_axes: Vec<_> = wanted.iter().copied().zip(only_strides).collect();

        let (shape, strides): (Vec<_>, Vec<_>) = axes.iter().copied().unzip();
        let mut view = AxesMut { shape: &mut wanted.clone(), strides: &mut wanted.clone() };
        let is_accepted = view.reshape(Axes { shape: &shape, strides: &strides }, &wanted).is_ok();
        prop_assert_eq!(is_accepted, offsets(&only_axes) == expected);
        let found: Vec<_> = view.shape.iter().copied().zip(view.strides.iter().copied()).collect();
        prop_assert!(!is_accepted || offsets(&found) == expected);
    }
}
