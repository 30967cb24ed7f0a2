//! Finds a C++ kernel by the name that its source has.

use super::bytes::KernelInfo;
use cpp_demangle::{DemangleOptions, Symbol};

/// Such as `fill<float>(float*)`, or without `parameters` just `fill<float>`.
fn demangle(symbol: &str, parameters: bool) -> Option<String> {
    let options = DemangleOptions::new().no_return_type();
    let options = if parameters { options } else { options.no_params() };
    symbol.strip_prefix("_Z")?;
    Symbol::new(symbol).ok()?.demangle(&options).ok()
}

/// The kernels whose C++ name, with or without its parameters, is `name` but for white space.
pub(crate) fn resolve_name<'a>(kernels: &'a [KernelInfo], name: &str) -> Vec<&'a KernelInfo> {
    let squeeze = |text: &str| text.replace(char::is_whitespace, "");
    let wanted = squeeze(name);
    let is_named = |kernel: &&KernelInfo| {
        demangle(&kernel.name, wanted.ends_with(')')).is_some_and(|full| squeeze(&full) == wanted)
    };
    kernels.iter().filter(is_named).collect()
}

/// The first few names, for a message.
pub(crate) fn list_names<'a>(kernels: impl ExactSizeIterator<Item = &'a KernelInfo>) -> String {
    const SHOWN: usize = 8;
    let more = kernels.len().saturating_sub(SHOWN);
    let show = |kernel: &KernelInfo| {
        format!("`{}`", demangle(&kernel.name, true).as_ref().unwrap_or(&kernel.name))
    };
    let mut names: Vec<_> = kernels.take(SHOWN).map(show).collect();
    names.extend((more > 0).then(|| format!("and {more} more")));
    names.join(", ")
}
