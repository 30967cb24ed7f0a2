//! The functions and numbers of Huawei's ACL that the back end uses, under Huawei's names.
//! ctests/gpu/ascend/check_headers.py checks each against Huawei's headers.

use crate::device::backends::loader::driver_table;
use crate::device::hal::{
    ContextHandle, EventHandle, GraphHandle, ImageHandle, KernelHandle, StreamHandle,
};
use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;

/// A `void *` that only the driver follows.
pub(super) type Address = usize;

pub(super) type GetText = unsafe extern "C" fn() -> *const c_char;
/// Both of these are a `GetText`. The first gives this thread's error text, and clears it.
pub(super) const GET_RECENT_MESSAGE: &str = "aclGetRecentErrMsg";
pub(super) const GET_CHIP_NAME: &str = "aclrtGetSocName";

driver_table! {
    /// What every usable ACL has.
    struct Core;
    safe {
        fn aclrtGetDeviceCount(count: &mut u32);
        fn aclrtSetDevice(device: i32);
        fn aclrtGetDevice(device: &mut i32);
        fn aclrtGetCurrentContext(context: &mut ContextHandle);
        fn aclrtSetCurrentContext(context: ContextHandle);
        fn aclrtSynchronizeDevice();
        fn aclrtGetMemInfo(kind: c_int, free: &mut usize, total: &mut usize);
        fn aclrtMalloc(address: &mut Address, bytes: usize, policy: c_int);
        fn aclrtMallocHost(address: &mut Address, bytes: usize);
        fn aclrtCreateStream(stream: &mut StreamHandle<'static>);
        fn aclrtSynchronizeStream(stream: StreamHandle);
        fn aclrtStreamQuery(stream: StreamHandle, status: &mut c_int);
        fn aclrtStreamWaitEvent(stream: StreamHandle, event: EventHandle);
        fn aclrtCreateEventExWithFlag(event: &mut EventHandle<'static>, flags: u32);
        fn aclrtRecordEvent(event: EventHandle, stream: StreamHandle);
        fn aclrtSynchronizeEvent(event: EventHandle);
        fn aclrtQueryEventStatus(event: EventHandle, status: &mut c_int);
        fn aclrtEventElapsedTime(milliseconds: &mut f32, start: EventHandle, end: EventHandle);
    }
    unsafe {
        fn aclInit(configuration: *const c_char);
        fn aclrtFree(address: Address);
        fn aclrtFreeHost(address: Address);
        fn aclrtMemcpyAsync(
            to: Address, room: usize, from: Address, bytes: usize, kind: c_int, stream: StreamHandle
        );
        fn aclrtMemcpy2dAsync(
            to: Address, to_pitch: usize, from: Address, from_pitch: usize, width: usize,
            height: usize, kind: c_int, stream: StreamHandle
        );
        fn aclrtMemsetAsync(
            at: Address, room: usize, value: i32, count: usize, stream: StreamHandle
        );
        fn aclrtDestroyStream(stream: StreamHandle);
        fn aclrtDestroyEvent(event: EventHandle);
    }
}

// Each table from here on is optional: some versions of CANN lack it.

driver_table! {
    struct Version;
    safe { fn aclrtGetVersion(major: &mut i32, minor: &mut i32, patch: &mut i32); }
    unsafe {}
}

driver_table! {
    struct DeviceInfo;
    safe { fn aclrtGetDeviceInfo(device: u32, attribute: c_int, value: &mut i64); }
    unsafe {}
}

driver_table! {
    struct Peers;
    safe {
        fn aclrtDeviceCanAccessPeer(can: &mut i32, device: i32, peer: i32);
        fn aclrtDeviceEnablePeerAccess(peer: i32, flags: u32);
    }
    unsafe {}
}

driver_table! {
    struct Pointers;
    safe { fn aclrtPointerGetAttributes(address: Address, attributes: &mut aclrtPtrAttributes); }
    unsafe {}
}

driver_table! {
    struct WideFills;
    safe {}
    unsafe {
        fn aclrtMemsetD32Async(
            at: Address, room: usize, value: u32, count: usize, stream: StreamHandle
        );
    }
}

driver_table! {
    /// ACL calls a graph a model.
    struct Captures;
    safe {
        fn aclmdlRICaptureThreadExchangeMode(mode: &mut c_int);
        fn aclmdlRICaptureBegin(stream: StreamHandle, mode: c_int);
        fn aclmdlRICaptureGetInfo(stream: StreamHandle, status: &mut c_int, model: &mut Address);
        fn aclmdlRICaptureEnd(stream: StreamHandle, model: &mut GraphHandle<'static>);
        fn aclmdlRIExecuteAsync(model: GraphHandle, stream: StreamHandle);
    }
    unsafe { fn aclmdlRIDestroy(model: GraphHandle); }
}

driver_table! {
    struct Binaries;
    safe {}
    unsafe {
        fn aclrtBinaryLoadFromData(
            data: *const c_void, bytes: usize, options: Null, binary: &mut ImageHandle<'static>
        );
        fn aclrtBinaryUnLoad(binary: ImageHandle);
        fn aclrtBinaryGetFunction(
            binary: ImageHandle, name: *const c_char, function: &mut KernelHandle<'static>
        );
        fn aclrtLaunchKernelWithHostArgs(
            function: KernelHandle, blocks: u32, stream: StreamHandle, attributes: Null,
            arguments: *mut c_void, bytes: usize, placeholders: Null, placeholder_count: usize
        );
    }
}

driver_table! {
    struct ParameterTables;
    safe {
        fn aclrtFunctionGetParamCount(function: KernelHandle, count: &mut usize);
        fn aclrtFunctionGetParamInfo(
            function: KernelHandle, index: usize, offset: &mut usize, size: &mut usize
        );
    }
    unsafe {}
}

/// A pointer to an optional struct, which is never given.
#[repr(transparent)]
#[derive(Default)]
pub(super) struct Null(usize);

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

const _: () = assert!(size_of::<aclrtPtrAttributes>() == 28);
const _: () = assert!(offset_of!(aclrtPtrAttributes, location.r#type) == 4);

pub(super) const ACL_DEV_ATTR_AICORE_CORE_NUM: c_int = 101;
pub(super) const ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE: c_int = 301;
pub(super) const ACL_DEV_ATTR_L2_CACHE_SIZE: c_int = 302;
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
        ACL_ERROR_RT_STREAM_CONTEXT = 107003,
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
