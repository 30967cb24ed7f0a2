//! Reaches constructors, methods and fields by name, for hosts that have no binding.
#![forbid(unsafe_code)]

use super::{INIT, ObjectField};
use crate::abi::flag;
use crate::container::{Array, Map};
use crate::error::{Error, Lossy, Result, try_collect};
use crate::function::{Function, FunctionObj};
use crate::object::{Object, ObjectRef};
use crate::types::{self, Field, MemberTexts, Method, TypeRecord};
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
    /// Its own methods and then its ancestors', newest first, so that the first of a name overrides
    /// the rest. A constructor is not inherited.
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
        let describe_field =
            |field: &Field| describe_member(field.texts(), "writable", field.has(flag::WRITABLE));
        let fields = try_collect(self.all_fields().map(describe_field))?;

        let mut by_name = BTreeMap::new();
        for method in self.all_methods() {
            by_name.entry(method.name()).or_insert(method);
        }
        let describe_method =
            |method: &Method| describe_member(method.texts(), "static", method.is_static());
        let methods = Array::collect(by_name.into_values().map(describe_method))?;

        let parent = match self.ancestors().last() {
            Some(parent) => Any::str(parent.key())?,
            None => Any::NONE,
        };
        Map::of_members([
            ("key", Any::str(self.key())?),
            ("parent", parent),
            ("doc", Any::str(self.doc())?),
            ("fields", Array::of(fields)?.into()),
            ("methods", methods.into()),
        ])
    }
}

fn describe_member(texts: MemberTexts<'_>, flag_name: &str, flag: bool) -> Result<Any> {
    let member = Map::of_members([
        ("name", Any::str(texts.name)?),
        ("doc", Any::str(texts.doc)?),
        ("metadata", Any::str(texts.metadata)?),
        (flag_name, flag.into()),
    ])?;
    Ok(member.into())
}

impl Object {
    /// Calls a method with this object and `args`, or with only `args` if it is static.
    pub(crate) fn call_method(&self, name: &[u8], args: &[AnyView<'_>]) -> Result<Any> {
        let method = self.record()?.method(name)?;
        let mut all = SmallVec::<[AnyView<'_>; 8]>::new();
        all.try_reserve(args.len() + 1).map_err(|_| Error::no_memory("a method's arguments"))?;
        if !method.is_static() {
            all.push(self.into());
        }
        all.extend_from_slice(args);
        method.function().cast::<&FunctionObj>()?.call(&all)
    }

    /// The last field of that name, which hides an ancestor's.
    fn field(&self, name: &[u8]) -> Result<ObjectField<'_>> {
        let record = self.record()?;
        let found = self.fields()?.filter(|field| field.name() == name).last();
        found.ok_or_else(|| record.lacks("field", name, record.all_fields().map(Field::name)))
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
