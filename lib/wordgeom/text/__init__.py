"""Corpora, tables of text, words and sentences, and pinned downloads. Private."""
