//! The globals and types of structural equality, hashing, visiting and mutation.
#![forbid(unsafe_code)]

use super::def;
use crate::abi::TVMFFISEqHashKind::kTVMFFISEqHashKindUnsupported as NO_KIND;
use crate::abi::flag;
use crate::container::Array;
use crate::container::key::{ANY_EQUAL, ANY_HASH};
use crate::convert::{FromAny, HasSchema, IntoAny, Of, Schema};
use crate::error::{Error, Result};
use crate::function::{Function, FunctionObj};
use crate::object::{Body, Obj, Object, ObjectRef, Ref};
use crate::reflect::{AccessPath, SHALLOW_COPY, Traits, TypeDef};
use crate::structural::*;
use crate::value::{Any, Value};

pub(super) fn register() -> Result<()> {
    equality()?;
    visiting()?;
    mutation()?;
    error_contexts()?;
    register_hooks()
}

fn equality() -> Result<()> {
    fn options(map_free_vars: bool, skip_tensor_content: bool) -> Options {
        Options { map_free_vars, skip_tensor_content }
    }
    def("ffi.StructuralEqual", |a: &Value, b: &Value, map: bool, skip: bool| {
        equal([a, b], options(map, skip))
    });
    def("ffi.GetFirstStructuralMismatch", |a: &Value, b: &Value, map: bool, skip: bool| {
        Ok(first_mismatch([a, b], options(map, skip))?.map(PathPair))
    });
    def("ffi.StructuralHash", |value: &Value, map: bool, skip: bool| {
        Ok(hash(value, options(map, skip))? as i64)
    });

    let keys_equal = |a: &Value, b: &Value| a.cast::<&KeyObj>()?.equals(b.cast::<&KeyObj>()?);
    def("ffi.StructuralKey", KeyObj::wrap);
    def("ffi.StructuralKeyEqual", keys_equal);
    TypeDef::<KeyBody>::creatable(NO_KIND)?
        .traits(Traits::FINAL)?
        .field::<Any>("key", |key| &key.key, 0)?
        .field::<i64>("hash_i64", |key| &key.hash, 0)?
        .init(|key: Any| KeyObj::wrap(key).map(Ref::into_object))?
        .attribute(&ANY_HASH, Function::typed("__any_hash__", |key: &KeyObj| key.hash.get()))?
        .attribute(&ANY_EQUAL, Function::typed("__any_equal__", keys_equal))?;
    Ok(())
}

fn visiting() -> Result<()> {
    TypeDef::<InterruptBody>::creatable(NO_KIND)?.traits(Traits::FINAL)?.field::<Any>(
        "value",
        |interrupt| &interrupt.value,
        flag::HAS_DEFAULT,
    )?;
    def("ffi.VisitInterrupt", |value: Any| Interrupt::new(InterruptBody { value: value.into() }));

    def("ffi.StructuralWalk", |root: Any, plain: Pairs, with_region: Pairs, order: i64| {
        visit(&root, plain.0.or_with_region(with_region.0), Timing::from_order(order)?)
    });
    def("ffi.StructuralVisit", |root: Any, list: Pairs| visit(&root, list.0, Timing::Instead));
    def("ffi.StructuralVisitorVisit", |visitor: &VisitorObj, value: Any| visitor.visit(&value));
    def("ffi.StructuralVisitorDefaultVisit", |visitor: &VisitorObj, value: Any| {
        visitor.visit_children(&value)
    });
    let regions = ["ffi.StructuralVisitorDefRegionKind", "ffi.StructuralVisitorWithDefRegionKind"];
    walker_type::<VisitorTable>(regions)
}

fn mutation() -> Result<()> {
    def("ffi.StructuralMap", |root: Any, plain: Pairs, with_region: Pairs, order: i64| {
        mutate(root, plain.0.or_with_region(with_region.0), Timing::from_order(order)?)
    });
    def("ffi.StructuralMutate", |root: Any, list: Triples| mutate(root, list.0, Timing::Instead));
    def("ffi.StructuralMutatorMutate", |mutator: &MutatorObj, value: Any| {
        mutator.mutate_copy(value)
    });
    def("ffi.StructuralMutatorDefaultMutate", |mutator: &MutatorObj, value: Any| {
        mutator.mutate_children_of_copy(value)
    });
    def("ffi.StructuralMutatorVarRemapGet", |mutator: &MutatorObj, node: Any| {
        let Some(replacement) = mutator.remapped(&node)? else { return Ok(Any::NONE) };
        Ok(replacement.unwrap_or(node))
    });
    def("ffi.StructuralMutatorVarRemapSet", |mutator: &MutatorObj, node: Any, to: Any| {
        mutator.remap(&node, &to)
    });
    let regions = ["ffi.StructuralMutatorDefRegionKind", "ffi.StructuralMutatorWithDefRegionKind"];
    walker_type::<MutatorTable>(regions)
}

/// What visitors and mutators have in common.
fn walker_type<Table>([get_region, with_region]: [&'static str; 2]) -> Result<()>
where
    Walker<Table>: Body,
{
    def(get_region, |walker: &Obj<Walker<Table>>| walker.region_number());
    def(with_region, |walker: &Obj<Walker<Table>>, region: i64, function: &FunctionObj| {
        walker.call_in_region(region, function)
    });
    // A copy of the public part alone would have a table whose entries expect the rest.
    let refuse_copy = |_: &Value| -> Result<Any> {
        Err(Error::wrong_type(format!("a `{}` cannot be copied", Walker::<Table>::KEY)))
    };
    TypeDef::<Walker<Table>>::opaque()?
        .traits(Traits { is_final: false, is_mutable: true })?
        .attribute(&SHALLOW_COPY, Function::typed("__ffi_shallow_copy__", refuse_copy))?;
    Ok(())
}

fn error_contexts() -> Result<()> {
    let find = |root: &Object, context: &Obj<ContextBody>, allow_prefix: bool| {
        let paths = find_paths(root, context, allow_prefix)?;
        Array::of(paths.into_iter().map(Any::from)).map(Of::<_, (AccessPath,)>::from)
    };
    def("ffi.VisitErrorContext.FindAccessPaths", find);
    TypeDef::<ContextBody>::creatable(NO_KIND)?
        .traits(Traits::FINAL)?
        .field::<Of<Array, (ObjectRef,)>>("reverse_visit_pattern", |context| &context.nodes, 0)?
        .field::<Option<ObjectRef>>("prev_error_context", |context| &context.previous, 0)?;
    Ok(())
}

/// The paths to a mismatch in the left and the right value, as a result.
struct PathPair([AccessPath; 2]);

impl HasSchema for PathPair {
    fn schema() -> Schema {
        Schema::Type("Tuple", vec![AccessPath::schema(), AccessPath::schema()])
    }
}

impl IntoAny for PathPair {
    fn into_any(self) -> Result<Any> {
        Array::of(self.0.map(Any::from)).map(Any::from)
    }
}

/// A list of callbacks as a parameter.
struct CallbackList<const HAS_FLAGS: bool>(Callbacks);
type Pairs = CallbackList<false>;
type Triples = CallbackList<true>;

impl<const HAS_FLAGS: bool> HasSchema for CallbackList<HAS_FLAGS> {
    fn schema() -> Schema {
        let mut entry = vec![i32::schema(), Function::schema()];
        if HAS_FLAGS {
            entry.push(bool::schema());
        }
        Schema::Type("ffi.Array", vec![Schema::Type("Tuple", entry)])
    }
}

impl<const HAS_FLAGS: bool> FromAny for CallbackList<HAS_FLAGS> {
    type Arg<'a> = Self;

    fn from_any(value: &Value) -> Result<Option<Self>> {
        Ok(Callbacks::read(value, HAS_FLAGS)?.map(Self))
    }
}
