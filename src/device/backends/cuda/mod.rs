//! NVIDIA's GPUs, through the driver API and each device's primary context.

mod sys;

use super::cuda_like::{self, Names, PriorityNames, UploadNames, Vendor, code};
use super::loader::*;
use super::pieces::{Rows, Run};
use crate::abi::device_type::{CUDA, CUDA_HOST, CUDA_MANAGED};
use crate::device::hal::*;
use crate::error::{Result, TryPush};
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
    /// The driver's number for each device, and its primary context once that is retained.
    devices: Vec<(c_int, OnceCell<Context>)>,
    retaining: std::sync::Mutex<()>,
}

impl Cuda {
    #[inline]
    fn context(&self, device: i32) -> Result<Context> {
        let (number, context) = &self.devices[device as usize];
        context.get().map_or_else(|| self.retain(*number, context), |&context| Ok(context))
    }

    /// On a 12.x driver, `cuStreamGetCtx` refuses a green context's stream.
    fn stream_context(&self, stream: StreamHandle) -> Result<Context> {
        let mut context = Context::default();
        let api = match (self.api.cuStreamGetCtx(stream, &mut context), &self.green) {
            (Err(failure), Some(api)) if failure.code == NOT_SUPPORTED => api,
            (status, _) => return Ok(status.map(|()| context)?),
        };
        let mut green = Handle::default();
        let context = read(|out| api.cuStreamGetCtx_v2(stream, out, &mut green))?;
        if green.bits() == 0 { Ok(context) } else { read(|out| api.cuCtxFromGreenCtx(out, green)) }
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

impl Vendor for Cuda {
    const OLDEST_VERSION: c_int = 12000;
    const BAD_PITCH: &[c_int] = &[code::INVALID_VALUE];
    const HAS_FRAGILE_NULL_STREAM: bool = false;
    const MAX_PITCH: c_int = 11;
    const UPLOAD_NAMES: UploadNames = UploadNames { graph_upload: "cuGraphUpload" };
    const PRIORITY_NAMES: PriorityNames =
        PriorityNames { stream_create: "cuStreamCreateWithPriority" };

    /// A bare `libcuda.so` is often the toolkit's link stub, so it is not tried.
    fn open() -> Result<DriverFile> {
        DriverFile::open("TENON_CUDA_LIBRARY", || ["libcuda.so.1"])
    }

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

    #[inline(always)]
    fn enter(&self, device: i32, context: Context) -> Result<Entered> {
        let context = if context.bits() == 0 { self.context(device)? } else { context };
        let before = read(|out| self.api.cuCtxGetCurrent(out))?;
        if before != context {
            self.api.cuCtxPushCurrent_v2(context)?;
        }
        Ok(Entered { has_switched: before != context, context: before, device: 0 })
    }

    #[inline]
    fn leave(&self, entered: &Entered) -> Result<()> {
        let current = || read(|out| self.api.cuCtxGetCurrent(out));
        if entered.has_switched {
            let pop = || read(|out| self.api.cuCtxPopCurrent_v2(out)).map(drop);
            return pop().inspect_err(|_| {
                if current().is_ok_and(|now| now != entered.context) {
                    let _ = pop();
                }
            });
        }
        let now = current();
        if !now.as_ref().is_ok_and(|&now| now == entered.context) {
            self.api.cuCtxSetCurrent(entered.context)?;
        }
        now.map(drop)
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
        Ok(self.api.memory_type(address)? != 0)
    }

    fn device_of(&self, address: usize) -> Result<Option<i32>> {
        let is_known = self.api.memory_type(address)? != 0;
        is_known.then(|| self.api.device_ordinal(address)).transpose()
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
        let mut size = 0;
        let past_the_last = &[code::INVALID_VALUE];
        while succeeded(
            api.cuFuncGetParamInfo(kernel, sizes.len(), &mut 0, &mut size),
            past_the_last,
        )? {
            sizes.try_push(size)?;
        }
        Ok(Some(sizes))
    }

    fn encode_tensor_map(&self, map: &TensorMap) -> Result<[u8; 128]> {
        self.tensor_maps.as_ref().ok_or_else(|| unsupported("tensor maps"))?.encode(map)
    }

    fn allow_shared_memory(&self, kernel: KernelHandle, bytes: i32) -> Result<()> {
        Ok(self.api.cuFuncSetAttribute(kernel, MAX_DYNAMIC_SHARED_BYTES, bytes)?)
    }

    fn launch_with_attributes(&self, call: &KernelCall) -> Result<()> {
        let (kernel, launch, _) = call.parts();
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
        api.launch(call)
    }
}
