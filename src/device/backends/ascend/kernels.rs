//! Loads kernel binaries, and launches their kernels from one packed buffer of arguments.
#![forbid(unsafe_code)]

use super::arguments::{PackedCall, Placement};
use super::errors::{Messages, UNSUPPORTED};
use super::sys::*;
use crate::device::backends::loader::read;
use crate::device::hal::*;
use crate::error::{Error, Result, try_collect};
use object::elf::ELFMAG;
use std::ffi::CStr;

/// `e_machine`, and where it is in an ELF header.
const EM_ASCEND: u16 = 0x1029;
const MACHINE: std::ops::Range<usize> = 18..20;
pub(super) const MOST_BLOCKS: u32 = 65_535;

pub(super) struct Launcher {
    pub(super) binaries: Binaries,
    pub(super) tables: Option<ParameterTables>,
    pub(super) messages: &'static Messages,
}

impl Launcher {
    /// The kernel's own table of its parameters, which only newer compilers write.
    fn parameter_table(&self, kernel: KernelHandle) -> Result<Option<Vec<Placement>>> {
        let Some(api) = &self.tables else { return Ok(None) };
        let mut count = 0;
        let status = api.aclrtFunctionGetParamCount(kernel, &mut count);
        let [a, b] = UNSUPPORTED;
        if !self.messages.succeeded(status, &[ACL_ERROR_RT_PARAM_INVALID, a, b])? {
            return Ok(None);
        }
        let slot = |index| {
            read(|slot: &mut Placement| {
                api.aclrtFunctionGetParamInfo(kernel, index, &mut slot.offset, &mut slot.size)
            })
        };
        try_collect((0..count).map(slot)).map(Some)
    }
}

/// The number of blocks. An Ascend launch has no other dimension.
fn blocks(launch: &Launch) -> Result<u32> {
    let refusal = match launch {
        Launch { attributes: [_, ..], .. } => "no launch attributes",
        Launch { shared_bytes: 1.., .. } => "no dynamic shared memory",
        Launch { grid: [blocks @ ..=MOST_BLOCKS, 1, 1], block: [1, 1, 1], .. } => {
            return Ok(*blocks);
        }
        Launch { grid, block, .. } => {
            return Err(Error::value(format!(
                "an Ascend launch has a grid of [1 to {MOST_BLOCKS}, 1, 1] and a block of \
                 [1, 1, 1], not {grid:?} and {block:?}"
            )));
        }
    };
    Err(Error::runtime(format!("Ascend has {refusal}")))
}

impl Kernels for Launcher {
    fn check_format(&self, bytes: &[u8]) -> Result<()> {
        match bytes {
            [] => Err(invalid_image("it is empty")),
            _ if bytes.starts_with(&ELFMAG) => Ok(()),
            _ => Err(invalid_image("it is not an Ascend kernel binary, which is an ELF file")),
        }
    }

    fn load_image(&self, image: ImageBytes) -> Result<LoadedImage> {
        if image.bytes().get(MACHINE) != Some(&EM_ASCEND.to_le_bytes()) {
            return Err(invalid_image(
                "it is an ELF file for another processor than Ascend's AI Core",
            ));
        }
        self.binaries.load_image(image)
    }

    fn find_kernel<'a>(&self, image: ImageHandle<'a>, name: &CStr) -> Result<KernelHandle<'a>> {
        read(|out| self.binaries.aclrtBinaryGetFunction(image, name.into(), out))
    }

    fn parameter_sizes(&self, kernel: KernelHandle) -> Result<Option<Vec<usize>>> {
        let sizes = |table: Vec<Placement>| try_collect(table.iter().map(|it| Ok(it.size)));
        self.parameter_table(kernel)?.map(sizes).transpose()
    }

    fn launch(&self, call: &KernelCall) -> Result<()> {
        let (kernel, launch, _) = call.parts();
        let blocks = blocks(launch)?;
        self.binaries.launch(&mut PackedCall::new(call, || self.parameter_table(kernel))?, blocks)
    }
}
