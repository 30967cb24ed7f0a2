// Generated from the Rust source by scripts/headers. Do not edit.
use std::ffi::*;

use tenon_abi::*;

unsafe extern "C" {
    pub fn TenonCompile(
        source: *const c_char,
        architecture: *const c_char,
        options: *const *const c_char,
        count: i32,
        out: *mut TVMFFIAny,
    ) -> c_int;
    pub fn TenonArrayCreate(
        items: *const TVMFFIAny,
        count: i64,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonMapCreate(
        keys: *const TVMFFIAny,
        values: *const TVMFFIAny,
        count: i64,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonContainerSize(container: TVMFFIObjectHandle, out: *mut i64) -> c_int;
    pub fn TenonArrayGet(sequence: TVMFFIObjectHandle, index: i64, out: *mut TVMFFIAny) -> c_int;
    pub fn TenonMapGet(
        map: TVMFFIObjectHandle,
        key: *const TVMFFIAny,
        out: *mut TVMFFIAny,
    ) -> c_int;
    pub fn TenonMapKeys(map: TVMFFIObjectHandle, out: *mut TVMFFIObjectHandle) -> c_int;
    pub fn TenonEventCreate(
        device_type: i32,
        device_id: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonEventRecord(event: TVMFFIObjectHandle, stream: TVMFFIObjectHandle) -> c_int;
    pub fn TenonStreamWaitEvent(stream: TVMFFIObjectHandle, event: TVMFFIObjectHandle) -> c_int;
    pub fn TenonEventSynchronize(event: TVMFFIObjectHandle) -> c_int;
    pub fn TenonEventIsDone(event: TVMFFIObjectHandle, out: *mut i32) -> c_int;
    pub fn TenonEventElapsed(
        start: TVMFFIObjectHandle,
        end: TVMFFIObjectHandle,
        out_milliseconds: *mut f64,
    ) -> c_int;
    pub fn TenonGraphBegin(stream: TVMFFIObjectHandle) -> c_int;
    pub fn TenonGraphBeginSharing(stream: TVMFFIObjectHandle, graph: TVMFFIObjectHandle) -> c_int;
    pub fn TenonGraphEnd(stream: TVMFFIObjectHandle, out: *mut TVMFFIObjectHandle) -> c_int;
    pub fn TenonGraphCapture(
        stream: TVMFFIObjectHandle,
        record: Option<
            unsafe extern "C" fn(stream: TVMFFIObjectHandle, context: *mut c_void) -> c_int,
        >,
        context: *mut c_void,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonGraphLaunch(graph: TVMFFIObjectHandle, stream: TVMFFIObjectHandle) -> c_int;
    pub fn TenonImageLoad(
        device_type: i32,
        device_id: i32,
        data: *const c_void,
        size: usize,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonImageGetKernel(
        image: TVMFFIObjectHandle,
        name: *const c_char,
        parameters: *const c_char,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonKernelLaunch(
        kernel: TVMFFIObjectHandle,
        stream: TVMFFIObjectHandle,
        config: *const TenonLaunchConfig,
        args: *const TVMFFIAny,
        count: i32,
    ) -> c_int;
    pub fn TenonKernelBind(
        kernel: TVMFFIObjectHandle,
        config: *const TenonLaunchConfig,
        grid: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonTritonLoad(
        device_type: i32,
        device_id: i32,
        path: *const c_char,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonDeviceDefault(out: *mut DLDevice) -> c_int;
    pub fn TenonDeviceCount(device_type: i32, out: *mut i32) -> c_int;
    pub fn TenonDeviceReport(out: *mut TVMFFIAny) -> c_int;
    pub fn TenonDeviceGetCurrent(device_type: i32, out: *mut i32) -> c_int;
    pub fn TenonDeviceSetCurrent(device_type: i32, device_id: i32) -> c_int;
    pub fn TenonDeviceProperties(
        device_type: i32,
        device_id: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonDeviceReleaseCache(device_type: i32, device_id: i32) -> c_int;
    pub fn TenonDeviceMemoryInfo(
        device_type: i32,
        device_id: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonDeviceSetCacheLimit(device_type: i32, device_id: i32, bytes: i64) -> c_int;
    pub fn TenonDeviceEnablePeerAccess(
        device_type: i32,
        device_id: i32,
        peer_id: i32,
        out: *mut i32,
    ) -> c_int;
    pub fn TenonTensorEmptyPinned(
        prototype: *const DLTensor,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonEventGetNative(event: TVMFFIObjectHandle, out: *mut *mut c_void) -> c_int;
    pub fn TenonGraphGetNative(graph: TVMFFIObjectHandle, out: *mut *mut c_void) -> c_int;
    pub fn TenonImageGetNative(image: TVMFFIObjectHandle, out: *mut *mut c_void) -> c_int;
    pub fn TenonKernelGetNative(kernel: TVMFFIObjectHandle, out: *mut *mut c_void) -> c_int;
    pub fn TenonStreamCreate(
        device_type: i32,
        device_id: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonStreamCreateWithPriority(
        device_type: i32,
        device_id: i32,
        priority: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonStreamWrap(
        device_type: i32,
        device_id: i32,
        native: TVMFFIStreamHandle,
        owner: *mut c_void,
        release: Option<unsafe extern "C" fn(owner: *mut c_void)>,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonStreamGetDevice(stream: TVMFFIObjectHandle, out: *mut DLDevice) -> c_int;
    pub fn TenonStreamGetNative(stream: TVMFFIObjectHandle, out: *mut TVMFFIStreamHandle) -> c_int;
    pub fn TenonStreamSynchronize(stream: TVMFFIObjectHandle) -> c_int;
    pub fn TenonStreamIsIdle(stream: TVMFFIObjectHandle, out: *mut i32) -> c_int;
    pub fn TenonStreamEmpty(
        stream: TVMFFIObjectHandle,
        prototype: *const DLTensor,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonStreamClaim(
        stream: TVMFFIObjectHandle,
        tensor: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonStreamCopy(
        stream: TVMFFIObjectHandle,
        from: TVMFFIObjectHandle,
        to: TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonStreamUpload(
        stream: TVMFFIObjectHandle,
        tensor: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonStreamDownload(
        stream: TVMFFIObjectHandle,
        tensor: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonStreamFill(
        stream: TVMFFIObjectHandle,
        tensor: TVMFFIObjectHandle,
        value: *const c_void,
        size: usize,
    ) -> c_int;
    pub fn TenonStreamCall(
        stream: TVMFFIObjectHandle,
        function: TVMFFIObjectHandle,
        args: *const TVMFFIAny,
        count: i32,
        result: *mut TVMFFIAny,
    ) -> c_int;
    pub fn TenonFunctionCallOrdered(
        function: TVMFFIObjectHandle,
        args: *const TVMFFIAny,
        count: i32,
        result: *mut TVMFFIAny,
    ) -> c_int;
    pub fn TenonStreamCallStaged(
        stream: TVMFFIObjectHandle,
        function: TVMFFIObjectHandle,
        args: *const TVMFFIAny,
        access: *const u8,
        count: i32,
        result: *mut TVMFFIAny,
    ) -> c_int;
    pub fn TVMFFIEnvSetStream(
        device_type: i32,
        device_id: i32,
        stream: TVMFFIStreamHandle,
        opt_out_original_stream: *mut TVMFFIStreamHandle,
    ) -> c_int;
    pub fn TVMFFIEnvGetStream(device_type: i32, device_id: i32) -> TVMFFIStreamHandle;
    pub fn TVMFFIEnvSetDLPackManagedTensorAllocator(
        allocator: DLPackManagedTensorAllocator,
        write_to_global_context: c_int,
        opt_out_original_allocator: *mut DLPackManagedTensorAllocator,
    ) -> c_int;
    pub fn TVMFFIEnvGetDLPackManagedTensorAllocator() -> DLPackManagedTensorAllocator;
    pub fn TVMFFIEnvCheckSignals() -> c_int;
    pub fn TVMFFIEnvRegisterCAPI(name: *const c_char, symbol: *mut c_void) -> c_int;
    pub fn TVMFFIHandleInitOnce(
        handle_addr: *mut *mut c_void,
        init_func: Option<unsafe extern "C" fn(result: *mut *mut c_void) -> c_int>,
    ) -> c_int;
    pub fn TVMFFIHandleDeinitOnce(
        handle_addr: *mut *mut c_void,
        deinit_func: Option<unsafe extern "C" fn(handle: *mut c_void) -> c_int>,
    ) -> c_int;
    pub fn TVMFFIErrorMoveFromRaised(result: *mut TVMFFIObjectHandle);
    pub fn TVMFFIErrorSetRaised(error: TVMFFIObjectHandle);
    pub fn TVMFFIErrorSetRaisedFromCStr(kind: *const c_char, message: *const c_char);
    pub fn TVMFFIErrorSetRaisedFromCStrParts(
        kind: *const c_char,
        message_parts: *mut *const c_char,
        num_parts: i32,
    );
    pub fn TVMFFIErrorCreate(
        kind: *const TVMFFIByteArray,
        message: *const TVMFFIByteArray,
        backtrace: *const TVMFFIByteArray,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TVMFFIErrorCreateWithCauseAndExtraContext(
        kind: *const TVMFFIByteArray,
        message: *const TVMFFIByteArray,
        backtrace: *const TVMFFIByteArray,
        cause_chain: TVMFFIObjectHandle,
        extra_context: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonErrorFormat(error: TVMFFIObjectHandle, out: *mut TVMFFIAny) -> c_int;
    pub fn TVMFFIBacktrace(
        filename: *const c_char,
        lineno: c_int,
        func: *const c_char,
        cross_ffi_boundary: c_int,
    ) -> *const TVMFFIByteArray;
    pub fn TVMFFIFunctionCreate(
        context: *mut c_void,
        safe_call: TVMFFISafeCallType,
        deleter: Option<unsafe extern "C" fn(context: *mut c_void)>,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TVMFFIFunctionCall(
        func: TVMFFIObjectHandle,
        args: *mut TVMFFIAny,
        num_args: i32,
        result: *mut TVMFFIAny,
    ) -> c_int;
    pub fn TenonFunctionTryCall(
        function: TVMFFIObjectHandle,
        args: *const TVMFFIAny,
        count: i32,
        result: *mut TVMFFIAny,
    ) -> c_int;
    pub fn TenonFunctionGetName(function: TVMFFIObjectHandle, out: *mut TVMFFIAny) -> c_int;
    pub fn TVMFFIFunctionGetGlobal(
        name: *const TVMFFIByteArray,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TVMFFIFunctionSetGlobal(
        name: *const TVMFFIByteArray,
        f: TVMFFIObjectHandle,
        allow_override: c_int,
    ) -> c_int;
    pub fn TVMFFIFunctionSetGlobalFromMethodInfo(
        method_info: *const TVMFFIMethodInfo,
        allow_override: c_int,
    ) -> c_int;
    pub fn TenonModuleLoad(path: *const c_char, out: *mut TVMFFIObjectHandle) -> c_int;
    pub fn TenonModuleGetFunction(
        module: TVMFFIObjectHandle,
        name: *const c_char,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonModuleListFunctions(
        module: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TVMFFIEnvModLookupFromImports(
        library_ctx: TVMFFIObjectHandle,
        func_name: *const c_char,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TVMFFIEnvModRegisterContextSymbol(name: *const c_char, symbol: *mut c_void) -> c_int;
    pub fn TVMFFIEnvModRegisterSystemLibSymbol(name: *const c_char, symbol: *mut c_void) -> c_int;
    pub fn TVMFFIGetVersion(out_version: *mut TVMFFIVersion);
    pub fn TenonGetVersion(out: *mut TVMFFIVersion) -> c_int;
    pub fn TVMFFIObjectIncRef(obj: TVMFFIObjectHandle) -> c_int;
    pub fn TVMFFIObjectDecRef(obj: TVMFFIObjectHandle) -> c_int;
    pub fn TVMFFIObjectCreateOpaque(
        handle: *mut c_void,
        type_index: i32,
        deleter: Option<unsafe extern "C" fn(handle: *mut c_void)>,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TVMFFIGetCustomAllocator() -> *mut TVMFFICustomAllocator;
    pub fn TVMFFISetCustomAllocator(allocator: *mut TVMFFICustomAllocator) -> c_int;
    pub fn TenonObserveBegin(
        settings: *const *const c_char,
        count: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonObserveEnd(region: TVMFFIObjectHandle) -> c_int;
    pub fn TenonObjectCreate(
        type_key: *const c_char,
        args: *const TVMFFIAny,
        count: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonObjectCall(
        object: TVMFFIObjectHandle,
        method: *const c_char,
        args: *const TVMFFIAny,
        count: i32,
        out: *mut TVMFFIAny,
    ) -> c_int;
    pub fn TenonObjectGetField(
        object: TVMFFIObjectHandle,
        name: *const c_char,
        out: *mut TVMFFIAny,
    ) -> c_int;
    pub fn TenonObjectSetField(
        object: TVMFFIObjectHandle,
        name: *const c_char,
        value: *const TVMFFIAny,
    ) -> c_int;
    pub fn TenonTypeGetMethod(
        type_key: *const c_char,
        name: *const c_char,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonTypeDescribe(type_key: *const c_char, out: *mut TVMFFIObjectHandle) -> c_int;
    pub fn TenonFunctionDeclare(
        function: TVMFFIObjectHandle,
        signature: *const c_char,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonFunctionGetSignature(function: TVMFFIObjectHandle, out: *mut TVMFFIAny) -> c_int;
    pub fn TVMFFITensorFromDLPack(
        from: *mut DLManagedTensor,
        require_alignment: i32,
        require_contiguous: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TVMFFITensorFromDLPackVersioned(
        from: *mut DLManagedTensorVersioned,
        require_alignment: i32,
        require_contiguous: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TVMFFITensorToDLPack(from: TVMFFIObjectHandle, out: *mut *mut DLManagedTensor) -> c_int;
    pub fn TVMFFITensorToDLPackVersioned(
        from: TVMFFIObjectHandle,
        out: *mut *mut DLManagedTensorVersioned,
    ) -> c_int;
    pub fn TVMFFITensorCreateUnsafeView(
        source: TVMFFIObjectHandle,
        prototype: *const DLTensor,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonTensorWrap(
        view: *const DLTensor,
        dlpack_flags: u64,
        owner: *mut c_void,
        release: Option<unsafe extern "C" fn(owner: *mut c_void)>,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonTensorGetFlags(tensor: TVMFFIObjectHandle, out: *mut u64) -> c_int;
    pub fn TenonTensorEmpty(prototype: *const DLTensor, out: *mut TVMFFIObjectHandle) -> c_int;
    pub fn TVMFFIEnvTensorAlloc(prototype: *mut DLTensor, out: *mut TVMFFIObjectHandle) -> c_int;
    pub fn TVMFFITypeGetOrAllocIndex(
        type_key: *const TVMFFIByteArray,
        static_type_index: i32,
        type_depth: i32,
        num_child_slots: i32,
        child_slots_can_overflow: i32,
        parent_type_index: i32,
    ) -> i32;
    pub fn TVMFFITypeKeyToIndex(type_key: *const TVMFFIByteArray, out_tindex: *mut i32) -> c_int;
    pub fn TVMFFIGetTypeInfo(type_index: i32) -> *const TVMFFITypeInfo;
    pub fn TVMFFITypeRegisterField(type_index: i32, info: *const TVMFFIFieldInfo) -> c_int;
    pub fn TVMFFITypeRegisterMethod(type_index: i32, info: *const TVMFFIMethodInfo) -> c_int;
    pub fn TVMFFITypeRegisterMetadata(
        type_index: i32,
        metadata: *const TVMFFITypeMetadata,
    ) -> c_int;
    pub fn TVMFFITypeRegisterAttr(
        type_index: i32,
        attr_name: *const TVMFFIByteArray,
        attr_value: *const TVMFFIAny,
    ) -> c_int;
    pub fn TVMFFIGetTypeAttrColumn(
        attr_name: *const TVMFFIByteArray,
    ) -> *const TVMFFITypeAttrColumn;
    pub fn TVMFFIAnyViewToOwnedAny(any_view: *const TVMFFIAny, out: *mut TVMFFIAny) -> c_int;
    pub fn TenonAnyRelease(value: *mut TVMFFIAny);
    pub fn TVMFFIStringFromByteArray(input: *const TVMFFIByteArray, out: *mut TVMFFIAny) -> c_int;
    pub fn TVMFFIBytesFromByteArray(input: *const TVMFFIByteArray, out: *mut TVMFFIAny) -> c_int;
    pub fn TVMFFIBigIntFromByteArray(input: *const TVMFFIByteArray, out: *mut TVMFFIAny) -> c_int;
    pub fn TVMFFIBigIntGetContentByteArray(value: *const TVMFFIAny) -> TVMFFIByteArray;
    pub fn TVMFFIDataTypeFromString(text: *const TVMFFIByteArray, out: *mut DLDataType) -> c_int;
    pub fn TVMFFIDataTypeToString(dtype: *const DLDataType, out: *mut TVMFFIAny) -> c_int;
    pub fn TenonTensorSlice(
        tensor: TVMFFIObjectHandle,
        axis: i64,
        start: i64,
        stop: i64,
        step: i64,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonTensorSelect(
        tensor: TVMFFIObjectHandle,
        axis: i64,
        index: i64,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonTensorPermute(
        tensor: TVMFFIObjectHandle,
        axes: *const i64,
        count: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonTensorReshape(
        tensor: TVMFFIObjectHandle,
        shape: *const i64,
        ndim: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonWeightsOpen(path: *const c_char, out: *mut TVMFFIObjectHandle) -> c_int;
    pub fn TenonWeightsKeys(weights: TVMFFIObjectHandle, out: *mut TVMFFIObjectHandle) -> c_int;
    pub fn TenonWeightsDescribe(
        weights: TVMFFIObjectHandle,
        name: *const c_char,
        out: *mut DLTensor,
    ) -> c_int;
    pub fn TenonWeightsRead(
        weights: TVMFFIObjectHandle,
        name: *const c_char,
        slices: *const TenonSlice,
        count: i32,
        device_type: i32,
        device_id: i32,
        progress: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonWeightsReadInto(
        weights: TVMFFIObjectHandle,
        name: *const c_char,
        slices: *const TenonSlice,
        count: i32,
        target: TVMFFIObjectHandle,
        progress: TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonWeightsReadAll(
        weights: TVMFFIObjectHandle,
        device_type: i32,
        device_id: i32,
        progress: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonWeightsLoad(
        path: *const c_char,
        device_type: i32,
        device_id: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub fn TenonWeightsSave(
        path: *const c_char,
        tensors: TVMFFIObjectHandle,
        metadata: TVMFFIObjectHandle,
    ) -> c_int;
}

/// Each function's type, for callers that find it with `dlsym`.
pub mod signatures {
    use super::*;

    pub type TenonCompile = unsafe extern "C" fn(
        source: *const c_char,
        architecture: *const c_char,
        options: *const *const c_char,
        count: i32,
        out: *mut TVMFFIAny,
    ) -> c_int;
    pub type TenonArrayCreate = unsafe extern "C" fn(
        items: *const TVMFFIAny,
        count: i64,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonMapCreate = unsafe extern "C" fn(
        keys: *const TVMFFIAny,
        values: *const TVMFFIAny,
        count: i64,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonContainerSize =
        unsafe extern "C" fn(container: TVMFFIObjectHandle, out: *mut i64) -> c_int;
    pub type TenonArrayGet = unsafe extern "C" fn(
        sequence: TVMFFIObjectHandle,
        index: i64,
        out: *mut TVMFFIAny,
    ) -> c_int;
    pub type TenonMapGet = unsafe extern "C" fn(
        map: TVMFFIObjectHandle,
        key: *const TVMFFIAny,
        out: *mut TVMFFIAny,
    ) -> c_int;
    pub type TenonMapKeys =
        unsafe extern "C" fn(map: TVMFFIObjectHandle, out: *mut TVMFFIObjectHandle) -> c_int;
    pub type TenonEventCreate = unsafe extern "C" fn(
        device_type: i32,
        device_id: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonEventRecord =
        unsafe extern "C" fn(event: TVMFFIObjectHandle, stream: TVMFFIObjectHandle) -> c_int;
    pub type TenonStreamWaitEvent =
        unsafe extern "C" fn(stream: TVMFFIObjectHandle, event: TVMFFIObjectHandle) -> c_int;
    pub type TenonEventSynchronize = unsafe extern "C" fn(event: TVMFFIObjectHandle) -> c_int;
    pub type TenonEventIsDone =
        unsafe extern "C" fn(event: TVMFFIObjectHandle, out: *mut i32) -> c_int;
    pub type TenonEventElapsed = unsafe extern "C" fn(
        start: TVMFFIObjectHandle,
        end: TVMFFIObjectHandle,
        out_milliseconds: *mut f64,
    ) -> c_int;
    pub type TenonGraphBegin = unsafe extern "C" fn(stream: TVMFFIObjectHandle) -> c_int;
    pub type TenonGraphBeginSharing =
        unsafe extern "C" fn(stream: TVMFFIObjectHandle, graph: TVMFFIObjectHandle) -> c_int;
    pub type TenonGraphEnd =
        unsafe extern "C" fn(stream: TVMFFIObjectHandle, out: *mut TVMFFIObjectHandle) -> c_int;
    pub type TenonGraphCapture = unsafe extern "C" fn(
        stream: TVMFFIObjectHandle,
        record: Option<
            unsafe extern "C" fn(stream: TVMFFIObjectHandle, context: *mut c_void) -> c_int,
        >,
        context: *mut c_void,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonGraphLaunch =
        unsafe extern "C" fn(graph: TVMFFIObjectHandle, stream: TVMFFIObjectHandle) -> c_int;
    pub type TenonImageLoad = unsafe extern "C" fn(
        device_type: i32,
        device_id: i32,
        data: *const c_void,
        size: usize,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonImageGetKernel = unsafe extern "C" fn(
        image: TVMFFIObjectHandle,
        name: *const c_char,
        parameters: *const c_char,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonKernelLaunch = unsafe extern "C" fn(
        kernel: TVMFFIObjectHandle,
        stream: TVMFFIObjectHandle,
        config: *const TenonLaunchConfig,
        args: *const TVMFFIAny,
        count: i32,
    ) -> c_int;
    pub type TenonKernelBind = unsafe extern "C" fn(
        kernel: TVMFFIObjectHandle,
        config: *const TenonLaunchConfig,
        grid: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonTritonLoad = unsafe extern "C" fn(
        device_type: i32,
        device_id: i32,
        path: *const c_char,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonDeviceDefault = unsafe extern "C" fn(out: *mut DLDevice) -> c_int;
    pub type TenonDeviceCount = unsafe extern "C" fn(device_type: i32, out: *mut i32) -> c_int;
    pub type TenonDeviceReport = unsafe extern "C" fn(out: *mut TVMFFIAny) -> c_int;
    pub type TenonDeviceGetCurrent = unsafe extern "C" fn(device_type: i32, out: *mut i32) -> c_int;
    pub type TenonDeviceSetCurrent =
        unsafe extern "C" fn(device_type: i32, device_id: i32) -> c_int;
    pub type TenonDeviceProperties = unsafe extern "C" fn(
        device_type: i32,
        device_id: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonDeviceReleaseCache =
        unsafe extern "C" fn(device_type: i32, device_id: i32) -> c_int;
    pub type TenonDeviceMemoryInfo = unsafe extern "C" fn(
        device_type: i32,
        device_id: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonDeviceSetCacheLimit =
        unsafe extern "C" fn(device_type: i32, device_id: i32, bytes: i64) -> c_int;
    pub type TenonDeviceEnablePeerAccess = unsafe extern "C" fn(
        device_type: i32,
        device_id: i32,
        peer_id: i32,
        out: *mut i32,
    ) -> c_int;
    pub type TenonTensorEmptyPinned =
        unsafe extern "C" fn(prototype: *const DLTensor, out: *mut TVMFFIObjectHandle) -> c_int;
    pub type TenonEventGetNative =
        unsafe extern "C" fn(event: TVMFFIObjectHandle, out: *mut *mut c_void) -> c_int;
    pub type TenonGraphGetNative =
        unsafe extern "C" fn(graph: TVMFFIObjectHandle, out: *mut *mut c_void) -> c_int;
    pub type TenonImageGetNative =
        unsafe extern "C" fn(image: TVMFFIObjectHandle, out: *mut *mut c_void) -> c_int;
    pub type TenonKernelGetNative =
        unsafe extern "C" fn(kernel: TVMFFIObjectHandle, out: *mut *mut c_void) -> c_int;
    pub type TenonStreamCreate = unsafe extern "C" fn(
        device_type: i32,
        device_id: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonStreamCreateWithPriority = unsafe extern "C" fn(
        device_type: i32,
        device_id: i32,
        priority: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonStreamWrap = unsafe extern "C" fn(
        device_type: i32,
        device_id: i32,
        native: TVMFFIStreamHandle,
        owner: *mut c_void,
        release: Option<unsafe extern "C" fn(owner: *mut c_void)>,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonStreamGetDevice =
        unsafe extern "C" fn(stream: TVMFFIObjectHandle, out: *mut DLDevice) -> c_int;
    pub type TenonStreamGetNative =
        unsafe extern "C" fn(stream: TVMFFIObjectHandle, out: *mut TVMFFIStreamHandle) -> c_int;
    pub type TenonStreamSynchronize = unsafe extern "C" fn(stream: TVMFFIObjectHandle) -> c_int;
    pub type TenonStreamIsIdle =
        unsafe extern "C" fn(stream: TVMFFIObjectHandle, out: *mut i32) -> c_int;
    pub type TenonStreamEmpty = unsafe extern "C" fn(
        stream: TVMFFIObjectHandle,
        prototype: *const DLTensor,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonStreamClaim = unsafe extern "C" fn(
        stream: TVMFFIObjectHandle,
        tensor: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonStreamCopy = unsafe extern "C" fn(
        stream: TVMFFIObjectHandle,
        from: TVMFFIObjectHandle,
        to: TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonStreamUpload = unsafe extern "C" fn(
        stream: TVMFFIObjectHandle,
        tensor: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonStreamDownload = unsafe extern "C" fn(
        stream: TVMFFIObjectHandle,
        tensor: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonStreamFill = unsafe extern "C" fn(
        stream: TVMFFIObjectHandle,
        tensor: TVMFFIObjectHandle,
        value: *const c_void,
        size: usize,
    ) -> c_int;
    pub type TenonStreamCall = unsafe extern "C" fn(
        stream: TVMFFIObjectHandle,
        function: TVMFFIObjectHandle,
        args: *const TVMFFIAny,
        count: i32,
        result: *mut TVMFFIAny,
    ) -> c_int;
    pub type TenonFunctionCallOrdered = unsafe extern "C" fn(
        function: TVMFFIObjectHandle,
        args: *const TVMFFIAny,
        count: i32,
        result: *mut TVMFFIAny,
    ) -> c_int;
    pub type TenonStreamCallStaged = unsafe extern "C" fn(
        stream: TVMFFIObjectHandle,
        function: TVMFFIObjectHandle,
        args: *const TVMFFIAny,
        access: *const u8,
        count: i32,
        result: *mut TVMFFIAny,
    ) -> c_int;
    pub type TVMFFIEnvSetStream = unsafe extern "C" fn(
        device_type: i32,
        device_id: i32,
        stream: TVMFFIStreamHandle,
        opt_out_original_stream: *mut TVMFFIStreamHandle,
    ) -> c_int;
    pub type TVMFFIEnvGetStream =
        unsafe extern "C" fn(device_type: i32, device_id: i32) -> TVMFFIStreamHandle;
    pub type TVMFFIEnvSetDLPackManagedTensorAllocator = unsafe extern "C" fn(
        allocator: DLPackManagedTensorAllocator,
        write_to_global_context: c_int,
        opt_out_original_allocator: *mut DLPackManagedTensorAllocator,
    ) -> c_int;
    pub type TVMFFIEnvGetDLPackManagedTensorAllocator =
        unsafe extern "C" fn() -> DLPackManagedTensorAllocator;
    pub type TVMFFIEnvCheckSignals = unsafe extern "C" fn() -> c_int;
    pub type TVMFFIEnvRegisterCAPI =
        unsafe extern "C" fn(name: *const c_char, symbol: *mut c_void) -> c_int;
    pub type TVMFFIHandleInitOnce = unsafe extern "C" fn(
        handle_addr: *mut *mut c_void,
        init_func: Option<unsafe extern "C" fn(result: *mut *mut c_void) -> c_int>,
    ) -> c_int;
    pub type TVMFFIHandleDeinitOnce = unsafe extern "C" fn(
        handle_addr: *mut *mut c_void,
        deinit_func: Option<unsafe extern "C" fn(handle: *mut c_void) -> c_int>,
    ) -> c_int;
    pub type TVMFFIErrorMoveFromRaised = unsafe extern "C" fn(result: *mut TVMFFIObjectHandle);
    pub type TVMFFIErrorSetRaised = unsafe extern "C" fn(error: TVMFFIObjectHandle);
    pub type TVMFFIErrorSetRaisedFromCStr =
        unsafe extern "C" fn(kind: *const c_char, message: *const c_char);
    pub type TVMFFIErrorSetRaisedFromCStrParts = unsafe extern "C" fn(
        kind: *const c_char,
        message_parts: *mut *const c_char,
        num_parts: i32,
    );
    pub type TVMFFIErrorCreate = unsafe extern "C" fn(
        kind: *const TVMFFIByteArray,
        message: *const TVMFFIByteArray,
        backtrace: *const TVMFFIByteArray,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TVMFFIErrorCreateWithCauseAndExtraContext = unsafe extern "C" fn(
        kind: *const TVMFFIByteArray,
        message: *const TVMFFIByteArray,
        backtrace: *const TVMFFIByteArray,
        cause_chain: TVMFFIObjectHandle,
        extra_context: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonErrorFormat =
        unsafe extern "C" fn(error: TVMFFIObjectHandle, out: *mut TVMFFIAny) -> c_int;
    pub type TVMFFIBacktrace = unsafe extern "C" fn(
        filename: *const c_char,
        lineno: c_int,
        func: *const c_char,
        cross_ffi_boundary: c_int,
    ) -> *const TVMFFIByteArray;
    pub type TVMFFIFunctionCreate = unsafe extern "C" fn(
        context: *mut c_void,
        safe_call: TVMFFISafeCallType,
        deleter: Option<unsafe extern "C" fn(context: *mut c_void)>,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TVMFFIFunctionCall = unsafe extern "C" fn(
        func: TVMFFIObjectHandle,
        args: *mut TVMFFIAny,
        num_args: i32,
        result: *mut TVMFFIAny,
    ) -> c_int;
    pub type TenonFunctionTryCall = unsafe extern "C" fn(
        function: TVMFFIObjectHandle,
        args: *const TVMFFIAny,
        count: i32,
        result: *mut TVMFFIAny,
    ) -> c_int;
    pub type TenonFunctionGetName =
        unsafe extern "C" fn(function: TVMFFIObjectHandle, out: *mut TVMFFIAny) -> c_int;
    pub type TVMFFIFunctionGetGlobal =
        unsafe extern "C" fn(name: *const TVMFFIByteArray, out: *mut TVMFFIObjectHandle) -> c_int;
    pub type TVMFFIFunctionSetGlobal = unsafe extern "C" fn(
        name: *const TVMFFIByteArray,
        f: TVMFFIObjectHandle,
        allow_override: c_int,
    ) -> c_int;
    pub type TVMFFIFunctionSetGlobalFromMethodInfo =
        unsafe extern "C" fn(method_info: *const TVMFFIMethodInfo, allow_override: c_int) -> c_int;
    pub type TenonModuleLoad =
        unsafe extern "C" fn(path: *const c_char, out: *mut TVMFFIObjectHandle) -> c_int;
    pub type TenonModuleGetFunction = unsafe extern "C" fn(
        module: TVMFFIObjectHandle,
        name: *const c_char,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonModuleListFunctions =
        unsafe extern "C" fn(module: TVMFFIObjectHandle, out: *mut TVMFFIObjectHandle) -> c_int;
    pub type TVMFFIEnvModLookupFromImports = unsafe extern "C" fn(
        library_ctx: TVMFFIObjectHandle,
        func_name: *const c_char,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TVMFFIEnvModRegisterContextSymbol =
        unsafe extern "C" fn(name: *const c_char, symbol: *mut c_void) -> c_int;
    pub type TVMFFIEnvModRegisterSystemLibSymbol =
        unsafe extern "C" fn(name: *const c_char, symbol: *mut c_void) -> c_int;
    pub type TVMFFIGetVersion = unsafe extern "C" fn(out_version: *mut TVMFFIVersion);
    pub type TenonGetVersion = unsafe extern "C" fn(out: *mut TVMFFIVersion) -> c_int;
    pub type TVMFFIObjectIncRef = unsafe extern "C" fn(obj: TVMFFIObjectHandle) -> c_int;
    pub type TVMFFIObjectDecRef = unsafe extern "C" fn(obj: TVMFFIObjectHandle) -> c_int;
    pub type TVMFFIObjectCreateOpaque = unsafe extern "C" fn(
        handle: *mut c_void,
        type_index: i32,
        deleter: Option<unsafe extern "C" fn(handle: *mut c_void)>,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TVMFFIGetCustomAllocator = unsafe extern "C" fn() -> *mut TVMFFICustomAllocator;
    pub type TVMFFISetCustomAllocator =
        unsafe extern "C" fn(allocator: *mut TVMFFICustomAllocator) -> c_int;
    pub type TenonObserveBegin = unsafe extern "C" fn(
        settings: *const *const c_char,
        count: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonObserveEnd = unsafe extern "C" fn(region: TVMFFIObjectHandle) -> c_int;
    pub type TenonObjectCreate = unsafe extern "C" fn(
        type_key: *const c_char,
        args: *const TVMFFIAny,
        count: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonObjectCall = unsafe extern "C" fn(
        object: TVMFFIObjectHandle,
        method: *const c_char,
        args: *const TVMFFIAny,
        count: i32,
        out: *mut TVMFFIAny,
    ) -> c_int;
    pub type TenonObjectGetField = unsafe extern "C" fn(
        object: TVMFFIObjectHandle,
        name: *const c_char,
        out: *mut TVMFFIAny,
    ) -> c_int;
    pub type TenonObjectSetField = unsafe extern "C" fn(
        object: TVMFFIObjectHandle,
        name: *const c_char,
        value: *const TVMFFIAny,
    ) -> c_int;
    pub type TenonTypeGetMethod = unsafe extern "C" fn(
        type_key: *const c_char,
        name: *const c_char,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonTypeDescribe =
        unsafe extern "C" fn(type_key: *const c_char, out: *mut TVMFFIObjectHandle) -> c_int;
    pub type TenonFunctionDeclare = unsafe extern "C" fn(
        function: TVMFFIObjectHandle,
        signature: *const c_char,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonFunctionGetSignature =
        unsafe extern "C" fn(function: TVMFFIObjectHandle, out: *mut TVMFFIAny) -> c_int;
    pub type TVMFFITensorFromDLPack = unsafe extern "C" fn(
        from: *mut DLManagedTensor,
        require_alignment: i32,
        require_contiguous: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TVMFFITensorFromDLPackVersioned = unsafe extern "C" fn(
        from: *mut DLManagedTensorVersioned,
        require_alignment: i32,
        require_contiguous: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TVMFFITensorToDLPack =
        unsafe extern "C" fn(from: TVMFFIObjectHandle, out: *mut *mut DLManagedTensor) -> c_int;
    pub type TVMFFITensorToDLPackVersioned = unsafe extern "C" fn(
        from: TVMFFIObjectHandle,
        out: *mut *mut DLManagedTensorVersioned,
    ) -> c_int;
    pub type TVMFFITensorCreateUnsafeView = unsafe extern "C" fn(
        source: TVMFFIObjectHandle,
        prototype: *const DLTensor,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonTensorWrap = unsafe extern "C" fn(
        view: *const DLTensor,
        dlpack_flags: u64,
        owner: *mut c_void,
        release: Option<unsafe extern "C" fn(owner: *mut c_void)>,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonTensorGetFlags =
        unsafe extern "C" fn(tensor: TVMFFIObjectHandle, out: *mut u64) -> c_int;
    pub type TenonTensorEmpty =
        unsafe extern "C" fn(prototype: *const DLTensor, out: *mut TVMFFIObjectHandle) -> c_int;
    pub type TVMFFIEnvTensorAlloc =
        unsafe extern "C" fn(prototype: *mut DLTensor, out: *mut TVMFFIObjectHandle) -> c_int;
    pub type TVMFFITypeGetOrAllocIndex = unsafe extern "C" fn(
        type_key: *const TVMFFIByteArray,
        static_type_index: i32,
        type_depth: i32,
        num_child_slots: i32,
        child_slots_can_overflow: i32,
        parent_type_index: i32,
    ) -> i32;
    pub type TVMFFITypeKeyToIndex =
        unsafe extern "C" fn(type_key: *const TVMFFIByteArray, out_tindex: *mut i32) -> c_int;
    pub type TVMFFIGetTypeInfo = unsafe extern "C" fn(type_index: i32) -> *const TVMFFITypeInfo;
    pub type TVMFFITypeRegisterField =
        unsafe extern "C" fn(type_index: i32, info: *const TVMFFIFieldInfo) -> c_int;
    pub type TVMFFITypeRegisterMethod =
        unsafe extern "C" fn(type_index: i32, info: *const TVMFFIMethodInfo) -> c_int;
    pub type TVMFFITypeRegisterMetadata =
        unsafe extern "C" fn(type_index: i32, metadata: *const TVMFFITypeMetadata) -> c_int;
    pub type TVMFFITypeRegisterAttr = unsafe extern "C" fn(
        type_index: i32,
        attr_name: *const TVMFFIByteArray,
        attr_value: *const TVMFFIAny,
    ) -> c_int;
    pub type TVMFFIGetTypeAttrColumn =
        unsafe extern "C" fn(attr_name: *const TVMFFIByteArray) -> *const TVMFFITypeAttrColumn;
    pub type TVMFFIAnyViewToOwnedAny =
        unsafe extern "C" fn(any_view: *const TVMFFIAny, out: *mut TVMFFIAny) -> c_int;
    pub type TenonAnyRelease = unsafe extern "C" fn(value: *mut TVMFFIAny);
    pub type TVMFFIStringFromByteArray =
        unsafe extern "C" fn(input: *const TVMFFIByteArray, out: *mut TVMFFIAny) -> c_int;
    pub type TVMFFIBytesFromByteArray =
        unsafe extern "C" fn(input: *const TVMFFIByteArray, out: *mut TVMFFIAny) -> c_int;
    pub type TVMFFIBigIntFromByteArray =
        unsafe extern "C" fn(input: *const TVMFFIByteArray, out: *mut TVMFFIAny) -> c_int;
    pub type TVMFFIBigIntGetContentByteArray =
        unsafe extern "C" fn(value: *const TVMFFIAny) -> TVMFFIByteArray;
    pub type TVMFFIDataTypeFromString =
        unsafe extern "C" fn(text: *const TVMFFIByteArray, out: *mut DLDataType) -> c_int;
    pub type TVMFFIDataTypeToString =
        unsafe extern "C" fn(dtype: *const DLDataType, out: *mut TVMFFIAny) -> c_int;
    pub type TenonTensorSlice = unsafe extern "C" fn(
        tensor: TVMFFIObjectHandle,
        axis: i64,
        start: i64,
        stop: i64,
        step: i64,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonTensorSelect = unsafe extern "C" fn(
        tensor: TVMFFIObjectHandle,
        axis: i64,
        index: i64,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonTensorPermute = unsafe extern "C" fn(
        tensor: TVMFFIObjectHandle,
        axes: *const i64,
        count: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonTensorReshape = unsafe extern "C" fn(
        tensor: TVMFFIObjectHandle,
        shape: *const i64,
        ndim: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonWeightsOpen =
        unsafe extern "C" fn(path: *const c_char, out: *mut TVMFFIObjectHandle) -> c_int;
    pub type TenonWeightsKeys =
        unsafe extern "C" fn(weights: TVMFFIObjectHandle, out: *mut TVMFFIObjectHandle) -> c_int;
    pub type TenonWeightsDescribe = unsafe extern "C" fn(
        weights: TVMFFIObjectHandle,
        name: *const c_char,
        out: *mut DLTensor,
    ) -> c_int;
    pub type TenonWeightsRead = unsafe extern "C" fn(
        weights: TVMFFIObjectHandle,
        name: *const c_char,
        slices: *const TenonSlice,
        count: i32,
        device_type: i32,
        device_id: i32,
        progress: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonWeightsReadInto = unsafe extern "C" fn(
        weights: TVMFFIObjectHandle,
        name: *const c_char,
        slices: *const TenonSlice,
        count: i32,
        target: TVMFFIObjectHandle,
        progress: TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonWeightsReadAll = unsafe extern "C" fn(
        weights: TVMFFIObjectHandle,
        device_type: i32,
        device_id: i32,
        progress: TVMFFIObjectHandle,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonWeightsLoad = unsafe extern "C" fn(
        path: *const c_char,
        device_type: i32,
        device_id: i32,
        out: *mut TVMFFIObjectHandle,
    ) -> c_int;
    pub type TenonWeightsSave = unsafe extern "C" fn(
        path: *const c_char,
        tensors: TVMFFIObjectHandle,
        metadata: TVMFFIObjectHandle,
    ) -> c_int;
}
