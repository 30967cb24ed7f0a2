//! Loads compiled GPU code, and launches its kernels.

use super::stream::require_owned;
use crate::builtin;
use crate::function::raw_arguments;
use crate::handle::{SharedHandle, create};
use crate::runtime::{check, output};
use crate::sys::TenonLaunchAttributeKind::{self, *};
use crate::sys::{TenonLaunchAttribute, TenonLaunchConfig};
use crate::text::{c_path, c_string};
use crate::{Args, Bytes, Device, Function, Result, Stream};
use std::path::Path;

/// GPU code, loaded on one device.
///
/// ```no_run
/// use tenon::{DataType, Device, Image, Launch, Stream, Tensor};
///
/// let stream = Stream::new(Device::cuda(0))?;
/// let x = Tensor::zeros(&[1000], DataType::F32, stream.device())?;
/// let ptx = std::fs::read("clear.ptx")?;
/// // SAFETY: `clear(float *x, int n)` writes n elements, and is told their true number.
/// let image = unsafe { Image::load(stream.device(), &ptx) }?;
/// let clear = image.kernel("clear", "pointer, int32")?;
/// clear.launch(&stream, &Launch::new([4, 1, 1], [256, 1, 1]), (&x, 1000))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Image(SharedHandle);

/// One kernel of an [`Image`], which it keeps loaded.
#[derive(Clone, Debug)]
pub struct Kernel(SharedHandle);

/// A kernel that Triton has compiled, which knows all of a launch but its grid.
#[derive(Clone, Debug)]
pub struct TritonKernel(SharedHandle);

/// The shape and the options of a launch. An unused axis is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// In blocks. With a 0 in it nothing is launched.
    pub grid: [u32; 3],
    /// In threads.
    pub block: [u32; 3],
    /// Dynamic shared memory for each block.
    pub shared_bytes: u32,
    /// CUDA only: the size of a cluster, in blocks.
    pub cluster: Option<[u32; 3]>,
    /// CUDA only: all blocks are resident at once, and may wait for each other.
    pub cooperative: bool,
    /// CUDA only: the kernel may start before the one ahead of it has ended.
    pub programmatic_serialization: bool,
}

impl Launch {
    /// A launch with no dynamic shared memory and no option; set the fields for those.
    pub const fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            grid,
            block,
            shared_bytes: 0,
            cluster: None,
            cooperative: false,
            programmatic_serialization: false,
        }
    }

    /// Runs `work` with the launch as C takes it.
    #[inline]
    fn with_config<T>(&self, work: impl FnOnce(&TenonLaunchConfig) -> T) -> T {
        const ON: [u32; 3] = [1, 0, 0];
        let mut attributes = smallvec::SmallVec::<[TenonLaunchAttribute; 3]>::new();
        let mut add = |kind: TenonLaunchAttributeKind, value| {
            attributes.push(TenonLaunchAttribute { kind: kind as i32, value });
        };
        if let Some(cluster) = self.cluster {
            add(kTenonLaunchCluster, cluster);
        }
        if self.cooperative {
            add(kTenonLaunchCooperative, ON);
        }
        if self.programmatic_serialization {
            add(kTenonLaunchProgrammaticSerialization, ON);
        }
        work(&TenonLaunchConfig {
            grid: self.grid,
            block: self.block,
            shared_bytes: self.shared_bytes,
            num_attributes: attributes.len() as i32,
            attributes: attributes.as_ptr(),
        })
    }
}

impl Image {
    /// The driver's own handle, which lives as long as this image.
    pub fn native(&self) -> Result<*mut std::ffi::c_void> {
        // SAFETY: the handle is an image.
        unsafe { output!(TenonImageGetNative(self.0.raw())) }
    }

    /// Compiles CUDA or HIP source for [`load`](Self::load), with no GPU. The architecture, such as
    /// `sm_90a`, `compute_80` or `gfx942`, chooses NVRTC or hipRTC. An error has the compiler's
    /// log.
    pub fn compile(source: &str, architecture: &str, options: &[&str]) -> Result<Vec<u8>> {
        let Bytes(code) = builtin::COMPILE.call((source, architecture, options.to_vec()))?;
        Ok(code)
    }

    /// Loads PTX, a cubin, a fatbin, an hsaco or an offload bundle. The bytes are copied.
    ///
    /// # Safety
    /// The caller vouches for the code: each kernel that the program finds in it has the
    /// parameters that the program declares, and in each launch stays inside its tensors.
    pub unsafe fn load(device: Device, bytes: &[u8]) -> Result<Self> {
        let Device { device_type, id } = device;
        // SAFETY: the bytes are readable, and their code is sound, as this function requires.
        unsafe { create!(TenonImageLoad(device_type, id, bytes.as_ptr().cast(), bytes.len())) }
            .map(Self)
    }

    /// Finds a kernel by its symbol or its C++ name. `parameters` lists its types, as in
    /// `"pointer, int32, float32"`, from `pointer`, `bool`, `int8` to `uint64`, `float16` to
    /// `float64`, `bfloat16`, `bytesN` for a struct, and `tensor_map(box=64x64)`.
    pub fn kernel(&self, name: &str, parameters: &str) -> Result<Kernel> {
        let name = c_string(name)?;
        let parameters = c_string(parameters)?;
        // SAFETY: the handle is an image, and the texts are C strings.
        unsafe { create!(TenonImageGetKernel(self.0.raw(), name.as_ptr(), parameters.as_ptr())) }
            .map(Kernel)
    }
}

impl Kernel {
    /// The driver's own handle, which lives as long as this kernel.
    pub fn native(&self) -> Result<*mut std::ffi::c_void> {
        // SAFETY: the handle is a kernel.
        unsafe { output!(TenonKernelGetNative(self.0.raw())) }
    }

    /// Queues it on a stream of its device. A `pointer` takes a [`Tensor`](crate::Tensor), which
    /// the stream keeps, and `bytesN` takes [`Bytes`].
    #[inline]
    pub fn launch(&self, stream: &Stream, launch: &Launch, args: impl Args) -> Result<()> {
        let kernel = self.0.raw();
        let stream = stream.handle.raw();
        require_owned(args).with(|args| {
            let (values, count) = raw_arguments(args)?;
            // SAFETY: whoever loaded the image vouched for this launch.
            launch.with_config(|config| unsafe {
                check!(TenonKernelLaunch(kernel, stream, config, values, count))
            })
        })
    }

    /// A function of the kernel's arguments, which launches it on the stream that it is called on.
    /// Once that has been called, the image is never unloaded.
    pub fn bind(&self, launch: &Launch) -> Result<Function> {
        bind(&self.0, launch, None)
    }

    /// As [`bind`](Self::bind), but `grid` takes each call's arguments and gives that call's grid,
    /// as an integer or a `Vec` of up to three.
    pub fn bind_with_grid(&self, launch: &Launch, grid: &Function) -> Result<Function> {
        bind(&self.0, launch, Some(grid))
    }
}

impl TritonKernel {
    /// `path` names its image (`add.cubin`, `add.hsaco`) or its metadata (`add.json`), and the
    /// other lies beside it. With its IR (`add.ttir` or `add.ttgir`) there too, each call is
    /// checked against what the kernel was compiled for. Without the IR, a number whose type the
    /// image does not record, as an hsaco never does, is passed as the type that it has.
    ///
    /// # Safety
    /// The caller vouches for the code: in each call it stays inside its tensors.
    pub unsafe fn load(device: Device, path: impl AsRef<Path>) -> Result<Self> {
        let path = c_path(path.as_ref())?;
        // SAFETY: the path is a C string, and the code is sound, as this function requires.
        unsafe { create!(TenonTritonLoad(device.device_type, device.id, path.as_ptr())) }.map(Self)
    }

    /// A function of the kernel's arguments, without its constants. `grid` counts programs.
    pub fn bind(&self, grid: [u32; 3]) -> Result<Function> {
        bind(&self.0, &Launch::new(grid, [1; 3]), None)
    }

    /// As [`Kernel::bind_with_grid`].
    pub fn bind_with_grid(&self, grid: &Function) -> Result<Function> {
        bind(&self.0, &Launch::new([1; 3], [1; 3]), Some(grid))
    }
}

fn bind(kernel: &SharedHandle, launch: &Launch, grid: Option<&Function>) -> Result<Function> {
    let grid = grid.map_or(std::ptr::null_mut(), Function::raw_handle);
    // SAFETY: the handles are a kernel and a function, and whoever loaded it vouched for its calls.
    let function = launch
        .with_config(|config| unsafe { create!(TenonKernelBind(kernel.raw(), config, grid)) })?;
    Ok(Function::from_handle(function))
}
