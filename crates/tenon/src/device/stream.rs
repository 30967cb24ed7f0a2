//! Queues of work on one device.

use super::graph::{note_arguments, note_uses, submit};
use crate::args::BorrowKind;
use crate::function::{call_and_convert, drop_boxed};
use crate::handle::{SharedHandle, create};
use crate::runtime::{check, output};
use crate::sys::TenonAccess::{kTenonAccessRead, kTenonAccessReadWrite};
use crate::tensor::{Layout, Uses};
use crate::{
    Args, DataType, Device, Element, Error, Event, FromValue, Function, Result, Tensor, TensorView,
    ValueView,
};
use smallvec::SmallVec;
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
        // SAFETY: the function takes only numbers.
        let handle = unsafe { create!(TenonStreamCreate(device.device_type, device.id)) }?;
        Ok(Self { handle, device })
    }

    /// As [`new`](Self::new). 0 is the default, a lower number is more urgent, and one that the
    /// device does not have becomes the nearest that it does.
    pub fn with_priority(device: Device, priority: i32) -> Result<Self> {
        let Device { device_type, id } = device;
        // SAFETY: the function takes only numbers.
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
        let Device { device_type, id } = device;
        let owner = Box::into_raw(Box::new(owner)).cast();
        let release = drop_boxed::<O>;
        // SAFETY: the stream lives as long as the box, as this function requires.
        let wrapped =
            unsafe { create!(TenonStreamWrap(device_type, id, native, owner, Some(release))) };
        if wrapped.is_err() {
            // SAFETY: after a failure the box is still ours.
            unsafe { release(owner) };
        }
        let handle = wrapped?;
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
        self.ensure_initialised(tensor)
    }

    /// Takes a new tensor whose elements this stream has been told to write. The CPU's stream has
    /// done so already, unless it is in a capture, whose graph may never be launched.
    fn ensure_initialised(&self, tensor: Tensor) -> Result<Tensor> {
        // A stream refuses this query while it captures.
        let is_capturing_on_host = self.device.is_host_memory() && self.is_idle().is_err();
        if is_capturing_on_host {
            Self::new(Device::CPU)?.clear(&tensor)?;
        }
        Ok(tensor)
    }

    /// Queues setting every byte of a contiguous tensor to zero.
    pub(crate) fn clear(&self, tensor: &Tensor) -> Result<()> {
        let bytes = tensor.reinterpret(&[tensor.view().size_in_bytes()], DataType::of::<u8>())?;
        self.fill(&bytes, 0u8)
    }

    /// As [`zeros`](Self::zeros), but its elements are uninitialised.
    ///
    /// # Safety
    /// In host memory, no element is read before it has been written.
    pub unsafe fn empty(&self, shape: &[usize], dtype: DataType) -> Result<Tensor> {
        let layout = Layout::new(shape)?;
        let prototype = layout.describe(std::ptr::null_mut(), dtype, self.device);
        // SAFETY: the handle is a stream, and the prototype is readable.
        unsafe { create!(TenonStreamEmpty(self.handle.raw(), &prototype)) }.map(Tensor::from_handle)
    }

    /// Orders this stream after all work that Tenon's streams have queued on a tensor. Gives the
    /// tensor to export with [`Tensor::to_dlpack`] to a consumer that uses only this stream.
    pub fn claim(&self, tensor: &Tensor) -> Result<Tensor> {
        // SAFETY: the handles are a stream and a tensor.
        unsafe { create!(TenonStreamClaim(self.handle.raw(), tensor.raw_handle())) }
            .map(Tensor::from_handle)
    }

    /// Queues a copy between tensors of one shape and type, with any strides and on any devices.
    pub fn copy(&self, from: &Tensor, to: &Tensor) -> Result<()> {
        let uses = Uses::default().read(from.view()).write(to.view());
        // SAFETY: the handles are a stream and two tensors, which it keeps.
        submit(&uses, || unsafe {
            check!(TenonStreamCopy(self.handle.raw(), from.raw_handle(), to.raw_handle()))
        })
    }

    /// Queues setting every element of a tensor, whose type must be `T`.
    pub fn fill<T: Element>(&self, tensor: &Tensor, value: T) -> Result<()> {
        let dtype = tensor.dtype();
        if dtype != T::DATA_TYPE {
            let given = T::DATA_TYPE;
            return Err(Error::wrong_type(format!(
                "cannot fill a tensor of {dtype} with a value of {given}"
            )));
        }
        let value = (&raw const value).cast();
        let uses = Uses::default().write(tensor.view());
        // SAFETY: the handles are a stream and a tensor, and the value has that size.
        submit(&uses, || unsafe {
            check!(TenonStreamFill(self.handle.raw(), tensor.raw_handle(), value, size_of::<T>()))
        })
    }

    /// Queues a contiguous copy of a tensor, in memory of this stream's, as from
    /// [`zeros`](Self::zeros).
    pub fn upload(&self, tensor: &Tensor) -> Result<Tensor> {
        let uses = Uses::default().read(tensor.view());
        // SAFETY: the handles are a stream and a tensor, which it keeps.
        let copy = submit(&uses, || unsafe {
            create!(TenonStreamUpload(self.handle.raw(), tensor.raw_handle()))
        })?;
        let copy = Tensor::from_handle(copy);
        // Nobody else has the copy yet, but a graph's launch writes it again.
        note_uses(&Uses::default().write(copy.view()));
        self.ensure_initialised(copy)
    }

    /// Copies a tensor's elements to the host after the work so far, and waits for them.
    pub fn download<T: Element>(&self, tensor: &Tensor) -> Result<Vec<T>> {
        tensor.view().require_dtype::<T>()?;
        // A stream refuses this query while it captures, when it would not make the copy.
        self.is_idle()?;
        if !self.device.is_host_memory() {
            let uses = Uses::default().read(tensor.view());
            // SAFETY: the handles are a stream and a tensor.
            let on_host = submit(&uses, || unsafe {
                create!(TenonStreamDownload(self.handle.raw(), tensor.raw_handle()))
            })?;
            return Tensor::from_handle(on_host).to_vec();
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
        let function = function.raw_handle();
        require_owned(args).with(|args| {
            note_arguments(args);
            // SAFETY: the stream keeps or copies whatever outlasts the call.
            unsafe {
                call_and_convert(args, |args, count, result| {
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
        fn borrow_kinds<A: Args>(_: &A) -> &'static [BorrowKind] {
            A::BORROW_KINDS
        }
        let borrows = borrow_kinds(&args);
        let stream = self.handle.raw();
        let function = function.raw_handle();
        args.with(|args| {
            note_arguments(args);
            let staging = Staging::of(args, borrows)?;
            let access = staging.access.as_ptr();
            // SAFETY: the runtime writes only what was lent for writing, and a capture refuses to
            // keep a borrowed tensor.
            unsafe {
                call_and_convert(args, |args, count, out| {
                    submit(&staging.uses, || {
                        check!(TenonStreamCallStaged(stream, function, args, access, count, out))
                    })
                })
            }
        })
    }
}

/// What a staged call does with its arguments.
struct Staging {
    /// A `TenonAccess` for each argument.
    access: SmallVec<[u8; 32]>,
    uses: Uses,
}

impl Staging {
    fn of(args: &[ValueView], borrows: &[BorrowKind]) -> Result<Self> {
        let mut access = SmallVec::new();
        let mut uses = Uses::default();
        for (at, arg) in args.iter().enumerate() {
            let is_written =
                borrows.get(at) == Some(&BorrowKind::Mutable) || arg.is_writable_tensor_object();
            let kind = if is_written { kTenonAccessReadWrite } else { kTenonAccessRead };
            access.push(kind as u8);
            if arg.is_tensor() {
                let tensor = TensorView::new(arg)?;
                uses = if is_written { uses.write(tensor) } else { uses.read(tensor) };
            }
        }
        Ok(Self { access, uses })
    }
}

/// Does not compile for arguments that a stream could not keep alive.
#[inline(always)]
pub(super) fn require_owned<A: Args>(args: A) -> A {
    const {
        assert!(
            !A::BORROWS,
            "work on a stream outlasts a borrow: pass a Tensor, or use call_staged"
        );
    }
    args
}
