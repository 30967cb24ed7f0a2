//! Visitors: driving anyone's, and Tenon's own, which runs a caller's callbacks.

use super::context::{at_node, enrich};
use super::descent::enter;
use super::node::{Kind, fields};
use super::walker::{Entry, Walker, call_hook, call_raw, own, serve};
use super::{Callbacks, Timing};
use crate::abi::{TVMFFIAny, TVMFFIObjectHandle, index};
use crate::container::Items;
use crate::error::{Error, Result};
use crate::object::{Body, Obj, Object, Ref, SelfContained};
use crate::reflect::Slot;
use crate::types::{Attribute, dynamic_type};
use crate::value::{Any, AnyView, Value};

pub(super) static VISIT: Attribute = Attribute::new("__s_visit__");

#[repr(C)]
#[derive(Clone, Default)]
pub(crate) struct InterruptBody {
    pub(crate) value: Slot<Any>,
}

/// Ends a whole visit early, with a value for whoever started it.
pub(crate) type Interrupt = Ref<InterruptBody>;

// SAFETY: its one field owns its value.
unsafe impl SelfContained for InterruptBody {}

// SAFETY: every VisitInterrupt holds one value.
unsafe impl Body for InterruptBody {
    const KEY: &'static str = "ffi.VisitInterrupt";

    fn type_index() -> i32 {
        index::VISIT_INTERRUPT
    }
}

#[repr(C)]
pub(crate) struct VisitorTable {
    visit: Option<Entry>,
}

pub(crate) type VisitorBody = Walker<VisitorTable>;
pub(crate) type VisitorObj = Obj<VisitorBody>;

dynamic_type!(unsafe VisitorBody = "ffi.StructuralVisitor");

/// Reads what a visit returned.
#[inline]
fn interrupt(answer: Any) -> Result<Option<Interrupt>> {
    if answer.is_none() {
        return Ok(None);
    }
    answer.into_ref().map(Some).map_err(|answer| {
        let given = answer.type_key();
        Error::wrong_type(format!("a visit gives None or an ffi.VisitInterrupt, not a `{given}`"))
    })
}

impl VisitorObj {
    /// Visits a value in this visitor's own way.
    #[inline]
    pub(crate) fn visit(&self, value: &Value) -> Result<Option<Interrupt>> {
        interrupt(self.call_entry(|table| table.visit, value)?)
    }

    /// `visit` for each item, with one guard against exceptions for them all.
    #[inline]
    pub(super) fn visit_items(&self, items: &Items<'_>) -> Result<Option<Interrupt>> {
        let entry = self.entry(|table| table.visit)?;
        // SAFETY: the entry is from this visitor's table, and an answer of None owns nothing.
        let answer = unsafe {
            call_raw(|| {
                let mut answers = items.iter().map(|(_, item)| entry(self.handle(), item.raw()));
                answers.find(|answer| answer.type_index != index::NONE).unwrap_or(Any::NONE.raw())
            })
        };
        interrupt(answer?)
    }

    /// Visits a value's children: those that its hook chooses, or else its fields.
    pub(crate) fn visit_children(&self, value: &Value) -> Result<Option<Interrupt>> {
        // SAFETY: that column's pointers are hooks for visitors.
        match (unsafe { call_hook(&VISIT, self.as_object(), value) }, value.as_object()) {
            (Some(answer), _) => interrupt(answer?),
            (None, Some(object)) => {
                enter([value.payload(), self.handle() as u64], || self.visit_fields(object))
            }
            (None, None) => Ok(None),
        }
    }

    fn visit_fields(&self, object: &Object) -> Result<Option<Interrupt>> {
        for (field, region) in fields(object, self.region().inside(Kind::of(object.record()?)))? {
            let value = field.get()?;
            if let Some(interrupt) = self.in_region(region, || self.visit(&value))? {
                return Ok(Some(interrupt));
            }
        }
        Ok(None)
    }
}

#[repr(C)]
struct Engine {
    public: VisitorBody,
    callbacks: Callbacks,
    timing: Timing,
}

/// Visits everything in `root` but None, at each place where it occurs.
pub(crate) fn visit(
    root: &Value,
    callbacks: Callbacks,
    timing: Timing,
) -> Result<Option<Interrupt>> {
    static TABLE: VisitorTable = VisitorTable { visit: Some(visit_entry) };
    let engine = Engine { public: Walker::new(&TABLE), callbacks, timing };
    // SAFETY: the body starts with a visitor's.
    let visitor: Ref<VisitorBody> =
        unsafe { Ref::with_index(VisitorBody::type_index(), engine).cast_into() };
    visitor.visit(root).map_err(|error| enrich(root, error))
}

unsafe extern "C-unwind" fn visit_entry(
    visitor: TVMFFIObjectHandle,
    value: TVMFFIAny,
) -> TVMFFIAny {
    // SAFETY: an entry's caller passes a visitor and a valid value.
    unsafe {
        serve(visitor, [value], |visitor, [value]| {
            at_node(value, own::<Engine, _>(visitor)?.run(visitor, value)).map(Any::from)
        })
    }
}

impl Engine {
    fn run(&self, visitor: &VisitorObj, value: &Value) -> Result<Option<Interrupt>> {
        /// What a callback returns to leave its value's children out; other ints mean "go on".
        const SKIP: i64 = 1;
        if value.is_none() {
            return Ok(None);
        }
        let Some(callback) = self.callbacks.find(value) else {
            return visitor.visit_children(value);
        };
        if self.timing == Timing::Instead {
            return interrupt(callback.call([value, &AnyView::from(visitor)], 0)?);
        }
        if self.timing == Timing::After
            && let Some(interrupt) = visitor.visit_children(value)?
        {
            return Ok(Some(interrupt));
        }
        let answer = callback.call([value], visitor.region_number())?;
        let skips = match answer.as_int() {
            Some(action) => action == SKIP,
            None if answer.is_none() => false,
            None => return interrupt(answer),
        };
        if skips || self.timing == Timing::After { Ok(None) } else { visitor.visit_children(value) }
    }
}
