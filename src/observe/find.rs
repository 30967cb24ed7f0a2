//! Finds the tensors of a call, and says where each one is.
#![forbid(unsafe_code)]

use super::describe::Described;
use super::elements::TensorRef;
use crate::container::{Items, is_container};
use crate::error::{Result, descend};
use crate::signature::{Access, Signature};
use crate::value::{Any, AnyView, Value};
use foldhash::HashSet;
use std::fmt::{self, Display};
use std::rc::Rc;

/// The way to a value, such as `argument #1["bias"]`.
#[derive(Clone)]
pub(super) enum ValuePath {
    /// With its parameter's name, if the function is declared.
    Argument(usize, Option<String>),
    Result,
    Item(Rc<ValuePath>, Any),
}

impl Display for ValuePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut place = self;
        let mut keys = Vec::new();
        while let Self::Item(container, key) = place {
            keys.push(key);
            place = container;
        }
        match place {
            Self::Argument(at, None) => write!(out, "argument #{at}")?,
            Self::Argument(at, Some(name)) => write!(out, "argument #{at} `{name}`")?,
            _ => out.write_str("its result")?,
        }
        keys.iter().rev().try_for_each(|key| write!(out, "[{}]", Described(key)))
    }
}

impl ValuePath {
    pub(super) fn argument(at: usize, signature: Option<&Signature>) -> Self {
        let parameter = signature.and_then(|signature| signature.parameters().get(at));
        Self::Argument(at, parameter.map(|parameter| parameter.name.clone()))
    }

    /// The place of the item that has this key, or else this position.
    pub(super) fn item(self: &Rc<Self>, key: Option<&Any>, at: usize) -> Self {
        Self::Item(self.clone(), key.map_or((at as i64).into(), Any::clone))
    }
}

pub(super) struct Found<'a> {
    pub(super) place: ValuePath,
    pub(super) tensor: TensorRef<'a>,
    pub(super) access: Access,
}

impl Found<'_> {
    /// Why the call must not write it, if it must not.
    pub(super) fn protection(&self) -> Option<&'static str> {
        match self.access {
            Access::Read => Some("is declared as an input"),
            _ => self.tensor.is_read_only().then_some("is read-only"),
        }
    }
}

/// The tensors at any depth, in order. A container that recurs is searched once.
pub(super) fn in_arguments<'a>(
    args: &[AnyView<'a>],
    signature: Option<&Signature>,
) -> Result<Vec<Found<'a>>> {
    let mut search = Search::default();
    for (at, &arg) in args.iter().enumerate() {
        let place = || ValuePath::argument(at, signature);
        let access = signature.map_or(Access::Any, |signature| signature.access(at));
        match TensorRef::of_argument(arg) {
            Some(tensor) => search.found.push(Found { place: place(), tensor, access }),
            None => search.look(&arg, place)?,
        }
    }
    Ok(search.found)
}

pub(super) fn in_result(result: &Value) -> Result<Vec<Found<'static>>> {
    let mut search = Search::default();
    search.look(result, || ValuePath::Result)?;
    Ok(search.found)
}

#[derive(Default)]
struct Search<'a> {
    found: Vec<Found<'a>>,
    seen: HashSet<u64>,
}

impl Search<'_> {
    fn look(&mut self, value: &Value, place: impl FnOnce() -> ValuePath) -> Result<()> {
        let Some(value) = &value.normalized() else { return Ok(()) };
        if let Some(tensor) = TensorRef::of_value(value) {
            self.found.try_reserve(1)?;
            self.found.push(Found { place: place(), tensor, access: Access::Any });
        } else if is_container(value.type_index()) {
            self.look_inside(value, Rc::new(place()))?;
        }
        Ok(())
    }

    fn look_inside(&mut self, container: &Value, place: Rc<ValuePath>) -> Result<()> {
        self.seen.try_reserve(1)?;
        let is_new = self.seen.insert(container.payload());
        let Some(items) = Items::of(container)?.filter(|_| is_new) else { return Ok(()) };
        descend(|| {
            let mut items = items.iter().enumerate();
            items.try_for_each(|(at, (key, item))| self.look(item, || place.item(key, at)))
        })
    }
}
