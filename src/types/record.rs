//! One type's record, which callers read in place while registration adds to it.

use super::members::{Field, Method};
use crate::abi::{TVMFFIByteArray, TVMFFITypeInfo, TVMFFITypeMetadata};
use crate::value::{byte_array, bytes_of, hash};
use std::mem::offset_of;
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering};

/// `TVMFFITypeInfo`, with atomics for what changes after the type is registered.
#[repr(C)]
pub(crate) struct TypeRecord {
    index: i32,
    depth: i32,
    key: TVMFFIByteArray,
    ancestors: *const &'static TypeRecord,
    key_hash: u64,
    pub(super) field_count: AtomicI32,
    pub(super) method_count: AtomicI32,
    pub(super) fields: AtomicPtr<Field>,
    pub(super) methods: AtomicPtr<Method>,
    pub(super) metadata: AtomicPtr<TVMFFITypeMetadata>,
}

const _: () = {
    assert!(size_of::<TypeRecord>() == size_of::<TVMFFITypeInfo>());
    assert!(offset_of!(TypeRecord, key_hash) == offset_of!(TVMFFITypeInfo, type_key_hash));
    assert!(offset_of!(TypeRecord, fields) == offset_of!(TVMFFITypeInfo, fields));
};

// SAFETY: its plain pointers are to data that is never changed or freed.
unsafe impl Sync for TypeRecord {}

/// A copy, with a NUL after it, that lasts until the process ends.
pub(super) fn keep_text(text: &[u8]) -> TVMFFIByteArray {
    if text.is_empty() {
        return byte_array(c"".to_bytes());
    }
    byte_array(&[text, &[0]].concat().leak()[..text.len()])
}

/// The first `count` items of an array that `members::append` keeps.
///
/// # Safety
/// `items` is never freed, and was published with that many items before `count` was.
pub(super) unsafe fn published<T>(items: &AtomicPtr<T>, count: &AtomicI32) -> &'static [T] {
    match count.load(Ordering::Acquire) {
        0 => &[],
        // SAFETY: by the caller's promise; a later array holds the same items and more.
        count => unsafe {
            std::slice::from_raw_parts(items.load(Ordering::Acquire), count as usize)
        },
    }
}

impl TypeRecord {
    pub(super) fn new(index: i32, key: &[u8], parent: Option<&'static Self>) -> &'static Self {
        let ancestors = parent.map(|parent| [parent.ancestors(), &[parent]].concat().leak());
        Box::leak(Box::new(Self {
            index,
            depth: ancestors.as_ref().map_or(0, |ancestors| ancestors.len() as i32),
            key: keep_text(key),
            ancestors: ancestors.map_or(std::ptr::null(), |ancestors| ancestors.as_ptr()),
            key_hash: hash::type_key(key),
            field_count: AtomicI32::new(0),
            method_count: AtomicI32::new(0),
            fields: AtomicPtr::default(),
            methods: AtomicPtr::default(),
            metadata: AtomicPtr::default(),
        }))
    }

    #[inline]
    pub(crate) fn index(&self) -> i32 {
        self.index
    }

    pub(crate) fn key(&self) -> &'static [u8] {
        // SAFETY: `keep_text` made it.
        unsafe { bytes_of(&self.key) }.unwrap_or_default()
    }

    /// The root first, the parent last.
    #[inline]
    pub(crate) fn ancestors(&self) -> &'static [&'static Self] {
        if self.depth == 0 {
            return &[];
        }
        // SAFETY: `new` leaked an array of this length.
        unsafe { std::slice::from_raw_parts(self.ancestors, self.depth as usize) }
    }

    /// Its own fields, without its ancestors'.
    #[inline]
    pub(crate) fn fields(&self) -> &'static [Field] {
        // SAFETY: only `members::append` writes the two.
        unsafe { published(&self.fields, &self.field_count) }
    }

    /// Its own methods, oldest first.
    pub(crate) fn methods(&self) -> &'static [Method] {
        // SAFETY: only `members::append` writes the two.
        unsafe { published(&self.methods, &self.method_count) }
    }

    pub(crate) fn doc(&self) -> &'static [u8] {
        // SAFETY: `keep_text` made it.
        self.metadata().and_then(|metadata| unsafe { bytes_of(&metadata.doc) }).unwrap_or_default()
    }

    /// Its ancestors' fields, the eldest's first, and then its own.
    #[inline]
    pub(crate) fn all_fields(&self) -> AllFields<'_> {
        // As in callers' inlined code, fields that someone gave to the root are not inherited.
        let ancestors = self.ancestors().get(1..).unwrap_or_default();
        match ancestors {
            [] => AllFields { fields: self.fields().iter(), ancestors, own: None },
            _ => AllFields { fields: [].iter(), ancestors, own: Some(self) },
        }
    }

    /// The seed of its objects' structural hashes.
    #[inline]
    pub(crate) fn key_hash(&self) -> u64 {
        self.key_hash
    }

    #[inline]
    pub(crate) fn metadata(&self) -> Option<&'static TVMFFITypeMetadata> {
        // SAFETY: only `set_metadata` writes it, with a copy that is never changed or freed.
        unsafe { self.metadata.load(Ordering::Acquire).as_ref() }
    }

    #[inline]
    pub(crate) fn as_info(&self) -> *const TVMFFITypeInfo {
        std::ptr::from_ref(self).cast()
    }
}

/// Written out because walks spend much of their time here, and `flat_map` is slower.
#[derive(Clone)]
pub(crate) struct AllFields<'a> {
    fields: std::slice::Iter<'static, Field>,
    ancestors: &'static [&'static TypeRecord],
    own: Option<&'a TypeRecord>,
}

impl Iterator for AllFields<'_> {
    type Item = &'static Field;

    #[inline]
    fn next(&mut self) -> Option<&'static Field> {
        loop {
            if let Some(field) = self.fields.next() {
                return Some(field);
            }
            let next = self.ancestors.split_off_first().copied().or_else(|| self.own.take())?;
            self.fields = next.fields().iter();
        }
    }
}
