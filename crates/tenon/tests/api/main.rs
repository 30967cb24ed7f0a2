//! The crate as its users see it. The device tests run on whichever device `TENON_DEVICE` names.

mod allocations;
mod devices;
mod exports;
mod functions;
mod objects;
mod tensors;
mod threads;
mod values;
mod weights;

use std::fmt::Debug;

#[track_caller]
fn assert_fails<T: Debug>(result: tenon::Result<T>, kind: &str, text: &str) {
    let error = result.expect_err("it should have failed");
    assert!(error.kind() == kind && error.message().contains(text), "it failed with {error}");
}

#[test]
fn what_any_thread_may_use_is_send_and_sync() {
    use tenon::*;
    fn shareable<T: Send + Sync>() {}
    shareable::<(Error, Function, Module, Tensor, Stream, Event, Graph, Image, Kernel, Region)>();
    shareable::<(Device, DataType, Launch, TensorRef<f32>, TensorMut<f32>)>();
}

/// Does not compile if the type has the trait, since two implementations would then apply.
macro_rules! assert_lacks {
    ($trait:ident: $($type:ty),*) => {
        const _: fn() = || {
            trait Ambiguous<Marker> {
                fn item() {}
            }
            impl<T> Ambiguous<()> for T {}
            impl<T: $trait> Ambiguous<u8> for T {}
            use tenon::*;
            $(let _ = <$type as Ambiguous<_>>::item;)*
        };
    };
}

assert_lacks!(Send: Value, ValueView, Object, Array, List, Map, Dict, TensorView);
assert_lacks!(Sync: Value, ValueView, Object, Array, List, Map, Dict, TensorView);
