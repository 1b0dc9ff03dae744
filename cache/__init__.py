"""The feature cache: its records, HDF5 schema, writer and reader."""

from orfkit.cache.errors import OrfkitError
from orfkit.cache.reader import FeatureCache
from orfkit.cache.records import Contour, Model, Settings

__all__ = ["Contour", "FeatureCache", "Model", "OrfkitError", "Settings"]
