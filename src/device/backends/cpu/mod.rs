//! The host as a device, whose streams run their work at once.

use crate::abi::device_type::CPU;
use crate::device::hal::*;
use crate::device::layout::host_copy;
use crate::error::{Error, Result};
use crate::object::Owner;
use crate::os::{self, malloc};
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

pub(super) const FAMILY: Family = Family {
    title: "CPU",
    names: &["cpu"],
    memories: &[(Memory::Device, CPU)],
    alias: None,
    capabilities: Capabilities { is_cpu: true, ..Capabilities::ACCELERATOR },
    start: |id| Ok(Box::new(Cpu { id, started: Instant::now() })),
};

const ALIGNMENT: usize = 64;

struct Cpu {
    id: BackendId,
    started: Instant,
}

/// What a handle points at. An event's is the time of its latest record, in nanoseconds; a stream's
/// only gives it a distinct address. Relaxed: a time guards no other data.
type Stamp = AtomicU64;

impl Cpu {
    fn new_stamp<K>(&self) -> Unique<K> {
        let stamp = Box::into_raw(Box::<Stamp>::default());
        // SAFETY: the box lives until `destroy`.
        unsafe { Unique::new(self.id, stamp as usize) }
    }

    fn stamp<'a>(&self, event: EventHandle<'a>) -> &'a Stamp {
        let stamp = event.bits_for(self.id) as *const Stamp;
        // SAFETY: `new_stamp` made every event of this back end, and this one is live for `'a`.
        unsafe { stamp.as_ref() }.expect("an event is not NULL")
    }
}

/// Memory that is not cleared, with the owner that frees it.
#[inline]
pub(crate) fn allocate(bytes: usize) -> Result<(usize, Owner)> {
    let data = malloc::allocate_aligned(bytes, ALIGNMENT);
    if data.is_null() {
        return Err(Error::no_memory(format_args!("a tensor of {bytes} bytes")));
    }
    // SAFETY: it is a block for `free`.
    Ok((data as usize, unsafe { Owner::new(data, Some(malloc::free)) }))
}

impl Backend for Cpu {
    fn describe(&self) -> String {
        format!("built in, version {}", env!("CARGO_PKG_VERSION"))
    }

    fn device_count(&self) -> i32 {
        1
    }

    fn identify(&self, _: i32) -> Result<Identity> {
        Ok(Identity {
            name: crate::os::processor_name(),
            architecture: std::env::consts::ARCH.into(),
            total_memory: os::total_memory(),
        })
    }

    fn attribute(&self, _: i32, attribute: Attribute) -> Result<i64> {
        Ok(match attribute {
            Attribute::Multiprocessors => {
                std::thread::available_parallelism().map_or(1, |count| count.get() as i64)
            }
            Attribute::WarpSize => 1,
            Attribute::L2Bytes => os::l2_cache_size() as i64,
            _ => 0,
        })
    }

    fn current_device(&self) -> Result<i32> {
        Ok(0)
    }

    fn set_current_device(&self, _: i32) -> Result<()> {
        Ok(())
    }

    fn enter(&self, _: i32, _: ContextHandle) -> Result<Entered> {
        Ok(Entered::default())
    }

    fn leave(&self, _: &Entered) -> Result<()> {
        Ok(())
    }

    fn wait_for_device(&self) -> Result<()> {
        Ok(())
    }

    fn free_memory(&self) -> Result<usize> {
        Ok(os::free_memory())
    }

    fn allocate(&self, _: Memory, bytes: usize) -> Result<Allocated> {
        match allocate(bytes) {
            Ok((address, owner)) => {
                // `free` takes the owner's place.
                std::mem::forget(owner);
                Ok(Allocated::At(address))
            }
            Err(error) => Ok(Allocated::OutOfMemory(error)),
        }
    }

    fn free(&self, _: Memory, segment: Unique<kind::Segment>) -> Result<()> {
        let address = segment.handle().bits_for(self.id);
        // SAFETY: `allocate` made every segment of this back end, and nothing else uses this one.
        unsafe { malloc::free(address as *mut c_void) };
        Ok(())
    }

    fn is_pinned(&self, _: usize) -> Result<bool> {
        Ok(true)
    }

    fn copy(&self, transfer: Transfer, _: CopyPolicy) -> Result<bool> {
        assert!(transfer.stream().backend() == self.id);
        // SAFETY: a `Transfer` for this back end is between disjoint parts of the host's memory.
        unsafe { host_copy::copy(transfer.plan()) };
        Ok(true)
    }

    fn fill(&self, fill: Fill) -> Result<()> {
        assert!(fill.stream().backend() == self.id);
        // SAFETY: a `Fill` for this back end is of the host's memory, and its element lies outside.
        unsafe { host_copy::fill(fill.plan(), fill.element()) };
        Ok(())
    }

    fn create_stream(&self, _: i32) -> Result<Unique<kind::Stream>> {
        Ok(self.new_stamp())
    }

    fn adopt_stream<'a>(&self, _: i32, stream: StreamHandle<'a>) -> Result<Adopted<'a>> {
        Ok(Adopted { stream, context: Handle::default() })
    }

    fn wait_for_stream(&self, _: StreamHandle) -> Result<()> {
        Ok(())
    }

    fn is_stream_idle(&self, _: StreamHandle) -> Result<bool> {
        Ok(true)
    }

    fn create_event(&self, _: bool) -> Result<Unique<kind::Event>> {
        Ok(self.new_stamp())
    }

    fn record_event(&self, event: EventHandle, _: StreamHandle) -> Result<()> {
        let now = self.started.elapsed().as_nanos() as u64;
        self.stamp(event).store(now, Ordering::Relaxed);
        Ok(())
    }

    fn order_after_event(&self, _: StreamHandle, _: EventHandle) -> Result<()> {
        Ok(())
    }

    fn wait_for_event(&self, _: EventHandle) -> Result<()> {
        Ok(())
    }

    fn is_event_done(&self, _: EventHandle) -> Result<bool> {
        Ok(true)
    }

    fn elapsed(&self, start: EventHandle, end: EventHandle) -> Result<Option<f64>> {
        let start = self.stamp(start).load(Ordering::Relaxed) as i64;
        let end = self.stamp(end).load(Ordering::Relaxed) as i64;
        Ok(Some((end - start) as f64 / 1e6))
    }

    fn destroy(&self, resource: Resource) -> Result<()> {
        let stamp = match resource {
            Resource::Stream(stream) => stream.handle().bits_for(self.id),
            Resource::Event(event) => event.handle().bits_for(self.id),
            Resource::Graph(_) | Resource::Image(_) => return Ok(()),
        };
        // Safe code can make a NULL one, with `as_output_of`.
        if stamp != 0 {
            // SAFETY: `new_stamp` made every other `Unique` stream and event of this back end.
            drop(unsafe { Box::from_raw(stamp as *mut Stamp) });
        }
        Ok(())
    }
}

#[test]
fn destroying_a_null_handle_frees_nothing() {
    let cpu = Cpu { id: FAMILY.id(), started: Instant::now() };
    let mut stream = Unique::<kind::Stream>::default();
    stream.as_output_of(cpu.id);
    assert!(cpu.destroy(stream.into()).is_ok());
}
