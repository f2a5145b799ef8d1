//! Runs one model again and again, on inputs of any size.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::run::compile;
use super::{Error, Inputs, RunOptions};
use crate::arrays::Named;
use crate::interpreter::{Interpreter, Packings, RunError};
use crate::model::Model;
use crate::progress::Progress;
use crate::tensor::{Fact, Tensor};

/// Each has its own steps, and some weights that were folded for it, so their number is bounded.
const MOST_IDLE: usize = 8;

/// A model that is compiled for each size of input when that first comes, within a budget if there is one.
///
/// The plans of the last eight sizes are kept, and all sizes share the packed weights. Threads may run it at the same time: each run has
/// memory of its own, and only the last one's is kept between runs.
///
/// ```
/// use aidge_rs::workflows::{RunOptions, Session};
/// use aidge_rs::{Model, Progress, ndarray::Array4};
///
/// let mut options = RunOptions::default();
/// options.memory = Some("1MB".parse()?);
/// let session = Session::new(&Model::load("models/upscaler.onnx")?, options)?;
/// for height in [20, 50, 20] {
///     let image = Array4::<f32>::zeros((1, 3, height, 30));
///     let outputs = session.run(vec![("image".into(), image.into())], &Progress::default())?;
///     assert_eq!(outputs[0].1.shape(), [1, 3, 2 * height, 60]);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Session {
    /// Without local functions.
    model: Model,
    options: RunOptions,
    packings: Packings,
    /// The interpreters that no run is using, the last used first.
    idle: Mutex<VecDeque<Compiled>>,
}

struct Compiled {
    /// The inputs that it is for, by name. Values for initializers are part of the program, so those have content.
    inputs: Vec<(String, Fact)>,
    interpreter: Interpreter,
}

impl Session {
    /// Of `options`, those count that concern memory. Nothing is compiled yet.
    ///
    /// # Errors
    /// If the model's local functions are not valid.
    pub fn new(model: &Model, options: RunOptions) -> Result<Self, Error> {
        Ok(Self {
            model: model.inlined()?.into_owned(),
            options,
            packings: Packings::default(),
            idle: Mutex::default(),
        })
    }

    /// The outputs for `inputs`, whose types are converted as [`Inputs`] describes.
    ///
    /// # Errors
    /// If an input is missing or does not suit the model, a node cannot run, or the budget cannot be met.
    pub fn run(
        &self,
        inputs: Vec<(String, Tensor)>,
        progress: &Progress,
    ) -> Result<Vec<(String, Tensor)>, Error> {
        let mut inputs = Inputs::from_arrays(self.model.graph(), inputs).values;
        let facts = self.facts(&inputs)?;
        let mut compiled = match self.take_idle(&facts) {
            Some(compiled) => compiled,
            None => {
                progress.begin("Compiling")?;
                let interpreter = compile(
                    self.model.clone(),
                    &mut inputs.clone(),
                    &self.options,
                    &self.packings,
                    progress,
                )?;
                Compiled { inputs: facts, interpreter }
            }
        };
        inputs.retain(|(name, _)| compiled.interpreter.takes(name));
        let outputs = compiled.interpreter.run_watched(&inputs, progress);

        let mut idle = self.idle();
        idle.truncate(MOST_IDLE - 1);
        idle.push_front(compiled);
        if let Some(earlier) = idle.get_mut(1) {
            earlier.interpreter.release_memory();
        }
        Ok(outputs?)
    }

    /// What tells one compiled form from another.
    fn facts(&self, inputs: &[Named]) -> Result<Vec<(String, Fact)>, Error> {
        let graph = self.model.graph();
        let mut facts = Vec::new();
        for (name, tensor) in inputs {
            let mut fact = Fact::from(tensor.clone());
            if graph.find_default(name).is_none() {
                let input = graph.find_input(name)?;
                fact = fact.without_content();
                graph[input].fact().unify(&fact).ok_or_else(|| graph.wrong_input(input, &fact))?;
            }
            facts.push((name.clone(), fact));
        }
        for name in graph.inputs().iter().map(|input| graph[input].name()) {
            if !inputs.iter().any(|(given, _)| given == name) {
                return Err(RunError::MissingInput(name.into()).into());
            }
        }
        facts.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(facts)
    }

    /// The run that is about to start must not find another's memory in its budget.
    fn take_idle(&self, facts: &[(String, Fact)]) -> Option<Compiled> {
        let mut idle = self.idle();
        let position = idle.iter().position(|compiled| compiled.inputs == facts);
        if position != Some(0)
            && let Some(last_used) = idle.front_mut()
        {
            last_used.interpreter.release_memory();
        }
        idle.remove(position?)
    }

    fn idle(&self) -> MutexGuard<'_, VecDeque<Compiled>> {
        // The list is whole between any two of its methods, so a panic elsewhere cannot have harmed it.
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("model", &self.model)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
