//! The types of tensors' elements.

use crate::convert::conversions;
use crate::runtime::output;
use crate::sys::DLDataTypeCode::{self, *};
use crate::sys::{DLDataType, index};
use crate::text::byte_array;
use crate::{Error, Result, Value};
use std::fmt;

/// An element type. It parses from, and prints as, a name such as `float32` or `float8_e4m3fn`.
///
/// ```
/// use tenon::DataType;
///
/// assert_eq!("bfloat16".parse::<DataType>()?, DataType::BF16);
/// assert_eq!(DataType::of::<u8>().to_string(), "uint8");
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DataType {
    /// The family, by DLPack's numbers.
    pub code: u8,
    /// The width of one lane.
    pub bits: u8,
    /// 1 for a scalar, more for a vector.
    pub lanes: u16,
}

/// A Rust type that a tensor's elements can have.
///
/// Implement it on a newtype for others, such as a 16-bit float. `bool` is not one, since a kernel
/// may leave any byte there: use [`Tensor::reinterpret`](crate::Tensor::reinterpret).
///
/// # Safety
/// The type has the size of `DATA_TYPE` and no padding, and every bit pattern is a valid value.
pub unsafe trait Element: Copy + Send + Sync + 'static {
    /// What tensors call it.
    const DATA_TYPE: DataType;
}

macro_rules! elements {
    ($($code:ident: $($type:ty)*;)*) => {$($(
        // SAFETY: it is a plain number of that width.
        unsafe impl Element for $type {
            const DATA_TYPE: DataType = DataType::scalar($code, 8 * size_of::<Self>() as u8);
        }
    )*)*};
}

elements!(kDLInt: i8 i16 i32 i64; kDLUInt: u8 u16 u32 u64; kDLFloat: f32 f64;);

impl DataType {
    /// A truth value in one byte.
    pub const BOOL: Self = Self::scalar(kDLBool, 8);
    /// IEEE's 16-bit float.
    pub const F16: Self = Self::scalar(kDLFloat, 16);
    /// The upper half of a 32-bit float.
    pub const BF16: Self = Self::scalar(kDLBfloat, 16);
    /// The same as `DataType::of::<f32>()`.
    pub const F32: Self = Self::of::<f32>();

    /// The data type of a Rust type.
    pub const fn of<T: Element>() -> Self {
        T::DATA_TYPE
    }

    /// The bytes that `count` elements take, saturating. As in the runtime, narrow elements are
    /// packed, except for `uint1`, which is the old spelling of bool and takes a byte.
    #[inline]
    pub(crate) fn bytes_for(self, count: usize) -> usize {
        let is_old_bool = self == Self::scalar(kDLUInt, 1);
        let bits = if is_old_bool { 8 } else { u128::from(self.bits) * u128::from(self.lanes) };
        (count as u128 * bits).div_ceil(8).try_into().unwrap_or(usize::MAX)
    }

    const fn scalar(code: DLDataTypeCode, bits: u8) -> Self {
        Self { code: code as u8, bits, lanes: 1 }
    }
}

impl From<DLDataType> for DataType {
    #[inline]
    fn from(DLDataType { code, bits, lanes }: DLDataType) -> Self {
        Self { code, bits, lanes }
    }
}

impl From<DataType> for DLDataType {
    #[inline]
    fn from(DataType { code, bits, lanes }: DataType) -> Self {
        Self { code, bits, lanes }
    }
}

conversions!(DataType, "DataType",
    from: |value| match (value.type_index(), value.payload()) {
        (index::DTYPE, word) => {
            Ok(Self { code: word as u8, bits: (word >> 8) as u8, lanes: (word >> 16) as u16 })
        }
        _ => value.as_str().map_err(|_| value.mismatch("a data type"))?.parse(),
    },
    into: |Self { code, bits, lanes }| {
        let word = u64::from(code) | u64::from(bits) << 8 | u64::from(lanes) << 16;
        Ok(Value::plain(index::DTYPE, word))
    }
);

impl std::str::FromStr for DataType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        // SAFETY: the name is readable.
        unsafe { output!(TVMFFIDataTypeFromString(&byte_array(name.as_bytes()))) }.map(Self::from)
    }
}

fn name_of(dtype: DLDataType) -> Result<String> {
    // SAFETY: the type is readable, and the output is an owned string.
    let name = unsafe { Value::from_raw(output!(TVMFFIDataTypeToString(&dtype))?) };
    name.get()
}

impl fmt::Display for DataType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let raw = DLDataType::from(*self);
        match name_of(raw) {
            Ok(name) => out.pad(&name),
            Err(_) => write!(out, "{raw:?}"),
        }
    }
}

impl fmt::Debug for DataType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
