//! A library's GPU code, compiled and loaded on each device when it is first needed there.
#![forbid(unsafe_code)]

use super::payload::{self, Parameter, Signature};
use crate::abi::{DLDevice, device_type};
use crate::compile::{Header, compile};
use crate::convert::Str;
use crate::device::kernel::Parameter as Declared;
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

/// Like the library that holds it, it is never unloaded, so no stream or graph has to keep it.
pub(super) struct Code {
    pub(super) device_type: i32,
    pub(super) kernels: Vec<EmbeddedKernel>,
    payload: &'static [u8],
    is_source: bool,
    code: &'static [u8],
    images: PerDevice<Ref<Image>>,
    /// The global by which a runtime would load this payload, and the module that it has made.
    loader: Vec<u8>,
    runtimes_module: OnceCell<Module>,
}

pub(super) struct EmbeddedKernel {
    pub(super) signature: Signature<'static>,
    loaded: PerDevice<Ref<Kernel>>,
    runtimes_function: OnceCell<Function>,
}

fn per_device<T>() -> PerDevice<T> {
    [const { OnceCell::new() }; MAX_DEVICES]
}

#[inline]
fn get_or_make<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

impl Code {
    /// One for each payload, however often its library is loaded. `None` if `kind` is no GPU's.
    pub(super) fn of(kind: &[u8], payload: &'static [u8]) -> Result<Option<&'static Self>> {
        static KNOWN: Mutex<BTreeMap<usize, &'static Code>> = Mutex::new(BTreeMap::new());
        payload::refuse_unsupported(kind)?;
        if payload::device_type_of(kind).is_none() {
            return Ok(None);
        }
        let parsed = payload::parse(kind, payload)?;
        let entry = |signature| {
            Ok(EmbeddedKernel {
                signature,
                loaded: per_device(),
                runtimes_function: OnceCell::new(),
            })
        };
        let code = Self {
            device_type: parsed.device_type,
            kernels: try_collect(parsed.kernels.into_iter().map(entry))?,
            payload,
            is_source: parsed.is_source,
            code: parsed.code,
            images: per_device(),
            loader: [b"ffi.Module.load_from_bytes.", kind].concat(),
            runtimes_module: OnceCell::new(),
        };
        let mut known = KNOWN.lock();
        Ok(Some(known.entry(payload.as_ptr().addr()).or_insert_with(|| Box::leak(Box::new(code)))))
    }

    pub(super) fn kind(&self) -> &'static CStr {
        if self.device_type == device_type::CUDA { c"cuda" } else { c"hip" }
    }

    /// The kernel as TVM's or TileLang's runtime has it, if one has been loaded since.
    #[inline]
    pub(super) fn taken_over<'a>(&self, entry: &'a EmbeddedKernel) -> Result<Option<&'a Function>> {
        let Some(loader) = registry::get(&self.loader) else { return Ok(None) };
        let load = || loader.call_with([&*Any::bytes(self.payload)?])?.cast::<Module>();
        let find = || {
            let module = get_or_make(&self.runtimes_module, load)?;
            module
                .call(Method::GetFunction, &[&*Any::str(entry.signature.name)?])?
                .cast::<Function>()
        };
        get_or_make(&entry.runtimes_function, find).map(Some)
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
        Ok(get_or_make(cell, || self.load_kernel(&entry.signature, device_id))?)
    }

    #[cold]
    fn load_kernel(&self, signature: &Signature<'_>, device_id: i32) -> Result<Ref<Kernel>> {
        let device = Device::get(DLDevice { device_type: self.device_type, device_id })?;
        let image = get_or_make(&self.images[device_id as usize], || match self.is_source {
            true => Image::load(device, &self.compile_for(device)?),
            false => Image::load(device, self.code),
        })?;
        image.kernel_with(signature.name, |actual| {
            let declare = |(at, parameter): (usize, &Parameter)| {
                Declared::Bytes(match (*parameter, actual.and_then(|sizes| sizes.get(at))) {
                    // An integer is packed in a whole word, so any width of it can be read. TileLang
                    // records a bool of one byte as an int32.
                    (Parameter::Int(_), Some(&size @ (1 | 2 | 4 | 8))) => size,
                    (Parameter::Int(size) | Parameter::Float(size), _) => size.into(),
                    (Parameter::BFloat16, _) => 2,
                    (Parameter::Pointer, _) => 8,
                    (Parameter::TensorMap, _) => 128,
                })
            };
            Ok(signature.parameters.iter().enumerate().map(declare).collect())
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
