//! Registers what one of Tenon's own types says about itself, as upstream's types do.

use super::slot::{getter, setter};
use super::{FieldType, INIT, NEW, SHALLOW_COPY, Slot};
use crate::abi::TVMFFISEqHashKind::kTVMFFISEqHashKindUnsupported;
use crate::abi::{
    TVMFFIFieldGetter, TVMFFIFieldInfo, TVMFFIFieldSetter, TVMFFIObjectCreator, TVMFFIObjectHandle,
    TVMFFISEqHashKind, TVMFFITypeMetadata, flag,
};
use crate::error::{Error, Result, guard};
use crate::function::{Function, Typed};
use crate::object::{Body, Obj, Object, Ref, SelfContained};
use crate::types::{self, Attribute, MemberTexts, TypeRecord};
use crate::value::{Any, byte_array};
use std::ffi::{c_int, c_void};
use std::marker::PhantomData;

static FINAL: Attribute = Attribute::new("__ffi_type_final__");
static MUTABLE: Attribute = Attribute::new("__ffi_type_mutable__");

/// A body that can be made before its fields are known.
pub(crate) trait Blank: SelfContained + Sized {
    fn blank() -> Result<Self>;
}

impl<T: SelfContained + Default> Blank for T {
    fn blank() -> Result<Self> {
        Ok(Self::default())
    }
}

/// What callers' headers declare about a type.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    /// It can have no subtypes.
    pub(crate) is_final: bool,
    /// Its objects can be changed in place.
    pub(crate) is_mutable: bool,
}

impl Traits {
    /// Final and immutable.
    pub(crate) const FINAL: Self = Self { is_final: true, is_mutable: false };
    /// Immutable, and open to subtypes.
    pub(crate) const BASE: Self = Self { is_final: false, is_mutable: false };
}

/// A builder that registers the description of the type whose body is `T`.
pub(crate) struct TypeDef<T> {
    record: &'static TypeRecord,
    body: PhantomData<T>,
}

impl<T: Body> TypeDef<T> {
    /// A type that reflection can neither create nor compare.
    pub(crate) fn opaque() -> Result<Self> {
        Self::with_metadata(size_of::<Obj<T>>(), kTVMFFISEqHashKindUnsupported, None)
    }

    /// As `opaque`, for a C++ class whose size includes a vtable pointer before the header.
    pub(crate) fn opaque_with_vtable() -> Result<Self> {
        let size = size_of::<usize>() + size_of::<Obj<T>>();
        Self::with_metadata(size, kTVMFFISEqHashKindUnsupported, None)
    }

    fn with_metadata(
        size: usize,
        kind: TVMFFISEqHashKind,
        creator: TVMFFIObjectCreator,
    ) -> Result<Self> {
        let record = types::require(T::type_index())?;
        let metadata = TVMFFITypeMetadata {
            doc: byte_array(b""),
            creator,
            total_size: size as i32,
            structural_eq_hash_kind: kind as i32,
        };
        // SAFETY: the doc is readable, and the only creator is `create::<T>`.
        unsafe { record.set_metadata(&metadata) }?;
        Ok(Self { record, body: PhantomData })
    }

    pub(crate) fn attribute(
        self,
        attribute: &Attribute,
        value: impl Into<Any> + Send + Sync,
    ) -> Result<Self> {
        attribute.set(self.record.index(), value)?;
        Ok(self)
    }

    pub(crate) fn traits(self, traits: Traits) -> Result<Self> {
        self.attribute(&FINAL, traits.is_final)?.attribute(&MUTABLE, traits.is_mutable)
    }

    /// A method, whose first parameter is the object.
    pub(crate) fn method<S>(self, name: &'static str, body: impl Typed<S>) -> Result<Self> {
        self.add_method(name, 0, body)?;
        Ok(self)
    }

    pub(crate) fn static_method<S>(self, name: &'static str, body: impl Typed<S>) -> Result<Self> {
        self.add_method(name, flag::STATIC_METHOD, body)?;
        Ok(self)
    }

    /// `__ffi_init__`, as both a static method and an attribute. It returns an `ObjectRef`.
    pub(crate) fn init<S>(self, body: impl Typed<S>) -> Result<Self> {
        let function = self.add_method("__ffi_init__", flag::STATIC_METHOD, body)?;
        self.attribute(&INIT, function)
    }

    fn add_method<S, F: Typed<S>>(
        &self,
        name: &'static str,
        flags: i64,
        body: F,
    ) -> Result<Function> {
        let function = Function::typed(name, body);
        let metadata = F::schema().metadata();
        let texts = MemberTexts { name: name.as_bytes(), doc: b"", metadata: &metadata };
        self.record.define_method(texts, flags, function.clone())?;
        Ok(function)
    }

    /// A field with accessors of its own.
    ///
    /// # Safety
    /// The objects hold an `F::Stored` at `offset` from their handle, which the accessors suit.
    pub(crate) unsafe fn field_at<F: FieldType>(
        self,
        name: &str,
        offset: usize,
        flags: i64,
        getter: TVMFFIFieldGetter,
        setter: TVMFFIFieldSetter,
    ) -> Result<Self> {
        let metadata = F::schema().metadata();
        let info = TVMFFIFieldInfo {
            name: byte_array(name.as_bytes()),
            doc: byte_array(b""),
            metadata: byte_array(&metadata),
            flags,
            size: size_of::<F::Stored>() as i64,
            alignment: align_of::<F::Stored>() as i64,
            offset: offset as i64,
            getter,
            setter: setter.map_or(std::ptr::null_mut(), |setter| setter as *mut c_void),
            default_value_or_factory: Any::NONE.into_raw(),
            field_static_type_index: F::static_type(),
        };
        // SAFETY: the texts are borrowed above, and the accessors suit the field at this offset.
        unsafe { self.record.add_field(&info) }?;
        Ok(self)
    }
}

impl<T: SelfContained + Clone> TypeDef<T> {
    /// Adds `__ffi_shallow_copy__`.
    pub(crate) fn copyable(self) -> Result<Self> {
        let copy = |object: &Obj<T>| Ref::new(T::clone(object));
        self.attribute(&SHALLOW_COPY, Function::typed("__ffi_shallow_copy__", copy))
    }
}

impl<T: Blank + Clone> TypeDef<T> {
    /// A type with a creator, `__ffi_new__` and `__ffi_shallow_copy__`.
    pub(crate) fn creatable(kind: TVMFFISEqHashKind) -> Result<Self> {
        Self::with_metadata(size_of::<Obj<T>>(), kind, Some(create::<T>))?
            .attribute(&NEW, Function::typed("__ffi_new__", || T::blank().map(Ref::new)))?
            .copyable()
    }

    /// A field of declared type `F`. With `flag::HAS_DEFAULT` its default is None.
    pub(crate) fn field<F: FieldType>(
        self,
        name: &str,
        slot: fn(&T) -> &Slot<F::Stored>,
        flags: i64,
    ) -> Result<Self> {
        let body = T::blank()?;
        let slot_address = std::ptr::from_ref(slot(&body)).addr();
        let in_body = slot_address.wrapping_sub((&raw const body).addr());
        assert!(in_body < size_of::<T>(), "a field lies inside its body");
        let offset = size_of::<Object>() + in_body;
        // SAFETY: the offset is that of a slot of this type.
        unsafe {
            self.field_at::<F>(name, offset, flags, Some(getter::<F::Stored>), Some(setter::<F>))
        }
    }
}

unsafe extern "C" fn create<T: Blank>(result: *mut TVMFFIObjectHandle) -> c_int {
    guard(|| {
        if result.is_null() {
            return Err(Error::value("`result` is NULL"));
        }
        let object = Ref::new(T::blank()?);
        // SAFETY: a creator's caller passes a writable handle.
        unsafe { result.write(object.into_handle()) };
        Ok(())
    })
}
