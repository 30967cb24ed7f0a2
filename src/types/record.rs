//! One type's record, which callers read in place while registration adds to it.

use super::members::{Field, Metadata, Method};
use super::published::{Members, StaticRef, StaticText};
use crate::abi::TVMFFITypeInfo;
use crate::value::hash;
use std::mem::offset_of;

/// `TVMFFITypeInfo`, with atomics for what changes after the type is registered.
#[repr(C)]
pub(crate) struct TypeRecord {
    index: i32,
    depth: i32,
    key: StaticText,
    ancestors: *const &'static TypeRecord,
    key_hash: u64,
    pub(super) members: Members,
    pub(super) metadata: StaticRef<Metadata>,
}

const _: () = {
    assert!(size_of::<TypeRecord>() == size_of::<TVMFFITypeInfo>());
    assert!(offset_of!(TypeRecord, key_hash) == offset_of!(TVMFFITypeInfo, type_key_hash));
    assert!(offset_of!(TypeRecord, members) == offset_of!(TVMFFITypeInfo, num_fields));
};

// SAFETY: its plain pointers are to data that is never changed or freed.
unsafe impl Sync for TypeRecord {}

impl TypeRecord {
    pub(super) fn new(index: i32, key: &[u8], parent: Option<&'static Self>) -> &'static Self {
        let ancestors = parent.map(|parent| [parent.ancestors(), &[parent]].concat().leak());
        Box::leak(Box::new(Self {
            index,
            depth: ancestors.as_ref().map_or(0, |ancestors| ancestors.len() as i32),
            key: StaticText::copy_of(key),
            ancestors: ancestors.map_or(std::ptr::null(), |ancestors| ancestors.as_ptr()),
            key_hash: hash::type_key(key),
            members: Members::default(),
            metadata: StaticRef::none(),
        }))
    }

    #[inline]
    pub(crate) fn index(&self) -> i32 {
        self.index
    }

    pub(crate) fn key(&self) -> &'static [u8] {
        self.key.get()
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
        self.members.fields().get()
    }

    /// Its own methods, oldest first.
    pub(crate) fn methods(&self) -> &'static [Method] {
        self.members.methods().get()
    }

    pub(crate) fn doc(&self) -> &'static [u8] {
        self.metadata().map(Metadata::doc).unwrap_or_default()
    }

    /// Its ancestors' fields, from the root down, and then its own.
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
    pub(crate) fn metadata(&self) -> Option<&'static Metadata> {
        self.metadata.get()
    }

    #[inline]
    pub(crate) fn as_info(&self) -> *const TVMFFITypeInfo {
        std::ptr::from_ref(self).cast()
    }
}

/// The iterator of `all_fields`. Walks spend much of their time here, and `flat_map` is slower.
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
