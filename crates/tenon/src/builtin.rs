//! The runtime's global functions that safe code may call.

use crate::{Args, FromValue, Function, Result};

/// A global that is memory-safe with any owned arguments: it checks their types, takes no address,
/// loads no library, and touches no existing tensor's elements. Only this file names one.
#[derive(Clone, Copy)]
pub(crate) struct Builtin(&'static str);

impl Builtin {
    pub(crate) fn call<R: FromValue, A: Args>(self, args: A) -> Result<R> {
        const { assert!(!A::BORROWS, "the runtime could keep a borrowed tensor") }
        // SAFETY: the function is safe with these arguments, and safe code cannot replace a global.
        unsafe { Function::global(self.0) }?.call(args)
    }
}

pub(crate) const ARRAY_NEW: Builtin = Builtin("ffi.Array");
pub(crate) const LIST_NEW: Builtin = Builtin("ffi.List");
pub(crate) const LIST_APPEND: Builtin = Builtin("ffi.ListAppend");
pub(crate) const LIST_SET_ITEM: Builtin = Builtin("ffi.ListSetItem");
pub(crate) const LIST_POP: Builtin = Builtin("ffi.ListPop");

/// What a Map and a Dict both have.
pub(crate) struct TableBuiltins {
    pub(crate) new: Builtin,
    pub(crate) size: Builtin,
    pub(crate) count: Builtin,
    pub(crate) get_item: Builtin,
    pub(crate) cursor: Builtin,
}

pub(crate) const MAP: TableBuiltins = TableBuiltins {
    new: Builtin("ffi.Map"),
    size: Builtin("ffi.MapSize"),
    count: Builtin("ffi.MapCount"),
    get_item: Builtin("ffi.MapGetItem"),
    cursor: Builtin("ffi.MapForwardIterFunctor"),
};
pub(crate) const DICT: TableBuiltins = TableBuiltins {
    new: Builtin("ffi.Dict"),
    size: Builtin("ffi.DictSize"),
    count: Builtin("ffi.DictCount"),
    get_item: Builtin("ffi.DictGetItem"),
    cursor: Builtin("ffi.DictForwardIterFunctor"),
};
pub(crate) const DICT_SET_ITEM: Builtin = Builtin("ffi.DictSetItem");
pub(crate) const DICT_ERASE: Builtin = Builtin("ffi.DictErase");

pub(crate) const REPR: Builtin = Builtin("ffi.ReprPrint");
pub(crate) const TYPE_KEYS: Builtin = Builtin("ffi.GetRegisteredTypeKeys");

pub(crate) const GLOBAL_NAMES: Builtin = Builtin("ffi.FunctionListGlobalNamesFunctor");
pub(crate) const GLOBAL_METADATA: Builtin = Builtin("ffi.GetGlobalFuncMetadata");
pub(crate) const FUNCTION_NAME: Builtin = Builtin("tenon.FunctionGetName");
pub(crate) const FUNCTION_DECLARE: Builtin = Builtin("tenon.FunctionDeclare");
pub(crate) const SIGNATURE_DESCRIBE: Builtin = Builtin("tenon.SignatureDescribe");
pub(crate) const FUNCTION_SIGNATURE: Builtin = Builtin("tenon.FunctionGetSignature");

pub(crate) const MODULE_FUNCTIONS: Builtin = Builtin("tenon.ModuleListFunctions");
pub(crate) const MODULE_DOC: Builtin = Builtin("ffi.ModuleGetFunctionDoc");
pub(crate) const MODULE_METADATA: Builtin = Builtin("ffi.ModuleGetFunctionMetadata");

pub(crate) const COMPILE: Builtin = Builtin("tenon.Compile");
pub(crate) const DEVICE_MEMORY: Builtin = Builtin("tenon.DeviceMemoryInfo");

pub(crate) const WEIGHTS_OPEN: Builtin = Builtin("tenon.WeightsOpen");
pub(crate) const WEIGHTS_KEYS: Builtin = Builtin("tenon.WeightsKeys");
pub(crate) const WEIGHTS_SHAPE: Builtin = Builtin("tenon.WeightsShape");
pub(crate) const WEIGHTS_DTYPE: Builtin = Builtin("tenon.WeightsDataType");
pub(crate) const WEIGHTS_FILE: Builtin = Builtin("tenon.WeightsFile");
pub(crate) const WEIGHTS_READ: Builtin = Builtin("tenon.WeightsRead");
pub(crate) const WEIGHTS_READ_ALL: Builtin = Builtin("tenon.WeightsReadAll");
pub(crate) const WEIGHTS_METADATA: Builtin = Builtin("tenon.WeightsMetadata");
