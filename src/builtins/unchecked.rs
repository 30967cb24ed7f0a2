//! The core's globals that must take their caller's word for an address or a layout.

use super::def;
use crate::abi::device_type;
use crate::dataclass::{Converter, Storage, register_class};
use crate::error::Error;
use crate::function::{Function, SafeCall};
use crate::object::Release;
use crate::tensor;
use crate::types;
use crate::value::Value;
use std::ffi::c_void;
use std::mem::transmute;

type Pointer = *mut c_void;

pub(super) fn register() {
    def("ffi.FunctionFromExternC", |context: Pointer, call: Pointer, release: Pointer| {
        // SAFETY: the global's caller gives the pointers that `TVMFFIFunctionCreate` would take.
        unsafe {
            let call = transmute::<Pointer, Option<SafeCall>>(call);
            let call = call.ok_or_else(|| Error::value("`safe_call` is NULL"))?;
            let release = transmute::<Pointer, Release>(release);
            Ok(Function::from_foreign(context, call, release))
        }
    });
    def("ffi._PyClassRegisterTypeAttrColumns", |type_index: i32, size: i32| {
        // SAFETY: the global's caller names a class that it has registered.
        unsafe { register_class(types::require(type_index)?, size) }
    });
    def("ffi.MakeFieldSetter", |static_type: i32, state: i64, convert: i64| {
        // SAFETY: the caller gives these as the addresses that a `Converter` needs.
        Ok(Storage::of(static_type)?.setter(unsafe { Converter::new(state, convert) }?))
    });
    def("ffi.ContainerFindFirstNonCPUDevice", |root: &Value| {
        let found = tensor::find_in(root, |tensor| {
            // SAFETY: the global's caller passes only pointers that are valid for the call.
            let device = unsafe { tensor.view() }.as_dltensor()?.device;
            (device.device_type != device_type::CPU).then_some(device)
        })?;
        Ok(found.unwrap_or(tensor::HOST))
    });
}
