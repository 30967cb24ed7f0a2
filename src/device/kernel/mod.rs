//! Loads a GPU's code from bytes, and launches its kernels.

pub(super) mod format;
mod parameters;

use super::backend::{Handle, Launch, Resource};
use super::context::Owned;
use super::{Device, Stream};
use crate::abi::DLTensor;
use crate::error::{Error, Lossy, Result};
use crate::object::{Obj, Ref};
use crate::types::{dynamic_type, lock};
use crate::value::AnyView;
use parameters::{Packed, Parameter};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ffi::{CString, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

/// The zeros after an image: the NUL of PTX, and room for a driver to look for any magic number.
const PADDING: usize = 64;

/// Code that is loaded on one device.
pub(crate) struct Image {
    device: &'static Device,
    module: Owned,
    /// The dynamic shared memory allowed to each kernel, by handle, which only ever grows.
    shared_limits: Mutex<BTreeMap<usize, u32>>,
}

pub(crate) struct Kernel {
    image: Ref<Image>,
    handle: Handle<'static>,
    name: CString,
    parameters: Vec<Parameter>,
    /// At most its entry in the image's table.
    shared_limit: AtomicU32,
}

dynamic_type!(final Image = "tenon.Image");
dynamic_type!(final Kernel = "tenon.Kernel");

impl Image {
    pub(crate) fn load(device: &'static Device, bytes: &[u8]) -> Result<Ref<Self>> {
        let (mut copy, words) = (Vec::<u128>::new(), (bytes.len() + PADDING).div_ceil(16));
        copy.try_reserve_exact(words)?;
        copy.resize(words, 0);
        // SAFETY: the words have room for the bytes, and any bytes are words.
        let aligned =
            unsafe { std::slice::from_raw_parts_mut(copy.as_mut_ptr().cast(), bytes.len()) };
        aligned.copy_from_slice(bytes);
        format::check(aligned)
            .map_err(|why| Error::value(format!("invalid kernel image: {why}")))?;
        let module = device.run_relaxed(|| {
            // SAFETY: the copy is checked, aligned and padded, and the module's owner keeps it.
            let module = unsafe { device.backend.load_image(copy.as_ptr().cast()) }?;
            Ok(Owned::with_source(device, Resource::Image, module, copy))
        })?;
        Ok(Ref::new(Self { device, module, shared_limits: Mutex::default() }))
    }
}

impl Obj<Image> {
    /// `parameters` lists the kernel's types, which are checked if the driver knows their sizes.
    pub(crate) fn kernel(&self, name: &[u8], parameters: &[u8]) -> Result<Ref<Kernel>> {
        let (parameters, shown) = (parameters::parse(parameters)?, Lossy(name));
        let name =
            CString::new(name).map_err(|_| Error::value("a kernel's name has a NUL in it"))?;
        let backend = self.device.backend;
        let (handle, sizes) = self.device.run_relaxed(|| {
            let handle = backend.find_kernel(self.module.handle(), &name).map_err(|why| {
                Error::runtime(format!("cannot get kernel `{shown}`: {}", Lossy(why.message())))
            })?;
            Ok((handle, backend.parameter_sizes(handle)?))
        })?;
        let declared: Vec<_> = parameters.iter().map(|parameter| parameter.size()).collect();
        if let Some(sizes) = sizes.filter(|sizes| *sizes != declared) {
            return Err(Error::value(format!(
                "kernel `{shown}` has parameters of {sizes:?} bytes, but {declared:?} were declared"
            )));
        }
        let (image, shared_limit) = (self.to_owned(), AtomicU32::new(0));
        Ok(Ref::new(Kernel { image, handle, name, parameters, shared_limit }))
    }
}

impl Obj<Kernel> {
    /// A grid with no blocks launches nothing.
    ///
    /// # Safety
    /// The parameters were declared as the kernel has them, and it is sound with these arguments.
    pub(crate) unsafe fn launch(
        &self,
        stream: &Stream,
        launch: &Launch,
        args: &[AnyView<'_>],
    ) -> Result<()> {
        let (device, name) = (self.image.device, self.name.as_bytes());
        stream.require_device(device, "kernel")?;
        stream.admit()?;
        if args.len() != self.parameters.len() {
            let (name, wanted, given) = (Lossy(name), self.parameters.len(), args.len());
            return Err(Error::wrong_type(format!(
                "kernel `{name}` takes {wanted} arguments, but got {given}"
            )));
        }
        let mut packed = SmallVec::<[Packed; 16]>::new();
        for (at, (parameter, arg)) in self.parameters.iter().zip(args).enumerate() {
            packed.push(parameter.pack(arg, device, (at, name))?);
        }
        if launch.block.contains(&0) {
            let block = launch.block;
            return Err(Error::value(format!(
                "block {block:?} has no threads; an unused axis is 1"
            )));
        }
        if launch.grid.contains(&0) {
            return Ok(());
        }
        let addresses = packed.iter().map(|packed| match packed {
            Packed::Scalar(bits) => std::ptr::from_ref(bits).cast(),
            Packed::Bytes(bytes) => bytes.as_ptr().cast(),
        });
        let addresses: SmallVec<[*const c_void; 16]> = addresses.collect();
        let result = device.run(|| {
            if launch.shared_bytes > self.shared_limit.load(Ordering::Acquire) {
                self.allow_shared_memory(launch.shared_bytes)?;
            }
            // SAFETY: by the caller's promise; there is a value of the declared size for each.
            unsafe { device.backend.launch(self.handle, launch, &addresses, stream.handle()) }
        });
        let tensors = args.iter().filter_map(|arg| arg.downcast::<DLTensor>());
        stream.keep(tensors.map(Obj::as_object).chain([self.as_object()]), result)
    }

    #[cold]
    fn allow_shared_memory(&self, bytes: u32) -> Result<()> {
        let mut limits = lock(&self.image.shared_limits);
        let limit = limits.entry(self.handle.bits()).or_default();
        if bytes > *limit {
            let wanted = i32::try_from(bytes).map_err(|_| {
                Error::value(format!("no device has {bytes} bytes of shared memory"))
            })?;
            self.image.device.backend.allow_shared_memory(self.handle, wanted)?;
            *limit = bytes;
        }
        self.shared_limit.store(*limit, Ordering::Release);
        Ok(())
    }
}
