//! The `__ffi_init__` that a type gets from its fields.
#![forbid(unsafe_code)]

use crate::abi::flag;
use crate::convert::Str;
use crate::error::{Error, Lossy, Result, TryPush};
use crate::function::Function;
use crate::object::{ObjectRef, kwargs_object};
use crate::reflect::{INIT, ObjectField};
use crate::types::{Field, TypeRecord};
use crate::value::{Any, AnyView, Value};
use smallvec::SmallVec;

/// The fields are looked up at each call, since a parent's may be registered after its child's.
pub(crate) fn register_init(record: &'static TypeRecord) -> Result<()> {
    INIT.set(record.index(), Function::packed(move |args| construct(record, args).map(Any::from)))
}

fn is_parameter(field: &Field) -> bool {
    !field.has(flag::INIT_OFF)
}

/// Takes positional arguments, then optionally the KWARGS object and names and values in pairs.
fn construct(record: &'static TypeRecord, args: &[AnyView<'_>]) -> Result<ObjectRef> {
    let call = InitCall(record);
    let marker = AnyView::from(kwargs_object());
    let positional_count = args.iter().position(|arg| arg.is_identical(&marker));
    let (positional, rest) = args.split_at(positional_count.unwrap_or(args.len()));
    let named = rest.get(1..).unwrap_or_default();
    let (named, []) = named.as_chunks() else {
        return Err(call.refuse("KWARGS requires an even number of key-value arguments"));
    };
    let object = record.create_blank()?;
    let fields: SmallVec<[_; 16]> = object.fields()?.collect();
    let mut is_set: SmallVec<[_; 16]> = SmallVec::from_elem(false, fields.len());

    // The required ones come first, as in a Python signature.
    let by_position = |has_default| {
        fields.iter().enumerate().filter(move |(_, field)| {
            !field.has(flag::INIT_OFF | flag::KEYWORD_ONLY)
                && field.has(flag::HAS_DEFAULT) == has_default
        })
    };
    let parameters = by_position(false).chain(by_position(true));
    let most = parameters.clone().count();
    let given = positional.len();
    if given > most {
        return Err(call.refuse(&format!(
            "takes at most {most} positional argument(s), but {given} were given"
        )));
    }
    for ((at, field), value) in parameters.zip(positional) {
        call.set(field, value, "field")?;
        is_set[at] = true;
    }
    for [name, value] in named {
        let name = name.cast::<Str>()?;
        let is_named = |field: &ObjectField<'_>| field.name() == name.0 && is_parameter(field);
        let Some(at) = fields.iter().rposition(is_named) else {
            return Err(call.refuse(&format!("got an unexpected keyword argument '{name}'")));
        };
        if is_set[at] {
            return Err(call.refuse(&format!("got multiple values for argument '{name}'")));
        }
        is_set[at] = true;
        call.set(&fields[at], value, "field")?;
    }
    for (field, _) in fields.iter().zip(is_set).filter(|(_, is_set)| !is_set) {
        call.set_default(field)?;
    }
    drop(fields);
    Ok(object)
}

/// Builds the error messages of one type's initialiser.
struct InitCall(&'static TypeRecord);

impl InitCall {
    fn describe(&self, what: &str) -> String {
        format!("{}.__ffi_init__() {what}", Lossy(self.0.key()))
    }

    #[cold]
    fn refuse(&self, what: &str) -> Error {
        Error::wrong_type(self.describe(what))
    }

    /// A failure keeps its kind and backtrace, and gains a first line that names the field.
    fn set(&self, field: &ObjectField<'_>, value: &Value, role: &str) -> Result<()> {
        field.set(value).map_err(|error| {
            let cause = error.into_object();
            let mut message =
                self.describe(&format!("{role} '{}':", Lossy(field.name()))).into_bytes();
            for line in cause.message().split(|&byte| byte == b'\n') {
                if message.try_extend(b"\n  ".iter().chain(line).copied()).is_err() {
                    return cause.clone().into();
                }
            }
            cause.with_message(&message).into()
        })
    }

    /// Gives a field that had no argument its default, or refuses the call if it needs one.
    fn set_default(&self, field: &ObjectField<'_>) -> Result<()> {
        if let Some(default) = field.make_default()? {
            return self.set(field, &default, "default for field");
        }
        if !is_parameter(field) {
            return Ok(());
        }
        let how = if field.has(flag::KEYWORD_ONLY) { "keyword-only " } else { "" };
        Err(self.refuse(&format!("missing required {how}argument: '{}'", Lossy(field.name()))))
    }
}
