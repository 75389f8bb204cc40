"""Which signals the standard `OTEL_*` variables switch on. The SDK reads the rest of them itself."""

import logging
from collections.abc import Mapping
from typing import Literal, TypeAlias

log = logging.getLogger(__name__)

Signal: TypeAlias = Literal["traces", "metrics"]
Transport: TypeAlias = Literal["http/protobuf", "grpc", "console"]


def transports(signal: Signal, environ: Mapping[str, str]) -> list[Transport]:
    """How to export the signal. Unlike the SDK's own default, nothing is sent until an endpoint or exporter is set."""

    def otlp(option: str) -> str:
        own = environ.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{option}", "").strip()
        return own or environ.get(f"OTEL_EXPORTER_OTLP_{option}", "").strip()

    variable = f"OTEL_{signal.upper()}_EXPORTER"
    chosen = environ.get(variable, "").strip().lower() or ("otlp" if otlp("ENDPOINT") else "none")
    names = dict.fromkeys(name.strip() for name in chosen.split(","))
    if "none" in names or environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return []
    found: list[Transport] = []
    for name in names:
        match name, otlp("PROTOCOL").lower():
            case "otlp", "" | "http/protobuf":
                found.append("http/protobuf")
            case "otlp", "grpc":
                found.append("grpc")
            case "otlp", protocol:
                refuse(signal, f"the OTLP protocol is {protocol!r}: expected http/protobuf or grpc")
            case "console", _:
                found.append("console")
            case "prometheus", _ if signal == "metrics":
                pass  # the HTTP server always has them
            case _:
                refuse(signal, f"{variable} names {name!r}: expected otlp, console or none")
    return found


def refuse(signal: Signal, cause: str) -> None:
    """A mistake in telemetry's settings is no reason to stop placing tasks."""
    log.error(f"can't export {signal}", extra={"cause": cause})
