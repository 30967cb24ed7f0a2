//! Finds the tensors of a call, and says where each one is.
#![forbid(unsafe_code)]

use super::describe::Described;
use crate::container::{Items, is_container};
use crate::error::{Result, descend};
use crate::value::{Any, AnyView, Value};
use foldhash::HashSet;
use std::fmt::{self, Display};
use std::rc::Rc;

/// The way to a value, such as `argument #1["bias"]`.
#[derive(Clone)]
pub(super) enum Place {
    Argument(usize),
    Result,
    Item(Rc<Place>, Any),
}

impl Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut place, mut keys) = (self, Vec::new());
        while let Self::Item(container, key) = place {
            keys.push(key);
            place = container;
        }
        match place {
            Self::Argument(at) => write!(out, "argument #{at}")?,
            _ => out.write_str("its result")?,
        }
        keys.iter().rev().try_for_each(|key| write!(out, "[{}]", Described(key)))
    }
}

impl Place {
    /// The place of the item that has this key, or else this position.
    pub(super) fn item(self: &Rc<Self>, key: Option<&Any>, at: usize) -> Self {
        Self::Item(self.clone(), key.map_or((at as i64).into(), Any::clone))
    }
}

pub(super) struct Found {
    pub(super) place: Place,
    /// Owned, since the call may take it out of its container.
    pub(super) tensor: Any,
}

/// The tensors in `values`, at any depth and in order. A container that recurs is searched once.
pub(super) fn tensors(values: &[AnyView<'_>], place: fn(usize) -> Place) -> Result<Vec<Found>> {
    let mut search = Search::default();
    for (at, value) in values.iter().enumerate() {
        value.normalized().map_or(Ok(()), |value| search.look(&value, || place(at)))?;
    }
    Ok(search.found)
}

#[derive(Default)]
struct Search {
    found: Vec<Found>,
    seen: HashSet<u64>,
}

impl Search {
    fn look(&mut self, value: &Value, place: impl FnOnce() -> Place) -> Result<()> {
        if value.is_tensor() {
            self.found.try_reserve(1)?;
            self.found.push(Found { place: place(), tensor: value.to_any()? });
        } else if is_container(value.type_index()) {
            self.look_inside(value, Rc::new(place()))?;
        }
        Ok(())
    }

    fn look_inside(&mut self, container: &Value, place: Rc<Place>) -> Result<()> {
        self.seen.try_reserve(1)?;
        let is_new = self.seen.insert(container.payload());
        let Some(items) = Items::of(container)?.filter(|_| is_new) else { return Ok(()) };
        descend(|| {
            let mut items = items.iter().enumerate();
            items.try_for_each(|(at, (key, item))| self.look(item, || place.item(key, at)))
        })
    }
}
