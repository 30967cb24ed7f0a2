//! Finds where in a value lie the nodes that a VisitErrorContext names.
#![forbid(unsafe_code)]

use super::ContextBody;
use crate::container::Items;
use crate::error::{Error, Result, TryPush, TryPut, check_memory, descend, try_collect};
use crate::object::{Object, ObjectRef};
use crate::reflect::{AccessKind, AccessPath};
use crate::value::{Any, AnyView};
use foldhash::HashMap;

/// Sharing at every level makes the number of paths exponential, so it is capped.
const MAX_REVISITS: usize = 1 << 20;

/// The paths that pass through the context's nodes in order, with any others between, and end at
/// the innermost. With `allow_prefix`, a path that can get no further ends at the last one it met.
pub(crate) fn find_paths(
    root: &Object,
    context: &ContextBody,
    allow_prefix: bool,
) -> Result<Vec<AccessPath>> {
    let nodes = context.nodes.get();
    let nodes = nodes.iter().flat_map(|nodes| nodes.items()).filter_map(|node| node.as_object());
    let mut wanted = try_collect(nodes.map(Ok))?;
    wanted.dedup_by_key(|node| node.handle());
    let mut search =
        Search { allow_prefix, found: Vec::new(), met: HashMap::default(), revisits: 0 };
    if !wanted.is_empty() {
        search.node(root, &AccessPath::root(), &wanted)?;
    }
    Ok(search.found)
}

struct Search {
    allow_prefix: bool,
    found: Vec<AccessPath>,
    /// By address and by how many nodes were still wanted: whether a finished search found anything
    /// there. Only such a place is searched again, so a cycle is simply not followed.
    met: HashMap<(u64, usize), (bool, ObjectRef)>,
    revisits: usize,
}

impl Search {
    /// `wanted` ends with the next node to look for.
    fn node(&mut self, node: &Object, path: &AccessPath, wanted: &[&Object]) -> Result<()> {
        let rest = match wanted {
            [rest @ .., next] if next.handle() == node.handle() => rest,
            _ => wanted,
        };
        let place = (node.handle() as u64, wanted.len());
        let found_before = self.found.len();
        check_memory()?;
        match self.met.try_put(place, (false, node.to_owned()))? {
            Some((false, _)) => return Ok(()),
            Some((true, _)) => self.revisits += 1,
            None => {}
        }
        if self.revisits > MAX_REVISITS {
            return Err(Error::value(format!(
                "too many access paths: they repeat more than {MAX_REVISITS} shared nodes"
            )));
        }
        if !rest.is_empty() {
            descend(|| self.children(node, path, rest))?;
        }
        // Having met only the root says nothing about where the failure was.
        let is_prefix = self.allow_prefix && rest.len() < wanted.len() && path.depth.get() > 0;
        if rest.is_empty() || is_prefix && self.found.len() == found_before {
            self.found.try_push(path.clone())?;
        }
        if self.found.len() > found_before {
            self.met.try_put(place, (true, node.to_owned()))?;
        }
        Ok(())
    }

    fn children(&mut self, node: &Object, path: &AccessPath, wanted: &[&Object]) -> Result<()> {
        let mut child = |value: &Any, kind: AccessKind, key: Any| match value.as_object() {
            Some(object) => self.node(object, &path.extend(kind.step(key)), wanted),
            None => Ok(()),
        };
        if let Some(items) = Items::of(&AnyView::from(node))? {
            return items.iter().enumerate().try_for_each(|(at, (key, value))| match key {
                Some(key) => child(value, AccessKind::MapItem, key.clone()),
                None => child(value, AccessKind::ArrayItem, (at as i64).into()),
            });
        }
        // Unlike the other walks, this one looks in structurally ignored fields too.
        if node.record()?.metadata().is_some() {
            for field in node.fields()? {
                child(&field.get()?, AccessKind::Attr, Any::str(field.name())?)?;
            }
        }
        Ok(())
    }
}
