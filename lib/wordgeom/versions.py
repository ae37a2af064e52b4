"""The version of each method, which every cached or stored result that used it records."""

# Raise one when a change alters what its method gives, so that no earlier result is reused.
METHOD_VERSIONS = {"measure": 1, "train": 1, "probe": 1}
