format: jb-book
root: notebooks/overview
parts:
  - caption: What replicates
    chapters:
      - file: book/scoreboard
      - file: notebooks/five_percent
      - file: notebooks/exclamation_marks
      - file: book/differences
  - caption: Counting and predicting
    chapters:
      - file: notebooks/count_vectors
      - file: notebooks/predictive_vectors
  - caption: Linguistic regularities
    chapters:
      - file: notebooks/rnnlm
      - file: notebooks/rnnlm_analogies
      - file: notebooks/relation_similarity
      - file: notebooks/rnnlm_scaling
  - caption: How contextual?
    chapters:
      - file: notebooks/random_word_similarity
      - file: notebooks/self_similarity
      - file: notebooks/intra_sentence_similarity
      - file: notebooks/maximum_explainable_variance
      - file: notebooks/static_benchmarks
      - file: notebooks/layer_probes
  - caption: Beyond the papers
    chapters:
      - file: notebooks/what_moves_the_figures
      - file: notebooks/small_bilm
      - file: notebooks/newer_models
      - file: notebooks/training_geometry
      - file: notebooks/better_static_vectors
      - file: notebooks/encoder_vectors
      - file: notebooks/word_explorer
  - caption: Manual
    chapters:
      - file: book/manual/your_model
      - file: book/manual/your_text
      - file: book/manual/any_model
      - file: book/manual/comparing
      - file: book/manual/static_vectors
      - file: book/manual/training
      - file: book/manual/probes
      - file: book/manual/scaling
  - caption: Reference
    chapters:
      - file: book/manual/commands
      - file: book/manual/python_api
      - file: book/manual/book_api
      - file: book/manual/method
      - file: book/manual/architectures
      - file: book/manual/data
      - file: book/manual/performance
      - file: book/manual/limits
      - file: book/manual/contributing
  - caption: Appendices
    chapters:
      - file: book/every_test
      - file: notebooks/tuning
      - file: book/glossary
      - file: book/status
      - file: book/references
