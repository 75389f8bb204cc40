"""Every limit on input. Past one, an event is rejected as `too_large`."""

from placement_worker.events.model import SECOND, UNIT

# Checked as an event is decoded.
MAX_EVENT_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_NAME_CHARS = 256
MAX_LABELS = 256  # of a node, and of a task
MAX_LABEL_VALUE_CHARS = 16_384
MAX_CONSTRAINTS = 128  # of a task or a role, nested ones and affinities included
MAX_COUNT_RULES = 128  # entries of `distinct`, and of `neighbors`
MAX_SKEW = 16
MAX_MATCH_CONSTRAINTS = 128  # of a task, in all its `match` lists together
MAX_SHARES = 256  # of one entry of `spread`
MAX_TOLERATION_PATTERNS = 32
MAX_PATTERN_CHARS = 1024  # also of a version requirement
MAX_PATTERN_BYTES = 2 * 1024 * 1024  # RE2's memory for one pattern
MAX_PATTERN_INSTRUCTIONS = 250_000  # RE2's programs for all the patterns of one event
MAX_AMOUNT = 2**50 * UNIT  # 1Pi
MAX_INTEGER = 2**53
MAX_GPUS = 64
MAX_GANG_SIZE = 10_000
MAX_DURATION = 365 * 86_400 * SECOND
MAX_TASK_PORTS = 10_000  # dynamic ones, and static ones
MAX_QUEUE_DEPTH = 8
MAX_QUEUES = 10_000  # in a policy, and with tasks in a cell
MAX_LIST_ITEMS = 20_000  # of any list or map that has no limit of its own

# Ranges that are part of a field's meaning: outside them an event is `invalid`.
MAX_PORT = 65_535
MAX_SPREAD = 4
MAX_AFFINITY_WEIGHT = 100
MIN_QUEUE_WEIGHT = 1e-9
MIN_SHARE = 1e-9
MIN_LEASE = SECOND
MIN_RETRY_INTERVAL = SECOND // 100

# Checked by the engine, for each cell.
MAX_RESOURCE_NAMES = 256
MAX_WAITING_TASKS = 1_000_000
MAX_ENDED_ATTEMPTS = 1_000_000
MAX_GANG_KIB = 48 * 1024  # its waiting members, as they are stored and published
MAX_GANG_COMPARISONS = 256  # different ones that must test every value in the cell, as patterns do
MAX_PLACEMENT_KIB = 64 * 1024  # all that placing one task or gang publishes, evictions included
MAX_AFTER_KIB = 3 * 1024  # the `after` of one assignment
MAX_STOPPING_A_NODE = 1000
MAX_STOPPING_ON_REMOVED_NODES = 100_000

# Checked by the engine, for each partition.
MAX_ACTIVE_CELLS = 10_000
MAX_CELL_NAMES = 100_000
