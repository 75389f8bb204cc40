"""`make demo` (`python -m examples.demo`) and `make run` (`python -m examples.demo.serve`)."""
