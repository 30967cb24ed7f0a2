//! The types of structural walks.

use crate::abi::TVMFFISEqHashKind::kTVMFFISEqHashKindUnsupported as UNSUPPORTED;
use crate::abi::flag;
use crate::error::Result;
use crate::object::Obj;
use crate::reflect::TypeDef;
use crate::structural::{InterruptBody, KeyBody, MutatorBody, VisitorBody};
use crate::value::Any;

pub(super) fn register() -> Result<()> {
    TypeDef::<KeyBody>::creatable(UNSUPPORTED)?
        .final_and_mutable(true, false)?
        .field::<Any>("key", |key| &key.key, 0)?
        .field::<i64>("hash_i64", |key| &key.hash, 0)?;
    TypeDef::<InterruptBody>::creatable(UNSUPPORTED)?
        .final_and_mutable(true, false)?
        .field::<Any>("value", |interrupt| &interrupt.value, flag::HAS_DEFAULT)?;
    TypeDef::<VisitorBody>::sized(size_of::<Obj<VisitorBody>>(), UNSUPPORTED)?
        .final_and_mutable(false, true)?;
    TypeDef::<MutatorBody>::sized(size_of::<Obj<MutatorBody>>(), UNSUPPORTED)?
        .final_and_mutable(false, true)?;
    Ok(())
}
