"""The variables that a model's fields name."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from typing import Any, Final

from cotick import ModelError
from cotick.errors import suggestion
from cotick.library.fmi.description import Description
from cotick.library.fmi.variables import Variable

Ports = tuple[str, ...] | dict[str, str]  # variables, or else the variable for each port's name

_MOST_ELEMENTS: Final = 1_000_000


class Wiring:
    """The variables behind a model's ports and mapping, shaped by the structural parameters."""

    def __init__(
        self,
        description: Description,
        owner: type,  # whose attributes no port may hide
        *,
        parameters: Mapping[str, Any],
        inputs: Ports | None,
        outputs: Ports | None,
        mapping: dict[str, str],
        set_through: dict[str, str | None],
    ) -> None:
        self.description = description
        self._found: dict[str, Variable] = {}
        self._sizes: dict[int | None, int] = {}
        self.parameters = self._parameters(dict(_dotted(parameters)))
        self.inputs = self._ports("input", inputs, owner)
        self.outputs = self._ports("output", outputs, owner)
        self.mapped = {field: self._find(name, "mapping") for field, name in mapping.items()}
        self.adopted = self._adopted(mapping, set_through)
        self.watched = list(dict.fromkeys([*self.outputs.values(), *self.mapped.values()]))
        for variable in self.inputs.values():
            if not variable.is_changeable:
                raise ModelError(
                    f"inputs: {variable.name} is {variable.role}; "
                    "only an input or a tunable parameter can be an input"
                )
        for port in self.inputs.keys() & self.outputs.keys():
            raise ModelError(f"{port!r} cannot be both an input and an output; give one an alias")

    def by_variable(self, by_name: Mapping[str, Any]) -> dict[Variable, Any]:
        return {self._found[name]: value for name, value in by_name.items()}

    def follows_while_running(self, field: str) -> bool:
        return self.adopted[field] is self.mapped[field] and self.mapped[field].is_changeable

    def _parameters(self, given: Mapping[str, Any]) -> dict[str, Any]:
        parameters = {}
        for name in sorted(given, key=self._is_structural, reverse=True):
            variable = self._find(name, "parameters")
            if not (variable.takes_start_value or variable.initial == "approx"):
                raise ModelError(f"parameters: {name} cannot be set: it is {variable.role}")
            parameters[name] = value = variable.fitted(given[name])
            variable.check_bounds(value)
            if variable.is_structural:
                self._sizes[variable.reference] = value
        return parameters

    def _adopted(self, mapping: dict[str, str], set_through: dict[str, str | None]) -> dict[str, Variable]:
        """The variable that each public field sets."""
        for field in set_through:
            if field not in mapping:
                raise ModelError(f"set_through: {field!r} is not in `mapping`; {suggestion(field, mapping)}")
        adopted = {}
        for field, name in {**mapping, **set_through}.items():
            if name is None:
                continue
            adopted[field] = variable = self._find(name, "set_through")
            if variable.is_structural or not variable.takes_start_value:
                raise ModelError(
                    f"mapping: {name} cannot be set: it is {variable.role}. Name the parameter that it "
                    f"starts from, as in `set_through: {{{field}: NAME}}`, or null to publish it only"
                )
        if len({(variable.type, variable.reference) for variable in adopted.values()}) < len(adopted):
            raise ModelError("mapping: two public fields cannot both set one variable")
        return adopted

    def _find(self, name: str, field: str) -> Variable:
        if name not in self._found:
            self._found[name] = self._shaped(name, field)
        return self._found[name]

    def _is_structural(self, name: str) -> bool:
        return name in self.description.variables and self.description.variables[name].is_structural

    def _shaped(self, name: str, field: str) -> Variable:
        variables = self.description.variables
        if name not in variables:
            raise ModelError(
                f"{field}: {self.description.name} has no variable {name!r}; {suggestion(name, variables)}"
            )
        variable = variables[name]
        if variable.is_clocked:
            raise ModelError(f"{field}: {name} is a clock or belongs to one, and clocks are not supported")
        shape = tuple(map(self._sizes.get, variable.sized_by, variable.shape))
        variable = dataclasses.replace(variable, shape=shape)
        if not all(0 <= size <= _MOST_ELEMENTS for size in (*shape, variable.size)):
            raise ModelError(f"{field}: {name} has the shape {shape}; the limit is {_MOST_ELEMENTS:,} values")
        return variable

    def _ports(self, causality: str, names: Ports | None, owner: type) -> dict[str, Variable]:
        field = f"{causality}s"
        if isinstance(names, str):
            raise ModelError(f"{field} is a list of names, as in [{names!r}]")
        if isinstance(names, dict):
            return {port: self._find(name, field) for port, name in names.items()}
        if names is None:
            names = tuple(
                name
                for name, variable in self.description.variables.items()
                if variable.causality == causality and not (variable.is_alias or variable.is_clocked)
            )
        ports: dict[str, Variable] = {}
        for name in names:
            variable = self._find(name, field)
            port = re.sub(r"\W+", "_", name).strip("_")
            port += "_" if hasattr(owner, port) else ""
            if ports.setdefault(port, variable) is not variable:
                raise ModelError(
                    f"{field}: {ports[port].name} and {name} would both be the port {port!r}; "
                    f"give them aliases, as in `{field}: {{alias: {name}}}`"
                )
        return ports


def _dotted(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """`{cell: {soc: 1}}` is `cell.soc`, which is how `--set` writes that name."""
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
