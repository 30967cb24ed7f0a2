//! Images, and the kernels that are found in them.

use super::parameters::{self, Parameter};
use crate::device::device::Device;
use crate::device::hal::{ImageBytes, KernelHandle, Kernels, LoadedImage};
use crate::device::registry::Named;
use crate::device::resource::{Owned, Reservation};
use crate::error::{Error, Lossy, Result, try_collect, try_concat};
use crate::object::{Obj, Ref};
use crate::types::dynamic_type;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;

/// Code that is loaded on one device.
pub(crate) struct Image {
    pub(super) device: &'static Device,
    pub(super) api: &'static dyn Kernels,
    module: Owned<LoadedImage>,
    /// Each kernel's limit on dynamic shared memory, by handle. A limit is only ever raised.
    pub(super) shared_limits: Mutex<BTreeMap<usize, u32>>,
}

pub(crate) struct Kernel {
    pub(super) image: Ref<Image>,
    pub(super) handle: KernelHandle<'static>,
    pub(super) name: CString,
    pub(super) parameters: Vec<Parameter>,
    pub(super) sizes: Vec<usize>,
    /// A copy of its entry in `shared_limits`, read with no lock. It may lag behind.
    pub(super) shared_limit: AtomicU32,
}

dynamic_type!(final Image = "tenon.Image");
dynamic_type!(final Kernel = "tenon.Kernel");

impl Image {
    pub(crate) fn load(device: &'static Device, bytes: &[u8]) -> Result<Ref<Self>> {
        let context = &device.context;
        let api = context.backend().kernels();
        api.map_or(Ok(()), |api| api.check_format(bytes))?;
        // A damaged image is a `ValueError` on a device that has no kernels, too.
        let bytes = ImageBytes::copy_of(bytes)?;
        let api = api.ok_or_else(|| {
            Error::runtime(format!(
                "{} has no kernel images; load a kernel library as a module instead",
                Named(device.id)
            ))
        })?;
        let reservation = Reservation::new(context)?;
        let module = context.run_relaxed(|| Ok(reservation.own(api.load_image(bytes)?)))?;
        Ok(Ref::new(Self { device, api, module, shared_limits: Mutex::default() }))
    }
}

impl Obj<Image> {
    /// `parameters` lists the kernel's types, which are checked if the driver knows their sizes.
    pub(crate) fn kernel(&self, name: &[u8], parameters: &[u8]) -> Result<Ref<Kernel>> {
        let (parameters, shown) = (parameters::parse(parameters)?, Lossy(name));
        let name = CString::from_vec_with_nul(try_concat(&[name, b"\0"])?)
            .map_err(|_| Error::value("a kernel's name has a NUL in it"))?;
        let (handle, sizes) = self.device.context.run_relaxed(|| {
            let handle = self.api.find_kernel(self.module.handle(), &name).map_err(|why| {
                Error::runtime(format!("cannot get kernel `{shown}`: {}", Lossy(why.message())))
            })?;
            Ok((handle, self.api.parameter_sizes(handle)?))
        })?;
        let declared = try_collect(parameters.iter().map(|parameter| Ok(parameter.size())))?;
        if let Some(sizes) = sizes.filter(|sizes| *sizes != declared) {
            return Err(Error::value(format!(
                "kernel `{shown}` has parameters of {sizes:?} bytes, but {declared:?} were declared"
            )));
        }
        let (image, shared_limit) = (self.to_owned(), AtomicU32::new(0));
        // SAFETY: the handle lasts as long as the image, which the kernel keeps.
        let handle = unsafe { KernelHandle::new(handle.bits()) };
        Ok(Ref::new(Kernel { image, handle, name, parameters, sizes: declared, shared_limit }))
    }
}
