//! The plan of faults for one request, and the log of the calls that the probes got.

use std::collections::HashMap;
use std::mem;
use std::sync::{Arc, Mutex};

use bridge_protocol::{Call, Edge, Effect, Fault};
use fandhe_ai::AutodiffError;

/// Behind a mutex, because a hook must be Send and Sync.
#[derive(Clone, Default)]
pub struct Plan(Arc<Mutex<Progress>>);

#[derive(Default)]
struct Progress {
    /// Each with the number of calls that it has counted.
    faults: Vec<(Fault, usize)>,
    log: Vec<Call>,
    /// By node, the children that a fault has given it. These outlast the request.
    changed: HashMap<usize, Vec<Edge>>,
}

/// A probe's own error. No clause names this kind, so it cannot pass for one of the crate's.
pub fn probe_error(message: String) -> AutodiffError {
    AutodiffError::Backward(message)
}

impl Plan {
    pub fn arm(&self, faults: Vec<Fault>) {
        self.0.lock().unwrap().faults = faults.into_iter().map(|fault| (fault, 0)).collect();
    }

    pub fn take_log(&self) -> Vec<Call> {
        mem::take(&mut self.0.lock().unwrap().log)
    }

    pub fn changed_children(&self, node: usize) -> Option<Vec<Edge>> {
        self.0.lock().unwrap().changed.get(&node).cloned()
    }

    /// Logs a call, and fails before or after its body if a fault says so.
    pub fn during<T>(
        &self,
        call: Call,
        body: impl FnOnce() -> Result<T, AutodiffError>,
    ) -> Result<T, AutodiffError> {
        let fired = self.0.lock().unwrap().record(call);
        let failure = |position| Err(probe_error(format!("injected fault {position}")));
        match fired {
            None | Some((_, Effect::None)) => body(),
            Some((position, Effect::Fail)) => failure(position),
            Some((position, Effect::WriteThenFail)) => body().and(failure(position)),
        }
    }
}

impl Progress {
    /// Gives the position and the effect of the fault that the call fires, if any.
    fn record(&mut self, mut call: Call) -> Option<(usize, Effect)> {
        for (position, (fault, counted)) in self.faults.iter_mut().enumerate() {
            if (fault.node, fault.method.as_str()) == (call.node, call.method)
                && (fault.name.is_none() || fault.name == call.name)
                && (fault.flag.is_none() || fault.flag == call.flag)
            {
                *counted += 1;
                let due = fault.call.unwrap_or(1);
                if *counted == due || (fault.repeat && *counted > due) {
                    call.fault.get_or_insert(position);
                }
            }
        }
        let fired = call.fault;
        self.log.push(call);
        let (fault, _) = &self.faults[fired?];
        if let Some(change) = &fault.change {
            self.changed.insert(change.node, change.children.clone());
        }
        Some((fired?, fault.effect))
    }
}
