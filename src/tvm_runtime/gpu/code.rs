//! A library's GPU code, compiled and loaded on each device when it is first needed there.
#![forbid(unsafe_code)]

use super::payload::{self, KernelRecord, Parameter};
use crate::abi::{DLDevice, device_type};
use crate::compile::{Header, compile};
use crate::convert::Str;
use crate::device::kernel::Parameter as DeviceParameter;
use crate::device::{Device, Image, Kernel};
use crate::error::{Error, Lossy, Result, try_collect, try_concat};
use crate::function::{Function, registry};
use crate::module::{Method, Module};
use crate::object::{Obj, Ref};
use crate::sync::{Mutex, OnceCell};
use crate::value::Any;
use std::collections::BTreeMap;
use std::ffi::CStr;

const MAX_DEVICES: usize = 64;

/// What TVM's source takes from the host's headers, which NVRTC cannot read.
const CUDA_PRELUDE: &[u8] = b"#include <cuda.h>\n#line 1\n";
const CUDA_HEADER: Header<'_> = (
    "cuda.h",
    "#pragma once\n\
     #include <math.h>\n\
     struct alignas(64) CUtensorMap_st { unsigned char bytes[128]; };\n\
     typedef CUtensorMap_st CUtensorMap;\n",
);
/// With fast math, results match those of TVM's own runtime.
const CUDA_OPTIONS: [&[u8]; 3] = [b"--use_fast_math", b"-default-device", b"--device-int128"];

type PerDevice<T> = [OnceCell<T>; MAX_DEVICES];

/// One embedded GPU module. Like its library it is never unloaded, so no stream has to keep it.
pub(super) struct Code {
    pub(super) device_type: i32,
    pub(super) kernels: Vec<EmbeddedKernel>,
    payload: &'static [u8],
    is_source: bool,
    code: &'static [u8],
    images: PerDevice<Ref<Image>>,
    /// The name of the global by which TVM's or TileLang's runtime would load this payload.
    loader: Vec<u8>,
    /// What that loader has made of it.
    tvm_module: OnceCell<Module>,
}

pub(super) struct EmbeddedKernel {
    pub(super) record: KernelRecord<'static>,
    loaded: PerDevice<Ref<Kernel>>,
    tvm_function: OnceCell<Function>,
}

fn per_device<T>() -> PerDevice<T> {
    [const { OnceCell::new() }; MAX_DEVICES]
}

#[inline]
fn get_or_try_init<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(made) = cell.get() {
        return Ok(made);
    }
    let made = make()?;
    Ok(cell.get_or_init(|| made))
}

impl Code {
    /// The one `Code` of a payload, however often it is loaded. `None` if `kind` is not for a GPU.
    pub(super) fn of(kind: &[u8], payload: &'static [u8]) -> Result<Option<&'static Self>> {
        static KNOWN: Mutex<BTreeMap<usize, &'static Code>> = Mutex::new(BTreeMap::new());
        payload::refuse_unsupported(kind)?;
        if payload::device_type_of(kind).is_none() {
            return Ok(None);
        }
        let parsed = payload::parse(kind, payload)?;
        let entry = |record| {
            Ok(EmbeddedKernel { record, loaded: per_device(), tvm_function: OnceCell::new() })
        };
        let code = Self {
            device_type: parsed.device_type,
            kernels: try_collect(parsed.kernels.into_iter().map(entry))?,
            payload,
            is_source: parsed.is_source,
            code: parsed.code,
            images: per_device(),
            loader: [b"ffi.Module.load_from_bytes.", kind].concat(),
            tvm_module: OnceCell::new(),
        };
        let mut known = KNOWN.lock();
        let entry = known.entry(payload.as_ptr().addr());
        Ok(Some(entry.or_insert_with(|| Box::leak(Box::new(code)))))
    }

    pub(super) fn kind(&self) -> &'static CStr {
        if self.device_type == device_type::CUDA { c"cuda" } else { c"hip" }
    }

    /// The kernel's function in TVM's or TileLang's runtime, if that was loaded after the library.
    #[inline]
    pub(super) fn tvm_function<'a>(
        &self,
        entry: &'a EmbeddedKernel,
    ) -> Result<Option<&'a Function>> {
        let Some(loader) = registry::get(&self.loader) else { return Ok(None) };
        let load = || loader.call_with([&*Any::bytes(self.payload)?])?.cast::<Module>();
        let find = || {
            let module = get_or_try_init(&self.tvm_module, load)?;
            let name = Any::str(entry.record.name)?;
            module.call(Method::GetFunction, &[&name])?.cast::<Function>()
        };
        get_or_try_init(&entry.tvm_function, find).map(Some)
    }

    #[inline]
    pub(super) fn kernel<'a>(
        &self,
        entry: &'a EmbeddedKernel,
        device_id: i32,
    ) -> Result<&'a Obj<Kernel>> {
        let Some(cell) = entry.loaded.get(device_id as usize) else {
            let last = MAX_DEVICES - 1;
            return Err(Error::value(format!("it runs on devices 0 to {last}, not {device_id}")));
        };
        Ok(get_or_try_init(cell, || self.load_kernel(&entry.record, device_id))?)
    }

    #[cold]
    fn load_kernel(&self, record: &KernelRecord<'_>, device_id: i32) -> Result<Ref<Kernel>> {
        let device = Device::get(DLDevice { device_type: self.device_type, device_id })?;
        let load = || {
            if self.is_source {
                Image::load(device, &self.compile_for(device)?)
            } else {
                Image::load(device, self.code)
            }
        };
        let image = get_or_try_init(&self.images[device_id as usize], load)?;
        image.kernel_with(record.name, |actual_sizes| {
            let mut parameters = Vec::new();
            for (at, &parameter) in record.parameters.iter().enumerate() {
                let actual = actual_sizes.and_then(|sizes| sizes.get(at).copied());
                parameters.push(DeviceParameter::Bytes(passed_size(parameter, actual)));
            }
            Ok(parameters)
        })
    }

    fn compile_for(&self, device: &'static Device) -> Result<Vec<u8>> {
        let properties = device.properties()?;
        let architecture = properties.find_value(&*Any::str("architecture")?)?;
        let architecture = architecture.ok_or_else(|| Error::internal("no architecture"))?;
        let architecture = architecture.cast::<Str>()?.0;
        if self.device_type != device_type::CUDA {
            return compile(self.code, architecture, &[], &[]);
        }
        // From Hopper on, the instructions of that one architecture need this suffix.
        let name = Lossy(architecture).to_string();
        let number = name.strip_prefix("sm_").and_then(|number| number.parse::<u32>().ok());
        let name = if number >= Some(90) { name + "a" } else { name };
        let source = try_concat(&[CUDA_PRELUDE, self.code])?;
        compile(&source, name.as_bytes(), &CUDA_OPTIONS, &[CUDA_HEADER])
    }
}

/// The bytes to pass for a parameter, whose `actual` size in the image may be known.
fn passed_size(parameter: Parameter, actual: Option<usize>) -> usize {
    match (parameter, actual) {
        // An integer is packed in a whole word, so any width of it can be read. TileLang records a
        // bool of one byte as an int32.
        (Parameter::Int(_), Some(size @ (1 | 2 | 4 | 8))) => size,
        (Parameter::Int(size) | Parameter::Float(size), _) => size.into(),
        (Parameter::BFloat16, _) => 2,
        (Parameter::Pointer, _) => 8,
        (Parameter::TensorMap, _) => 128,
    }
}
