//! NVIDIA's GPUs, through the driver API and each device's primary context.

mod sys;

use super::cuda_like::{self, Names, PoolNames, PriorityNames, Vendor, code};
use super::loader::*;
use super::pieces::Rows;
use crate::abi::device_type::{CUDA, CUDA_HOST, CUDA_MANAGED};
use crate::device::hal::*;
use crate::error::{Error, Result};
use crate::sync::OnceCell;
use smallvec::SmallVec;
use std::ffi::{c_char, c_int, c_uint, c_void};
use sys::*;

pub(super) const FAMILY: Family = Family {
    title: "CUDA",
    names: &["cuda"],
    memories: &[
        (Memory::Device, CUDA),
        (Memory::Pinned, CUDA_HOST),
        (Memory::Managed, CUDA_MANAGED),
    ],
    alias: None,
    capabilities: Capabilities::ACCELERATOR,
    start: cuda_like::start::<Cuda>,
};

struct Cuda {
    api: Required,
    peers: Option<Peers>,
    managed: Option<Managed>,
    parameters: Option<Parameters>,
    attributed: Option<Attributed>,
    tensor_maps: Option<TensorMaps>,
    /// The driver's number for each device, and its primary context once that is retained.
    devices: Vec<(c_int, OnceCell<Context>)>,
    retaining: std::sync::Mutex<()>,
}

struct CudaErrors(unsafe extern "C" fn(c_int, &mut *const c_char) -> c_int);

impl Errors for CudaErrors {
    fn text(&self, code: c_int) -> Option<String> {
        let mut text = std::ptr::null();
        // SAFETY: `cuGetErrorString` writes a static string, NULL or nothing.
        let text = unsafe {
            self.0(code, &mut text);
            text_at(text)
        };
        text.or((code == STUB_LIBRARY).then(|| "the library is a link stub, and no driver".into()))
    }
}

impl Cuda {
    #[inline]
    fn context(&self, device: i32) -> Result<Context> {
        let (number, context) = &self.devices[device as usize];
        context.get().map_or_else(|| self.retain(*number, context), |&context| Ok(context))
    }

    /// Never released: the last release would reset the context, and with it all memory.
    #[cold]
    fn retain(&self, number: c_int, slot: &OnceCell<Context>) -> Result<Context> {
        let _retaining = crate::sync::lock(&self.retaining);
        if let Some(&context) = slot.get() {
            return Ok(context);
        }
        let context = read(|out| self.api.cuDevicePrimaryCtxRetain(out, number))?;
        Ok(*slot.get_or_init(|| context))
    }
}

fn end_2d(side: Side, address: usize, pitch: usize) -> End2D {
    let end = End2D { pitch, ..End2D::default() };
    match side {
        Side::Host => End2D { memory_type: MEMORY_HOST, host: address, ..end },
        Side::Managed => End2D { memory_type: MEMORY_UNIFIED, device: address, ..end },
        Side::Device(_) => End2D { memory_type: MEMORY_DEVICE, device: address, ..end },
    }
}

fn raw_attribute(attribute: &LaunchAttribute) -> RawAttribute {
    let (id, first) = match *attribute {
        LaunchAttribute::Cluster(size) => (LAUNCH_CLUSTER, size),
        LaunchAttribute::PreferredCluster(size) => (LAUNCH_PREFERRED_CLUSTER, size),
        LaunchAttribute::Cooperative => (LAUNCH_COOPERATIVE, [1, 0, 0]),
        LaunchAttribute::ProgrammaticSerialization => {
            (LAUNCH_PROGRAMMATIC_SERIALIZATION, [1, 0, 0])
        }
    };
    RawAttribute { id, value: std::array::from_fn(|at| first.get(at).copied().unwrap_or(0)) }
}

impl Vendor for Cuda {
    const OLDEST_VERSION: c_int = 12000;
    const BAD_PITCH: &[c_int] = &[code::INVALID_VALUE];
    const HAS_FRAGILE_NULL_STREAM: bool = false;
    const MAX_PITCH: c_int = 11;
    const HAS_POOLS: c_int = 115;
    const POOL_NAMES: PoolNames = PoolNames {
        allocate: "cuMemAllocAsync",
        free: "cuMemFreeAsync",
        device_pool: "cuDeviceGetMemPool",
        trim: "cuMemPoolTrimTo",
        set_access: "cuMemPoolSetAccess",
    };
    const PRIORITY_NAMES: PriorityNames =
        PriorityNames { stream_create: "cuStreamCreateWithPriority" };

    /// A bare `libcuda.so` is often the toolkit's link stub, so it is not tried.
    fn open() -> Result<DriverFile> {
        DriverFile::open("TENON_CUDA_LIBRARY", || ["libcuda.so.1"])
    }

    fn errors(file: DriverFile) -> Result<&'static dyn Errors> {
        // SAFETY: the field has that function's prototype.
        let text = unsafe { file.function("cuGetErrorString") }?;
        static ERRORS: OnceCell<CudaErrors> = OnceCell::new();
        Ok(ERRORS.get_or_init(|| CudaErrors(text)))
    }

    fn names(file: DriverFile) -> Names {
        common_names(file)
    }

    fn load(file: DriverFile, errors: &'static dyn Errors) -> Result<Self> {
        Ok(Self {
            api: Required::load(file, errors)?,
            peers: Peers::load(file, errors).ok(),
            managed: Managed::load(file, errors).ok(),
            parameters: Parameters::load(file, errors).ok(),
            attributed: Attributed::load(file, errors).ok(),
            tensor_maps: TensorMaps::load(file, errors).ok(),
            devices: Vec::new(),
            retaining: Default::default(),
        })
    }

    fn set_devices(&mut self, devices: &[c_int]) {
        self.devices = devices.iter().map(|&number| (number, OnceCell::new())).collect();
    }

    fn split_version(version: c_int) -> (c_int, c_int) {
        (version / 1000, version % 1000 / 10)
    }

    fn attribute_code(attribute: Attribute) -> c_int {
        attribute_code(attribute)
    }

    fn architecture(&self, _: i32, attribute: &dyn Fn(Attribute) -> Result<i64>) -> Result<String> {
        let major = attribute(Attribute::CapabilityMajor)?;
        Ok(format!("sm_{major}{}", attribute(Attribute::CapabilityMinor)?))
    }

    /// With no context it is 0, as for the CUDA runtime.
    fn current_device(&self) -> Result<i32> {
        if read(|out| self.api.cuCtxGetCurrent(out))?.bits() == 0 {
            return Ok(0);
        }
        let number = read(|out| self.api.cuCtxGetDevice(out))?;
        Ok(self.devices.iter().position(|device| device.0 == number).unwrap_or(0) as i32)
    }

    fn set_current_device(&self, device: i32) -> Result<()> {
        Ok(self.api.cuCtxSetCurrent(self.context(device)?)?)
    }

    #[inline]
    fn enter(&self, device: i32, context: Context) -> Result<Entered> {
        let context = if context.bits() == 0 { self.context(device)? } else { context };
        let before = read(|out| self.api.cuCtxGetCurrent(out))?;
        if before != context {
            self.api.cuCtxPushCurrent_v2(context)?;
        }
        Ok(Entered { has_switched: before != context, before: before.bits() })
    }

    #[inline]
    fn leave(&self, entered: Entered) -> Result<()> {
        let current = || read(|out| self.api.cuCtxGetCurrent(out));
        if entered.has_switched {
            let pop = || read(|out| self.api.cuCtxPopCurrent_v2(out)).map(drop);
            return pop().inspect_err(|_| {
                if current().is_ok_and(|now| now.bits() != entered.before) {
                    let _ = pop();
                }
            });
        }
        let now = current();
        if !now.as_ref().is_ok_and(|now| now.bits() == entered.before) {
            // SAFETY: no switch was needed, so it is the context of the work, which is live.
            self.api.cuCtxSetCurrent(unsafe { Handle::new(entered.before) })?;
        }
        now.map(drop)
    }

    /// A green context's stream has a context of its own, on the same device.
    fn context_of(&self, device: i32, stream: StreamHandle) -> Result<Option<Context>> {
        let context = read(|out| self.api.cuStreamGetCtx(stream, out))?;
        if context == self.context(device)? {
            return Ok(Some(Context::default()));
        }
        let entered = self.enter(device, context)?;
        let number = read(|out| self.api.cuCtxGetDevice(out));
        self.leave(entered)?;
        Ok((number? == self.devices[device as usize].0).then_some(context))
    }

    fn enable_peer_access(&self, device: i32, peer: i32) -> Result<bool> {
        let Some(api) = &self.peers else { return Ok(false) };
        let [ours, theirs] = [device, peer].map(|id| self.devices[id as usize].0);
        if read(|out| api.cuDeviceCanAccessPeer(out, ours, theirs))? == 0 {
            return Ok(false);
        }
        let status = api.cuCtxEnablePeerAccess(self.context(peer)?, 0);
        succeeded(status, &[code::PEER_ALREADY_ENABLED]).map(|_| true)
    }

    fn allocate_managed(&self, out: &mut usize, bytes: usize) -> Result<Status> {
        let api = self.managed.as_ref().ok_or_else(|| unsupported("managed memory"))?;
        Ok(api.cuMemAllocManaged(out, bytes, ATTACH_GLOBAL))
    }

    fn is_pinned(&self, address: usize) -> Result<bool> {
        let memory_type = read(|out| {
            let out = std::ptr::from_mut(out);
            // SAFETY: there is one attribute, and one place of its size for the answer.
            unsafe { self.api.cuPointerGetAttributes(1, &POINTER_MEMORY_TYPE, &out, address) }
        });
        Ok(memory_type? != 0)
    }

    unsafe fn copy(
        &self,
        from: usize,
        to: usize,
        bytes: usize,
        path: CopyPath,
        stream: StreamHandle,
    ) -> Result<()> {
        let api = &self.api;
        // SAFETY: by the caller's promise.
        Ok(unsafe {
            match (path.from, path.to) {
                // A capture cannot record `cuMemcpyPeerAsync`.
                (Side::Device(source), Side::Device(target))
                    if source != target && path.is_captured =>
                {
                    api.cuMemcpyAsync(to, from, bytes, stream)
                }
                (Side::Device(source), Side::Device(target)) if source != target => {
                    let (source, target) = (self.context(source)?, self.context(target)?);
                    api.cuMemcpyPeerAsync(to, target, from, source, bytes, stream)
                }
                (Side::Device(_), Side::Device(_)) => {
                    api.cuMemcpyDtoDAsync_v2(to, from, bytes, stream)
                }
                (Side::Host, Side::Device(_)) => api.cuMemcpyHtoDAsync_v2(to, from, bytes, stream),
                (Side::Device(_), Side::Host) => api.cuMemcpyDtoHAsync_v2(to, from, bytes, stream),
                _ => api.cuMemcpyAsync(to, from, bytes, stream),
            }
        }?)
    }

    unsafe fn copy_rows(&self, rows: &Rows, path: CopyPath, stream: StreamHandle) -> Status {
        let copy = Copy2D {
            from: end_2d(path.from, rows.from, rows.from_pitch),
            to: end_2d(path.to, rows.to, rows.to_pitch),
            width: rows.width,
            height: rows.height,
        };
        // SAFETY: by the caller's promise.
        unsafe { self.api.cuMemcpy2DAsync_v2(&copy, stream) }
    }

    unsafe fn load_image(&self, image: *const c_void) -> Result<ImageHandle<'static>> {
        let (mut module, mut log) = (Handle::default(), vec![0u8; 4096]);
        let options = [JIT_ERROR_LOG, JIT_ERROR_LOG_SIZE];
        let mut values = [log.as_mut_ptr() as usize, log.len()];
        // SAFETY: by the caller's promise; each of the two options has its value.
        let status = unsafe {
            self.api.cuModuleLoadDataEx(
                &mut module,
                image,
                2,
                options.as_ptr(),
                values.as_mut_ptr(),
            )
        };
        status
            .map(|()| module)
            .map_err(|failure| Error::runtime(format!("{failure}\n{}", text_in(&log)).trim_end()))
    }

    fn parameter_sizes(&self, kernel: KernelHandle) -> Result<Option<Vec<usize>>> {
        let Some(api) = &self.parameters else { return Ok(None) };
        let (mut sizes, mut size) = (Vec::new(), 0);
        let past_the_last = &[code::INVALID_VALUE];
        while succeeded(
            api.cuFuncGetParamInfo(kernel, sizes.len(), &mut 0, &mut size),
            past_the_last,
        )? {
            sizes.push(size);
        }
        Ok(Some(sizes))
    }

    fn encode_tensor_map(&self, map: &TensorMap) -> Result<[u8; 128]> {
        let api = self.tensor_maps.as_ref().ok_or_else(|| unsupported("tensor maps"))?;
        let TensorMap { data_type, rank, address, ref sizes, ref strides, ref steps, .. } = *map;
        assert!(rank <= sizes.len());
        let (mut out, rank) = (EncodedMap([0; 128]), rank as c_uint);
        let [interleave, swizzle, promotion, fill] = map.modes;
        match map.tile {
            Tile::Box(ref tile) => api.cuTensorMapEncodeTiled(
                &mut out, data_type, rank, address, sizes, strides, tile, steps, interleave,
                swizzle, promotion, fill,
            ),
            Tile::Im2col { ref lower, ref upper, channels, pixels } => api.cuTensorMapEncodeIm2col(
                &mut out, data_type, rank, address, sizes, strides, lower, upper, channels, pixels,
                steps, interleave, swizzle, promotion, fill,
            ),
        }?;
        Ok(out.0)
    }

    fn allow_shared_memory(&self, kernel: KernelHandle, bytes: i32) -> Result<()> {
        Ok(self.api.cuFuncSetAttribute(kernel, MAX_DYNAMIC_SHARED_BYTES, bytes)?)
    }

    unsafe fn launch_with_attributes(
        &self,
        kernel: KernelHandle,
        launch: &Launch,
        values: &[*const c_void],
        stream: StreamHandle,
    ) -> Result<()> {
        let api = self.attributed.as_ref().ok_or_else(|| unsupported("launch attributes"))?;
        let is_large = |attribute: &LaunchAttribute| match attribute {
            LaunchAttribute::Cluster(size) | LaunchAttribute::PreferredCluster(size) => {
                size.map(u64::from).into_iter().fold(1, u64::saturating_mul) > MAX_PORTABLE_CLUSTER
            }
            _ => false,
        };
        if launch.attributes.iter().any(is_large) {
            self.api.cuFuncSetAttribute(kernel, NON_PORTABLE_CLUSTER_SIZE, 1)?;
        }
        let attributes: SmallVec<[_; 4]> = launch.attributes.iter().map(raw_attribute).collect();
        let config = LaunchConfig {
            grid: launch.grid,
            block: launch.block,
            shared_bytes: launch.shared_bytes,
            stream,
            attributes: attributes.as_ptr(),
            attribute_count: attributes.len() as u32,
        };
        // SAFETY: by the caller's promise; the attributes outlive the call.
        Ok(unsafe { api.cuLaunchKernelEx(&config, kernel, values.as_ptr(), std::ptr::null()) }?)
    }
}
