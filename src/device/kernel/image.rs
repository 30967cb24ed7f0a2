//! Images, and the kernels that are found in them.

use super::parameters::{self, Parameter};
use crate::device::device::Device;
use crate::device::hal::{ImageBytes, KernelHandle, Kernels, LoadedImage};
use crate::device::registry::DeviceName;
use crate::device::resource::Owned;
use crate::device_code::{self, KernelInfo};
use crate::error::{Error, Lossy, Result, bounded};
use crate::object::{Obj, Ref};
use crate::sync::OnceCell;
use crate::types::dynamic_type;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

/// Code that is loaded on one device.
pub(crate) struct Image {
    pub(super) device: &'static Device,
    pub(super) api: &'static dyn Kernels,
    module: Owned<LoadedImage>,
    /// What its bytes say of its kernels, read when the driver cannot tell.
    listing: OnceCell<Vec<KernelInfo>>,
    /// Whether one of its kernels has been called as a function.
    pub(super) is_bound: AtomicBool,
    /// Each kernel's limit on dynamic shared memory, by handle. A limit is only ever raised.
    pub(super) shared_limits: Mutex<BTreeMap<usize, u32>>,
}

pub(crate) struct Kernel {
    pub(super) image: Ref<Image>,
    pub(super) handle: KernelHandle<'static>,
    name: Vec<u8>,
    pub(super) parameters: Vec<Parameter>,
    pub(super) sizes: Vec<usize>,
    /// A copy of its entry in `shared_limits`, read with no lock. It may lag behind.
    pub(super) shared_limit: AtomicU32,
    /// Where `submit` notes the batch of its last use.
    pub(super) last_use: AtomicU64,
}

dynamic_type!(final Image = "tenon.Image");
dynamic_type!(final Kernel = "tenon.Kernel");

impl Image {
    pub(crate) fn load(device: &'static Device, bytes: &[u8]) -> Result<Ref<Self>> {
        let context = &device.context;
        let api = context.backend().kernels();
        if let Some(api) = api {
            api.check_format(bytes)?;
        }
        // A damaged image is a `ValueError` on a device that has no kernels, too.
        let bytes = ImageBytes::copy_of(bytes)?;
        let api = api.ok_or_else(|| {
            Error::runtime(format!(
                "{} has no kernel images; load a kernel library as a module instead",
                DeviceName(device.id)
            ))
        })?;
        let module = context.run_relaxed(|| Ok(Owned::new(context, api.load_image(bytes)?)))?;
        Ok(Ref::new(Self {
            device,
            api,
            module,
            listing: OnceCell::new(),
            is_bound: AtomicBool::new(false),
            shared_limits: Mutex::default(),
        }))
    }

    /// The `CUmodule`, `hipModule_t` or ACL binary.
    pub(crate) fn native(&self) -> usize {
        self.module.handle().bits()
    }

    /// Its kernels, as far as they can be read from its bytes.
    pub(crate) fn listing(&self) -> &[KernelInfo] {
        self.listing.get_or_init(|| device_code::kernels(self.module.bytes()))
    }

    /// The kernel with this symbol, and the sizes of its parameters if they can be known.
    fn find_symbol(&self, symbol: &[u8]) -> Result<(KernelHandle<'_>, Option<Vec<usize>>)> {
        let name = CString::new(symbol).map_err(|_| Error::value("its name has a NUL in it"))?;
        let (handle, sizes) = self.device.context.run_relaxed(|| {
            let handle = self.api.find_kernel(self.module.handle(), &name)?;
            Ok((handle, self.api.parameter_sizes(handle)?))
        })?;
        let listed = || self.listing().iter().find(|kernel| kernel.name.as_bytes() == symbol);
        Ok((handle, sizes.or_else(|| listed().map(KernelInfo::sizes))))
    }

    /// `name` is a symbol, or else a C++ name such as `fill<float>`.
    fn find(&self, name: &[u8]) -> Result<(KernelHandle<'_>, Option<Vec<usize>>)> {
        let why = match self.find_symbol(name) {
            Ok(found) => return Ok(found),
            Err(why) => why,
        };
        let listing = self.listing();
        let hint = match device_code::resolve_name(listing, &String::from_utf8_lossy(name))[..] {
            [only] => return self.find_symbol(only.name.as_bytes()),
            [] if listing.is_empty() => return Err(why),
            [] => format!("the image has {}", device_code::list_names(listing.iter())),
            ref several => {
                format!("choose among {}", device_code::list_names(several.iter().copied()))
            }
        };
        let kind = if why.kind() == b"ValueError" { "ValueError" } else { "RuntimeError" };
        Err(Error::new(kind, format!("{}; {hint}", Lossy(why.message()))))
    }
}

impl Obj<Image> {
    /// `parameters` lists the kernel's types, whose sizes are checked if they can be known.
    pub(crate) fn kernel(&self, name: &[u8], parameters: &[u8]) -> Result<Ref<Kernel>> {
        let parameters = parameters::parse(parameters)?;
        self.kernel_with(name, |_| Ok(parameters))
    }

    /// `declare` gives the parameters, from the sizes that the kernel is known to have.
    pub(crate) fn kernel_with(
        &self,
        name: &[u8],
        declare: impl FnOnce(Option<&[usize]>) -> Result<Vec<Parameter>>,
    ) -> Result<Ref<Kernel>> {
        let shown = Lossy(bounded(name, "a kernel's name")?);
        let found = self.find(name);
        let (handle, actual) =
            found.map_err(|why| why.within(format_args!("cannot get kernel `{shown}`")))?;
        let parameters = declare(actual.as_deref())?;
        let sizes: Vec<_> = parameters.iter().map(Parameter::size).collect();
        if let Some(actual) = actual.filter(|actual| *actual != sizes) {
            let hint = match actual.strip_prefix(&sizes[..]) {
                Some([8, 8]) => "; if Triton compiled it, load it as a Triton kernel",
                _ => "",
            };
            return Err(Error::value(format!(
                "kernel `{shown}` has parameters of {actual:?} bytes, but {sizes:?} were \
                 declared{hint}"
            )));
        }
        Ok(Ref::new(Kernel {
            image: self.to_owned(),
            // SAFETY: the handle lasts as long as the image, which the kernel keeps.
            handle: unsafe { handle.unbounded() },
            name: name.to_vec(),
            parameters,
            sizes,
            last_use: AtomicU64::new(0),
            shared_limit: AtomicU32::new(0),
        }))
    }
}

impl Kernel {
    /// The `CUfunction`, `hipFunction_t` or ACL function.
    pub(crate) fn native(&self) -> usize {
        self.handle.bits()
    }

    /// The name by which it was found.
    #[inline]
    pub(crate) fn name(&self) -> &[u8] {
        &self.name
    }
}
