//! NVIDIA's GPUs, through the driver API and each device's primary context.

mod sys;

use super::cuda_like::{self, Names, PriorityNames, UploadNames, Vendor, code};
use super::loader::*;
use super::pieces::{Rows, Run};
use super::status::*;
use crate::abi::device_type::{CUDA, CUDA_HOST, CUDA_MANAGED};
use crate::device::hal::*;
use crate::error::Result;
use crate::sync::OnceCell;
use std::ffi::c_int;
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
    green: Option<GreenContexts>,
    managed: Option<Managed>,
    parameters: Option<Parameters>,
    attributed: Option<Attributed>,
    tensor_maps: Option<TensorMaps>,
    devices: Vec<CudaDevice>,
    retaining: std::sync::Mutex<()>,
}

struct CudaDevice {
    /// The driver's `CUdevice`.
    number: c_int,
    /// Retained on first use, and never released: the last release would free all its memory.
    primary_context: OnceCell<Context>,
}

impl Cuda {
    #[inline]
    fn context(&self, device: i32) -> Result<Context> {
        let device = &self.devices[device as usize];
        match device.primary_context.get() {
            Some(&context) => Ok(context),
            None => self.retain(device),
        }
    }

    #[cold]
    fn retain(&self, device: &CudaDevice) -> Result<Context> {
        let _retaining = crate::sync::lock(&self.retaining);
        if let Some(&context) = device.primary_context.get() {
            return Ok(context);
        }
        let context = read(|out| self.api.cuDevicePrimaryCtxRetain(out, device.number))?;
        Ok(*device.primary_context.get_or_init(|| context))
    }

    #[inline]
    fn current_context(&self) -> Result<Context> {
        read(|out| self.api.cuCtxGetCurrent(out))
    }

    fn stream_context(&self, stream: StreamHandle) -> Result<Context> {
        let mut context = Context::default();
        let Err(failure) = self.api.cuStreamGetCtx(stream, &mut context) else {
            return Ok(context);
        };
        // On a 12.x driver, that refuses a green context's stream.
        let Some(api) = self.green.as_ref().filter(|_| failure.code == NOT_SUPPORTED) else {
            return Err(failure.into());
        };
        let mut green = Handle::default();
        api.cuStreamGetCtx_v2(stream, &mut context, &mut green)?;
        if green.is_null() { Ok(context) } else { read(|out| api.cuCtxFromGreenCtx(out, green)) }
    }

    /// Undoes a push. If that fails and changes nothing, it tries once more.
    fn pop_context(&self, before: Context) -> Result<()> {
        let pop = || self.api.cuCtxPopCurrent_v2(&mut Context::default());
        let result = pop();
        if result.is_err() && self.current_context().is_ok_and(|now| now != before) {
            let _ = pop();
        }
        Ok(result?)
    }
}

impl Vendor for Cuda {
    /// A bare `libcuda.so` is often the toolkit's link stub, so it is not tried.
    const SEARCH: Search = Search {
        variable: "TENON_CUDA_LIBRARY",
        candidates: || vec!["libcuda.so.1".into()],
        symbol: "cuInit",
    };
    const OLDEST_VERSION: c_int = 12000;
    const BAD_PITCH: &[c_int] = &[code::INVALID_VALUE];
    const HAS_FRAGILE_NULL_STREAM: bool = false;
    const MAX_PITCH: c_int = 11;
    const UPLOAD_NAMES: UploadNames = UploadNames { graph_upload: "cuGraphUpload" };
    const PRIORITY_NAMES: PriorityNames =
        PriorityNames { stream_create: "cuStreamCreateWithPriority" };

    fn errors(file: DriverFile) -> Result<&'static dyn Errors> {
        static ERRORS: OnceCell<CudaErrors> = OnceCell::new();
        let errors = CudaErrors::load(file)?;
        Ok(ERRORS.get_or_init(|| errors))
    }

    fn names(file: DriverFile) -> Names {
        common_names(file)
    }

    fn load(file: DriverFile, errors: &'static dyn Errors) -> Result<Self> {
        Ok(Self {
            api: Required::load(file, errors)?,
            peers: Peers::load(file, errors).ok(),
            green: GreenContexts::load(file, errors).ok(),
            managed: Managed::load(file, errors).ok(),
            parameters: Parameters::load(file, errors).ok(),
            attributed: Attributed::load(file, errors).ok(),
            tensor_maps: TensorMaps::load(file, errors).ok(),
            devices: Vec::new(),
            retaining: Default::default(),
        })
    }

    fn set_devices(&mut self, devices: &[c_int]) {
        let device = |&number| CudaDevice { number, primary_context: OnceCell::new() };
        self.devices = devices.iter().map(device).collect();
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
        if self.current_context()?.is_null() {
            return Ok(0);
        }
        let number = read(|out| self.api.cuCtxGetDevice(out))?;
        Ok(self.devices.iter().position(|device| device.number == number).unwrap_or(0) as i32)
    }

    fn set_current_device(&self, device: i32) -> Result<()> {
        Ok(self.api.cuCtxSetCurrent(self.context(device)?)?)
    }

    #[inline(always)]
    fn enter(&self, device: i32, context: Context) -> Result<Entered> {
        let context = if context.is_null() { self.context(device)? } else { context };
        let before = self.current_context()?;
        if before != context {
            self.api.cuCtxPushCurrent_v2(context)?;
        }
        Ok(Entered { has_switched: before != context, context: before, device: 0 })
    }

    #[inline]
    fn leave(&self, entered: &Entered) -> Result<()> {
        let before = entered.context;
        if entered.has_switched {
            return self.pop_context(before);
        }
        // A kernel may have changed it. If the query fails, it is set anyway.
        let now = self.current_context();
        if !now.as_ref().is_ok_and(|&now| now == before) {
            self.api.cuCtxSetCurrent(before)?;
        }
        now?;
        Ok(())
    }

    /// A green context's stream has a context of its own, on the same device.
    fn context_of(&self, device: i32, stream: StreamHandle) -> Result<Option<Context>> {
        let context = self.stream_context(stream)?;
        if context == self.context(device)? {
            return Ok(Some(Context::default()));
        }
        let entered = self.enter(device, context)?;
        let number = read(|out| self.api.cuCtxGetDevice(out));
        self.leave(&entered)?;
        Ok((number? == self.devices[device as usize].number).then_some(context))
    }

    fn enable_peer_access(&self, device: i32, peer: i32) -> Result<bool> {
        let Some(api) = &self.peers else { return Ok(false) };
        let ours = self.devices[device as usize].number;
        let theirs = self.devices[peer as usize].number;
        if read(|out| api.cuDeviceCanAccessPeer(out, ours, theirs))? == 0 {
            return Ok(false);
        }
        let status = api.cuCtxEnablePeerAccess(self.context(peer)?, 0);
        succeeded(status, &[code::PEER_ALREADY_ENABLED])?;
        Ok(true)
    }

    fn allocate_managed(&self, out: &mut usize, bytes: usize) -> Result<Status> {
        let api = self.managed.as_ref().ok_or_else(|| unsupported("managed memory"))?;
        Ok(api.cuMemAllocManaged(out, bytes, ATTACH_GLOBAL))
    }

    fn is_pinned(&self, address: usize) -> Result<bool> {
        Ok(self.api.memory_type(address)? != 0)
    }

    fn device_of(&self, address: usize) -> Result<Option<i32>> {
        if self.api.memory_type(address)? == 0 {
            return Ok(None);
        }
        self.api.device_ordinal(address).map(Some)
    }

    fn copy(&self, run: &Run) -> Result<()> {
        // A capture cannot record `cuMemcpyPeerAsync`, which takes these.
        let contexts = match run.path.peers().filter(|_| !run.path.is_captured) {
            Some((source, target)) => Some((self.context(source)?, self.context(target)?)),
            None => None,
        };
        Ok(self.api.copy(run, contexts)?)
    }

    fn copy_rows(&self, rows: &Rows) -> Status {
        self.api.copy_rows(rows)
    }

    fn load_image(&self, image: ImageBytes) -> Result<LoadedImage> {
        self.api.load_image(image)
    }

    fn parameter_sizes(&self, kernel: KernelHandle) -> Result<Option<Vec<usize>>> {
        let Some(api) = &self.parameters else { return Ok(None) };
        let mut sizes = Vec::new();
        loop {
            let mut size = 0;
            let status = api.cuFuncGetParamInfo(kernel, sizes.len(), &mut 0, &mut size);
            // That is the answer past the last parameter.
            if !succeeded(status, &[code::INVALID_VALUE])? {
                return Ok(Some(sizes));
            }
            sizes.push(size);
        }
    }

    fn encode_tensor_map(&self, map: &TensorMap) -> Result<[u8; 128]> {
        self.tensor_maps.as_ref().ok_or_else(|| unsupported("tensor maps"))?.encode(map)
    }

    fn allow_shared_memory(&self, kernel: KernelHandle, bytes: i32) -> Result<()> {
        Ok(self.api.cuFuncSetAttribute(kernel, MAX_DYNAMIC_SHARED_BYTES, bytes)?)
    }

    fn launch_with_attributes(&self, call: &KernelCall) -> Result<()> {
        let api = self.attributed.as_ref().ok_or_else(|| unsupported("launch attributes"))?;
        let is_large = |attribute: &LaunchAttribute| match attribute {
            LaunchAttribute::Cluster(size) | LaunchAttribute::PreferredCluster(size) => {
                size.map(u64::from).into_iter().fold(1, u64::saturating_mul) > MAX_PORTABLE_CLUSTER
            }
            _ => false,
        };
        if call.launch().attributes.iter().any(is_large) {
            self.api.cuFuncSetAttribute(call.kernel(), NON_PORTABLE_CLUSTER_SIZE, 1)?;
        }
        api.launch(call)
    }
}
