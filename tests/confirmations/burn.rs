//! The program of test_burn.py.

use std::panic::{self, AssertUnwindSafe};

use burn::module::{Module, ModuleVisitor, Param};
use burn::nn::{BatchNormConfig, Linear, LinearConfig};
use burn::store::{ModuleSnapshot, PyTorchToBurnAdapter, SafetensorsStore, SafetensorsStoreError};
use burn::tensor::{Device, Tensor};

fn linear(inputs: usize, outputs: usize) -> Linear {
    LinearConfig::new(inputs, outputs).init(&Device::flex())
}

fn saved(module: impl Module) -> SafetensorsStore {
    let mut store = SafetensorsStore::from_bytes(None);
    module.save_into(&mut store).unwrap();
    store
}

/// checkpoint.suggestion, checkpoint.report
fn an_error_is_text_that_suggests_a_key_by_its_spelling() {
    let mut model = vec![linear(8, 3), linear(8, 1)];
    let store = saved(model.clone()).with_key_remapping("^0", "1x");
    let error = model.load_from(&mut store.with_key_remapping(r"^1\.", "0x.")).unwrap_err();
    let SafetensorsStoreError::TensorNotFound(text) = error else { panic!("{error}") };
    let suggestion = text.lines().skip_while(|line| !line.contains(" 0.bias")).nth(1).unwrap();
    assert!(suggestion.contains("Did you mean: '0x.bias'"), "{text}"); // 1 element, for 3
}

/// checkpoint.round-trip
fn a_file_of_pytorch_needs_an_adapter() {
    #[derive(Module, Debug)]
    struct Theirs {
        weight: Param<Tensor<2>>,
        bias: Param<Tensor<1>>,
    }
    let weight = Param::from_tensor(Tensor::ones([3, 2], &Device::flex()));
    let mut store = saved(Theirs { weight, bias: linear(2, 3).bias.unwrap() });
    let error = linear(2, 3).load_from(&mut store).unwrap_err().to_string();
    assert!(error.contains("Shape"), "{error}");
    linear(2, 3).load_from(&mut store.with_from_adapter(PyTorchToBurnAdapter)).unwrap();
}

/// param.count, register.buffer
fn statistics_pass_for_parameters() {
    struct Counter(usize);
    impl ModuleVisitor for Counter {
        fn visit_float<const D: usize>(&mut self, _: &Param<Tensor<D>>) {
            self.0 += 1;
        }
    }
    let (norm, mut counter) = (BatchNormConfig::new(3).init(&Device::flex()), Counter(0));
    norm.visit(&mut counter);
    assert_eq!((counter.0, norm.num_params()), (4, 12)); // for 2 tensors that train, of 3 each
}

/// tape.retained
fn a_second_backward_panics() {
    let x = Tensor::<1>::ones([1], &Device::flex().autodiff()).require_grad();
    let y = x.clone() * x;
    let _ = y.backward();
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| ())); // The test takes any output for a failure.
    let second = panic::catch_unwind(AssertUnwindSafe(|| y.backward()));
    panic::set_hook(hook);
    assert!(second.is_err());
}

/// load.keys-listed
fn missing_keys_come_in_the_order_of_the_fields() {
    let one_layer = vec![linear(1, 1)].into_record();
    let error = vec![linear(1, 1), linear(1, 1)].try_load_record(one_layer).unwrap_err();
    let position = |key| error.to_string().find(key).unwrap();
    assert!(position("1.weight") < position("1.bias"), "{error}");
}

fn main() {
    an_error_is_text_that_suggests_a_key_by_its_spelling();
    a_file_of_pytorch_needs_an_adapter();
    statistics_pass_for_parameters();
    a_second_backward_panics();
    missing_keys_come_in_the_order_of_the_fields();
}
