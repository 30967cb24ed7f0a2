//! The modules that a module imports, and searches through them.
#![forbid(unsafe_code)]

use super::{Method, Module, ModuleObj};
use crate::abi::TVMFFIObjectHandle;
use crate::container::{Array, Dict, DictBody};
use crate::error::{Error, Lossy, Result, TryPush, try_collect};
use crate::function::{Function, Origin, registry};
use crate::object::ObjectRef;
use crate::sync::Mutex;
use crate::value::{Any, Value};
use foldhash::HashSet;

/// Held from the search for a cycle until the import is made.
static IMPORTING: Mutex<()> = Mutex::new(());

impl ModuleObj {
    pub(crate) fn imports(&self) -> Option<Array> {
        self.with_fields(|imports, _| imports.clone())
    }

    /// # Panics
    /// If an item is no Module.
    pub(crate) fn set_imports(&self, new: Option<Array>) {
        assert!(new.iter().flat_map(|new| new.items()).all(|it| it.cast::<&Self>().is_ok()));
        // Released after the lock, since a module's deleter may be a caller's code.
        let _old = self.with_fields(|imports, _| std::mem::replace(imports, new));
    }

    /// This module and then everything that it imports, depth first, each once.
    fn with_imports(&self) -> Result<Vec<Module>> {
        let mut found = Vec::new();
        let mut seen = HashSet::default();
        let mut waiting = vec![self.to_owned()];
        while let Some(module) = waiting.pop() {
            seen.try_reserve(1)?;
            if seen.insert(module.handle()) {
                let imports = module.imports();
                let imports = imports.iter().flat_map(|imports| imports.items()).rev();
                waiting.try_extend(imports.filter_map(|import| import.cast::<Module>().ok()))?;
                found.try_push(module)?;
            }
        }
        Ok(found)
    }

    /// What `ImportModule` does unless a subclass overrides it.
    pub(crate) fn add_import(&self, other: &Self) -> Result<()> {
        // Declared before the lock, so that they are dropped after it.
        let (reachable, _old);
        let _importing = IMPORTING.lock();
        reachable = other.with_imports()?;
        if reachable.iter().any(|module| module.handle() == self.handle()) {
            return Err(Error::runtime("Cyclic dependency detected during import"));
        }
        _old = self.with_fields(|imports, _| {
            let items = imports.iter().flat_map(|imports| imports.items()).cloned();
            let items = try_collect(items.chain([other.to_owned().into()]).map(Ok))?;
            let longer = Array::of(items)?;
            Ok::<_, Error>(imports.replace(longer))
        })?;
        Ok(())
    }

    /// What `ClearImports` does unless a subclass overrides it.
    pub(crate) fn clear_imports(&self) -> Result<()> {
        self.set_imports(Some(Array::of([])?));
        Ok(())
    }

    /// Asks this module about a function, and then its imports if `query_imports`, until one gives
    /// an answer other than None or false.
    pub(crate) fn search(&self, method: Method, name: &Value, query_imports: bool) -> Result<Any> {
        let mut answer = self.call(method, &[name])?;
        if !is_found(&answer) && query_imports {
            answer = self.search_imports(method, name)?.unwrap_or(answer);
        }
        Ok(match answer.into_ref() {
            Ok(found) => {
                Function::watched(found, name.as_str().unwrap_or_default(), Origin::Module).into()
            }
            Err(answer) => answer,
        })
    }

    /// A function of this module or its imports. A missing one is an `AttributeError`.
    pub(crate) fn function(&self, name: &[u8]) -> Result<Function> {
        let found = self.search(Method::GetFunction, &*Any::str(name)?, true)?;
        let missing =
            || Error::new("AttributeError", format!("Module has no function '{}'", Lossy(name)));
        found.cast::<Option<Function>>()?.ok_or_else(missing)
    }

    fn search_imports(&self, method: Method, name: &Value) -> Result<Option<Any>> {
        for import in &self.with_imports()?[1..] {
            let answer = import.call(method, &[name])?;
            if is_found(&answer) {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    /// A function from the imports or else the globals, lent for as long as this module lives.
    pub(crate) fn lend_import(&self, name: &[u8]) -> Result<TVMFFIObjectHandle> {
        let key = Any::str(name)?;
        if let Some(lent) = self.lend(&key, None)? {
            return Ok(lent);
        }
        let function = match self.search_imports(Method::GetFunction, &key)? {
            Some(function) => Some(function.cast::<Function>()?.watched(name, Origin::Module)),
            None => registry::get_watched(name),
        };
        self.lend(&key, function.as_ref())?.ok_or_else(|| {
            let name = Lossy(name);
            Error::runtime(format!(
                "Cannot find function {name} in the imported modules or global registry"
            ))
        })
    }

    /// The function already lent by this name, or else `function`, which is kept from now on.
    fn lend(&self, name: &Any, function: Option<&Function>) -> Result<Option<TVMFFIObjectHandle>> {
        // The empty Map that a C++ constructor left in the field. It is released after the lock.
        let mut _placeholder = None;
        // The keys are strings and no value is replaced, so none of this runs a caller's code.
        self.with_fields(|_, lookups| {
            let known = match lookups.as_ref().and_then(|known| known.downcast::<DictBody>()) {
                Some(known) => known.to_owned(),
                None => {
                    let new = Dict::empty()?;
                    _placeholder = lookups.replace(new.clone().into_object());
                    new
                }
            };
            if let Some(function) = function
                && !known.contains(name)?
            {
                known.insert(name.clone(), function.clone().into())?;
            }
            let lent = known.get(name)?;
            Ok(lent.and_then(|function| Some(function.as_object()?.handle())))
        })
    }

    /// Starts the lookups afresh, and gives whatever keeps the functions lent so far.
    pub(super) fn take_lookups(&self) -> Result<Option<ObjectRef>> {
        let fresh = Dict::empty()?.into_object();
        let old = self.with_fields(|_, lookups| lookups.replace(fresh));
        Ok(old.filter(|old| old.downcast::<DictBody>().is_some_and(|lent| lent.len() > 0)))
    }
}

fn is_found(answer: &Any) -> bool {
    !answer.is_none() && answer.as_int() != Some(0)
}
