"""A scikit-learn estimator whose parameters are declared as annotated class attributes."""

from dataclasses import dataclass
from typing import Any, dataclass_transform

from sklearn.base import BaseEstimator


@dataclass_transform(eq_default=False)
class Estimator(BaseEstimator):
    """Gives each subclass the constructor that scikit-learn expects: one that only stores.

    Annotate learnt attributes where they are assigned, or they would become parameters.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        dataclass(cls, eq=False, repr=False)
