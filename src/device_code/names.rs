//! Finds a C++ kernel by the name that its source has.

use super::KernelInfo;
use cpp_demangle::{DemangleOptions, Symbol};

/// The C++ name, such as `fill<float>(float*)`, or just `fill<float>`.
fn demangle(symbol: &str, with_parameters: bool) -> Option<String> {
    if !symbol.starts_with("_Z") {
        return None;
    }
    let mut options = DemangleOptions::new().no_return_type();
    if !with_parameters {
        options = options.no_params();
    }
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
    if more > 0 {
        names.push(format!("and {more} more"));
    }
    names.join(", ")
}
