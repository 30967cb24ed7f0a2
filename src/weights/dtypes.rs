//! The element types that safetensors and DLPack both have.
#![forbid(unsafe_code)]

use crate::abi::DLDataType;
use crate::abi::DLDataTypeCode::*;
use safetensors::Dtype;

/// Each type with its DLPack code. The two formats agree on the widths.
const CODES: [(Dtype, u8); 22] = [
    (Dtype::BOOL, kDLBool as u8),
    (Dtype::U8, kDLUInt as u8),
    (Dtype::U16, kDLUInt as u8),
    (Dtype::U32, kDLUInt as u8),
    (Dtype::U64, kDLUInt as u8),
    (Dtype::I8, kDLInt as u8),
    (Dtype::I16, kDLInt as u8),
    (Dtype::I32, kDLInt as u8),
    (Dtype::I64, kDLInt as u8),
    (Dtype::F16, kDLFloat as u8),
    (Dtype::F32, kDLFloat as u8),
    (Dtype::F64, kDLFloat as u8),
    (Dtype::BF16, kDLBfloat as u8),
    (Dtype::C64, kDLComplex as u8),
    (Dtype::F8_E4M3, kDLFloat8_e4m3fn as u8),
    (Dtype::F8_E4M3FNUZ, kDLFloat8_e4m3fnuz as u8),
    (Dtype::F8_E5M2, kDLFloat8_e5m2 as u8),
    (Dtype::F8_E5M2FNUZ, kDLFloat8_e5m2fnuz as u8),
    (Dtype::F8_E8M0, kDLFloat8_e8m0fnu as u8),
    (Dtype::F6_E2M3, kDLFloat6_e2m3fn as u8),
    (Dtype::F6_E3M2, kDLFloat6_e3m2fn as u8),
    (Dtype::F4, kDLFloat4_e2m1fn as u8),
];

/// PyTorch holds 4-bit floats in pairs, where the format counts each one.
const FLOAT4_PAIR: DLDataType = DLDataType { code: kDLFloat4_e2m1fn as u8, bits: 4, lanes: 2 };

/// The DLPack type of a stored tensor. For paired 4-bit floats, it also halves the last extent.
pub(super) fn to_dlpack(dtype: Dtype, shape: &mut [i64]) -> Option<DLDataType> {
    if let (Dtype::F4, Some(last)) = (dtype, shape.last_mut())
        && *last % 2 == 0
    {
        *last /= 2;
        return Some(FLOAT4_PAIR);
    }
    let &(_, code) = CODES.iter().find(|(known, _)| *known == dtype)?;
    Some(DLDataType { code, bits: dtype.bitsize() as u8, lanes: 1 })
}

/// The type to store a tensor as. For paired 4-bit floats, it also doubles the last extent.
pub(super) fn from_dlpack(dtype: DLDataType, shape: &mut [usize]) -> Option<Dtype> {
    if dtype == FLOAT4_PAIR {
        *shape.last_mut()? *= 2;
        return Some(Dtype::F4);
    }
    // `uint1` is the old spelling of bool, and takes a byte too.
    if (dtype.code, dtype.bits, dtype.lanes) == (kDLUInt as u8, 1, 1) {
        return Some(Dtype::BOOL);
    }
    let matches = |&&(known, code): &&(Dtype, u8)| {
        code == dtype.code && dtype.lanes == 1 && known.bitsize() == usize::from(dtype.bits)
    };
    CODES.iter().find(matches).map(|&(known, _)| known)
}
