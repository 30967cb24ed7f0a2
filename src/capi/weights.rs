//! Loading and saving model weights.

use super::arg::{self, Handle, Out, Text, return_handle};
use crate::abi::*;
use crate::container::MapObj;
use crate::error::{Result, guard};
use crate::object::Object;
use crate::value::AnyView;
use crate::weights;
use std::borrow::Cow;
use std::ffi::{OsStr, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

fn to_map(object: &Object, name: &str) -> Result<crate::container::Map> {
    let value = AnyView::from(object);
    let map: Option<Cow<'_, MapObj>> = value.to_map()?;
    map.map(Cow::into_owned).ok_or_else(|| arg::wrong_object(name, "a Map or a Dict", object))
}

/// Loads safetensors weights as a Map from names to compact tensors on a device. `path` is a file,
/// an index of shards (`*.json`), or a folder with either. The tensors are complete on return.
///
/// On the CPU each is aligned to 64 bytes. One that the file aligns so is mapped copy-on-write, so
/// the file may be replaced or removed, but not changed in place, while that tensor lives.
///
/// A missing file is a `FileNotFoundError`. One that is cut short, has a bad header or is a Git LFS
/// pointer is a `ValueError` that says so.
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
    let load = |path| {
        weights::load(Path::new(OsStr::from_bytes(path)), DLDevice { device_type, device_id })
    };
    return_handle(out, || load(path.text("path")?))
}

/// Saves a Map or Dict from names to tensors, of any strides and on any devices, as a safetensors
/// file. A GPU's tensors are read after the work on the environment's stream. `metadata` is NULL,
/// or maps strings to strings. After a failure, whatever was at `path` is untouched.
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
        let (path, tensors) = (path.text("path")?, tensors.object("tensors")?);
        let metadata =
            metadata.optional().map(|metadata| to_map(metadata, "metadata")).transpose()?;
        let (path, tensors) = (Path::new(OsStr::from_bytes(path)), to_map(tensors, "tensors")?);
        // SAFETY: by the C API's contract, all that an input points at is valid for the call.
        unsafe { weights::save_borrowed(path, &tensors, metadata.as_deref()) }
    })
}
