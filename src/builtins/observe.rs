//! The globals for seeing inside calls.
#![forbid(unsafe_code)]

use super::{def, def_packed};
use crate::abi::DLDevice;
use crate::container::Array;
use crate::convert::{Str, Text};
use crate::error::{Result, bounded};
use crate::function::FunctionObj;
use crate::object::Obj;
use crate::observe::{self, Region, Replay};
use crate::os;
use crate::trace::{self, Summary};
use crate::value::{Any, Value};
use std::path::Path;

pub(super) fn register() {
    def("tenon.FunctionGetName", |function: &FunctionObj| {
        function.name().map(Text::new).transpose()
    });
    def_packed("tenon.ObserveBegin", |settings| {
        Region::begin(settings.iter().map(|setting| text(setting))).map(Any::from)
    });
    def("tenon.ObserveEnd", |region: &Obj<Region>| region.end());
    def("tenon.ObserveSummary", |region: &Obj<Region>| table_and_json(&region.summary()?));
    def_packed("tenon.TraceSummary", |files| {
        let files: Vec<_> = files.iter().map(|file| path(file)).collect::<Result<_>>()?;
        table_and_json(&trace::summarize(&files)?).map(Any::from)
    });
    def("tenon.DumpList", |folder: &Value| observe::list_calls(path(folder)?).map(Any::from));
    def("tenon.DumpLoad", |folder: &Value, device: Option<DLDevice>| {
        observe::load_arguments(path(folder)?, device)
    });
    def("tenon.DumpReplay", replay);
}

/// A string, or bytes, as some languages give a path that is not UTF-8.
fn text(value: &Value) -> Result<&[u8]> {
    let text = match value.as_bytes() {
        Some(bytes) => bytes,
        None => value.cast::<Str>()?.0,
    };
    bounded(text, "a path")
}

fn path(value: &Value) -> Result<&Path> {
    Ok(os::path(text(value)?))
}

fn table_and_json(summary: &Summary) -> Result<Array> {
    Array::of([Any::str(summary.to_string())?, Any::str(summary.to_json())?])
}

fn replay(
    call: &Value,
    device: Option<DLDevice>,
    library: &Value,
    rtol: Option<f64>,
    atol: Option<f64>,
) -> Result<Array> {
    let library = if library.is_none() { None } else { Some(path(library)?) };
    let verdict = Replay { device, library, rtol, atol }.run(path(call)?)?;
    Array::of([Any::str(verdict.status.name())?, Any::str(verdict.detail)?])
}
