//! The bytes that a slice of a stored tensor takes from its file.
#![forbid(unsafe_code)]

use super::checkpoint::StoredTensor;
use super::{error, read_error};
use crate::abi::{DLDevice, TenonSlice};
use crate::error::{Error, Lossy, Result};
use crate::os;
use crate::tensor::{AxesMut, Description, HOST};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;

/// A smaller gap is read through: a disk gives whole pages anyway, and a system call costs as much.
const GAP_BYTES: usize = 4096;
/// The size of the buffer for runs that are read with their gaps. It fits the processor's cache.
const SCRATCH_BYTES: usize = 64 << 10;

/// An axis along which runs repeat.
#[derive(Clone, Copy)]
struct RunAxis {
    extent: usize,
    /// In elements from `runs_of`, and in bytes in a `Part`.
    stride: i64,
}

/// A slice of a stored tensor. Its elements, in row-major order, are runs of equal length in the
/// file.
pub(super) struct Part<'a> {
    pub(super) entry: &'a StoredTensor,
    pub(super) shape: Vec<i64>,
    pub(super) bytes: usize,
    /// Where the first run starts in the file.
    offset: u64,
    run_bytes: usize,
    /// Where the runs are, innermost axis first.
    axes: Vec<RunAxis>,
}

impl<'a> Part<'a> {
    pub(super) fn new(entry: &'a StoredTensor, slices: &[TenonSlice]) -> Result<Self> {
        let refuse = |kind, why: &[u8]| {
            error(kind, format_args!("cannot read a slice of `{}`: {}", entry.name, Lossy(why)))
        };
        let whole = entry.describe(HOST);
        let whole = whole.layout()?;
        let mut shape = entry.shape.clone();
        let mut strides = vec![0; shape.len()];
        let mut sliced = AxesMut { shape: &mut shape, strides: &mut strides };
        sliced.make_compact();
        let mut first = 0i64;
        for &slice in slices {
            let offset = sliced.slice(slice).map_err(|why| {
                refuse(if slice.step == 0 { "ValueError" } else { "IndexError" }, why.message())
            })?;
            first = first.wrapping_add(offset);
        }
        if shape.contains(&0) {
            return Ok(Self { entry, shape, bytes: 0, offset: 0, run_bytes: 0, axes: Vec::new() });
        }
        let to_bytes = |elements: i64| match i128::from(elements) * whole.element_bits() as i128 {
            bits if bits % 8 == 0 => Ok((bits / 8) as i64),
            _ => Err(refuse("ValueError", b"packed elements can only be cut at whole bytes")),
        };
        let (run, mut axes) = runs_of(&shape, &strides);
        for axis in &mut axes {
            axis.stride = to_bytes(axis.stride)?;
        }
        let run_bytes = to_bytes(run)? as usize;
        let bytes = axes.iter().fold(run_bytes, |bytes, axis| bytes * axis.extent);
        let offset = entry.offset + to_bytes(first)? as u64;
        Ok(Self { entry, shape, bytes, offset, run_bytes, axes })
    }

    /// Describes a compact tensor that can hold the part.
    pub(super) fn describe(&self, device: DLDevice) -> Description<'_> {
        Description::new(device, self.entry.dtype, &self.shape)
    }

    /// The cost of reading one byte, relative to a contiguous read. Gaps and system calls raise it.
    pub(super) fn cost_of_a_byte(&self) -> usize {
        let Some(axis) = self.axes.first() else { return 1 };
        (axis.stride.unsigned_abs() as usize).min(self.run_bytes + GAP_BYTES) / self.run_bytes
    }

    pub(super) fn error(&self, why: io::Error) -> Error {
        read_error(self.entry.file(), why)
    }

    /// Fills `buffer` with the part's bytes from `at` on.
    pub(super) fn read(&self, at: usize, buffer: &mut [MaybeUninit<u8>]) -> io::Result<()> {
        let mut scratch = Vec::new();
        self.entry.shard.read(|file| {
            let mut done = 0;
            while done < buffer.len() {
                done += self.read_some(file, at + done, &mut buffer[done..], &mut scratch)?;
            }
            Ok(())
        })
    }

    /// Makes one system call, and gives the number of bytes that it filled.
    fn read_some(
        &self,
        file: &File,
        at: usize,
        buffer: &mut [MaybeUninit<u8>],
        scratch: &mut Vec<u8>,
    ) -> io::Result<usize> {
        let run = at / self.run_bytes;
        let skipped = at % self.run_bytes;
        let offset = self.offset_of(run);
        let count = self.close_runs_from(run).min(buffer.len() / self.run_bytes);
        if skipped > 0 || count < 2 {
            let size = buffer.len().min(self.run_bytes - skipped);
            os::read_exact_at(file, &mut buffer[..size], offset + skipped as u64)?;
            return Ok(size);
        }

        let stride = self.axes[0].stride;
        let reach = (count - 1) * stride.unsigned_abs() as usize;
        let mut from = if stride < 0 { reach } else { 0 };
        scratch.try_reserve_exact(SCRATCH_BYTES)?;
        let span = &mut scratch.spare_capacity_mut()[..reach + self.run_bytes];
        os::read_exact_at(file, span, offset - from as u64)?;
        for target in buffer.chunks_exact_mut(self.run_bytes).take(count) {
            target.copy_from_slice(&span[from..from + self.run_bytes]);
            from = from.wrapping_add_signed(stride as isize);
        }
        Ok(count * self.run_bytes)
    }

    fn offset_of(&self, mut run: usize) -> u64 {
        let mut offset = self.offset as i64;
        for axis in &self.axes {
            offset += (run % axis.extent) as i64 * axis.stride;
            run /= axis.extent;
        }
        offset as u64
    }

    /// How many runs, from this one on, are worth reading together with their gaps.
    fn close_runs_from(&self, run: usize) -> usize {
        let Some(axis) = self.axes.first() else { return 1 };
        let distance = axis.stride.unsigned_abs() as usize;
        if distance >= self.run_bytes + GAP_BYTES {
            return 1;
        }
        (axis.extent - run % axis.extent).min(SCRATCH_BYTES / distance)
    }
}

/// The length of a slice's runs of neighbouring elements, and the fewest axes that place them.
fn runs_of(shape: &[i64], strides: &[i64]) -> (i64, Vec<RunAxis>) {
    let mut run = 1;
    let mut axes: Vec<RunAxis> = Vec::new();
    for (&extent, &stride) in shape.iter().zip(strides).rev() {
        match axes.last_mut() {
            _ if extent == 1 => {}
            None if stride == run => run *= extent,
            Some(inner) if stride == inner.stride * inner.extent as i64 => {
                inner.extent *= extent as usize;
            }
            _ => axes.push(RunAxis { extent: extent as usize, stride }),
        }
    }
    (run, axes)
}
