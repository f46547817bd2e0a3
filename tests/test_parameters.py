import itertools
import re
import shutil

import pytest
import yaml
from dvc.utils.hydra import compose_and_dump
from hypothesis import given
from hypothesis import strategies as st

from dua.base.errors import reported
from dua.base.settings import Task
from dua.cli.study import as_text
from dua.data.categories import CATEGORIES
from dua.pipeline.runner import declared_params, load_params
from stages import check
from stages.declare import declared
from tests.support import ROOT, editing, preset

GROUPS = {
    folder.name: sorted(p.stem for p in folder.iterdir()) for folder in (ROOT / "presets").iterdir() if folder.is_dir()
}


@pytest.fixture
def compose(tmp_path, monkeypatch):
    """What `dvc exp run -S` does to params.yaml."""
    for name in ("params.yaml", "dvc.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    monkeypatch.chdir(tmp_path)

    def run(*overrides):
        compose_and_dump("params.yaml", str(ROOT / "presets"), None, "config", None, list(overrides))
        return load_params()

    return run


def keys(mapping, start=()):
    if not isinstance(mapping, dict):
        return {start}
    return {key for name, value in mapping.items() if name != "defaults" for key in keys(value, (*start, name))}


def test_params_yaml_is_the_default_presets_in_the_form_that_dvc_writes(compose, tmp_path):
    compose("data=starter", "tasks=disjoint", "recipe=default", "baselines=none")
    assert (tmp_path / "params.yaml").read_text() == (ROOT / "params.yaml").read_text()


def test_presets_of_a_group_set_the_same_keys_and_groups_share_none():
    own = {group: [keys(preset(group, name)) for name in names] for group, names in GROUPS.items()}
    own["data"] = [found - {("users",)} for found in own["data"]]  # scenes takes its users from a prior
    assert all(found == sets[0] for sets in own.values() for found in sets)
    assert not any(own[a][0] & own[b][0] for a, b in itertools.combinations(own, 2))


@pytest.mark.parametrize("data", GROUPS["data"])
def test_every_combination_composes_rightly_or_is_refused_by_name(compose, data):
    choices = itertools.product([None, *GROUPS["tasks"]], [None, *GROUPS["prior"]], GROUPS["recipe"])
    for tasks, prior, recipe in choices:  # each starts from the params.yaml that the last one left
        chosen = {"recipe": recipe, "prior": prior, "tasks": tasks, "data": data}
        params, scenes = compose(*(f"{group}={name}" for group, name in chosen.items() if name)), data == "scenes"
        tasks = tasks or ("indoor" if scenes else "disjoint")
        users = preset("prior", prior or "category") if prior or scenes else preset("data", data)
        assert params.tasks == tuple(Task(**task) for task in preset("tasks", tasks)["tasks"])
        assert (params.data.name, params.recipe, list(params.users)) == (data, recipe, users["users"])
        assert (params.privacy.epsilon is None) == (recipe == "thesis")
        expected = {"tasks"} if tasks.startswith("indoor") != scenes else set()
        expected |= {"users"} if prior == "category" and not scenes else set()
        assert {fault.split(":")[0] for fault in check.faults(params)} == expected


def test_the_scene_tasks_cover_the_67_categories():
    assert tuple(name for task in preset("tasks", "indoor_and_work")["tasks"] for name in task["classes"]) == CATEGORIES
    assert len(set(CATEGORIES)) == 67


@pytest.mark.parametrize("rate", ["0.000001", "1e-6"])
def test_a_small_rate_arrives_as_a_number(compose, rate):
    assert compose(f"train.digits.rate={rate}").train.digits.rate == compose().train.digits.rate == 1e-6


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+head.epoch=3", "head.epoch: no such parameter"),
        ("+sede=3", "sede: no such parameter"),
        ("head.epochs=many", "head.epochs: .*integer.*'many'"),
        ("head.epochs=true", "head.epochs: expected a number"),
        ("head.config=7", "head.config: .*'best'"),
        ("privacy.epsilon=0", "privacy.epsilon"),
        ("tasks.2.after=digits01", "write `after: digits23`"),
        ("tasks.2.classes=[4,11]", "names 11, which data=starter lacks"),
        ("tasks.2.classes=[4,false]", "end such a name with a slash"),
        ("tasks.0.name='a; b'", "tasks.0.name"),
        ("unseen=[emnist]", "data=starter has no set emnist"),
        ("users=[mnist,mnist]", "stands twice"),
        ("users=[svhn]", "svhn is not in"),
        ("data.root=/no/such/folder", "does not exist"),
        ("data.root=null", "DVC needs a path"),
        ("adapt.method=adabn", "needs batch norm"),
        ("stem.digits.hidden=[]", "no weights"),
    ],
)
def test_bad_parameters_get_one_line(compose, override, message):
    with pytest.raises(SystemExit, match=f"^error: .*{message}[^\n]*$"), reported():
        check.main(compose(override))


@given(
    st.sampled_from(
        ["007", "no", "Null", "1e3", "???", "${x}", "a\\${x}", "0x1F", "1:30", "~", " a", "猫", "2020-01-01"]
    )
)
def test_class_names_survive_two_experiments(compose, tmp_path, name):
    with editing(tmp_path) as params:
        params["tasks"][0]["classes"] = [as_text(name), "other"]
    assert compose().tasks[0].classes == compose().tasks[0].classes == (name, "other")


def test_a_stage_cannot_read_a_parameter_that_it_does_not_declare(compose):
    params = declared_params("train")
    assert params.train.of(params.data.kind).epochs == load_params().train.digits.epochs
    for read in (lambda: params.head, lambda: params.train.photos, lambda: params.data.root):
        with pytest.raises(AttributeError):
            read()


def test_dvc_yaml_lists_each_stages_code(monkeypatch):
    monkeypatch.chdir(ROOT)
    text = (ROOT / "dvc.yaml").read_text()
    assert declared(text) == text, "run `make deps`"
    assert text.count("# code\n") == text.count("cmd:")


def test_no_server_stage_depends_on_a_users_images_or_on_device_code():
    stages = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
    for name in ("train", "release", "merge", "head"):
        deps = stages[name].get("do", stages[name])["deps"]
        assert not [dep for dep in deps if re.match("data/(split|set_features|folders)|dua/device", dep)]


def test_the_docs_explain_every_parameter():
    text, params = (ROOT / "docs/parameters.md").read_text(), yaml.safe_load((ROOT / "params.yaml").read_text())
    words = set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", text))))
    assert not {name for key in keys(params) for name in key} - words
