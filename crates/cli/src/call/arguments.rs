//! Turns the command's words into a function's arguments.

use super::named::{Source, Tensors};
use super::progress::ProgressBar;
use crate::{Result, message};
use std::collections::BTreeMap;
use std::error::Error;
use std::path::PathBuf;
use tenon::weights::Weights;
use tenon::{DataType, Device, Tensor, Value};

/// These files are refused, since whoever names one wants its tensor, and not a string.
const OTHER_TENSOR_FILES: [&str; 4] = [".npy", ".npz", ".pt", ".pth"];

pub(super) struct Arguments {
    pub(super) values: Vec<Value>,
    pub(super) tensors: Tensors,
    /// The checkpoints that they name.
    pub(super) inputs: Vec<Weights>,
}

struct ArgumentReader<'a> {
    device: Device,
    files: BTreeMap<&'a str, Weights>,
    /// By file and name, so that naming a tensor twice passes one tensor twice.
    loaded: BTreeMap<(PathBuf, String), Tensor>,
    tensors: Tensors,
}

impl Arguments {
    pub(super) fn read<'a>(words: impl Iterator<Item = &'a str>, device: Device) -> Result<Self> {
        let mut reader = ArgumentReader {
            device,
            files: BTreeMap::new(),
            loaded: BTreeMap::new(),
            tensors: Tensors::default(),
        };
        let mut values = Vec::new();
        for (at, word) in words.enumerate() {
            let value = reader.read(at, word);
            let name_argument =
                |why: Box<dyn Error>| format!("argument {at} ({word}): {}", message(&*why));
            values.push(value.map_err(name_argument)?);
        }
        Ok(Self { values, tensors: reader.tensors, inputs: reader.files.into_values().collect() })
    }
}

impl<'a> ArgumentReader<'a> {
    fn read(&mut self, at: usize, word: &'a str) -> Result<Value> {
        Ok(match (word, word.split_once(':')) {
            (_, Some(("str", text))) => Value::new(text)?,
            (_, Some(("dtype", name))) => Value::new(name.parse::<DataType>()?)?,
            (_, Some(("device", name))) => Value::new(name.parse::<Device>()?)?,
            ("true" | "True", _) => Value::new(true)?,
            ("false" | "False", _) => Value::new(false)?,
            ("none" | "None", _) => Value::NONE,
            _ if let Some((file, name)) = split_file(word) => {
                Value::new(self.load_tensor(file, name)?)?
            }
            _ if let Some((dtype, extents)) = split_shape(word)? => {
                let tensor = self.zeros(dtype, extents)?;
                self.tensors.add(&format!("arg{at}"), tensor.clone(), None);
                Value::new(tensor)?
            }
            _ if OTHER_TENSOR_FILES.iter().any(|ending| word.ends_with(ending)) => {
                let why = "tensors are read only from safetensors files; `str:` makes it a string";
                return Err(why.into());
            }
            _ => number_or_text(word)?,
        })
    }

    fn load_tensor(&mut self, file: &'a str, name: Option<&str>) -> Result<Tensor> {
        if !self.files.contains_key(file) {
            self.files.insert(file, Weights::open(file)?);
        }
        let mut weights = self.files[file].clone();
        let name = choose_tensor(&weights, name)?;
        let file = weights.file(&name)?;
        let key = (file.canonicalize()?, name.clone());
        if let Some(tensor) = self.loaded.get(&key) {
            return Ok(tensor.clone());
        }
        if let Some(bar) = ProgressBar::start() {
            weights = weights.with_progress(move |done, total| bar.show(done, total))?;
        }
        let tensor = weights.read(&name, &[], self.device)?;
        self.tensors.add(&name, tensor.clone(), Some(Source { file, name: name.clone() }));
        self.loaded.insert(key, tensor.clone());
        Ok(tensor)
    }

    fn zeros(&self, dtype: DataType, extents: &str) -> Result<Tensor> {
        let extents = extents.split_terminator(',').map(|extent| extent.trim().parse());
        let shape: Vec<usize> =
            extents.collect::<Result<_, _>>().map_err(|_| "an extent is not a count")?;
        Ok(Tensor::zeros(&shape, dtype, self.device)?)
    }
}

/// The name that was given, or else the checkpoint's only one.
fn choose_tensor(weights: &Weights, given: Option<&str>) -> Result<String> {
    const SHOWN: usize = 10;
    if let Some(name) = given.filter(|name| weights.dtype(name).is_ok()) {
        return Ok(name.to_owned());
    }
    let mut all = weights.keys()?;
    if given.is_none() && all.len() == 1 {
        return Ok(all.remove(0));
    }
    all.sort_unstable();
    let names: Vec<_> = all.iter().take(SHOWN).map(|name| format!("{name:?}")).collect();
    let more = if all.len() > SHOWN { ", ..." } else { "" };
    let advice = given.map_or("name one of".into(), |name| format!("{name:?} is not among"));
    Err(format!("{advice} the file's {} tensors: {}{more}", all.len(), names.join(", ")).into())
}

/// `FILE.safetensors` or `FILE.safetensors:NAME`; either part may have colons of its own.
fn split_file(word: &str) -> Option<(&str, Option<&str>)> {
    let is_file = |path: &str| {
        let is_index = path.contains(".safetensors.index.") && path.ends_with(".json");
        is_index || path.ends_with(".safetensors")
    };
    for (colon, _) in word.match_indices(':') {
        if is_file(&word[..colon]) {
            return Some((&word[..colon], Some(&word[colon + 1..])));
        }
    }
    if is_file(word) { Some((word, None)) } else { None }
}

/// Splits `float32[2,3]`. A word that was plainly meant as a tensor, such as `fp16[2]`, is an
/// error.
fn split_shape(word: &str) -> Result<Option<(DataType, &str)>> {
    let parts = word.strip_suffix(']').and_then(|rest| rest.split_once('['));
    let Some((name, extents)) = parts.filter(|(name, _)| !name.is_empty()) else { return Ok(None) };
    if let Ok(dtype) = name.parse() {
        return Ok(Some((dtype, extents)));
    }
    let is_like_a_dtype = name.contains(|letter: char| letter.is_ascii_digit())
        || ["half", "double", "long", "short", "byte"].contains(&name);
    let is_a_shape = extents.bytes().all(|byte| byte.is_ascii_digit() || b", ".contains(&byte));
    if is_like_a_dtype && is_a_shape {
        let why = format!("{name} is no dtype, as float16 or int64 is; `str:` makes it a string");
        return Err(why.into());
    }
    Ok(None)
}

/// The radix and the signed digits of a word that is written as an integer.
pub(super) fn split_integer(word: &str) -> Option<(u32, String)> {
    let unsigned = word.strip_prefix(['-', '+']).unwrap_or(word);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ => (10, unsigned),
    };
    let sign = if word.starts_with('-') { "-" } else { "" };
    let is_integer = !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix));
    is_integer.then(|| (radix, format!("{sign}{digits}")))
}

fn number_or_text(word: &str) -> Result<Value> {
    if let Some((radix, digits)) = split_integer(word) {
        let integer = i128::from_str_radix(&digits, radix);
        let integer = integer.map_err(|_| "the integer does not fit in 128 bits")?;
        return Ok(Value::new(integer)?);
    }
    Ok(match word.parse::<f64>() {
        Ok(float) => Value::new(float)?,
        Err(_) => Value::new(word)?,
    })
}
