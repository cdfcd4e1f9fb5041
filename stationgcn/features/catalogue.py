"""Features by name.

A feature is a function from a `Situation` to some of the network's inputs. A model stores the name and width
of each feature that it was trained with, and asks for exactly those, in that order. So features can be added
and moved freely, but **changed arithmetic needs a new name**, and the old function must stay.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, TypeVar

import numpy as np
from pydantic import NonNegativeInt

from stationgcn.config.errors import InputError
from stationgcn.config.schema import Section
from stationgcn.features.situation import Situation

# What a feature returns: [input, sample, station], or [sample, station] for one input. The sample or station
# axis may have length 1. NaN counts as 0. A complex number, which is a direction, gives two inputs.
Inputs = np.ndarray

Kind = TypeVar("Kind", bound=Situation)
Function = TypeVar("Function", bound=Callable[..., Inputs])


class ChosenFeature(Section):
    """A feature as a model stores it."""

    name: str
    variable: str | None = None  # of a feature that exists for each of several variables
    width: NonNegativeInt  # how many inputs it gives

    @property
    def label(self) -> str:
        words = self.name.replace("_", " ")
        return words if self.variable is None else f"{words} ({self.variable})"


@dataclass(frozen=True)
class _Feature(Generic[Kind]):
    name: str
    function: Callable[..., Inputs]
    for_each: Callable[[Kind], Iterable[str]] | None
    when: Callable[..., bool] | None

    def variables(self, situation: Kind) -> list[str | None]:
        return [None] if self.for_each is None else list(self.for_each(situation))

    def applies(self, situation: Kind, variable: str | None) -> bool:
        return self.when is None or self.when(*_arguments(situation, variable))

    def compute(self, situation: Kind, variable: str | None) -> list[np.ndarray]:
        """Its real inputs, in one block or, for directions, in one of cosines and one of sines."""
        values = self.function(*_arguments(situation, variable))
        return [values.real, values.imag] if np.iscomplexobj(values) else [values]


class Catalogue(Generic[Kind]):
    """The features that can be computed from one kind of situation."""

    def __init__(self) -> None:
        self._features: dict[str, _Feature] = {}

    def feature(
        self,
        name: str,
        *,
        for_each: Callable[[Kind], Iterable[str]] | None = None,
        when: Callable[..., bool] | None = None,
    ) -> Callable[[Function], Function]:
        """A decorator that enters a function under `name`.

        With `for_each`, which lists variables, the function also takes a variable's name. `when` takes the
        function's arguments, and says whether a new training should use it; stored models never ask.
        """

        def enter(function: Function) -> Function:
            self._enter(_Feature(name, function, for_each, when))
            return function

        return enter

    def include(self, other: "Catalogue[Situation]") -> None:
        for feature in other._features.values():
            self._enter(feature)

    def choose(self, situation: Kind) -> tuple[ChosenFeature, ...]:
        """All features that apply to the training data, for a new model."""
        return tuple(
            ChosenFeature(
                name=feature.name, variable=variable, width=_width(feature.compute(situation, variable))
            )
            for feature, variable in self._in_order(situation)
            if feature.applies(situation, variable)
        )

    def inputs(self, situation: Kind, chosen: Sequence[ChosenFeature]) -> np.ndarray:
        """[sample, station, input]. Refuses a feature that is unknown, or is not as wide as it was."""
        inputs = np.empty((sum(feature.width for feature in chosen), *situation.shape), np.float32)
        start = 0
        for feature in chosen:
            for block in self._computed(situation, feature):
                stop = start + _width([block])
                inputs[start:stop] = block
                start = stop
        inputs[np.isnan(inputs)] = 0
        return np.moveaxis(inputs, 0, -1)

    def _enter(self, feature: _Feature) -> None:
        if feature.name in self._features:
            raise ValueError(f"two features are named {feature.name!r}")
        self._features[feature.name] = feature

    def _in_order(self, situation: Kind) -> Iterator[tuple[_Feature, str | None]]:
        """As they were entered, but adjacent features of the same variables go variable by variable."""
        for _, adjacent in groupby(self._features.values(), key=lambda feature: feature.for_each):
            features = list(adjacent)
            for variable in features[0].variables(situation):
                for feature in features:
                    yield feature, variable

    def _computed(self, situation: Kind, chosen: ChosenFeature) -> list[np.ndarray]:
        mend = "use the release that trained it, or train again"
        feature = self._features.get(chosen.name)
        if feature is None or chosen.variable not in feature.variables(situation):
            raise InputError(f"the model uses the feature {chosen.label!r}, which is unknown here; {mend}")
        blocks = feature.compute(situation, chosen.variable)
        if (width := _width(blocks)) != chosen.width:
            raise InputError(
                f"the feature {chosen.label!r} gives {width} inputs, "
                f"but the model was trained on {chosen.width}; {mend}"
            )
        return blocks


def stack(*parts: np.ndarray) -> Inputs:
    """One feature's inputs from parts that are each [..., sample, station]."""
    return np.concatenate([part.reshape(-1, *part.shape[-2:]) for part in parts])


def columns_of(chosen: Sequence[ChosenFeature]) -> dict[ChosenFeature, slice]:
    """Where each feature lies on the input axis."""
    stops = np.cumsum([feature.width for feature in chosen]).tolist()
    return {feature: slice(stop - feature.width, stop) for feature, stop in zip(chosen, stops, strict=True)}


def observed_variables(situation: Situation) -> list[str]:
    return list(situation.record.transforms.observed)


def predictors(situation: Situation) -> list[str]:
    """The weather model's variables."""
    return list(situation.record.transforms.forecast)


def is_target(situation: Situation, variable: str) -> bool:
    return variable == situation.target


def is_not_target(situation: Situation, variable: str) -> bool:
    return variable != situation.target


def has_several_steps_a_day(situation: Situation) -> bool:
    return situation.axis.resolves_the_day


def _arguments(situation: Situation, variable: str | None) -> tuple[object, ...]:
    return (situation,) if variable is None else (situation, variable)


def _width(blocks: list[np.ndarray]) -> int:
    return sum(math.prod(block.shape[:-2]) for block in blocks)
