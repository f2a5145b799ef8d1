//! What the runs have found so far.

use std::collections::{BTreeMap, HashSet};

use super::compare::Agreement;
use super::response::Response;
use super::{Difference, Unverified, Verification};
use crate::graph::{Graph, ValueId};
use crate::tensor::Tensor;

pub(super) struct Findings<'a> {
    original: &'a Graph,
    pub verification: Verification,
    /// The names in `verification.unverified`.
    gaps: HashSet<&'a str>,
    /// Of the outputs and the rewritten tensors.
    responses: BTreeMap<ValueId, Response>,
    rewritten: HashSet<ValueId>,
}

impl<'a> Findings<'a> {
    pub fn new(original: &'a Graph, verification: Verification) -> Self {
        Self {
            original,
            verification,
            gaps: HashSet::new(),
            responses: BTreeMap::new(),
            rewritten: HashSet::new(),
        }
    }

    /// Only the first one counts.
    pub fn add_difference(&mut self, difference: Difference) {
        self.verification.difference.get_or_insert(difference);
    }

    pub fn add_gap(&mut self, tensor: &'a str, why: String) {
        if self.gaps.insert(tensor) {
            self.verification.unverified.push(Unverified { tensor: tensor.into(), why });
        }
    }

    /// Takes note of a value on which the models agree.
    pub fn observe(&mut self, value: ValueId, tensor: &Tensor, agreement: Agreement, is_rewritten: bool) {
        if self.original[value].fact().element_count() != Some(0) {
            let before = self.responses.remove(&value).unwrap_or(Response::Void);
            let now = match (Response::of(tensor, self.original[value].is_output()), agreement) {
                (Response::Void, _) => Response::Void,
                (_, Agreement::Faint(_)) => Response::Uniform(vec![0; tensor.dtype().bytes_for(1)]),
                (response, _) => response,
            };
            self.responses.insert(value, before.then(now));
            self.rewritten.extend(is_rewritten.then_some(value));
        }
    }

    /// The rewritten tensors in which there was next to no number to compare.
    pub fn void(&self) -> impl Iterator<Item = ValueId> {
        let void = self.responses.iter().filter(|(_, response)| matches!(response, Response::Void));
        void.map(|(&value, _)| value).filter(|value| self.rewritten.contains(value))
    }

    pub fn finish(mut self) -> Verification {
        if self.verification.difference.is_none() {
            let original = self.original;
            for value in Vec::from_iter(self.void()) {
                self.add_gap(
                    original[value].name(),
                    "it is empty or hardly ever finite on these inputs".into(),
                );
            }
            let constant = (self.responses.iter()).filter(|&(&value, response)| {
                response.is_constant() && !self.gaps.contains(original[value].name())
            });
            let (outputs, inner): (Vec<_>, Vec<_>) =
                constant.map(|(&value, _)| &original[value]).partition(|value| value.is_output());
            self.verification.constant_tensors =
                outputs.iter().chain(&inner).map(|value| value.name().into()).collect();
        }
        self.verification
    }
}
