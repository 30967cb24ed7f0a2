//! The core of the back end: devices, memory, streams and events.
#![forbid(unsafe_code)]

use super::Ascend;
use super::errors::{OUT_OF_MEMORY, UNANSWERED, UNSUPPORTED};
use super::kernels::MOST_BLOCKS;
use super::sys::*;
use crate::device::backends::pieces;
use crate::device::backends::status::read;
use crate::device::hal::*;
use crate::error::{Error, Result};
use std::ffi::c_int;
use std::sync::atomic::Ordering;

impl Ascend {
    /// 0 where the chip or the library cannot tell.
    fn device_fact(&self, device: i32, attribute: c_int) -> Result<i64> {
        let mut value = 0;
        if let Some(api) = &self.device_info {
            let status = api.aclrtGetDeviceInfo(device as u32, attribute, &mut value);
            self.messages.succeeded(status, &UNANSWERED)?;
        }
        Ok(value)
    }
}

impl Backend for Ascend {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn device_count(&self) -> i32 {
        self.contexts.len() as i32
    }

    fn identify(&self, device: i32) -> Result<Identity> {
        let total_memory = self.device_fact(device, ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE)? as usize;
        Ok(Identity { name: self.chip.clone(), architecture: self.chip.clone(), total_memory })
    }

    fn attribute(&self, device: i32, attribute: Attribute) -> Result<i64> {
        match attribute {
            Attribute::Multiprocessors => self.device_fact(device, ACL_DEV_ATTR_AICORE_CORE_NUM),
            Attribute::L2Bytes => self.device_fact(device, ACL_DEV_ATTR_L2_CACHE_SIZE),
            Attribute::Grid(0) => Ok(MOST_BLOCKS.into()),
            Attribute::Grid(_) | Attribute::Block(_) | Attribute::ThreadsPerBlock => Ok(1),
            _ => Ok(0),
        }
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        Some(self.captures.as_ref()?)
    }

    fn kernels(&self) -> Option<&dyn Kernels> {
        Some(self.launcher.as_ref()?)
    }

    fn current_device(&self) -> Result<i32> {
        let mut device = 0;
        let status = self.core.aclrtGetDevice(&mut device);
        Ok(if self.messages.succeeded(status, &[ACL_ERROR_RT_CONTEXT_NULL])? { device } else { 0 })
    }

    fn set_current_device(&self, device: i32) -> Result<()> {
        self.switch_to(device, ContextHandle::default())?;
        super::contexts::forget_replaced();
        Ok(())
    }

    fn enter(&self, device: i32, context: ContextHandle) -> Result<Entered> {
        self.switch_to(device, context)
    }

    fn leave(&self, entered: &Entered) -> Result<()> {
        self.switch_back(entered.context)
    }

    fn wait_for_device(&self) -> Result<()> {
        self.wait_for_each_context()
    }

    /// Enables both directions, since ACL's copies between two devices need both.
    fn enable_peer_access(&self, device: i32, peer: i32) -> Result<bool> {
        let Some(api) = &self.peers else { return Ok(false) };
        if self.are_peers(device, peer).load(Ordering::Acquire) {
            return Ok(true);
        }
        let mut is_possible = 0;
        let status = api.aclrtDeviceCanAccessPeer(&mut is_possible, device, peer);
        if !self.messages.succeeded(status, &UNSUPPORTED)? || is_possible == 0 {
            return Ok(false);
        }
        api.aclrtDeviceEnablePeerAccess(peer, 0)?;
        let entered = self.switch_to(peer, ContextHandle::default())?;
        // Making the `Error` takes ACL's text now, before a failed switch can replace it.
        let enabled = api.aclrtDeviceEnablePeerAccess(device, 0).map_err(Error::from);
        let restored = self.switch_back(entered.context);
        enabled?;
        restored?;
        self.are_peers(device, peer).store(true, Ordering::Release);
        Ok(true)
    }

    /// A chip has HBM or DDR, and reports a total of 0 for the other.
    fn free_memory(&self) -> Result<usize> {
        let mut free = 0;
        let mut total = 0;
        self.core.aclrtGetMemInfo(ACL_HBM_MEM, &mut free, &mut total)?;
        if total == 0 {
            self.core.aclrtGetMemInfo(ACL_DDR_MEM, &mut free, &mut total)?;
        }
        Ok(free)
    }

    fn allocate(&self, memory: Memory, bytes: usize) -> Result<Allocated> {
        let mut address = 0;
        let status = match memory {
            Memory::Device => self.core.aclrtMalloc(&mut address, bytes, ACL_MEM_MALLOC_HUGE_FIRST),
            Memory::Pinned => self.core.aclrtMallocHost(&mut address, bytes),
            Memory::Managed => return Err(unsupported("managed memory")),
        };
        match status {
            Ok(()) => Ok(Allocated::At(address)),
            Err(failure) if OUT_OF_MEMORY.contains(&failure.code) => {
                Ok(Allocated::OutOfMemory(failure.into()))
            }
            Err(failure) => Err(failure.into()),
        }
    }

    fn free(&self, memory: Memory, segment: Unique<kind::Segment>) -> Result<()> {
        Ok(match memory {
            Memory::Pinned => self.core.aclrtFreeHost(segment),
            Memory::Device | Memory::Managed => self.core.aclrtFree(segment),
        }?)
    }

    fn is_pinned(&self, address: usize) -> Result<bool> {
        let Some(api) = &self.pointers else { return Ok(false) };
        let found: aclrtPtrAttributes = read(|out| api.aclrtPointerGetAttributes(address, out))?;
        Ok(matches!(
            found.location.r#type,
            ACL_MEM_LOCATION_TYPE_HOST | ACL_MEM_LOCATION_TYPE_HOST_NUMA
        ))
    }

    fn copy(&self, transfer: Transfer, policy: CopyPolicy) -> Result<bool> {
        self.try_copy(transfer, policy)
    }

    fn fill(&self, fill: Fill) -> Result<()> {
        // Host memory gets here only in a capture. ACL has no asynchronous host-to-host copy.
        if fill.path().to == Side::Host {
            return Err(Error::value("a capture cannot record a fill of host memory on Ascend"));
        }
        pieces::fill(self, fill)
    }

    /// ACL documents its priority parameter as reserved, so all streams have the same priority.
    fn create_stream(&self, _priority: i32) -> Result<Unique<kind::Stream>> {
        read(|out| self.core.aclrtCreateStream(out))
    }

    /// ACL cannot report a stream's device, but refuses work on it under any context but its own.
    fn adopt_stream<'a>(&self, device: i32, stream: StreamHandle<'a>) -> Result<Adopted<'a>> {
        // DLPack's numbers for CUDA's special streams, which ACL would follow as pointers.
        let stream = match stream.bits() {
            StreamHandle::LEGACY => Handle::null(stream.backend()),
            StreamHandle::PER_THREAD => {
                return Err(Error::value("Ascend has no per-thread stream (handle 2)"));
            }
            _ => stream,
        };
        Ok(Adopted { stream, context: self.context_of(device, stream)? })
    }

    fn wait_for_stream(&self, stream: StreamHandle) -> Result<()> {
        Ok(self.core.aclrtSynchronizeStream(stream)?)
    }

    fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool> {
        Ok(read(|out| self.core.aclrtStreamQuery(stream, out))? == ACL_STREAM_STATUS_COMPLETE)
    }

    /// Only the "Ex" events can be recorded more than once.
    fn create_event(&self, is_timed: bool) -> Result<Unique<kind::Event>> {
        let flags = ACL_EVENT_SYNC | if is_timed { ACL_EVENT_TIME_LINE } else { 0 };
        read(|out| self.core.aclrtCreateEventExWithFlag(out, flags))
    }

    fn record_event(&self, event: EventHandle, stream: StreamHandle) -> Result<()> {
        Ok(self.core.aclrtRecordEvent(event, stream)?)
    }

    fn order_after_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        Ok(self.core.aclrtStreamWaitEvent(stream, event)?)
    }

    fn wait_for_event(&self, event: EventHandle) -> Result<()> {
        Ok(self.core.aclrtSynchronizeEvent(event)?)
    }

    fn is_event_done(&self, event: EventHandle) -> Result<bool> {
        let status = read(|out| self.core.aclrtQueryEventStatus(event, out))?;
        Ok(status == ACL_EVENT_RECORDED_STATUS_COMPLETE)
    }

    fn elapsed(&self, start: EventHandle, end: EventHandle) -> Result<Option<f64>> {
        if !(self.is_event_done(end)? && self.is_event_done(start)?) {
            return Ok(None);
        }
        let milliseconds = read(|out| self.core.aclrtEventElapsedTime(out, start, end))?;
        Ok(Some(milliseconds.into()))
    }

    fn destroy(&self, resource: Resource) -> Result<()> {
        Ok(match (resource, &self.captures, &self.launcher) {
            (Resource::Stream(stream), ..) => self.core.aclrtDestroyStream(stream),
            (Resource::Event(event), ..) => self.core.aclrtDestroyEvent(event),
            (Resource::Graph(model), Some(api), _) => api.aclmdlRIDestroy(model),
            (Resource::Image(image), _, Some(launcher)) => {
                image.unload(|binary| launcher.unload(binary))
            }
            _ => unreachable!("only a part that is present makes handles"),
        }?)
    }
}
