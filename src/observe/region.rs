//! The two sources of settings: the environment's variables, and regions of a program.

use super::device_time;
use super::session::{self, CURRENT, Layer};
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::object::Ref;
use crate::os::{self, ExitHandler};
use crate::trace::{Shown, Summary, warn};
use crate::types::dynamic_type;
use bstr::ByteSlice;
use std::sync::Arc;

const VARIABLES: [&str; 7] = [
    "TENON_LOG",
    "TENON_TRACE",
    "TENON_CHECK",
    "TENON_DUMP",
    "TENON_DUMP_LIMIT",
    "TENON_DUMP_KEEP",
    "TENON_FILTER",
];

/// Called once, at load. Files are opened by the first call that is seen, so that a helper process
/// which inherits the variables and calls nothing leaves them alone.
pub(crate) fn start_from_environment() {
    if os::is_privileged() || VARIABLES.iter().all(|name| std::env::var_os(name).is_none()) {
        return;
    }
    let mut settings = Settings::default();
    for variable in VARIABLES {
        let Some(value) = std::env::var_os(variable) else { continue };
        let value = value.as_encoded_bytes();
        let name = variable["TENON_".len()..].to_ascii_lowercase();
        if let Err(why) = settings.set(name.as_bytes(), value) {
            warn(format_args!("{variable} is ignored: {why}"));
        }
        if variable == "TENON_TRACE"
            && let Some(Some(target)) = &mut settings.trace
        {
            target.run = os::run_id(&[b"TENON_TRACE=", value].concat());
        }
    }
    session::add_layer(settings);
    static AT_EXIT: ExitHandler = ExitHandler::new(report_unused_variables);
    AT_EXIT.register();
}

/// A helper process, which has no function to call, says nothing.
extern "C" fn report_unused_variables() {
    if let Some(session) = &*CURRENT.load()
        && let Some(environment) = session.layers.first()
        && environment.has_seen_function()
    {
        environment.report_unused();
    }
}

/// Settings that hold, for all threads, until the region ends.
pub(crate) struct Region(Arc<Layer>);

dynamic_type!(final Region = "tenon.ObserveRegion");

impl Region {
    /// Each setting is `name=value`.
    pub(crate) fn begin<'a>(given: impl Iterator<Item = Result<&'a [u8]>>) -> Result<Ref<Self>> {
        let mut settings = Settings::default();
        for setting in given {
            let setting = setting?;
            let parsed = match setting.split_once_str("=") {
                Some((name, value)) => settings.set(name, value),
                None => Err("it is not of the form name=value".into()),
            };
            if let Err(why) = parsed {
                return Err(Error::value(format!("cannot use `{:.200}`: {why}", Shown(setting))));
            }
        }
        settings.open().map_err(Error::runtime)?;
        Ok(Ref::new(Self(session::add_layer(settings))))
    }

    /// Does nothing the second time.
    pub(crate) fn end(&self) {
        let was_open = session::remove_layer(&self.0);
        if !was_open {
            return;
        }
        if let Some(Some(target)) = &self.0.settings.trace {
            device_time::finish();
            target.close();
        }
        self.0.report_unused();
    }

    /// The time of the region's calls so far. Waits for those that are being timed on a GPU.
    pub(crate) fn summary(&self) -> Result<Summary> {
        let Some(summary) = &self.0.settings.summary else {
            return Err(Error::value("the region was begun without `summary=1`"));
        };
        device_time::finish();
        Ok(summary.lock().clone())
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.end();
    }
}
