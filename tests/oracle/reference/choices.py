"""Where the rules leave a choice open, the oracle can be offered one. It takes an offer only if it finds it valid."""


class NoOffers:
    """Leaves every choice to the oracle, which takes the first valid one that it finds."""

    def placement(self, cell, unit):
        """The evictions and assignments that place this unit next, as decisions."""
        return []

    def reservations(self, cell, unit):
        """What this unit reserves before the next decision. Each is a list of node ids, one for each member."""
        return []

    def explanation(self, cell):
        """The next one that is published."""
        return {}
