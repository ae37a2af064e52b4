"""Each builder's labels on sentences written for the test, and splits that do not leak."""

import random
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordgeom.book.jawahar import KINDS
from wordgeom.probing import reconstructions as build
from wordgeom.probing.reconstructions import SIZES, Sentence, parsed, reconstructed_tasks
from wordgeom.probing.tasks import FOLDS, Example, split_task

SEEDS = range(20)


def plain(text):
    return Sentence("document", text.split())


def annotated(text, tree=""):
    """Each token is word/tag/head/relation, with heads counted from 1."""
    rows = []
    for number, token in enumerate(text.split(), 1):
        word, tag, head, relation = token.split("/")
        kind = "PROPN" if tag == "NNP" else "X"
        rows.append("\t".join([str(number), word, "_", kind, tag, "_", head, relation, "_", "_"]))
    (sentence,) = parsed("# newdoc id = document\n" + "\n".join(rows) + "\n\n", tree)
    return sentence


def with_tree(tree):
    sentence = annotated("word/NN/0/root", tree)
    return Sentence("document", sentence.tree.leaves(), tree=sentence.tree)


def labels(examples):
    return [example.label for example in examples]


def outcomes(builder, *arguments):
    return {(e.label, e.text) for seed in SEEDS for e in builder(*arguments, seed)}


def test_a_contraction_keeps_its_parts_and_a_document_its_name():
    rows = ["1-2\tDon't" + "\t_" * 8, "1\tDo\t_\tAUX\tVB\t_\t0\troot\t_\t_"]
    rows.append("2\tn't\t_\tPART\tRB\t_\t1\tadvmod:neg\t_\t_")
    block = "\n".join(rows) + "\n\n"
    found = list(parsed(f"# newdoc id = a\n{block}{block}# newdoc id = b\n{block}"))
    assert [sentence.document for sentence in found] == ["a", "a", "b"]
    assert (found[0].words, found[0].dependents(0, "advmod")) == (["Do", "n't"], [1])


def test_sentence_length():
    sentences = [plain("a " * n) for n in (5, 8, 9, 12, 13, 16, 17, 20, 21, 25, 26, 28)]
    assert "".join(labels(build.sentence_length(sentences))) == "001122334455"


def test_word_content_needs_exactly_one_target():
    texts = ["Owls hoot", "owls and herons", "owls eat owls", "no bird", "two herons"]
    found = build.word_content(map(plain, texts), {"owls", "herons"})
    assert [(e.text, e.label) for e in found] == [("Owls hoot", "owls"), ("two herons", "herons")]


SIMPLE = "(ROOT (S (NP-SBJ (NNS Owls)) (VP (VBP hoot)) (. .)))"
OPENED = "(ROOT (S (PP (IN At) (NP (NN dusk))) (, ,) (NP (NNS owls)) (VP (VBP hoot)) (. .)))"


def test_tree_depth():
    sentences = [with_tree(SIMPLE), with_tree(OPENED), plain("no tree")]
    assert labels(build.tree_depth(sentences, range(20))) == ["4", "5"]
    assert labels(build.tree_depth(sentences, range(5, 20))) == ["5"]


def test_top_constituents():
    left_out = [SIMPLE.replace("(. .)", ""), OPENED.replace("(, ,)", "(: ;)"), "(ROOT (UH Oh))"]
    sentences = [with_tree(tree) for tree in (OPENED, SIMPLE, SIMPLE, *left_out)]
    assert labels(build.top_constituents(sentences, 2)) == ["PP NP VP .", "NP VP .", "NP VP ."]
    assert labels(build.top_constituents(sentences, 1)) == ["other", "NP VP .", "NP VP ."]


def test_bigram_shift_moves_neither_the_first_word_nor_a_mark():
    sentences = [plain("Grey owls hoot , very very often ."), plain('Owls say " to you "')]
    assert outcomes(build.bigram_shift, sentences) == {
        ("original", "Grey owls hoot , very very often ."),
        ("changed", "Grey hoot owls , very very often ."),
        ("changed", "Grey owls hoot , very often very ."),
    }


CLAUSES = [
    "Owls/NNS/2/nsubj ate/VBD/0/root the/DT/4/det mouse/NN/2/obj that/WDT/6/nsubj sings/VBZ/4/acl",
    "The/DT/2/det owl/NN/3/nsubj thinks/VBZ/0/root mice/NNS/5/nsubj sang/VBD/3/ccomp",
    "Ada/NNP/3/nsubj will/MD/3/aux feed/VB/0/root owls/NNS/3/obj",
    "Owl/NN/4/nsubj and/CC/3/cc heron/NN/1/conj fly/VBP/0/root",
]


def test_tense_and_number_are_of_the_main_clause():
    sentences = list(map(annotated, CLAUSES))

    def found(examples):
        return [f"{example.target} {example.label}" for example in examples]

    assert found(build.tense(sentences)) == ["ate past", "thinks present", "fly present"]
    assert found(build.number(sentences, "nsubj")) == ["owls plural", "owl singular"]
    assert found(build.number(sentences, "obj")) == ["mouse singular", "owls plural"]


def test_the_odd_man_has_the_same_tag_and_like_counts(monkeypatch):
    monkeypatch.setattr(build, "_TOO_COMMON_TO_REPLACE", 2)
    counts = {"owl": 4, "heron": 2, "wren": 1, "gull": 13, "owls": 4}
    text = [["the", word, "sang"] for word, n in counts.items() for _ in range(n)]
    text += [["the", "crow", "fled"]] * 4
    nouns = annotated("heron/NN/0/root wren/NN/1/x gull/NN/1/x crow/NN/1/x owls/NNS/1/x")
    sentence = annotated("The/DT/2/det owl/NN/3/nsubj sang/VBD/0/root")
    assert outcomes(build.odd_man_out, [sentence, nouns], text) == {
        ("original", "The owl sang"),
        ("changed", "The heron sang"),
    }


def test_coordination_inversion_swaps_two_whole_clauses():
    texts = [
        "It/PRP/2/nsubj rained/VBD/0/root ,/,/6/punct but/CC/6/cc ann/NNP/6/nsubj "
        "left/VBD/2/conj early/RB/6/advmod ././2/punct",
        "It/PRP/2/nsubj rained/VBD/0/root and/CC/4/cc snowed/VBD/2/conj",
        CLAUSES[3],
    ]
    assert outcomes(build.coordination_inversion, list(map(annotated, texts))) == {
        ("original", "It rained , but ann left early ."),
        ("changed", "Ann left early , but it rained ."),
    }


def assert_sound(task):
    for splits in task.rounds:
        for field in ("text", "document", "target"):
            values = [{getattr(example, field) for example in split} - {""} for split in splits]
            assert not any(one & other for one, other in combinations(values, 2)), field
        counts = [Counter(labels(split)) for split in splits]
        assert all(len(set(own.values())) == 1 and own.keys() == counts[0].keys() for own in counts)
    tested = [example.text for splits in task.rounds for example in splits.test]
    assert len(tested) == len(set(tested))


def invented(count, seed, words=0):
    generator = random.Random(seed)
    return [
        Example(
            f"sentence {i}",
            generator.choices("abc", [3, 2, 1])[0],
            document=str(generator.randrange(count // 8)),
            target=str(generator.randrange(words)) if words else "",
        )
        for i in range(count)
    ]


@given(st.integers(0, 10**6), st.sampled_from([0, 300]))
def test_splits_are_balanced_and_share_nothing(seed, words):
    task = split_task("toy", invented(400, seed, words), items=200, seed=seed)
    assert len(task.rounds) >= FOLDS - 1
    assert_sound(task)


def test_only_a_small_task_is_cross_validated():
    examples = [Example(str(i), str(i % 2), str(i // 200)) for i in range(8000)]
    (splits,) = split_task("large", examples, 5000, seed=0).rounds
    assert list(map(len, splits)) == [3500, 500, 1000]
    assert len(split_task("small", examples, 4900, seed=0).rounds) == FOLDS
    for hopeless in (examples[:300], examples[::2], []):
        assert split_task("hopeless", hopeless, 5000, seed=0).rounds == []


def test_the_seed_and_not_the_order_settles_a_split():
    examples = invented(300, 0)
    assert split_task("", examples, 200, 1) == split_task("", examples[::-1], 200, 1)
    assert split_task("", examples, 200, 1) != split_task("", examples, 200, 2)


def test_a_label_does_not_follow_its_stratum():
    examples = [
        Example(str(i), "ab"[(i % 10 < 2) ^ (i < 500)], str(i % 97), stratum=i < 500)
        for i in range(1000)
    ]
    tested = [e for splits in split_task("", examples, 1000, 0).rounds for e in splits.test]
    agreeing = sum(example.stratum == (example.label == "b") for example in tested)
    assert agreeing / len(tested) == pytest.approx(0.5, abs=0.03)  # it was 0.8


@pytest.mark.data
def test_the_real_tasks_are_sound():
    tasks = reconstructed_tasks(SIZES["tiny"]._replace(rounds=SIZES["full"].rounds))
    assert [task.name for task in tasks] == [name for names in KINDS.values() for name in names]
    for task in tasks:
        assert task.rounds
        assert_sound(task)
