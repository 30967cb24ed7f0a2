//! Reaches constructors, methods and fields by name, for hosts that have no binding.
#![forbid(unsafe_code)]

use super::{INIT, ObjectField};
use crate::abi::flag;
use crate::container::{Array, Map, MapBuilder};
use crate::error::{Error, Lossy, Result};
use crate::function::{Function, FunctionObj};
use crate::object::{Object, ObjectRef};
use crate::types::{self, Field, Method, TypeRecord};
use crate::value::{Any, AnyView, Value};
use smallvec::SmallVec;
use std::collections::BTreeMap;

const CONSTRUCTOR: &[u8] = b"__ffi_init__";

pub(crate) fn type_named(key: &[u8]) -> Result<&'static TypeRecord> {
    types::find(key).ok_or_else(|| {
        let key = Lossy(key);
        Error::value(format!("no type has the key `{key}`; is its library loaded?"))
    })
}

impl TypeRecord {
    /// Its own and then its ancestors', so that the first of a name overrides the rest. A
    /// constructor is not inherited.
    fn all_methods(&self) -> impl Iterator<Item = &'static Method> {
        let inherited =
            self.ancestors().iter().rev().flat_map(|ancestor| ancestor.methods().iter().rev());
        self.methods().iter().rev().chain(inherited.filter(|method| method.name() != CONSTRUCTOR))
    }

    fn method(&self, name: &[u8]) -> Result<&'static Method> {
        let found = self.all_methods().find(|method| method.name() == name);
        found.ok_or_else(|| self.lacks("method", name, self.all_methods().map(Method::name)))
    }

    #[cold]
    fn lacks(&self, what: &str, name: &[u8], known: impl Iterator<Item = &'static [u8]>) -> Error {
        let mut known: Vec<_> = known.filter(|name| !name.starts_with(b"__")).collect();
        known.sort();
        known.dedup();
        let known = if known.is_empty() { b"none".into() } else { known.join(&b", "[..]) };
        // Libraries differ on which of the two a property is.
        let hint = if self.all_methods().any(|method| method.name() == name) {
            "that is a method".into()
        } else if self.all_fields().any(|field| field.name() == name) {
            "that is a field".into()
        } else {
            format!("it has {}", Lossy(&known))
        };
        let key = Lossy(self.key());
        let name = Lossy(name);
        Error::new("AttributeError", format!("`{key}` has no {what} `{name}`; {hint}"))
    }

    /// Unless the method is static, the function's first argument is the object.
    pub(crate) fn method_function(&self, name: &[u8]) -> Result<Function> {
        self.method(name)?.function().cast::<Function>()
    }

    /// Calls the type's `__ffi_init__`, which older libraries register only as a method.
    pub(crate) fn construct(&self, args: &[AnyView<'_>]) -> Result<ObjectRef> {
        let key = Lossy(self.key());
        let made = match (INIT.get(self.index()), self.method(CONSTRUCTOR)) {
            (Some(init), _) => init.cast::<&FunctionObj>()?.call(args)?,
            (None, Ok(init)) => init.function().cast::<&FunctionObj>()?.call(args)?,
            (None, Err(_)) => return Err(Error::wrong_type(format!("`{key}` has no constructor"))),
        };
        made.into_ref().map_err(|made| {
            Error::wrong_type(format!(
                "the constructor of `{key}` returned a `{}`",
                made.type_key()
            ))
        })
    }

    /// Its key, parent and doc, and its fields and methods with those that it inherits.
    pub(crate) fn describe(&self) -> Result<Map> {
        let member = |[name, doc, metadata]: [&[u8]; 3], flag: (&str, bool)| {
            let [name, doc, metadata] = [Any::str(name)?, Any::str(doc)?, Any::str(metadata)?];
            map_of([("name", name), ("doc", doc), ("metadata", metadata), (flag.0, flag.1.into())])
                .map(Any::from)
        };
        let fields: Vec<&Field> = self.all_fields().collect();
        let fields = fields
            .into_iter()
            .map(|field| member(field.texts(), ("writable", field.has(flag::WRITABLE))));
        let mut methods = BTreeMap::new();
        self.all_methods().for_each(|method| _ = methods.entry(method.name()).or_insert(method));
        let methods =
            methods.values().map(|method| member(method.texts(), ("static", method.is_static())));
        let parent = self.ancestors().last().map_or(Ok(Any::NONE), |parent| Any::str(parent.key()));
        map_of([
            ("key", Any::str(self.key())?),
            ("parent", parent?),
            ("doc", Any::str(self.doc())?),
            ("fields", Array::collect(fields)?.into()),
            ("methods", Array::collect(methods)?.into()),
        ])
    }
}

fn map_of<const N: usize>(pairs: [(&str, Any); N]) -> Result<Map> {
    let mut map = MapBuilder::with_capacity(N)?;
    pairs.into_iter().try_for_each(|(key, value)| map.insert(Any::str(key)?, value))?;
    Ok(map.finish())
}

impl Object {
    /// A static method does not receive the object.
    pub(crate) fn call_method(&self, name: &[u8], args: &[AnyView<'_>]) -> Result<Any> {
        let method = self.record()?.method(name)?;
        let mut all = SmallVec::<[AnyView<'_>; 8]>::new();
        all.try_reserve(args.len() + 1).map_err(|_| Error::no_memory("a method's arguments"))?;
        all.extend((!method.is_static()).then(|| self.into()));
        all.extend_from_slice(args);
        method.function().cast::<&FunctionObj>()?.call(&all)
    }

    /// The last of that name, which hides an ancestor's.
    fn field(&self, name: &[u8]) -> Result<ObjectField<'_>> {
        let record = self.record()?;
        let found = self.fields()?.filter(|field| field.name() == name);
        found
            .last()
            .ok_or_else(|| record.lacks("field", name, record.all_fields().map(Field::name)))
    }

    pub(crate) fn get_field(&self, name: &[u8]) -> Result<Any> {
        self.field(name)?.get()
    }

    pub(crate) fn set_field(&self, name: &[u8], value: &Value) -> Result<()> {
        let field = self.field(name)?;
        if !field.has(flag::WRITABLE) {
            let name = Lossy(name);
            let key = types::key_of(self.type_index());
            return Err(Error::new(
                "AttributeError",
                format!("field `{name}` of `{key}` is read-only"),
            ));
        }
        field.set(value)
    }
}
