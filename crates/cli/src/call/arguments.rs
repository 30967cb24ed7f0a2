//! Turns the command's words into a function's arguments.

use crate::Result;
use std::collections::BTreeMap;
use std::num::IntErrorKind;
use tenon::{DataType, Device, Stream, Tensor, Value};

const FILE_ENDINGS: [&str; 2] = [".safetensors", ".safetensors.index.json"];

#[derive(Default)]
pub(super) struct Arguments {
    pub(super) values: Vec<Value>,
    /// Those that are tensors, each with a name of its own.
    pub(super) tensors: Vec<(String, Tensor)>,
}

struct Reader<'a> {
    stream: &'a Stream,
    files: BTreeMap<&'a str, BTreeMap<String, Tensor>>,
    /// By file and name, so that naming a tensor twice passes one tensor twice.
    uploaded: BTreeMap<(&'a str, String), Tensor>,
    arguments: Arguments,
}

impl Arguments {
    pub(super) fn read<'a>(
        words: impl Iterator<Item = &'a str>,
        stream: &'a Stream,
    ) -> Result<Self> {
        let (files, uploaded, arguments) = Default::default();
        let mut reader = Reader { stream, files, uploaded, arguments };
        for (at, word) in words.enumerate() {
            let value = reader.read(at, word);
            let value =
                value.map_err(|why| format!("argument {at} ({word}): {}", crate::message(&*why)));
            reader.arguments.values.push(value?);
        }
        Ok(reader.arguments)
    }
}

impl<'a> Reader<'a> {
    fn read(&mut self, at: usize, word: &'a str) -> Result<Value> {
        Ok(match (word, word.split_once(':')) {
            (_, Some(("str", text))) => Value::new(text)?,
            (_, Some(("dtype", name))) => Value::new(name.parse::<DataType>()?)?,
            (_, Some(("device", name))) => Value::new(name.parse::<Device>()?)?,
            ("true" | "True", _) => Value::new(true)?,
            ("false" | "False", _) => Value::new(false)?,
            ("none" | "None", _) => Value::NONE,
            _ if let Some((file, name)) = split_file(word) => Value::new(self.stored(file, name)?)?,
            _ if let Some((dtype, extents)) = split_shape(word) => {
                let tensor = self.zeros(dtype, extents)?;
                super::add_tensor(&mut self.arguments.tensors, &format!("arg{at}"), tensor.clone());
                Value::new(tensor)?
            }
            _ => number_or_text(word)?,
        })
    }

    fn stored(&mut self, file: &'a str, name: Option<&str>) -> Result<Tensor> {
        if !self.files.contains_key(file) {
            // Only the tensors that are named go on to the device.
            self.files.insert(file, tenon::weights::load(file, Device::CPU)?);
        }
        let all = &self.files[file];
        let found = match name {
            Some(name) => all.get_key_value(name),
            None => all.first_key_value().filter(|_| all.len() == 1),
        };
        let (name, stored) = found.ok_or_else(|| {
            let names: Vec<_> = all.keys().take(10).map(|name| format!("{name:?}")).collect();
            let more = if all.len() > names.len() { ", ..." } else { "" };
            let advice = name.map_or("name one of".into(), |name| format!("{name:?} is not among"));
            format!("{advice} the file's {} tensors: {}{more}", all.len(), names.join(", "))
        })?;
        let key = (file, name.clone());
        if !self.uploaded.contains_key(&key) {
            let tensor = self.stream.upload(stored)?;
            super::add_tensor(&mut self.arguments.tensors, name, tensor.clone());
            self.uploaded.insert(key.clone(), tensor);
        }
        Ok(self.uploaded[&key].clone())
    }

    fn zeros(&self, dtype: DataType, extents: &str) -> Result<Tensor> {
        let extents = extents.split_terminator(',').map(|extent| extent.trim().parse());
        let shape: Vec<usize> =
            extents.collect::<Result<_, _>>().map_err(|_| "an extent is not a count")?;
        Ok(Tensor::zeros(&shape, dtype, self.stream.device())?)
    }
}

/// `FILE.safetensors` or `FILE.safetensors:NAME`; either part may have colons of its own.
fn split_file(word: &str) -> Option<(&str, Option<&str>)> {
    let is_file = |path: &str| FILE_ENDINGS.iter().any(|ending| path.ends_with(ending));
    let mut splits = word.match_indices(':').map(|(at, _)| (&word[..at], Some(&word[at + 1..])));
    splits.find(|(file, _)| is_file(file)).or(is_file(word).then_some((word, None)))
}

/// `float32[2,3]`.
fn split_shape(word: &str) -> Option<(DataType, &str)> {
    let (dtype, extents) =
        word.strip_suffix(']')?.split_once('[').filter(|(name, _)| !name.is_empty())?;
    Some((dtype.parse().ok()?, extents))
}

fn number_or_text(word: &str) -> Result<Value> {
    Ok(match word.parse::<i128>() {
        Ok(integer) => Value::new(integer)?,
        Err(why)
            if matches!(why.kind(), IntErrorKind::PosOverflow | IntErrorKind::NegOverflow)
                && word[1..].bytes().all(|byte| byte.is_ascii_digit()) =>
        {
            return Err("the integer does not fit in 128 bits".into());
        }
        Err(_) => word.parse::<f64>().map_or_else(|_| Value::new(word), Value::new)?,
    })
}
