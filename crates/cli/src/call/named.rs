//! The tensors of a call, each with a name of its own.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use tenon::Tensor;

/// Where a tensor was read from.
#[derive(Clone)]
pub(super) struct Source {
    pub(super) file: PathBuf,
    pub(super) name: String,
}

pub(super) struct NamedTensor {
    pub(super) name: String,
    pub(super) tensor: Tensor,
    pub(super) source: Option<Source>,
}

/// Hands out each name once.
#[derive(Default)]
pub(super) struct UniqueNames {
    taken: HashSet<String>,
    /// For each name that was asked for again, the last number that it was tried with.
    numbers: HashMap<String, usize>,
}

impl UniqueNames {
    /// `wanted`, with a number after it if it is taken.
    pub(super) fn take(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while !self.taken.insert(name.clone()) {
            let number = self.numbers.entry(wanted.to_owned()).or_insert(1);
            *number += 1;
            name = format!("{wanted}#{number}");
        }
        name
    }
}

#[derive(Default)]
pub(super) struct Tensors {
    pub(super) all: Vec<NamedTensor>,
    names: UniqueNames,
}

impl Tensors {
    pub(super) fn add(&mut self, name: &str, tensor: Tensor, source: Option<Source>) {
        let name = self.names.take(name);
        self.all.push(NamedTensor { name, tensor, source });
    }
}
