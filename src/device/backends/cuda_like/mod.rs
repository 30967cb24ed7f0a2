//! The back end of any driver with CUDA's design, which HIP shares.

mod sys;

mod vendor;

mod capture;
mod kernels;
mod memory;

pub(super) use sys::{Names, PriorityNames, UploadNames, code};
pub(super) use vendor::Vendor;

use super::loader::{self, DriverFile};
use super::pieces;
use super::status::{read, succeeded};
use crate::device::hal::*;
use crate::error::{Error, Result};
use std::ffi::c_int;
use sys::*;

struct Driver<V> {
    common: Common,
    uploads: Option<Uploads>,
    priorities: Option<Priorities>,
    vendor: V,
    /// The driver's own number for each device.
    devices: Vec<c_int>,
    description: String,
}

pub(super) fn start<V: Vendor>(id: BackendId) -> Result<Box<dyn Backend>, Unusable> {
    loader::start(id, &V::SEARCH, start_driver::<V>)
}

/// Binds every symbol before calling any, so that a driver that lacks one is never started.
fn start_driver<V: Vendor>(file: DriverFile, path: &str) -> Result<Driver<V>> {
    let errors = V::errors(file)?;
    let common = Common::load(file, errors, &V::names(file))?;
    let mut vendor = V::load(file, errors)?;
    let version = read(|out| common.version(out))?;
    let show = |version| {
        let (major, minor) = V::split_version(version);
        format!("{major}.{minor} ({version})")
    };
    let found = show(version);
    if version < V::OLDEST_VERSION {
        let oldest = show(V::OLDEST_VERSION);
        return Err(Error::runtime(format!(
            "the driver, version {found}, is too old: {oldest} is needed"
        )));
    }
    common.init(0)?;
    let count = read(|out| common.device_count(out))?;
    if count <= 0 {
        return Err(Error::runtime("the driver finds no device"));
    }
    let devices = (0..count).map(|ordinal| read(|out| common.device_get(out, ordinal)));
    let devices = devices.collect::<Result<Vec<_>>>()?;
    vendor.set_devices(&devices);
    let description = format!("{path}, version {found}");
    let uploads = Uploads::load(file, errors, &V::UPLOAD_NAMES).ok();
    let priorities = Priorities::load(file, errors, &V::PRIORITY_NAMES).ok();
    Ok(Driver { common, uploads, priorities, vendor, devices, description })
}

impl<V> Driver<V> {
    fn raw_attribute(&self, device: i32, code: c_int) -> Result<c_int> {
        read(|out| self.common.device_attribute(out, code, self.devices[device as usize]))
    }
}

impl<V: Vendor> Backend for Driver<V> {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn device_count(&self) -> i32 {
        self.devices.len() as i32
    }

    fn identify(&self, device: i32) -> Result<Identity> {
        let number = self.devices[device as usize];
        Ok(Identity {
            name: self.common.name_of(number)?,
            architecture: self.vendor.architecture(device, &|what| self.attribute(device, what))?,
            total_memory: read(|out| self.common.device_memory(out, number))?,
        })
    }

    fn pci_bus_id(&self, device: i32) -> Result<String> {
        self.common.bus_id_of(self.devices[device as usize])
    }

    fn attribute(&self, device: i32, attribute: Attribute) -> Result<i64> {
        match (attribute, self.raw_attribute(device, V::attribute_code(attribute))?) {
            // HIP 6.0 and 6.2 report no opt-in limit.
            (Attribute::SharedPerBlockOptIn, 0) => {
                self.attribute(device, Attribute::SharedPerBlock)
            }
            (_, value) => Ok(value.into()),
        }
    }

    fn graphs(&self) -> Option<&dyn Graphs> {
        Some(self)
    }

    fn kernels(&self) -> Option<&dyn Kernels> {
        Some(self)
    }

    fn current_device(&self) -> Result<i32> {
        self.vendor.current_device()
    }

    fn set_current_device(&self, device: i32) -> Result<()> {
        self.vendor.set_current_device(device)
    }

    fn enter(&self, device: i32, context: ContextHandle) -> Result<Entered> {
        self.vendor.enter(device, context)
    }

    fn leave(&self, entered: &Entered) -> Result<()> {
        self.vendor.leave(entered)
    }

    fn wait_for_device(&self) -> Result<()> {
        Ok(self.common.device_synchronize()?)
    }

    fn enable_peer_access(&self, device: i32, peer: i32) -> Result<bool> {
        self.vendor.enable_peer_access(device, peer)
    }

    fn free_memory(&self) -> Result<usize> {
        read(|out| self.common.memory_info(out, &mut 0))
    }

    fn allocate(&self, memory: Memory, bytes: usize) -> Result<Allocated> {
        let mut address = 0;
        let status = match memory {
            Memory::Device => self.common.allocate(&mut address, bytes),
            Memory::Pinned => self.common.allocate_pinned(&mut address, bytes, PINNED_PORTABLE),
            Memory::Managed => self.vendor.allocate_managed(&mut address, bytes)?,
        };
        memory::allocated(status, address)
    }

    fn free(&self, memory: Memory, segment: Unique<kind::Segment>) -> Result<()> {
        Ok(match memory {
            Memory::Pinned => self.common.free_pinned(segment),
            Memory::Device | Memory::Managed => self.common.free(segment),
        }?)
    }

    fn is_pinned(&self, address: usize) -> Result<bool> {
        self.vendor.is_pinned(address)
    }

    fn device_of(&self, address: usize) -> Result<Option<i32>> {
        self.vendor.device_of(address)
    }

    fn copy(&self, transfer: Transfer, policy: CopyPolicy) -> Result<bool> {
        pieces::copy(self, transfer, policy)
    }

    fn fill(&self, fill: Fill) -> Result<()> {
        pieces::fill(self, fill)
    }

    fn create_stream(&self, priority: i32) -> Result<Unique<kind::Stream>> {
        read(|out| match &self.priorities {
            Some(api) if priority != 0 => api.stream_create(out, STREAM_NON_BLOCKING, priority),
            _ => self.common.stream_create(out, STREAM_NON_BLOCKING),
        })
    }

    fn adopt_stream<'a>(&self, device: i32, stream: StreamHandle<'a>) -> Result<Adopted<'a>> {
        let in_primary = |stream| Ok(Adopted { stream, context: Handle::default() });
        match stream.bits() {
            StreamHandle::LEGACY if V::HAS_FRAGILE_NULL_STREAM => {
                in_primary(Handle::null(stream.backend()))
            }
            0 | StreamHandle::LEGACY => in_primary(stream),
            StreamHandle::PER_THREAD => Err(Error::value(
                "the per-thread stream (handle 2) cannot be wrapped: it differs on each thread",
            )),
            _ => match self.vendor.context_of(device, stream)? {
                Some(context) => Ok(Adopted { stream, context }),
                None => Err(Error::value(format!(
                    "the stream belongs to another device than device {device}"
                ))),
            },
        }
    }

    fn wait_for_stream(&self, stream: StreamHandle) -> Result<()> {
        Ok(self.common.stream_synchronize(stream)?)
    }

    fn is_stream_idle(&self, stream: StreamHandle) -> Result<bool> {
        succeeded(self.common.stream_query(stream), &[code::NOT_READY])
    }

    fn create_event(&self, is_timed: bool) -> Result<Unique<kind::Event>> {
        read(|out| self.common.event_create(out, if is_timed { 0 } else { EVENT_WITHOUT_TIMING }))
    }

    fn record_event(&self, event: EventHandle, stream: StreamHandle) -> Result<()> {
        Ok(self.common.event_record(event, stream)?)
    }

    fn order_after_event(&self, stream: StreamHandle, event: EventHandle) -> Result<()> {
        Ok(self.common.stream_wait_event(stream, event, 0)?)
    }

    fn wait_for_event(&self, event: EventHandle) -> Result<()> {
        Ok(self.common.event_synchronize(event)?)
    }

    fn is_event_done(&self, event: EventHandle) -> Result<bool> {
        succeeded(self.common.event_query(event), &[code::NOT_READY])
    }

    fn elapsed(&self, start: EventHandle, end: EventHandle) -> Result<Option<f64>> {
        let mut milliseconds = 0.0;
        let status = self.common.event_elapsed(&mut milliseconds, start, end);
        Ok(succeeded(status, &[code::NOT_READY])?.then_some(milliseconds.into()))
    }

    fn destroy(&self, resource: Resource) -> Result<()> {
        Ok(match resource {
            Resource::Stream(stream) => self.common.stream_destroy(stream),
            Resource::Event(event) => self.common.event_destroy(event),
            Resource::Graph(graph) => self.common.executable_destroy(graph),
            Resource::Image(image) => image.unload(|module| self.common.module_unload(module)),
        }?)
    }
}
