//! What the C offers for a tree ensemble, beside the functions that every model has.

use std::io::{self, Write};

use super::assembly::{Assembly, Refusal};
use super::function::Function;
use super::{Interface, Port, Sources};
use crate::graph::Graph;
use crate::lower::program::Program;

const VERB: &str = "margins";

/// The one ensemble of a model.
pub(super) struct Ensemble {
    features: usize,
    classes: usize,
    margins: Port,
    pub function: Function,
}

impl Assembly {
    /// Adds the routine for the margins, if `program` has them.
    pub(super) fn ensemble(&mut self, graph: &Graph, program: &Program) -> Result<Option<Ensemble>, Refusal> {
        let Some(found) = program.margins() else { return Ok(None) };
        let margins = Port {
            name: VERB.into(),
            dtype: found.dtype,
            shape: found.shape.into(),
            has_rows: true,
            channels_last: false,
            quantization: None,
        };
        let function = Function::new(self.routine(graph, &found.program, [margins.bytes()])?);
        Ok(Some(Ensemble { features: found.features, classes: found.targets, margins, function }))
    }
}

impl Ensemble {
    fn interface(&self, model: &Interface) -> Interface {
        Interface { outputs: vec![self.margins.clone()], ..model.clone() }
    }
}

impl Sources {
    pub(super) fn declare_ensemble(&self, out: &mut dyn Write) -> io::Result<()> {
        let (name, prefix) = (&self.interface.name, self.interface.macro_prefix());
        let Some(ensemble) = &self.tables.ensemble else { return Ok(()) };
        let Ensemble { features, classes, margins, .. } = ensemble;
        write!(
            out,
            "
/* The numbers of features that the trees take, and of their classes or targets. */
#define {prefix}_FEATURES {features}
#define {prefix}_CLASSES {classes}
size_t {name}_features(void);
size_t {name}_classes(void);

/* As the functions above, but they give the trees' raw margins: votes and base values, not transformed. */
#define {prefix}_MARGINS_LENGTH {}
size_t {name}_margins_length(void);
",
            margins.len()
        )?;
        let interface = ensemble.interface(&self.interface);
        writeln!(out, "{};", interface.signature(VERB, None))?;
        if interface.has_batch() {
            writeln!(out, "{};", interface.signature(&format!("{VERB}_batch"), Some("size_t rows")))?;
        }
        writeln!(out, "{};", interface.signature(&format!("{VERB}_in"), Some("void *arena")))
    }

    pub(super) fn define_ensemble(&self, out: &mut dyn Write) -> io::Result<()> {
        let (name, prefix) = (&self.interface.name, self.interface.macro_prefix());
        let Some(ensemble) = &self.tables.ensemble else { return Ok(()) };
        writeln!(out)?;
        for number in ["features", "classes", "margins_length"] {
            let constant = number.to_ascii_uppercase();
            writeln!(out, "size_t {name}_{number}(void) {{ return {prefix}_{constant}; }}")?;
        }
        self.write_function(out, VERB, &ensemble.interface(&self.interface), &ensemble.function)
    }
}
