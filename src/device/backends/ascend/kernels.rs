//! Loads kernel binaries, and launches their kernels from one packed buffer of arguments.

use super::errors::{Messages, UNSUPPORTED};
use super::sys::*;
use crate::device::backends::cuda_like::image;
use crate::device::backends::loader::read;
use crate::device::hal::{Arguments, ImageHandle, KernelHandle, Kernels, Launch, StreamHandle};
use crate::error::{Error, Result};
use object::elf::ELFMAG;
use smallvec::SmallVec;
use std::ffi::CStr;

/// `e_machine`, and where it is in an ELF header.
const EM_ASCEND: u16 = 0x1029;
const MACHINE_OFFSET: usize = 18;
pub(super) const MOST_BLOCKS: u32 = 65_535;

pub(super) struct Launcher {
    pub(super) binaries: Binaries,
    pub(super) tables: Option<ParameterTables>,
    pub(super) messages: &'static Messages,
}

/// Where an argument lies in the packed buffer.
#[derive(Clone, Copy, Default)]
struct Slot {
    offset: usize,
    size: usize,
}

impl Launcher {
    /// The kernel's own table of its parameters, which only newer compilers write.
    fn parameter_table(&self, kernel: KernelHandle) -> Result<Option<Vec<Slot>>> {
        let Some(api) = &self.tables else { return Ok(None) };
        let mut count = 0;
        let status = api.aclrtFunctionGetParamCount(kernel, &mut count);
        let [a, b] = UNSUPPORTED;
        if !self.messages.succeeded(status, &[ACL_ERROR_RT_PARAM_INVALID, a, b])? {
            return Ok(None);
        }
        let slot = |index| {
            read(|slot: &mut Slot| {
                api.aclrtFunctionGetParamInfo(kernel, index, &mut slot.offset, &mut slot.size)
            })
        };
        (0..count).map(slot).collect::<Result<_>>().map(Some)
    }

    /// With no table, arguments lie as pyasc packs them: at multiples of 4, or of 8 if 8 divides
    /// their size. For sizes of 4 and 8 that is C's layout too, so the table is not read.
    ///
    /// # Safety
    /// Each argument is readable for its size.
    #[inline]
    unsafe fn pack(
        &self,
        kernel: KernelHandle,
        arguments: Arguments,
        packed: &mut Packed,
    ) -> Result<()> {
        let is_plain = arguments.sizes.iter().all(|size| matches!(size, 4 | 8));
        let table = if is_plain { None } else { self.parameter_table(kernel)? };
        let mut end = 0_usize;
        for (index, (&value, &size)) in arguments.values.iter().zip(arguments.sizes).enumerate() {
            let offset = match table.as_ref().and_then(|table| table.get(index)) {
                Some(slot) => slot.offset,
                None => end.next_multiple_of(if size % 8 == 0 { 8 } else { 4 }),
            };
            end = end.max(offset + size);
            packed.resize(end.div_ceil(8), 0);
            // SAFETY: by the caller's promise, and the buffer has just grown to hold the argument.
            unsafe { packed.as_mut_ptr().cast::<u8>().add(offset).copy_from(value.cast(), size) };
        }
        Ok(())
    }
}

type Packed = SmallVec<[u64; 32]>;

/// The number of blocks, which is all the shape that a launch has.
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
    fn check_image(&self, bytes: &[u8]) -> Result<(), &'static str> {
        if bytes.is_empty() {
            return Err("it is empty");
        }
        if !bytes.starts_with(&ELFMAG) {
            return Err("it is not an Ascend kernel binary, which is an ELF file");
        }
        image::check(bytes)?;
        if !bytes[MACHINE_OFFSET..].starts_with(&EM_ASCEND.to_le_bytes()) {
            return Err("it is an ELF file for another processor than Ascend's AI Core");
        }
        Ok(())
    }

    /// With no options, ACL takes each kernel's type of core from the binary's own notes.
    unsafe fn load_image(&self, bytes: &[u8]) -> Result<ImageHandle<'static>> {
        let (data, options) = (bytes.as_ptr().cast(), Null::default());
        // SAFETY: by the caller's promise.
        read(|out| unsafe {
            self.binaries.aclrtBinaryLoadFromData(data, bytes.len(), options, out)
        })
    }

    fn find_kernel(&self, image: ImageHandle, name: &CStr) -> Result<KernelHandle<'static>> {
        // SAFETY: the name is a C string.
        read(|out| unsafe { self.binaries.aclrtBinaryGetFunction(image, name.as_ptr(), out) })
    }

    fn parameter_sizes(&self, kernel: KernelHandle) -> Result<Option<Vec<usize>>> {
        let table = self.parameter_table(kernel)?;
        Ok(table.map(|slots| slots.iter().map(|slot| slot.size).collect()))
    }

    unsafe fn launch(
        &self,
        kernel: KernelHandle,
        launch: &Launch,
        arguments: Arguments,
        stream: StreamHandle,
    ) -> Result<()> {
        let (blocks, mut packed) = (blocks(launch)?, Packed::new());
        // ACL refuses an empty buffer.
        packed.push(0);
        // SAFETY: by the caller's promise. ACL has copied the buffer when it returns.
        unsafe {
            self.pack(kernel, arguments, &mut packed)?;
            let (bytes, buffer) = (size_of_val(&packed[..]), packed.as_mut_ptr().cast());
            let (attributes, placeholders) = (Null::default(), Null::default());
            Ok(self.binaries.aclrtLaunchKernelWithHostArgs(
                kernel,
                blocks,
                stream,
                attributes,
                buffer,
                bytes,
                placeholders,
                0,
            )?)
        }
    }
}
