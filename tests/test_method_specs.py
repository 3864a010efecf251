import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbpbench.errors import UsageError
from pbpbench.method_specs import Spec, parse_spec, split_specs


@pytest.mark.parametrize(
    ("text", "label", "name", "parameters"),
    [
        ("pbp", "", "pbp", {}),
        (
            "Wide = pbp( hidden_layer_sizes=[200, 5] )",
            "Wide",
            "pbp",
            {"hidden_layer_sizes": [200, 5]},
        ),
        (
            "Bob's (k=3)=a/b.py:Net(kind='x,)=', on=True)",
            "Bob's (k=3)",
            "a/b.py:Net",
            {"kind": "x,)=", "on": True},
        ),
        ("w/o noise=lr=0.1/p.csv", "w/o noise", "lr=0.1/p.csv", {}),
        ("./lr=0.1/p.csv", "", "./lr=0.1/p.csv", {}),
        ("k=3=pkg.mod:Name", "k=3", "pkg.mod:Name", {}),
        ("From R=scores (1).CSV", "From R", "scores (1).CSV", {}),
    ],
)
def test_an_item_has_a_label_a_name_and_parameters(text, label, name, parameters):
    assert split_specs(f"gp, {text},lm") == ["gp", text, "lm"]
    assert parse_spec(text) == Spec(label, name, parameters)


def test_files_are_told_from_modules():
    assert all(parse_spec(each).is_file for each in ("a.csv.gz", r"R=C:\runs\a.csv", "x/a.xlsx"))
    assert all(parse_spec(each).is_code for each in ("mod:Name", "mod:Models.csv"))


plain = st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text()


@given(st.dictionaries(st.sampled_from("abc"), plain | st.lists(plain, max_size=3)))
def test_any_literals_come_back_from_their_text(parameters):
    text = str(spec := Spec("", "mod:Name", parameters))
    assert split_specs(f"{text},{text}") == [text, text]
    assert parse_spec(text) == spec


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pbp(a=open('made', 'w'))", "must be a finite number"),
        ("pbp(a=float32)", "text in quotes"),
        ("pbp(a={1, 2})", "must be a finite number"),
        ("pbp(a=1e999)", "must be a finite number"),
        ("pbp(50)", "by name"),
        ("pbp(a=1)(b=2)", "by name"),
        ("pbp(a=1) + 1", "by name"),
        ("pbp(**{'a': 1})", "by name"),
        ("pbp(a=1, a=2)", "once"),
        ("pbp(random_state=1)", "--seed"),
        ("pbp(a=[1", "does not close"),
        ("Mine=", "no method after"),
    ],
)
def test_anything_else_is_refused_and_runs_no_code(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=message):
        parse_spec(text)
    assert not list(tmp_path.iterdir())
