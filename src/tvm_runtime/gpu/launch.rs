//! Turns a call from a library's host code into a launch on the environment's stream.

use super::code::{Code, EmbeddedKernel};
use super::payload::{Parameter, Setting, Signature};
use super::services;
use crate::device::kernel::Parameter as Declared;
use crate::device::{Launch, LaunchAttribute};
use crate::error::{Error, Lossy, Result};
use crate::value::{Any, AnyView};
use smallvec::SmallVec;
use std::ffi::c_void;
use std::mem::MaybeUninit;

/// A kernel with more parameters than this allocates at each launch.
const USUAL_PARAMETERS: usize = 64;
/// CUDA's stand-in for the block that is compiled into a kernel.
const REQUIRED_BLOCK: [u32; 3] = [1, 1, 1];

/// `args` are the kernel's parameters, and then the settings that its launch tags or fields name.
#[inline]
pub(super) fn call(code: &Code, entry: &EmbeddedKernel, args: &[AnyView<'_>]) -> Result<Any> {
    if let Some(function) = code.taken_over(entry)? {
        return function.call(args);
    }
    entry.signature.check()?;
    launch(code, entry, args).map(|()| Any::NONE).map_err(|why| {
        why.within(format_args!("cannot launch kernel `{}`", Lossy(entry.signature.name)))
    })
}

#[inline]
fn launch(code: &Code, entry: &EmbeddedKernel, args: &[AnyView<'_>]) -> Result<()> {
    let Signature { parameters, settings, .. } = &entry.signature;
    let wanted = parameters.len() + settings.len();
    if args.len() != wanted {
        let given = args.len();
        return Err(Error::wrong_type(format!("it takes {wanted} arguments, but got {given}")));
    }
    let mut flags = entry.signature.flags;
    let [mut grid, mut block, mut cluster, mut preferred] = [[1; 3]; 4];
    let mut shared_bytes = 0;
    for (setting, arg) in settings.iter().zip(&args[parameters.len()..]) {
        let value = || {
            let value = arg.as_int().and_then(|value| u32::try_from(value).ok());
            value.ok_or_else(|| bad_size(arg))
        };
        match *setting {
            Setting::Grid(axis) => grid[usize::from(axis)] = value()?,
            Setting::Block(axis) => block[usize::from(axis)] = value()?,
            Setting::Cluster(axis) => cluster[usize::from(axis)] = value()?.max(1),
            Setting::PreferredCluster(axis) => preferred[usize::from(axis)] = value()?.max(1),
            Setting::SharedBytes => shared_bytes = value()?,
            Setting::IsCooperative => flags.is_cooperative = value()? != 0,
            Setting::IsProgrammatic => flags.is_programmatic = value()? != 0,
            Setting::Hint => {}
        }
    }
    // A tensor with no elements gives a loop of no steps.
    if grid.contains(&0) || block.contains(&0) {
        return Ok(());
    }

    let mut attributes = SmallVec::<[LaunchAttribute; 4]>::new();
    if flags.has_required_block {
        grid = count_clusters(grid, cluster, preferred)?;
        block = REQUIRED_BLOCK;
    } else if flags.has_cluster {
        attributes.push(LaunchAttribute::Cluster(cluster));
        attributes
            .extend((preferred != [1; 3]).then_some(LaunchAttribute::PreferredCluster(preferred)));
    }
    if flags.is_cooperative {
        attributes.push(LaunchAttribute::Cooperative);
    }
    if flags.is_programmatic {
        attributes.push(LaunchAttribute::ProgrammaticSerialization);
    }

    // Not `SmallVec`s: moving two of this size into place, and pushing, showed in profiles.
    let count = parameters.len();
    let mut usual_words = [const { MaybeUninit::uninit() }; USUAL_PARAMETERS];
    let mut usual_addresses = [const { MaybeUninit::uninit() }; USUAL_PARAMETERS];
    let mut more_words = Vec::new();
    let mut more_addresses = Vec::new();
    let words = room(count, &mut usual_words, &mut more_words)?;
    let addresses = room(count, &mut usual_addresses, &mut more_addresses)?;
    for (at, word) in words.iter_mut().enumerate() {
        let parameter = parameters[at];
        let arg = &args[at];
        let word =
            word.write(pack(parameter, arg).ok_or_else(|| bad_argument(at, parameter, arg))?);
        addresses[at].write(match parameter {
            Parameter::TensorMap => *word as *const c_void,
            _ => std::ptr::from_ref(word).cast(),
        });
    }
    // SAFETY: the loop has written each one.
    let addresses = unsafe { addresses.assume_init_ref() };
    let kernel = code.kernel(entry, services::chosen_device(code.device_type)?)?;
    let launch = Launch { grid, block, shared_bytes, attributes: &attributes };
    // SAFETY: the library that declared the parameters gives their values, and its code is trusted.
    unsafe { kernel.launch_in_environment(&launch, addresses) }
}

/// Room for `count` values, in `usual` if they fit.
#[inline]
fn room<'a, T>(
    count: usize,
    usual: &'a mut [MaybeUninit<T>],
    more: &'a mut Vec<T>,
) -> Result<&'a mut [MaybeUninit<T>]> {
    if count <= usual.len() {
        return Ok(&mut usual[..count]);
    }
    more.try_reserve_exact(count)?;
    Ok(&mut more.spare_capacity_mut()[..count])
}

/// The value in the low bytes of a word, which come first on every machine that has these GPUs.
#[inline]
fn pack(parameter: Parameter, arg: &AnyView<'_>) -> Option<u64> {
    let float = || arg.as_float().or(arg.as_int().map(|int| int as f64));
    let address = || arg.as_pointer().map(|pointer| pointer as u64);
    match parameter {
        Parameter::Pointer => address().or(arg.is_none().then_some(0)),
        Parameter::TensorMap => address().filter(|&address| address != 0),
        Parameter::Int(_) => arg.as_int().map(|int| int as u64),
        Parameter::Float(size) => Declared::Float(size.into()).pack_float(float()?),
        Parameter::BFloat16 => Declared::BFloat16.pack_float(float()?),
    }
}

fn count_clusters(grid: [u32; 3], cluster: [u32; 3], preferred: [u32; 3]) -> Result<[u32; 3]> {
    if preferred != [1; 3] && preferred != cluster {
        return Err(Error::value(format!(
            "it requires clusters of {cluster:?}, but prefers {preferred:?}"
        )));
    }
    if (0..3).any(|axis| !grid[axis].is_multiple_of(cluster[axis])) {
        return Err(Error::value(format!("grid {grid:?} is not made of clusters of {cluster:?}")));
    }
    Ok([0, 1, 2].map(|axis| grid[axis] / cluster[axis]))
}

#[cold]
fn bad_size(arg: &AnyView<'_>) -> Error {
    match arg.as_int() {
        Some(size) => {
            Error::value(format!("{size} is no size of a grid, a block or shared memory"))
        }
        None => {
            Error::wrong_type(format!("a launch's size must be an int, not {}", arg.type_key()))
        }
    }
}

#[cold]
fn bad_argument(at: usize, parameter: Parameter, arg: &AnyView<'_>) -> Error {
    let wanted = match parameter {
        Parameter::Pointer => "a pointer",
        Parameter::TensorMap => "a pointer to a tensor map",
        Parameter::Int(_) => "an int",
        Parameter::Float(_) | Parameter::BFloat16 => "a float",
    };
    Error::wrong_type(format!("argument {at} must be {wanted}, not {}", arg.type_key()))
}
