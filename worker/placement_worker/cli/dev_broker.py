"""`placement-worker dev-broker`."""

import signal
from pathlib import Path
from typing import Annotated

import typer


def dev_broker(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on, at 127.0.0.1.")] = 9092,
    data: Annotated[Path, typer.Option(help="The folder for topics and the log. It is kept.")] = Path(".local/kafka"),
) -> None:
    """Run a single-node Apache Kafka on loopback until interrupted.

    It needs Java 17. Kafka comes from KAFKA_HOME if that is set, else it is fetched once with Maven.

    Example: placement-worker dev-broker --port 9092 --data /tmp/kafka
    """
    from placement_worker.devbroker import Broker, BrokerError, KafkaUnavailable, find_kafka

    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, signal.default_int_handler)
    try:
        with Broker(find_kafka(lambda line: typer.echo(line, err=True)), port, data) as broker:
            typer.echo(f"Kafka is ready on {broker.address}. Its log is {broker.log_path}. Ctrl-C stops it.")
            broker.wait()
    except KeyboardInterrupt:
        typer.echo("Kafka has stopped.", err=True)
    except (KafkaUnavailable, BrokerError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(2) from None
