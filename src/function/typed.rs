//! Makes packed functions of closures with typed parameters.
#![forbid(unsafe_code)]

use super::Function;
use crate::convert::{FromAny, IntoAny, Schema, SchemaList};
use crate::error::{Error, Result};
use crate::value::{Any, AnyView, Value};

/// A closure whose parameters are `FromAny` and whose result is `IntoAny`. `Signature` only lets
/// one trait have an implementation for each arity.
pub(crate) trait Typed<Signature>: Send + Sync + 'static {
    fn schema() -> Schema;

    /// `name` is for the errors that wrong arguments get.
    fn call(&self, name: &str, args: &[AnyView<'_>]) -> Result<Any>;
}

impl Function {
    pub(crate) fn typed<S>(name: &'static str, body: impl Typed<S>) -> Self {
        Self::packed(move |args| body.call(name, args))
    }
}

#[cold]
fn wrong_count(name: &str, schema: fn() -> Schema, expected: usize, given: usize) -> Error {
    Error::wrong_type(format!(
        "Mismatched number of arguments when calling: `{name}{}`. \
         Expected {expected} but got {given} arguments",
        schema()
    ))
}

#[cold]
fn wrong_argument(
    name: &str,
    signature: fn() -> Schema,
    at: usize,
    expected: fn() -> Schema,
    given: &Value,
) -> Error {
    let signature = signature();
    let expected = expected();
    let given = given.type_key();
    Error::wrong_type(format!(
        "Mismatched type on argument #{at} when calling: `{name}{signature}`. \
         Expected `{expected}` but got `{given}`"
    ))
}

macro_rules! typed {
    ($($count:literal: $($at:literal $arg:ident $type:ident),*;)*) => {$(
        // The first `Fn` bound lets the compiler infer the types. The second keeps a borrowed
        // argument from outliving the call.
        impl<F, R: IntoAny, $($type: FromAny),*> Typed<($($type,)* R,)> for F
        where
            F: Fn($($type),*) -> R + Send + Sync + 'static,
            F: for<'a> Fn($($type::Arg<'a>),*) -> R,
        {
            fn schema() -> Schema {
                Schema::Function { params: <($($type,)*)>::schemas(), result: R::schema().into() }
            }

            #[inline]
            fn call(&self, name: &str, args: &[AnyView<'_>]) -> Result<Any> {
                // Calling through a function makes the compiler choose the second bound.
                #[allow(clippy::too_many_arguments, reason = "one for each of the closure's")]
                fn apply<R, $($type),*>(body: impl Fn($($type),*) -> R, $($arg: $type),*) -> R {
                    body($($arg),*)
                }
                let schema = <Self as Typed<($($type,)* R,)>>::schema;
                let [$($arg),*] = args else {
                    return Err(wrong_count(name, schema, $count, args.len()));
                };
                $(let Some($arg) = $type::from_any($arg)? else {
                    return Err(wrong_argument(name, schema, $at, $type::schema, $arg));
                };)*
                apply(self, $($arg),*).into_any()
            }
        }
    )*};
}

typed! {
    0: ;
    1: 0 a A;
    2: 0 a A, 1 b B;
    3: 0 a A, 1 b B, 2 c C;
    4: 0 a A, 1 b B, 2 c C, 3 d D;
    5: 0 a A, 1 b B, 2 c C, 3 d D, 4 e E;
    6: 0 a A, 1 b B, 2 c C, 3 d D, 4 e E, 5 g G;
    7: 0 a A, 1 b B, 2 c C, 3 d D, 4 e E, 5 g G, 6 h H;
}
