"""Vector bin packing, to fit the unlike members of a gang on nodes. Every search is bounded by a count of steps."""

from placement_worker.selection.packing.guided import pack_with
from placement_worker.selection.packing.problem import Packing, Problem
from placement_worker.selection.packing.search import pack

__all__ = ["Packing", "Problem", "pack", "pack_with"]
