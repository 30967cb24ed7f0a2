//! A copy of the memory that some tensors share, with a known pattern around their elements.

use crate::abi::device_type;
use crate::error::{Error, Result};
use crate::object::Owner;
use crate::observe::call::Call;
use crate::observe::check::Operand;
use crate::observe::check::readonly::refuse_written_input;
use crate::observe::elements::{Elements, TensorRef};
use crate::observe::find::CallTensor;
use crate::observe::memory::{AliasGroup, Buffer, differing};
use crate::os::Library;
use crate::sync::OnceCell;
use crate::tensor::Tensor;
use std::ops::Range;

/// Each guard is as large as what it guards, within these bounds.
const SMALLEST_GUARD: usize = 16 << 10;
const LARGEST_GUARD: usize = 1 << 20;
/// A copy's address is the original's modulo this, since kernels choose their path by alignment.
const ALIGNMENT: usize = 4096;

/// The buffer holds a guard, the copy, and another guard.
pub(super) struct GuardedCopy<'a> {
    original: AliasGroup<'a, Operand<'a>>,
    buffer: Buffer,
    /// Where the copy starts in the buffer.
    copy_start: usize,
    /// What the buffer held before the call.
    expected: Vec<u8>,
}

impl<'a> GuardedCopy<'a> {
    /// Each `number` has its own pattern, so that copying one guard to another shows.
    pub(super) fn new(original: AliasGroup<'a, Operand<'a>>, number: usize) -> Result<Self> {
        let memory = original.memory;
        memory.require_readable()?;
        // SAFETY: the bytes are only copied, and are dropped before this returns.
        let bytes = unsafe { memory.bytes() }?;

        let guard = memory.size().clamp(SMALLEST_GUARD, LARGEST_GUARD).next_multiple_of(ALIGNMENT);
        let size = memory.size().next_multiple_of(2) + 2 * guard + ALIGNMENT;
        let mut buffer = Buffer::new(memory.device(), size)?;
        let copy_start = guard + buffer.offset_aligned_like(memory.start(), ALIGNMENT);

        // Only the elements are copied, so the gaps between them keep the pattern.
        let mut expected = pattern(number, size)?;
        for Operand { elements, .. } in &original.members {
            for run in elements.geometry.runs(memory.offset_of(elements.memory)) {
                expected[copy_start..][run.clone()].copy_from_slice(&bytes[run]);
            }
        }
        buffer.write(0, &expected)?;

        let copy = Self { original, buffer, copy_start, expected };
        copy.mark_guards(|sanitizer| sanitizer.poison);
        Ok(copy)
    }

    pub(super) fn operands(&self) -> &[Operand<'a>] {
        &self.original.members
    }

    /// Where an operand's copy is in the buffer.
    fn range_of(&self, operand: &Operand<'_>) -> Range<usize> {
        let memory = operand.elements.memory;
        let start = self.copy_start + self.original.memory.offset_of(memory);
        start..start + memory.size()
    }

    /// The copy of one of `operands`.
    pub(super) fn tensor_for(&self, operand: &Operand<'_>) -> Result<Tensor> {
        let flags = match &operand.call_tensor.tensor {
            TensorRef::Object(tensor) => tensor.flags(),
            TensorRef::Bare(_) => 0,
        };
        self.buffer.tensor_in(self.range_of(operand), operand.elements.layout, flags)
    }

    /// True while a tensor in the copy is alive.
    pub(super) fn is_in_use(&self) -> bool {
        self.buffer.is_shared()
    }

    /// If `view` lies within an operand's copy, the same view of that operand.
    pub(super) fn view_of_original(
        &self,
        view: &Elements<'_>,
        flags: u64,
    ) -> Option<Result<Tensor>> {
        let copy_of = |operand| self.buffer.memory().part(self.range_of(operand));
        let operand = self.operands().iter().find(|it| copy_of(it).contains(view.memory))?;
        let offset = copy_of(operand).offset_of(view.memory);
        let owner = match &operand.call_tensor.tensor {
            TensorRef::Object(original) => Owner::of(original.clone().into_object()),
            TensorRef::Bare(_) => Owner::nothing(),
        };
        // SAFETY: the owner keeps a tensor object's memory. A bare tensor's is the caller's to
        // keep, as it would have been for the function's own view of it.
        Some(unsafe { operand.elements.memory.tensor_at(offset, view.layout, flags, owner) })
    }

    /// Whether something wrote the original's elements during the call, which never saw that.
    pub(super) fn has_original_changed(&self) -> Result<bool> {
        let memory = self.original.memory;
        // SAFETY: the bytes are only compared, and are dropped before this returns.
        let now = unsafe { memory.bytes() }?;
        let before = &self.expected[self.copy_start..];
        let runs_of = |Operand { elements, .. }: &Operand<'_>| {
            elements.geometry.runs(memory.offset_of(elements.memory))
        };
        Ok(self.operands().iter().flat_map(runs_of).any(|run| before[run.clone()] != now[run]))
    }

    /// Copies back what the call may write, and fails if it wrote anything else.
    pub(super) fn finish(&mut self, call: &Call<'_>) -> Result<()> {
        self.mark_guards(|sanitizer| sanitizer.unpoison);
        // SAFETY: the call is over, and the bytes are dropped before this returns.
        let now = unsafe { self.buffer.memory().bytes() }?;
        for output in self.original.members.iter().filter(|it| !it.call_tensor.is_input()) {
            let start = self.range_of(output).start;
            for run in output.elements.geometry.runs(0) {
                let old = &mut self.expected[start..][run.clone()];
                let new = &now[start..][run.clone()];
                // SAFETY: unchecked, the call would have written these bytes itself.
                unsafe { output.elements.memory.part(run).write_changes(old, new) }?;
                old.copy_from_slice(new);
            }
        }
        // `expected` now has the permitted writes, so any difference is a stray one.
        let Some(stray) = differing(&self.expected, &now) else { return Ok(()) };
        for operand in self.operands() {
            let start = self.range_of(operand).start;
            refuse_written_input(call, operand, &self.expected[start..], &now[start..])?;
        }
        let (operand, position) = self.locate(stray);
        let CallTensor { path, tensor, .. } = operand.call_tensor;
        let name = call.name();
        Err(Error::runtime(format!("`{name}` wrote outside {path}, {position} ({tensor})")))
    }

    /// The operand that is nearest to a stray write, and where the write is from there. `stray` is
    /// a range of the buffer, whose first and last bytes are in no element.
    fn locate(&self, stray: Range<usize>) -> (&Operand<'a>, String) {
        let operands = self.operands();
        let lowest = &operands[0];
        let highest = operands.iter().max_by_key(|it| self.range_of(it).end).unwrap_or(lowest);
        let copy_end = self.range_of(highest).end;
        if stray.end > copy_end {
            let reach = distance(highest, stray.end - copy_end, self.expected.len() - stray.end);
            return (highest, format!("{reach} past its end"));
        }
        if stray.start < self.copy_start {
            let reach = distance(lowest, self.copy_start - stray.start, stray.start);
            return (lowest, format!("{reach} before its start"));
        }
        let around = operands.iter().find(|it| self.range_of(it).contains(&stray.start));
        let around = around.unwrap_or(lowest);
        let offset = stray.start - self.range_of(around).start;
        let offset = counted(offset - offset % around.elements.geometry.element, "byte");
        (around, format!("in a gap between its elements, {offset} from the lowest"))
    }

    /// Poisons or unpoisons the guards, if the process has AddressSanitizer. A kernel that is built
    /// for it then stops at the stray access itself, be it a write or a read.
    fn mark_guards(&self, choose: fn(&Sanitizer) -> MarkRegion) {
        let buffer = self.buffer.memory();
        let Some(sanitizer) = Sanitizer::get() else { return };
        if buffer.device().device_type != device_type::CPU {
            return;
        }
        let copy_end = self.copy_start + self.original.memory.size();
        for guard in [buffer.part(0..self.copy_start), buffer.part(copy_end..buffer.size())] {
            // SAFETY: the range is in the buffer, which is unpoisoned before it is read or freed.
            unsafe { choose(sanitizer)(guard.start(), guard.size()) };
        }
    }
}

impl Drop for GuardedCopy<'_> {
    fn drop(&mut self) {
        self.mark_guards(|sanitizer| sanitizer.unpoison);
    }
}

type MarkRegion = unsafe extern "C" fn(address: usize, size: usize);

struct Sanitizer {
    poison: MarkRegion,
    unpoison: MarkRegion,
}

impl Sanitizer {
    fn get() -> Option<&'static Self> {
        static SANITIZER: OnceCell<Option<Sanitizer>> = OnceCell::new();
        // SAFETY: both of the sanitizer's functions that are named below have this type.
        let find = |name| unsafe { Library::GLOBAL.function::<MarkRegion>(name) };
        let find_both = || {
            let poison = find("__asan_poison_memory_region")?;
            let unpoison = find("__asan_unpoison_memory_region")?;
            Some(Self { poison, unpoison })
        };
        SANITIZER.get_or_init(find_both).as_ref()
    }
}

/// An even number of bytes. As any float, each is a negative number near 1, which nearly any
/// arithmetic changes.
fn pattern(number: usize, size: usize) -> Result<Vec<u8>> {
    let pair = [0x91 + (number % 101) as u8, 0xbc + (number % 4) as u8];
    let mut pairs = Vec::new();
    pairs.try_reserve_exact(size / 2)?;
    pairs.resize(size / 2, pair);
    Ok(pairs.into_flattened())
}

/// How far a stray write went. It is rounded up to whole elements, since a stray byte may equal
/// the pattern's. A write that came to the guard's edge may have gone further.
fn distance(operand: &Operand<'_>, bytes: usize, bytes_to_edge: usize) -> String {
    let element = operand.elements.geometry.element;
    let count = bytes.div_ceil(element);
    let bound = if bytes_to_edge < element { "at least" } else { "up to" };
    format!("{bound} {} ({})", counted(count * element, "byte"), counted(count, "element"))
}

fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{plural}")
}
