import pytest
from typer.testing import CliRunner

from placement_worker.cli import app


@pytest.fixture
def command(installation, cell):
    def run(line, *more, status=0, stdin=None, cell=cell):
        flags = ["--bootstrap-servers", installation.bootstrap_servers, "--prefix", installation.prefix, "--cell", cell]
        name, *words = line.split()
        result = CliRunner().invoke(app, [name, *flags, *words, *map(str, more)], input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stdout + result.stderr

    return run
