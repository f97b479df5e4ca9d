"""`--map`: which of a model's classes each of a dataset's classes stands for."""

from __future__ import annotations

from typing import Collection, Dict, Iterable, Mapping, Sequence, Tuple, Union

from yolo_edge.errors import InputError
from yolo_edge.text import listed

ClassMap = Dict[str, Tuple[str, ...]]  # all in lower case
GivenMap = Union[Mapping[str, Union[str, Iterable[str]]], Iterable[str], None]
EXAMPLE = "Write it as --map vehicle=car,bus, with the dataset's class first."


def parse_class_map(given: GivenMap) -> ClassMap:
    """From a mapping, or from texts such as "vehicle=car,bus"."""
    pairs: list[tuple[object, Iterable[object]]]
    if isinstance(given, Mapping):
        pairs = [(key, [old] if isinstance(old, str) else old) for key, old in given.items()]
    else:
        texts = [given] if isinstance(given, str) else given or ()
        parts = (str(text).partition("=") for text in texts)
        pairs = [(name, olds.split(",")) for name, _, olds in parts]
    owners: dict[str, str] = {}
    for given_name, given_olds in pairs:
        name, *olds = (str(x).strip().casefold() for x in (given_name, *given_olds))
        if not (name and olds and all(olds)):
            raise InputError(f"The --map for {given_name!r} lacks a class name. {EXAMPLE}")
        for old in olds:
            if owners.setdefault(old, name) != name:
                raise InputError(f"--map gives {old} to both {owners[old]} and {name}. Choose one.")
    return {name: tuple(x for x in owners if owners[x] == name) for name in owners.values()}


def check_against_dataset(class_map: ClassMap, names: Collection[str]) -> None:
    if unknown := class_map.keys() - {name.casefold() for name in names}:
        raise InputError(
            f"--map names {listed(unknown)}, but the dataset's classes are {listed(names)}. "
            f"{EXAMPLE}"
        )


def mapped_names(class_map: ClassMap, names: Sequence[str], model: object) -> tuple[str, ...]:
    """What each of the model's classes is called in the dataset, in lower case.

    An entry is not for a model that already has its class, and none of those that it stands for.
    """
    own, renamed = [name.casefold() for name in names], {}
    for name, olds in class_map.items():
        missing = set(olds).difference(own)
        if missing and (name not in own or len(missing) < len(olds)):
            raise InputError(
                f"--map names {listed(missing)}, but the classes of {model} are {listed(names)}. "
                f"{EXAMPLE}"
            )
        renamed.update(dict.fromkeys(olds, name))
    return tuple(renamed.get(name, name) for name in own)
