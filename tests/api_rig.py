"""A daemon's settings, and calls to its API."""

import httpx
from conftest import COMPANIES, PATIENCE_SECONDS, read_lines, wait_for

CONFIG = """
companies = "companies.toml"
method = "active"
listen = "127.0.0.1:0"

[[sink]]
kind = "file"
path = "sink.jsonl"
"""
TEXTS = [
    "Apple unveils a new iPhone",
    "Apple pie for dessert",
    "Apple juice at the café",
    "The Apple app store is down",
    "Apple iPhone and a crumble",
    "Orange roaming is dear",
]


def configured(folder):
    (folder / "companies.toml").write_text(COMPANIES)
    (folder / "config.toml").write_text(CONFIG)
    return folder / "config.toml"


def client_of(process):
    return httpx.Client(base_url=process.url, timeout=PATIENCE_SECONDS)


def ok(response):
    assert response.is_success, response.text
    return response.json()


def ended(api, response):
    id_ = response.json()["id"]
    return wait_for(lambda: (job := ok(api.get(f"/api/jobs/{id_}")))["state"] != "running" and job)


def texts(api, **query):
    return [each["text"] for each in ok(api.get("/api/verdicts", params=query))["verdicts"]]


def corrections(folder, company):
    written = (folder / "sink.jsonl").read_text().rpartition("\n")[0]
    return [(v["text"], v["related"]) for v in read_lines(written) if v["company"] == company and "correction" in v]
