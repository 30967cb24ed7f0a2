//! The globals that load GPU code, and launch or bind its kernels.

use super::{def, def_packed};
use crate::abi::DLDevice;
use crate::convert::{Bytes, OwnedBytes, Str};
use crate::device::kernel::{Grid, MapOptions, read_axes};
use crate::device::{Device, Image, Kernel, Launch, LaunchAttribute, Stream};
use crate::error::{Error, Result};
use crate::function::FunctionObj;
use crate::object::Obj;
use crate::observe;
use crate::tensor::TensorObj;
use crate::triton::TritonKernel;
use crate::value::{Any, AnyView, Value};

pub(super) fn register() {
    def("tenon.ImageLoad", |device: DLDevice, data: Bytes| {
        Image::load(Device::get(device)?, data.0)
    });
    def("tenon.ImageGetKernel", |image: &Obj<Image>, name: Str, parameters: Str| {
        image.kernel(name.0, parameters.0)
    });
    def("tenon.TensorMap", |tensor: &TensorObj, options: Str| {
        let options = MapOptions::parse(&String::from_utf8_lossy(options.0))?;
        OwnedBytes::new(&options.encode(Device::get(tensor.device)?, tensor.layout()?)?)
    });
    def("tenon.TritonLoad", |device: Option<DLDevice>, path: Str| {
        TritonKernel::load_files(device, path.0)
    });
    def(
        "tenon.TritonFromParts",
        |device: Option<DLDevice>, image: Bytes, metadata: Str, ir: Option<Str>| {
            TritonKernel::load(device, image.0, metadata.0, ir.map(|ir| ir.0))
        },
    );
    def_launches();
}

/// These globals trust a kernel with its arguments. They are closures, and not named functions, so
/// that no safe Rust code can call them directly.
fn def_launches() {
    def_packed("tenon.KernelLaunch", |args| {
        let [kernel, stream, grid, block, shared_bytes, attributes, args @ ..] = args else {
            return Err(Error::wrong_type(
                "too few arguments for `tenon.KernelLaunch(kernel, stream, grid, block, \
                 shared_bytes, attributes, *args)`",
            ));
        };
        let launch = Launch {
            grid: read_axes(grid, "grid")?,
            block: read_axes(block, "block")?,
            shared_bytes: read_shared_bytes(shared_bytes.cast::<i64>()?)?,
            attributes: &read_attributes(attributes)?,
        };
        let kernel = kernel.cast::<&Obj<Kernel>>()?;
        let stream = stream.cast::<&Obj<Stream>>()?;
        // SAFETY: the caller gives these as `TenonKernelLaunch` would take them.
        let queue = |args: &[AnyView<'_>]| unsafe { kernel.launch(stream, &launch, args) };
        observe::launch(kernel.name(), stream, args, queue)?;
        Ok(Any::NONE)
    });
    def(
        "tenon.KernelBind",
        |kernel: &Obj<Kernel>, grid: &Value, block: &Value, shared: i64, attributes: &Value| {
            let shape = Launch {
                grid: [0; 3],
                block: read_axes(block, "block")?,
                shared_bytes: read_shared_bytes(shared)?,
                attributes: &read_attributes(attributes)?,
            };
            // SAFETY: the caller gives these as `TenonKernelBind` would take them.
            unsafe { kernel.bind(read_grid(grid)?, &shape) }
        },
    );
    def("tenon.TritonBind", |kernel: &Obj<TritonKernel>, grid: &Value| {
        // SAFETY: the caller gives these as `TenonKernelBind` would take them.
        Ok(unsafe { kernel.bind(read_grid(grid)?) })
    });
}

fn read_grid(grid: &Value) -> Result<Grid> {
    let function: Option<&FunctionObj> = grid.downcast();
    match function {
        Some(function) => Ok(Grid::Computed(function.to_owned())),
        None => read_axes(grid, "grid").map(Grid::Fixed),
    }
}

fn read_shared_bytes(bytes: i64) -> Result<u32> {
    u32::try_from(bytes).map_err(|_| Error::value(format!("{bytes} is no size of shared memory")))
}

fn read_attributes(given: &Value) -> Result<Vec<LaunchAttribute>> {
    if given.is_none() {
        return Ok(Vec::new());
    }
    let map = given.to_map()?.ok_or_else(|| {
        let given = given.type_key();
        Error::wrong_type(format!("`attributes` must be a Map or None, but is {given}"))
    })?;
    let mut attributes = Vec::new();
    for pair in map.iter() {
        let key = pair.key.cast::<Str>()?;
        let value = &pair.value;
        let attribute = match key.0 {
            b"cluster" => Some(LaunchAttribute::Cluster(read_axes(value, "cluster")?)),
            b"cooperative" => value.cast::<bool>()?.then_some(LaunchAttribute::Cooperative),
            b"programmatic_serialization" => {
                value.cast::<bool>()?.then_some(LaunchAttribute::ProgrammaticSerialization)
            }
            _ => return Err(Error::value(format!("`{key}` is no launch attribute"))),
        };
        attributes.extend(attribute);
    }
    Ok(attributes)
}
