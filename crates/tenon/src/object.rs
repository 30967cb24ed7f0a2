//! Objects of a library's reflected types, used by name.

use crate::convert::object_conversions;
use crate::function::{call_and_convert, raw_arguments};
use crate::handle::{Handle, create};
use crate::runtime::{check, output};
use crate::sys::index;
use crate::text::c_string;
use crate::{Args, Error, FromValue, Function, IntoValue, Result, Type, Value};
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
/// let object = tenon::Object::new("my.Counter", (1,)).unwrap();
/// std::thread::spawn(move || drop(object));
/// ```
#[derive(Clone)]
pub struct Object(Handle);

object_conversions!(Object, "ffi.Object", index::OBJECT.., wrap: Self, handle: 0);

impl Object {
    /// Calls the constructor of the type with this key.
    pub fn new(type_key: &str, args: impl Args) -> Result<Self> {
        refuse_structural_key(type_key)?;
        refuse_borrowed_tensors(&args, type_key)?;
        let key = c_string(type_key)?;
        args.with(|args| {
            let (values, count) = raw_arguments(args)?;
            // SAFETY: whoever loaded the type's library vouched for its constructor.
            let object = unsafe { output!(TenonObjectCreate(key.as_ptr(), values, count)) }?;
            // SAFETY: the output is a new reference.
            unsafe { Handle::from_owned(object) }.map(Self)
        })
    }

    /// Calls a method of its type or of an ancestor. A missing one is an `AttributeError`.
    pub fn call<R: FromValue>(&self, method: &str, args: impl Args) -> Result<R> {
        if borrows_tensors(&args) {
            refuse_borrowed_tensors(&args, &self.type_of()?.key())?;
        }
        let object = self.0.raw();
        let method = c_string(method)?;
        args.with(|args| {
            // SAFETY: whoever loaded the type's library vouched for its methods.
            unsafe {
                call_and_convert(args, |args, count, result| {
                    check!(TenonObjectCall(object, method.as_ptr(), args, count, result))
                })
            }
        })
    }

    /// Converts a field's value. A missing field is an `AttributeError`.
    pub fn get<T: FromValue>(&self, field: &str) -> Result<T> {
        let field = c_string(field)?;
        // SAFETY: the handle is an object, and the output is an owned value.
        let value =
            unsafe { Value::from_raw(output!(TenonObjectGetField(self.0.raw(), field.as_ptr()))?) };
        value.get()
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
        let key = self.key();
        refuse_structural_key(&key)?;
        refuse_borrowed_tensors(&args, &key)?;
        let key = c_string(key)?;
        let method = c_string(method)?;
        // SAFETY: the texts are C strings, and the output is a function.
        let method = unsafe { create!(TenonTypeGetMethod(key.as_ptr(), method.as_ptr())) }?;
        Function::from_handle(method).call(args)
    }
}

fn borrows_tensors<A: Args>(_: &A) -> bool {
    A::BORROWS
}

/// Safe code can reach the runtime's own types without an `unsafe` load. They store whatever they
/// are given, so a borrowed tensor would be left dangling.
fn refuse_borrowed_tensors(args: &impl Args, type_key: &str) -> Result<()> {
    if borrows_tensors(args) && type_key.starts_with("ffi.") {
        return Err(Error::wrong_type(
            "a built-in type could keep a borrowed tensor: pass a Tensor",
        ));
    }
    Ok(())
}

/// Such a key reads the elements of the tensors inside it, when it is made and whenever a table
/// compares it. That could race with a write on another thread, or with a mutable slice.
fn refuse_structural_key(type_key: &str) -> Result<()> {
    if type_key == "ffi.StructuralKey" {
        return Err(Error::wrong_type(
            "an ffi.StructuralKey reads its tensors with no lock: make one with the unsafe \
             Function::global(\"ffi.StructuralKey\")",
        ));
    }
    Ok(())
}

impl fmt::Debug for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::from_handle(self.0.clone()).fmt(out)
    }
}
