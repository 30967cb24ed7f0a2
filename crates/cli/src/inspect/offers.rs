//! Describes a library's functions, and what loading it registers.

use super::schema;
use crate::Result;
use serde_json::{Value as Json, json};
use std::collections::{BTreeMap, BTreeSet};
use tenon::{Function, Module, Type};

/// The global functions, and each type's number of fields and of methods.
pub(super) struct Registries {
    globals: BTreeSet<String>,
    types: BTreeMap<String, (usize, usize)>,
}

fn callable(name: &str, metadata: &str, doc: &str) -> Json {
    let schema = schema::of(metadata);
    json!({ "name": name, "signature": schema::signature(name, &schema), "schema": schema, "doc": doc })
}

/// With no module, only the name is known.
pub(super) fn function(name: &str, module: Option<&Module>) -> Result<Json> {
    let metadata = module.map(|module| module.metadata(name)).transpose()?.flatten();
    let doc = module.map(|module| module.doc(name)).transpose()?.flatten();
    let mut entry = callable(name, &metadata.unwrap_or_default(), &doc.unwrap_or_default());
    // The caller reports a function that cannot be looked up.
    let function = module.and_then(|module| module.function(name).ok());
    let declared = function.map(|function| function.signature()).transpose()?.flatten();
    if let Some(parameters) = &declared {
        entry["signature"] = schema::with_parameters(name, parameters, &entry["schema"]).into();
    }
    entry["declared"] = declared.into();
    Ok(entry)
}

impl Registries {
    pub(super) fn now() -> Result<Self> {
        let sizes = |known: Type| (known.key(), (known.fields().len(), known.methods().len()));
        let types = Type::all()?.into_iter().map(sizes).collect();
        Ok(Self { globals: Function::global_names()?.into_iter().collect(), types })
    }

    pub(super) fn new_globals(&self, except: &[&str]) -> Result<Vec<Json>> {
        let mut names = Function::global_names()?;
        names.retain(|name| !self.globals.contains(name) && !except.contains(&name.as_str()));
        names.iter().map(|name| Ok(callable(name, &Function::global_metadata(name)?, ""))).collect()
    }

    /// Each new type, and each older one that has gained members, with only those.
    pub(super) fn new_types(&self) -> Result<Vec<Json>> {
        let mut types = Type::all()?;
        // The runtime registers its own types when they are first used.
        types.retain(|found| !found.key().starts_with("tenon."));
        types.sort_by_cached_key(|found| found.key());
        Ok(types.into_iter().filter_map(|found| self.describe(found)).collect())
    }

    fn describe(&self, found: Type) -> Option<Json> {
        let known = self.types.get(&found.key()).copied();
        let (old_fields, old_methods) = known.unwrap_or_default();
        let fields = found.fields().into_iter().skip(old_fields).map(|field| {
            let schema = schema::of(&field.metadata);
            let name = field.name;
            let doc = field.doc;
            let writable = field.is_writable;
            let spelling = schema::spell(&schema);
            json!({ "name": name, "type": spelling, "schema": schema, "doc": doc, "writable": writable })
        });
        let methods = found.methods().into_iter().skip(old_methods).map(|method| {
            let mut entry = callable(&method.name, &method.metadata, &method.doc);
            entry["static"] = method.is_static.into();
            entry
        });
        let (fields, methods): (Vec<_>, Vec<_>) = (fields.collect(), methods.collect());
        (known.is_none() || !fields.is_empty() || !methods.is_empty()).then(|| {
            let key = found.key();
            let parent = found.parent().map(Type::key);
            let doc = found.doc();
            json!({ "key": key, "parent": parent, "doc": doc, "fields": fields, "methods": methods })
        })
    }
}
