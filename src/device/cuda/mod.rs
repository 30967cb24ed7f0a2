//! NVIDIA's GPUs, through the driver API and each device's primary context.

mod sys;

use super::backend::*;
use super::driver::{self, *};
use crate::abi::device_type::{CUDA, CUDA_HOST, CUDA_MANAGED};
use crate::error::{Error, Result};
use crate::types::lock;
use smallvec::SmallVec;
use std::ffi::{c_char, c_int, c_void};
use std::sync::{Mutex, OnceLock};
use sys::*;

pub(super) const FAMILY: Family = Family {
    title: "CUDA",
    names: &["cuda"],
    memories: &[
        (Memory::Device, CUDA),
        (Memory::Pinned, CUDA_HOST),
        (Memory::Managed, CUDA_MANAGED),
    ],
    is_inline: false,
    start: driver::start::<Cuda>,
};

struct Cuda {
    api: Required,
    managed: Option<Managed>,
    parameters: Option<Parameters>,
    attributed: Option<Attributed>,
    /// The driver's number for each device, and its primary context once that is retained.
    devices: Vec<(c_int, OnceLock<Context>)>,
    retaining: Mutex<()>,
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
    fn retain(&self, number: c_int, slot: &OnceLock<Context>) -> Result<Context> {
        let _retaining = lock(&self.retaining);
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

    /// A bare `libcuda.so` is often the toolkit's link stub, so it is not tried.
    fn open() -> Result<DriverFile> {
        DriverFile::open("TENON_CUDA_LIBRARY", || ["libcuda.so.1"])
    }

    fn errors(file: DriverFile) -> Result<&'static dyn Errors> {
        static ERRORS: OnceLock<CudaErrors> = OnceLock::new();
        // SAFETY: the field has that function's prototype.
        let text = unsafe { file.function("cuGetErrorString") }?;
        Ok(ERRORS.get_or_init(|| CudaErrors(text)))
    }

    fn names(file: DriverFile) -> Names {
        common_names(file)
    }

    fn load(file: DriverFile, errors: &'static dyn Errors) -> Result<Self> {
        Ok(Self {
            api: Required::load(file, errors)?,
            managed: Managed::load(file, errors).ok(),
            parameters: Parameters::load(file, errors).ok(),
            attributed: Attributed::load(file, errors).ok(),
            devices: Vec::new(),
            retaining: Mutex::new(()),
        })
    }

    fn set_devices(&mut self, devices: &[c_int]) {
        self.devices = devices.iter().map(|&number| (number, OnceLock::new())).collect();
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
    fn enter(&self, device: i32) -> Result<Entered> {
        let (context, before) = (self.context(device)?, read(|out| self.api.cuCtxGetCurrent(out))?);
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
            // SAFETY: no switch was needed, so it is a primary context, which stays retained.
            self.api.cuCtxSetCurrent(unsafe { Handle::new(entered.before) })?;
        }
        now.map(drop)
    }

    fn owns_stream(&self, device: i32, stream: Handle) -> Result<bool> {
        Ok(read(|out| self.api.cuStreamGetCtx(stream, out))? == self.context(device)?)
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
        route: Route,
        stream: Handle,
    ) -> Result<()> {
        let api = &self.api;
        // SAFETY: by the caller's promise.
        Ok(unsafe {
            match (route.from, route.to) {
                // A capture refuses the peer call, which is the surer one elsewhere.
                (Side::Device(source), Side::Device(target))
                    if source != target && route.is_captured =>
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

    unsafe fn copy_rows(&self, rows: &Rows, route: Route, stream: Handle) -> Status {
        let copy = Copy2D {
            from: end_2d(route.from, rows.from, rows.from_pitch),
            to: end_2d(route.to, rows.to, rows.to_pitch),
            width: rows.width,
            height: rows.height,
        };
        // SAFETY: by the caller's promise.
        unsafe { self.api.cuMemcpy2DAsync_v2(&copy, stream) }
    }

    unsafe fn load_image(&self, image: *const c_void) -> Result<Handle<'static>> {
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

    fn parameter_sizes(&self, kernel: Handle) -> Result<Option<Vec<usize>>> {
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

    fn allow_shared_memory(&self, kernel: Handle, bytes: i32) -> Result<()> {
        Ok(self.api.cuFuncSetAttribute(kernel, MAX_DYNAMIC_SHARED_BYTES, bytes)?)
    }

    unsafe fn launch_with_attributes(
        &self,
        kernel: Handle,
        launch: &Launch,
        values: &[*const c_void],
        stream: Handle,
    ) -> Result<()> {
        let api = self.attributed.as_ref().ok_or_else(|| unsupported("launch attributes"))?;
        let attributes: SmallVec<[_; 3]> = launch.attributes.iter().map(raw_attribute).collect();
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
