"""Speed, memory and packing, measured beside yardsticks. See docs/performance.md."""
