//! What the runs have found so far.

use std::collections::{BTreeMap, HashSet};

use super::compare::Agreement;
use super::outcome::{Difference, Method, Unverified, Verification};
use super::response::Response;
use crate::graph::{Graph, ValueId};
use crate::tensor::Tensor;

#[derive(Clone)]
pub(super) struct Findings {
    pub verification: Verification,
    /// The names in `verification.unverified`.
    unverified: HashSet<String>,
    /// Of the original's outputs and changed tensors.
    responses: BTreeMap<ValueId, Response>,
    changed: HashSet<ValueId>,
}

impl Findings {
    pub fn new(tolerance: f64) -> Self {
        Self {
            verification: Verification::new(tolerance),
            unverified: HashSet::new(),
            responses: BTreeMap::new(),
            changed: HashSet::new(),
        }
    }

    pub fn has_difference(&self) -> bool {
        self.verification.difference.is_some()
    }

    /// Only the first one counts.
    pub fn add_difference(&mut self, difference: Difference) {
        self.verification.difference.get_or_insert(difference);
    }

    /// Only the first reason for each tensor counts.
    pub fn add_unverified(&mut self, tensor: &str, why: String) {
        if self.unverified.insert(tensor.into()) {
            self.verification.unverified.push(Unverified { tensor: tensor.into(), why });
        }
    }

    /// The summary names the weakest method that any tensor needed.
    pub fn add_method(&mut self, method: Method) {
        self.verification.method = self.verification.method.max(method);
    }

    pub fn add_agreement(&mut self, tensor: &str, agreement: Agreement) {
        let Verification { largest_error, sensitive_tensors, .. } = &mut self.verification;
        match agreement {
            Agreement::Within(error) | Agreement::Faint(error) => *largest_error = largest_error.max(error),
            Agreement::Sensitive if !sensitive_tensors.iter().any(|name| name == tensor) => {
                sensitive_tensors.push(tensor.into());
            }
            Agreement::Exact | Agreement::Excused | Agreement::Sensitive => {}
        }
    }

    /// Takes note of how `value` responded to the inputs of one run, in which the models agreed on it.
    pub fn add_response(
        &mut self,
        original: &Graph,
        value: ValueId,
        tensor: &Tensor,
        agreement: Agreement,
        is_changed: bool,
    ) {
        // A tensor that is always empty has nothing to get wrong.
        if original[value].fact().element_count() == Some(0) {
            return;
        }
        let mut response = Response::of(tensor, original[value].is_output());
        // Values so small that zeros would have agreed prove no more than zeros do.
        if matches!(agreement, Agreement::Faint(_)) && !matches!(response, Response::Void) {
            response = Response::zeros(tensor.dtype());
        }
        let earlier = self.responses.remove(&value).unwrap_or(Response::Void);
        self.responses.insert(value, earlier.followed_by(response));
        if is_changed {
            self.changed.insert(value);
        }
    }

    pub fn has_void_tensors(&self) -> bool {
        !self.void_tensors().is_empty()
    }

    /// The changed tensors in which there was next to no number to compare.
    fn void_tensors(&self) -> Vec<ValueId> {
        let void = self.responses.iter().filter(|(_, response)| matches!(response, Response::Void));
        void.map(|(&value, _)| value).filter(|value| self.changed.contains(value)).collect()
    }

    /// The result, with the tensors whose agreement proves nothing.
    pub fn conclude(mut self, original: &Graph) -> Verification {
        if self.has_difference() {
            return self.verification;
        }
        for value in self.void_tensors() {
            self.add_unverified(
                original[value].name(),
                "it is empty or hardly ever finite on these inputs".into(),
            );
        }
        let mut constant = Vec::new();
        for (value, response) in &self.responses {
            if response.is_constant() && !self.unverified.contains(original[value].name()) {
                constant.push(&original[value]);
            }
        }
        constant.sort_by_key(|value| !value.is_output());
        self.verification.constant_tensors = constant.iter().map(|value| value.name().into()).collect();
        self.verification
    }
}
