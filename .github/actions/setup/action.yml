name: Set up
description: Installs wordgeom into .venv, and restores its data and models.
inputs:
  model:
    description: A model that this run needs besides the book's own
    default: ""
  data:
    description: Whether this run needs the data sets
    default: "true"
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      with:
        python-version: "3.11"
        cache: pip
        cache-dependency-path: constraints.txt
    # PyTorch's CUDA build takes much of a runner's disk.
    - run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      shell: bash
    - run: make install
      shell: bash
    - if: inputs.data == 'true'
      uses: actions/cache/restore@v6
      with:
        path: ~/.cache/wordgeom/data
        key: data-newest
        restore-keys: data-
    # All but ELMo's weights and the further Wikipedia, which no workflow reads unless it is asked to.
    - if: inputs.data == 'true'
      run: |
        tail -n +2 lib/wordgeom/text/manifest.tsv | cut -d / -f 1 | sort -u |
          grep -vxE 'elmo|wikipedia_more' | xargs .venv/bin/wordgeom fetch
      shell: bash
    # Also after a fetch that was cut off. The key names the files, so each further part is saved.
    - id: fetched
      if: always() && inputs.data == 'true'
      run: |
        mkdir -p ~/.cache/wordgeom/data
        listing=$(find ~/.cache/wordgeom/data -type f -printf '%P %s\n' | sort | sha256sum)
        echo "key=data-${listing%% *}" >> "$GITHUB_OUTPUT"
      shell: bash
    - if: always() && inputs.data == 'true'
      uses: actions/cache/save@v6
      with:
        path: ~/.cache/wordgeom/data
        key: ${{ steps.fetched.outputs.key }}
    # Tests have caches of their own, so they read this one as a mirror.
    - if: inputs.data == 'true'
      run: echo "WORDGEOM_DATA=$HOME/.cache/wordgeom/data" >> "$GITHUB_ENV"
      shell: bash
    - uses: actions/cache@v6
      with:
        path: ~/.cache/huggingface/hub
        key: models-${{ github.job }}-${{ inputs.model }}-${{ hashFiles('lib/wordgeom/book/model_names.py') }}
