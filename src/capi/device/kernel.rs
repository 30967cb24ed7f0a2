//! Loading a GPU's code from bytes, and launching its kernels.

use super::find;
use crate::abi::TenonLaunchAttributeKind::*;
use crate::abi::*;
use crate::capi::arg::{self, Handle, In, Out, Text, return_handle};
use crate::device::kernel::Grid;
use crate::device::{Image, Kernel, Launch, LaunchAttribute, Stream};
use crate::error::{Error, Result, TryPush, guard};
use crate::function::arguments;
use crate::object::Object;
use crate::observe;
use crate::triton::TritonKernel;
use smallvec::SmallVec;
use std::ffi::{c_int, c_void};

/// Loads PTX (which needs no NUL), a cubin, a fatbin, an hsaco or an offload bundle on one GPU. The
/// bytes are copied. An image that is cut short is a `ValueError`.
///
/// # Safety
/// `data` has `size` readable bytes, of code that the caller trusts, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonImageLoad(
    device_type: i32,
    device_id: i32,
    data: *const c_void,
    size: usize,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        // SAFETY: `data` has `size` readable bytes.
        let bytes = unsafe { arg::bytes(&TVMFFIByteArray { data: data.cast(), size }, "data") }?;
        Image::load(find(device_type, device_id)?, bytes)
    })
}

/// Finds a kernel, which keeps its image loaded. `name` is its symbol, or a C++ name such as
/// `fill<float>`. `parameters` lists its types, as in `"pointer, pointer, int32, float32"`, from
/// `pointer`, `bool`, `int8` to `int64`, `uint8` to `uint64`, `float16` to `float64`, `bfloat16`,
/// `bytesN` for a struct of N bytes, and `tensor_map(box=64x64 swizzle=128)` for a `CUtensorMap`,
/// which takes a tensor. Sizes that differ from the kernel's own are a `ValueError`.
///
/// # Safety
/// `image` is an object, `name` and `parameters` are C strings, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonImageGetKernel(
    image: Handle<'_>,
    name: Text<'_>,
    parameters: Text<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        let image = image.object::<Image>("image")?;
        image.kernel(name.text("name")?, parameters.text("parameters")?)
    })
}

/// Launches a kernel on a stream of its device. Each argument is converted to its declared type: a
/// `pointer` takes a tensor that the device can reach, an address or None, and `bytesN` takes
/// bytes. The stream keeps the kernel and the tensor objects.
///
/// # Safety
/// Each handle is an object, `config` and its attributes are readable, and `args` holds `count`
/// values. The kernel has the declared parameters, and stays inside the memory that it is given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonKernelLaunch(
    kernel: Handle<'_>,
    stream: Handle<'_>,
    config: In<'_, TenonLaunchConfig>,
    args: *const TVMFFIAny,
    count: i32,
) -> c_int {
    guard(|| {
        let kernel = kernel.object::<Kernel>("kernel")?;
        let config = config.get("config")?;
        let TenonLaunchConfig { grid, block, shared_bytes, .. } = *config;
        let stream = stream.object::<Stream>("stream")?;
        // SAFETY: the attributes are readable, `args` holds `count` values, and the kernel is sound
        // with them.
        unsafe {
            let launch = Launch { grid, block, shared_bytes, attributes: &attributes(config)? };
            let args = arguments(args, count.into())?;
            observe::launch(kernel.name(), stream, args, |args| {
                kernel.launch(stream, &launch, args)
            })
        }
    })
}

/// Makes a function of a kernel's arguments, which launches it as `config` says on the
/// environment's stream of its device. Once that has been called, the image is never unloaded.
///
/// `grid` is NULL, or a function that takes each call's arguments and gives that call's grid, as an
/// int or an Array of 1 to 3, in place of the config's. For a kernel from `TenonTritonLoad`, only
/// the config's grid is read, and `config` may be NULL if `grid` is not.
///
/// # Safety
/// Each handle is an object or NULL, `config` and its attributes are readable, and `out` is
/// writable. Each call of the function is as `TenonKernelLaunch` requires.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonKernelBind(
    kernel: Handle<'_>,
    config: In<'_, TenonLaunchConfig>,
    grid: Handle<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        let grid = match grid.optional() {
            Some(_) => Grid::Computed(grid.object::<TVMFFIFunctionCell>("grid")?.to_owned()),
            None => Grid::Fixed(config.get("config")?.grid),
        };
        if let Some(triton) = kernel.optional().and_then(Object::downcast::<TritonKernel>) {
            // SAFETY: the kernel is sound with the arguments of each call.
            return Ok(unsafe { triton.bind(grid) });
        }
        let kernel = kernel.object::<Kernel>("kernel")?;
        let config = config.get("config")?;
        let TenonLaunchConfig { block, shared_bytes, .. } = *config;
        // SAFETY: the attributes are readable, and the kernel is sound with each call's arguments.
        unsafe {
            let attributes = &attributes(config)?;
            kernel.bind(grid, &Launch { grid: config.grid, block, shared_bytes, attributes })
        }
    })
}

/// Loads a kernel that Triton has compiled, for `TenonKernelBind`. `path` names its image
/// (`add.cubin`, `add.hsaco`) or its metadata (`add.json`), and the other lies beside it. With its
/// IR (`add.ttir` or `add.ttgir`) there too, each call is checked against the types and the
/// alignments that the kernel was compiled for. Without the IR, a number whose type the image does
/// not record, as an hsaco never does, is passed as the type that it has.
///
/// # Safety
/// `path` is a C string that names code which the caller trusts, and `out` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TenonTritonLoad(
    device_type: i32,
    device_id: i32,
    path: Text<'_>,
    out: Out<'_, TVMFFIObjectHandle>,
) -> c_int {
    return_handle(out, || {
        TritonKernel::load_files(Some(DLDevice { device_type, device_id }), path.text("path")?)
    })
}

/// # Safety
/// The config's attributes are NULL, or as many as it says.
#[inline(always)]
unsafe fn attributes(config: &TenonLaunchConfig) -> Result<SmallVec<[LaunchAttribute; 3]>> {
    let mut attributes = SmallVec::new();
    let count = config.num_attributes;
    if count < 0 || count > 0 && config.attributes.is_null() {
        return Err(Error::value(format!("cannot read {count} attributes: a bad count, or NULL")));
    }
    for at in 0..count as usize {
        // SAFETY: the config has this many attributes, as this function requires.
        let TenonLaunchAttribute { kind, value } = unsafe { config.attributes.add(at).read() };
        let attribute = match kind {
            _ if kind == kTenonLaunchCluster as i32 => LaunchAttribute::Cluster(value),
            _ if kind == kTenonLaunchCooperative as i32 => LaunchAttribute::Cooperative,
            _ if kind == kTenonLaunchProgrammaticSerialization as i32 => {
                LaunchAttribute::ProgrammaticSerialization
            }
            _ => return Err(Error::value(format!("{kind} is no kind of launch attribute"))),
        };
        // The others are flags, which a value of 0 leaves off.
        if matches!(attribute, LaunchAttribute::Cluster(_)) || value[0] != 0 {
            attributes.try_push(attribute)?;
        }
    }
    Ok(attributes)
}
