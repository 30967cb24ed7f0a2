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

pub(super) fn to_dlpack(dtype: Dtype) -> Option<DLDataType> {
    let &(_, code) = CODES.iter().find(|(known, _)| *known == dtype)?;
    Some(DLDataType { code, bits: dtype.bitsize() as u8, lanes: 1 })
}

/// The type of one lane.
pub(super) fn from_dlpack(dtype: DLDataType) -> Option<Dtype> {
    // `uint1` is the old spelling of bool, and takes a byte too.
    if (dtype.code, dtype.bits, dtype.lanes) == (kDLUInt as u8, 1, 1) {
        return Some(Dtype::BOOL);
    }
    let matches = |&&(known, code): &&(Dtype, u8)| {
        code == dtype.code && known.bitsize() == usize::from(dtype.bits)
    };
    CODES.iter().find(matches).map(|&(known, _)| known)
}
