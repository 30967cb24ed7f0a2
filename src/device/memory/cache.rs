//! Decides when a device's idle memory is reused, waited for or freed.
//!
//! Work that Tenon cannot see may still use a dropped tensor, so its block waits for the whole
//! device. Such a wait breaks any capture, and a deleter may run inside one that Tenon cannot see.
//! So a drop only hands the block to the pool, and the wait comes later, and seldom.

use super::pool::{Block, Users};
use crate::device::Device;
use crate::device::backend::{Allocation, CaptureStatus, Handle, Memory};
use crate::env;
use crate::error::{Error, Result};
use crate::types::lock;

/// Whether the environment's stream is asked about a capture, before a wait for the device. Only
/// an allocation does that: elsewhere a host may have left a stale handle there.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Environment {
    Ask,
    Ignore,
}

impl Device {
    /// A block of at least `bytes`, ready for any work, or for work on `stream` if one is given.
    pub(super) fn obtain(
        &self,
        memory: Memory,
        bytes: usize,
        stream: Option<u64>,
    ) -> Result<Block> {
        let take = || lock(&self.pool).take(memory, bytes, stream);
        let mut cached = take();
        let is_worth_a_wait = cached.is_none() && lock(&self.pool).is_worth_a_wait(memory, bytes);
        if is_worth_a_wait && self.settle(Environment::Ask)? {
            cached = take();
        }
        if let Err(error) = self.trim_as(Environment::Ask) {
            let users = stream.map_or(Users::Nowhere, Users::Stream);
            cached.inspect(|&block| lock(&self.pool).put(block, users));
            return Err(error);
        }
        if let Some(block) = cached {
            return Ok(block);
        }
        let mut allocation = self.allocate(memory, bytes)?;
        if matches!(allocation, Allocation::OutOfMemory(_)) && self.release_all(Environment::Ask)? {
            allocation = self.allocate(memory, bytes)?;
        }
        match allocation {
            Allocation::At(address) => Ok(Block { address, bytes, memory }),
            Allocation::OutOfMemory(error) => Err(error),
        }
    }

    fn allocate(&self, memory: Memory, bytes: usize) -> Result<Allocation> {
        let mut made = None;
        let result = self.run_relaxed(|| {
            let allocation = self.backend.allocate(memory, bytes)?;
            if let Allocation::At(address) = allocation {
                made = Some(Block { address, bytes, memory });
            }
            Ok(allocation)
        });
        result.inspect_err(|_| drop(self.free(made)))
    }

    /// Frees all the blocks, which nothing uses, and gives the first failure.
    fn free(&self, blocks: impl IntoIterator<Item = Block>) -> Result<()> {
        let mut result = Ok(());
        for Block { address, memory, .. } in blocks {
            // SAFETY: the block came from `allocate`, and this is its only record.
            result = result.and(self.run_surely(|| unsafe { self.backend.free(memory, address) }));
        }
        result
    }

    /// Brings the pool back within its bounds, unless a capture is in the way.
    pub(in crate::device) fn trim(&self) -> Result<()> {
        self.trim_as(Environment::Ignore)
    }

    fn trim_as(&self, environment: Environment) -> Result<()> {
        let needs_trim = || lock(&self.pool).is_over_bound();
        if needs_trim() {
            self.free_settled(false)?;
            if needs_trim() && self.settle(environment)? {
                self.free_settled(false)?;
            }
        }
        Ok(())
    }

    /// Frees `all` the blocks that need no wait, or those past the bound. Not while Tenon captures.
    pub(in crate::device) fn free_settled(&self, all: bool) -> Result<()> {
        if self.runtime.captures().open > 0 {
            return Ok(());
        }
        let blocks = lock(&self.pool).evict(all);
        self.free(blocks)
    }

    /// Waits for the device, and frees all its idle memory.
    pub(crate) fn release_cache(&self) -> Result<()> {
        if self.is_inline || !self.is_used() {
            return Ok(());
        }
        if !self.settle(Environment::Ignore)? {
            return Err(Error::runtime("cannot release a device's cache during a capture"));
        }
        self.release_all(Environment::Ignore).map(drop)
    }

    /// Gives back all that it can, what streams keep for work too. False if there was nothing.
    fn release_all(&self, environment: Environment) -> Result<bool> {
        let queues = lock(&self.queues).clone();
        let taken = queues.into_iter().filter_map(|queue| Some((queue.take_holds()?, queue)));
        let held: Vec<_> = taken.collect();
        let mut has_released = !held.is_empty() || !lock(&self.pool).orphans.is_empty();
        if has_released {
            let settled = self.settle(environment);
            has_released = matches!(settled, Ok(true));
            for (holds, queue) in held {
                queue.end_wait(Some(holds), has_released);
            }
            settled?;
        }
        let needs_wait = lock(&self.pool).unsettled().next().is_some();
        if needs_wait {
            self.settle(environment)?;
        }
        let blocks = lock(&self.pool).evict(true);
        has_released |= !blocks.is_empty();
        self.free(blocks).map(|()| has_released)
    }

    /// Waits for the whole device. False, with no wait, if a capture is known to be under way.
    fn settle(&self, environment: Environment) -> Result<bool> {
        let used =
            || Ok::<_, Error>(self.runtime.devices()?.iter().filter(|other| other.is_used()));
        // Declared before the lock is taken, so that their deleters run after it is released.
        let mut orphans = Vec::new();
        let captures = self.runtime.captures();
        if captures.open > 0 {
            return Ok(false);
        }
        // On HIP the wait would break the captures of other devices too.
        for device in used()? {
            if device.has_host_capture(environment)? {
                return Ok(false);
            }
        }
        let (mark, all_devices) = {
            let mut pool = lock(&self.pool);
            orphans.append(&mut pool.orphans);
            (pool.mark(), pool.unsettled().any(|memory| memory != Memory::Device))
        };
        let mut devices = used()?.filter(|other| all_devices || other.id == self.id);
        let waited =
            devices.try_for_each(|other| other.run_relaxed(|| other.backend.wait_for_device()));
        let mut pool = lock(&self.pool);
        match waited {
            Ok(()) => pool.settle_device(mark, all_devices),
            Err(_) => pool.orphans.append(&mut orphans),
        }
        waited.map(|()| true)
    }

    /// Asks every stream that Tenon knows of.
    fn has_host_capture(&self, environment: Environment) -> Result<bool> {
        let queues = lock(&self.queues);
        let of_host = (environment == Environment::Ask).then(|| self.environment_stream());
        let known = queues.iter().filter_map(|queue| queue.usable_handle());
        self.run(|| {
            for stream in known.chain(of_host.flatten()).chain([Handle::default()]) {
                if self.backend.capture_status(stream)? != CaptureStatus::None {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// This thread's stream for kernels, unless it is a default stream, which is never captured.
    pub(super) fn environment_stream(&self) -> Option<Handle<'_>> {
        const LEGACY: usize = 1;
        let bits = env::stream::get(self.id) as usize;
        // SAFETY: a host sets only live streams there, while it allocates or calls kernels.
        (bits > LEGACY).then(|| unsafe { Handle::new(bits) })
    }
}
