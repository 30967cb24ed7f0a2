//! Describes a library's functions, and what loading it registers.

use super::report::{ExportInfo, FieldInfo, FunctionInfo, MethodInfo, Missing, TypeInfo};
use super::schema;
use crate::Result;
use std::collections::{BTreeMap, BTreeSet};
use tenon::{Field, Function, Method, Module, Type};

/// What was registered before the library was loaded.
pub(super) struct Registries {
    globals: BTreeSet<String>,
    types: BTreeMap<String, MemberCounts>,
}

#[derive(Clone, Copy, Default)]
struct MemberCounts {
    fields: usize,
    methods: usize,
}

fn function_info(name: &str, metadata: &str, doc: &str) -> FunctionInfo {
    let schema = schema::of(metadata);
    let signature = schema::signature(name, &schema);
    FunctionInfo { name: name.into(), signature, schema, doc: doc.into() }
}

/// With no module, only the name is known. A function that cannot be looked up goes in `missing`.
pub(super) fn export(
    name: &str,
    module: Option<&Module>,
    missing: &mut Vec<Missing>,
) -> Result<ExportInfo> {
    let Some(module) = module else {
        return Ok(ExportInfo { function: function_info(name, "", ""), declared: None });
    };
    let metadata = module.metadata(name)?.unwrap_or_default();
    let doc = module.doc(name)?.unwrap_or_default();
    let mut function = function_info(name, &metadata, &doc);
    let declared = match module.function(name) {
        Ok(function) => function.signature()?,
        Err(why) => {
            let first_line = why.message().lines().next().unwrap_or_default();
            missing.push(Missing::new("other", "a signature that can be read", first_line));
            None
        }
    };
    if let Some(parameters) = &declared {
        function.signature = schema::with_parameters(name, parameters, &function.schema);
    }
    Ok(ExportInfo { function, declared })
}

impl Registries {
    pub(super) fn now() -> Result<Self> {
        let mut types = BTreeMap::new();
        for known in Type::all()? {
            let fields = known.fields().len();
            let methods = known.methods().len();
            types.insert(known.key(), MemberCounts { fields, methods });
        }
        Ok(Self { globals: Function::global_names()?.into_iter().collect(), types })
    }

    /// Leaves out the loaders that this command registered in place of `missing` ones.
    pub(super) fn new_globals(&self, missing: &[Missing]) -> Result<Vec<FunctionInfo>> {
        let mut globals = Vec::new();
        for name in Function::global_names()? {
            let is_stand_in = missing.iter().any(|missing| missing.name == name);
            if !self.globals.contains(&name) && !is_stand_in {
                globals.push(function_info(&name, &Function::global_metadata(&name)?, ""));
            }
        }
        Ok(globals)
    }

    /// Each new type, and each older one that has gained members, with only those.
    pub(super) fn new_types(&self) -> Result<Vec<TypeInfo>> {
        let mut types = Type::all()?;
        // The runtime registers its own types when they are first used.
        types.retain(|found| !found.key().starts_with("tenon."));
        types.sort_by_cached_key(|found| found.key());
        Ok(types.into_iter().filter_map(|found| self.describe(found)).collect())
    }

    fn describe(&self, found: Type) -> Option<TypeInfo> {
        let key = found.key();
        let old = self.types.get(&key).copied().unwrap_or_default();
        let fields: Vec<_> = found.fields().into_iter().skip(old.fields).map(field_info).collect();
        let methods: Vec<_> =
            found.methods().into_iter().skip(old.methods).map(method_info).collect();
        if self.types.contains_key(&key) && fields.is_empty() && methods.is_empty() {
            return None;
        }
        let parent = found.parent().map(Type::key);
        Some(TypeInfo { key, parent, doc: found.doc(), fields, methods })
    }
}

fn field_info(field: Field) -> FieldInfo {
    let schema = schema::of(&field.metadata);
    FieldInfo {
        name: field.name,
        annotation: schema::annotation(&schema),
        schema,
        doc: field.doc,
        writable: field.is_writable,
    }
}

fn method_info(method: Method) -> MethodInfo {
    let function = function_info(&method.name, &method.metadata, &method.doc);
    MethodInfo { function, is_static: method.is_static }
}
