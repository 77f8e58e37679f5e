//! A scripted custom function.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use bridge_protocol::{Answer, Function, FunctionCall, Stop, Wire};
use fandhe_ai::{AutodiffError, CustomFunction, Tensor};

use crate::faults::probe_error;
use crate::tensor::{native, wire};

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
        self.log.lock().unwrap().push(FunctionCall { method, function: self.number, ..call });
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
        Ok(declared.unwrap_or(&self.script.output.shape).to_vec())
    }

    fn forward(&self, inputs: &[&Tensor<f32>]) -> Result<Tensor<f32>, AutodiffError> {
        self.wait_for_other_threads();
        let call = FunctionCall {
            inputs: inputs.iter().copied().map(wire).collect(),
            ..FunctionCall::default()
        };
        let output = self.script.output.raised_by(&call.inputs);
        self.record("forward", call)?;
        Ok(if self.script.echoes { inputs[0].clone() } else { native(&output) })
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
            inputs: inputs.iter().copied().map(wire).collect(),
            out_value: Some(wire(out_value)),
            upstream: Some(wire(upstream)),
            mask: Some(requires_grad.to_vec()),
            ..FunctionCall::default()
        };
        self.record("backward", call)?;
        if self.script.echoes {
            return Ok(vec![Some(upstream.clone()); inputs.len()]);
        }
        let raise =
            |base: &Option<Wire>| Some(native(&base.as_ref()?.raised_by(&[wire(upstream)])));
        Ok(self.script.gradients.iter().map(raise).collect())
    }
}
