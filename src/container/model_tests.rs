//! Random edits of List and Dict, compared with plain vectors.

use super::key::{ANY_EQUAL, ANY_HASH};
use super::{Dict, List};
use crate::function::Function;
use crate::object::{Obj, ObjectRef, Ref};
use crate::types::dynamic_type;
use crate::value::Any;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::sync::Once;

/// A key with hooks, whose hashes collide so that chains grow long and get in each other's way.
struct Hooked(u16);
dynamic_type!(unsafe Hooked = "test.Hooked");

fn key_of(number: u16) -> Any {
    static HOOKS: Once = Once::new();
    HOOKS.call_once(|| {
        let index = <Hooked as crate::object::Body>::type_index();
        let hash = Function::typed("hash", |key: &Obj<Hooked>| i64::from(key.0 % 7));
        let equal = Function::typed("equal", |a: &Obj<Hooked>, b: &Obj<Hooked>| a.0 == b.0);
        ANY_HASH.set(index, hash).and(ANY_EQUAL.set(index, equal)).unwrap();
    });
    match number % 4 {
        0 => i64::from(number).into(),
        1 => Any::str(number.to_string()).unwrap(),
        2 => Any::str(format!("a key on the heap {number}")).unwrap(),
        _ => Ref::new(Hooked(number)).into(),
    }
}

/// Objects whose counts show whether a container kept or dropped one reference too many.
fn witnesses() -> Vec<ObjectRef> {
    (0..8).map(|_| ObjectRef::new(())).collect()
}

fn config() -> Config {
    Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_dict_agrees_with_an_ordered_list_of_pairs(
        keys in prop::sample::select(vec![3u16, 6, 40, 600]),
        edits in prop::collection::vec((0..200u8, any::<u16>(), 0..8usize), 0..900),
    ) {
        let values = witnesses();
        let dict = Dict::empty().unwrap();
        let mut model = Vec::<(u16, usize)>::new();
        let mut is_dense = false;
        for (edit, key, value) in edits {
            let key = key % keys;
            let known = model.iter().position(|pair| pair.0 == key);
            match edit {
                0 => {
                    dict.clear().unwrap();
                    model.clear();
                }
                1..50 => {
                    dict.remove(&key_of(key)).unwrap();
                    known.map(|at| model.remove(at));
                }
                _ => {
                    dict.insert(key_of(key), values[value].clone().into()).unwrap();
                    is_dense |= model.len() >= 4;
                    match known {
                        Some(at) if !is_dense => model[at].1 = value,
                        _ => {
                            known.map(|at| model.remove(at));
                            model.push((key, value));
                        }
                    }
                }
            }
            prop_assert_eq!(dict.len(), model.len());
            prop_assert_eq!(dict.contains(&key_of(key)).unwrap(), edit >= 50);
        }
        let copy = dict.to_map().unwrap();
        prop_assert_eq!(copy.iter().count(), model.len());
        for (pair, &(key, value)) in copy.iter().zip(&model) {
            prop_assert!(super::key::Key::new(&pair.key).unwrap().equals(&key_of(key)).unwrap());
            for found in [dict.require(&key_of(key)), copy.require(&key_of(key))] {
                prop_assert_eq!(found.unwrap().payload(), values[value].handle() as u64);
            }
        }
        drop((dict, copy));
        prop_assert!(values.iter().all(|value| value.is_unique()));
    }

    #[test]
    fn a_list_agrees_with_a_vector(
        edits in prop::collection::vec((0..7u8, -1..40i64, -1..40i64, 0..8usize), 0..200),
    ) {
        let values = witnesses();
        let list = List::with_capacity(0).unwrap();
        let mut model = Vec::<u64>::new();
        for (edit, at, end, value) in edits {
            let item = Any::from(values[value].clone());
            let address = item.payload();
            let index = at as usize;
            let size = model.len();
            let (result, is_valid) = match edit {
                0 | 1 => (list.push(item), true),
                2 => (list.insert(at, item), index <= size),
                3 => (list.set(at, item), index < size),
                4 => (list.remove(at).map(drop), index < size),
                5 => (list.replace(at, end, &[item.clone(), item]), index <= end as usize && end as usize <= size),
                _ => {
                    list.reverse();
                    (Ok(()), true)
                }
            };
            prop_assert_eq!(result.is_ok(), is_valid);
            match edit {
                _ if !is_valid => {}
                0 | 1 => model.push(address),
                2 => model.insert(index, address),
                3 => model[index] = address,
                4 => drop(model.drain(index..=index)),
                5 => drop(model.splice(index..end as usize, [address; 2])),
                _ => model.reverse(),
            }
            let items = list.to_array().unwrap();
            prop_assert!(items.items().iter().map(|item| item.payload()).eq(model.iter().copied()));
        }
        drop(list);
        prop_assert!(values.iter().all(|value| value.is_unique()));
    }
}

/// Does not compile if one of the types is `Send` or `Sync`, since `check` is then ambiguous.
#[test]
fn whatever_may_be_a_list_stays_on_its_thread() {
    trait Marked<Why> {
        fn check() {}
    }
    impl<T> Marked<()> for T {}
    impl<T: Send> Marked<u8> for T {}
    impl<T: Sync> Marked<u16> for T {}
    <Any as Marked<_>>::check();
    <crate::value::AnyView<'_> as Marked<_>>::check();
    <&crate::value::Value as Marked<_>>::check();
    <crate::object::ObjectRef as Marked<_>>::check();
    <&crate::object::Object as Marked<_>>::check();
    <super::List as Marked<_>>::check();
    <super::Dict as Marked<_>>::check();
    <super::Array as Marked<_>>::check();
}
