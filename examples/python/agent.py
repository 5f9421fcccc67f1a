"""Governs a Python function with Remit's service. It needs only the standard library.

In this folder:

    remit serve
    REMIT_TOKEN=$(remit tokens create --name refunds --role agent) python3 agent.py

Then answer the question in the console.
"""

import functools
import json
import os
import re
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from datetime import datetime, timezone

URL = os.environ.get("REMIT_URL", "http://127.0.0.1:7364")
HEADERS = {
    "Authorization": f"Bearer {os.environ['REMIT_TOKEN']}",
    "Content-Type": "application/json",
    "Prefer": "return=representation",
}


class Refused(Exception):
    """The call did not run. Give the message to the model."""


def request(path, body=None):
    """A command has an id, so it is safe to send again when no answer came."""
    data = None if body is None else json.dumps(body).encode()
    for pause in (0.5, 1, 2, 4, None):
        try:
            with urllib.request.urlopen(urllib.request.Request(URL + path, data, HEADERS), timeout=90) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code not in (429, 502, 503) or pause is None:
                raise RuntimeError(error.read().decode()) from None
        except OSError:
            if pause is None:
                raise
        time.sleep(pause)


def send(kind, **data):
    command = {
        "specversion": "1.0",
        "id": str(uuid.uuid4()),
        "source": "python-example",
        "type": kind,
        "datacontenttype": "application/json",
        "dataschema": re.sub(r"\B([A-Z])", r"-\1", kind).lower() + "/1.0",
        "time": datetime.now(timezone.utc).isoformat(),
        "data": data,
    }
    return request("/commands", command)["result"]


def why(answer):
    return "; ".join(reason["message"] for reason in answer["reasons"])


def governed(tool):
    @functools.wraps(tool)
    def call(run_id, **args):
        ids = {"runId": run_id, "callId": str(uuid.uuid4())}
        answer = send("ProposeAction", **ids, tool=tool.__name__, args=args)
        while answer["status"] == "pending":
            print("waiting for a person:", why(answer), flush=True)
            query = urllib.parse.urlencode({"approvalId": answer["approvalId"], "wait": 60})
            while request(f"/queries/get-approval?{query}")["status"] == "open":
                pass
            answer = send("ProposeAction", **ids, tool=tool.__name__, args=args)
        if answer["status"] != "admitted":
            raise Refused(why(answer))
        try:
            value = tool(**answer.get("editedArgs", args))
        except Exception as error:
            # It may have taken effect before it failed, so a person finds out.
            send("ReportOutcome", **ids, status="unknown", error=str(error))
            raise
        return send("ReportOutcome", **ids, status="done", value=value).get("value")

    return call


@governed
def refund(order, cents):
    return f"refunded {cents} cents of order {order}"


if __name__ == "__main__":
    run = send("StartRun")["runId"]
    for order, cents in [("A-1", 1_500), ("A-2", 12_000), ("A-3", 90_000)]:
        try:
            print(refund(run, order=order, cents=cents))
        except Refused as refusal:
            print("refused:", refusal)
    print("the run is", send("CompleteRun", runId=run)["state"])
