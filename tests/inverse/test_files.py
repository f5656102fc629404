from pathlib import Path

import chex
import numpy as np
import pytest
import safetensors.numpy

import jaxtopo as jt
from jaxtopo import storage


def test_a_loaded_inverse_is_the_saved_one(inverse, examples):
    jt.save(inverse, "model")
    loaded = jt.load("model")
    chex.assert_trees_all_equal(loaded, inverse)
    chex.assert_trees_all_equal(jt.predict(loaded, examples[1]), jt.predict(inverse, examples[1]))
    assert [path.name for path in Path().iterdir()] == ["model"]


def test_a_truncated_or_foreign_file_is_named(inverse):
    jt.save(inverse, "model")
    Path("model").write_bytes(Path("model").read_bytes()[:-10])
    with pytest.raises(ValueError, match="model is truncated"):
        jt.load("model")
    safetensors.numpy.save_file({"a": np.ones(2)}, "other")
    with pytest.raises(ValueError, match="not a jaxtopo model"):
        jt.load("other")
    with pytest.raises(FileNotFoundError):
        jt.load("absent")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "format 2, newer"),
        ({"space": {"kind": "os.Knot", "arguments": {}}}, "'os.Knot' is not defined"),
        ({"network": {"outputs": 5, "width": 10**6}}, "does not have shape"),
        ({"network": {"outputs": 5, "depth": 10**9 + 1}}, "depth <="),
        ({"data_shape": [10**9]}, "does not have shape"),
        ({"space": {}}, "has no 'kind'"),
    ],
)
def test_a_description_that_does_not_hold_is_named(inverse, change, cause):
    jt.save(inverse, "model")
    storage.write_model("model", inverse, storage.read_model("model")[1] | change)
    with pytest.raises(ValueError, match=cause):
        jt.load("model")
