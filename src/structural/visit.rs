//! Visitors: the operations on any visitor, and Tenon's own, which runs a caller's callbacks.

use super::context::{at_node, enrich};
use super::descent::enter;
use super::dispatch::{Handler, VISIT, WalkFn, downcast_walker, unless_error};
use super::node::{NodeKind, fields};
use super::{Callbacks, Timing, Walker};
use crate::abi::index;
use crate::container::Items;
use crate::error::{Error, Result, catch_foreign};
use crate::object::{Body, Extends, Obj, Object, Ref, SelfContained};
use crate::reflect::Slot;
use crate::types::dynamic_type;
use crate::value::{Any, AnyView, Value};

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
    visit: Option<WalkFn<Self>>,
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
        let visit = self.function(|table| &table.visit)?;
        interrupt(visit.call(self, value)?)
    }

    /// `visit` for each item, with one guard against exceptions for them all.
    #[inline]
    pub(super) fn visit_items(&self, items: &Items<'_>) -> Result<Option<Interrupt>> {
        let visit = self.function(|table| &table.visit)?;
        catch_foreign(|| {
            for (_, item) in items.iter() {
                let answer = visit.call_uncaught(self, item)?;
                if !answer.is_none() {
                    return interrupt(unless_error(answer)?);
                }
            }
            Ok(None)
        })?
    }

    /// Visits a value's children: those that its hook chooses, or else its fields.
    pub(crate) fn visit_children(&self, value: &Value) -> Result<Option<Interrupt>> {
        match (VISIT.call(self, value), value.as_object()) {
            (Some(answer), _) => interrupt(answer?),
            (None, Some(object)) => {
                enter([value.payload(), self.handle() as u64], || self.visit_fields(object))
            }
            (None, None) => Ok(None),
        }
    }

    fn visit_fields(&self, object: &Object) -> Result<Option<Interrupt>> {
        let inside = self.region().inside(NodeKind::of(object.record()?));
        for (field, region) in fields(object, inside)? {
            let value = field.get()?;
            if let Some(interrupt) = self.in_region(region, || self.visit(&value))? {
                return Ok(Some(interrupt));
            }
        }
        Ok(None)
    }
}

#[repr(C)]
struct CallbackVisitor {
    public: VisitorBody,
    callbacks: Callbacks,
    timing: Timing,
}

// SAFETY: it is `repr(C)`, and Tenon's only visitor.
unsafe impl Extends for CallbackVisitor {
    type Public = VisitorBody;
}

/// Visits everything in `root` but None, at each place where it occurs.
pub(crate) fn visit(
    root: &Value,
    callbacks: Callbacks,
    timing: Timing,
) -> Result<Option<Interrupt>> {
    static TABLE: VisitorTable = VisitorTable { visit: Some(WalkFn::of::<CallbackVisitor>()) };
    let visitor = CallbackVisitor { public: Walker::new(&TABLE), callbacks, timing }.into_ref();
    visitor.visit(root).map_err(|error| enrich(root, error))
}

impl Handler<VisitorTable> for CallbackVisitor {
    #[inline]
    fn handle(visitor: &VisitorObj, [value]: [&Value; 1]) -> Result<Any> {
        let result = downcast_walker::<Self>(visitor)?.run(visitor, value);
        at_node(value, result).map(Any::from)
    }
}

impl CallbackVisitor {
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
