"""Makes the worker a scheduler of a Kubernetes cluster. `core` decides, and the modules here talk to the servers."""
