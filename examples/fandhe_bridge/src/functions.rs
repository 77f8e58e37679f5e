//! A scripted custom function.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use fandhe_ai::{AutodiffError, CustomFunction, Tensor};

use crate::faults::probe_error;
use crate::outcome::{Answer, Stop};
use crate::protocol::{Function, FunctionCall};
use crate::tensor::Wire;

const PATIENCE: Duration = Duration::from_millis(500);

pub type Log = Arc<Mutex<Vec<FunctionCall>>>;

pub struct Scripted {
    number: usize,
    script: Function,
    log: Log,
    has_failed: AtomicBool,
    threads: usize,
    arrivals: Mutex<usize>,
    arrived: Condvar,
}

impl Scripted {
    pub fn new(number: usize, script: Function, log: Log, threads: usize) -> Answer<Self> {
        if script.writes.is_some() {
            return Err(Stop::Unsupported(
                "a function gets shared references, and cannot write through them",
            ));
        }
        if script.reenters.is_some() {
            return Err(Stop::Unsupported(
                "a function is Send, Sync and 'static, so it cannot borrow the running tape",
            ));
        }
        Ok(Scripted {
            number,
            script,
            log,
            has_failed: AtomicBool::new(false),
            threads,
            arrivals: Mutex::new(0),
            arrived: Condvar::new(),
        })
    }

    /// Makes the threads' calls overlap. They may be made to take turns, so the wait is limited.
    fn wait_for_other_threads(&self) {
        let mut arrivals = self.arrivals.lock().unwrap();
        *arrivals += 1;
        let full = arrivals.next_multiple_of(self.threads);
        self.arrived.notify_all();
        let waiting = |arrivals: &mut usize| *arrivals < full;
        drop(self.arrived.wait_timeout_while(arrivals, PATIENCE, waiting));
    }

    /// Logs a call, and fails if the script says so.
    fn record(&self, method: &'static str, call: FunctionCall) -> Result<(), AutodiffError> {
        self.log.lock().unwrap().push(FunctionCall {
            method,
            function: self.number,
            ..call
        });
        let fails = self.script.fails.as_deref() == Some(method);
        if fails && !self.has_failed.swap(true, Ordering::Relaxed) {
            return Err(probe_error(format!("injected fault in {method}")));
        }
        Ok(())
    }
}

impl CustomFunction for Scripted {
    fn name(&self) -> &str {
        &self.script.name
    }

    fn output_shape(&self, input_shapes: &[&[usize]]) -> Result<Vec<usize>, AutodiffError> {
        let call = FunctionCall {
            input_shapes: input_shapes.iter().map(|shape| shape.to_vec()).collect(),
            ..FunctionCall::default()
        };
        self.record("output_shape", call)?;
        let declared = self.script.declared_shape.as_deref();
        Ok(declared.unwrap_or(self.script.output.0.shape()).to_vec())
    }

    fn forward(&self, inputs: &[&Tensor<f32>]) -> Result<Tensor<f32>, AutodiffError> {
        self.wait_for_other_threads();
        let call = FunctionCall {
            inputs: inputs.iter().copied().map(Wire::from).collect(),
            ..FunctionCall::default()
        };
        self.record("forward", call)?;
        Ok(raised_by(&self.script.output, inputs))
    }

    fn backward(
        &self,
        inputs: &[&Tensor<f32>],
        out_value: &Tensor<f32>,
        upstream: &Tensor<f32>,
        requires_grad: &[bool],
    ) -> Result<Vec<Option<Tensor<f32>>>, AutodiffError> {
        self.wait_for_other_threads();
        let call = FunctionCall {
            inputs: inputs.iter().copied().map(Wire::from).collect(),
            out_value: Some(out_value.into()),
            upstream: Some(upstream.into()),
            mask: Some(requires_grad.to_vec()),
            ..FunctionCall::default()
        };
        self.record("backward", call)?;
        let raise = |base: &Option<Wire>| Some(raised_by(base.as_ref()?, &[upstream]));
        Ok(self.script.gradients.iter().map(raise).collect())
    }
}

/// `base` plus the sum of all the others' elements.
fn raised_by(Wire(base): &Wire, others: &[&Tensor<f32>]) -> Tensor<f32> {
    let elements = others.iter().flat_map(|t| t.host_slice().into_owned());
    let total = elements.fold(0.0, |sum, x| sum + f64::from(x)) as f32;
    let data = base.host_slice().iter().map(|x| x + total).collect();
    Tensor::new(data, base.shape()).expect("as many elements as base")
}
