//! The layouts of the objects that structural walks share with callers.

use crate::abi::index;
use crate::object::Body;
use crate::reflect::Slot;
use crate::types::dynamic_type;
use crate::value::Any;
use std::ffi::c_void;

#[repr(C)]
#[derive(Clone, Default)]
pub(crate) struct KeyBody {
    pub(crate) key: Slot<Any>,
    pub(crate) hash: Slot<i64>,
}

#[repr(C)]
#[derive(Clone, Default)]
pub(crate) struct InterruptBody {
    pub(crate) value: Slot<Any>,
}

#[repr(C)]
pub(crate) struct VisitorBody(*const c_void, i32);

#[repr(C)]
pub(crate) struct MutatorBody(*const c_void, i32);

// SAFETY: every VisitInterrupt holds one value.
unsafe impl Body for InterruptBody {
    const KEY: &'static str = "ffi.VisitInterrupt";

    fn type_index() -> i32 {
        index::VISIT_INTERRUPT
    }
}

dynamic_type!(unsafe KeyBody = "ffi.StructuralKey");
dynamic_type!(unsafe VisitorBody = "ffi.StructuralVisitor");
dynamic_type!(unsafe MutatorBody = "ffi.StructuralMutator");
