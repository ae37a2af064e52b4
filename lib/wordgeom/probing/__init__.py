"""The probing tasks, and running their classifiers. Private."""
