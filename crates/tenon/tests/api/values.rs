use crate::assert_fails;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use tenon::{Arg, Array, Bytes, DataType, Device, Dict, FromValue, Function, List, Map, Value};

fn echo() -> Function {
    Function::new(|value: Value| value).unwrap()
}

#[track_caller]
fn round_trip<T: Arg + FromValue + Clone + PartialEq + Debug>(value: T) {
    assert_eq!(echo().call::<T>((value.clone(),)).unwrap(), value);
}

#[test]
fn values_survive_a_call() {
    [i64::MIN, -1, i64::MAX].into_iter().for_each(round_trip);
    [i128::MIN, i128::from(i64::MIN) - 1, i128::MAX].into_iter().for_each(round_trip);
    round_trip(u64::MAX);
    round_trip(-1.5f32);
    round_trip(true);
    round_trip(Device::rocm(3));
    round_trip("float8_e4m3fnx4".parse::<DataType>().unwrap());
    round_trip(vec![Some((1, 2.5)), None]);
    round_trip((0..100).map(|n| (n.to_string(), vec![n])).collect::<BTreeMap<_, _>>());
    round_trip(HashMap::from([(1, Device::CPU)]));
    round_trip(Bytes(vec![0, 255, 0]));
    round_trip(Bytes(vec![7; 100]));
}

#[test]
fn strings_of_every_length_survive_a_call() {
    let text = |length: usize| ('!'..='~').cycle().take(length).collect::<String>();
    let with_nul = (0..20).map(|at| format!("{}\0{}", text(at), text(19 - at)));
    for text in (0..300).map(text).chain(with_nul).chain(["a\0b".into(), "größe 大".into()]) {
        assert_eq!(echo().call::<String>((&text,)).unwrap(), text);
        round_trip(text);
    }
}

#[test]
fn a_value_that_does_not_suit_is_named() {
    let echo = echo();
    assert_fails(echo.call::<u8>((256,)), "ValueError", "the result: 256 does not fit in u8");
    assert_fails(echo.call::<u64>((-1,)), "ValueError", "-1 does not fit in u64");
    assert_fails(echo.call::<i64>((u64::MAX,)), "ValueError", "does not fit in i64");
    assert_fails(echo.call::<i32>((1.0,)), "TypeError", "expected an int, not float");
    assert_fails(echo.call::<String>((Bytes(b"x"),)), "TypeError", "not ffi.Bytes");
    assert_fails(echo.call::<Vec<i32>>(((1, "x"),)), "TypeError", "item 1: expected an int");
    assert_fails(echo.call::<(i32, i32)>((vec![1],)), "TypeError", "expected 2 items, not 1");
    assert_fails("cuda:-1".parse::<Device>(), "ValueError", "`cuda:-1` is not a device");
    assert_eq!(echo.call::<f64>((u64::MAX,)).unwrap(), u64::MAX as f64);
}

#[test]
fn text_that_is_not_utf8_is_only_bytes() {
    use std::os::unix::ffi::OsStrExt;
    let value = Value::new(std::path::Path::new(std::ffi::OsStr::from_bytes(b"\xff"))).unwrap();
    assert_fails(value.as_str(), "ValueError", "not UTF-8");
    assert_eq!(value.as_bytes().unwrap(), b"\xff");
}

#[test]
fn containers_are_read_and_changed() -> tenon::Result<()> {
    let list = List::new([1, 2, 3])?;
    let dict = Dict::new([("a", 1)])?;
    list.set(0, "one")?;
    assert_eq!(list.remove(1)?.get::<i32>()?, 2);
    (0..20).try_for_each(|n| dict.insert(n, &list))?;
    dict.remove("a")?;
    list.push(4.5)?;
    assert_eq!((dict.len(), dict.get::<i32>("a")?), (20, None));
    assert_eq!(format!("{:?}", dict.get::<Value>(19)?.unwrap()), r#"["one", 3, 4.5]"#);
    assert_fails(list.get::<i32>(3), "IndexError", "no item 3 among 3");
    assert_fails(list.set(usize::MAX, 0), "IndexError", "among 3");
    assert_fails(list.remove(usize::MAX), "IndexError", "among 3");
    assert!(
        Array::new([0; 0])?.is_empty() && Map::new([(0, 0); 0])?.to_vec::<i32, i32>()?.is_empty()
    );
    Ok(())
}

#[test]
fn a_conversion_may_change_the_list_that_is_being_read() -> tenon::Result<()> {
    struct Grows;
    impl FromValue for Grows {
        fn from_value(value: &tenon::ValueView) -> tenon::Result<Self> {
            let outer: List = value.get()?;
            (0..100).try_for_each(|n| outer.push(n)).map(|()| Self)
        }
    }
    let list = List::new([0; 0])?;
    (0..2).try_for_each(|_| list.push(&list))?;
    assert_eq!((list.to_vec::<Grows>()?.len(), list.len()), (2, 202));
    (0..2).try_for_each(|at| list.set(at, ()))
}

#[test]
fn containers_print_their_contents() -> tenon::Result<()> {
    let array = Array::new([1, 2])?;
    let list = List::new(["a"])?;
    let map = Map::new([(1, 2)])?;
    let dict = Dict::new([("k", 0.5)])?;
    assert_eq!(format!("{array:?} {list:?} {map:?} {dict:?}"), r#"(1, 2) ["a"] {1: 2} {"k": 0.5}"#);
    Ok(())
}
