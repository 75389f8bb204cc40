"""Follows a page from top to bottom, as its reader would."""

import re

from tests.manual.calls import calls, our_arguments
from tests.manual.not_run import why_not_run
from tests.manual.output import matches
from tests.manual.pages import blocks, commands
from tests.support.waiting import wait_until

# Commands that keep going, and what each prints once it is ready.
SERVERS = {
    r"make run\b": "took the partition",
    r"placement-worker run\b": "took the partition",
    r"placement-worker dev-broker\b": "Kafka is ready",
    r"placement-worker kube\b": "compared the cluster with the cell",
    r"python examples/resource_manager\.py": " is on ",
    r"python examples/launcher\.py": "",
    r"kcat .* -C ": "task.assigned",
}

# A reader is slower than the worker, and the test is not. So it may repeat these until the worker has caught up.
_LOOKING = {"status", "nodes", "queues", "explain", "jobs", "tasks", "watch"}


def follow(markdown, stage, patience=60):
    servers, page = {}, blocks(markdown)
    for block, after in zip(page, [*page[1:], None], strict=True):
        if block.save_as:
            (stage.folder / block.save_as).write_text(stage.redirect(block.text))
        for command in commands(block):
            if why_not_run(command):
                continue
            stage.before(command)
            text = stage.redirect(command.text)
            stage.check_addresses(text)
            if (ready := _ready_text(text)) is not None:
                servers[command] = stage.shell.start(text, ready)
                continue
            typed = stage.lookup(stage.typed, command)
            shown = after.text + "..." if typed else command.shown
            _check(stage, command, text, shown, typed, patience if _only_looks(text) else 0)
    for command, (pid, log) in servers.items():
        assert stage.shell.is_running(pid), f"line {command.line}: it ended: {command.text}\n{log.read_text()}"


def _check(stage, command, text, shown, typed, patience):
    wanted, problem = stage.lookup(stage.exits, command) or 0, ""

    def as_written():
        nonlocal problem
        code, printed = stage.shell.run(text, typed)
        printed = printed.replace("[y/N]: ", "[y/N]:\n")  # where the reader presses Enter
        problem = f"line {command.line}: {text}\nIt exited with {code}, and needs {wanted}. It printed:\n{printed}"
        if shown is not None:
            problem += f"\nThe page shows:\n{shown}"
        return code == wanted and (shown is None or matches(stage.redirect(shown), printed))

    if not as_written():
        assert patience, problem
        wait_until(as_written, lambda: problem, patience, interval=0.3)


def _ready_text(text):
    if text.endswith("&"):
        return None
    lines = [" ".join(call) for call in calls(text)]
    return next((ready for pattern, ready in SERVERS.items() if any(re.match(pattern, it) for it in lines)), None)


def _only_looks(text):
    if ours := our_arguments(text):
        return all(arguments[0] in _LOOKING for arguments in ours)
    return text.startswith(("curl ", "grep ", "kubectl describe "))
