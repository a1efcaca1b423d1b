"""The network's building blocks, over the array API: NumPy runs them for users, and PyTorch trains them."""

from dataclasses import dataclass

from crowdmesh.arrays import Array, namespace


@dataclass(frozen=True)
class Layers:
    weights: dict[str, Array]

    def linear(self, name: str, values: Array) -> Array:
        return values @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def mlp(self, name: str, values: Array) -> Array:
        return self.linear(f"{name}.out", relu(self.linear(f"{name}.hidden", values)))


def relu(values: Array) -> Array:
    return values.clip(0, None)


def normalised(values: Array) -> Array:
    """Each row scaled to a root mean square of 1."""
    return values * (namespace(values).mean(values * values, axis=-1, keepdims=True) + 1e-6) ** -0.5


def gather(values: Array, rows: Array) -> Array:
    """(N, K, D): the rows (N, K) of `values` (M, D)."""
    xp = namespace(values)
    taken = values[rows] if xp.__name__ == "numpy" else values.index_select(0, rows.reshape(-1))
    return taken.reshape(*rows.shape, values.shape[-1])
