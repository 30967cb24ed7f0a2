//! Reading and saving model weights.

use super::arg::{self, Handle, In, Out, Text, return_handle, return_plain};
use crate::abi::*;
use crate::container::MapObj;
use crate::error::{Result, guard};
use crate::function::FunctionObj;
use crate::object::{Object, Ref};
use crate::os;
use crate::tensor::HOST;
use crate::value::AnyView;
use crate::weights::{self, Checkpoint};
use std::borrow::Cow;
use std::ffi::c_int;
use std::path::Path;

fn to_map(object: &Object, name: &str) -> Result<crate::container::Map> {
    let value = AnyView::from(object);
    let map: Option<Cow<'_, MapObj>> = value.to_map()?;
    map.map(Cow::into_owned).ok_or_else(|| arg::wrong_object(name, "a Map or a Dict", object))
}

fn to_path(path: Text<'_>) -> Result<&Path> {
    Ok(os::path(path.text("path")?))
}

fn to_callback(progress: Handle<'_>) -> Result<Option<&FunctionObj>> {
    progress.optional_object("progress")
}

/// Opens safetensors weights, and reads only their headers. `path` is a file, an index of shards
/// (`*.json`), or a folder with either. Any number of threads may use the result at once.
///
/// A missing file is a `FileNotFoundError`. One that is cut short, has a bad header or is a Git LFS
/// pointer is a `ValueError` that says so.
///
/// # Safety
/// `path` is a C string, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonWeightsOpen(
    path: Text<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || Checkpoint::open(to_path(path)?).map(Ref::new))
}

/// Gives an Array of the tensors' names, in the order in which they are stored.
///
/// # Safety
/// `weights` is an object, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonWeightsKeys(
    weights: Handle<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || weights.object::<Checkpoint>("weights")?.keys())
}

/// Gives a tensor's dtype and shape, as a prototype on the CPU with NULL data and strides. Its
/// shape lasts as long as `weights`, and must not be changed. An unknown name is a `KeyError`.
///
/// # Safety
/// `weights` is an object, `name` is a C string, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonWeightsDescribe(
    weights: Handle<'_>,
    name: Text<'_>,
    out: Out<'_, DLTensor>,
) -> c_int {
    return_plain(out, || {
        let entry = weights.object::<Checkpoint>("weights")?.entry(name.text("name")?)?;
        Ok(*entry.describe(HOST).layout()?.raw)
    })
}

/// Reads one tensor, cut by `count` slices in turn, into a new compact tensor on a device. Only
/// the slice's bytes are read, and gaps of under 4 KiB between them. The result is complete on
/// return, is aligned to 64 bytes, and never changes with the file. A file that has been rewritten
/// since it was opened is a `ValueError`.
///
/// `progress` is NULL, or a function that this thread calls now and then with two ints: the bytes
/// that are done, and their total. They are equal in the last call. Its error ends the read.
///
/// # Safety
/// `weights` is an object, `name` is a C string, `slices` has `count` values, `progress` is an
/// object or NULL, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonWeightsRead(
    weights: Handle<'_>,
    name: Text<'_>,
    slices: In<'_, TenonSlice>,
    count: i32,
    device_type: i32,
    device_id: i32,
    progress: Handle<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        let weights = weights.object::<Checkpoint>("weights")?;
        // SAFETY: `slices` has `count` values, as this function requires.
        let slices = unsafe { slices.per_axis(count, "slices") }?;
        let device = DLDevice { device_type, device_id };
        weights.read(name.text("name")?, slices, device, to_callback(progress)?)
    })
}

/// As `TenonWeightsRead`, into a writable tensor of the slice's shape and dtype, with any strides
/// and on any device. It is written after its uses on Tenon's streams, and a GPU's also after the
/// work on the environment's stream. If the file or `progress` fails part of the way, some elements
/// have been written.
///
/// # Safety
/// As for `TenonWeightsRead`. `target` is an object, whose elements nothing else uses meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonWeightsReadInto(
    weights: Handle<'_>,
    name: Text<'_>,
    slices: In<'_, TenonSlice>,
    count: i32,
    target: Handle<'_>,
    progress: Handle<'_>,
) -> c_int {
    guard(|| {
        let weights = weights.object::<Checkpoint>("weights")?;
        let name = name.text("name")?;
        let target = target.object("target")?;
        let progress = to_callback(progress)?;
        // SAFETY: `slices` has `count` values and the target is ours, as this function requires.
        unsafe { weights.read_into(name, slices.per_axis(count, "slices")?, target, progress) }
    })
}

/// Reads every tensor as `TenonWeightsRead` would, and gives a Map from names to tensors. All
/// memory is allocated first, so a model that does not fit is refused before it is read.
///
/// # Safety
/// `weights` is an object, `progress` is an object or NULL, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonWeightsReadAll(
    weights: Handle<'_>,
    device_type: i32,
    device_id: i32,
    progress: Handle<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        let weights = weights.object::<Checkpoint>("weights")?;
        weights.read_all(DLDevice { device_type, device_id }, to_callback(progress)?)
    })
}

/// `TenonWeightsOpen` and `TenonWeightsReadAll` in one.
///
/// # Safety
/// `path` is a C string, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonWeightsLoad(
    path: Text<'_>,
    device_type: i32,
    device_id: i32,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || weights::load(to_path(path)?, DLDevice { device_type, device_id }))
}

/// Saves a Map or Dict from names to tensors, of any strides and on any devices, as a safetensors
/// file. Each is read after its last write on Tenon's streams, and a GPU's also after the work on
/// the environment's stream. `metadata` is NULL, or maps strings to strings.
///
/// The file is synced to its disk, and keeps the owner, group and mode of the one that it replaces.
/// After a failure, whatever was at `path` is untouched.
///
/// # Safety
/// `path` is a C string, `tensors` is an object, and `metadata` is an object or NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonWeightsSave(
    path: Text<'_>,
    tensors: Handle<'_>,
    metadata: Handle<'_>,
) -> c_int {
    guard(|| {
        let path = to_path(path)?;
        let tensors = to_map(tensors.object("tensors")?, "tensors")?;
        let metadata =
            metadata.optional().map(|metadata| to_map(metadata, "metadata")).transpose()?;
        // SAFETY: by the C API's contract, all that an input points at is valid for the call.
        unsafe { weights::save_borrowed(path, &tensors, metadata.as_deref()) }
    })
}
