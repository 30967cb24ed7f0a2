//! Converts Rust's numbers, strings and options to and from values.

use crate::runtime::{call, output};
use crate::sys::index;
use crate::text::{byte_array, slice};
use crate::{Error, Result, Value, ValueView};
use std::ffi::c_void;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A type that a result or an argument can be converted to.
pub trait FromValue: Sized {
    /// Converts a value, or says why it does not suit.
    fn from_value(value: &ValueView) -> Result<Self>;

    /// How signatures describe the type, in TVM FFI's JSON.
    fn schema() -> String {
        schema_of("Any")
    }
}

/// A type that a function can return, or a container can hold.
pub trait IntoValue {
    /// Converts it to a value of the ABI.
    fn into_value(self) -> Result<Value>;

    /// How signatures describe the type, in TVM FFI's JSON.
    fn schema() -> String {
        schema_of("Any")
    }
}

/// Marks a byte string as one. On its own, a `Vec<u8>` is an Array and a `&[u8]` is a tensor.
///
/// ```
/// use tenon::{Bytes, Value};
///
/// let Bytes(copy) = Value::new(Bytes(b"\x00\xff"))?.get()?;
/// assert_eq!(copy, [0, 255]);
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bytes<B = Vec<u8>>(pub B);

/// The schema of a type that is one name.
pub(crate) fn schema_of(key: &str) -> String {
    format!(r#"{{"type":"{key}"}}"#)
}

/// The schema of a type with arguments, such as an Array of its items' type.
pub(crate) fn generic_schema(key: &str, arguments: &[String]) -> String {
    format!(r#"{{"type":"{key}","args":[{}]}}"#, arguments.join(","))
}

/// Implements both conversions for a type whose schema is one name.
macro_rules! conversions {
    ($type:ty, $key:expr, from: |$value:ident| $from:expr, into: |$this:pat_param| $into:expr) => {
        impl $crate::FromValue for $type {
            #[inline]
            fn from_value($value: &$crate::ValueView) -> $crate::Result<Self> {
                $from
            }

            fn schema() -> String {
                $crate::convert::schema_of($key)
            }
        }

        impl $crate::IntoValue for $type {
            #[inline]
            fn into_value(self) -> $crate::Result<$crate::Value> {
                let $this = self;
                $into
            }

            fn schema() -> String {
                $crate::convert::schema_of($key)
            }
        }

        $crate::args::by_value!([] $type);
    };
}

pub(crate) use conversions;

macro_rules! integers {
    ($($type:ty)*) => {$(
        conversions!($type, "int",
            from: |value| match Self::try_from(value.payload() as i64) {
                Ok(number) if value.as_raw().type_index == index::INT => Ok(number),
                _ => other_integer(value, stringify!($type)),
            },
            into: |number| match i64::try_from(number) {
                Ok(small) => Ok(Value::plain(index::INT, small as u64)),
                Err(_) => big_integer(number as i128),
            }
        );
    )*};
}

integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 usize);

/// The slow path: a bool, a BigInt, or a value that is refused.
#[cold]
fn other_integer<T: TryFrom<i128>>(value: &ValueView, type_name: &str) -> Result<T> {
    let number = match value.type_index() {
        index::INT | index::BOOL => (value.payload() as i64).into(),
        _ => read_big_integer(value, "an int")?,
    };
    T::try_from(number).map_err(|_| too_large(&number, type_name))
}

#[cold]
fn read_big_integer(value: &ValueView, expected: &str) -> Result<i128> {
    if value.type_index() != index::BIG_INT {
        return Err(value.mismatch(expected));
    }
    let value = value.to_value()?;
    // SAFETY: the value is a BigInt, and keeps its words.
    let bytes = unsafe {
        let words = call!(TVMFFIBigIntGetContentByteArray(&value.as_raw()))?;
        slice(words.data.cast::<u8>(), words.size)
    };
    // A BigInt has as few words as it can, and an int holds any that fits in one.
    let bytes = bytes.try_into().map_err(|_| too_large(&"the integer", "128 bits"))?;
    Ok(i128::from_le_bytes(bytes))
}

#[cold]
fn big_integer(number: i128) -> Result<Value> {
    let words = number.to_le_bytes();
    // SAFETY: the array is readable, and the output is an owned value.
    unsafe { Ok(Value::from_raw(output!(TVMFFIBigIntFromByteArray(&byte_array(&words)))?)) }
}

#[cold]
fn too_large(number: &dyn std::fmt::Display, room: &str) -> Error {
    Error::value(format!("{number} does not fit in {room}"))
}

conversions!(f64, "float",
    from: |value| match value.type_index() {
        index::FLOAT => Ok(f64::from_bits(value.payload())),
        index::INT | index::BOOL => Ok(value.payload() as i64 as f64),
        _ => read_big_integer(value, "a float").map(|number| number as f64),
    },
    into: |number| Ok(Value::plain(index::FLOAT, number.to_bits()))
);

conversions!(f32, "float",
    from: |value| value.get::<f64>().map(|number| number as f32),
    into: |number| f64::from(number).into_value()
);

conversions!(bool, "bool",
    from: |value| match value.type_index() {
        index::BOOL | index::INT => Ok(value.payload() != 0),
        _ => Err(value.mismatch("a bool")),
    },
    into: |flag| Ok(Value::plain(index::BOOL, flag.into()))
);

conversions!(*mut c_void, "void*",
    from: |value| match value.type_index() {
        index::OPAQUE_PTR | index::NONE => {
            Ok(std::ptr::with_exposed_provenance_mut(value.payload() as usize))
        }
        _ => Err(value.mismatch("a pointer")),
    },
    into: |pointer| Ok(Value::plain(index::OPAQUE_PTR, pointer.expose_provenance() as u64))
);

// As a result's type, `()` discards any result.
conversions!((), "None", from: |_value| Ok(()), into: |()| Ok(Value::NONE));

conversions!(Value, "Any", from: |value| value.to_value(), into: |value| Ok(value));

conversions!(String, "ffi.String",
    from: |value| {
        let text = value.as_str()?;
        let mut copy = String::new();
        copy.try_reserve_exact(text.len())?;
        Ok(copy + text)
    },
    into: |text| Value::text(text.as_bytes())
);

impl IntoValue for &str {
    fn into_value(self) -> Result<Value> {
        Value::text(self.as_bytes())
    }

    fn schema() -> String {
        schema_of("ffi.String")
    }
}

/// A string, which need not be UTF-8.
impl IntoValue for &Path {
    fn into_value(self) -> Result<Value> {
        Value::text(self.as_os_str().as_bytes())
    }

    fn schema() -> String {
        schema_of("ffi.String")
    }
}

crate::args::by_value!([] & Path);

impl FromValue for Bytes {
    fn from_value(value: &ValueView) -> Result<Self> {
        let bytes = value.as_bytes()?;
        let mut copy = Vec::new();
        copy.try_reserve_exact(bytes.len())?;
        copy.extend_from_slice(bytes);
        Ok(Self(copy))
    }

    fn schema() -> String {
        schema_of("ffi.Bytes")
    }
}

impl<B: AsRef<[u8]>> IntoValue for Bytes<B> {
    fn into_value(self) -> Result<Value> {
        let bytes = byte_array(self.0.as_ref());
        // SAFETY: the array is readable, and the output is an owned value.
        unsafe { Ok(Value::from_raw(output!(TVMFFIBytesFromByteArray(&bytes))?)) }
    }

    fn schema() -> String {
        schema_of("ffi.Bytes")
    }
}

impl<T: FromValue> FromValue for Option<T> {
    #[inline]
    fn from_value(value: &ValueView) -> Result<Self> {
        if value.is_none() { Ok(None) } else { value.get().map(Some) }
    }

    fn schema() -> String {
        generic_schema("Optional", &[T::schema()])
    }
}

impl<T: IntoValue> IntoValue for Option<T> {
    #[inline]
    fn into_value(self) -> Result<Value> {
        self.map_or(Ok(Value::NONE), T::into_value)
    }

    fn schema() -> String {
        generic_schema("Optional", &[T::schema()])
    }
}

/// Lets a function fail with an [`Error`], or with any other error, which is a `RuntimeError`.
impl<T: IntoValue, E: Into<Box<dyn std::error::Error>>> IntoValue for Result<T, E> {
    #[inline]
    fn into_value(self) -> Result<Value> {
        match self {
            Ok(value) => value.into_value(),
            Err(error) => Err(Error::from_dynamic(&*error.into())),
        }
    }

    fn schema() -> String {
        T::schema()
    }
}

/// Implements the conversions of a type that holds one object, and passes `&T` without counting.
/// `wrap` makes the type from a handle whose type index matches, and `handle` is the field that
/// keeps it.
macro_rules! object_conversions {
    ($type:ty, $key:expr, $index:pat, wrap: $wrap:expr, handle: $field:tt) => {
        $crate::convert::conversions!($type, $key,
            from: |value| match value.type_index() {
                $index => value.to_handle().map($wrap),
                _ => Err(value.mismatch($key)),
            },
            into: |this| Ok($crate::Value::from_handle(this.$field))
        );

        impl $crate::IntoValue for &$type {
            #[inline]
            fn into_value(self) -> $crate::Result<$crate::Value> {
                self.clone().into_value()
            }

            fn schema() -> String {
                $crate::convert::schema_of($key)
            }
        }

        // SAFETY: the borrow keeps the object.
        unsafe impl $crate::Arg for &$type {
            type Held = Self;

            #[inline]
            fn hold(self) -> $crate::Result<Self> {
                Ok(self)
            }

            #[inline]
            fn lend(this: &mut Self) -> $crate::sys::TVMFFIAny {
                $crate::value::raw_pointer(this.$field.type_index(), this.$field.raw())
            }
        }
    };
}

pub(crate) use object_conversions;
