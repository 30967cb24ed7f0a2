//! Module objects, which are C++ objects with a vtable pointer just before their header.

use crate::abi::{TVMFFIAny, TVMFFIObjectHandle, index};
use crate::container::Array;
use crate::error::{Error, Result, check_status};
use crate::function::Function;
use crate::object::{Body, Obj, ObjectRef, Ref, ThreadSafe};
use crate::sync::Mutex;
use crate::value::{Any, Value};
use std::cell::UnsafeCell;
use std::ffi::{CStr, c_char, c_int, c_void};

/// `with_fields` guards both fields.
#[repr(C)]
pub(crate) struct ModuleBody {
    imports: UnsafeCell<Option<Array>>,
    /// Keeps the functions that the module's code has been lent. Callers make it an empty Map and
    /// never read it.
    lookups: UnsafeCell<Option<ObjectRef>>,
}

pub(crate) type ModuleObj = Obj<ModuleBody>;
pub(crate) type Module = Ref<ModuleBody>;

// SAFETY: a lock guards both fields.
unsafe impl ThreadSafe for ModuleBody {}

// SAFETY: every Module has these two references.
unsafe impl Body for ModuleBody {
    const KEY: &'static str = "ffi.Module";

    fn type_index() -> i32 {
        index::MODULE
    }
}

/// The virtual methods that Tenon calls, numbered by their slot as in `cxx/module.cc`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(i32)]
pub(crate) enum Method {
    Kind = 0,
    GetPropertyMask = 1,
    GetFunction = 2,
    ImplementsFunction = 3,
    GetFunctionDoc = 4,
    GetFunctionMetadata = 5,
    WriteToFile = 6,
    GetWriteFormats = 7,
    InspectSource = 9,
    ImportModule = 10,
    ClearImports = 11,
    /// Not a virtual method: only Tenon's own modules answer, and others give None.
    ListFunctions = 100,
}

// In `cxx/module.cc`. Each catches what the module throws, and raises it.
unsafe extern "C" {
    fn tenon_module_create(
        kind: *const c_char,
        dispatcher: TVMFFIObjectHandle,
        out: *mut TVMFFIAny,
    ) -> c_int;
    fn tenon_module_call(
        module: TVMFFIObjectHandle,
        method: Method,
        args: *const TVMFFIAny,
        out: *mut TVMFFIAny,
    ) -> c_int;
}

const VTABLE_POINTER: usize = size_of::<*const c_void>();

impl Module {
    /// A module that forwards `ListFunctions`, and the four methods that take a function's name, to
    /// `dispatcher(module, method, name)`.
    pub(super) fn from_dispatcher(kind: &'static CStr, dispatcher: &Function) -> Result<Self> {
        let mut module = Any::NONE.into_raw();
        // SAFETY: the function is borrowed, and success leaves an owned value.
        let module = unsafe {
            check_status(tenon_module_create(kind.as_ptr(), dispatcher.handle(), &mut module))?;
            Any::from_owned(module)
        };
        module.cast::<Self>()
    }
}

impl ModuleObj {
    /// `with` runs under a lock that all modules share, so it must not call a caller's code.
    pub(super) fn with_fields<T>(
        &self,
        with: impl FnOnce(&mut Option<Array>, &mut Option<ObjectRef>) -> T,
    ) -> T {
        static FIELDS: Mutex<()> = Mutex::new(());
        let _fields = FIELDS.lock();
        // SAFETY: the lock makes these the only borrows.
        unsafe { with(&mut *self.imports.get(), &mut *self.lookups.get()) }
    }

    /// Calls a virtual method, which may be a caller's code.
    pub(crate) fn call(&self, method: Method, args: &[&Value]) -> Result<Any> {
        let mut owned = [Any::NONE, Any::NONE];
        for (slot, arg) in owned.iter_mut().zip(args) {
            *slot = arg.to_any()?;
        }
        let is_suitable = |arg: &Any| match method {
            Method::ImportModule => arg.downcast::<ModuleBody>().is_some(),
            _ => arg.as_str().is_some(),
        };
        let expected = match method {
            Method::Kind
            | Method::GetPropertyMask
            | Method::GetWriteFormats
            | Method::ClearImports
            | Method::ListFunctions => 0,
            Method::WriteToFile => 2,
            _ => 1,
        };
        if !owned[..expected].iter().all(is_suitable) {
            return Err(Error::wrong_type("a module's method was given the wrong arguments"));
        }
        let args = owned.as_ptr().cast();
        let mut result = Any::NONE.into_raw();
        // SAFETY: the arguments suit the method, and success leaves an owned value.
        unsafe {
            check_status(tenon_module_call(self.handle(), method, args, &mut result))?;
            Ok(Any::from_owned(result))
        }
    }

    /// The C++ object's address, by which a library's own code knows its module.
    pub(super) fn context(&self) -> *mut c_void {
        self.handle().wrapping_byte_sub(VTABLE_POINTER)
    }

    /// # Safety
    /// `context` is NULL, or the C++ address of a module that lives for `'a`.
    pub(crate) unsafe fn from_context<'a>(context: *mut c_void) -> Option<&'a Self> {
        if context.is_null() {
            return None;
        }
        // SAFETY: `context` is the address of a module that lives for `'a`, as this function
        // requires, and the header follows the vtable pointer.
        unsafe { Self::from_borrowed(context.byte_add(VTABLE_POINTER)) }
    }
}
