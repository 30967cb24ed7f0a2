//! Converts Rust's vectors, tuples and maps to and from the ABI's containers.

use super::sequence::{convert_item, copy_items};
use super::table::convert_pairs;
use super::try_collect;
use crate::args::by_value;
use crate::convert::generic_schema;
use crate::{Array, Error, FromValue, IntoValue, Map, Result, Value, ValueView, builtin};
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &ValueView) -> Result<Self> {
        let items = copy_items(value)?;
        try_collect(items.iter().enumerate().map(|(at, item)| convert_item(at, item)))
    }

    fn schema() -> String {
        generic_schema("ffi.Array", &[T::schema()])
    }
}

impl<T: IntoValue> IntoValue for Vec<T> {
    fn into_value(self) -> Result<Value> {
        Array::new(self)?.into_value()
    }

    fn schema() -> String {
        generic_schema("ffi.Array", &[T::schema()])
    }
}

by_value!([T: IntoValue] Vec<T>);

macro_rules! std_map {
    ($type:ty, [$($extra:tt)*], $($key_bounds:tt)*) => {
        impl<K: FromValue + $($key_bounds)*, V: FromValue, $($extra)*> FromValue for $type {
            fn from_value(value: &ValueView) -> Result<Self> {
                convert_pairs(value).map(Self::from_iter)
            }

            fn schema() -> String {
                generic_schema("ffi.Map", &[K::schema(), V::schema()])
            }
        }

        impl<K: IntoValue, V: IntoValue, $($extra)*> IntoValue for $type {
            fn into_value(self) -> Result<Value> {
                Map::new(self)?.into_value()
            }

            fn schema() -> String {
                generic_schema("ffi.Map", &[K::schema(), V::schema()])
            }
        }

        by_value!([K: IntoValue, V: IntoValue, $($extra)*] $type);
    };
}

std_map!(BTreeMap<K, V>, [], Ord);
std_map!(HashMap<K, V, S>, [S: BuildHasher + Default], Eq + Hash);

macro_rules! tuples {
    ($($len:literal: ($($at:tt $type:ident),*))*) => {$(
        impl<$($type: FromValue),*> FromValue for ($($type,)*) {
            fn from_value(value: &ValueView) -> Result<Self> {
                let values = copy_items(value)?;
                if values.len() != $len {
                    let message = format!("expected {} items, not {}", $len, values.len());
                    return Err(Error::wrong_type(message));
                }
                Ok(($(convert_item($at, &values[$at])?,)*))
            }

            fn schema() -> String {
                generic_schema("Tuple", &[$($type::schema()),*])
            }
        }

        impl<$($type: IntoValue),*> IntoValue for ($($type,)*) {
            fn into_value(self) -> Result<Value> {
                builtin::ARRAY_NEW.call(($(self.$at.into_value()?,)*))
            }

            fn schema() -> String {
                generic_schema("Tuple", &[$($type::schema()),*])
            }
        }

        by_value!([$($type: IntoValue),*] ($($type,)*));
    )*};
}

tuples!(2: (0 A, 1 B) 3: (0 A, 1 B, 2 C) 4: (0 A, 1 B, 2 C, 3 D));
