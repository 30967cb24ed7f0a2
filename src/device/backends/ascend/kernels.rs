//! Loads kernel binaries, and launches their kernels from one packed buffer of arguments.
#![forbid(unsafe_code)]

use super::arguments::{Buffer, PackedCall, Placement};
use super::binary;
use super::errors::{Messages, UNANSWERED};
use super::sys::*;
use crate::device::backends::status::{Status, read};
use crate::device::hal::*;
use crate::error::{Error, Result};
use crate::sync::Mutex;
use object::elf::ELFMAG;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Arc;

pub(super) const MOST_BLOCKS: u32 = 65_535;

pub(super) struct Launcher {
    binaries: Binaries,
    tables: Option<ParameterTables>,
    messages: &'static Messages,
    /// By each kernel's handle. ACL logs an error whenever it is asked for a table that is missing.
    found: Mutex<BTreeMap<usize, FoundKernel>>,
}

struct FoundKernel {
    binary: usize,
    table: Option<Arc<[Placement]>>,
}

impl Launcher {
    pub(super) fn new(
        binaries: Binaries,
        tables: Option<ParameterTables>,
        messages: &'static Messages,
    ) -> Self {
        Self { binaries, tables, messages, found: Mutex::default() }
    }

    /// The kernel's own table of its parameters, which only newer compilers write.
    fn read_table(&self, kernel: KernelHandle) -> Result<Option<Arc<[Placement]>>> {
        let Some(api) = &self.tables else { return Ok(None) };
        let mut count = 0;
        let status = api.aclrtFunctionGetParamCount(kernel, &mut count);
        if !self.messages.succeeded(status, &UNANSWERED)? {
            return Ok(None);
        }
        let slot = |index| {
            read(|slot: &mut Placement| {
                api.aclrtFunctionGetParamInfo(kernel, index, &mut slot.offset, &mut slot.size)
            })
        };
        (0..count).map(slot).collect::<Result<_>>().map(Some)
    }

    fn table(&self, kernel: KernelHandle) -> Option<Arc<[Placement]>> {
        self.found.lock().get(&kernel.bits())?.table.clone()
    }

    pub(super) fn unload(&self, binary: Unique<kind::CodeObject>) -> Status {
        self.found.lock().retain(|_, kernel| kernel.binary != binary.handle().bits());
        self.binaries.aclrtBinaryUnLoad(binary)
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
        if !binary::is_for_ascend(image.bytes()) {
            return Err(invalid_image(
                "it is an ELF file for another processor than Ascend's AI Core",
            ));
        }
        let magic = binary::magic(image.bytes());
        self.binaries.load_image(image, magic)
    }

    fn find_kernel<'a>(&self, image: ImageHandle<'a>, name: &CStr) -> Result<KernelHandle<'a>> {
        let kernel = read(|out| self.binaries.aclrtBinaryGetFunction(image, name.into(), out))?;
        if !self.found.lock().contains_key(&kernel.bits()) {
            let found = FoundKernel { binary: image.bits(), table: self.read_table(kernel)? };
            self.found.lock().insert(kernel.bits(), found);
        }
        Ok(kernel)
    }

    fn parameter_sizes(&self, kernel: KernelHandle) -> Result<Option<Vec<usize>>> {
        Ok(self.table(kernel).map(|table| table.iter().map(|slot| slot.size).collect()))
    }

    fn launch(&self, call: &KernelCall) -> Result<()> {
        let blocks = blocks(call.launch())?;
        let mut buffer = Buffer::new();
        let mut packed = PackedCall::new(call, &mut buffer, || self.table(call.kernel()))?;
        self.binaries.launch(&mut packed, blocks)
    }
}
