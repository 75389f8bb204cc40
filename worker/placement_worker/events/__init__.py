"""Events: their wire form, their parsed form, and the way from one to the other."""
