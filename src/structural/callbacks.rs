//! The functions that a caller asks a visit or a mutation to run, chosen by a value's type.
#![forbid(unsafe_code)]

use super::entry::unless_error;
use crate::abi::index;
use crate::error::{Error, Result, descend, require_memory};
use crate::function::Function;
use crate::types;
use crate::value::{Any, AnyView, Value};

/// When a callback runs, beside the walk of its value's children.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timing {
    Before,
    After,
    /// The callback is given the walker, and walks what it wants.
    Instead,
}

impl Timing {
    pub(crate) fn from_order(order: i64) -> Result<Self> {
        match order {
            0 => Ok(Self::Before),
            1 => Ok(Self::After),
            _ => Err(Error::value(format!("{order} is no walk order: 0 is pre, and 1 is post"))),
        }
    }
}

pub(super) struct Callback {
    type_index: i32,
    function: Function,
    /// Whether it takes the last of the arguments on offer: the region, or the in-place mode.
    takes_all: bool,
}

/// The first that suits a value is the one that runs.
pub(crate) struct Callbacks(Vec<Callback>);

impl Callbacks {
    /// Reads a list of `[type index, function]`, each with a bool after it if `has_flags`. `None`
    /// if the value is no such list.
    pub(crate) fn read(list: &Value, has_flags: bool) -> Result<Option<Self>> {
        let Some(list) = list.to_array()? else { return Ok(None) };
        // With room for `or_with_region` too.
        require_memory(4 * list.len() * size_of::<Callback>(), "a list of callbacks")?;
        let read = |entry: &Any| {
            let (type_index, function, takes_all) = match entry.to_array().ok()??.items() {
                [at, function] if !has_flags => (at.as_int()?, function.clone(), false),
                [at, function, flag] if has_flags => {
                    (at.as_int()?, function.clone(), flag.as_int()? != 0)
                }
                _ => return None,
            };
            let type_index = type_index.try_into().ok()?;
            let function = function.into_ref().ok()?;
            Some(Callback { type_index, function, takes_all })
        };
        Ok(list.items().iter().map(read).collect::<Option<_>>().map(Self))
    }

    /// Adds callbacks that are also given the region.
    pub(crate) fn or_with_region(mut self, others: Self) -> Self {
        self.0.extend(others.0.into_iter().map(|other| Callback { takes_all: true, ..other }));
        self
    }

    #[inline]
    pub(super) fn find(&self, value: &Value) -> Option<&Callback> {
        let actual = value.type_index();
        self.0.iter().find(|callback| match callback.type_index {
            index::ANY => true,
            index::STR if actual == index::SMALL_STR => true,
            index::BYTES if actual == index::SMALL_BYTES => true,
            wanted => types::is_instance(actual, wanted),
        })
    }
}

impl Callback {
    /// `optional` is passed last, if the callback takes it.
    #[inline]
    pub(super) fn call<const N: usize>(&self, args: [&Value; N], optional: i32) -> Result<Any> {
        let optional = AnyView::from(optional);
        unless_error(descend(|| match (self.takes_all, &args[..]) {
            (true, &[value]) => self.function.call_with([value, &optional]),
            (true, &[value, walker]) => self.function.call_with([value, walker, &optional]),
            _ => self.function.call_with(args),
        })?)
    }
}
