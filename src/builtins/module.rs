//! The globals of modules.
#![forbid(unsafe_code)]

use super::{def, def_packed, def_private};
use crate::container::Array;
use crate::convert::{FromAny, Of, Str, Text};
use crate::error::{Error, Result};
use crate::function::{Function, FunctionObj};
use crate::module::{self, Binding, Method, Module, ModuleObj, symbols};
use crate::sync::Mutex;
use crate::value::{Any, AnyView};
use std::collections::BTreeMap;

/// The modules that a binding has asked to be kept, by address.
static KEPT: Mutex<BTreeMap<usize, Module>> = Mutex::new(BTreeMap::new());

pub(super) fn register() {
    def("ffi.ModuleLoadFromFile", |path: Str| module::load_file(path.0, Binding::OnFirstCall));
    def("ffi.Module.load_from_file.so", |path: Str, _format: Str| {
        module::load_shared(path.0, Binding::OnFirstCall)
    });
    def_packed("ffi.SystemLib", system_library);
    def("tenon.ModuleListFunctions", |module: &ModuleObj| module.list_functions());
    def("tenon.LibraryFunctions", |path: Str| module::list_functions(path.0));

    def_search::<Option<Function>>("ffi.ModuleGetFunction", Method::GetFunction);
    def_search::<bool>("ffi.ModuleImplementsFunction", Method::ImplementsFunction);
    def_search::<Option<Text>>("ffi.ModuleGetFunctionDoc", Method::GetFunctionDoc);
    def_search::<Option<Text>>("ffi.ModuleGetFunctionMetadata", Method::GetFunctionMetadata);

    def("ffi.ModuleGetKind", |module: &ModuleObj| module.call(Method::Kind, &[])?.cast::<Text>());
    def("ffi.ModuleGetPropertyMask", |module: &ModuleObj| {
        module.call(Method::GetPropertyMask, &[])?.cast::<i64>()
    });
    def("ffi.ModuleGetWriteFormats", |module: &ModuleObj| {
        module.call(Method::GetWriteFormats, &[])?.cast::<Of<Array, (Text,)>>()
    });
    def("ffi.ModuleInspectSource", |module: &ModuleObj, format: Text| {
        module.call(Method::InspectSource, &[&format])?.cast::<Text>()
    });
    def("ffi.ModuleWriteToFile", |module: &ModuleObj, path: Text, format: Text| {
        module.call(Method::WriteToFile, &[&path, &format]).map(drop)
    });
    def("ffi.ModuleImportModule", |module: &ModuleObj, other: &ModuleObj| {
        module.call(Method::ImportModule, &[&AnyView::from(other)]).map(drop)
    });
    def("ffi.ModuleClearImports", |module: &ModuleObj| {
        module.call(Method::ClearImports, &[]).map(drop)
    });

    // The caller holds a reference throughout, so neither drop under the lock is the last.
    def("ffi.ModuleGlobalsAdd", |module: Module| {
        KEPT.lock().insert(module.handle().addr(), module);
    });
    def("ffi.ModuleGlobalsRemove", |module: &ModuleObj| {
        KEPT.lock().remove(&module.handle().addr());
    });

    def_private("ModuleObj::ImportModule", |module: &ModuleObj, other: &ModuleObj| {
        module.add_import(other)
    });
    def_private("ModuleObj::ClearImports", |module: &ModuleObj| module.clear_imports());
    def_private("Module::VisitContextSymbols", |visit: &FunctionObj| {
        for (name, address) in symbols::CONTEXT.all() {
            visit.call_with([&*Any::str(name)?, &Any::from(address)])?;
        }
        Ok(())
    });
}

/// A global that asks a module about a function by name, and then perhaps the module's imports.
fn def_search<T>(name: &'static str, method: Method)
where
    T: for<'a> FromAny<Arg<'a> = T> + crate::convert::IntoAny + 'static,
{
    def(name, move |module: &ModuleObj, name: Text, query_imports: bool| {
        module.search(method, &name, query_imports)?.cast::<T>()
    });
}

fn system_library(args: &[AnyView<'_>]) -> Result<Any> {
    let prefix = match args {
        [] => &[],
        [prefix] => prefix.cast::<Str>()?.0,
        _ => return Err(Error::wrong_type("ffi.SystemLib takes at most one argument, a prefix")),
    };
    module::system_library(prefix).map(Any::from)
}
