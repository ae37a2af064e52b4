title: The Geometry of Words
author: The wordgeom contributors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [".*", lib, tests, extra, README.md]
execute:
  execute_notebooks: "off" # wordgeom build has already run them, with papermill
  stderr_output: remove
bibtex_bibfiles: [book/references.bib]
parse:
  myst_enable_extensions: [dollarmath]
html:
  home_page_in_navbar: true
sphinx:
  extra_extensions:
    [sphinx.ext.autodoc, sphinx.ext.napoleon, sphinx-mathjax-offline, sphinx_reredirects, wordgeom.site]
  recursive_update: true
  config:
    add_module_names: false
    autoclass_content: both
    autodoc_inherit_docstrings: false
    autodoc_typehints: none # else an overloaded call shows **options in place of its options
    default_role: literal # so that `name` is code in a docstring, as in Markdown
    napoleon_google_docstring: false
    napoleon_use_ivar: true
    napoleon_use_param: false # keeps Other Parameters apart, and makes no link of a type
    napoleon_use_rtype: false
    nitpick_ignore_regex: [["py:(class|exc|obj)", ".*"]] # other projects' names have no page here
    bibtex_reference_style: author_year
    html_context: { default_mode: auto } # else the theme logs an error on a first visit
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [book.js]
    html_extra_path: [extra]
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    redirects: # addresses that a release had
      notebooks/rnnlm_scaling: tuning.html
      notebooks/encoder_vectors: static_benchmarks.html
      notebooks/better_static_vectors: static_benchmarks.html
      notebooks/newer_models_tests: newer_models.html
      notebooks/missing_verbs: tuning.html
      book/every_test: scoreboard.html
      book/manual/scaling: performance.html
      book/manual/architectures: any_model.html#architectures
      book/manual/contributing: book_api.html
    html_theme_options:
      navbar_persistent: [] # else the phone menu does not open, and desktops get two search boxes
