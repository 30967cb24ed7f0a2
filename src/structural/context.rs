//! VisitErrorContext: the nodes that a failure passed on its way out of a visit or a mutation.

use crate::container::Array;
use crate::error::{Error, ErrorBody, ErrorParts, ErrorRef, Result};
use crate::function::FunctionObj;
use crate::object::{Obj, Object, ObjectRef, Ref};
use crate::reflect::{Blank, Slot};
use crate::types::{Attribute, dynamic_type};
use crate::value::{Any, AnyView, Value};

static ENRICH: Attribute = Attribute::new("__ffi_enrich_visit_error__");

#[repr(C)]
#[derive(Clone)]
pub(crate) struct ContextBody {
    /// The innermost first.
    pub(crate) nodes: Slot<Option<Array>>,
    /// The error's extra context before this one took its place.
    pub(crate) previous: Slot<Option<ObjectRef>>,
}

dynamic_type!(unsafe ContextBody = "ffi.VisitErrorContext");

impl Blank for ContextBody {
    fn blank() -> Result<Self> {
        Ok(Self { nodes: Some(Array::of([])?).into(), previous: Slot::default() })
    }
}

impl ContextBody {
    fn ends_with(&self, node: &Object) -> bool {
        let is_node = |last: &Any| last.as_object().is_some_and(|it| it.handle() == node.handle());
        self.nodes.get().is_some_and(|nodes| nodes.items().last().is_some_and(is_node))
    }

    fn push(&self, node: &Object) -> Result<()> {
        let mut nodes = self.nodes.get().map_or_else(|| Array::of([]), Ok)?;
        // Giving up the field's reference lets the Array grow in place.
        self.nodes.set(None);
        let pushed = nodes.push(node.to_owned().into());
        self.nodes.set(Some(nodes));
        pushed
    }
}

fn extra_context(error: &ErrorBody) -> Option<&Object> {
    // SAFETY: this module changes a context only if it holds the sole reference to it and its
    // error.
    unsafe { error.extra_context() }
}

fn context_of(error: &ErrorBody) -> Option<&Obj<ContextBody>> {
    extra_context(error)?.downcast()
}

/// Adds the value to a failure's context, if it is an object and is not the last one there.
#[inline]
pub(super) fn at_node<T>(value: &Value, result: Result<T>) -> Result<T> {
    #[cold]
    fn add_node(value: &Value, error: Error) -> Error {
        let Some(node) = value.as_object() else { return error };
        let error = error.into_object();
        // With no memory for the context, the failure itself is still worth having.
        match with_node(&error, node) {
            Ok(Some(copy)) => copy.into(),
            Ok(None) | Err(_) => error.into(),
        }
    }
    result.map_err(|error| add_node(value, error))
}

/// Adds a node to an error's context. If either is shared, this gives a changed copy of the error.
fn with_node(error: &ErrorRef, node: &Object) -> Result<Option<ErrorRef>> {
    let extra = extra_context(error);
    let context = match context_of(error) {
        Some(context) if context.ends_with(node) => return Ok(None),
        Some(context) if error.is_unique() && context.is_unique() => {
            context.push(node)?;
            return Ok(None);
        }
        Some(context) => ContextBody::clone(context),
        None => ContextBody { nodes: Slot::default(), previous: extra.map(Obj::to_owned).into() },
    };
    context.push(node)?;
    let context = Some(Ref::new(context).into());
    Ok(ErrorRef::from_parts(ErrorParts { context, ..error.parts() }))
}

/// Lets the root's type reword a failure that has a context. If that fails, the first one stands.
#[cold]
pub(super) fn enrich(root: &Value, error: Error) -> Error {
    let hook: Option<&FunctionObj> = ENRICH.get(root.type_index()).and_then(|it| it.downcast());
    let Some(hook) = hook.filter(|_| root.as_object().is_some()) else { return error };
    let error = error.into_object();
    if context_of(&error).is_some()
        && let Ok(answer) = hook.call_with([&AnyView::from(&*error), root])
        && let Ok(reworded) = answer.into_ref::<ErrorBody>()
    {
        return reworded.into();
    }
    error.into()
}
