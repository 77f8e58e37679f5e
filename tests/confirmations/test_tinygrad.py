"""tinygrad's failures, shown with its own API. conformance/remedies has the silent causes."""

import pytest

pytestmark = pytest.mark.framework("tinygrad")


@pytest.mark.confirms("optim.step", "optim.tied", "freeze.by-name")
def test_sgd_cannot_step_a_scalar():
    from tinygrad import Context, Tensor, nn

    weight = Tensor([1.0]).reshape(()).contiguous().realize()
    optimizer = nn.optim.SGD([weight])
    (weight * weight).backward()
    with Context(TRAINING=1), pytest.raises(ValueError, match="cannot broadcast"):
        optimizer.step()
