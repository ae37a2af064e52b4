format: jb-book
root: notebooks/overview
parts:
  - caption: The core path
    chapters:
      - file: notebooks/count_vectors
      - file: notebooks/predictive_vectors
      - file: notebooks/rnnlm
      - file: notebooks/rnnlm_analogies
      - file: notebooks/tokens_and_layers
      - file: notebooks/random_word_similarity
      - file: notebooks/self_similarity
      - file: notebooks/intra_sentence_similarity
      - file: notebooks/maximum_explainable_variance
      - file: notebooks/layer_probes
  - caption: What we found
    chapters:
      - file: book/scoreboard
      - file: notebooks/reach
      - file: notebooks/five_percent
      - file: notebooks/exclamation_marks
      - file: notebooks/tuning
      - file: book/differences
  - caption: More on static vectors
    chapters:
      - file: notebooks/relation_similarity
      - file: notebooks/static_benchmarks
  - caption: More on contextual vectors
    chapters:
      - file: notebooks/word_explorer
      - file: notebooks/what_moves_the_figures
      - file: notebooks/newer_models
      - file: notebooks/training_geometry
  - caption: Manual
    chapters:
      - file: book/manual/your_model
      - file: book/manual/your_text
      - file: book/manual/any_model
      - file: book/manual/comparing
      - file: book/manual/static_vectors
      - file: book/manual/training
      - file: book/manual/probes
  - caption: Reference
    chapters:
      - file: book/manual/commands
      - file: book/manual/python_api
      - file: book/manual/book_api
      - file: book/manual/method
      - file: book/manual/data
      - file: book/manual/performance
      - file: book/manual/limits
  - caption: Appendices
    chapters:
      - file: notebooks/small_bilm
      - file: book/glossary
      - file: book/status
      - file: book/references
