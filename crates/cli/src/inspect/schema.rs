//! Spells TVM FFI's type schemas as Python's annotations.

use serde_json::Value as Json;

/// The schema in a function's or a field's metadata, or null if it has none that can be read.
pub(super) fn of(metadata: &str) -> Json {
    let parse = |text: &str| serde_json::from_str::<Json>(text).ok();
    parse(metadata).and_then(|outer| parse(outer["type_schema"].as_str()?)).unwrap_or_default()
}

pub(super) fn signature(name: &str, schema: &Json) -> String {
    let (parameters, _) = function_parts(schema);
    with_parameters(name, parameters.as_deref().unwrap_or("..."), schema)
}

/// The same, with only the result from the schema.
pub(super) fn with_parameters(name: &str, parameters: &str, schema: &Json) -> String {
    let (_, result) = function_parts(schema);
    let result = result.map_or_else(String::new, |result| format!(" -> {result}"));
    format!("{name}({parameters}){result}")
}

/// The parameters and the result, where they are known. Up to 0.1.13 the result led one list.
fn function_parts(schema: &Json) -> (Option<String>, Option<String>) {
    if let Some((result, parameters)) = schema["args"].as_array().and_then(|all| all.split_first())
    {
        return (Some(join(parameters, ", ")), Some(spell(result)));
    }
    let list = |key| schema["named_args"][key].as_array().map(|types| join(types, ", "));
    (list("params"), list("return"))
}

fn join(schemas: &[Json], separator: &str) -> String {
    schemas.iter().map(spell).collect::<Vec<_>>().join(separator)
}

pub(super) fn spell(schema: &Json) -> String {
    let arguments = schema["args"].as_array().map_or(&[][..], Vec::as_slice);
    let name = match schema["type"].as_str().unwrap_or("Any") {
        "ffi.Function" => {
            let (parameters, result) = function_parts(schema);
            let parameters = parameters.map_or_else(|| "...".into(), |list| format!("[{list}]"));
            return format!("Callable[{parameters}, {}]", result.as_deref().unwrap_or("Any"));
        }
        "Variant" => return join(arguments, " | "),
        "Optional" => return format!("{} | None", join(arguments, " | ")),
        "Tuple" => "tuple",
        "DLTensor*" => "Tensor",
        "DataType" => "dtype",
        "void*" => "ctypes.c_void_p",
        "ffi.BigInt" => "int",
        "ffi.OpaquePyObject" => "Any",
        "ffi.String" | "ffi.SmallStr" | "const char*" | "std::string" => "str",
        "ffi.Bytes" | "ffi.SmallBytes" | "TVMFFIByteArray*" => "bytes",
        key @ ("ffi.Array" | "ffi.List" | "ffi.Map" | "ffi.Dict" | "ffi.Object" | "ffi.Tensor") => {
            &key["ffi.".len()..]
        }
        key => key,
    };
    match (name, arguments) {
        ("Array" | "List", []) => format!("{name}[Any]"),
        ("Map" | "Dict", []) => format!("{name}[Any, Any]"),
        (_, []) => name.to_owned(),
        _ => format!("{name}[{}]", join(arguments, ", ")),
    }
}
