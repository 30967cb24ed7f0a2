//! The functions that a caller asks a visit or a mutation to run, chosen by a value's type.
#![forbid(unsafe_code)]

use super::dispatch::unless_error;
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
    /// Whether it takes an extra last argument: the region, or the in-place mode.
    takes_extra: bool,
}

/// For each value, the first callback whose type matches is the one that runs.
pub(crate) struct Callbacks(Vec<Callback>);

impl Callbacks {
    /// Reads a list of `[type index, function]`, each with a bool after it if `has_flags`. `None`
    /// if the value is no such list.
    pub(crate) fn read(list: &Value, has_flags: bool) -> Result<Option<Self>> {
        let Some(list) = list.to_array()? else { return Ok(None) };
        // With room for `or_with_region` too.
        require_memory(4 * list.len() * size_of::<Callback>(), "a list of callbacks")?;
        let callbacks = list.items().iter().map(|item| Callback::read(item, has_flags));
        Ok(callbacks.collect::<Option<_>>().map(Self))
    }

    /// Adds callbacks that are also given the region.
    pub(crate) fn or_with_region(mut self, others: Self) -> Self {
        self.0.extend(others.0.into_iter().map(|other| Callback { takes_extra: true, ..other }));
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
    fn read(item: &Value, has_flag: bool) -> Option<Self> {
        let item = item.to_array().ok()??;
        let [type_index, function, rest @ ..] = item.items() else { return None };
        let takes_extra = match rest {
            [] if !has_flag => false,
            [flag] if has_flag => flag.as_int()? != 0,
            _ => return None,
        };
        Some(Self {
            type_index: type_index.as_int()?.try_into().ok()?,
            function: function.clone().into_ref().ok()?,
            takes_extra,
        })
    }

    /// `extra` is passed last, if the callback takes it.
    #[inline]
    pub(super) fn call<const N: usize>(&self, args: [&Value; N], extra: i32) -> Result<Any> {
        let extra = AnyView::from(extra);
        let answer = descend(|| match (self.takes_extra, &args[..]) {
            (true, &[value]) => self.function.call_with([value, &extra]),
            (true, &[value, walker]) => self.function.call_with([value, walker, &extra]),
            _ => self.function.call_with(args),
        })?;
        unless_error(answer)
    }
}
