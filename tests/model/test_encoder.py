"""Getting the base, running the screener and the verifier, and training them."""

import importlib.util
import socket
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, need, read_lines, streamer, write_lines

from streamer.encoder import Encoder
from streamer.encoder.base import TOKENIZER, WEIGHTS, base_file
from streamer.encoder.encoder import FITTED
from streamer.model import Driver, Recipe
from streamer.model.reading import Reader
from streamer.model.semantic.verifier import Tier
from streamer.types import Company, Post

DEMO = [ROOT / "config/demo-posts.jsonl", "--companies", ROOT / "config/demo-companies.toml"]
APPLE = "Apple Inc.: electronics. Maker of the iPhone and the Mac"
POSTS = [post for post in read_lines(DEMO[0].read_text()) if "apple" in post["text"].lower()]
READINGS = [Reader(Company("Apple")).read(Post(post["text"])) for post in POSTS]


@pytest.fixture
def model_folder(encoder, tmp_path):
    for name in (TOKENIZER, WEIGHTS):
        (tmp_path / name).symlink_to(base_file(name))
    return tmp_path


@pytest.fixture
def torch():
    need(importlib.util.find_spec("torch"), "PyTorch; run `uv sync --group training`")


def no_hub(tmp_path):
    return {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}


def python(*words, **options):
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, cwd=ROOT, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_folder_gives_the_same_verdicts_as_the_download_and_neither_needs_the_network(model_folder):
    from_folder = streamer("replay", *DEMO, "--encoder", model_folder, env=no_hub(model_folder))
    assert from_folder.stdout == streamer("replay", *DEMO, env={"HF_HUB_OFFLINE": "1"}).stdout


def test_without_the_base_it_says_so_and_does_not_fall_back(tmp_path):
    done = streamer("replay", *DEMO, env=no_hub(tmp_path), status=2)
    assert done.stdout == ""
    assert "--method active" in done.stderr


def test_a_folder_with_another_model_is_refused(model_folder):
    (model_folder / WEIGHTS).unlink()
    assert f"has no {WEIGHTS}" in streamer("replay", *DEMO, "--encoder", model_folder, status=2).stderr
    (model_folder / WEIGHTS).write_bytes(b"\0")
    assert "not the expected" in streamer("replay", *DEMO, "--encoder", model_folder, status=2).stderr


def test_networks_that_cannot_be_loaded_are_not_taken_for_the_fault_of_a_post(broken_encoder):
    with pytest.raises(FileNotFoundError, match="onnx"):
        Driver(Company("Apple"), Recipe("semantic", broken_encoder))


def test_a_replay_keeps_nothing_in_the_home_folder(model_folder):
    """onnxruntime would store an id for its telemetry there."""
    (home := model_folder / "home").mkdir()
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "TMPDIR"], str(home))
    streamer("replay", *DEMO, "--encoder", model_folder, env=folders | {"ORT_DISABLE_TELEMETRY": "0"})
    assert list(home.rglob("*")) == []


def test_judging_needs_no_pytorch(encoder):
    script = (
        "import sys, streamer; streamer.Filter([streamer.Company('A')]).judge(['a']); print('torch' in sys.modules)"
    )
    assert python("-c", script) == "False\n"


def test_once_it_has_the_base_it_never_calls_the_hub(encoder, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        address = f"http://127.0.0.1:{hub.getsockname()[1]}"
        cache = str(base_file(WEIGHTS).parents[3])
        homes = {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": cache, "HF_HUB_DISABLE_TELEMETRY": "0"}
        streamer("replay", *DEMO, env=homes | {"HF_ENDPOINT": address, "HF_HUB_OFFLINE": "0", "NO_PROXY": "*"})
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()


@pytest.mark.parametrize(
    ("text", "bare"), [("@mika_2今日は雨です", "@今日は雨です"), ("それは@mika_2の本", "それは@の本")]
)
def test_a_handle_ends_where_japanese_begins(encoder, text, bare):
    assert encoder.networks.vocabulary.post(text, "Apple", "") == encoder.networks.vocabulary.post(bare, "Apple", "")


def test_the_screener_mostly_answers_as_the_verifier_does(encoder):
    screened, verified = (np.array([each.log_odds for each in encoder.read(tier, APPLE, READINGS)]) for tier in Tier)
    assert np.corrcoef(screened, verified)[0, 1] > 0.8
    assert np.mean((screened * verified > 0)[np.abs(screened) > 3]) > 0.97


@pytest.mark.parametrize("tier", Tier)
def test_a_posts_result_does_not_depend_on_its_batch(encoder, tier):
    alone = Encoder()
    for together, reading in zip(encoder.read(tier, APPLE, READINGS), READINGS, strict=True):
        (single,) = alone.read(tier, APPLE, [reading])
        assert (single.log_odds, single.words) == (together.log_odds, together.words)
        assert (single.vector == together.vector).all()


@pytest.mark.parametrize("tier", Tier)
def test_the_runtime_agrees_with_the_training_code(encoder, torch, tier):
    from safetensors.torch import load_file

    from training.batches import Group
    from training.network import Screener, Verifier

    network = (Screener, Verifier)[tier](base_file(WEIGHTS))
    fitted = load_file(FITTED / f"{network.shape.name}.safetensors")
    assert network.load_state_dict(fitted, strict=False).missing_keys == []
    passages = [encoder.networks.vocabulary.post(each.before, each.name, each.after) for each in READINGS[:60]]
    groups = [
        Group(encoder.networks.vocabulary.description(APPLE), passages[at : at + 3], []) for at in range(0, 60, 3)
    ]
    trained = network(groups).log_odds.detach().numpy()
    shipped = np.array([usage.log_odds for usage in encoder.read(tier, APPLE, READINGS[:60])])
    assert np.abs(trained - shipped).mean() < 0.25  # rounding to 8 bits
    assert np.corrcoef(trained, shipped)[0, 1] > 0.995


def test_training_is_seeded_leaves_held_out_companies_alone_and_gives_weights_that_run(encoder, torch, tmp_path):
    (tmp_path / "companies.toml").write_text('[[company]]\nname = "Apple"\n[[company]]\nname = "Jaguar"\n')
    rows = [post | {"company": company} for post in POSTS[:20] for company in ("apple", "jaguar")]
    write_lines(tmp_path / "posts.jsonl", rows)
    for name in ("first", "second"):
        out = tmp_path / name
        for network in ("verifier", "screener"):
            options = "--steps", 2, "--measured", 4, "--out", out, "--checkpoints", tmp_path
            assert f"{tmp_path}: 1 companies" in python("-m", "training", network, tmp_path, *options)
    assert all(file.read_bytes() == (out / file.name).read_bytes() for file in (tmp_path / "first").iterdir())
    assert all(np.isfinite(Encoder(fitted=out).read(tier, APPLE, READINGS[:1])[0].log_odds) for tier in Tier)
