"""Text that a page, a terminal, a URL or a metric's label could mistake for its own syntax."""

HOSTILE = "\"'><img src=x onerror=alert(1)></script>\x1b[31m\u202e\n\\/../&#%é"
HOSTILE_AS_SHOWN = "\"'><img src=x onerror=alert(1)></script>\\u001b[31m\\u202e\\u000a\\/../&#%é"
HOSTILE_QUEUE, HOSTILE_QUEUE_AS_SHOWN = HOSTILE.replace("/", ""), HOSTILE_AS_SHOWN.replace("/", "")
