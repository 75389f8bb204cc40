"""Runs the commands of each page in order, in a shell, on real servers."""

import pytest

from tests.manual.not_run import why_not_run
from tests.manual.pages import PAGES, all_commands, read
from tests.manual.reader import follow
from tests.manual.scenes import SCENES, with_a_worker
from tests.manual.stage import Stage

WITH_COMMANDS = [page for page in PAGES if not all(map(why_not_run, all_commands(read(page))))]


@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=() if page == "docs/tutorial.md" else pytest.mark.long) for page in WITH_COMMANDS]
)
def test_the_page_works_as_written(page, kafka, tmp_path):
    with Stage(tmp_path, kafka) as stage:
        SCENES.get(page, with_a_worker)(stage)
        stage.open_shell()
        follow(read(page), stage)
        assert stage.unused() == set()


def test_each_scene_is_of_a_page_with_commands():
    assert set(SCENES) <= set(WITH_COMMANDS)
