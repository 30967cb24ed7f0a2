//! Objects of a library's reflected types, used by name.

use crate::convert::object_conversions;
use crate::function::returned;
use crate::handle::Handle;
use crate::runtime::{check, output};
use crate::sys::index;
use crate::text::c_string;
use crate::{Args, Error, FromValue, IntoValue, Result, Type, Value};
use std::fmt;

/// An object of any type, with the constructor, methods and fields that its library registered.
///
/// ```
/// use tenon::{Object, Type};
///
/// let root: Object = Type::find("ffi.reflection.AccessPath")?.call("_root", ())?;
/// let path: Object = root.call("_attr", ("weight",))?;
/// assert_eq!(path.get::<i32>("depth")?, 1);
/// # Ok::<(), tenon::Error>(())
/// ```
///
/// Nothing says that its methods are thread-safe, so it stays on its thread. Where its library
/// promises more, wrap it in a type of your own that implements `Send`.
///
/// ```compile_fail,E0277
/// let key = tenon::Object::new("ffi.StructuralKey", (1,)).unwrap();
/// std::thread::spawn(move || drop(key));
/// ```
#[derive(Clone)]
pub struct Object(Handle);

object_conversions!(Object, "ffi.Object", if |value| value.type_index() >= index::OBJECT, Self,
    |this| this.0);

impl Object {
    /// Calls the constructor of the type with this key.
    pub fn new(type_key: &str, args: impl Args) -> Result<Self> {
        let key = c_string(type_key)?;
        refuse_loans(args, || type_key.to_owned())?.with(|args| {
            let values = args.as_ptr().cast();
            let count = args.len().try_into().unwrap_or(i32::MAX);
            // SAFETY: whoever loaded the type's library vouched for it. The output is a new reference.
            unsafe { Handle::from_owned(output!(TenonObjectCreate(key.as_ptr(), values, count))?) }
                .map(Self)
        })
    }

    /// Calls a method of its type or of an ancestor. A missing one is an `AttributeError`.
    pub fn call<R: FromValue>(&self, method: &str, args: impl Args) -> Result<R> {
        let object = self.0.raw();
        let method = c_string(method)?;
        refuse_loans(args, || self.type_of().map(Type::key).unwrap_or_default())?.with(|args| {
            // SAFETY: whoever loaded the type's library vouched for it.
            unsafe {
                returned(args, |args, count, result| {
                    check!(TenonObjectCall(object, method.as_ptr(), args, count, result))
                })
            }
        })
    }

    /// Converts a field's value. A missing field is an `AttributeError`.
    pub fn get<T: FromValue>(&self, field: &str) -> Result<T> {
        let field = c_string(field)?;
        // SAFETY: the handle is an object, and the output is an owned value.
        unsafe { Value::from_raw(output!(TenonObjectGetField(self.0.raw(), field.as_ptr()))?) }
            .get()
    }

    /// Sets a field. A missing or read-only one is an `AttributeError`.
    pub fn set(&self, field: &str, value: impl IntoValue) -> Result<()> {
        let field = c_string(field)?;
        let value = value.into_value()?;
        // SAFETY: the handle is an object, and the value is valid.
        unsafe { check!(TenonObjectSetField(self.0.raw(), field.as_ptr(), &value.as_raw())) }
    }

    /// Its type.
    pub fn type_of(&self) -> Result<Type> {
        Type::from_index(self.0.type_index())
    }
}

impl Type {
    /// Calls a static method. Any other takes its object as the first argument.
    pub fn call<R: FromValue>(self, method: &str, args: impl Args) -> Result<R> {
        let key = c_string(self.key())?;
        let method = c_string(method)?;
        // SAFETY: the texts are C strings, and the output is a function.
        let method =
            unsafe { crate::handle::create!(TenonTypeGetMethod(key.as_ptr(), method.as_ptr())) };
        crate::Function(method?).call(refuse_loans(args, || self.key())?)
    }
}

/// Refuses borrowed tensors for the runtime's own types. Safe code can reach those without an
/// `unsafe` load, and they store whatever they are given, which would leave a dangling pointer.
fn refuse_loans<A: Args>(args: A, type_key: impl FnOnce() -> String) -> Result<A> {
    if A::BORROWS && type_key().starts_with("ffi.") {
        return Err(Error::wrong_type(
            "a built-in type could keep a borrowed tensor: pass a Tensor",
        ));
    }
    Ok(args)
}

impl fmt::Debug for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::from_handle(self.0.clone()).fmt(out)
    }
}
