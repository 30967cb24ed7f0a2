//! The structural hash, bit for bit upstream's, since callers store it and compare it.
#![forbid(unsafe_code)]

use super::Options;
use super::cache::ResultCache;
use super::descent::Descent;
use super::node::{NodeKind, Region, as_item, fields};
use crate::abi::index;
use crate::container::{ArrayBody, Items, MapObj, ShapeObj};
use crate::error::{Error, Result, TryPut, descend};
use crate::function::{Function, FunctionObj};
use crate::object::{Object, ObjectRef};
use crate::tensor::TensorObj;
use crate::types::{self, Attribute};
use crate::value::hash::{self, mix};
use crate::value::{Any, AnyView, Value};
use foldhash::HashMap;
use smallvec::SmallVec;

static HOOK: Attribute = Attribute::new("__s_hash__");

/// The bits by which every NaN is hashed, but for a map's key.
const QUIET_NAN: u64 = 0x7ff8 << 48;

pub(crate) fn hash(value: &Value, options: Options) -> Result<u64> {
    let mut hasher =
        Hasher { options, objects: None, cache: ResultCache::new(), variables: 0, dag_nodes: 0 };
    as_item(value, |value| hasher.value(value, Descent::root(options)))
}

struct Hasher {
    options: Options,
    /// By address, the reflected objects that could be met again, as a child or as a map's key.
    objects: Option<HashMap<u64, (u64, ObjectRef)>>,
    /// The same for containers and tensors, which never count as keys.
    cache: ResultCache<u64, 1>,
    /// How many variables, and how many DAG nodes, have been numbered so far.
    variables: u64,
    dag_nodes: u64,
}

/// The hash of a value that has no children, where a NaN counts by its bits.
#[inline(always)]
fn leaf(value: &Value) -> Option<u64> {
    let type_index = value.type_index();
    let payload = value.payload();
    Some(match type_index {
        // Small bytes are not hashed as larger ones are: a quirk kept for compatibility.
        index::SMALL_STR => mix(index::STR as u64, hash::bytes(&payload.to_le_bytes())),
        _ if type_index < index::OBJECT => mix(type_index as u64, payload),
        index::STR | index::BYTES | index::BIG_INT => heap_leaf(value),
        _ => return None,
    })
}

fn heap_leaf(value: &Value) -> u64 {
    let bytes = match value.type_index() {
        index::STR => value.as_str(),
        index::BYTES => value.as_bytes(),
        _ => value.as_int_words().map(<[_]>::as_flattened),
    };
    mix(value.type_index() as u64, hash::bytes(bytes.unwrap_or_default()))
}

/// What the hash of a container or a tensor starts from.
#[inline]
fn seed(node: &Object, size: usize) -> Result<u64> {
    Ok(mix(node.record()?.key_hash(), size as u64))
}

impl Hasher {
    #[inline(always)]
    fn value(&mut self, value: &Value, descent: Descent) -> Result<u64> {
        if value.as_float().is_some_and(f64::is_nan) {
            return Ok(mix(index::FLOAT as u64, QUIET_NAN));
        }
        match leaf(value) {
            Some(hash) => Ok(hash),
            None if descent.is_checked() => self.checked_node(value, descent),
            None => self.node(value, descent),
        }
    }

    #[inline(never)]
    fn checked_node(&mut self, value: &Value, descent: Descent) -> Result<u64> {
        Descent::enter([value.payload(), 0], || self.node(value, descent))
    }

    fn node(&mut self, value: &Value, descent: Descent) -> Result<u64> {
        let node = value.as_object().ok_or_else(|| value.unusable())?;
        if value.type_index() >= index::DYNAMIC_BEGIN {
            return self.object(node, descent);
        }
        let is_shared = descent.is_shared(node);
        if is_shared && let Some(hash) = self.cache.get([node]) {
            return Ok(hash);
        }
        let start = self.cache.start();
        let item = descent.child(descent.region, 1);
        let hash = match (node.downcast::<ArrayBody>(), node.downcast()) {
            (Some(array), _) => self.sequence(node, array.items(), item),
            (_, Some(map)) => self.table(node, map, item),
            _ => self.other_builtin(node, descent),
        }?;
        if is_shared {
            self.cache.offer(start, [node], hash)?;
        }
        Ok(hash)
    }

    #[inline]
    fn sequence(&mut self, node: &Object, items: &[Any], descent: Descent) -> Result<u64> {
        self.cache.charge(items.len());
        let mut hash = seed(node, items.len())?;
        for item in items {
            hash = mix(hash, self.value(item, descent)?);
        }
        Ok(hash)
    }

    /// Pairs count in the order of their keys' hashes. That order must not depend on the order of
    /// insertion, so a key counts only if it has no children or was hashed before, and where keys
    /// tie, their values are left out.
    #[inline]
    fn table(&mut self, node: &Object, map: &MapObj, descent: Descent) -> Result<u64> {
        self.cache.charge(map.len());
        let mut pairs = SmallVec::<[(u64, &Any); 8]>::new();
        if map.len() > pairs.capacity() {
            pairs.try_reserve_exact(map.len()).map_err(|_| Error::no_memory("a map's hashes"))?;
        }
        for pair in map.iter() {
            let hash = match leaf(&pair.key) {
                None => self.known_key(&pair.key)?,
                hash => hash,
            };
            if let Some(hash) = hash {
                pairs.push((hash, &pair.value));
            }
        }
        pairs.sort_unstable_by_key(|pair| pair.0);
        let mut hash = seed(node, map.len())?;
        for tied in pairs.chunk_by(|a, b| a.0 == b.0) {
            hash = mix(hash, tied[0].0);
            if let [(_, value)] = tied {
                hash = mix(hash, self.value(value, descent)?);
            }
        }
        Ok(hash)
    }

    fn known_key(&mut self, key: &Value) -> Result<Option<u64>> {
        let hash = self.known(key.payload());
        if hash.is_none() && key.type_index() >= index::DYNAMIC_BEGIN {
            self.cache.note_unknown_key(key.payload())?;
        }
        Ok(hash)
    }

    #[inline]
    fn known(&self, address: u64) -> Option<u64> {
        Some(self.objects.as_ref()?.get(&address)?.0)
    }

    /// A built-in object other than an Array or a Map.
    #[inline(never)]
    fn other_builtin(&mut self, node: &Object, descent: Descent) -> Result<u64> {
        if let Some(items) = Items::of(&AnyView::from(node))? {
            let descent = descent.child(descent.region, items.references());
            return match &items {
                Items::Sequence(array) => self.sequence(node, array.items(), descent),
                Items::Table(map) => self.table(node, map, descent),
            };
        }
        let extents = |extents: &[i64]| {
            let seed = seed(node, extents.len())?;
            Ok(extents.iter().fold(seed, |hash, &extent| mix(hash, extent as u64)))
        };
        if let Some(shape) = node.downcast() {
            return extents(ShapeObj::extents(shape));
        }
        let Some(tensor): Option<&TensorObj> = node.downcast() else {
            return self.object(node, descent);
        };
        let dtype = AnyView::from(tensor.dtype).payload();
        let hash = mix(extents(tensor.layout()?.shape)?, dtype);
        if self.options.skip_tensor_content {
            return Ok(hash);
        }
        let content = tensor.host_bytes("hash")?;
        self.cache.charge(content.len() / 16);
        Ok(mix(hash, hash::bytes(content)))
    }

    #[inline(never)]
    fn object(&mut self, object: &Object, descent: Descent) -> Result<u64> {
        let address = object.handle() as u64;
        let is_shared = descent.is_shared(object);
        // An object in the table is shared, if only with the table.
        if is_shared && let Some(hash) = self.known(address) {
            return Ok(hash);
        }
        let record = types::require(object.type_index())?;
        let kind = NodeKind::require(record)?;
        let hook = HOOK.get(object.type_index());
        let start = self.cache.start();
        let inside = descent.region.inside(Some(kind));
        let mut hash = record.key_hash();
        if let Some(hook) = hook {
            hash = self.call_hook(hook, object, hash, descent.child(inside, Descent::UNKNOWN))?;
        } else {
            for (field, region) in fields(object, inside)? {
                self.cache.charge(1);
                let value = field.get()?;
                hash = mix(hash, self.value(&value, descent.child(region, Descent::FIELD))?);
            }
        }
        match kind {
            NodeKind::Variable if descent.region == Region::Use => hash = address,
            NodeKind::Variable => {
                hash = mix(hash, self.variables);
                self.variables += 1;
            }
            NodeKind::Dag => {
                hash = mix(hash, self.dag_nodes);
                self.dag_nodes += 1;
            }
            _ => {}
        }
        // An unshared object is met again only inside a shared container that was too small to
        // cache. It may be hashed anew, unless that would number it again, run its hook again, or
        // count a map's key that has become known since.
        if is_shared || kind.has_identity() || hook.is_some() || self.cache.has_unknown_keys() {
            self.objects.get_or_insert_default().try_put(address, (hash, object.to_owned()))?;
            self.cache.reset_cost(start);
            self.cache.note_node(address);
        }
        Ok(hash)
    }

    #[inline(never)]
    fn call_hook(
        &mut self,
        hook: &Value,
        object: &Object,
        seed: u64,
        descent: Descent,
    ) -> Result<u64> {
        let hook = hook.cast::<&FunctionObj>()?;
        let callback = move |hasher: &mut Self, args: &[AnyView<'_>]| hasher.child(args, descent);
        let hash = Function::lend(self, callback, |callback| {
            descend(|| hook.call(&[object.into(), (seed as i64).into(), callback.into()]))
        });
        Ok(hash?.cast::<i64>()? as u64)
    }

    /// The callback that a hook is given.
    fn child(&mut self, args: &[AnyView<'_>], mut descent: Descent) -> Result<Any> {
        let [value, seed, region] = args else {
            return Err(Error::wrong_type(
                "the callback of `__s_hash__` takes a value, a hash and a region",
            ));
        };
        let seed = seed.cast::<i64>()? as u64;
        descent.region = descent.region.opening(Region::from_number(region.cast::<i64>()?));
        let hash = descend(|| as_item(value, |value| self.value(value, descent)))?;
        Ok((mix(seed, hash) as i64).into())
    }
}
