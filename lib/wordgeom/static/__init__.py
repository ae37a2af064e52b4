"""Static vectors: their files, distilling them and scoring them. Private."""
