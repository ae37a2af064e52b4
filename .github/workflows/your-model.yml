name: Build with your model
on:
  workflow_dispatch:
    inputs:
      model:
        description: A model on Hugging Face, such as distilbert/distilgpt2
        required: true
      corpus:
        description: The corpus. sts is the paper's, and takes far longer.
        type: choice
        options: [sample, sts]
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/setup
        with:
          model: ${{ inputs.model }}
      # Through the environment, so that the shell never reads the name as a command.
      - run: .venv/bin/wordgeom build --model="$MODEL" --corpus="$CORPUS"
        env:
          MODEL: ${{ inputs.model }}
          CORPUS: ${{ inputs.corpus }}
      - uses: actions/upload-artifact@v7
        with:
          name: book
          path: _build/html
