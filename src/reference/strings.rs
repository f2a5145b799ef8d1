//! Strings, such as class labels, which go through operators as their numbers in a table.

use std::collections::HashMap;

use super::{Evaluated, evaluate};
use crate::ops::Op;
use crate::tensor::Tensor;

/// Distinct strings. The empty one is number zero, so that padding with zeros pads with it.
struct Table<'a> {
    strings: Vec<&'a str>,
    numbers: HashMap<&'a str, i64>,
}

impl<'a> Table<'a> {
    fn new() -> Self {
        Self { strings: vec![""], numbers: HashMap::from([("", 0)]) }
    }

    /// Leaves a tensor of another type as it is.
    fn encode(&mut self, tensor: &'a Tensor) -> Evaluated {
        let Some(strings) = tensor.strings() else { return Ok(tensor.clone()) };
        let number = |string: &'a String| {
            *self.numbers.entry(string).or_insert_with(|| {
                self.strings.push(string);
                self.strings.len() as i64 - 1
            })
        };
        Ok(Tensor::new(tensor.shape(), strings.iter().map(number).collect())?)
    }

    fn decode(&self, numbers: &Tensor) -> Evaluated {
        let strings = numbers.values::<i64>()?.iter().map(|&n| self.strings[n as usize].to_owned()).collect();
        Ok(Tensor::from_strings(numbers.shape().to_vec(), strings)?)
    }
}

/// The results of an operator that only moves strings.
pub(super) fn moved(op: &Op, inputs: &[Option<&Tensor>], outputs: usize) -> Evaluated<Vec<Tensor>> {
    let mut table = Table::new();
    let encoded = inputs.iter().map(|input| input.map(|tensor| table.encode(tensor)).transpose());
    let encoded = encoded.collect::<Evaluated<Vec<_>>>()?;
    let results = evaluate(op, &encoded.iter().map(Option::as_ref).collect::<Vec<_>>(), outputs)?;
    results.iter().map(|numbers| table.decode(numbers)).collect()
}

/// Numbers that are equal where the strings are.
pub(super) fn numbered(a: &Tensor, b: &Tensor) -> Evaluated<[Tensor; 2]> {
    let mut table = Table::new();
    Ok([table.encode(a)?, table.encode(b)?])
}
