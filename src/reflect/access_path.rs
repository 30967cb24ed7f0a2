//! Paths that lead from a root value to one inside it.

use super::Slot;
use crate::container::key::Key;
use crate::error::{Error, Result, TryPush, check_memory};
use crate::object::{Obj, ObjectRef, Ref};
use crate::types::dynamic_type;
use crate::value::Any;

/// What a step's key is: a field's name, an index or a map's key. The last three name a place
/// that the value does not have.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(i32)]
pub(crate) enum AccessKind {
    Attr,
    ArrayItem,
    MapItem,
    AttrMissing,
    ArrayItemMissing,
    MapItemMissing,
}

#[repr(C)]
#[derive(Clone, Default)]
pub(crate) struct AccessStepBody {
    /// An `AccessKind`, unless a caller has stored some other number.
    pub(crate) kind: Slot<i32>,
    pub(crate) key: Slot<Any>,
}

/// The root has neither a parent nor a step.
#[repr(C)]
#[derive(Clone, Default)]
pub(crate) struct AccessPathBody {
    pub(crate) parent: Slot<Option<ObjectRef>>,
    pub(crate) step: Slot<Option<AccessStep>>,
    pub(crate) depth: Slot<i32>,
}

pub(crate) type AccessStepObj = Obj<AccessStepBody>;
pub(crate) type AccessStep = Ref<AccessStepBody>;
pub(crate) type AccessPathObj = Obj<AccessPathBody>;
pub(crate) type AccessPath = Ref<AccessPathBody>;

dynamic_type!(unsafe AccessStepBody = "ffi.reflection.AccessStep");
dynamic_type!(unsafe AccessPathBody = "ffi.reflection.AccessPath");

impl AccessKind {
    pub(crate) fn step(self, key: impl Into<Any>) -> AccessStep {
        Ref::new(AccessStepBody { kind: (self as i32).into(), key: key.into().into() })
    }
}

impl AccessStepBody {
    pub(crate) fn known_kind(&self) -> Option<AccessKind> {
        use AccessKind::*;
        let kinds = [Attr, ArrayItem, MapItem, AttrMissing, ArrayItemMissing, MapItemMissing];
        kinds.get(self.kind.get() as usize).copied()
    }

    fn equals(&self, other: &Self) -> Result<bool> {
        Ok(self.kind.get() == other.kind.get()
            && Key::new(&self.key.get())?.equals(&other.key.get())?)
    }
}

impl AccessPath {
    pub(crate) fn root() -> Self {
        Self::new(AccessPathBody::default())
    }

    /// The path that takes these steps from the root.
    pub(crate) fn of(steps: impl IntoIterator<Item = AccessStep>) -> Result<Self> {
        let mut path = Self::root();
        for step in steps {
            check_memory()?;
            path = path.extend(step);
        }
        Ok(path)
    }
}

impl AccessPathObj {
    pub(crate) fn extend(&self, step: AccessStep) -> AccessPath {
        Ref::new(AccessPathBody {
            parent: Some(self.as_object().to_owned()).into(),
            step: Some(step).into(),
            depth: self.depth.get().saturating_add(1).into(),
        })
    }

    /// The steps, starting at the root. Reflection can store anything in a path, so each parent
    /// must be a path of less depth, which also rules out a cycle.
    pub(crate) fn steps(&self) -> Result<Vec<AccessStep>> {
        let malformed =
            || Error::value("a malformed AccessPath: it needs a step, and a parent of less depth");
        let mut steps = Vec::new();
        let mut path = self.to_owned();
        while let Some(parent) = path.parent.get() {
            let parent = parent.downcast::<AccessPathBody>().ok_or_else(malformed)?;
            if parent.depth.get() >= path.depth.get() {
                return Err(malformed());
            }
            steps.try_push(path.step.get().ok_or_else(malformed)?)?;
            path = parent.to_owned();
        }
        steps.reverse();
        Ok(steps)
    }

    pub(crate) fn is_prefix_of(&self, other: &Self) -> Result<bool> {
        let own = self.steps()?;
        let others = other.steps()?;
        if own.len() > others.len() {
            return Ok(false);
        }
        for (own, other) in own.iter().zip(&others) {
            if !own.equals(other)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(crate) fn equals(&self, other: &Self) -> Result<bool> {
        Ok(self.depth.get() == other.depth.get() && self.is_prefix_of(other)?)
    }
}
