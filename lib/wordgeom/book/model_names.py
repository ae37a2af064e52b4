"""The models that several parts of the book name, and their stand-ins in a quick build."""

BERT = "google-bert/bert-base-cased"
GPT2 = "openai-community/gpt2"
ELMO = "elmo"
MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"
UNCASED_BERT = "google-bert/bert-base-uncased"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
NEWER_ENCODERS = (
    "FacebookAI/roberta-base",
    "answerdotai/ModernBERT-base",
    "google-t5/t5-small",
    MINILM,
)
NEWER_DECODERS = ("EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M")
SMALL_BILM = "our small biLM"
SPACY, SPACY_STAND_IN = "en_core_web_lg", "word2vec stand-in"

STAND_INS = {
    BERT: "distilbert/distilbert-base-uncased",
    UNCASED_BERT: "distilbert/distilbert-base-uncased",
    GPT2: "distilbert/distilgpt2",
    MPNET: MINILM,
    MULTILINGUAL_BERT: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
