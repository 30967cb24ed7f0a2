//! Finds the function of a saved call, in the saved library or in a build that the user names.
#![forbid(unsafe_code)]

use super::record::{CallRecord, CalleeKind};
use super::verdict::{Status, Verdict};
use crate::error::{Error, Result};
use crate::function::{Function, registry};
use crate::module::{self, Binding, Method};
use crate::observe::library;
use crate::os;
use crate::signature::Signature;
use crate::trace::Shown;
use crate::value::Any;
use std::path::Path;

pub(super) enum Lookup {
    Found(Function),
    /// The call cannot be run here, for this reason.
    Unavailable(Verdict),
}

/// Loads the function's library, which runs its initialisers. `build` replaces the saved library.
pub(super) fn find(record: &CallRecord, build: Option<&Path>) -> Result<Lookup> {
    let skipped = |why| Lookup::Unavailable(Status::Skipped.because(why));
    let lookup = match record.origin {
        CalleeKind::Method => skipped("it is a method"),
        CalleeKind::Kernel => skipped("it is a launch of a kernel, whose code is not saved"),
        CalleeKind::Module if build.is_none() => {
            skipped("it is no library's symbol; --library can name an export of its module")
        }
        CalleeKind::Global => find_global(record, build)?,
        CalleeKind::Library | CalleeKind::Module => find_export(record, build)?,
    };
    let Lookup::Found(mut function) = lookup else { return Ok(lookup) };

    // The program may have declared what the library does not. A new build's own signature wins.
    let own = function.signature().map(Signature::to_string);
    let keeps_its_own = own == record.signature || (own.is_some() && build.is_some());
    if !keeps_its_own && let Some(signature) = &record.signature {
        function = function.declare(signature.as_bytes(), None)?;
    }
    Ok(Lookup::Found(function.taking_any_alignment()))
}

fn find_global(record: &CallRecord, build: Option<&Path>) -> Result<Lookup> {
    // The library may be one that only an interpreter can load, and the global here all the same.
    let load_error = match library_to_load(record, build)? {
        Some(path) => module::load_shared(path.as_os_str().as_encoded_bytes(), Binding::Now).err(),
        None => None,
    };
    if let Some(function) = registry::get_watched(&record.function.0) {
        return Ok(Lookup::Found(function));
    }
    let verdict = if let Some(error) = load_error {
        let why = Shown(error.message());
        Status::Skipped.because(format!("the global's library does not load here: {why}"))
    } else {
        let status = if build.is_some() { Status::Missing } else { Status::Skipped };
        status.because("no global of that name is registered here")
    };
    Ok(Lookup::Unavailable(verdict))
}

fn find_export(record: &CallRecord, build: Option<&Path>) -> Result<Lookup> {
    let Some(path) = library_to_load(record, build)? else {
        return Err(Error::runtime("its code was in no file; name a library"));
    };
    // A bare name is a file in this folder, and not one for the loader to search for.
    let file = Path::new(".").join(path);
    // Bound lazily, as upstream does, since the library may import what it never calls.
    let library = module::load_symbols(file.as_os_str().as_encoded_bytes(), Binding::OnFirstCall)?;
    let found = library.search(Method::GetFunction, &*Any::str(&record.function.0)?, true)?;
    Ok(match found.cast::<Option<Function>>()? {
        Some(function) => Lookup::Found(function),
        None => {
            let detail = format!("{} has no such function", Shown::path(path));
            Lookup::Unavailable(Status::Missing.because(detail))
        }
    })
}

/// The build that the user named, or else the saved library, which must not have changed.
fn library_to_load<'a>(
    record: &'a CallRecord,
    build: Option<&'a Path>,
) -> Result<Option<&'a Path>> {
    if build.is_some() {
        return Ok(build);
    }
    let Some(saved) = &record.library else { return Ok(None) };
    let path = os::path(&saved.path.0);
    let problem = match (saved.crc32, library::checksum(path)) {
        (None, _) => "had been deleted or replaced before the call was saved".into(),
        (Some(then), Ok(now)) if then == now => return Ok(Some(path)),
        (_, Ok(_)) => "has changed since the call was saved".into(),
        (_, Err(why)) => format!("cannot be read ({why})"),
    };
    let path = Shown::path(path);
    Err(Error::runtime(format!(
        "the library {path} {problem}; name the build to use with --library"
    )))
}
