import numpy as np
import pytest
from support import Page, assert_statistics, need
from tensor_contract import TensorContract, values_of

import nbdisplay as nd

jax = need("jax")
jnp = jax.numpy


class TestJax(TensorContract):
    @pytest.fixture(autouse=True)
    def with_64_bits(self):
        with jax.enable_x64():
            yield

    def make(self, array):
        return jnp.array(array)


class TestReducedWhereItLives(TestJax):
    """The route that an accelerator's array takes, run by JAX on the CPU."""

    dtypes = ("bool", "int8", "float32")

    @pytest.fixture(autouse=True)
    def as_on_a_device(self, monkeypatch):
        from nbdisplay.adapters.jax import tensors

        monkeypatch.setattr(tensors, "_local_values", lambda shard: tensors.device_values(shard.data))


@pytest.mark.parametrize(
    "dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn", "int4", "uint4"]
)
def test_narrow_dtypes(dtype):
    array = jnp.linspace(0, 6, 300).astype(dtype)
    for narrow in (array, np.asarray(array)):
        assert_statistics(nd.summarize(narrow), np.asarray(array).astype("float32"))
        assert f"{dtype}[300]" in nd.to_text(narrow)


@pytest.mark.parametrize("axes", [("a", "b"), ("b", None), (None, ("a", "b")), ()])
def test_a_sharded_array_is_read_shard_by_shard(axes):
    array = np.random.default_rng(0).standard_normal((400, 600), np.float32)
    array[[399, 250], [0, 301]] = np.nan
    mesh = jax.sharding.Mesh(np.reshape(jax.devices()[:4], (2, 2)), ("a", "b"))
    sharded = jax.device_put(array, jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes)))
    assert_statistics(nd.summarize(sharded), array)
    text = nd.to_text(sharded)
    assert "cpu:0,1,2,3" in text and "2 NaN, first at [250, 301]" in text
    assert values_of(text) == values_of(nd.to_text(array))
    assert Page(nd.to_html(sharded)).pictures == Page(nd.to_html(array)).pictures
    assert sharded._npy_value is None, "it was gathered on the host"


def test_an_array_without_numbers_says_why():
    keys = jax.random.split(jax.random.key(5), (200, 200))
    assert nd.to_text(keys).startswith("key<fry>[200, 200] opaque") and nd.summarize(keys).mean is None
    deleted = jnp.arange(40.0)
    deleted.delete()
    assert nd.to_text(deleted).startswith("float32[40] no data: deleted")
    seen = []
    jax.jit(jax.vmap(lambda row: seen.append(nd.to_text(row))))(jnp.ones((2, 30)))
    assert seen[0].startswith("float32[30] no data: it is being traced")
    assert "only a shape and a type" in nd.to_text(jax.ShapeDtypeStruct((2, 3), "int8"))


def test_a_shown_array_can_still_be_donated():
    array = jnp.arange(4000.0)
    nd.show(array)
    jax.jit(lambda a: a + 1, donate_argnums=0)(array)
    assert array.is_deleted()


def test_a_registered_pytree_opens():
    @jax.tree_util.register_pytree_with_keys_class
    class State:
        def __init__(self, mu):
            self.mu = mu

        def tree_flatten_with_keys(self):
            return [(jax.tree_util.GetAttrKey("mu"), self.mu)], None

        @classmethod
        def tree_unflatten(cls, _, children):
            return cls(*children)

    assert "NaN in 0.mu.w" in nd.to_text((State({"w": jnp.full(30, jnp.nan)}),))


def test_a_pytree_with_a_repr_of_its_own_opens_when_nested():
    @jax.tree_util.register_pytree_node_class
    class Param:
        def __init__(self, value):
            self.value = value

        def __repr__(self):
            return "Param!"

        def tree_flatten(self):
            return [self.value], None

        @classmethod
        def tree_unflatten(cls, _, children):
            return cls(*children)

    text = nd.to_text({"kernel": Param(jax.numpy.full(999, np.nan)), "step": Param(3)})
    assert "NaN in kernel" in text and text.count("Param!") == 1
