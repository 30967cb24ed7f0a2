//! Queues of work on one device.

use super::graph::{note_arguments, submit};
use crate::args::BorrowKind;
use crate::function::{drop_boxed, returned};
use crate::handle::{SharedHandle, create};
use crate::runtime::{check, output};
use crate::sys::TenonAccess::{kTenonAccessRead, kTenonAccessReadWrite};
use crate::tensor::{Layout, Uses};
use crate::{
    Args, DataType, Device, Element, Event, FromValue, Function, Result, Tensor, TensorView,
};
use std::ffi::c_void;

/// A queue of work on one device. It keeps the tensors that it is given until their work is done,
/// and has no order with any other stream. The CPU's streams run their work at once.
///
/// ```
/// use tenon::{Device, Stream, Tensor};
///
/// let stream = Stream::new(Device::preferred()?)?;
/// let x = stream.upload(&Tensor::from_vec(vec![1, 2, 3], &[3])?)?;
/// stream.fill(&x, 7)?;
/// assert_eq!(stream.download::<i32>(&x)?, [7, 7, 7]);
/// # Ok::<(), tenon::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Stream {
    pub(crate) handle: SharedHandle,
    device: Device,
}

impl Stream {
    /// Creates a stream. Dropping its last clone waits for its work.
    pub fn new(device: Device) -> Result<Self> {
        // SAFETY: it only writes its output.
        let handle = unsafe { create!(TenonStreamCreate(device.device_type, device.id)) }?;
        Ok(Self { handle, device })
    }

    /// As [`new`](Self::new). 0 is the default, a lower number is more urgent, and one that the
    /// device does not have becomes the nearest that it does.
    pub fn with_priority(device: Device, priority: i32) -> Result<Self> {
        let Device { device_type, id } = device;
        // SAFETY: it only writes its output.
        let handle = unsafe { create!(TenonStreamCreateWithPriority(device_type, id, priority)) }?;
        Ok(Self { handle, device })
    }

    /// Wraps a framework's `CUstream` or `hipStream_t`; NULL is the device's default stream.
    /// `owner` is dropped after the last user, or at once if this fails.
    ///
    /// # Safety
    /// `native` is a stream of `device`, and lives as long as `owner`.
    pub unsafe fn from_native<O: Send + 'static>(
        device: Device,
        native: *mut c_void,
        owner: O,
    ) -> Result<Self> {
        let (Device { device_type, id }, owner) = (device, Box::into_raw(Box::new(owner)).cast());
        // SAFETY: by the caller's promise. The box is still ours after a failure.
        let handle = unsafe {
            create!(TenonStreamWrap(device_type, id, native, owner, Some(drop_boxed::<O>)))
                .inspect_err(|_| drop_boxed::<O>(owner))
        }?;
        Ok(Self { handle, device })
    }

    /// Its device.
    pub fn device(&self) -> Device {
        self.device
    }

    /// The driver's own handle, which lives as long as this stream.
    pub fn native(&self) -> Result<*mut c_void> {
        // SAFETY: the handle is a stream.
        unsafe { output!(TenonStreamGetNative(self.handle.raw())) }
    }

    /// Waits for all its work.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is a stream.
        unsafe { check!(TenonStreamSynchronize(self.handle.raw())) }
    }

    /// Whether all its work is done, without waiting.
    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: the handle is a stream.
        unsafe { output!(TenonStreamIsIdle(self.handle.raw())) }.map(|idle| idle != 0)
    }

    /// Orders its later work after an event's latest record.
    pub fn wait(&self, event: &Event) -> Result<()> {
        // SAFETY: the handles are a stream and an event.
        unsafe { check!(TenonStreamWaitEvent(self.handle.raw(), event.0.raw())) }
    }

    /// Allocates a tensor in this stream's order, and queues setting its bytes to zero. Unlike
    /// [`Tensor::zeros`], it never waits for the device. Any other stream that is given the tensor
    /// is ordered after this one.
    pub fn zeros(&self, shape: &[usize], dtype: DataType) -> Result<Tensor> {
        // SAFETY: the elements are written below, before anyone can read them.
        let tensor = unsafe { self.empty(shape, dtype) }?;
        self.clear(&tensor)?;
        self.initialised(tensor)
    }

    /// Takes a new tensor whose elements this stream has been told to write. The CPU's stream has
    /// done so already, unless it is in a capture, whose graph may never be launched.
    fn initialised(&self, tensor: Tensor) -> Result<Tensor> {
        if self.device.is_host_memory() && self.is_idle().is_err() {
            Self::new(Device::CPU)?.clear(&tensor)?;
        }
        Ok(tensor)
    }

    /// Queues setting every byte of a contiguous tensor to zero.
    pub(crate) fn clear(&self, tensor: &Tensor) -> Result<()> {
        self.fill(&tensor.reinterpret(&[tensor.view().size_in_bytes()], DataType::of::<u8>())?, 0u8)
    }

    /// As [`zeros`](Self::zeros), but its elements are uninitialised.
    ///
    /// # Safety
    /// In host memory, no element is read before it has been written.
    pub unsafe fn empty(&self, shape: &[usize], dtype: DataType) -> Result<Tensor> {
        let layout = Layout::new(shape)?;
        let prototype = layout.describe(std::ptr::null_mut(), dtype, self.device);
        // SAFETY: the handle is a stream, and the prototype is readable.
        unsafe { create!(TenonStreamEmpty(self.handle.raw(), &prototype)) }.map(Tensor::new)
    }

    /// Orders this stream after all work that Tenon's streams have queued on a tensor. Gives the
    /// tensor to export with [`Tensor::to_dlpack`] to a consumer that uses only this stream.
    pub fn claim(&self, tensor: &Tensor) -> Result<Tensor> {
        // SAFETY: the handles are a stream and a tensor.
        unsafe { create!(TenonStreamClaim(self.handle.raw(), tensor.handle.raw())) }
            .map(Tensor::new)
    }

    /// Queues a copy between tensors of one shape and type, with any strides and on any devices.
    pub fn copy(&self, from: &Tensor, to: &Tensor) -> Result<()> {
        let uses = Uses::default().read(from.view()).write(to.view());
        // SAFETY: the handles are a stream and two tensors, which it keeps.
        submit(&uses, || unsafe {
            check!(TenonStreamCopy(self.handle.raw(), from.handle.raw(), to.handle.raw()))
        })
    }

    /// Queues setting every element of a tensor, whose type must be `T`.
    pub fn fill<T: Element>(&self, tensor: &Tensor, value: T) -> Result<()> {
        tensor.view().require_dtype::<T>()?;
        let value = (&raw const value).cast();
        // SAFETY: the handles are a stream and a tensor, and the value has that size.
        submit(&Uses::default().write(tensor.view()), || unsafe {
            check!(TenonStreamFill(self.handle.raw(), tensor.handle.raw(), value, size_of::<T>()))
        })
    }

    /// Queues a contiguous copy of a tensor, in memory of this stream's, as from [`zeros`](Self::zeros).
    pub fn upload(&self, tensor: &Tensor) -> Result<Tensor> {
        // SAFETY: the handles are a stream and a tensor, which it keeps.
        let copy = submit(&Uses::default().read(tensor.view()), || unsafe {
            create!(TenonStreamUpload(self.handle.raw(), tensor.handle.raw()))
        });
        let copy = Tensor::new(copy?);
        // A graph's launch writes the copy too.
        submit(&Uses::default().write(copy.view()), || ());
        self.initialised(copy)
    }

    /// Copies a tensor's elements to the host after the work so far, and waits for them.
    pub fn download<T: Element>(&self, tensor: &Tensor) -> Result<Vec<T>> {
        tensor.view().require_dtype::<T>()?;
        // Refuses a capture.
        self.is_idle()?;
        if !self.device.is_host_memory() {
            // SAFETY: the handles are a stream and a tensor.
            let on_host = submit(&Uses::default().read(tensor.view()), || unsafe {
                create!(TenonStreamDownload(self.handle.raw(), tensor.handle.raw()))
            });
            return Tensor::new(on_host?).to_vec();
        }
        let mut elements = Vec::new();
        let count = tensor.view().len();
        elements.try_reserve_exact(count)?;
        // SAFETY: every bit pattern is a valid element.
        elements.resize(count, unsafe { std::mem::zeroed::<T>() });
        let copy = Tensor::from_vec(elements, tensor.shape())?;
        self.copy(tensor, &copy)?;
        copy.into_vec()
    }

    /// Calls a function with this stream as the environment's, and its device current. The work
    /// that the function queues may not be done when this returns.
    ///
    /// So it cannot be lent a slice; pass a [`Tensor`], or use [`call_staged`](Self::call_staged):
    ///
    /// ```compile_fail,E0080
    /// # let stream = tenon::Stream::new(tenon::Device::CPU).unwrap();
    /// # let kernel = tenon::Function::new(|| ()).unwrap();
    /// stream.call::<()>(&kernel, (&mut [1.0f32],));
    /// ```
    #[inline]
    pub fn call<R: FromValue>(&self, function: &Function, args: impl Args) -> Result<R> {
        let stream = self.handle.raw();
        let function = function.0.raw();
        kept(args).with(|args| {
            note_arguments(args);
            // SAFETY: the stream keeps or copies whatever outlasts the call.
            unsafe {
                returned(args, |args, count, result| {
                    check!(TenonStreamCall(stream, function, args, count, result))
                })
            }
        })
    }

    /// Calls a device's function on host data, and waits. Slices and host tensors reach it as
    /// copies on the device. If it succeeds, each `&mut` slice and writable [`Tensor`] is copied
    /// back; a `&` slice, or a view of one, is not.
    ///
    /// Other threads' copies of those tensors wait meanwhile.
    pub fn call_staged<R: FromValue>(&self, function: &Function, args: impl Args) -> Result<R> {
        fn borrows<A: Args>(_: &A) -> &'static [BorrowKind] {
            A::BORROW_KINDS
        }
        let borrows = borrows(&args);
        args.with(|args| {
            note_arguments(args);
            let mut access = smallvec::SmallVec::<[u8; 32]>::new();
            let mut uses = Uses::default();
            for (at, arg) in args.iter().enumerate() {
                let is_written = borrows.get(at) == Some(&BorrowKind::Mutable)
                    || arg.is_writable_tensor_object();
                access
                    .push(if is_written { kTenonAccessReadWrite } else { kTenonAccessRead } as u8);
                if arg.is_tensor() {
                    let tensor = TensorView::new(arg)?;
                    uses = if is_written { uses.write(tensor) } else { uses.read(tensor) };
                }
            }
            let stream = self.handle.raw();
            let function = function.0.raw();
            let access = access.as_ptr();
            // SAFETY: it writes only what was lent for writing, and a capture refuses to keep that.
            unsafe {
                returned(args, |args, count, out| {
                    submit(&uses, || {
                        check!(TenonStreamCallStaged(stream, function, args, access, count, out))
                    })
                })
            }
        })
    }
}

/// Does not compile for arguments that a stream could not keep alive.
#[inline(always)]
pub(super) fn kept<A: Args>(args: A) -> A {
    const {
        assert!(
            !A::BORROWS,
            "work on a stream outlasts a borrow: pass a Tensor, or use call_staged"
        );
    }
    args
}
