"""Keeps a local Kafka, a worker and its page going until interrupted."""

from pathlib import Path

import typer

from examples.demo.stack import console, interrupt_on_signals, local_kafka, local_worker
from placement_worker.devbroker import BrokerError, KafkaUnavailable


def serve(kafka_port: int = 9092, http_port: int = 8080, data: Path = Path(".local/kafka")) -> None:
    interrupt_on_signals()
    page = f"127.0.0.1:{http_port}"
    try:
        with local_kafka(kafka_port, data) as broker, local_worker(broker, "--http", page) as worker:
            console.print(f"Kafka  {broker.address} (data in {data})\nPage   http://{page}/", style="bold")
            console.print("Ctrl-C stops both. The worker's log follows.", style="dim")
            raise typer.Exit(worker.wait())
    except KeyboardInterrupt:
        console.print("Stopped the worker and Kafka.", style="dim")
    except (KafkaUnavailable, BrokerError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(2) from None


if __name__ == "__main__":
    typer.run(serve)
