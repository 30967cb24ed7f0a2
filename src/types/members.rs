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

/// A registered `TVMFFIFieldInfo`. Everything that it points at lasts until the process ends.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Field {
    texts: [StaticText; 3],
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

/// A registered `TVMFFIMethodInfo`, likewise.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Method {
    texts: [StaticText; 3],
    flags: i64,
    function: StaticValue,
}

/// A registered `TVMFFITypeMetadata`, likewise.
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
        self.texts[0].get()
    }

    /// Its name, doc and metadata.
    pub(crate) fn texts(&self) -> [&'static [u8]; 3] {
        self.texts.each_ref().map(StaticText::get)
    }

    pub(crate) fn is_static(&self) -> bool {
        self.flags & flag::STATIC_METHOD != 0
    }

    pub(crate) fn function(&self) -> &Value {
        &self.function
    }
}

impl Field {
    /// Its name, doc and metadata.
    pub(crate) fn texts(&self) -> [&'static [u8]; 3] {
        self.texts.each_ref().map(StaticText::get)
    }

    pub(crate) fn name(&self) -> &'static [u8] {
        self.texts[0].get()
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
/// Each array that is not NULL is readable for `'a`.
unsafe fn texts<'a, const N: usize>(arrays: [&TVMFFIByteArray; N]) -> Result<[&'a [u8]; N]> {
    // SAFETY: each array is readable for `'a`, as this function requires.
    let texts = arrays.map(|array| unsafe { bytes_of(array) });
    if texts.contains(&None) {
        return Err(Error::value("a name, doc or metadata has NULL data or an impossible size"));
    }
    for text in texts.into_iter().flatten() {
        bounded(text, "a name, doc or metadata")?;
    }
    Ok(texts.map(Option::unwrap_or_default))
}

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
        // SAFETY: whatever `info` points at is valid, as this function requires.
        let ([name, doc, metadata], default, setter) = unsafe {
            let default = Value::from_raw(&info.default_value_or_factory);
            let setter = has(flag::SETTER_IS_FUNCTION).then(|| Object::from_borrowed(info.setter));
            (texts([&info.name, &info.doc, &info.metadata])?, default, setter.flatten())
        };
        let label = || format!("field `{}` of `{}`", Lossy(name), Lossy(self.key()));
        // An offset may be negative: C++ can put another base class before the header.
        if info.size < 0 {
            return Err(Error::value(format!("{} has a negative size", label())));
        }
        if setter.is_some_and(|setter| setter.type_index() != index::FUNCTION) {
            return Err(Error::wrong_type(format!("the setter of {} is no function", label())));
        }
        let default = if has(flag::HAS_DEFAULT) { own(default, "a default")? } else { Any::NONE };
        let mut writer = WRITING.lock();
        if self.fields().iter().any(|field| field.name() == name) {
            return Err(Error::internal(format!("{} is already registered", label())));
        }
        std::mem::forget(setter.map(ToOwned::to_owned));
        let TVMFFIFieldInfo { flags, size, alignment, offset, getter, setter, .. } = *info;
        let field = Field {
            texts: [name, doc, metadata].map(StaticText::copy_of),
            flags,
            size,
            alignment,
            offset,
            getter,
            setter,
            default: default.into(),
            static_type: info.field_static_type_index,
        };
        self.members.first().push(&mut writer, field)
    }

    /// Copies the texts and keeps the function. Names may repeat.
    ///
    /// # Safety
    /// Whatever `info` points at is valid, and every thread may use the method.
    pub(crate) unsafe fn add_method(&self, info: &TVMFFIMethodInfo) -> Result<()> {
        // SAFETY: whatever `info` points at is valid, as this function requires.
        let (texts, method) = unsafe {
            (texts([&info.name, &info.doc, &info.metadata])?, Value::from_raw(&info.method))
        };
        self.push_method(texts, info.flags, own(method, "a method")?)
    }

    /// As `add_method`, for one of Tenon's own. The texts are its name, doc and metadata.
    pub(crate) fn define_method(
        &self,
        texts: [&[u8]; 3],
        flags: i64,
        function: Ref<impl ThreadSafe>,
    ) -> Result<()> {
        self.push_method(texts, flags, function.into())
    }

    fn push_method(&self, texts: [&[u8]; 3], flags: i64, function: Any) -> Result<()> {
        let texts = texts.map(StaticText::copy_of);
        let function = function.into();
        self.members.second().push(&mut WRITING.lock(), Method { texts, flags, function })
    }

    /// The name of this type's own method whose function is that very object.
    pub(crate) fn method_name(&self, function: &Value) -> Option<&'static [u8]> {
        self.methods().iter().find(|it| it.function.is_identical(function)).map(Method::name)
    }

    /// # Safety
    /// The doc is readable, and the creator makes objects of this type.
    pub(crate) unsafe fn set_metadata(&self, metadata: &TVMFFITypeMetadata) -> Result<()> {
        // SAFETY: the doc is readable, as this function requires.
        let [doc] = unsafe { texts([&metadata.doc]) }?;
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
        self.members.first().update(&mut WRITING.lock(), |fields| {
            fields.iter_mut().zip(names).for_each(|(field, &name)| field.texts[0] = name.into());
        })
    }
}
