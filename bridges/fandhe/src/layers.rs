//! The crate's own layers.
//!
//! They implement the `Module` of fandhe-ai-autodiff, which is another trait than the one that
//! the containers of fandhe-ai hold. `Builtin` passes each call from the one to the other.

use fandhe_ai::nn::Module;
use fandhe_ai::{AutodiffError, TapeRef, Tensor, Var};
use fandhe_ai_autodiff::nn::Module as Layer;

pub const NO_FORWARD: &str =
    "the crate's built-in layers cannot run on the tape that a Module gets";

pub struct Builtin<L>(pub L);

impl<L: Layer> Module for Builtin<L> {
    fn forward<'t>(&self, _: TapeRef<'t>, _: &Var<'t>) -> Result<Var<'t>, AutodiffError> {
        unreachable!("{NO_FORWARD}")
    }

    fn named_parameters(&self) -> Vec<(String, &Tensor<f32>)> {
        self.0.named_parameters()
    }

    fn set_parameter(&mut self, name: &str, value: Tensor<f32>) -> Result<(), AutodiffError> {
        self.0.set_parameter(name, value)
    }

    fn set_training(&mut self, training: bool) {
        self.0.set_training(training);
    }

    fn training(&self) -> bool {
        self.0.training()
    }

    fn set_requires_grad(&mut self, requires_grad: bool) -> Result<(), AutodiffError> {
        self.0.set_requires_grad(requires_grad)
    }

    fn requires_grad(&self) -> bool {
        self.0.requires_grad()
    }

    fn type_name(&self) -> &'static str {
        self.0.type_name()
    }
}
