//! Modules as a user of the crate writes them by hand. They check nothing, and roll nothing back.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::ptr;
use std::rc::Rc;

use bridge_protocol::{Call, Edge, Kind, Node};
use fandhe_ai::nn::Module;
use fandhe_ai::{AutodiffError, Tape, TapeRef, Tensor, Var};

use crate::faults::{Plan, probe_error};

/// A probe's flag and values, where `inspect` can read them.
#[derive(Clone, Default)]
pub struct Seen {
    pub values: HashMap<String, Tensor<f32>>,
    pub flag: Option<bool>,
}

/// What the probes of one case have in common with each other and with the bridge.
#[derive(Default)]
pub struct Case {
    pub nodes: Vec<Node>,
    pub plan: Plan,
    pub states: RefCell<Vec<Seen>>,
    /// The modules that several edges lead to. No probe owns them, so they can only be read.
    pub shared: HashMap<usize, OnceCell<Box<dyn Module>>>,
    /// The crate has no gradients by name, and a Var cannot outlive the borrow of its tape. So
    /// while gradients are wanted, probes reach the running tape through this longer borrow.
    pub tape: Cell<Option<&'static Tape>>,
    /// The leaves on that tape, by the address of the parameter that each was made from.
    pub leaves: RefCell<HashMap<*const Tensor<f32>, Var<'static>>>,
}

impl Case {
    /// Runs a node. A list or a dict has no forward, so its holder runs its members.
    pub fn apply<'t>(
        &self,
        number: usize,
        module: &dyn Module,
        tape: TapeRef<'t>,
        input: Var<'t>,
    ) -> Result<Var<'t>, AutodiffError> {
        let node = &self.nodes[number];
        if !matches!(node.kind, Kind::List | Kind::Dict) {
            return module.forward(tape, &input);
        }
        let mut members = node.children.iter().zip(module.children());
        members.try_fold(input, |value, ((_, number), (_, member))| {
            self.apply(*number, member, tape, value)
        })
    }
}

/// How a probe stores the modules that it owns, by node number.
pub trait Store {
    fn get(&self, number: usize) -> Option<&dyn Module>;
    fn all_mut(&mut self) -> HashMap<usize, &mut dyn Module>;
}

pub type Boxes = HashMap<usize, Box<dyn Module>>;

impl Store for Boxes {
    fn get(&self, number: usize) -> Option<&dyn Module> {
        Some(HashMap::get(self, &number)?.as_ref())
    }

    fn all_mut(&mut self) -> HashMap<usize, &mut dyn Module> {
        self.iter_mut()
            .map(|(number, module)| (*number, module.as_mut() as &mut dyn Module))
            .collect()
    }
}

/// A wrapper's one child, stored inline.
impl Store for Probe<Boxes> {
    fn get(&self, number: usize) -> Option<&dyn Module> {
        (number == self.0.number).then_some(self)
    }

    fn all_mut(&mut self) -> HashMap<usize, &mut dyn Module> {
        HashMap::from([(self.0.number, self as &mut dyn Module)])
    }
}

/// With `repr(C)`, an inline child has its parent's address.
#[repr(C)]
pub struct Body<S> {
    pub owned: S,
    pub number: usize,
    pub parameters: Vec<(String, Tensor<f32>)>,
    pub training: bool,
    pub case: Rc<Case>,
}

impl<S: Store> Body<S> {
    fn node(&self) -> &Node {
        &self.case.nodes[self.number]
    }

    fn call(&self, method: &'static str) -> Call {
        Call { node: self.number, method, ..Call::default() }
    }

    fn flag(&self) -> bool {
        self.case.states.borrow()[self.number].flag == Some(true)
    }

    /// The children of the moment: those that a fault has given, or else the first ones.
    fn edges(&self, first: &[Edge]) -> Vec<Edge> {
        let changed = self.case.plan.changed_children(self.number);
        changed.unwrap_or_else(|| first.to_vec())
    }

    fn child(&self, number: usize) -> &dyn Module {
        let shared = || Some(self.case.shared.get(&number)?.get()?.as_ref());
        let child = self.owned.get(number).or_else(shared);
        child.expect("a child is owned or shared")
    }

    fn children(&self) -> Vec<(String, &dyn Module)> {
        let edges = self.edges(&self.node().children).into_iter();
        edges.map(|(name, n)| (name, self.child(n))).collect()
    }

    fn borrow_each(&mut self, edges: Vec<Edge>) -> Vec<(String, &mut dyn Module)> {
        let mut owned = self.owned.all_mut();
        let borrow = |(name, n)| (name, owned.remove(&n).expect("owned, and listed once"));
        edges.into_iter().map(borrow).collect()
    }

    /// The children that a setter passes its call on to, whatever `children_mut` says.
    fn members(&mut self) -> Vec<(String, &mut dyn Module)> {
        self.borrow_each(self.edges(&self.node().children))
    }

    fn leaf<'t>(&self, tape: TapeRef<'t>, parameter: &Tensor<f32>) -> Var<'t> {
        if self.flag() { tape.var(parameter) } else { tape.var_no_grad(parameter) }
    }

    fn recorded_leaf<'t>(&self, tape: TapeRef<'t>, parameter: &Tensor<f32>) -> Var<'t> {
        let Some(same_tape) = self.case.tape.get() else {
            return self.leaf(tape, parameter);
        };
        let leaf = self.leaf(same_tape.into(), parameter);
        let mut leaves = self.case.leaves.borrow_mut();
        leaves.insert(ptr::from_ref(parameter), leaf);
        leaf
    }

    /// sum(x + x), plus sum(p * p) for each parameter, and then each child in turn.
    fn forward<'t>(&self, tape: TapeRef<'t>, input: &Var<'t>) -> Result<Var<'t>, AutodiffError> {
        self.case.plan.during(self.call("forward"), || {
            let mut value = input.add(input)?.sum(None)?;
            for (_, parameter) in &self.parameters {
                let leaf = self.recorded_leaf(tape, parameter);
                value = value.add(&leaf.mul(&leaf)?.sum(None)?)?;
            }
            for &(_, child) in &self.node().children {
                value = self.case.apply(child, self.child(child), tape, value)?;
            }
            Ok(value)
        })
    }

    fn named_parameters(&self) -> Vec<(String, &Tensor<f32>)> {
        let own = self.parameters.iter().map(|(name, t)| (name.clone(), t));
        let below = self.children().into_iter().flat_map(|(prefix, child)| {
            let listing = child.named_parameters().into_iter();
            listing.map(move |(name, tensor)| (format!("{prefix}.{name}"), tensor))
        });
        own.chain(below).collect()
    }

    fn set_parameter(&mut self, name: &str, value: Tensor<f32>) -> Result<(), AutodiffError> {
        let call = Call { name: Some(name.to_owned()), ..self.call("set_parameter") };
        if let Some((_, slot)) = self.parameters.iter_mut().find(|(own, _)| own == name) {
            return self.case.plan.during(call, || {
                let state = &mut self.case.states.borrow_mut()[self.number];
                state.values.insert(name.to_owned(), value.clone());
                *slot = value;
                Ok(())
            });
        }
        if let Some((prefix, rest)) = name.split_once('.')
            && let Some((_, child)) = self.members().into_iter().find(|(n, _)| n == prefix)
        {
            return child.set_parameter(rest, value);
        }
        Err(probe_error(format!("the probe has no parameter {name:?}")))
    }

    fn set_training(&mut self, training: bool) {
        self.training = training;
        for (_, child) in self.members() {
            child.set_training(training);
        }
    }

    fn set_requires_grad(&mut self, flag: bool) -> Result<(), AutodiffError> {
        let call = Call { flag: Some(flag), ..self.call("set_requires_grad") };
        self.case.plan.clone().during(call, || {
            self.case.states.borrow_mut()[self.number].flag = Some(flag);
            let mut members = self.members().into_iter();
            members.try_for_each(|(_, child)| child.set_requires_grad(flag))
        })
    }
}

// Each kind of probe writes some of Module's methods, and gets the crate's defaults for the rest.

macro_rules! forward_and_listing {
    () => {
        fn forward<'t>(&self, tape: TapeRef<'t>, x: &Var<'t>) -> Result<Var<'t>, AutodiffError> {
            self.0.forward(tape, x)
        }

        fn named_parameters(&self) -> Vec<(String, &Tensor<f32>)> {
            self.0.named_parameters()
        }
    };
}

macro_rules! setters_and_children {
    () => {
        fn set_parameter(&mut self, name: &str, value: Tensor<f32>) -> Result<(), AutodiffError> {
            self.0.set_parameter(name, value)
        }

        fn set_training(&mut self, training: bool) {
            self.0.set_training(training);
        }

        fn training(&self) -> bool {
            self.0.training
        }

        fn set_requires_grad(&mut self, requires_grad: bool) -> Result<(), AutodiffError> {
            self.0.set_requires_grad(requires_grad)
        }

        fn requires_grad(&self) -> bool {
            self.0.flag()
        }

        fn children(&self) -> Vec<(String, &dyn Module)> {
            self.0.children()
        }
    };
}

pub struct Listing(pub Body<Boxes>);

impl Module for Listing {
    forward_and_listing!();
}

pub struct Unpaired(pub Body<Boxes>);

impl Module for Unpaired {
    forward_and_listing!();
    setters_and_children!();
}

#[repr(transparent)]
pub struct Probe<S>(pub Body<S>);

impl<S: Store> Module for Probe<S> {
    forward_and_listing!();
    setters_and_children!();

    fn children_mut(&mut self) -> Vec<(String, &mut dyn Module)> {
        let node = self.0.node();
        let first = node.mutable_children.as_ref().unwrap_or(&node.children);
        self.0.borrow_each(self.0.edges(first))
    }
}

/// Only `forward` is written. With `()` as its field, it is a zero-sized type.
pub struct Bare<Field>(pub Field);

impl<Field> Module for Bare<Field> {
    fn forward<'t>(&self, _: TapeRef<'t>, input: &Var<'t>) -> Result<Var<'t>, AutodiffError> {
        Ok(*input)
    }
}
