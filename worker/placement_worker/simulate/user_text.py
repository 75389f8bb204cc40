"""Makes users' text safe to show beside figures."""

import json
import re

_LETTER = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
RIGHT_TO_LEFT = re.compile(f"[{_LETTER}](?:[-_ \u200c\u200d]*[{_LETTER}])*")
_JOINERS = dict.fromkeys((0x200C, 0x200D))  # part of the spelling in Persian, and harmless


def visible(text: str) -> str:
    """All of the text, in quotes and with escapes if it has control characters."""
    if text.isprintable() or text.translate(_JOINERS).isprintable():
        return text
    return '"' + "".join(json.dumps(char, ensure_ascii=not char.isprintable())[1:-1] for char in text) + '"'


def for_terminal(text: str) -> str:
    """Left-to-right marks keep the next column's figures out of a right-to-left run."""
    return RIGHT_TO_LEFT.sub("\u200e\\g<0>\u200e", visible(text))
