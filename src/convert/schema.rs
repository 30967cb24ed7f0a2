//! Describes Rust's types as upstream's metadata and error messages do.

use crate::abi::{DLDataType, DLDevice};
use crate::error::Result;
use crate::object::{Body, Obj, Ref};
use crate::value::{Any, Value};
use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

/// A type, as a function's or a field's metadata describes it.
pub(crate) enum Schema {
    /// A type key, with the arguments of a generic type.
    Type(&'static str, Vec<Schema>),
    Function {
        params: Vec<Schema>,
        result: Box<Schema>,
    },
}

impl Schema {
    pub(crate) fn named(key: &'static str) -> Self {
        Self::Type(key, Vec::new())
    }

    /// The metadata of a function or a field of this type: JSON, with the schema's own JSON as a
    /// string inside it. Loading writes many, so the inner JSON is written already escaped.
    pub(crate) fn metadata(&self) -> Vec<u8> {
        let mut out = String::with_capacity(512);
        out.push_str(r#"{"type_schema":""#);
        self.write_escaped(&mut out);
        out.push_str(r#""}"#);
        out.into_bytes()
    }

    fn write_escaped(&self, out: &mut String) {
        let list = |out: &mut String, opening: &str, items: &[Self]| {
            out.push_str(opening);
            for (at, item) in items.iter().enumerate() {
                out.push_str(if at == 0 { "" } else { "," });
                item.write_escaped(out);
            }
            out.push(']');
        };
        out.push_str(r#"{\"type\":\""#);
        match self {
            Self::Type(key, args) => {
                out.extend([key, r#"\""#]);
                if !args.is_empty() {
                    list(out, r#",\"args\":["#, args);
                }
            }
            Self::Function { params, result } => {
                let result = std::slice::from_ref(&**result);
                list(out, r#"ffi.Function\",\"named_args\":{\"return\":["#, result);
                list(out, r#",\"params\":["#, params);
                out.push('}');
            }
        }
        out.push('}');
    }
}

/// The spelling for error messages.
impl fmt::Display for Schema {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type("ffi.String", _) => out.write_str("str"),
            Self::Type("ffi.Bytes", _) => out.write_str("bytes"),
            Self::Type("None", _) => out.write_str("void"),
            Self::Type(key, args) if args.is_empty() => out.write_str(key),
            Self::Type(key, args) => {
                let args: Vec<_> = args.iter().map(Self::to_string).collect();
                write!(out, "{}<{}>", key.trim_start_matches("ffi."), args.join(", "))
            }
            Self::Function { params, result } => {
                let params: Vec<_> =
                    params.iter().enumerate().map(|(at, param)| format!("{at}: {param}")).collect();
                write!(out, "({}) -> {result}", params.join(", "))
            }
        }
    }
}

/// A Rust type that can be a parameter, a result or a field.
pub(crate) trait HasSchema {
    fn schema() -> Schema;
}

/// A tuple of types.
pub(crate) trait SchemaList {
    fn schemas() -> Vec<Schema>;
}

macro_rules! schema_lists {
    ($(($($item:ident),*))*) => {$(
        impl<$($item: HasSchema),*> SchemaList for ($($item,)*) {
            fn schemas() -> Vec<Schema> {
                vec![$($item::schema()),*]
            }
        }
    )*};
}

schema_lists! {
    () (A) (A, B) (A, B, C) (A, B, C, D) (A, B, C, D, E) (A, B, C, D, E, G) (A, B, C, D, E, G, H)
}

/// A container whose schema also names its items, as `Of<Array, (Text,)>` does `Array<str>`. It
/// converts as `T` does, so the items themselves are not checked.
pub(crate) struct Of<T, Items>(pub(crate) T, PhantomData<Items>);

impl<T, Items> From<T> for Of<T, Items> {
    #[inline]
    fn from(container: T) -> Self {
        Self(container, PhantomData)
    }
}

impl<T, Items> Deref for Of<T, Items> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: HasSchema, Items: SchemaList> HasSchema for Of<T, Items> {
    fn schema() -> Schema {
        match T::schema() {
            Schema::Type(key, _) => Schema::Type(key, Items::schemas()),
            function => function,
        }
    }
}

macro_rules! named_schemas {
    ($($type:ty => $key:literal,)*) => {$(
        impl HasSchema for $type {
            fn schema() -> Schema {
                Schema::named($key)
            }
        }
    )*};
}

named_schemas! {
    () => "None",
    bool => "bool",
    i32 => "int",
    i64 => "int",
    usize => "int",
    f64 => "float",
    *mut c_void => "void*",
    DLDataType => "DataType",
    DLDevice => "Device",
    Any => "Any",
    &Value => "Any",
    String => "ffi.String",
    super::Text => "ffi.String",
    super::Str<'_> => "ffi.String",
    super::OwnedBytes => "ffi.Bytes",
    super::Bytes<'_> => "ffi.Bytes",
}

impl<T: Body> HasSchema for &Obj<T> {
    fn schema() -> Schema {
        Schema::named(T::KEY)
    }
}

impl<T: Body> HasSchema for Ref<T> {
    fn schema() -> Schema {
        Schema::named(T::KEY)
    }
}

impl<T: HasSchema> HasSchema for Option<T> {
    fn schema() -> Schema {
        Schema::Type("Optional", vec![T::schema()])
    }
}

impl<T: HasSchema> HasSchema for Result<T> {
    fn schema() -> Schema {
        T::schema()
    }
}
