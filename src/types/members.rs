//! Registers a type's fields, methods and metadata.

use super::record::{TypeRecord, keep_text, published};
use crate::abi::{
    TVMFFIByteArray, TVMFFIFieldInfo, TVMFFIMethodInfo, TVMFFITypeMetadata, flag, index,
};
use crate::error::{Error, Lossy, Result, bounded};
use crate::object::Object;
use crate::sync::Mutex;
use crate::value::{Any, Value, byte_array, bytes_of};
use std::ffi::CStr;
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering};

/// A registered field. Everything that it points at lasts until the process ends.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(crate) struct Field(TVMFFIFieldInfo);

/// A registered method, likewise.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub(crate) struct Method(TVMFFIMethodInfo);

impl Method {
    pub(crate) fn name(&self) -> &'static [u8] {
        self.texts()[0]
    }

    /// Its name, doc and metadata.
    pub(crate) fn texts(&self) -> [&'static [u8]; 3] {
        // SAFETY: `keep_text` made them.
        [&self.0.name, &self.0.doc, &self.0.metadata]
            .map(|text| unsafe { bytes_of(text) }.unwrap_or_default())
    }

    pub(crate) fn is_static(&self) -> bool {
        self.0.flags & flag::STATIC_METHOD != 0
    }

    pub(crate) fn function(&self) -> &Value {
        // SAFETY: `add_method` stored an owned value, which is never released.
        unsafe { Value::from_raw(&self.0.method) }
    }
}

impl Field {
    /// Its name, doc and metadata.
    pub(crate) fn texts(&self) -> [&'static [u8]; 3] {
        // SAFETY: `keep_text` made them.
        [&self.0.name, &self.0.doc, &self.0.metadata]
            .map(|text| unsafe { bytes_of(text) }.unwrap_or_default())
    }

    pub(crate) fn name(&self) -> &'static [u8] {
        // SAFETY: `keep_text` made it.
        unsafe { bytes_of(&self.0.name) }.unwrap_or_default()
    }

    /// Whether any of these bits from `abi::flag` is set.
    #[inline]
    pub(crate) fn has(&self, flags: i64) -> bool {
        self.0.flags & flags != 0
    }

    /// The default, or its factory if `flag::DEFAULT_FROM_FACTORY` is set.
    #[inline]
    pub(crate) fn default(&self) -> Option<&Value> {
        // SAFETY: `add_field` stored an owned value, which is never released.
        let default = unsafe { Value::from_raw(&self.0.default_value_or_factory) };
        self.has(flag::HAS_DEFAULT).then_some(default)
    }

    /// The declared type's index, or `index::ANY`.
    #[inline]
    pub(crate) fn static_type(&self) -> i32 {
        self.0.field_static_type_index
    }

    #[inline]
    pub(crate) fn info(&self) -> &TVMFFIFieldInfo {
        &self.0
    }
}

/// Held to change any record or column. It lists the arrays that larger ones have replaced, which
/// callers may still point into.
pub(super) static WRITING: Mutex<Vec<AtomicPtr<()>>> = Mutex::new(Vec::new());

/// Makes `items` an array with room for `needed`, whose first `count` are the old ones and whose
/// rest are `filler`. The capacity is not stored: it is the count's next power of two, or
/// `LEAST` while the count is no more than that.
///
/// # Safety
/// Only this function writes `items`, and `count` only grows, to at most what was `needed`.
pub(super) unsafe fn reserve<T: Copy + 'static, const LEAST: usize>(
    superseded: &mut Vec<AtomicPtr<()>>,
    (items, count): (&AtomicPtr<T>, &AtomicI32),
    needed: usize,
    filler: T,
) -> Result<*mut T> {
    // SAFETY: by the caller's promise.
    let old = unsafe { published(items, count) };
    let capacity = |count: usize| if count <= LEAST { LEAST } else { count.next_power_of_two() };
    if old.is_empty() || needed > capacity(old.len()) {
        let mut grown = Vec::new();
        grown.try_reserve_exact(capacity(needed))?;
        grown.resize(capacity(needed), filler);
        grown[..old.len()].copy_from_slice(old);
        superseded.try_reserve(1)?;
        let old = items.swap(grown.leak().as_mut_ptr(), Ordering::AcqRel);
        superseded.extend((!old.is_null()).then(|| AtomicPtr::new(old.cast())));
    }
    Ok(items.load(Ordering::Relaxed))
}

fn append<T: Copy + 'static>(
    superseded: &mut Vec<AtomicPtr<()>>,
    list: (&AtomicPtr<T>, &AtomicI32),
    item: T,
) -> Result<()> {
    let count = list.1.load(Ordering::Relaxed);
    // SAFETY: the lock is held, and no reader looks at the new slot until the count covers it.
    unsafe {
        reserve::<_, 4>(superseded, list, count as usize + 1, item)?.add(count as usize).write(item)
    };
    list.1.store(count + 1, Ordering::Release);
    Ok(())
}

/// # Safety
/// Each array that is not NULL is readable for `'a`.
unsafe fn texts<'a, const N: usize>(arrays: [&TVMFFIByteArray; N]) -> Result<[&'a [u8]; N]> {
    // SAFETY: by the caller's promise.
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
    pub(crate) unsafe fn add_field(&self, info: &TVMFFIFieldInfo) -> Result<()> {
        let has = |bit| info.flags & bit != 0;
        // SAFETY: by the caller's promise.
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
        let mut superseded = WRITING.lock();
        if self.fields().iter().any(|field| field.name() == name) {
            return Err(Error::internal(format!("{} is already registered", label())));
        }
        std::mem::forget(setter.map(ToOwned::to_owned));
        let [name, doc, metadata] = [name, doc, metadata].map(keep_text);
        let default_value_or_factory = default.into_raw();
        let field = TVMFFIFieldInfo { name, doc, metadata, default_value_or_factory, ..*info };
        append(&mut superseded, (&self.fields, &self.field_count), Field(field))
    }

    /// Copies the texts and keeps the function. Names may repeat.
    ///
    /// # Safety
    /// Whatever `info` points at is valid.
    pub(crate) unsafe fn add_method(&self, info: &TVMFFIMethodInfo) -> Result<()> {
        // SAFETY: by the caller's promise.
        let (texts, method) = unsafe {
            (texts([&info.name, &info.doc, &info.metadata])?, Value::from_raw(&info.method))
        };
        let method = own(method, "a method")?.into_raw();
        let [name, doc, metadata] = texts.map(keep_text);
        let method = Method(TVMFFIMethodInfo { name, doc, metadata, flags: info.flags, method });
        append(&mut WRITING.lock(), (&self.methods, &self.method_count), method)
    }

    /// The name of this type's own method whose function is that very object.
    pub(crate) fn method_name(&self, function: &Value) -> Option<&'static [u8]> {
        // SAFETY: `add_method` alone adds to the list, with texts and values that are never freed.
        unsafe {
            let mut methods = published(&self.methods, &self.method_count).iter();
            let found = methods.find(|it| Value::from_raw(&it.0.method).is_identical(function))?;
            bytes_of(&found.0.name)
        }
    }

    /// # Safety
    /// The doc is readable, and the creator makes objects of this type.
    pub(crate) unsafe fn set_metadata(&self, metadata: &TVMFFITypeMetadata) -> Result<()> {
        // SAFETY: by the caller's promise.
        let [doc] = unsafe { texts([&metadata.doc]) }?;
        let _writing = WRITING.lock();
        if !self.metadata.load(Ordering::Relaxed).is_null() {
            let key = Lossy(self.key());
            return Err(Error::runtime(format!("`{key}` already has its metadata registered")));
        }
        let copy = Box::new(TVMFFITypeMetadata { doc: keep_text(doc), ..*metadata });
        self.metadata.store(Box::into_raw(copy), Ordering::Release);
        Ok(())
    }

    /// Gives its first fields these names. A reader that has the old array keeps the old names.
    pub(crate) fn rename_fields(&self, names: &[&'static CStr]) {
        let mut superseded = WRITING.lock();
        let mut fields = self.fields().to_vec();
        let Some(&filler) = fields.last() else { return };
        for (field, name) in fields.iter_mut().zip(names) {
            field.0.name = byte_array(name.to_bytes());
        }
        // `append` expects this much room.
        fields.resize(fields.len().next_power_of_two().max(4), filler);
        let old = self.fields.swap(fields.leak().as_mut_ptr(), Ordering::AcqRel);
        superseded.push(AtomicPtr::new(old.cast()));
    }
}
