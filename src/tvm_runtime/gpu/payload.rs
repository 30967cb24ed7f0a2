//! Reads the GPU module that TVM or TileLang embeds in a library: its code, and how to launch each
//! of its kernels.
#![forbid(unsafe_code)]

use crate::abi::{DLDataTypeCode, device_type};
use crate::error::{Error, Lossy, Result, TryPush};
use crate::module::Reader;

/// TileLang's dtype code for a tensor map that is passed by value.
const GRID_CONSTANT: u8 = 30;
/// TVM's extra tag for the same.
const TENSOR_MAP_TAG: u32 = 1;
/// Stands before the name of a kernel whose record ends in launch fields and attributes.
const SECOND_VERSION: &[u8] = b"__tvm_function_info_v2__";
/// The launch fields that change no result: how blocks are scheduled, and what caches keep. The
/// last two only allow large clusters and shared memory, which Tenon opts into as needed.
const HINTS: [&str; 9] = [
    "access_policy_window",
    "cluster_scheduling_policy",
    "mem_sync_domain",
    "mem_sync_domain_map",
    "nvlink_util_centric_scheduling",
    "preferred_shared_memory_carveout",
    "priority",
    "portable_cluster_size_mode",
    "shared_memory_mode",
];

pub(crate) struct Payload<'a> {
    /// DLPack's device type.
    pub(super) device_type: i32,
    /// Whether `code` has yet to be compiled. An image's own label is not to be trusted.
    pub(super) is_source: bool,
    pub(crate) kernels: Vec<KernelRecord<'a>>,
    pub(super) code: &'a [u8],
}

/// How to launch one kernel.
#[derive(Default)]
pub(crate) struct KernelRecord<'a> {
    pub(super) name: &'a [u8],
    pub(super) parameters: Vec<Parameter>,
    /// What each of the arguments after the parameters gives.
    pub(super) settings: Vec<Setting>,
    pub(super) flags: Flags,
    /// Why Tenon cannot launch it. The library's other functions still work.
    obstacle: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parameter {
    Pointer,
    /// A pointer to the 128 bytes that the kernel takes.
    TensorMap,
    /// An integer of this many bytes, signed or not.
    Int(u8),
    /// A float of this many bytes.
    Float(u8),
    BFloat16,
}

/// What a launch argument sets. The number in a variant is an axis, from 0 to 2.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Setting {
    Grid(u8),
    Block(u8),
    Cluster(u8),
    PreferredCluster(u8),
    SharedBytes,
    IsCooperative,
    IsProgrammatic,
    Hint,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Flags {
    pub(super) has_cluster: bool,
    pub(super) is_cooperative: bool,
    pub(super) is_programmatic: bool,
    /// The block and the cluster are compiled into the kernel, and the grid counts clusters.
    pub(super) has_required_block: bool,
}

/// The device that runs a module of this kind.
pub(crate) fn device_type_of(kind: &[u8]) -> Option<i32> {
    match kind {
        b"cuda" => Some(device_type::CUDA),
        b"hip" | b"hsaco" => Some(device_type::ROCM),
        _ => None,
    }
}

/// Names the device code that Tenon knows of, but cannot load.
pub(crate) fn refuse_unsupported(kind: &[u8]) -> Result<()> {
    if kind != b"asc" {
        return Ok(());
    }
    Err(Error::runtime(
        "the library embeds an `asc` module, TileLang's code for Ascend, which Tenon cannot launch; \
         first load TileLang's runtime, whose loader is ffi.Module.load_from_bytes.asc",
    ))
}

pub(crate) fn parse<'a>(kind: &[u8], bytes: &'a [u8]) -> Result<Payload<'a>> {
    let place = format_args!("the library's `{}` module cannot be used", Lossy(kind));
    read(kind, &mut Reader::new(bytes, "it")).map_err(|why| why.within(place))
}

fn read<'a>(kind: &[u8], input: &mut Reader<'a>) -> Result<Payload<'a>> {
    let device_type = device_type_of(kind).ok_or_else(|| Error::value("it is not for a GPU"))?;
    let is_source = match (device_type, input.bytes()?) {
        (device_type::CUDA, b"cubin" | b"fatbin" | b"ptx") | (device_type::ROCM, b"hsaco") => false,
        (device_type::CUDA, b"cuda") | (device_type::ROCM, b"hip") => true,
        (_, format) => {
            return Err(Error::value(format!("its format `{}` is unknown", Lossy(format))));
        }
    };
    let kernels = input.list(|input| {
        let name = input.bytes()?;
        read_kernel(name, input).map_err(|why| why.within(format_args!("kernel `{}`", Lossy(name))))
    })?;
    // TVM's own loader reads no further than the code either.
    Ok(Payload { device_type, is_source, kernels, code: input.bytes()? })
}

fn read_kernel<'a>(name: &'a [u8], input: &mut Reader<'a>) -> Result<KernelRecord<'a>> {
    let is_second_version = input.bytes()? == SECOND_VERSION;
    if is_second_version {
        let _same_name = input.bytes()?;
    }
    let mut kernel = KernelRecord { name, ..KernelRecord::default() };
    let dtypes = input.array::<4>()?;
    for tag in input.list(Reader::bytes)? {
        kernel.add_tag(tag)?;
    }
    let extra_tags = input.array::<4>()?;
    for (at, dtype) in dtypes.iter().enumerate() {
        let extra_tag = extra_tags.get(at).map_or(0, |tag| u32::from_le_bytes(*tag));
        kernel.add_parameter(at, *dtype, extra_tag)?;
    }
    if !is_second_version {
        return Ok(kernel);
    }
    for field in input.list(Reader::bytes)? {
        kernel.add_setting(field, setting_of_field(field))?;
    }
    for _ in 0..input.number()? {
        let attribute = input.bytes()?;
        let value = input.number()?;
        if attribute == b"required_block_size" && value != 0 {
            kernel.flags.has_required_block = true;
        }
    }
    Ok(kernel)
}

impl KernelRecord<'_> {
    /// Refuses a kernel that Tenon cannot launch.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(why) = &self.obstacle else { return Ok(()) };
        Err(Error::value(format!("cannot launch kernel `{}`: {why}", Lossy(self.name))))
    }

    fn add_tag(&mut self, tag: &[u8]) -> Result<()> {
        match tag.strip_prefix(b"tirx.").or(tag.strip_prefix(b"tir.")).unwrap_or(tag) {
            b"use_cooperative_launch" => self.flags.is_cooperative = true,
            // The first spelling is the released one.
            b"use_programtic_dependent_launch" | b"use_programmatic_dependent_launch" => {
                self.flags.is_programmatic = true
            }
            b"use_required_block_dimension" => self.flags.has_required_block = true,
            bare => self.add_setting(tag, setting_of_tag(bare))?,
        }
        Ok(())
    }

    fn add_setting(&mut self, name: &[u8], setting: Option<Setting>) -> Result<()> {
        let Some(setting) = setting else {
            let why = || format!("Tenon does not support its launch setting `{}`", Lossy(name));
            self.obstacle.get_or_insert_with(why);
            return Ok(());
        };
        self.flags.has_cluster |= matches!(setting, Setting::Cluster(_));
        self.settings.try_push(setting)
    }

    fn add_parameter(&mut self, at: usize, dtype: [u8; 4], extra_tag: u32) -> Result<()> {
        let Some(parameter) = parameter_of(dtype, extra_tag) else {
            let [code, bits, ..] = dtype;
            self.obstacle.get_or_insert_with(|| {
                format!(
                    "parameter {at} has an unknown type (code {code}, {bits} bits, tag {extra_tag})"
                )
            });
            return Ok(());
        };
        self.parameters.try_push(parameter)
    }
}

fn setting_of_tag(tag: &[u8]) -> Option<Setting> {
    if tag == b"use_dyn_shared_memory" {
        return Some(Setting::SharedBytes);
    }
    let (axis @ b'x'..=b'z', scope) = tag.split_last()? else { return None };
    let setting = match scope {
        b"blockIdx." => Setting::Grid,
        b"threadIdx." => Setting::Block,
        b"clusterCtaIdx." | b"cluster_dim_" => Setting::Cluster,
        b"preferredClusterCtaIdx." => Setting::PreferredCluster,
        _ => return None,
    };
    Some(setting(axis - b'x'))
}

fn setting_of_field(field: &[u8]) -> Option<Setting> {
    let field = str::from_utf8(field).ok()?;
    let (group, member) = field.split_once('.').unwrap_or((field, ""));
    let axis = || ["x", "y", "z"].iter().position(|&axis| axis == member).map(|axis| axis as u8);
    Some(match group {
        "grid" => Setting::Grid(axis()?),
        "block" => Setting::Block(axis()?),
        "cluster" => Setting::Cluster(axis()?),
        "preferred_cluster" => Setting::PreferredCluster(axis()?),
        "dynamic_smem_bytes" => Setting::SharedBytes,
        "cooperative" => Setting::IsCooperative,
        "programmatic_stream_serialization" => Setting::IsProgrammatic,
        _ if HINTS.contains(&group) => Setting::Hint,
        _ => return None,
    })
}

fn parameter_of([code, bits, lanes @ ..]: [u8; 4], extra_tag: u32) -> Option<Parameter> {
    const INT: u8 = DLDataTypeCode::kDLInt as u8;
    const UINT: u8 = DLDataTypeCode::kDLUInt as u8;
    const FLOAT: u8 = DLDataTypeCode::kDLFloat as u8;
    const BFLOAT: u8 = DLDataTypeCode::kDLBfloat as u8;
    const HANDLE: u8 = DLDataTypeCode::kDLOpaqueHandle as u8;
    const BOOL: u8 = DLDataTypeCode::kDLBool as u8;
    Some(match (extra_tag, code, bits, u16::from_le_bytes(lanes)) {
        (TENSOR_MAP_TAG, ..) | (0, GRID_CONSTANT, _, 1) => Parameter::TensorMap,
        (0, HANDLE, _, 1) => Parameter::Pointer,
        (0, INT | UINT | BOOL, 1 | 8 | 16 | 32 | 64, 1) => Parameter::Int(bits.div_ceil(8)),
        (0, FLOAT, 16 | 32 | 64, 1) => Parameter::Float(bits / 8),
        (0, BFLOAT, 16, 1) => Parameter::BFloat16,
        _ => return None,
    })
}
