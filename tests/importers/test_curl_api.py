import json

COMMAND = (
    "curl 'https://api.curlapi.example/a?key=query-key-1' -H 'Authorization: Bearer bearer-token-1' -b s=cookie-1 -s"
)


def secret_names(toolrail):
    return {each["name"] for each in toolrail.api.get("secrets").json()["results"] if "CURLAPI" in each["name"]}


def test_credentials_are_left_out_and_stored_only_when_an_admin_asks(toolrail):
    def imported(headers=None, **sent):
        return toolrail.api.post("imports/curl", json={"command": COMMAND, **sent}, headers=headers)

    editor = {
        "Authorization": f"Bearer {toolrail.run('token', 'create', toolrail.add_person('editor')).stdout.strip()}"
    }
    first = imported(editor).json()
    assert first["step"]["with"]["auth"] == {"type": "bearer", "token": "{{ secrets.CURLAPI_TOKEN }}"}
    assert {each["outcome"] for each in first["credentials"]} == {"missing"}
    assert first["ignored"] == ["-s"]
    assert "-1" not in json.dumps(first)
    assert imported(editor, storeSecrets=True).status_code == 403
    assert imported(storeSecrets=True, secrets={"Query parameter key": "not a name"}).status_code == 400
    assert imported(storeSecrets=True, secrets={"Header Nothing": "A"}).status_code == 400
    assert imported(command="curl").status_code == 422
    assert secret_names(toolrail) == set()

    toolrail.api.put("secrets/CURLAPI_OLD", json={"value": "older"}).raise_for_status()
    second = imported(storeSecrets=True, secrets={"Header Cookie": None, "Query parameter key": "CURLAPI_OLD"}).json()
    assert [each["outcome"] for each in second["credentials"]] == ["stored", "kept", "existing"]
    assert second["step"]["with"]["headers"] == {"Cookie": "s=cookie-1"}
    assert secret_names(toolrail) == {"CURLAPI_OLD", "CURLAPI_TOKEN"}
