//! The attribute columns, the built-in types' reflection records, and creation by field name.

use super::{def, def_packed};
use crate::abi::TVMFFISEqHashKind::*;
use crate::abi::{TVMFFIAny, flag, index};
use crate::container::{Array, Dict, List};
use crate::convert::{Of, Str, Text};
use crate::error::{Error, Lossy, Result, guard, try_collect};
use crate::function::Function;
use crate::module::{Module, ModuleBody, ModuleObj};
use crate::object::{Body, Object, ObjectRef, Ref};
use crate::reflect::*;
use crate::types::{self, Column};
use crate::value::{Any, AnyView, BigIntBody, Value};
use std::borrow::Cow;
use std::ffi::{c_int, c_void};

/// The columns that exist from the start. Callers' inlined code throws if it finds one missing, or
/// caches that answer.
const COLUMNS: [&str; 21] = [
    "__any_hash__",
    "__any_equal__",
    "__s_equal__",
    "__s_hash__",
    "__s_visit__",
    "__s_mutate__",
    "__s_maybe_inplace_mutate__",
    "__data_to_json__",
    "__data_from_json__",
    "__ffi_new__",
    "__ffi_init__",
    "__ffi_shallow_copy__",
    "__ffi_repr__",
    "__ffi_hash__",
    "__ffi_eq__",
    "__ffi_compare__",
    "__ffi_convert__",
    "__ffi_enum__",
    "__ffi_enrich_visit_error__",
    "__ffi_type_final__",
    "__ffi_type_mutable__",
];

pub(super) fn register() -> Result<()> {
    def("tenon.TypeDescribe", |key: Str| type_named(key.0)?.describe());
    for name in COLUMNS {
        Column::find_or_create(name.as_bytes())?;
    }
    static_types()?;
    enums()?;
    access_paths()?;
    converters()?;
    def_packed("ffi.MakeObjectFromPackedArgs", make_object);
    Ok(())
}

fn static_types() -> Result<()> {
    TypeDef::<()>::opaque()?;
    TypeDef::<BigIntBody>::opaque()?.traits(Traits::FINAL)?;

    type Imports = Of<Array, (Any,)>;
    let module = TypeDef::<ModuleBody>::opaque_with_vtable()?
        .traits(Traits { is_final: true, is_mutable: true })?;
    let offset = size_of::<Object>();
    // SAFETY: a module's imports come right after its header.
    unsafe {
        module.field_at::<Imports>("imports_", offset, 0, Some(get_imports), Some(set_imports))
    }?;
    Ok(())
}

/// Both accessors take the modules' lock, since another thread may be importing.
unsafe extern "C" fn get_imports(field: *mut c_void, result: *mut TVMFFIAny) -> c_int {
    guard(|| {
        if field.is_null() || result.is_null() {
            return Err(null_argument());
        }
        // SAFETY: a getter's caller passes that field of a live module.
        let imports = unsafe { module_of(field) }.imports();
        // SAFETY: a getter's result is writable unless it is NULL.
        unsafe { result.write(Any::from(imports).into_raw()) };
        Ok(())
    })
}

unsafe extern "C" fn set_imports(field: *mut c_void, value: *const TVMFFIAny) -> c_int {
    guard(|| {
        if field.is_null() || value.is_null() {
            return Err(null_argument());
        }
        // SAFETY: a setter's value is valid unless it is NULL.
        let value = unsafe { Value::from_raw(&*value) };
        let imports = <Of<Array, (Module,)> as FieldType>::convert(value)?;
        // SAFETY: a setter's caller passes that field of a live module.
        unsafe { module_of(field) }.set_imports(imports);
        Ok(())
    })
}

/// # Safety
/// `imports` is the address of that field in a module that lives for `'a`.
unsafe fn module_of<'a>(imports: *mut c_void) -> &'a ModuleObj {
    // SAFETY: the field comes right after the module's header.
    unsafe { &*imports.byte_sub(size_of::<Object>()).cast() }
}

fn enums() -> Result<()> {
    type Attributes = Of<Dict, (Text, Of<Dict, (ObjectRef, Any)>)>;
    TypeDef::<EnumStateBody>::creatable(kTVMFFISEqHashKindUnsupported)?
        .traits(Traits::FINAL)?
        .field::<Of<List, (ObjectRef,)>>("entries", |state| &state.entries, flag::INIT_OFF)?
        .field::<Of<Dict, (Any, ObjectRef)>>("indexes", |state| &state.indexes, flag::INIT_OFF)?
        .field::<Attributes>("attrs", |state| &state.attrs, flag::INIT_OFF)?
        .init(|| Ok(Ref::new(EnumStateBody::blank()?).into_object()))?;

    TypeDef::<EnumBody>::creatable(kTVMFFISEqHashKindUniqueInstance)?
        .traits(Traits::BASE)?
        .field::<i64>("_int_index", |entry| &entry.number, flag::STRUCTURAL_IGNORE)?
        .field::<Text>("_str_index", |entry| &entry.name, 0)?;
    let alias = flag::INIT_OFF | flag::STRUCTURAL_IGNORE;
    TypeDef::<IntEnumBody>::creatable(kTVMFFISEqHashKindUniqueInstance)?
        .traits(Traits::BASE)?
        .field::<i64>("value", |entry| &entry.0.number, alias)?;
    TypeDef::<StrEnumBody>::creatable(kTVMFFISEqHashKindUniqueInstance)?
        .traits(Traits::BASE)?
        .field::<Text>("value", |entry| &entry.0.name, alias)?;
    Ok(())
}

fn access_paths() -> Result<()> {
    use AccessKind::*;
    TypeDef::<AccessStepBody>::creatable(kTVMFFISEqHashKindConstTreeNode)?
        .traits(Traits::FINAL)?
        .field::<i32>("kind", |step| &step.kind, 0)?
        .field::<Any>("key", |step| &step.key, 0)?;

    let by_name = |kind: AccessKind| {
        move |path: &AccessPathObj, name: Text| Ok(path.extend(kind.step(name.to_any()?)))
    };
    let by_index =
        |kind: AccessKind| move |path: &AccessPathObj, index: i64| path.extend(kind.step(index));
    let by_key =
        |kind: AccessKind| move |path: &AccessPathObj, key: Any| path.extend(kind.step(key));
    TypeDef::<AccessPathBody>::creatable(kTVMFFISEqHashKindConstTreeNode)?
        .traits(Traits::FINAL)?
        .field::<Option<ObjectRef>>("parent", |path| &path.parent, 0)?
        .field::<Option<AccessStep>>("step", |path| &path.step, 0)?
        .field::<i32>("depth", |path| &path.depth, 0)?
        .static_method("_root", AccessPath::root)?
        .method("_extend", |path: &AccessPathObj, step: AccessStep| path.extend(step))?
        .method("_attr", by_name(Attr))?
        .method("_array_item", by_index(ArrayItem))?
        .method("_map_item", by_key(MapItem))?
        .method("_attr_missing", by_name(AttrMissing))?
        .method("_array_item_missing", by_index(ArrayItemMissing))?
        .method("_map_item_missing", by_key(MapItemMissing))?
        .method("_is_prefix_of", |path: &AccessPathObj, of: &AccessPathObj| path.is_prefix_of(of))?
        .method("_to_steps", |path: &AccessPathObj| {
            Array::of(path.steps()?.into_iter().map(Any::from)).map(Of::<_, (AccessStep,)>::from)
        })?
        .method("_path_equal", |path: &AccessPathObj, other: &AccessPathObj| path.equals(other))?;
    Ok(())
}

fn converters() -> Result<()> {
    let others = [index::LIST, index::DICT, IntEnumBody::type_index(), StrEnumBody::type_index()];
    for to in (index::OBJECT..=index::MAP).chain(others) {
        let convert = move |value: &Value| {
            if value.is_none() && matches!(to, index::OBJECT | index::FUNCTION | index::TENSOR) {
                return Ok(Any::NONE);
            }
            coerce(value, to)?.ok_or_else(|| {
                let from = value.type_key();
                let to = cxx_name(to);
                Error::wrong_type(format!("Cannot cast from `{from}` to `{to}`"))
            })
        };
        CONVERT.set(to, Function::typed("__ffi_convert__", convert))?;
    }
    Ok(())
}

/// How upstream's messages spell a type.
fn cxx_name(type_index: i32) -> Cow<'static, str> {
    Cow::Borrowed(match type_index {
        index::STR => "str",
        index::BYTES => "bytes",
        index::ARRAY => "Array<Any>",
        index::LIST => "List<Any>",
        index::MAP => "Map<Any, Any>",
        index::DICT => "Dict<Any, Any>",
        _ => return types::key_of(type_index),
    })
}

/// Takes a type's key or index, and then each field's name and value.
fn make_object(args: &[AnyView<'_>]) -> Result<Any> {
    let usage = || {
        Error::internal(
            "ffi.MakeObjectFromPackedArgs takes a type, and then names and values in pairs",
        )
    };
    let (which, rest) = args.split_first().ok_or_else(usage)?;
    let (pairs, []) = rest.as_chunks() else { return Err(usage()) };
    let record = match which.as_str() {
        Some(key) => types::find(key)
            .ok_or_else(|| Error::internal(format!("Cannot find type `{}`", Lossy(key))))?,
        None => types::require(which.cast::<i32>()?)?,
    };
    let named = pairs.iter().map(|[name, value]| Ok((name.cast::<Str>()?.0, &**value)));
    record.create_from(&try_collect(named)?).map(Any::from)
}
