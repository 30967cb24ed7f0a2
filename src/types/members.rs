//! Registers a type's fields, methods and metadata.

use super::TypeRecord;
use super::published::{StaticText, StaticValue, WRITING};
use crate::abi::{
    TVMFFIByteArray, TVMFFIFieldGetter, TVMFFIFieldInfo, TVMFFIMethodInfo, TVMFFIObjectCreator,
    TVMFFITypeMetadata, flag, index,
};
use crate::error::{Error, Lossy, Result, bounded};
use crate::object::{Object, Ref, ThreadSafe};
use crate::value::{Any, Value, bytes_of};
use std::ffi::{CStr, c_void};
use std::mem::offset_of;

/// The texts that describe a field or a method.
#[derive(Clone, Copy)]
pub(crate) struct MemberTexts<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) doc: &'a [u8],
    /// JSON, with the member's type schema.
    pub(crate) metadata: &'a [u8],
}

/// Copies of a member's texts, laid out as at the start of both of the ABI's structs.
#[repr(C)]
#[derive(Clone, Copy)]
struct StoredTexts {
    name: StaticText,
    doc: StaticText,
    metadata: StaticText,
}

impl StoredTexts {
    fn copy_of(texts: MemberTexts<'_>) -> Self {
        Self {
            name: StaticText::copy_of(texts.name),
            doc: StaticText::copy_of(texts.doc),
            metadata: StaticText::copy_of(texts.metadata),
        }
    }

    fn get(&self) -> MemberTexts<'static> {
        MemberTexts { name: self.name.get(), doc: self.doc.get(), metadata: self.metadata.get() }
    }
}

/// A registered `TVMFFIFieldInfo`. Everything that it points at lasts until the process ends.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Field {
    texts: StoredTexts,
    flags: i64,
    pub(crate) size: i64,
    alignment: i64,
    pub(crate) offset: i64,
    pub(crate) getter: TVMFFIFieldGetter,
    /// A `TVMFFIFieldSetter`, or a Function if `flag::SETTER_IS_FUNCTION` is set.
    pub(crate) setter: *mut c_void,
    default: StaticValue,
    static_type: i32,
}

/// A registered `TVMFFIMethodInfo`. Everything that it points at lasts until the process ends.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Method {
    texts: StoredTexts,
    flags: i64,
    function: StaticValue,
}

/// A registered `TVMFFITypeMetadata`.
#[repr(C)]
pub(crate) struct Metadata {
    doc: StaticText,
    pub(crate) creator: TVMFFIObjectCreator,
    pub(crate) total_size: i32,
    pub(crate) structural_eq_hash_kind: i32,
}

const _: () = {
    assert!(size_of::<Field>() == size_of::<TVMFFIFieldInfo>());
    assert!(offset_of!(Field, offset) == offset_of!(TVMFFIFieldInfo, offset));
    assert!(offset_of!(Field, default) == offset_of!(TVMFFIFieldInfo, default_value_or_factory));
    assert!(size_of::<Method>() == size_of::<TVMFFIMethodInfo>());
    assert!(offset_of!(Method, function) == offset_of!(TVMFFIMethodInfo, method));
    assert!(size_of::<Metadata>() == size_of::<TVMFFITypeMetadata>());
    assert!(offset_of!(Metadata, total_size) == offset_of!(TVMFFITypeMetadata, total_size));
};

impl Metadata {
    pub(super) fn doc(&self) -> &'static [u8] {
        self.doc.get()
    }
}

impl Method {
    pub(crate) fn name(&self) -> &'static [u8] {
        self.texts.name.get()
    }

    pub(crate) fn texts(&self) -> MemberTexts<'static> {
        self.texts.get()
    }

    pub(crate) fn is_static(&self) -> bool {
        self.flags & flag::STATIC_METHOD != 0
    }

    pub(crate) fn function(&self) -> &Value {
        &self.function
    }
}

impl Field {
    pub(crate) fn name(&self) -> &'static [u8] {
        self.texts.name.get()
    }

    pub(crate) fn texts(&self) -> MemberTexts<'static> {
        self.texts.get()
    }

    /// Whether any of these bits from `abi::flag` is set.
    #[inline]
    pub(crate) fn has(&self, flags: i64) -> bool {
        self.flags & flags != 0
    }

    /// The default, or its factory if `flag::DEFAULT_FROM_FACTORY` is set.
    #[inline]
    pub(crate) fn default(&self) -> Option<&Value> {
        self.has(flag::HAS_DEFAULT).then_some(&self.default)
    }

    /// The declared type's index, or `index::ANY`.
    #[inline]
    pub(crate) fn static_type(&self) -> i32 {
        self.static_type
    }
}

/// # Safety
/// The array's data is NULL, or readable for `'a`.
unsafe fn read_text<'a>(array: &TVMFFIByteArray) -> Result<&'a [u8]> {
    // SAFETY: the data is NULL or readable for `'a`, as this function requires.
    match unsafe { bytes_of(array) } {
        Some(text) => bounded(text, "a name, doc or metadata"),
        None => Err(Error::value("a name, doc or metadata has NULL data or an impossible size")),
    }
}

impl MemberTexts<'_> {
    /// # Safety
    /// Each array's data is NULL, or readable while the result is in use.
    unsafe fn read(
        name: &TVMFFIByteArray,
        doc: &TVMFFIByteArray,
        metadata: &TVMFFIByteArray,
    ) -> Result<Self> {
        // SAFETY: each array is readable, as this function requires.
        unsafe {
            Ok(Self {
                name: read_text(name)?,
                doc: read_text(doc)?,
                metadata: read_text(metadata)?,
            })
        }
    }
}

/// An owned copy of a value that is being registered as `what`.
pub(super) fn own(value: &Value, what: &str) -> Result<Any> {
    value.try_own().ok_or_else(|| Error::value(format!("{what} is not a valid value")))
}

impl TypeRecord {
    /// Copies the texts, and keeps the default and a setter that is a Function.
    ///
    /// # Safety
    /// Whatever `info` points at is valid, and its accessors suit the field of this type's objects.
    /// Every thread may use the default, as if it were `Shared`.
    pub(crate) unsafe fn add_field(&self, info: &TVMFFIFieldInfo) -> Result<()> {
        let has = |bit| info.flags & bit != 0;
        // SAFETY: the texts that `info` points at are readable, as this function requires.
        let texts = unsafe { MemberTexts::read(&info.name, &info.doc, &info.metadata) }?;
        // SAFETY: the default is a valid value, as this function requires.
        let default = unsafe { Value::from_raw(&info.default_value_or_factory) };
        let setter = if has(flag::SETTER_IS_FUNCTION) {
            // SAFETY: with this flag the setter is NULL or an object.
            unsafe { Object::from_borrowed(info.setter) }
        } else {
            None
        };
        let label = || format!("field `{}` of `{}`", Lossy(texts.name), Lossy(self.key()));
        // An offset may be negative: C++ can put another base class before the header.
        if info.size < 0 {
            return Err(Error::value(format!("{} has a negative size", label())));
        }
        if setter.is_some_and(|setter| setter.type_index() != index::FUNCTION) {
            return Err(Error::wrong_type(format!("the setter of {} is no function", label())));
        }
        let default = if has(flag::HAS_DEFAULT) { own(default, "a default")? } else { Any::NONE };
        let mut writer = WRITING.lock();
        if self.fields().iter().any(|field| field.name() == texts.name) {
            return Err(Error::internal(format!("{} is already registered", label())));
        }
        if let Some(setter) = setter {
            // The field keeps this reference until the process ends.
            std::mem::forget(setter.to_owned());
        }
        let field = Field {
            texts: StoredTexts::copy_of(texts),
            flags: info.flags,
            size: info.size,
            alignment: info.alignment,
            offset: info.offset,
            getter: info.getter,
            setter: info.setter,
            default: default.into(),
            static_type: info.field_static_type_index,
        };
        self.members.fields().push(&mut writer, field)
    }

    /// Copies the texts and keeps the function. Names may repeat.
    ///
    /// # Safety
    /// Whatever `info` points at is valid, and every thread may use the method.
    pub(crate) unsafe fn add_method(&self, info: &TVMFFIMethodInfo) -> Result<()> {
        // SAFETY: the texts that `info` points at are readable, as this function requires.
        let texts = unsafe { MemberTexts::read(&info.name, &info.doc, &info.metadata) }?;
        // SAFETY: the method is a valid value, as this function requires.
        let method = unsafe { Value::from_raw(&info.method) };
        self.push_method(texts, info.flags, own(method, "a method")?)
    }

    /// As `add_method`, for one of Tenon's own.
    pub(crate) fn define_method(
        &self,
        texts: MemberTexts<'_>,
        flags: i64,
        function: Ref<impl ThreadSafe>,
    ) -> Result<()> {
        self.push_method(texts, flags, function.into())
    }

    fn push_method(&self, texts: MemberTexts<'_>, flags: i64, function: Any) -> Result<()> {
        let method =
            Method { texts: StoredTexts::copy_of(texts), flags, function: function.into() };
        self.members.methods().push(&mut WRITING.lock(), method)
    }

    /// The name of this type's own method whose function is that very object.
    pub(crate) fn method_name(&self, function: &Value) -> Option<&'static [u8]> {
        self.methods().iter().find(|it| it.function.is_identical(function)).map(Method::name)
    }

    /// # Safety
    /// The doc is readable, and the creator makes objects of this type.
    pub(crate) unsafe fn set_metadata(&self, metadata: &TVMFFITypeMetadata) -> Result<()> {
        // SAFETY: the doc is readable, as this function requires.
        let doc = unsafe { read_text(&metadata.doc) }?;
        let _writing = WRITING.lock();
        if self.metadata().is_some() {
            let key = Lossy(self.key());
            return Err(Error::runtime(format!("`{key}` already has its metadata registered")));
        }
        let TVMFFITypeMetadata { creator, total_size, structural_eq_hash_kind, .. } = *metadata;
        let doc = StaticText::copy_of(doc);
        let copy = Box::new(Metadata { doc, creator, total_size, structural_eq_hash_kind });
        self.metadata.set(Some(Box::leak(copy)));
        Ok(())
    }

    /// Gives its first fields these names. A reader that has the old array keeps the old names.
    pub(crate) fn rename_fields(&self, names: &[&'static CStr]) -> Result<()> {
        self.members.fields().update(&mut WRITING.lock(), |fields| {
            for (field, &name) in fields.iter_mut().zip(names) {
                field.texts.name = name.into();
            }
        })
    }
}
