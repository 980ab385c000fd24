"""A small transformer in plain JAX."""

import contextlib

from support import need

jax = need("jax")
jnp = jax.numpy


def transformer(layers=3, named=True, width=16):
    """Its loss function, its parameters and a batch."""
    scope = jax.named_scope if named else lambda name: contextlib.nullcontext()

    def norm(x):
        return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)

    def attention(p, x):
        q, k, v = jnp.split(x @ p["qkv"], 3, axis=-1)
        scores = jnp.where(jnp.tri(x.shape[1], dtype=bool), q @ k.mT / width**0.5, -1e9)
        return jax.nn.softmax(scores) @ v @ p["out"]

    def mlp(p, x):
        return jax.nn.relu(x @ p["up"]) @ p["down"]

    def block(p, x):
        with scope("attn"):
            x = x + attention(p, norm(x))
        with scope("mlp"):
            return x + mlp(p, norm(x))

    def loss(params, ids):
        x = params["embed"][ids]
        for number, p in enumerate(params["layers"]):
            with scope(f"layers.{number}"):
                x = block(p, x)
        return -jax.nn.log_softmax(x @ params["embed"].T).mean()

    shapes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
    layer = {name: jnp.ones((rows * width, columns * width)) for name, (rows, columns) in shapes.items()}
    return loss, {"embed": jnp.ones((50, width)), "layers": [layer] * layers}, jnp.zeros((2, 8), int)
