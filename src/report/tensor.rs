//! A tensor as every summary names it.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::graph::{Graph, ValueId};
use crate::tensor::{Dim, Fact, show_shape};

#[derive(Debug, Serialize)]
pub(super) struct Described {
    pub name: String,
    #[serde(rename = "type")]
    dtype: String,
    /// Numbers, and for open sizes their names or `?`.
    shape: Option<Vec<Value>>,
    #[serde(skip)]
    pub fact: String,
}

impl Described {
    pub fn new(name: &str, fact: &Fact) -> Self {
        let size = |dim: &Dim| match dim.fixed() {
            Some(size) => Value::from(size),
            None => show_shape(&[dim]).into(),
        };
        Self {
            name: name.into(),
            dtype: fact.dtype().to_string(),
            shape: fact.shape().map(|dims| dims.iter().map(size).collect()),
            fact: fact.to_string(),
        }
    }

    pub fn of(graph: &Graph, value: ValueId) -> Self {
        Self::new(graph[value].name(), graph[value].fact())
    }
}

impl fmt::Display for Described {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.fact)
    }
}
