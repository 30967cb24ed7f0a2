//! What `tenon inspect` finds. `--json` prints these types, so their fields are a public interface.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

#[derive(Default, Serialize)]
pub(super) struct Report {
    pub(super) library: String,
    pub(super) loaded: bool,
    pub(super) can_run: bool,
    pub(super) functions: Vec<ExportInfo>,
    pub(super) globals: Vec<FunctionInfo>,
    pub(super) types: Vec<TypeInfo>,
    pub(super) device_code: Vec<DeviceCode>,
    pub(super) missing: Vec<Missing>,
}

#[derive(Serialize)]
pub(super) struct FunctionInfo {
    pub(super) name: String,
    /// For people, as Python would annotate it.
    pub(super) signature: String,
    /// TVM FFI's, or null.
    pub(super) schema: Json,
    pub(super) doc: String,
}

#[derive(Serialize)]
pub(super) struct ExportInfo {
    #[serde(flatten)]
    pub(super) function: FunctionInfo,
    /// Tenon's signature, if the library declares one.
    pub(super) declared: Option<String>,
}

#[derive(Serialize)]
pub(super) struct TypeInfo {
    pub(super) key: String,
    pub(super) parent: Option<String>,
    pub(super) doc: String,
    pub(super) fields: Vec<FieldInfo>,
    pub(super) methods: Vec<MethodInfo>,
}

#[derive(Serialize)]
pub(super) struct FieldInfo {
    pub(super) name: String,
    #[serde(rename = "type")]
    pub(super) annotation: String,
    pub(super) schema: Json,
    pub(super) doc: String,
    pub(super) writable: bool,
}

#[derive(Serialize)]
pub(super) struct MethodInfo {
    #[serde(flatten)]
    pub(super) function: FunctionInfo,
    #[serde(rename = "static")]
    pub(super) is_static: bool,
}

/// One piece of GPU code, as the runtime describes it.
#[derive(Serialize, Deserialize)]
pub(super) struct DeviceCode {
    /// `cuda` or `hip`.
    pub(super) kind: String,
    pub(super) format: String,
    pub(super) bytes: u64,
    pub(super) architectures: Vec<String>,
    pub(super) kernels: Vec<String>,
    pub(super) oldest_driver: Option<String>,
}

/// One thing that the library needs, and this machine lacks.
#[derive(PartialEq, Serialize)]
pub(super) struct Missing {
    /// One of the kinds in docs/reference/command.md.
    pub(super) kind: &'static str,
    pub(super) name: String,
    pub(super) reason: String,
}

impl Missing {
    pub(super) fn new(kind: &'static str, name: &str, reason: &str) -> Self {
        Self { kind, name: name.into(), reason: reason.into() }
    }
}
