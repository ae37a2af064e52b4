"""The authors' figures, in the shape of our own results."""

import pandas as pd

from wordgeom.models.sources import ELMO
from wordgeom.paths import book_sources
from wordgeom.studies.released import BERT, GPT2
from wordgeom.studies.results import Result

AUTHOR_NAMES = {ELMO: "elmo", BERT: "bert", GPT2: "gpt2"}


def author_result(model: str) -> Result:
    table = pd.read_csv(book_sources() / "book/published/ethayarajh2019_released_layers.csv")
    table = table[table["model"] == AUTHOR_NAMES[model]].reset_index(drop=True)
    table["self_sim_adjusted"] = table["self_sim"] - table["random_cosine"]
    table["intra_sim_adjusted"] = table["intra_sim"] - table["random_cosine"]
    table["mev_released_adjusted"] = table["mev_released"] - table["mev_released_baseline"]
    run = {
        "quoted": True,
        "model": {"name": model, "depth": int(table["layer"].max())},
        "corpus": {"name": "sts"},
    }
    return Result({"layers": table}, run)


def mikolov_table(number: int) -> pd.DataFrame:
    return pd.read_csv(book_sources() / f"book/published/mikolov2013_table{number}.csv")


def jawahar_table() -> pd.DataFrame:
    """Accuracies from 0 to 1, with a row for each layer and a column for each task."""
    path = book_sources() / "book/published/jawahar2019_table2.csv"
    return pd.read_csv(path, index_col="layer") / 100


def author_table_1() -> pd.DataFrame:
    """Columns `model`, `layer`, `benchmark` and `score`. GloVe and fastText have layer 0."""
    table = pd.read_csv(book_sources() / "book/published/ethayarajh2019_table1.csv")
    names = {"ELMo": ELMO, "BERT": BERT, "GPT-2": GPT2, "FastText": "fastText"}
    table["model"] = table.pop("embedding").replace(names)
    table["layer"] = table["layer"].fillna(0).astype(int)
    long = table.melt(["model", "layer"], var_name="benchmark", value_name="score")
    return long.assign(benchmark=long["benchmark"].str.lower().str.removesuffix("_2"))
