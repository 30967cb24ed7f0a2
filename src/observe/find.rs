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

/// Where a value is in a call, such as `argument #1["bias"]`.
#[derive(Clone)]
pub(super) enum ValuePath {
    Argument {
        position: usize,
        /// The parameter's name, if the function is declared.
        name: Option<String>,
    },
    Result,
    Item {
        container: Rc<ValuePath>,
        /// A table's key, or a position in a sequence.
        key: Any,
    },
}

impl Display for ValuePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut root = self;
        let mut keys = Vec::new();
        while let Self::Item { container, key } = root {
            keys.push(key);
            root = container;
        }
        match root {
            Self::Argument { position, name: None } => write!(out, "argument #{position}")?,
            Self::Argument { position, name: Some(name) } => {
                write!(out, "argument #{position} `{name}`")?;
            }
            _ => out.write_str("its result")?,
        }
        keys.iter().rev().try_for_each(|key| write!(out, "[{}]", Described(key)))
    }
}

impl ValuePath {
    pub(super) fn argument(position: usize, signature: Option<&Signature>) -> Self {
        let parameter = signature.and_then(|signature| signature.parameters().get(position));
        Self::Argument { position, name: parameter.map(|parameter| parameter.name.clone()) }
    }

    /// The path of the item that has this key, or else this position.
    pub(super) fn item(self: &Rc<Self>, key: Option<&Any>, position: usize) -> Self {
        let key = key.map_or((position as i64).into(), Any::clone);
        Self::Item { container: self.clone(), key }
    }
}

/// A tensor among a call's arguments, or in its result.
pub(super) struct CallTensor<'a> {
    pub(super) path: ValuePath,
    pub(super) tensor: TensorRef<'a>,
    pub(super) access: Access,
}

impl CallTensor<'_> {
    /// Whether the call must not write the tensor.
    pub(super) fn is_input(&self) -> bool {
        self.why_input().is_some()
    }

    /// Why the call must not write the tensor, for a message.
    pub(super) fn why_input(&self) -> Option<&'static str> {
        match self.access {
            Access::Read => Some("is declared as an input"),
            _ if self.tensor.is_read_only() => Some("is read-only"),
            _ => None,
        }
    }
}

/// The tensors at any depth, in order. A container that recurs is searched once.
pub(super) fn in_arguments<'a>(
    args: &[AnyView<'a>],
    signature: Option<&Signature>,
) -> Result<Vec<CallTensor<'a>>> {
    let mut search = Search::default();
    for (at, &arg) in args.iter().enumerate() {
        let path = || ValuePath::argument(at, signature);
        let access = signature.map_or(Access::Any, |signature| signature.access(at));
        match TensorRef::of_argument(arg) {
            Some(tensor) => search.found.push(CallTensor { path: path(), tensor, access }),
            None => search.visit(&arg, path)?,
        }
    }
    Ok(search.found)
}

pub(super) fn in_result(result: &Value) -> Result<Vec<CallTensor<'static>>> {
    let mut search = Search::default();
    search.visit(result, || ValuePath::Result)?;
    Ok(search.found)
}

#[derive(Default)]
struct Search<'a> {
    found: Vec<CallTensor<'a>>,
    /// The addresses of the containers that have been searched.
    seen: HashSet<u64>,
}

impl Search<'_> {
    fn visit(&mut self, value: &Value, path: impl FnOnce() -> ValuePath) -> Result<()> {
        let Some(value) = &value.normalized() else { return Ok(()) };
        if let Some(tensor) = TensorRef::of_value(value) {
            self.found.try_reserve(1)?;
            self.found.push(CallTensor { path: path(), tensor, access: Access::Any });
        } else if is_container(value.type_index()) {
            self.visit_items(value, Rc::new(path()))?;
        }
        Ok(())
    }

    fn visit_items(&mut self, container: &Value, path: Rc<ValuePath>) -> Result<()> {
        self.seen.try_reserve(1)?;
        if !self.seen.insert(container.payload()) {
            return Ok(());
        }
        let Some(items) = Items::of(container)? else { return Ok(()) };
        descend(|| {
            for (position, (key, item)) in items.iter().enumerate() {
                self.visit(item, || path.item(key, position))?;
            }
            Ok(())
        })
    }
}
