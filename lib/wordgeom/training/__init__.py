"""Training static vectors and language models. Private."""
