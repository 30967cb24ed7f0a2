//! Loads compiled GPU code, and launches its kernels.

use super::stream::kept;
use crate::function::builtin;
use crate::handle::{SharedHandle, create};
use crate::runtime::check;
use crate::sys::TenonLaunchAttributeKind::{self, *};
use crate::sys::{TenonLaunchAttribute, TenonLaunchConfig};
use crate::text::c_string;
use crate::{Args, Bytes, Device, Result, Stream};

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
        let (cooperative, programmatic_serialization) = (false, false);
        Self {
            grid,
            block,
            shared_bytes: 0,
            cluster: None,
            cooperative,
            programmatic_serialization,
        }
    }
}

impl Image {
    /// Compiles CUDA or HIP source for [`load`](Self::load), with no GPU. The architecture, such as
    /// `sm_90a`, `compute_80` or `gfx942`, chooses NVRTC or hipRTC. An error has the compiler's log.
    pub fn compile(source: &str, architecture: &str, options: &[&str]) -> Result<Vec<u8>> {
        builtin("tenon.Compile", (source, architecture, options.to_vec())).map(|Bytes(code)| code)
    }

    /// Loads PTX, a cubin, a fatbin, an hsaco or an offload bundle. The bytes are copied.
    ///
    /// # Safety
    /// The caller vouches for the code: each kernel that the program finds in it has the
    /// parameters that the program declares, and in each launch stays inside its tensors.
    pub unsafe fn load(device: Device, bytes: &[u8]) -> Result<Self> {
        let Device { device_type, id } = device;
        // SAFETY: the bytes are readable, and the caller trusts them.
        unsafe { create!(TenonImageLoad(device_type, id, bytes.as_ptr().cast(), bytes.len())) }
            .map(Self)
    }

    /// Finds a kernel. `parameters` lists its types, as in `"pointer, int32, float32"`, from
    /// `pointer`, `bool`, `int8` to `uint64`, `float32`, `float64`, and `bytesN` for a struct.
    pub fn kernel(&self, name: &str, parameters: &str) -> Result<Kernel> {
        let (name, parameters) = (c_string(name)?, c_string(parameters)?);
        // SAFETY: the handle is an image, and the texts are C strings.
        unsafe { create!(TenonImageGetKernel(self.0.raw(), name.as_ptr(), parameters.as_ptr())) }
            .map(Kernel)
    }
}

impl Kernel {
    /// Queues it on a stream of its device. A `pointer` takes a [`Tensor`](crate::Tensor), which
    /// the stream keeps, and `bytesN` takes [`Bytes`].
    #[inline]
    pub fn launch(&self, stream: &Stream, launch: &Launch, args: impl Args) -> Result<()> {
        let mut attributes = smallvec::SmallVec::<[TenonLaunchAttribute; 3]>::new();
        let mut add = |kind: TenonLaunchAttributeKind, value: Option<[u32; 3]>| {
            if let Some(value) = value {
                attributes.push(TenonLaunchAttribute { kind: kind as i32, value });
            }
        };
        let flag = |is_on: bool| is_on.then_some([1, 0, 0]);
        add(kTenonLaunchCluster, launch.cluster);
        add(kTenonLaunchCooperative, flag(launch.cooperative));
        add(kTenonLaunchProgrammaticSerialization, flag(launch.programmatic_serialization));
        let config = TenonLaunchConfig {
            grid: launch.grid,
            block: launch.block,
            shared_bytes: launch.shared_bytes,
            num_attributes: attributes.len() as i32,
            attributes: attributes.as_ptr(),
        };
        kept(args).with(|args| {
            let (values, count) = (args.as_ptr().cast(), args.len().try_into().unwrap_or(i32::MAX));
            // SAFETY: whoever loaded the image vouched for this launch.
            unsafe {
                check!(TenonKernelLaunch(self.0.raw(), stream.handle.raw(), &config, values, count))
            }
        })
    }
}
