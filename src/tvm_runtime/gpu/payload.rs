//! Reads the GPU module that TVM or TileLang embeds in a library: its code, and how to launch each
//! of its kernels. Counts and lengths are little-endian and of 64 bits.
#![forbid(unsafe_code)]

use crate::abi::{DLDataTypeCode, device_type};
use crate::error::{Error, Lossy, Result};

/// TileLang's dtype code for a tensor map that is passed by value.
const GRID_CONSTANT: u8 = 30;
/// TVM's extra tag for the same.
const TENSOR_MAP_TAG: u32 = 1;

pub(crate) struct Payload<'a> {
    /// DLPack's device type.
    pub(super) device_type: i32,
    /// Whether `code` has yet to be compiled. An image's own label is not to be trusted.
    pub(super) is_source: bool,
    pub(super) kernels: Vec<Signature<'a>>,
    pub(super) code: &'a [u8],
}

pub(super) struct Signature<'a> {
    pub(super) name: &'a [u8],
    pub(super) parameters: Vec<Parameter>,
    /// What each of the arguments after the parameters gives.
    pub(super) sizes: Vec<Size>,
    pub(super) flags: Flags,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parameter {
    Pointer,
    /// A pointer to the 128 bytes that the kernel takes.
    TensorMap,
    /// Of this many bytes, signed or not.
    Int(u8),
    Float32,
    Float64,
}

/// Each but the last has an axis, from 0 to 2.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Size {
    Grid(u8),
    Block(u8),
    Cluster(u8),
    PreferredCluster(u8),
    SharedBytes,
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

pub(crate) fn parse<'a>(kind: &[u8], bytes: &'a [u8]) -> Result<Payload<'a>> {
    let place = format_args!("the library's `{}` module cannot be used", Lossy(kind));
    read(kind, &mut Reader(bytes)).map_err(|why| why.within(place))
}

fn read<'a>(kind: &[u8], input: &mut Reader<'a>) -> Result<Payload<'a>> {
    let device_type = device_type_of(kind).ok_or_else(|| Error::value("it is not for a GPU"))?;
    let is_source = match (device_type, input.items(1)?) {
        (device_type::CUDA, b"cubin" | b"fatbin" | b"ptx") | (device_type::ROCM, b"hsaco") => false,
        (device_type::CUDA, b"cuda") | (device_type::ROCM, b"hip") => true,
        (_, format) => {
            return Err(Error::value(format!("its format `{}` is unknown", Lossy(format))));
        }
    };
    let kernels = input.list(|input| {
        let name = input.items(1)?;
        read_signature(name, input)
            .map_err(|why| why.within(format_args!("kernel `{}`", Lossy(name))))
    })?;
    let code = input.items(1)?;
    if !input.0.is_empty() {
        return Err(Error::value(format!(
            "it is damaged: {} bytes follow its code",
            input.0.len()
        )));
    }
    Ok(Payload { device_type, is_source, kernels, code })
}

fn read_signature<'a>(name: &'a [u8], input: &mut Reader<'a>) -> Result<Signature<'a>> {
    let (_same_name, dtypes) = (input.items(1)?, input.items(4)?.as_chunks::<4>().0);
    let (mut sizes, mut flags) = (Vec::new(), Flags::default());
    for tag in input.list(|input| input.items(1))? {
        match tag.strip_prefix(b"tirx.").or(tag.strip_prefix(b"tir.")).unwrap_or(tag) {
            b"use_cooperative_launch" => flags.is_cooperative = true,
            // The first spelling is the released one.
            b"use_programtic_dependent_launch" | b"use_programmatic_dependent_launch" => {
                flags.is_programmatic = true
            }
            b"use_required_block_dimension" => flags.has_required_block = true,
            bare => match size_of_tag(bare).filter(|size| !sizes.contains(size)) {
                Some(size) => sizes.push(size),
                None => {
                    let tag = Lossy(tag);
                    return Err(Error::value(format!(
                        "its launch tag `{tag}` is unknown or repeated"
                    )));
                }
            },
        }
    }
    flags.has_cluster = sizes.iter().any(|size| matches!(size, Size::Cluster(_)));
    let extra_tags = input.items(4)?.as_chunks::<4>().0;
    let mut parameters = Vec::new();
    parameters.try_reserve_exact(dtypes.len())?;
    for (at, dtype) in dtypes.iter().enumerate() {
        let extra_tag = extra_tags.get(at).map_or(0, |tag| u32::from_le_bytes(*tag));
        parameters.push(parameter_of(*dtype, extra_tag).ok_or_else(|| {
            let [code, bits, ..] = dtype;
            Error::value(format!(
                "parameter {at} has an unknown type (code {code}, {bits} bits, tag {extra_tag})"
            ))
        })?);
    }
    Ok(Signature { name, parameters, sizes, flags })
}

fn size_of_tag(tag: &[u8]) -> Option<Size> {
    if tag == b"use_dyn_shared_memory" {
        return Some(Size::SharedBytes);
    }
    let (axis @ b'x'..=b'z', scope) = tag.split_last()? else { return None };
    let size = match scope {
        b"blockIdx." => Size::Grid,
        b"threadIdx." => Size::Block,
        b"clusterCtaIdx." | b"cluster_dim_" => Size::Cluster,
        b"preferredClusterCtaIdx." => Size::PreferredCluster,
        _ => return None,
    };
    Some(size(axis - b'x'))
}

fn parameter_of([code, bits, lanes @ ..]: [u8; 4], extra_tag: u32) -> Option<Parameter> {
    const INT: u8 = DLDataTypeCode::kDLInt as u8;
    const UINT: u8 = DLDataTypeCode::kDLUInt as u8;
    const FLOAT: u8 = DLDataTypeCode::kDLFloat as u8;
    const HANDLE: u8 = DLDataTypeCode::kDLOpaqueHandle as u8;
    const BOOL: u8 = DLDataTypeCode::kDLBool as u8;
    Some(match (extra_tag, code, bits, u16::from_le_bytes(lanes)) {
        (TENSOR_MAP_TAG, ..) | (0, GRID_CONSTANT, _, 1) => Parameter::TensorMap,
        (0, HANDLE, _, 1) => Parameter::Pointer,
        (0, INT | UINT | BOOL, 8 | 16 | 32 | 64, 1) => Parameter::Int(bits / 8),
        (0, FLOAT, 32, 1) => Parameter::Float32,
        (0, FLOAT, 64, 1) => Parameter::Float64,
        _ => return None,
    })
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn cut_short() -> Error {
        Error::value("it is damaged: a length runs past its end")
    }

    fn count(&mut self) -> Result<usize> {
        let count;
        (count, self.0) = self.0.split_first_chunk().ok_or_else(Self::cut_short)?;
        Ok(usize::from_le_bytes(*count))
    }

    /// A count, and then that many items of `width` bytes.
    fn items(&mut self, width: usize) -> Result<&'a [u8]> {
        let bytes = self.count()?.checked_mul(width).ok_or_else(Self::cut_short)?;
        self.0.split_off(..bytes).ok_or_else(Self::cut_short)
    }

    /// A count, and then that many items, each of which takes some of the input.
    fn list<T>(&mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..self.count()? {
            items.try_reserve(1)?;
            items.push(read(self)?);
        }
        Ok(items)
    }
}
