//! The `tenon.*` globals, through which any TVM FFI binding reaches Tenon's own functions.

use super::{def, def_packed};
use crate::abi::{DLDataType, DLDevice, DLPACK_FLAG_BITMASK_READ_ONLY};
use crate::container::{Array, ShapeObj};
use crate::convert::{Bytes, FromAny, HasSchema, Schema, Str};
use crate::device::{self, Device, Event, Graph, Image, Kernel, Stream};
use crate::error::{Error, Result, TryPush};
use crate::function::FunctionObj;
use crate::module::{self, Binding};
use crate::object::{Obj, Owner};
use crate::tensor::{Description, Layout, Tensor, TensorObj};
use crate::value::{Any, Value};
use smallvec::SmallVec;
use std::ffi::c_void;
use std::fmt;
use std::ptr::null_mut;

pub(super) fn register() {
    device::prepare();
    def("tenon.ModuleLoad", |path: Str| module::load_file(path.0, Binding::Now));

    def("tenon.TensorEmpty", |shape: Ints, dtype: DLDataType, device: DLDevice| {
        describe(null_mut(), &shape, None, dtype, device, device::empty)
    });
    def("tenon.TensorEmptyPinned", |shape: Ints, dtype: DLDataType, device: DLDevice| {
        describe(null_mut(), &shape, None, dtype, device, device::empty_pinned)
    });
    def_tensor_wrap();

    def("tenon.DeviceDefault", device::default_device);
    def("tenon.DeviceCount", device::count);
    def("tenon.DeviceList", || Array::collect(device::list().into_iter().map(|id| Ok(id.into()))));
    def("tenon.DeviceFromName", |name: Str| device::from_name(name.0));
    def("tenon.DeviceName", |device: DLDevice| device::DeviceName(device).to_string());
    def("tenon.DeviceOfPointer", |device_type: i32, address: Address| {
        device::of_pointer(device_type, address.0.addr())
    });
    def("tenon.DeviceReport", device::report);
    def("tenon.DeviceGetCurrent", device::current);
    def("tenon.DeviceSetCurrent", |device: DLDevice| Device::get(device)?.set_current());
    def("tenon.DeviceProperties", |device: DLDevice| Device::get(device)?.properties());
    def("tenon.DeviceReleaseCache", |device: DLDevice| Device::get(device)?.release_cache());
    def("tenon.DeviceMemoryInfo", |device: DLDevice| Device::get(device)?.memory_info());
    def("tenon.DeviceSetCacheLimit", |device: DLDevice, bytes: i64| {
        Device::get(device)?.set_cache_limit(bytes)
    });
    def("tenon.DeviceEnablePeerAccess", |device: DLDevice, peer: i32| {
        Device::get(device)?.enable_peer_access(peer)
    });

    def("tenon.StreamCreate", |device: DLDevice| Stream::create(Device::get(device)?));
    def("tenon.StreamCreateWithPriority", |device: DLDevice, priority: i32| {
        Stream::create_with_priority(Device::get(device)?, priority)
    });
    def("tenon.StreamWrap", |device: DLDevice, native: Address, owner: Any| {
        // SAFETY: the caller gives these as `TenonStreamWrap` would take them.
        unsafe { Stream::wrap(Device::get(device)?, native.0, || keep(owner)) }
    });
    def("tenon.StreamGetDevice", |stream: &Obj<Stream>| stream.device_id());
    def("tenon.StreamGetNative", |stream: &Obj<Stream>| stream.native() as i64);
    def("tenon.StreamSynchronize", |stream: &Obj<Stream>| stream.synchronize());
    def("tenon.StreamIsIdle", |stream: &Obj<Stream>| stream.is_idle());
    def("tenon.StreamIsCapturing", |stream: &Obj<Stream>| stream.is_capturing());
    def("tenon.StreamWaitNative", |stream: &Obj<Stream>, native: Address| {
        // SAFETY: the caller gives a handle as `TenonStreamWrap` would take it.
        unsafe { stream.wait_for_native(native.0) }
    });
    def("tenon.StreamUpload", |stream: &Obj<Stream>, tensor: &TensorObj| stream.upload(tensor));
    def("tenon.StreamDownload", |stream: &Obj<Stream>, tensor: &TensorObj| stream.download(tensor));
    def("tenon.StreamEmpty", |stream: &Obj<Stream>, shape: Ints, dtype: DLDataType| {
        describe(null_mut(), &shape, None, dtype, stream.device_id(), |layout| stream.empty(layout))
    });
    def("tenon.StreamClaim", |stream: &Obj<Stream>, tensor: &TensorObj| stream.claim(tensor));
    def("tenon.StreamCopy", |stream: &Obj<Stream>, from: &TensorObj, to: &TensorObj| {
        stream.copy(from, to)
    });
    def("tenon.StreamFill", |stream: &Obj<Stream>, tensor: &TensorObj, value: Bytes| {
        stream.fill(tensor, value.0)
    });
    def("tenon.StreamWaitEvent", |stream: &Obj<Stream>, event: &Obj<Event>| stream.wait_for(event));
    def_stream_calls();

    def("tenon.EventCreate", |device: DLDevice| Event::create(Device::get(device)?));
    def("tenon.EventRecord", |event: &Obj<Event>, stream: &Obj<Stream>| event.record_on(stream));
    def("tenon.EventGetNative", |event: &Obj<Event>| event.native() as i64);
    def("tenon.EventSynchronize", |event: &Obj<Event>| event.synchronize());
    def("tenon.EventIsDone", |event: &Obj<Event>| event.is_done());
    def("tenon.EventElapsed", |start: &Obj<Event>, end: &Obj<Event>| start.elapsed(end));

    def("tenon.GraphBegin", |stream: &Obj<Stream>| stream.begin_capture(None));
    def("tenon.GraphBeginSharing", |stream: &Obj<Stream>, graph: &Obj<Graph>| {
        stream.begin_capture(Some(graph))
    });
    def("tenon.GraphEnd", |stream: &Obj<Stream>| stream.end_capture());
    def("tenon.GraphAbandon", |stream: &Obj<Stream>| stream.abandon_capture());
    def("tenon.GraphCapture", |stream: &Obj<Stream>, record: &FunctionObj| {
        stream.capture(|| record.call(&[stream.into()]).map(drop))
    });
    def("tenon.GraphGetNative", |graph: &Obj<Graph>| graph.native() as i64);
    def("tenon.ImageGetNative", |image: &Obj<Image>| image.native() as i64);
    def("tenon.KernelGetNative", |kernel: &Obj<Kernel>| kernel.native() as i64);
    def("tenon.GraphLaunch", |graph: &Obj<Graph>, stream: &Obj<Stream>| graph.launch(stream));
}

/// A pointer, or an int as Python has them.
struct Address(*mut c_void);

impl HasSchema for Address {
    fn schema() -> Schema {
        Schema::Type("Variant", vec![i64::schema(), <*mut c_void>::schema()])
    }
}

impl FromAny for Address {
    type Arg<'a> = Self;

    fn from_any(value: &Value) -> Result<Option<Self>> {
        let pointer = <*mut c_void>::from_any(value)?;
        Ok(pointer.or(value.as_int().map(|int| int as *mut c_void)).map(Self))
    }
}

/// A Shape, or an Array or a List of ints.
pub(super) struct Ints(pub(super) SmallVec<[i64; 8]>);

impl HasSchema for Ints {
    fn schema() -> Schema {
        <&ShapeObj>::schema()
    }
}

impl FromAny for Ints {
    type Arg<'a> = Self;

    fn from_any(value: &Value) -> Result<Option<Self>> {
        let mut ints = SmallVec::new();
        if let Some(shape) = <&ShapeObj>::from_any(value)? {
            ints.try_extend(shape.extents().iter().copied())?;
            return Ok(Some(Self(ints)));
        }
        let Some(array) = value.to_array()? else { return Ok(None) };
        ints.try_extend(array.items().iter().map_while(|item| item.as_int()))?;
        Ok((ints.len() == array.items().len()).then_some(Self(ints)))
    }
}

impl fmt::Display for Ints {
    /// A long list is cut short.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 16;
        let mut list = out.debug_list();
        list.entries(self.0.iter().take(SHOWN));
        if self.0.len() > SHOWN { list.finish_non_exhaustive() } else { list.finish() }
    }
}

fn describe(
    data: *mut c_void,
    shape: &Ints,
    strides: Option<&Ints>,
    dtype: DLDataType,
    device: DLDevice,
    make: impl FnOnce(Layout<'_>) -> Result<Tensor>,
) -> Result<Tensor> {
    if let Some(strides) = strides.filter(|strides| strides.0.len() != shape.0.len()) {
        return Err(Error::value(format!("strides {strides} do not suit shape {shape}")));
    }
    let strides = strides.map(|strides| &strides.0[..]);
    make(Description::new(device, dtype, &shape.0).at(data, 0).with_strides(strides).layout()?)
}

fn keep(owner: Any) -> Owner {
    owner.into_ref().map_or_else(|_plain| Owner::nothing(), Owner::of)
}

/// A closure, since it trusts its address and so must not be callable from Rust.
fn def_tensor_wrap() {
    let wrap = |data: Address,
                shape: Ints,
                strides: Option<Ints>,
                dtype: DLDataType,
                device: DLDevice,
                is_read_only: bool,
                owner: Any| {
        let flags = if is_read_only { DLPACK_FLAG_BITMASK_READ_ONLY } else { 0 };
        describe(data.0, &shape, strides.as_ref(), dtype, device, |layout| {
            // SAFETY: by the global's contract, its caller's owner keeps the memory.
            unsafe { Tensor::wrap_pointer(layout, flags, || keep(owner)) }
        })
    };
    def("tenon.TensorWrap", wrap);
}

fn too_few(signature: &str) -> Error {
    Error::wrong_type(format!("too few arguments for `{signature}`"))
}

/// Closures, since they trust their caller to keep a graph's arguments valid.
fn def_stream_calls() {
    def_packed("tenon.StreamCall", |args| {
        let [stream, function, args @ ..] = args else {
            return Err(too_few("tenon.StreamCall(stream, function, *args)"));
        };
        let stream = stream.cast::<&Obj<Stream>>()?;
        let function = function.cast::<&FunctionObj>()?;
        // SAFETY: the caller gives these as `TenonStreamCall` would take them.
        unsafe { stream.call(function, args) }
    });
    def_packed("tenon.StreamCallStaged", |args| {
        let [stream, function, access, args @ ..] = args else {
            return Err(too_few("tenon.StreamCallStaged(stream, function, access, *args)"));
        };
        let access = access.cast::<Option<Bytes>>()?.map(|access| access.0);
        if let Some(access) = access.filter(|access| access.len() != args.len()) {
            let modes = access.len();
            let count = args.len();
            return Err(Error::value(format!("`access` has {modes} modes for {count} arguments")));
        }
        let stream = stream.cast::<&Obj<Stream>>()?;
        let function = function.cast::<&FunctionObj>()?;
        // SAFETY: the caller gives these as `TenonStreamCallStaged` would take them.
        unsafe { stream.call_staged(function, args, access) }
    });
}
