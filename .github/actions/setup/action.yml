name: Set up
description: Installs wordgeom into .venv.
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      with:
        python-version: "3.11"
        cache: pip
        cache-dependency-path: constraints.txt
    # PyTorch's CUDA build takes much of a runner's disk.
    - run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      shell: bash
    - run: make install
      shell: bash
