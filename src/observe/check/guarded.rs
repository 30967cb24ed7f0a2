//! A copy of the memory that some tensors share, with a known pattern around their elements.

use super::readonly::refuse_write;
use crate::abi::device_type;
use crate::error::{Error, Result};
use crate::object::Owner;
use crate::observe::call::Call;
use crate::observe::elements::{Buffer, Elements, Memory, differing};
use crate::observe::find::Found;
use crate::os::Library;
use crate::sync::OnceCell;
use std::ops::Range;

/// Each guard is as large as what it guards, within these bounds.
const SMALLEST_GUARD: usize = 16 << 10;
const LARGEST_GUARD: usize = 1 << 20;
/// A copy's address is the original's modulo this, since kernels choose their path by alignment.
const ALIGNMENT: usize = 4096;

pub(super) struct Member<'a> {
    pub(super) found: &'a Found<'a>,
    pub(super) elements: Elements<'a>,
}

pub(super) struct Guarded<'a> {
    original: Memory<'a>,
    /// In order of address.
    pub(super) members: Vec<Member<'a>>,
    buffer: Buffer,
    /// Where the copy starts in the buffer.
    front: usize,
    /// What the buffer held before the call.
    expected: Vec<u8>,
}

impl<'a> Guarded<'a> {
    /// `number` tells this block's pattern from the others', so that copying one guard to another
    /// shows.
    pub(super) fn new(
        original: Memory<'a>,
        members: Vec<Member<'a>>,
        number: usize,
    ) -> Result<Self> {
        original.require_readable()?;
        // SAFETY: the bytes are only copied, and are dropped before this returns.
        let bytes = unsafe { original.bytes() }?;
        let guard =
            original.size().clamp(SMALLEST_GUARD, LARGEST_GUARD).next_multiple_of(ALIGNMENT);
        let size = original.size().next_multiple_of(2) + 2 * guard + ALIGNMENT;
        let buffer = Buffer::new(original.device(), size)?;
        let front = guard + buffer.offset_like(original.start(), ALIGNMENT);

        // As any float, this is a negative number near 1, which nearly any arithmetic changes.
        let pattern = [0x91 + (number % 101) as u8, 0xbc + (number % 4) as u8];
        let mut pairs = Vec::new();
        pairs.try_reserve_exact(size / 2)?;
        pairs.resize(size / 2, pattern);
        let mut guarded =
            Self { original, members, buffer, front, expected: pairs.into_flattened() };
        for Member { elements, .. } in &guarded.members {
            elements.geometry.for_each_run(elements.memory.start() - original.start(), |run| {
                guarded.expected[front..][run.clone()].copy_from_slice(&bytes[run]);
            });
        }
        guarded.buffer.write(0, &guarded.expected)?;
        guarded.poison_guards(true);
        Ok(guarded)
    }

    /// What to add, wrapping, to an original's address to get its copy's.
    pub(super) fn shift(&self) -> usize {
        (self.buffer.memory().start() + self.front).wrapping_sub(self.original.start())
    }

    pub(super) fn owner(&self) -> Owner {
        self.buffer.owner()
    }

    /// True while a tensor in the copy is alive.
    pub(super) fn is_in_use(&self) -> bool {
        self.buffer.is_shared()
    }

    /// The member whose copy holds all of `memory`.
    pub(super) fn holder_of(&self, memory: Memory<'_>) -> Option<&Member<'a>> {
        let holds =
            |member: &&Member| self.buffer.memory().part(self.span(member)).contains(memory);
        self.members.iter().find(holds)
    }

    /// Where a member's copy is in the buffer.
    fn span(&self, member: &Member<'_>) -> Range<usize> {
        let start = self.front + (member.elements.memory.start() - self.original.start());
        start..start + member.elements.memory.size()
    }

    /// Whether something wrote the original's elements during the call, which never saw that.
    pub(super) fn has_original_changed(&self) -> Result<bool> {
        // SAFETY: the bytes are only compared, and are dropped before this returns.
        let now = unsafe { self.original.bytes() }?;
        Ok(self.members.iter().any(|Member { elements, .. }| {
            let start = elements.memory.start() - self.original.start();
            let before = &self.expected[self.front + start..];
            elements.geometry.any_run(|run| before[run.clone()] != now[start..][run])
        }))
    }

    /// Copies back what the call may write, and fails if it wrote anything else.
    pub(super) fn finish(&mut self, call: &Call<'_>) -> Result<()> {
        self.poison_guards(false);
        // SAFETY: the call is over, and the bytes are dropped before this returns.
        let now = unsafe { self.buffer.memory().bytes() }?;
        for member in self.members.iter().filter(|it| it.found.protection().is_none()) {
            let Elements { geometry, memory, .. } = &member.elements;
            let start = self.span(member).start;
            let mut written = Ok(());
            geometry.any_run(|run| {
                let old = &mut self.expected[start..][run.clone()];
                let new = &now[start..][run.clone()];
                // SAFETY: unchecked, the call would have written these bytes itself.
                written = unsafe { memory.part(run).write_changes(old, new) };
                old.copy_from_slice(new);
                written.is_err()
            });
            written?;
        }
        let Some(stray) = differing(&self.expected, &now) else { return Ok(()) };
        for member in &self.members {
            let span = self.span(member);
            let before = &self.expected[span.clone()];
            refuse_write(call, member.found, &member.elements.geometry, before, &now[span])?;
        }
        Err(self.outside(call, stray))
    }

    /// Describes writes to the bytes `stray` of the buffer, whose first and last are in no tensor.
    fn outside(&self, call: &Call<'_>, stray: Range<usize>) -> Error {
        let lowest = &self.members[0];
        let highest = self.members.iter().max_by_key(|it| self.span(it).end).unwrap_or(lowest);
        let end = self.span(highest).end;
        // A stray byte may equal the pattern's, so distances are rounded up to whole elements.
        let distance = |member: &Member, bytes: usize, to_edge: usize| {
            let element = member.elements.geometry.element;
            let count = bytes.div_ceil(element);
            let bound = if to_edge < element { "at least" } else { "up to" };
            format!("{bound} {} ({})", counted(count * element, "byte"), counted(count, "element"))
        };
        let (member, place) = if stray.end > end {
            let reach = distance(highest, stray.end - end, self.expected.len() - stray.end);
            (highest, format!("{reach} past its end"))
        } else if stray.start < self.front {
            let reach = distance(lowest, self.front - stray.start, stray.start);
            (lowest, format!("{reach} before its start"))
        } else {
            let around = self.members.iter().find(|it| self.span(it).contains(&stray.start));
            let member = around.unwrap_or(lowest);
            let element = member.elements.geometry.element;
            let offset = (stray.start - self.span(member).start) / element * element;
            (
                member,
                format!(
                    "in a gap between its elements, {} from the lowest",
                    counted(offset, "byte")
                ),
            )
        };
        let Found { place: argument, tensor, .. } = member.found;
        Error::runtime(format!("`{}` wrote outside {argument}, {place} ({tensor})", call.name()))
    }

    /// Under AddressSanitizer, a kernel that is built for it then stops at the stray access itself,
    /// be it a write or a read.
    fn poison_guards(&self, is_poisoned: bool) {
        type Mark = unsafe extern "C" fn(usize, usize);
        static FUNCTIONS: OnceCell<Option<(Mark, Mark)>> = OnceCell::new();
        // SAFETY: these are the functions' types.
        let functions = FUNCTIONS.get_or_init(|| unsafe {
            let poison = Library::GLOBAL.function("__asan_poison_memory_region");
            poison.zip(Library::GLOBAL.function("__asan_unpoison_memory_region"))
        });
        let memory = self.buffer.memory();
        let is_host = memory.device().device_type == device_type::CPU;
        let Some((poison, unpoison)) = functions.filter(|_| is_host) else { return };
        let mark = if is_poisoned { poison } else { unpoison };
        for guard in [0..self.front, self.front + self.original.size()..memory.size()] {
            // SAFETY: the range is in the buffer, which is unpoisoned before it is read or freed.
            unsafe { mark(memory.start() + guard.start, guard.len()) };
        }
    }
}

impl Drop for Guarded<'_> {
    fn drop(&mut self) {
        self.poison_guards(false);
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
