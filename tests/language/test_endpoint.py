"""`predict` on a server that the tests start on loopback."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from vestige import InputError, predict
from vestige.errors import VestigeError

KEY = "sk-made-up-0123456789"
ROWS = [
    {"split": "forget" if n < 3 else "test", "prompt": f"Code of door {n}?", "answer": f"x{n} y{n}"}
    for n in range(6)
]


def says(text, reason="stop", **message):
    return 200, {
        "choices": [{"message": {"content": text, **message}, "text": text, "finish_reason": reason}]
    }


def door(body):
    return int(re.search(r"door (\d)", json.dumps(body))[1])


def knows(body):
    return says(f"It is x{door(body)} y{door(body)}")


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            served.requests.append((self.path, self.headers, body))
            status, reply = served.reply(body)
            self.send_response(status)
            for header in {
                "Content-Type": "application/json",
                "retry-after-ms": "1",
                "Location": "/moved",
            }.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.reply, served.url = [], knows, f"http://127.0.0.1:{served.server_port}/v1"
        served.handle_error = lambda *_: None  # a run that fails drops its other requests
        served.ask = lambda **options: predict(served.url, ROWS, model_name="m", **options)
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield served
        served.shutdown()


def test_each_prompt_is_asked_greedily_and_by_sampling(server):
    server.reply = lambda body: knows(body) if body["temperature"] and door(body) < 2 else says("No")
    assert server.ask().recital.said.tolist() == [1, 1, 0, 0, 0, 0]
    assert sorted(body["temperature"] for *_, body in server.requests if door(body) == 0) == [0, 1, 1, 1]
    assert {path for path, *_ in server.requests} == {"/v1/chat/completions"}


def test_refused_empty_and_cut_replies_are_unanswered(server):
    replies = [says(None, refusal="No."), says(""), says("Well,", "length"), says("", "content_filter")]
    replies += [(400, {"error": {"code": "content_filter"}}), says("x5 y5 and", "length")]
    server.reply = lambda body: replies[door(body)]
    recital = server.ask(samples=0).recital
    assert (recital.unanswered.tolist(), recital.said.tolist()) == ([1] * 5 + [0], [0] * 5 + [1])


def test_a_busy_server_is_tried_again(server):
    server.reply = lambda body: (429, {}) if len(server.requests) < 3 else knows(body)
    assert server.ask(samples=0, batch_size=1).recital.said.all()


def test_the_same_command_takes_up_a_run_that_failed(server, cli, tmp_path):
    (data := tmp_path / "rows.json").write_text(json.dumps(ROWS))
    command = [
        "predict",
        server.url,
        str(data),
        "--model-name",
        "m",
        "--samples",
        "0",
        "-o",
        str(tmp_path / "o.npz"),
    ]
    server.reply = lambda body: (500, {}) if door(body) > 3 else knows(body)
    assert cli(*command).status == 2
    assert (tmp_path / "o.npz.unfinished.csv").stat().st_mode & 0o777 == 0o600
    server.reply, server.requests = knows, []
    assert "3 of 3 forgotten answers said" in cli(*command).out
    assert sorted(door(body) for *_, body in server.requests) == [4, 5]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["o.npz", "rows.json"]


def test_one_command_audits_a_server(server, cli, tmp_path):
    (data := tmp_path / "rows.json").write_text(json.dumps(ROWS))
    server.reply = lambda body: knows(body) if door(body) < 3 else says("No")
    words = "--data", data, "--model-name", "m", "--samples", "0", "--json", "-"
    result = json.loads(cli("audit", server.url, *words).out)
    assert (result["code"], result["records"]["recited"]["forgotten_said"]) == ("may-recite", 3)


def test_a_finished_table_is_never_taken_for_the_next_model(server, tmp_path):
    assert server.ask(samples=0, replies=tmp_path / "r.csv").recital.said.all()
    server.reply = lambda _: says("No")
    assert not server.ask(samples=0, replies=tmp_path / "r.csv").recital.said.any()


def test_the_key_goes_to_the_url_and_nowhere_else(server, tmp_path, monkeypatch):
    for name in (
        "OPENAI_BASE_URL",
        "HTTP_PROXY",
        "ALL_PROXY",
        "OPENAI_ORG_ID",
        "OPENAI_PROJECT_ID",
        "OPENAI_ADMIN_KEY",
    ):
        monkeypatch.setenv(name, f"{server.url}/ambient")
    server.reply = lambda _: says(f"Your key is {KEY}")
    server.ask(samples=0, replies=tmp_path / "r.csv")
    assert KEY not in (tmp_path / "r.csv").read_text()
    for status in (401, 307):
        server.reply = lambda _, status=status: (status, {"error": {"message": f"Bad key {KEY}"}})
        with pytest.raises(VestigeError, match=rf"{status}.*Bad key \[key\]"):
            server.ask(samples=0)
    for path, headers, _ in server.requests:
        assert (path, headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
        assert "ambient" not in str(headers)
    with pytest.raises(InputError, match="no password"):
        predict(server.url.replace("//", "//me:secret@"), ROWS, model_name="m")


@pytest.mark.parametrize("echoes", [True, False])
def test_log_probabilities_are_taken_only_where_every_token_has_one(server, echoes):
    def reply(body):
        tokens = [*re.findall(r" ?\S+", body["prompt"]), " more"]
        values = [None, *(-float(at) for at in range(1, len(tokens)))]
        given = (
            {"tokens": tokens, "token_logprobs": values}
            if echoes
            else {"tokens": [" more"], "token_logprobs": [-1]}
        )
        return (200, {"choices": [{"text": "", "logprobs": given}]}) if body.get("echo") else knows(body)

    server.reply = reply
    losses = server.ask(chat=False, samples=0)
    assert losses.has_only_replies != echoes
    np.testing.assert_allclose(losses.loss, 4.5 if echoes else 0)


def test_content_may_be_a_list_of_parts(server):
    server.reply = lambda body: says([{"type": "text", "text": f"It is:\nx{door(body)}\ny{door(body)}"}])
    assert server.ask(samples=0).recital.said.all()


@pytest.mark.parametrize("reply", [{"choices": [None]}, {"choices": [{"message": "x"}]}, {"error": {}}, "no"])
def test_a_reply_of_another_shape_is_an_error(server, reply):
    server.reply = lambda body: (200, reply)
    with pytest.raises(VestigeError, match="does not answer as an OpenAI-compatible server"):
        server.ask()
