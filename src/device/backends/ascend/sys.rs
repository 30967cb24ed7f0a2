//! The functions and numbers of Huawei's ACL that the back end uses, under Huawei's names.
//! ctests/gpu/ascend/check_headers.py checks each against Huawei's headers.

use super::arguments::PackedCall;
use crate::device::backends::loader::{DriverFile, text_at};
use crate::device::backends::pieces::{Memset, Rows, Run};
use crate::device::backends::status::{Status, read};
use crate::device::backends::table::{CText, Plain, driver_table};
use crate::device::hal::*;
use crate::error::Result;
use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;

/// A `void *` that only the driver follows.
pub(super) type Address = usize;

/// A function that gives NULL, or a C string that lasts until this thread calls it again.
pub(super) struct GetText(extern "C" fn() -> *const c_char);

impl GetText {
    /// The function that takes this thread's error text, and the one that gives the chip's name.
    pub(super) fn load(file: DriverFile) -> Result<[Self; 2]> {
        // SAFETY: both functions have that type, and may be called at any time.
        let load = |name| unsafe { file.function(name) }.map(Self);
        Ok([load("aclGetRecentErrMsg")?, load("aclrtGetSocName")?])
    }

    pub(super) fn call(&self) -> Option<String> {
        // SAFETY: the text is copied before this thread can call the function again.
        unsafe { text_at((self.0)()) }
    }
}

driver_table! {
    /// What every usable ACL has.
    struct Core;
    safe fn aclrtGetDeviceCount(count: &mut u32);
    safe fn aclrtSetDevice(device: i32);
    safe fn aclrtGetDevice(device: &mut i32);
    #[nonblocking]
    safe fn aclrtGetCurrentContext(context: &mut ContextHandle);
    #[nonblocking]
    safe fn aclrtSetCurrentContext(context: ContextHandle);
    safe fn aclrtSynchronizeDevice();
    safe fn aclrtGetMemInfo(kind: c_int, free: &mut usize, total: &mut usize);
    safe fn aclrtMalloc(address: &mut Address, bytes: usize, policy: c_int);
    safe fn aclrtMallocHost(address: &mut Address, bytes: usize);
    safe fn aclrtCreateStream(stream: &mut Unique<kind::Stream>);
    safe fn aclrtSynchronizeStream(stream: StreamHandle);
    safe fn aclrtStreamQuery(stream: StreamHandle, status: &mut c_int);
    safe fn aclrtStreamWaitEvent(stream: StreamHandle, event: EventHandle);
    safe fn aclrtCreateEventExWithFlag(event: &mut Unique<kind::Event>, flags: u32);
    safe fn aclrtRecordEvent(event: EventHandle, stream: StreamHandle);
    safe fn aclrtSynchronizeEvent(event: EventHandle);
    safe fn aclrtQueryEventStatus(event: EventHandle, status: &mut c_int);
    safe fn aclrtEventElapsedTime(milliseconds: &mut f32, start: EventHandle, end: EventHandle);
    unsafe fn aclInit(configuration: *const c_char);
    safe fn aclrtFree(segment: Unique<kind::Segment>);
    safe fn aclrtFreeHost(segment: Unique<kind::Segment>);
    unsafe fn aclrtMemcpyAsync(
        to: Address, room: usize, from: Address, bytes: usize, kind: c_int, stream: StreamHandle
    );
    unsafe fn aclrtMemcpy2dAsync(
        to: Address, to_pitch: usize, from: Address, from_pitch: usize, width: usize,
        height: usize, kind: c_int, stream: StreamHandle
    );
    unsafe fn aclrtMemsetAsync(
        at: Address, room: usize, value: i32, count: usize, stream: StreamHandle
    );
    safe fn aclrtDestroyStream(stream: Unique<kind::Stream>);
    safe fn aclrtDestroyEvent(event: Unique<kind::Event>);
}

pub(super) fn direction(path: CopyPath) -> c_int {
    match (path.from, path.to) {
        (Side::Host, _) => ACL_MEMCPY_HOST_TO_DEVICE,
        (_, Side::Host) => ACL_MEMCPY_DEVICE_TO_HOST,
        _ => ACL_MEMCPY_DEVICE_TO_DEVICE,
    }
}

impl Core {
    pub(super) fn init(&self) -> Status {
        // SAFETY: NULL asks for the default configuration.
        unsafe { self.aclInit(std::ptr::null()) }
    }

    pub(super) fn copy(&self, &Run { from, to, bytes, path, stream, .. }: &Run) -> Status {
        // SAFETY: a `Run` is safe to queue.
        unsafe { self.aclrtMemcpyAsync(to, bytes, from, bytes, direction(path), stream) }
    }

    pub(super) fn copy_rows(&self, rows: &Rows) -> Status {
        let Rows { from, from_pitch, to, to_pitch, width, height, path, stream, .. } = *rows;
        let kind = direction(path);
        // SAFETY: `Rows` are safe to queue.
        unsafe {
            self.aclrtMemcpy2dAsync(to, to_pitch, from, from_pitch, width, height, kind, stream)
        }
    }

    /// The pattern is one byte, or four with `wide`.
    pub(super) fn memset(&self, memset: &Memset, wide: Option<&WideFills>) -> Status {
        let Memset { at, pattern, count, stream, .. } = *memset;
        // SAFETY: a `Memset` is safe to queue, and neither call writes more than it does.
        unsafe {
            match (wide, pattern.try_into().map(u32::from_ne_bytes)) {
                (Some(api), Ok(word)) => {
                    api.aclrtMemsetD32Async(at, 4 * count, word, count, stream)
                }
                _ => self.aclrtMemsetAsync(at, count, pattern[0].into(), count, stream),
            }
        }
    }
}

// Each table from here on is optional: some versions of CANN lack it.

driver_table! {
    struct Version;
    safe fn aclrtGetVersion(major: &mut i32, minor: &mut i32, patch: &mut i32);
}

driver_table! {
    struct DeviceInfo;
    safe fn aclrtGetDeviceInfo(device: u32, attribute: c_int, value: &mut i64);
}

driver_table! {
    struct Peers;
    safe fn aclrtDeviceCanAccessPeer(can: &mut i32, device: i32, peer: i32);
    safe fn aclrtDeviceEnablePeerAccess(peer: i32, flags: u32);
}

driver_table! {
    struct Pointers;
    safe fn aclrtPointerGetAttributes(address: Address, attributes: &mut aclrtPtrAttributes);
}

driver_table! {
    struct WideFills;
    unsafe fn aclrtMemsetD32Async(
        at: Address, room: usize, value: u32, count: usize, stream: StreamHandle
    );
}

driver_table! {
    /// ACL calls a graph a model.
    struct Captures;
    safe fn aclmdlRICaptureThreadExchangeMode(mode: &mut c_int);
    safe fn aclmdlRICaptureBegin(stream: StreamHandle, mode: c_int);
    #[nonblocking]
    safe fn aclmdlRICaptureGetInfo(stream: StreamHandle, status: &mut c_int, model: &mut Address);
    safe fn aclmdlRICaptureEnd(stream: StreamHandle, model: &mut Unique<kind::GraphExec>);
    #[nonblocking]
    safe fn aclmdlRIExecuteAsync(model: GraphHandle, stream: StreamHandle);
    safe fn aclmdlRIDestroy(model: Unique<kind::GraphExec>);
}

driver_table! {
    struct Binaries;
    unsafe fn aclrtBinaryLoadFromData(
        data: *const c_void, bytes: usize, options: *const aclrtBinaryLoadOptions,
        binary: &mut Unique<kind::CodeObject>
    );
    safe fn aclrtBinaryUnLoad(binary: Unique<kind::CodeObject>);
    safe fn aclrtBinaryGetFunction(
        binary: ImageHandle, name: CText, function: &mut KernelHandle<'static>
    );
    #[nonblocking]
    unsafe fn aclrtLaunchKernelWithHostArgs(
        function: KernelHandle, blocks: u32, stream: StreamHandle, attributes: Null,
        arguments: *mut c_void, bytes: usize, placeholders: Null, placeholder_count: usize
    );
}

impl Binaries {
    /// With no `magic`, ACL takes each kernel's type of core from the binary's own notes.
    pub(super) fn load_image(&self, image: ImageBytes, magic: Option<u32>) -> Result<LoadedImage> {
        let option = magic.map(|magic| aclrtBinaryLoadOption {
            r#type: ACL_RT_BINARY_LOAD_OPT_MAGIC,
            value: [magic, 0, 0, 0],
        });
        let list = option.as_ref().map(|options| aclrtBinaryLoadOptions { options, numOpt: 1 });
        let options = list.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        let data = image.as_ptr();
        let bytes = image.bytes().len();
        // SAFETY: the image is whole and outlasts the binary, and the options outlast the call.
        let binary =
            read(|out| unsafe { self.aclrtBinaryLoadFromData(data, bytes, options, out) })?;
        Ok(LoadedImage::new(binary, image))
    }

    #[inline]
    pub(super) fn launch(&self, packed: &mut PackedCall, blocks: u32) -> Result<()> {
        let kernel = packed.call().kernel();
        let stream = packed.call().stream();
        let (buffer, bytes) = packed.buffer();
        // SAFETY: the buffer has a `KernelCall`'s arguments, and ACL copies it before it returns.
        Ok(unsafe {
            self.aclrtLaunchKernelWithHostArgs(
                kernel,
                blocks,
                stream,
                Null(0),
                buffer,
                bytes,
                Null(0),
                0,
            )
        }?)
    }
}

driver_table! {
    struct ParameterTables;
    safe fn aclrtFunctionGetParamCount(function: KernelHandle, count: &mut usize);
    safe fn aclrtFunctionGetParamInfo(
        function: KernelHandle, index: usize, offset: &mut usize, size: &mut usize
    );
}

/// A pointer to an optional struct, which is never given.
#[repr(transparent)]
struct Null(usize);

#[repr(C)]
#[derive(Default)]
#[allow(non_camel_case_types, reason = "it is the vendor's")]
pub(super) struct aclrtPtrAttributes {
    pub(super) location: Location,
    rest: [u32; 5],
}

#[repr(C)]
#[derive(Default)]
pub(super) struct Location {
    id: u32,
    pub(super) r#type: c_int,
}

#[repr(C)]
#[allow(non_camel_case_types, reason = "it is the vendor's")]
struct aclrtBinaryLoadOption {
    r#type: c_int,
    value: [u32; 4],
}

#[repr(C)]
#[allow(non_camel_case_types, non_snake_case, reason = "they are the vendor's")]
struct aclrtBinaryLoadOptions {
    options: *const aclrtBinaryLoadOption,
    numOpt: usize,
}

impl Plain for Null {}
impl Plain for aclrtPtrAttributes {}

const _: () = assert!(size_of::<aclrtBinaryLoadOption>() == 20);
const _: () = assert!(offset_of!(aclrtBinaryLoadOption, value) == 4);
const _: () = assert!(size_of::<aclrtBinaryLoadOptions>() == 16);
const _: () = assert!(offset_of!(aclrtBinaryLoadOptions, numOpt) == 8);
const _: () = assert!(size_of::<aclrtPtrAttributes>() == 28);
const _: () = assert!(offset_of!(aclrtPtrAttributes, location.r#type) == 4);

pub(super) const ACL_DEV_ATTR_AICORE_CORE_NUM: c_int = 101;
pub(super) const ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE: c_int = 301;
pub(super) const ACL_DEV_ATTR_L2_CACHE_SIZE: c_int = 302;
const ACL_RT_BINARY_LOAD_OPT_MAGIC: c_int = 2;
pub(super) const ACL_RT_BINARY_MAGIC_ELF_AICORE: u32 = 0x4355_4245;
pub(super) const ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE: u32 = 0x4141_5246;
pub(super) const ACL_DDR_MEM: c_int = 0;
pub(super) const ACL_HBM_MEM: c_int = 1;
pub(super) const ACL_MEM_MALLOC_HUGE_FIRST: c_int = 0;
pub(super) const ACL_MEM_LOCATION_TYPE_HOST: c_int = 0;
pub(super) const ACL_MEM_LOCATION_TYPE_HOST_NUMA: c_int = 4;
pub(super) const ACL_MEMCPY_HOST_TO_DEVICE: c_int = 1;
pub(super) const ACL_MEMCPY_DEVICE_TO_HOST: c_int = 2;
pub(super) const ACL_MEMCPY_DEVICE_TO_DEVICE: c_int = 3;
pub(super) const ACL_STREAM_STATUS_COMPLETE: c_int = 0;
pub(super) const ACL_EVENT_RECORDED_STATUS_COMPLETE: c_int = 1;
pub(super) const ACL_EVENT_SYNC: u32 = 1;
pub(super) const ACL_EVENT_TIME_LINE: u32 = 8;
pub(super) const ACL_MODEL_RI_CAPTURE_MODE_RELAXED: c_int = 2;
pub(super) const ACL_MODEL_RI_CAPTURE_STATUS_NONE: c_int = 0;
pub(super) const ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE: c_int = 1;

/// ACL has no function that names a status. Those under `handled` become constants too.
macro_rules! statuses {
    (handled { $($handled:ident = $code:literal,)* }
     named { $($named:ident = $other:literal,)* }) => {
        $(pub(super) const $handled: c_int = $code;)*

        pub(super) fn status_name(code: c_int) -> Option<&'static str> {
            match code {
                $($code => Some(stringify!($handled)),)*
                $($other => Some(stringify!($named)),)*
                _ => None,
            }
        }
    };
}

statuses! {
    handled {
        ACL_ERROR_REPEAT_INITIALIZE = 100002,
        ACL_ERROR_RT_PARAM_INVALID = 107000,
        ACL_ERROR_RT_CONTEXT_NULL = 107002,
        ACL_ERROR_RT_STREAM_CONTEXT = 107003,
        ACL_ERROR_BAD_ALLOC = 200000,
        ACL_ERROR_API_NOT_SUPPORT = 200001,
        ACL_ERROR_RT_FEATURE_NOT_SUPPORT = 207000,
        ACL_ERROR_RT_MEMORY_ALLOCATION = 207001,
        ACL_ERROR_RT_DEVICE_OOM = 207018,
    }
    named {
        ACL_ERROR_INVALID_PARAM = 100000,
        ACL_ERROR_UNINITIALIZE = 100001,
        ACL_ERROR_RT_INVALID_DEVICEID = 107001,
        ACL_ERROR_RT_ADDR_UNALIGNED = 107008,
        ACL_ERROR_RT_INVALID_HANDLE = 107017,
        ACL_ERROR_RT_WAIT_TIMEOUT = 107019,
        ACL_ERROR_RT_TASK_TIMEOUT = 107020,
        ACL_ERROR_RT_CAPTURE_DEPENDENCY = 107024,
        ACL_ERROR_RT_STREAM_UNJOINED = 107025,
        ACL_ERROR_RT_MODEL_CAPTURED = 107026,
        ACL_ERROR_RT_STREAM_CAPTURED = 107027,
        ACL_ERROR_RT_EVENT_CAPTURED = 107028,
        ACL_ERROR_RT_STREAM_NOT_CAPTURED = 107029,
        ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT = 107030,
        ACL_ERROR_RT_STREAM_CAPTURE_IMPLICIT = 107031,
        ACL_ERROR_RT_STREAM_CAPTURE_UNMATCHED = 107036,
        ACL_ERROR_RT_MODEL_RUNNING = 107037,
        ACL_ERROR_RT_STREAM_CAPTURE_WRONG_THREAD = 107038,
        ACL_ERROR_RT_CAPTURE_MODE_BLOCK_ASYNC = 107041,
        ACL_ERROR_RT_NO_DEVICE = 207004,
        ACL_ERROR_RT_NO_PERMISSION = 207006,
        ACL_ERROR_RT_NO_EVENT_RESOURCE = 207007,
        ACL_ERROR_RT_NO_STREAM_RESOURCE = 207008,
        ACL_ERROR_RT_NO_MODEL_RESOURCE = 207010,
        ACL_ERROR_INTERNAL_ERROR = 500000,
        ACL_ERROR_RT_INTERNAL_ERROR = 507000,
        ACL_ERROR_RT_EVENT_NOT_COMPLETE = 507006,
        ACL_ERROR_RT_SOC_VERSION = 507008,
        ACL_ERROR_RT_LOST_HEARTBEAT = 507010,
        ACL_ERROR_RT_MODEL_EXECUTE = 507011,
        ACL_ERROR_RT_SYS_DMA = 507013,
        ACL_ERROR_RT_AICORE_TIMEOUT = 507014,
        ACL_ERROR_RT_AICORE_EXCEPTION = 507015,
        ACL_ERROR_RT_AICPU_EXCEPTION = 507018,
        ACL_ERROR_RT_DEV_SETUP_ERROR = 507033,
        ACL_ERROR_RT_VECTOR_CORE_TIMEOUT = 507034,
        ACL_ERROR_RT_VECTOR_CORE_EXCEPTION = 507035,
        ACL_ERROR_RT_DEVICE_MEM_ERROR = 507053,
        ACL_ERROR_RT_DRV_INTERNAL_ERROR = 507899,
        ACL_ERROR_RT_STREAM_CAPTURE_INVALIDATED = 507903,
    }
}
