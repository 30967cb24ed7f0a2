//! Images, and the kernels that are found in them.

use super::parameters::{self, Parameter};
use crate::device::backends;
use crate::device::device::Device;
use crate::device::hal::{KernelHandle, Kernels, kind, unsupported};
use crate::device::resource::Owned;
use crate::error::{Error, Lossy, Result};
use crate::object::{Obj, Ref};
use crate::types::dynamic_type;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;

/// The zeros after an image: the NUL of PTX, and room for a driver to look for any magic number.
const PADDING: usize = 64;

/// Code that is loaded on one device.
pub(crate) struct Image {
    pub(super) device: &'static Device,
    pub(super) api: &'static dyn Kernels,
    module: Owned<kind::Image>,
    /// The dynamic shared memory allowed to each kernel, by handle, which only ever grows.
    pub(super) shared_limits: Mutex<BTreeMap<usize, u32>>,
}

pub(crate) struct Kernel {
    pub(super) image: Ref<Image>,
    pub(super) handle: KernelHandle<'static>,
    pub(super) name: CString,
    pub(super) parameters: Vec<Parameter>,
    pub(super) sizes: Vec<usize>,
    /// At most its entry in the image's table.
    pub(super) shared_limit: AtomicU32,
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
        let context = &device.context;
        let api = context.backend().kernels();
        // A damaged image is a `ValueError` on a device that has no kernels, too.
        api.map_or_else(|| backends::check_image(aligned), |api| api.check_image(aligned))
            .map_err(|why| Error::value(format!("invalid kernel image: {why}")))?;
        let api = api.ok_or_else(|| {
            unsupported("kernel images; load a kernel library as a module instead")
        })?;
        let module = context.run_relaxed(|| {
            // SAFETY: the copy is checked, aligned and padded, and the new module's owner keeps it.
            Ok(unsafe { Owned::new(context, api.load_image(aligned)?) }.with_source(copy))
        })?;
        Ok(Ref::new(Self { device, api, module, shared_limits: Mutex::default() }))
    }
}

impl Obj<Image> {
    /// `parameters` lists the kernel's types, which are checked if the driver knows their sizes.
    pub(crate) fn kernel(&self, name: &[u8], parameters: &[u8]) -> Result<Ref<Kernel>> {
        let (parameters, shown) = (parameters::parse(parameters)?, Lossy(name));
        let name =
            CString::new(name).map_err(|_| Error::value("a kernel's name has a NUL in it"))?;
        let (handle, sizes) = self.device.context.run_relaxed(|| {
            let handle = self.api.find_kernel(self.module.handle(), &name).map_err(|why| {
                Error::runtime(format!("cannot get kernel `{shown}`: {}", Lossy(why.message())))
            })?;
            Ok((handle, self.api.parameter_sizes(handle)?))
        })?;
        let declared: Vec<_> = parameters.iter().map(|parameter| parameter.size()).collect();
        if let Some(sizes) = sizes.filter(|sizes| *sizes != declared) {
            return Err(Error::value(format!(
                "kernel `{shown}` has parameters of {sizes:?} bytes, but {declared:?} were declared"
            )));
        }
        let (image, shared_limit) = (self.to_owned(), AtomicU32::new(0));
        Ok(Ref::new(Kernel { image, handle, name, parameters, sizes: declared, shared_limit }))
    }
}
