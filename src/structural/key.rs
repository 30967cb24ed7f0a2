//! StructuralKey: a wrapper that makes a map compare its key by structure.

use super::{Options, equal, hash};
use crate::error::Result;
use crate::object::{Obj, Ref};
use crate::reflect::Slot;
use crate::types::dynamic_type;
use crate::value::Any;

#[repr(C)]
#[derive(Clone, Default)]
pub(crate) struct KeyBody {
    pub(crate) key: Slot<Any>,
    pub(crate) hash: Slot<i64>,
}

pub(crate) type KeyObj = Obj<KeyBody>;

dynamic_type!(unsafe KeyBody = "ffi.StructuralKey");

impl KeyObj {
    pub(crate) fn wrap(key: Any) -> Result<Ref<KeyBody>> {
        let hash = hash(&key, Options::default())? as i64;
        Ok(Ref::new(KeyBody { key: key.into(), hash: hash.into() }))
    }

    pub(crate) fn equals(&self, other: &Self) -> Result<bool> {
        if self.handle() == other.handle() {
            return Ok(true);
        }
        if self.hash.get() != other.hash.get() {
            return Ok(false);
        }
        equal([&self.key.get(), &other.key.get()], Options::default())
    }
}
