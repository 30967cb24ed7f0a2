//! Points in a stream's work.

use crate::handle::{SharedHandle, create};
use crate::runtime::{check, output};
use crate::{Device, Result, Stream};
use std::time::Duration;

/// A point in a stream's work, by which to order other streams, or to time the device.
///
/// ```
/// use tenon::{Device, Event, Stream};
///
/// let first = Stream::new(Device::CPU)?;
/// let second = Stream::new(Device::CPU)?;
/// let ready = Event::new(Device::CPU)?;
/// ready.record(&first)?;
/// second.wait(&ready)?;
/// assert!(ready.is_done()?);
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Event(pub(super) SharedHandle);

impl Event {
    /// Creates an event. Until it is recorded it counts as done.
    pub fn new(device: Device) -> Result<Self> {
        // SAFETY: the function takes only numbers.
        unsafe { create!(TenonEventCreate(device.device_type, device.id)) }.map(Self)
    }

    /// Records all the work so far on a stream, which must be of the same device.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the handles are an event and a stream.
        unsafe { check!(TenonEventRecord(self.0.raw(), stream.handle.raw())) }
    }

    /// The driver's own handle, to wait for or query. It lives as long as this event.
    pub fn native(&self) -> Result<*mut std::ffi::c_void> {
        // SAFETY: the handle is an event.
        unsafe { output!(TenonEventGetNative(self.0.raw())) }
    }

    /// Waits until it is done.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is an event.
        unsafe { check!(TenonEventSynchronize(self.0.raw())) }
    }

    /// Whether it is done, without waiting.
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the handle is an event.
        unsafe { output!(TenonEventIsDone(self.0.raw())) }.map(|done| done != 0)
    }

    /// Waits for both events, and gives the device's time from `earlier` to this one, or zero if
    /// this one came first.
    pub fn duration_since(&self, earlier: &Self) -> Result<Duration> {
        // SAFETY: the handles are events.
        let milliseconds = unsafe { output!(TenonEventElapsed(earlier.0.raw(), self.0.raw())) }?;
        Ok(Duration::try_from_secs_f64(milliseconds / 1e3).unwrap_or_default())
    }
}
