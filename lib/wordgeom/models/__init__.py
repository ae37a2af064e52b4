"""Text in, word vectors out. Private."""
