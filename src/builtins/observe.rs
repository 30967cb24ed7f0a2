//! The globals for seeing inside calls.
#![forbid(unsafe_code)]

use super::def;
use crate::convert::Text;
use crate::function::FunctionObj;

pub(super) fn register() {
    def("tenon.FunctionGetName", |function: &FunctionObj| {
        function.name().map(Text::new).transpose()
    });
}
