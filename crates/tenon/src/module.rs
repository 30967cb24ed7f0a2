//! Kernel libraries.

use crate::builtin;
use crate::convert::object_conversions;
use crate::handle::{SharedHandle, create};
use crate::sys::index;
use crate::text::{c_path, c_string};
use crate::{Bytes, Function, Result};
use std::path::Path;

/// The last argument of the runtime's lookups in a module.
const SEARCH_IMPORTS: bool = true;

/// A loaded kernel library. Its code stays mapped until the process ends.
///
/// ```no_run
/// // SAFETY: scale.so checks its arguments, and writes only its first.
/// let module = unsafe { tenon::Module::load("./scale.so") }?;
/// let mut x = [1.0f32, 2.0, 3.0];
/// module.function("scale")?.call::<()>((&mut x, 2.0))?;
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Module(SharedHandle);

object_conversions!(Module, "ffi.Module", index::MODULE,
    wrap: |handle| Self(SharedHandle::checked(handle)), handle: 0);

impl Module {
    /// Loads a library, and binds all its symbols: a missing file or symbol is an error that names
    /// it. A bare name is sought in the current folder, and then where `dlopen` looks.
    ///
    /// # Safety
    /// This runs native code, which the caller vouches for, in each call that the program makes of
    /// its functions and methods, on whichever threads it makes them. In particular:
    ///
    /// - It checks its arguments, or is given only right ones.
    /// - It writes no `&[T]`, which a true signature ensures, and uses no slice after the call.
    /// - Nothing else writes a tensor's elements while it reads them, or uses them while it writes.
    pub unsafe fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = c_path(path.as_ref())?;
        // SAFETY: the path is a C string, and the file's code is sound, as this function requires.
        unsafe { create!(TenonModuleLoad(path.as_ptr())) }.map(Self)
    }

    /// Finds a function in it or in its imports. A missing one is an `AttributeError`.
    pub fn function(&self, name: &str) -> Result<Function> {
        let name = c_string(name)?;
        // SAFETY: the handle is a module, and the name is a C string.
        unsafe { create!(TenonModuleGetFunction(self.0.raw(), name.as_ptr())) }
            .map(Function::from_handle)
    }

    /// The names of its functions, sorted.
    pub fn function_names(&self) -> Result<Vec<String>> {
        builtin::MODULE_FUNCTIONS.call((self,))
    }

    /// A function's documentation, if it has any.
    pub fn doc(&self, name: &str) -> Result<Option<String>> {
        let doc: Option<Bytes> = builtin::MODULE_DOC.call((self, name, SEARCH_IMPORTS))?;
        Ok(doc.map(|Bytes(doc)| String::from_utf8_lossy(&doc).into()))
    }

    /// A function's metadata as JSON, if it has any. Its signature is under `type_schema`.
    pub fn metadata(&self, name: &str) -> Result<Option<String>> {
        builtin::MODULE_METADATA.call((self, name, SEARCH_IMPORTS))
    }
}
