"""The one pass over a corpus that measures a model. Private."""
