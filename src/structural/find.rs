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
    let mut search = Search { allow_prefix, ..Search::default() };
    if !wanted.is_empty() {
        search.node(root, &AccessPath::root(), &wanted)?;
    }
    Ok(search.found)
}

struct Visited {
    /// Whether a finished search found a path through the node. Only then is the node searched
    /// again, so a cycle is not followed.
    has_paths: bool,
    /// Kept alive, so that its address is not reused.
    _node: ObjectRef,
}

#[derive(Default)]
struct Search {
    allow_prefix: bool,
    found: Vec<AccessPath>,
    /// By a node's address, and by how many nodes were still wanted on reaching it.
    visited: HashMap<(u64, usize), Visited>,
    revisits: usize,
}

impl Search {
    /// `wanted` ends with the next node to look for.
    fn node(&mut self, node: &Object, path: &AccessPath, wanted: &[&Object]) -> Result<()> {
        let rest = match wanted {
            [rest @ .., next] if next.handle() == node.handle() => rest,
            _ => wanted,
        };
        let key = (node.handle() as u64, wanted.len());
        let visited = |has_paths| Visited { has_paths, _node: node.to_owned() };
        let found_before = self.found.len();
        check_memory()?;
        match self.visited.try_put(key, visited(false))? {
            Some(Visited { has_paths: false, .. }) => return Ok(()),
            Some(Visited { has_paths: true, .. }) => self.revisits += 1,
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
            self.visited.try_put(key, visited(true))?;
        }
        Ok(())
    }

    fn children(&mut self, node: &Object, path: &AccessPath, wanted: &[&Object]) -> Result<()> {
        let mut child = |value: &Any, kind: AccessKind, key: Any| match value.as_object() {
            Some(object) => self.node(object, &path.extend(kind.step(key)), wanted),
            None => Ok(()),
        };
        if let Some(items) = Items::of(&AnyView::from(node))? {
            for (at, (key, value)) in items.iter().enumerate() {
                match key {
                    Some(key) => child(value, AccessKind::MapItem, key.clone())?,
                    None => child(value, AccessKind::ArrayItem, (at as i64).into())?,
                }
            }
            return Ok(());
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
