//! The current case: how to reach its modules, and the operations that take more than one call.

use std::any::Any;
use std::collections::HashMap;
use std::ptr;

use bridge_protocol::{Answer, Fault, Kind, Node, NodeState, Stop, Wire};
use fandhe_ai::nn::{Module, ModuleDict, ModuleList, Sequential};
use fandhe_ai::{AutodiffError, Tape, Tensor};
use serde_json::{Value, json};

use crate::building::{Forest, Place, check_lending};
use crate::layers::NO_FORWARD;
use crate::probes::Seen;
use crate::tensor::{native, wire};

const HIDDEN: Stop = Stop::Unsupported("the module's owner doesn't lend it out");
const READ_ONLY: Stop = Stop::Unsupported("a shared module cannot be borrowed mutably");

#[derive(Default)]
pub struct Model {
    pub forest: Forest,
    /// The state that `state_dict` gave, or that a load was told to hold.
    pub held: HashMap<String, Tensor<f32>>,
}

impl Model {
    pub fn rebuild(&mut self, nodes: Vec<Node>) -> Answer<()> {
        self.forest = Forest::build(nodes)?;
        Ok(())
    }

    pub fn arm(&self, faults: Vec<Fault>) -> Answer<()> {
        let case = &self.forest.case;
        for change in faults.iter().filter_map(|fault| fault.change.as_ref()) {
            check_lending(&case.nodes[change.node], &change.children)?;
        }
        case.plan.arm(faults);
        Ok(())
    }

    pub fn inspect(&self) -> Vec<NodeState> {
        let states = self.forest.case.states.borrow();
        let read = |seen: &Seen| NodeState {
            values: seen.values.iter().map(|(name, t)| (name.clone(), wire(t))).collect(),
            flag: seen.flag,
        };
        states.iter().map(read).collect()
    }

    /// The node whose `children` lists this one, and the name that it is listed under.
    fn parent_of(&self, number: usize) -> Answer<(usize, String)> {
        let nodes = &self.forest.case.nodes;
        let holder_of = |number| {
            nodes.iter().enumerate().find_map(|(parent, node)| {
                let (name, _) = node.children.iter().find(|(_, child)| *child == number)?;
                Some((parent, name.clone()))
            })
        };
        let is_hooked = |(holder, _): &(usize, String)| nodes[*holder].kind == Kind::Hooked;
        let (mut parent, name) = holder_of(number).filter(|h| !is_hooked(h)).ok_or(HIDDEN)?;
        while let Some((hooked, _)) = holder_of(parent).filter(is_hooked) {
            parent = hooked;
        }
        Ok((parent, name))
    }

    pub fn get(&self, number: usize) -> Answer<&dyn Module> {
        if let Some(root) = self.forest.roots.get(&number) {
            return Ok(root.as_ref());
        }
        if let Some(shared) = self.forest.case.shared.get(&number) {
            return Ok(shared.get().ok_or(HIDDEN)?.as_ref());
        }
        for (&holder, root) in &self.forest.roots {
            if let Some(inner) = root.wrapped()
                && self.forest.case.nodes[holder].children[0].1 == number
            {
                return Ok(inner);
            }
        }
        let (parent, name) = self.parent_of(number)?;
        let mut siblings = self.get(parent)?.children().into_iter();
        Ok(siblings.find(|(n, _)| *n == name).ok_or(HIDDEN)?.1)
    }

    pub fn get_mut(&mut self, number: usize) -> Answer<&mut dyn Module> {
        if !self.forest.case.shared.is_empty() {
            return Err(READ_ONLY);
        }
        if self.forest.roots.contains_key(&number) {
            return Ok(self.forest.roots.get_mut(&number).ok_or(HIDDEN)?.as_mut());
        }
        let (parent, name) = self.parent_of(number)?;
        let mut siblings = self.get_mut(parent)?.children_mut().into_iter();
        Ok(siblings.find(|(n, _)| *n == name).ok_or(HIDDEN)?.1)
    }

    pub fn numbered(&self, listing: Vec<(String, &dyn Module)>) -> Value {
        self.numbered_places(listing.into_iter().map(|(name, m)| (name, Place::of(m))))
    }

    pub fn children_mut(&mut self, number: usize) -> Answer {
        let listing = self.get_mut(number)?.children_mut().into_iter();
        let places: Vec<_> = listing.map(|(name, m)| (name, Place::of(m))).collect();
        Ok(self.numbered_places(places.into_iter()))
    }

    fn numbered_places(&self, places: impl Iterator<Item = (String, Option<Place>)>) -> Value {
        let number_of = |place: Option<Place>| self.forest.numbers.get(&place?);
        places.map(|(name, at)| json!([name, number_of(at)])).collect()
    }

    pub fn insert(&mut self, number: usize, name: String, child: usize) -> Answer<()> {
        let child = self.forest.give_up(child)?;
        let parent: &mut dyn Any = self.forest.roots.get_mut(&number).ok_or(HIDDEN)?.as_mut();
        if let Some(dict) = parent.downcast_mut::<ModuleDict>() {
            dict.insert(name, child)?;
        } else if let Some(list) = parent.downcast_mut::<ModuleList>() {
            list.push(child);
        } else {
            let no_container = Stop::Unsupported("only a container takes more children");
            let sequential = parent.downcast_mut::<Sequential>();
            sequential.ok_or(no_container)?.push(child);
        }
        Ok(())
    }

    fn runnable(&self, number: usize) -> Answer<&dyn Module> {
        let is_builtin = |node: &Node| matches!(node.kind, Kind::Linear | Kind::Batchnorm);
        if self.forest.case.nodes.iter().any(is_builtin) {
            return Err(Stop::Unsupported(NO_FORWARD));
        }
        self.get(number)
    }

    pub fn forward(&self, number: usize, input: &Tensor<f32>) -> Answer {
        let (module, tape) = (self.runnable(number)?, fandhe_ai::tape());
        self.forest.case.tape.set(None);
        let output = module.forward((&tape).into(), &tape.var_no_grad(input))?;
        Ok(json!(wire(&output.to_tensor())))
    }

    pub fn gradients(
        &mut self,
        number: usize,
        input: &Tensor<f32>,
        flag: Option<bool>,
        again: bool,
        weights: Option<Wire>,
    ) -> Answer {
        let case = self.forest.case.clone();
        if !case.shared.is_empty() {
            return Err(Stop::Unsupported("the crate sums no gradients by name"));
        }
        // Leaked for `Case::tape`. It is a few kilobytes, in a process that lasts one run.
        let tape: &'static Tape = Box::leak(Box::new(fandhe_ai::tape()));
        case.tape.set(Some(tape));
        case.leaves.take();
        let input = tape.var(input);
        let mut output = case.apply(number, self.runnable(number)?, tape.into(), input)?;
        if let Some(flag) = flag {
            self.get_mut(number)?.set_requires_grad(flag)?;
        }
        if again {
            case.leaves.take();
            output = case.apply(number, self.runnable(number)?, tape.into(), input)?;
        }
        let weighted = match weights {
            Some(weights) => output.mul(&tape.var_no_grad(&native(&weights)))?,
            None => output,
        };
        let gradients = tape.backward(&weighted.sum(None)?)?;
        let mut by_name = HashMap::new();
        for (name, parameter) in self.get(number)?.named_parameters() {
            if let Some(leaf) = case.leaves.borrow().get(&ptr::from_ref(parameter)) {
                let gradient = match gradients.get(leaf) {
                    Err(AutodiffError::GradientTrackingDisabled) => None,
                    other => other?,
                };
                by_name.insert(name, gradient.map(wire));
            }
        }
        Ok(json!({
            "output": wire(&output.to_tensor()),
            "input_gradient": gradients.get(&input)?.map(wire),
            "gradients": by_name,
        }))
    }
}
