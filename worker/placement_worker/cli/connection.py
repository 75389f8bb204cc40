"""Settings for every command that talks to Kafka: flags, then `PLACEMENT_*` variables, then a TOML file."""

import dataclasses
import functools
import inspect
import os
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
import typer

from placement_worker.cli.errors import close_match, fail, wants_json
from placement_worker.events.model import Policy, PolicyUpdate
from placement_worker.events.rejection import Rejection
from placement_worker.kafka.errors import SetupError
from placement_worker.kafka.settings import Connection, ConnectionWithPolicy, WorkerSettings

__all__ = ["load_settings", "policy_changes", "with_settings"]

S = TypeVar("S", bound=Connection)

_ENVIRONMENT = "PLACEMENT_"
# One file and one environment serve all commands, so each knows the worker's settings too.
_FIELDS = {field.name: field for field in dataclasses.fields(WorkerSettings) if field.metadata}
_POLICY_FIELDS = Policy.__struct_fields__
_VARIABLES = [name.upper() for name in ("config", *_FIELDS, *(f"policy_{name}" for name in _POLICY_FIELDS))]


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's first parameter, a `Connection` of any kind, into options."""
    first, *rest = inspect.signature(command).parameters.values()
    options = _options(first.annotation)

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        token = wants_json.set(bool(arguments.get("as_json")))
        try:
            run(arguments)
        finally:
            wants_json.reset(token)

    def run(arguments: dict[str, Any]) -> None:
        flags = {option.name: arguments.pop(option.name) for option in options}
        for name, value in arguments.items():
            if name != "files":  # a path may be any bytes
                _check_text(value)
        try:
            settings = load_settings(first.annotation, flags, os.environ)
        except SetupError as error:
            fail(str(error))
        command(settings, **arguments)

    parameters = [*(parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in rest), *options]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def _check_text(value: object) -> None:
    for text in value if isinstance(value, list) else [value]:
        if isinstance(text, str) and text != text.encode(errors="replace").decode():
            fail(f"the argument {text!r} is not valid UTF-8")


def load_settings(kind: type[S], flags: Mapping[str, Any], environment: Mapping[str, str]) -> S:
    """Raises SetupError, which names the wrong setting and where it came from."""
    variables = _variables(environment)
    path = flags.get("config") or variables.get("config")
    file = _read_file(Path(path)) if path else {}
    layers: list[tuple[Mapping[str, Any], Callable[[str], str]]] = [
        (file, lambda name: f"{name} in {path}"),
        (variables, lambda name: _ENVIRONMENT + name.upper()),
        (flags, _flag),
    ]
    chosen: dict[str, tuple[Any, str]] = {}
    for layer, describe in layers:
        given = {
            field.name for field in dataclasses.fields(kind) if field.metadata and layer.get(field.name) is not None
        }
        for name in given:
            if _FIELDS[name].metadata["secret"] and f"{name}_file" not in given:
                chosen.pop(f"{name}_file", None)  # or a file named at a lower level would outrank the secret
            chosen[name] = layer[name], describe(name)
    values = {name: _parse(name, value, origin) for name, (value, origin) in sorted(chosen.items())}
    if issubclass(kind, ConnectionWithPolicy):
        changes = _policy(file.get("policy", {}), f"{path}", variables, flags.get("policy") or [])
        values |= {"policy": Policy(**changes), "policy_fields": tuple(changes)}
    settings = kind(**values)
    settings.client_options()  # loads the certificates and passwords
    return settings


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _options(kind: type[Connection]) -> list[inspect.Parameter]:
    def option(name: str, annotation: Any, metavar: str | None, text: str, default: object = None) -> inspect.Parameter:
        panel = "Security" if name.startswith(("security", "tls", "sasl")) else None
        default = f"{default:g}s" if metavar == "DURATION" else default
        text = f"{text} Default: {default}." if default else text
        info = typer.Option(_flag(name), metavar=metavar, help=text, show_default=False, rich_help_panel=panel)
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[annotation, info]
        )

    options = [option("config", str | None, "FILE", "TOML file of settings. Flags and PLACEMENT_* variables win.")]
    for field in dataclasses.fields(kind):
        if (about := field.metadata) and not about["secret"]:
            annotation = str | None if about["metavar"] else bool | None
            options.append(option(field.name, annotation, about["metavar"], about["help"], field.default))
    if issubclass(kind, ConnectionWithPolicy):
        options.append(
            option("policy", list[str] | None, "FIELD=VALUE", "A default of every cell's policy. Repeatable.")
        )
    return options


def _variables(environment: Mapping[str, str]) -> dict[str, str]:
    found = {}
    for variable, value in environment.items():
        name = variable.removeprefix(_ENVIRONMENT)
        if name == variable or not value:
            continue
        if name in _VARIABLES:
            found[name.lower()] = value
        # Only near misses are errors: Kubernetes, for one, adds PLACEMENT_PORT for a service called placement.
        elif nearest := close_match(name.upper(), _VARIABLES, cutoff=0.8):
            raise SetupError(f"{variable} is not a setting; did you mean {_ENVIRONMENT}{nearest}?")
    return found


def _read_file(path: Path) -> dict[str, Any]:
    try:
        file = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SetupError(f"can't read the settings file {path}: {error.strerror}") from None
    except (UnicodeError, tomllib.TOMLDecodeError) as error:
        raise SetupError(f"{path} is not valid TOML in UTF-8: {error}") from None
    settings = {name.replace("-", "_"): value for name, value in file.items()}
    for name in settings:
        if name not in _FIELDS and name != "policy":
            nearest = close_match(name, [*_FIELDS, "policy"])
            hint = "; it belongs under [policy]" if name in _POLICY_FIELDS else nearest and f"; did you mean {nearest}?"
            raise SetupError(f"{name!r} in {path} is not a setting{hint or ''}")
    return settings


def _parse(name: str, value: object, origin: str) -> Any:
    about = _FIELDS[name].metadata
    if name == "bootstrap_servers" and isinstance(value, list):
        value = ",".join(map(str, value))
    try:
        if not isinstance(value, str | int | float):
            raise ValueError("expected a single value")
        return about["parse"](str(value))
    except ValueError as error:
        raise SetupError(f"{origin}{'' if about['secret'] else f' is {value!r}'}: {error}") from None


def _policy(table: object, path: str, variables: Mapping[str, str], flags: list[str]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise SetupError(f"policy in {path} must be a table")
    given = [(name, value, f"policy.{name} in {path}") for name, value in table.items()]
    for name in _POLICY_FIELDS:
        if text := variables.get(f"policy_{name}"):
            given.append((name, _json_or_text(text), f"{_ENVIRONMENT}POLICY_{name.upper()}"))
    return policy_changes(flags, given)


def policy_changes(
    flags: Iterable[str], outranked: Iterable[tuple[str, object, str]] = (), flag: str = "--policy "
) -> dict[str, Any]:
    """The fields that `--policy` flags set, each checked as a `policy.update` would be. Raises SetupError."""
    from placement_worker.wire.decode import decode

    given = list(outranked)
    for each in flags:
        _check_text(each)
        name, _, text = each.partition("=")
        given.append((name.replace("-", "_"), _json_or_text(text), flag + each))
    changes = {}
    for name, value, origin in given:
        if name not in _POLICY_FIELDS:
            raise SetupError(f"{origin}: expected one of the fields {', '.join(_POLICY_FIELDS)}")
        try:
            update = decode(msgspec.json.encode({"type": "policy.update", name: value}))
        except Rejection as rejection:
            raise SetupError(f"{origin}: {rejection.message}") from None
        assert isinstance(update, PolicyUpdate)
        changes.update(update.changes)
    return changes


def _json_or_text(text: str) -> object:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return text
