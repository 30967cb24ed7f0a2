//! Writes TVM FFI's type schemas as Python's annotations.

use serde_json::Value as Json;

/// The schema in a function's or a field's metadata, or null if it has none that can be read.
pub(super) fn of(metadata: &str) -> Json {
    let parse = |text: &str| serde_json::from_str::<Json>(text).ok();
    parse(metadata).and_then(|outer| parse(outer["type_schema"].as_str()?)).unwrap_or_default()
}

/// `name(int, str) -> bool`
pub(super) fn signature(name: &str, schema: &Json) -> String {
    let parameters = FunctionType::of(schema).parameters;
    with_parameters(name, parameters.as_deref().unwrap_or("..."), schema)
}

/// As `signature`, with only the result from the schema.
pub(super) fn with_parameters(name: &str, parameters: &str, schema: &Json) -> String {
    match FunctionType::of(schema).result {
        Some(result) => format!("{name}({parameters}) -> {result}"),
        None => format!("{name}({parameters})"),
    }
}

/// The annotations of a function's parameters and result, where they are known.
struct FunctionType {
    parameters: Option<String>,
    result: Option<String>,
}

impl FunctionType {
    fn of(schema: &Json) -> Self {
        // Up to TVM FFI 0.1.13 there was one list, with the result first.
        if let Some([result, parameters @ ..]) = schema["args"].as_array().map(Vec::as_slice) {
            return Self {
                parameters: Some(join(parameters, ", ")),
                result: Some(annotation(result)),
            };
        }
        let list = |key| schema["named_args"][key].as_array().map(|types| join(types, ", "));
        Self { parameters: list("params"), result: list("return") }
    }
}

fn join(schemas: &[Json], separator: &str) -> String {
    schemas.iter().map(annotation).collect::<Vec<_>>().join(separator)
}

pub(super) fn annotation(schema: &Json) -> String {
    let arguments = schema["args"].as_array().map_or(&[][..], Vec::as_slice);
    let name = match schema["type"].as_str().unwrap_or("Any") {
        "ffi.Function" => {
            let FunctionType { parameters, result } = FunctionType::of(schema);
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
