//! Runs a step model over whole files, as a device would feed it.

use super::{Error, InputFile, Inputs, MediaOptions};
use crate::files::has_extension;
use crate::model::Model;
use crate::stream::{Contract, StreamError, driver};
use crate::tensor::{Dim, Fact};

/// A model that takes `files` at their whole length and drives `model` over them. `None` unless that is a step
/// model, and the files hold nothing but its signals: with states among them, the caller wants a single step.
pub(super) fn over_whole_files(
    model: &Model,
    files: &[InputFile],
    media: &MediaOptions,
) -> Result<Option<Model>, Error> {
    let Some(contract) = Contract::read(model).map_err(StreamError::from)? else { return Ok(None) };
    let is_signal = |file: &InputFile| match &file.input {
        Some(name) => contract.inputs.iter().any(|input| input.name == *name),
        None => !has_extension(&file.path, "npz"),
    };
    let has_signals = contract.inputs.iter().any(|input| input.axis.is_some());
    if !has_signals || files.len() != contract.inputs.len() || !files.iter().all(is_signal) {
        return Ok(None);
    }

    let step = model.graph();
    let mut any_length = step.blank();
    for input in &contract.inputs {
        let fact = step[step.find_input(&input.name)?].fact();
        let mut shape = fact.shape().unwrap_or_default().to_vec();
        if let Some(axis) = input.axis {
            shape[axis] = Dim::named("length");
        }
        any_length.add_input(&input.name, Fact::new(fact.dtype(), shape))?;
    }

    let values = Inputs::read(&any_length, files, media)?.values;
    let mut whole = step.blank();
    let mut length = None;
    for input in &contract.inputs {
        let Some((_, value)) = values.iter().find(|(name, _)| *name == input.name) else { return Ok(None) };
        let wanted = any_length.find_input(&input.name)?;
        let fact = Fact::from(value.clone()).without_content();
        any_length[wanted].fact().unify(&fact).ok_or_else(|| any_length.wrong_input(wanted, &fact))?;
        if let Some(own) = input.axis.map(|axis| value.shape()[axis])
            && own != *length.get_or_insert(own)
        {
            return Err(any_length.wrong_input(wanted, &fact).into());
        }
        whole.add_input(&input.name, fact)?;
    }
    let Some(length) = length else { return Ok(None) };
    Ok(Some(Model::new(driver(&whole, step, &contract, length)?)))
}
