//! The names, prototypes, layouts and numbers of the CUDA driver API.
//!
//! The header renames functions by macro, and the old names are still exported with other
//! prototypes, so each name here is the exact symbol.

use crate::device::backends::cuda_like::Names;
use crate::device::backends::loader::*;
use crate::device::backends::pieces::{Rows, Run};
use crate::device::backends::status::*;
use crate::device::backends::table::*;
use crate::device::hal::*;
use crate::error::{Error, Result, TryPush};
use smallvec::SmallVec;
use std::ffi::{c_char, c_int, c_uint, c_void};

pub(super) fn common_names(file: DriverFile) -> Names {
    let elapsed = "cuEventElapsedTime_v2";
    Names {
        init: "cuInit",
        version: "cuDriverGetVersion",
        device_count: "cuDeviceGetCount",
        device_get: "cuDeviceGet",
        device_name: "cuDeviceGetName",
        device_bus_id: "cuDeviceGetPCIBusId",
        device_attribute: "cuDeviceGetAttribute",
        device_memory: "cuDeviceTotalMem_v2",
        device_synchronize: "cuCtxSynchronize",
        memory_info: "cuMemGetInfo_v2",
        allocate: "cuMemAlloc_v2",
        free: "cuMemFree_v2",
        allocate_pinned: "cuMemHostAlloc",
        free_pinned: "cuMemFreeHost",
        fill_8: "cuMemsetD8Async",
        fill_16: "cuMemsetD16Async",
        fill_32: "cuMemsetD32Async",
        stream_create: "cuStreamCreate",
        stream_destroy: "cuStreamDestroy_v2",
        stream_synchronize: "cuStreamSynchronize",
        stream_query: "cuStreamQuery",
        stream_wait_event: "cuStreamWaitEvent",
        event_create: "cuEventCreate",
        event_destroy: "cuEventDestroy_v2",
        event_record: "cuEventRecord",
        event_synchronize: "cuEventSynchronize",
        event_query: "cuEventQuery",
        event_elapsed: if file.has(elapsed) { elapsed } else { "cuEventElapsedTime" },
        capture_begin: "cuStreamBeginCapture_v2",
        capture_end: "cuStreamEndCapture",
        capture_status: "cuStreamIsCapturing",
        capture_exchange_mode: "cuThreadExchangeStreamCaptureMode",
        graph_instantiate: "cuGraphInstantiateWithFlags",
        graph_launch: "cuGraphLaunch",
        graph_destroy: "cuGraphDestroy",
        executable_destroy: "cuGraphExecDestroy",
        module_function: "cuModuleGetFunction",
        module_unload: "cuModuleUnload",
        launch: "cuLaunchKernel",
    }
}

/// `cuGetErrorString`.
pub(super) struct CudaErrors(unsafe extern "C" fn(c_int, &mut *const c_char) -> c_int);

impl CudaErrors {
    pub(super) fn load(file: DriverFile) -> Result<Self> {
        // SAFETY: the field has that function's prototype.
        unsafe { file.function("cuGetErrorString") }.map(Self)
    }
}

impl Errors for CudaErrors {
    fn text(&self, code: c_int) -> Option<String> {
        let mut text = std::ptr::null();
        // SAFETY: `cuGetErrorString` writes a static string, NULL or nothing.
        let text = unsafe {
            self.0(code, &mut text);
            text_at(text)
        };
        if text.is_none() && code == STUB_LIBRARY {
            return Some("the library is a link stub, and no driver".into());
        }
        text
    }
}

pub(super) type Context = ContextHandle;

driver_table! {
    struct Required;
    safe fn cuDevicePrimaryCtxRetain(out: &mut Context, device: c_int);
    #[nonblocking]
    safe fn cuCtxGetCurrent(out: &mut Context);
    safe fn cuCtxGetDevice(out: &mut c_int);
    safe fn cuCtxSetCurrent(context: Context);
    #[nonblocking]
    safe fn cuCtxPushCurrent_v2(context: Context);
    #[nonblocking]
    safe fn cuCtxPopCurrent_v2(out: &mut Context);
    safe fn cuStreamGetCtx(stream: StreamHandle, out: &mut Context);
    safe fn cuFuncSetAttribute(kernel: KernelHandle, attribute: c_int, value: c_int);
    unsafe fn cuPointerGetAttributes(
        count: c_uint, which: &c_int, outs: &*mut c_uint, address: usize,
    );
    unsafe fn cuMemcpyAsync(to: usize, from: usize, bytes: usize, stream: StreamHandle);
    unsafe fn cuMemcpyHtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: StreamHandle);
    unsafe fn cuMemcpyDtoHAsync_v2(to: usize, from: usize, bytes: usize, stream: StreamHandle);
    unsafe fn cuMemcpyDtoDAsync_v2(to: usize, from: usize, bytes: usize, stream: StreamHandle);
    unsafe fn cuMemcpyPeerAsync(
        to: usize,
        to_context: Context,
        from: usize,
        from_context: Context,
        bytes: usize,
        stream: StreamHandle,
    );
    unsafe fn cuMemcpy2DAsync_v2(copy: &Copy2D, stream: StreamHandle);
    unsafe fn cuModuleLoadDataEx(
        out: &mut Unique<kind::CodeObject>,
        image: *const c_void,
        count: c_uint,
        options: *const c_int,
        values: *mut usize,
    );
}

impl Required {
    /// 0 for pageable memory.
    pub(super) fn memory_type(&self, address: usize) -> Result<c_uint> {
        self.pointer_attribute(POINTER_MEMORY_TYPE, address)
    }

    /// Meaningless for pageable memory.
    pub(super) fn device_ordinal(&self, address: usize) -> Result<c_int> {
        Ok(self.pointer_attribute(POINTER_DEVICE_ORDINAL, address)? as c_int)
    }

    /// `attribute` is one of 32 bits.
    fn pointer_attribute(&self, attribute: c_int, address: usize) -> Result<c_uint> {
        read(|out| {
            let out = std::ptr::from_mut(out);
            // SAFETY: there is one attribute, and one place of its size for the answer.
            unsafe { self.cuPointerGetAttributes(1, &attribute, &out, address) }
        })
    }

    /// With the source's and the target's `contexts`, it is a peer copy.
    pub(super) fn copy(&self, run: &Run, contexts: Option<(Context, Context)>) -> Status {
        let Run { from, to, bytes, path, stream, .. } = *run;
        // SAFETY: a `Run` is safe to queue, and its path says where each end is.
        unsafe {
            match (contexts, path.from, path.to) {
                (Some((source, target)), ..) => {
                    self.cuMemcpyPeerAsync(to, target, from, source, bytes, stream)
                }
                (_, Side::Device(source), Side::Device(target)) if source == target => {
                    self.cuMemcpyDtoDAsync_v2(to, from, bytes, stream)
                }
                (_, Side::Host, Side::Device(_)) => {
                    self.cuMemcpyHtoDAsync_v2(to, from, bytes, stream)
                }
                (_, Side::Device(_), Side::Host) => {
                    self.cuMemcpyDtoHAsync_v2(to, from, bytes, stream)
                }
                _ => self.cuMemcpyAsync(to, from, bytes, stream),
            }
        }
    }

    pub(super) fn copy_rows(&self, rows: &Rows) -> Status {
        let copy = Copy2D {
            from: End2D::new(rows.path.from, rows.from, rows.from_pitch),
            to: End2D::new(rows.path.to, rows.to, rows.to_pitch),
            width: rows.width,
            height: rows.height,
        };
        // SAFETY: `Rows` are safe to queue.
        unsafe { self.cuMemcpy2DAsync_v2(&copy, rows.stream) }
    }

    /// An error has the PTX compiler's log.
    pub(super) fn load_image(&self, image: ImageBytes) -> Result<LoadedImage> {
        let mut module = Unique::default();
        let mut log = vec![0u8; 4096];
        let options = [JIT_ERROR_LOG, JIT_ERROR_LOG_SIZE];
        let mut values = [log.as_mut_ptr() as usize, log.len()];
        let data = image.as_ptr();
        let options = options.as_ptr();
        let values = values.as_mut_ptr();
        // SAFETY: the image is whole and outlasts the module; each of the two options has a value.
        match unsafe { self.cuModuleLoadDataEx(&mut module, data, 2, options, values) } {
            Ok(()) => Ok(LoadedImage::new(module, image)),
            Err(failure) => Err(Error::runtime(format!("{failure}\n{}", text_in(&log)).trim_end())),
        }
    }
}

// The tables below are optional: a driver without one works without that feature.

driver_table! {
    struct Peers;
    safe fn cuDeviceCanAccessPeer(out: &mut c_int, device: c_int, peer: c_int);
    safe fn cuCtxEnablePeerAccess(peer: Context, flags: c_uint);
}

/// `CUgreenCtx`.
pub(super) enum Green {}

driver_table! {
    struct GreenContexts;
    safe fn cuStreamGetCtx_v2(
        stream: StreamHandle, context: &mut Context, green: &mut Handle<'static, Green>,
    );
    safe fn cuCtxFromGreenCtx(out: &mut Context, green: Handle<'static, Green>);
}

driver_table! {
    struct Managed;
    safe fn cuMemAllocManaged(out: &mut usize, bytes: usize, flags: c_uint);
}

driver_table! {
    struct Parameters;
    safe fn cuFuncGetParamInfo(
        kernel: KernelHandle, at: usize, start: &mut usize, size: &mut usize,
    );
}

driver_table! {
    struct Attributed;
    #[nonblocking]
    unsafe fn cuLaunchKernelEx(
        config: &LaunchConfig,
        kernel: KernelHandle,
        values: *const *const c_void,
        extra: *const c_void,
    );
}

impl Attributed {
    pub(super) fn launch(&self, call: &KernelCall) -> Result<()> {
        let Launch { grid, block, shared_bytes, attributes } = *call.launch();
        let stream = call.stream().bits_for(self.backend);
        let mut raw = SmallVec::<[RawAttribute; 4]>::new();
        raw.try_extend(attributes.iter().map(RawAttribute::new))?;
        let attributes = raw.as_ptr();
        let attribute_count = raw.len() as u32;
        let config =
            LaunchConfig { grid, block, shared_bytes, stream, attributes, attribute_count };
        let values = call.addresses().as_ptr();
        let extra = std::ptr::null();
        // SAFETY: a `KernelCall` has a value for each parameter; the attributes outlive the call.
        Ok(unsafe { self.cuLaunchKernelEx(&config, call.kernel(), values, extra) }?)
    }
}

/// `CUtensorMap`, aligned as the newest header asks.
#[repr(C, align(128))]
struct EncodedMap([u8; 128]);

driver_table! {
    struct TensorMaps;
    #[nonblocking]
    unsafe fn cuTensorMapEncodeTiled(
        out: &mut EncodedMap, data_type: c_uint, rank: c_uint, address: usize,
        sizes: &[u64; 5], strides: &[u64; 4], tile: &[u32; 5], steps: &[u32; 5],
        interleave: c_uint, swizzle: c_uint, promotion: c_uint, fill: c_uint,
    );
    #[nonblocking]
    unsafe fn cuTensorMapEncodeIm2col(
        out: &mut EncodedMap, data_type: c_uint, rank: c_uint, address: usize,
        sizes: &[u64; 5], strides: &[u64; 4], lower: &[i32; 3], upper: &[i32; 3],
        channels: u32, pixels: u32, steps: &[u32; 5],
        interleave: c_uint, swizzle: c_uint, promotion: c_uint, fill: c_uint,
    );
}

impl TensorMaps {
    pub(super) fn encode(&self, map: &TensorMap) -> Result<[u8; 128]> {
        let TensorMap { data_type, rank, address, ref sizes, ref strides, ref steps, .. } = *map;
        assert!(rank <= sizes.len());
        let mut out = EncodedMap([0; 128]);
        let rank = rank as c_uint;
        let [interleave, swizzle, promotion, fill] = map.modes;
        // SAFETY: each array is long enough for the largest rank, and `address` is not followed.
        unsafe {
            match map.tile {
                Tile::Box(ref tile) => self.cuTensorMapEncodeTiled(
                    &mut out, data_type, rank, address, sizes, strides, tile, steps, interleave,
                    swizzle, promotion, fill,
                ),
                Tile::Im2col { ref lower, ref upper, channels, pixels } => self
                    .cuTensorMapEncodeIm2col(
                        &mut out, data_type, rank, address, sizes, strides, lower, upper, channels,
                        pixels, steps, interleave, swizzle, promotion, fill,
                    ),
            }
        }?;
        Ok(out.0)
    }
}

const STUB_LIBRARY: c_int = 34;
pub(super) const NOT_SUPPORTED: c_int = 801;
const MEMORY_HOST: c_uint = 1;
const MEMORY_DEVICE: c_uint = 2;
const MEMORY_UNIFIED: c_uint = 4;
const POINTER_MEMORY_TYPE: c_int = 2;
const POINTER_DEVICE_ORDINAL: c_int = 9;
pub(super) const ATTACH_GLOBAL: c_uint = 1;
const JIT_ERROR_LOG: c_int = 5;
const JIT_ERROR_LOG_SIZE: c_int = 6;
pub(super) const MAX_DYNAMIC_SHARED_BYTES: c_int = 8;
pub(super) const NON_PORTABLE_CLUSTER_SIZE: c_int = 14;
pub(super) const MAX_PORTABLE_CLUSTER: u64 = 8;
const LAUNCH_PREFERRED_CLUSTER: u64 = 11;
const LAUNCH_COOPERATIVE: u64 = 2;
const LAUNCH_CLUSTER: u64 = 4;
const LAUNCH_PROGRAMMATIC_SERIALIZATION: u64 = 6;

pub(super) fn attribute_code(attribute: Attribute) -> c_int {
    match attribute {
        Attribute::Multiprocessors => 16,
        Attribute::WarpSize => 10,
        Attribute::CapabilityMajor => 75,
        Attribute::CapabilityMinor => 76,
        Attribute::ThreadsPerBlock => 1,
        Attribute::ThreadsPerMultiprocessor => 39,
        Attribute::Block(axis) => 2 + axis,
        Attribute::Grid(axis) => 5 + axis,
        Attribute::SharedPerBlock => 8,
        Attribute::SharedPerBlockOptIn => 97,
        Attribute::SharedPerMultiprocessor => 81,
        Attribute::ClockKhz => 13,
        Attribute::MemoryClockKhz => 36,
        Attribute::L2Bytes => 38,
    }
}

/// One half of a `CUDA_MEMCPY2D`.
#[repr(C)]
#[derive(Default)]
struct End2D {
    x_bytes: usize,
    y: usize,
    memory_type: c_uint,
    host: usize,
    device: usize,
    array: usize,
    pitch: usize,
}

impl End2D {
    fn new(side: Side, address: usize, pitch: usize) -> Self {
        let end = Self { pitch, ..Self::default() };
        match side {
            Side::Host => Self { memory_type: MEMORY_HOST, host: address, ..end },
            Side::Managed => Self { memory_type: MEMORY_UNIFIED, device: address, ..end },
            Side::Device(_) => Self { memory_type: MEMORY_DEVICE, device: address, ..end },
        }
    }
}

#[repr(C)]
struct Copy2D {
    from: End2D,
    to: End2D,
    width: usize,
    height: usize,
}

/// `CUlaunchAttribute`. The id is an `int` and its padding.
#[repr(C)]
struct RawAttribute {
    id: u64,
    value: [c_uint; 16],
}

impl RawAttribute {
    fn new(attribute: &LaunchAttribute) -> Self {
        let (id, first) = match *attribute {
            LaunchAttribute::Cluster(size) => (LAUNCH_CLUSTER, size),
            LaunchAttribute::PreferredCluster(size) => (LAUNCH_PREFERRED_CLUSTER, size),
            LaunchAttribute::Cooperative => (LAUNCH_COOPERATIVE, [1, 0, 0]),
            LaunchAttribute::ProgrammaticSerialization => {
                (LAUNCH_PROGRAMMATIC_SERIALIZATION, [1, 0, 0])
            }
        };
        Self { id, value: std::array::from_fn(|at| first.get(at).copied().unwrap_or(0)) }
    }
}

#[repr(C)]
struct LaunchConfig {
    grid: [c_uint; 3],
    block: [c_uint; 3],
    shared_bytes: c_uint,
    stream: usize,
    attributes: *const RawAttribute,
    attribute_count: c_uint,
}

impl Plain for Copy2D {}
impl Plain for EncodedMap {}
impl Plain for LaunchConfig {}

const _: () = {
    assert!(size_of::<Copy2D>() == 128 && std::mem::offset_of!(End2D, host) == 24);
    assert!(size_of::<RawAttribute>() == 72 && size_of::<LaunchConfig>() == 56);
};
