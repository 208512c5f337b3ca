"""The lowerings of ATen operators, which register themselves."""

from . import attention, indexing, norms, pointwise, pooling, products, reductions, updates, views

__all__ = ["attention", "indexing", "norms", "pointwise", "pooling", "products", "reductions", "updates", "views"]
