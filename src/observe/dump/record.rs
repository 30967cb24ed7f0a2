//! A dump's JSON. This is a stored format: every record that a release has written must still read.
#![forbid(unsafe_code)]

use crate::abi::{DLDataType, DLDevice};
use crate::error::{Error, Result};
use crate::observe::check::Checks;
use crate::value::without_bom;
use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fmt::Display;

const FORMAT: &str = "tenon-dump";
const VERSION: i64 = 1;
/// The checksum is the last member, and covers all that comes before this.
const BEFORE_CHECKSUM: &str = ",\"crc32\":";

/// `call.json`
#[derive(Serialize, Deserialize)]
pub(super) struct CallRecord {
    pub(super) function: Text,
    pub(super) origin: CalleeKind,
    pub(super) library: Option<Library>,
    #[serde(skip_deserializing)]
    pub(super) process: u32,
    #[serde(skip_deserializing)]
    pub(super) thread: u32,
    #[serde(skip_deserializing)]
    pub(super) summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) signature: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) checks: Option<Checks>,
    #[serde(flatten)]
    pub(super) contents: Contents,
}

/// `result.json`
#[derive(Serialize, Deserialize)]
pub(super) struct ResultRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) failed_check: Option<Failure>,
    #[serde(flatten)]
    pub(super) contents: Contents,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "its values are missing or malformed")]
pub(super) enum Contents {
    Unsaved { unsaved: Text },
    Raised { error: Failure },
    Saved(Values),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Values {
    pub(super) arguments: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) result: Option<Value>,
    /// Each object comes after those that it holds.
    pub(super) objects: Vec<Object>,
    pub(super) blocks: Vec<Block>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) data_crc32: Option<u32>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum CalleeKind {
    Library,
    Module,
    Global,
    Method,
    Kernel,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Library {
    pub(super) path: Text,
    pub(super) crc32: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Failure {
    pub(super) kind: Text,
    pub(super) message: Text,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Value {
    /// As text, since JSON has no NaN.
    Float(String),
    BigInt(String),
    Str(Text),
    Bytes(Text),
    RawStr(Text),
    RawBytes(Text),
    Dtype(Dtype),
    Device(Device),
    Shape(Vec<i64>),
    /// Always NULL.
    Pointer(u8),
    Object(usize),
    /// An object that was passed as a `DLTensor*`.
    Dltensor(usize),
    /// Names a value that could not be saved.
    Unsaved(Text),
    #[serde(untagged)]
    None,
    #[serde(untagged)]
    Bool(bool),
    #[serde(untagged)]
    Int(i64),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Object {
    Array(Vec<Value>),
    List(Vec<Value>),
    Map(Vec<(Value, Value)>),
    Dict(Vec<(Value, Value)>),
    Tensor(Tensor),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tensor {
    pub(super) dtype: Dtype,
    pub(super) device: Device,
    pub(super) shape: Vec<i64>,
    pub(super) strides: Option<Vec<i64>>,
    pub(super) byte_offset: u64,
    pub(super) read_only: bool,
    /// `None` if it has no elements.
    pub(super) block: Option<usize>,
    /// Where its element at index zero is in the block.
    pub(super) start: usize,
}

/// The bytes of one or more tensors that overlap. `name` is its key in the safetensors file.
#[derive(Serialize, Deserialize)]
pub(super) struct Block {
    pub(super) name: String,
    pub(super) device: Device,
    pub(super) misalignment: u8,
}

/// DLPack's code, bits and lanes, stored as an array.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Dtype(u8, u8, u16);

/// DLPack's type and id, stored as an array.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Device(i32, i32);

/// Any bytes: a JSON string, or base64 if they are not UTF-8.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "StoredText", try_from = "StoredText")]
pub(super) struct Text(pub(super) Vec<u8>);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredText {
    Utf8(String),
    Other { base64: String },
}

impl From<Text> for StoredText {
    fn from(text: Text) -> Self {
        match String::from_utf8(text.0) {
            Ok(text) => Self::Utf8(text),
            Err(other) => Self::Other { base64: BASE64_STANDARD.encode(other.as_bytes()) },
        }
    }
}

impl TryFrom<StoredText> for Text {
    type Error = base64::DecodeError;

    fn try_from(text: StoredText) -> Result<Self, Self::Error> {
        match text {
            StoredText::Utf8(text) => Ok(Self(text.into())),
            StoredText::Other { base64 } => BASE64_STANDARD.decode(base64).map(Self),
        }
    }
}

impl Text {
    pub(super) fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(bytes.as_ref().into())
    }
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        Self { kind: Text::of(error.kind()), message: Text::of(error.message()) }
    }
}

impl From<DLDataType> for Dtype {
    fn from(dtype: DLDataType) -> Self {
        Self(dtype.code, dtype.bits, dtype.lanes)
    }
}

impl From<Dtype> for DLDataType {
    fn from(Dtype(code, bits, lanes): Dtype) -> Self {
        Self { code, bits, lanes }
    }
}

impl From<DLDevice> for Device {
    fn from(device: DLDevice) -> Self {
        Self(device.device_type, device.device_id)
    }
}

impl From<Device> for DLDevice {
    fn from(Device(device_type, device_id): Device) -> Self {
        Self { device_type, device_id }
    }
}

/// The text of a record's file, which is one line.
pub(super) fn write(record: &impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Versioned<T> {
        format: &'static str,
        version: i64,
        #[serde(flatten)]
        record: T,
    }
    let versioned = Versioned { format: FORMAT, version: VERSION, record };
    let mut text = serde_json::to_vec(&versioned).expect("a record's keys are all strings");
    // The checksum goes before the closing brace.
    text.pop();
    seal(text)
}

/// Ends a record, which has no closing brace yet, with its checksum.
pub(super) fn seal(mut body: Vec<u8>) -> Vec<u8> {
    let checksum = crc32fast::hash(&body);
    body.extend_from_slice(format!("{BEFORE_CHECKSUM}{checksum}}}\n").as_bytes());
    body
}

pub(super) fn damaged(why: impl Display) -> Error {
    Error::value(format!("the dump is damaged: {why}"))
}

/// Checks the version and the checksum, and parses the record.
pub(super) fn read<T: DeserializeOwned>(file: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Envelope {
        format: String,
        version: i64,
        /// Of any type, since a later version may have another checksum.
        #[serde(default)]
        crc32: serde_json::Value,
    }
    let malformed = |why: serde_json::Error| match why.is_data() {
        true => damaged(why),
        false => damaged(format_args!("it is not JSON ({why})")),
    };
    let file = without_bom(file);
    let envelope: Envelope = serde_json::from_slice(file).map_err(malformed)?;
    if envelope.format != FORMAT {
        return Err(damaged("it is not a record of Tenon's"));
    }
    match envelope.version {
        VERSION => {}
        later if later > VERSION => {
            return Err(Error::value(format!(
                "the dump has version {later}, and this Tenon reads only version {VERSION}"
            )));
        }
        other => return Err(damaged(format_args!("there is no version {other}"))),
    }
    let covered = file.rsplit_once_str(BEFORE_CHECKSUM).map_or(file, |(covered, _)| covered);
    if envelope.crc32 != crc32fast::hash(covered) {
        return Err(damaged("its checksum is wrong, so it has been changed or reformatted"));
    }
    serde_json::from_slice(file).map_err(malformed)
}
