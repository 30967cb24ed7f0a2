//! Makes an ordinary function of a kernel, by binding the shape of its launches.

use super::image::{Image, Kernel};
use crate::container::ShapeObj;
use crate::convert::FromAny;
use crate::device::hal::Launch;
use crate::error::{Error, Lossy, Result};
use crate::function::{Function, Origin};
use crate::object::{KeepAlive, Obj};
use crate::sync::Mutex;
use crate::value::{Any, AnyView, Value};
use smallvec::SmallVec;
use std::sync::atomic::Ordering;

/// The blocks of a launch.
pub(crate) enum Grid {
    Fixed([u32; 3]),
    /// A function that takes the call's arguments, and gives 1 to 3 sizes.
    Computed(Function),
}

impl Grid {
    #[inline]
    pub(crate) fn for_call(&self, args: &[AnyView<'_>]) -> Result<[u32; 3]> {
        match self {
            Self::Fixed(grid) => Ok(*grid),
            Self::Computed(function) => read_axes(&*function.call(args)?, "grid"),
        }
    }
}

/// An int, or a sequence of 1 to 3. The axes that are left out are 1.
pub(crate) fn read_axes(value: &Value, what: &str) -> Result<[u32; 3]> {
    let not_ints = || {
        let given = value.type_key();
        Error::wrong_type(format!("a {what} is an int or a sequence of ints, not this {given}"))
    };
    let sizes: SmallVec<[i64; 4]> = if let Some(size) = value.as_int() {
        SmallVec::from_slice(&[size])
    } else if let Some(shape) = <&ShapeObj>::from_any(value)? {
        shape.extents().iter().take(4).copied().collect()
    } else {
        let array = value.to_array()?.ok_or_else(not_ints)?;
        let sizes = array.items().iter().take(4).map(|item| item.as_int());
        sizes.collect::<Option<_>>().ok_or_else(not_ints)?
    };
    let size = |axis: usize| sizes.get(axis).map_or(Some(1), |&size| u32::try_from(size).ok());
    match (sizes.len(), size(0), size(1), size(2)) {
        (1..=3, Some(x), Some(y), Some(z)) => Ok([x, y, z]),
        _ => Err(Error::value(format!("{what} {sizes:?} is not 1 to 3 sizes of 32 bits"))),
    }
}

impl Obj<Image> {
    /// A function launches on whatever stream is the environment's, where Tenon may never learn
    /// that the work, or a graph that holds it, has ended. So its code stays, as a library's does.
    fn never_unload(&self) {
        static BOUND: Mutex<Vec<KeepAlive>> = Mutex::new(Vec::new());
        // Relaxed: the flag only keeps an image from being listed twice.
        if !self.is_bound.swap(true, Ordering::Relaxed) {
            BOUND.lock().push(self.to_owned().into());
        }
    }
}

impl Obj<Kernel> {
    /// A function of the kernel's arguments. `shape` gives all of a launch but its grid.
    ///
    /// # Safety
    /// The parameters were declared as the kernel has them, and it is sound with the arguments of
    /// each call.
    pub(crate) unsafe fn bind(&self, grid: Grid, shape: &Launch<'_>) -> Result<Function> {
        let Launch { block, shared_bytes, .. } = *shape;
        if block.contains(&0) {
            let name = Lossy(self.name());
            return Err(Error::value(format!(
                "block {block:?} of kernel `{name}` has no threads; an unused axis is 1"
            )));
        }
        let attributes = shape.attributes.to_vec();
        let kernel = self.to_owned();
        let function = Function::packed(move |args| {
            let grid = grid.for_call(args)?;
            let launch = Launch { grid, block, shared_bytes, attributes: &attributes };
            // SAFETY: `bind` requires the kernel to be sound with each call's arguments.
            unsafe { kernel.call_in_environment(&launch, args) }?;
            Ok(Any::NONE)
        });
        Ok(function.wrapped(self.name(), Origin::Module))
    }

    /// Launches on the environment's stream of its device. The image is never unloaded afterwards.
    ///
    /// # Safety
    /// As for `launch`. The arguments' memory lasts until the work is done.
    #[inline]
    pub(crate) unsafe fn call_in_environment(
        &self,
        launch: &Launch<'_>,
        args: &[AnyView<'_>],
    ) -> Result<()> {
        self.with_values(args, |values| {
            if !self.image.is_bound.load(Ordering::Relaxed) {
                self.image.never_unload();
            }
            // SAFETY: `with_values` gives a value of each declared size, and this function requires
            // the rest.
            unsafe { self.launch_in_environment(launch, values) }
        })
    }
}
