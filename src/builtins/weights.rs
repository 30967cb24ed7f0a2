//! The globals that read and save model weights.

use super::def;
use super::device::Ints;
use crate::abi::{DLDevice, TenonSlice};
use crate::container::{Array, Map};
use crate::convert::{OwnedBytes, Str};
use crate::error::{Error, Result, bounded, try_collect};
use crate::function::FunctionObj;
use crate::object::{Obj, Ref};
use crate::os;
use crate::tensor::TensorObj;
use crate::weights::{self, Checkpoint};
use std::path::Path;

type Weights = Obj<Checkpoint>;
type Progress<'a> = Option<&'a FunctionObj>;

pub(super) fn register() {
    def("tenon.WeightsLoad", |file: Str, device: DLDevice| weights::load(path(file)?, device));
    def("tenon.WeightsMetadata", |file: Str| Checkpoint::open(path(file)?)?.metadata());
    def("tenon.WeightsSave", |file: Str, tensors: Map, metadata: Option<Map>| {
        // SAFETY: by the calling convention, all that an argument points at is valid for the call.
        unsafe { weights::save_borrowed(path(file)?, &tensors, metadata.as_deref()) }
    });

    def("tenon.WeightsOpen", |file: Str| Checkpoint::open(path(file)?).map(Ref::new));
    def("tenon.WeightsKeys", |weights: &Weights| weights.keys());
    def("tenon.WeightsShape", |weights: &Weights, name: Str| {
        Array::collect(weights.entry(name.0)?.shape.iter().map(|&extent| Ok(extent.into())))
    });
    def("tenon.WeightsDataType", |weights: &Weights, name: Str| {
        weights.entry(name.0).map(|entry| entry.dtype)
    });
    def("tenon.WeightsFile", |weights: &Weights, name: Str| {
        OwnedBytes::new(weights.entry(name.0)?.file().as_os_str().as_encoded_bytes())
    });
    def("tenon.WeightsReadAll", |weights: &Weights, device: DLDevice, progress: Progress| {
        weights.read_all(device, progress)
    });
    def(
        "tenon.WeightsRead",
        |weights: &Weights, name: Str, ints: Ints, device: DLDevice, progress: Progress| {
            weights.read(name.0, &slices(&ints)?, device, progress)
        },
    );
    def(
        "tenon.WeightsReadInto",
        |weights: &Weights, name: Str, ints: Ints, target: &TensorObj, progress: Progress| {
            // SAFETY: the caller gives these as `TenonWeightsReadInto` would take them.
            unsafe { weights.read_into(name.0, &slices(&ints)?, target, progress) }
        },
    );
}

fn path(text: Str<'_>) -> Result<&Path> {
    Ok(os::path(bounded(text.0, "a path")?))
}

fn slices(ints: &Ints) -> Result<Vec<TenonSlice>> {
    let (slices, []) = ints.0.as_chunks() else {
        return Err(Error::value("each slice is four ints: an axis, a start, a stop and a step"));
    };
    let slice = |&[axis, start, stop, step]: &[i64; 4]| Ok(TenonSlice { axis, start, stop, step });
    try_collect(slices.iter().map(slice))
}
