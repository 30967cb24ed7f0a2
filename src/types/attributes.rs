//! Type attributes: for each name, a column of values by type index.

use super::TypeRecord;
use super::members::own;
use super::published::{ValueArray, WRITING};
use crate::abi::TVMFFITypeAttrColumn;
use crate::error::{Error, Lossy, Result};
use crate::sync::{NameTable, OnceCell};
use crate::value::{Any, Value};

static COLUMNS: NameTable<Column> = NameTable::new();

/// One attribute's values, by type index. Callers read it in place, as a `TVMFFITypeAttrColumn`.
#[repr(transparent)]
#[derive(Default)]
pub(crate) struct Column(ValueArray);

const _: () = assert!(size_of::<Column>() == size_of::<TVMFFITypeAttrColumn>());

impl Column {
    pub(crate) fn find(name: &[u8]) -> Option<&'static Self> {
        COLUMNS.get(name)
    }

    pub(crate) fn find_or_create(name: &[u8]) -> Result<&'static Self> {
        Ok(COLUMNS.try_get_or_insert(name, Self::default)?)
    }

    /// Gives `owner` its one value for the attribute `name`.
    ///
    /// # Safety
    /// Every thread may read the value from now on, as if it were `Shared`. A pointer is a hook of
    /// the kind that this attribute's readers call.
    pub(crate) unsafe fn set(name: &[u8], owner: &TypeRecord, value: &Value) -> Result<()> {
        let value = own(value, "a type attribute")?;
        let column = Self::find_or_create(name)?;
        let at = owner.index();
        let mut writer = WRITING.lock();
        if column.get(at).is_some() {
            let name = Lossy(name);
            let key = Lossy(owner.key());
            return Err(Error::runtime(format!(
                "Type attr `{name}` is already set for type `{key}`"
            )));
        }
        column.0.set(&mut writer, at as u32, &value)
    }

    /// The type's own value; an ancestor's does not count.
    #[inline]
    pub(crate) fn get(&self, type_index: i32) -> Option<&'static Any> {
        self.0.get(type_index as u32)
    }

    /// Whether no type has this attribute.
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn as_raw(&self) -> *const TVMFFITypeAttrColumn {
        std::ptr::from_ref(self).cast()
    }
}

/// An attribute that Tenon itself consults, declared as a static so that its name is sought once.
pub(crate) struct Attribute {
    name: &'static str,
    column: OnceCell<&'static Column>,
}

impl Attribute {
    pub(crate) const fn new(name: &'static str) -> Self {
        Self { name, column: OnceCell::new() }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    /// Its column, which this creates if need be.
    #[inline]
    pub(crate) fn column(&self) -> &'static Column {
        self.column.get_or_init(|| COLUMNS.get_or_insert(self.name.as_bytes(), Column::default))
    }

    #[inline]
    pub(crate) fn get(&self, type_index: i32) -> Option<&'static Any> {
        self.column().get(type_index)
    }

    /// Gives a type its one value for this attribute. The bounds rule out objects that change
    /// without a lock.
    pub(crate) fn set(&self, type_index: i32, value: impl Into<Any> + Send + Sync) -> Result<()> {
        let value = value.into();
        assert!(value.as_pointer().is_none(), "a raw hook is set with `Column::set`");
        // SAFETY: the value came from a type that is `Send` and `Sync`, and it is no pointer.
        unsafe { Column::set(self.name.as_bytes(), super::require(type_index)?, &value) }
    }
}
