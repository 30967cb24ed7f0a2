//! The JSON file that Triton writes beside a kernel's image.
#![forbid(unsafe_code)]

use crate::abi::device_type;
use crate::device::LaunchAttribute;
use crate::device::kernel::{MapOptions, Parameter};
use crate::error::{Error, Result};
use crate::value::without_bom;
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Metadata {
    pub(super) name: String,
    pub(super) backend_name: String,
    num_warps: u16,
    /// NVIDIA's is 32, and only newer releases say so.
    warp_size: Option<u16>,
    /// The blocks that run one program, as a cluster.
    pub(super) num_ctas: u32,
    pub(super) shared: u32,
    #[serde(default)]
    launch_cooperative_grid: bool,
    #[serde(default)]
    launch_pdl: bool,
    /// The bytes of scratch memory that each block needs, for the two hidden parameters.
    pub(super) global_scratch_size: Option<u64>,
    pub(super) profile_scratch_size: Option<u64>,
    /// One for each tensor descriptor that the hardware takes as a tensor map.
    pub(super) tensordesc_meta: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
pub(super) struct Descriptor {
    block_size: Vec<u32>,
    /// A `CUtensorMapSwizzle`.
    swizzle: usize,
    /// In bytes.
    pub(super) elem_size: u8,
    #[serde(default)]
    fp4_padded: bool,
    #[serde(default)]
    is_im2col: bool,
}

impl Descriptor {
    pub(super) fn rank(&self) -> usize {
        self.block_size.len()
    }

    pub(super) fn tensor_map(&self) -> Result<Parameter> {
        if self.is_im2col || self.fp4_padded {
            return Err(Error::value("Tenon cannot make its im2col or padded float4 descriptor"));
        }
        let swizzle = ["0", "32", "64", "128"].get(self.swizzle).unwrap_or(&"unknown");
        let tile: Vec<_> = self.block_size.iter().map(u32::to_string).collect();
        let options = format!("box={} swizzle={swizzle} promotion=128", tile.join("x"));
        Ok(Parameter::TensorMap(Box::new(MapOptions::parse(&options)?)))
    }
}

impl Metadata {
    pub(super) fn parse(text: &[u8]) -> Result<Self> {
        let text = without_bom(text);
        serde_json::from_slice(text)
            .map_err(|why| Error::value(format!("its metadata is not Triton's: {why}")))
    }

    pub(super) fn device_type(&self) -> Result<i32> {
        match self.backend_name.as_str() {
            "cuda" => Ok(device_type::CUDA),
            "hip" => Ok(device_type::ROCM),
            other => Err(Error::value(format!("it is for `{other:.64}`, not for cuda or hip"))),
        }
    }

    pub(super) fn threads(&self) -> u32 {
        u32::from(self.num_warps) * u32::from(self.warp_size.unwrap_or(32))
    }

    /// How many pointers to scratch memory follow the kernel's own parameters. Triton added each
    /// pointer in the release that added its size to the metadata.
    pub(super) fn hidden_pointers(&self) -> usize {
        match (self.global_scratch_size, self.profile_scratch_size) {
            (_, Some(_)) => 2,
            (Some(_), None) => 1,
            (None, None) => 0,
        }
    }

    pub(super) fn attributes(&self) -> Vec<LaunchAttribute> {
        let mut attributes = Vec::new();
        if self.num_ctas > 1 {
            attributes.push(LaunchAttribute::Cluster([self.num_ctas, 1, 1]));
        }
        if self.launch_cooperative_grid {
            attributes.push(LaunchAttribute::Cooperative);
        }
        if self.launch_pdl {
            attributes.push(LaunchAttribute::ProgrammaticSerialization);
        }
        attributes
    }
}
