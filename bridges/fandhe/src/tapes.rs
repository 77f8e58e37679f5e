//! The operation `run`: programs of steps on tapes.

use std::collections::HashMap;
use std::sync::{Arc, Barrier};
use std::thread;

use bridge_protocol::{Answer, Function, Step, Stop, attempt, outcome};
use fandhe_ai::{CustomFunction, Gradients, Tape, Var};
use serde_json::{Value, json};

use crate::functions::{Log, Scripted};
use crate::tensor::{native, overwrite, wire};

/// Runs each program on a thread, in lockstep. They share the function objects.
pub fn run(scripts: Vec<Function>, programs: &[Vec<Step>]) -> Answer {
    let log = Log::default();
    let mut functions: Vec<Arc<dyn CustomFunction>> = Vec::new();
    for (number, script) in scripts.into_iter().enumerate() {
        let function = Scripted::new(number, script, log.clone(), programs.len())?;
        functions.push(Arc::new(function));
    }
    let lockstep = Barrier::new(programs.len());
    let outcomes: Vec<_> = thread::scope(|scope| {
        let start = |steps| {
            let (functions, lockstep) = (&functions, &lockstep);
            scope.spawn(move || run_program(steps, functions, lockstep))
        };
        let threads: Vec<_> = programs.iter().map(Vec::as_slice).map(start).collect();
        threads.into_iter().map(|t| t.join().unwrap()).collect()
    });
    Ok(json!({"outcomes": outcomes, "log": *log.lock().unwrap()}))
}

fn run_program(
    steps: &[Step],
    functions: &[Arc<dyn CustomFunction>],
    lockstep: &Barrier,
) -> Vec<Value> {
    let last_tape = steps.iter().map(|step| step.tape).max().unwrap_or(0);
    let mut tapes: Vec<Tape> = (0..=last_tape).map(|_| fandhe_ai::tape()).collect();
    let mut gradients = HashMap::new();
    let mut outcomes: Vec<Value> = Vec::new();
    // `reset` borrows its tape mutably, so the Vars last from one reset to the next.
    for stretch in steps.split_inclusive(|step| step.op == "reset") {
        let mut interpreter = Interpreter {
            tapes: &tapes,
            functions,
            vars: HashMap::new(),
            gradients: &mut gradients,
        };
        for step in stretch {
            lockstep.wait();
            if step.op == "reset" {
                let reset = || Ok(json!(tapes[step.tape].reset()));
                outcomes.push(outcome(attempt(reset)));
                break;
            }
            let has_result = |at: &usize| outcomes[*at]["status"] == "ok";
            let answer = if step.inputs.iter().all(has_result) {
                attempt(|| interpreter.perform(outcomes.len(), step))
            } else {
                Err(Stop::Skipped)
            };
            outcomes.push(outcome(answer));
        }
    }
    outcomes
}

/// Holds results by the position of the step that gave them.
struct Interpreter<'t> {
    tapes: &'t [Tape],
    functions: &'t [Arc<dyn CustomFunction>],
    vars: HashMap<usize, Var<'t>>,
    gradients: &'t mut HashMap<usize, Gradients>,
}

impl<'t> Interpreter<'t> {
    fn perform(&mut self, position: usize, step: &Step) -> Answer {
        let tape = &self.tapes[step.tape];
        let var = match (step.op.as_str(), &step.inputs[..]) {
            ("leaf", []) => leaf(tape, step),
            ("add", [a, b]) => self.var(a)?.add(&self.var(b)?)?,
            ("multiply", [a, b]) => self.var(a)?.mul(&self.var(b)?)?,
            ("sum", [a]) => self.var(a)?.sum(None)?,
            ("custom", inputs) => {
                let inputs: Answer<Vec<_>> = inputs.iter().map(|at| self.var(at)).collect();
                tape.custom(self.functions[step.function].clone(), &inputs?)?
            }
            ("value", [a]) => return Ok(json!(wire(&self.var(a)?.to_tensor()))),
            ("gradient", [gradients, a]) => {
                let gradient = self.gradients[gradients].get(&self.var(a)?)?;
                return Ok(json!(gradient.map(wire)));
            }
            ("backward", [loss]) => {
                let gradients = tape.backward(&self.var(loss)?)?;
                self.gradients.insert(position, gradients);
                return Ok(Value::Null);
            }
            ("accumulate", [loss, into]) => {
                let loss = self.var(loss)?;
                let into = self.gradients.get_mut(into).expect("a backward step");
                return Ok(json!(tape.backward_accumulate(&loss, into)?));
            }
            _ => return Err(Stop::Unsupported("the bridge has no such step")),
        };
        self.vars.insert(position, var);
        Ok(Value::Null)
    }

    fn var(&self, position: &usize) -> Answer<Var<'t>> {
        let stale = Stop::Unsupported("a Var borrows its tape, so it cannot outlive a reset");
        self.vars.get(position).copied().ok_or(stale)
    }
}

fn leaf<'t>(tape: &'t Tape, step: &Step) -> Var<'t> {
    let mut source = native(step.value.as_ref().expect("a leaf has a value"));
    let var = match step.tracked {
        Some(false) => tape.var_no_grad(&source),
        _ => tape.var(&source),
    };
    if step.overwrite {
        overwrite(&mut source);
    }
    var
}
