//! The back end of any driver with CUDA's design, which HIP shares.

mod capture;
mod copy;
mod sys;
mod table;
mod vendor;

pub(super) use sys::{Names, code};
pub(super) use table::{
    DriverFile, Errors, Status, driver_table, failure, read, succeeded, text_at, text_in,
};
pub(super) use vendor::{Rows, Vendor};

use super::backend::*;
use super::copy::Plan;
use crate::error::{Error, Lossy, Result};
use std::ffi::{CStr, c_int, c_void};
use sys::*;

struct Driver<V> {
    common: Common,
    vendor: V,
    /// The driver's own number for each device.
    devices: Vec<c_int>,
    description: String,
}

pub(super) fn start<V: Vendor>() -> Result<Box<dyn Backend>, Unusable> {
    let unusable = |why: Error, file| Unusable { why: Lossy(why.message()).to_string(), file };
    let file = V::open().map_err(|why| unusable(why, None))?;
    let names = V::names(file);
    let path = file.path_of(names.init);
    start_in::<V>(file, &names, path.as_deref().unwrap_or_default())
        .map_err(|why| unusable(why, path))
}

/// Binds every symbol before calling any, so that a driver that lacks one is never started.
fn start_in<V: Vendor>(file: DriverFile, names: &Names, path: &str) -> Result<Box<dyn Backend>> {
    let errors = V::errors(file)?;
    let (common, mut vendor) = (Common::load(file, errors, names)?, V::load(file, errors)?);
    let version = read(|out| common.version(out))?;
    let [found, oldest] = [version, V::OLDEST_VERSION].map(|version| {
        let (major, minor) = V::split_version(version);
        format!("{major}.{minor} ({version})")
    });
    if version < V::OLDEST_VERSION {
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
    Ok(Box::new(Driver { common, vendor, devices, description }))
}

impl<V: Vendor> Backend for Driver<V> {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn device_count(&self) -> i32 {
        self.devices.len() as i32
    }

    fn identify(&self, device: i32) -> Result<Identity> {
        let (number, mut name) = (self.devices[device as usize], [0; 256]);
        // SAFETY: the buffer has that size.
        unsafe { self.common.device_name(name.as_mut_ptr(), name.len() as c_int, number) }?;
        Ok(Identity {
            name: text_in(&name),
            architecture: self.vendor.architecture(device, &|what| self.attribute(device, what))?,
            total_memory: read(|out| self.common.device_memory(out, number))?,
        })
    }

    fn attribute(&self, device: i32, attribute: Attribute) -> Result<i64> {
        let (code, number) = (V::attribute_code(attribute), self.devices[device as usize]);
        read(|out| self.common.device_attribute(out, code, number)).map(i64::from)
    }

    fn current_device(&self) -> Result<i32> {
        self.vendor.current_device()
    }

    fn set_current_device(&self, device: i32) -> Result<()> {
        self.vendor.set_current_device(device)
    }

    fn enter(&self, device: i32) -> Result<Entered> {
        self.vendor.enter(device)
    }

    fn leave(&self, entered: Entered) -> Result<()> {
        self.vendor.leave(entered)
    }

    fn relax(&self) -> Result<i32> {
        let mut mode = CAPTURE_RELAXED;
        self.common.capture_exchange_mode(&mut mode)?;
        Ok(mode)
    }

    fn restore_capture_mode(&self, mode: i32) -> Result<()> {
        let restore = || self.common.capture_exchange_mode(&mut { mode });
        Ok(restore().inspect_err(|_| _ = restore())?)
    }

    fn wait_for_device(&self) -> Result<()> {
        Ok(self.common.device_synchronize()?)
    }

    fn allocate(&self, memory: Memory, bytes: usize) -> Result<Allocation> {
        let mut address = 0;
        let status = match memory {
            Memory::Device => self.common.allocate(&mut address, bytes),
            Memory::Pinned => self.common.allocate_pinned(&mut address, bytes, PINNED_PORTABLE),
            Memory::Managed => self.vendor.allocate_managed(&mut address, bytes)?,
        };
        match status {
            Ok(()) => Ok(Allocation::At(address)),
            Err(why) if why.code == code::OUT_OF_MEMORY => Ok(Allocation::OutOfMemory(why.into())),
            Err(why) => Err(why.into()),
        }
    }

    unsafe fn free(&self, memory: Memory, address: usize) -> Result<()> {
        // SAFETY: by the caller's promise.
        Ok(unsafe {
            match memory {
                Memory::Pinned => self.common.free_pinned(address),
                Memory::Device | Memory::Managed => self.common.free(address),
            }
        }?)
    }

    fn is_pinned(&self, address: usize) -> Result<bool> {
        self.vendor.is_pinned(address)
    }

    unsafe fn copy(
        &self,
        plan: &Plan,
        route: Route,
        insist: Insist,
        stream: Handle,
    ) -> Result<bool> {
        // SAFETY: by the caller's promise.
        unsafe { self.copy_in_pieces(plan, route, insist, stream) }
    }

    unsafe fn fill(&self, plan: &Plan, element: &[u8], route: Route, stream: Handle) -> Result<()> {
        // SAFETY: by the caller's promise.
        unsafe { self.fill_by_doubling(plan, element, route, stream) }
    }

    fn create_stream(&self) -> Result<Handle<'static>> {
        read(|out| self.common.stream_create(out, STREAM_NON_BLOCKING))
    }

    fn adopt_stream<'a>(&self, device: i32, stream: Handle<'a>) -> Result<Handle<'a>> {
        match stream.bits() {
            STREAM_LEGACY if V::HAS_FRAGILE_NULL_STREAM => Ok(Handle::default()),
            0 | STREAM_LEGACY => Ok(stream),
            STREAM_PER_THREAD => Err(Error::value(
                "the per-thread stream (handle 2) cannot be wrapped: it differs on each thread",
            )),
            _ if self.vendor.owns_stream(device, stream)? => Ok(stream),
            _ => Err(Error::value(format!(
                "the stream belongs to another device or context than device {device}'s"
            ))),
        }
    }

    fn breaks_captures(&self, stream: Handle) -> bool {
        V::HAS_FRAGILE_NULL_STREAM && stream.bits() == 0
    }

    fn wait_for_stream(&self, stream: Handle) -> Result<()> {
        Ok(self.common.stream_synchronize(stream)?)
    }

    fn is_stream_idle(&self, stream: Handle) -> Result<bool> {
        succeeded(self.common.stream_query(stream), &[code::NOT_READY])
    }

    fn capture_status(&self, stream: Handle) -> Result<CaptureStatus> {
        let mut status = STATUS_NONE;
        if !succeeded(self.common.capture_status(stream, &mut status), &[code::CAPTURE_IMPLICIT])? {
            return Ok(CaptureStatus::Active);
        }
        Ok(match status {
            STATUS_NONE => CaptureStatus::None,
            STATUS_ACTIVE => CaptureStatus::Active,
            _ => CaptureStatus::Invalidated,
        })
    }

    fn create_event(&self) -> Result<Handle<'static>> {
        read(|out| self.common.event_create(out, 0))
    }

    fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        Ok(self.common.event_record(event, stream)?)
    }

    fn order_after_event(&self, stream: Handle, event: Handle) -> Result<()> {
        Ok(self.common.stream_wait_event(stream, event, 0)?)
    }

    fn wait_for_event(&self, event: Handle) -> Result<()> {
        Ok(self.common.event_synchronize(event)?)
    }

    fn is_event_done(&self, event: Handle) -> Result<bool> {
        succeeded(self.common.event_query(event), &[code::NOT_READY])
    }

    fn elapsed(&self, start: Handle, end: Handle) -> Result<f64> {
        read(|out| self.common.event_elapsed(out, start, end)).map(f64::from)
    }

    unsafe fn destroy(&self, resource: Resource, handle: Handle) -> Result<()> {
        // SAFETY: by the caller's promise.
        Ok(unsafe {
            match resource {
                Resource::Stream => self.common.stream_destroy(handle),
                Resource::Event => self.common.event_destroy(handle),
                Resource::Graph => self.common.executable_destroy(handle),
                Resource::Image => self.common.module_unload(handle),
            }
        }?)
    }

    fn begin_capture(&self, stream: Handle) -> Result<()> {
        // A driver's own refusal says that the stream is capturing, which it is not.
        if stream.bits() <= STREAM_LEGACY {
            return Err(Error::runtime("the default stream cannot be captured; create a stream"));
        }
        Ok(self.common.capture_begin(stream, CAPTURE_RELAXED)?)
    }

    fn end_capture(&self, stream: Handle, wants_graph: bool) -> Ended {
        self.end_and_recover(stream, wants_graph)
    }

    fn launch_graph(&self, graph: Handle, stream: Handle) -> Result<()> {
        Ok(self.common.graph_launch(graph, stream)?)
    }

    unsafe fn load_image(&self, image: *const c_void) -> Result<Handle<'static>> {
        // SAFETY: by the caller's promise.
        unsafe { self.vendor.load_image(image) }
    }

    fn find_kernel(&self, image: Handle, name: &CStr) -> Result<Handle<'static>> {
        // SAFETY: the name is a C string.
        read(|out| unsafe { self.common.module_function(out, image, name.as_ptr()) })
    }

    fn parameter_sizes(&self, kernel: Handle) -> Result<Option<Vec<usize>>> {
        self.vendor.parameter_sizes(kernel)
    }

    fn allow_shared_memory(&self, kernel: Handle, bytes: i32) -> Result<()> {
        self.vendor.allow_shared_memory(kernel, bytes)
    }

    unsafe fn launch(
        &self,
        kernel: Handle,
        launch: &Launch,
        values: &[*const c_void],
        stream: Handle,
    ) -> Result<()> {
        V::check_launch(launch)?;
        let Launch { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes, attributes } = *launch;
        // SAFETY: by the caller's promise.
        unsafe {
            if !attributes.is_empty() {
                return self.vendor.launch_with_attributes(kernel, launch, values, stream);
            }
            let (values, extra) = (values.as_ptr(), std::ptr::null());
            self.common.launch(
                kernel,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                shared_bytes,
                stream,
                values,
                extra,
            )?;
        }
        Ok(())
    }
}
