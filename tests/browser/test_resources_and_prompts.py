import base64

from playwright.sync_api import expect

from tests.support.clients import official_client
from tests.support.documents import ECHO, pipeline

POLICY = "# Refunds\nWrite {{ name }} on the café's form.\n"
PDF = b"%PDF-1.4\n" + bytes(range(256)) * 20
DROP = """(target, text) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], "policy.md"));
  target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def test_a_resource_and_a_prompt_are_made_without_code_and_read_by_a_client(edit, toolrail):
    document = pipeline(ECHO)
    editor = edit(document)
    page = editor.page
    resource, prompt = (editor.dialog.get_by_role("region", name=name, exact=True) for name in ("Resource", "Prompt"))
    editor.open_trigger()
    editor.press("Add a resource")
    page.keyboard.type("policy")
    resource.get_by_label("URI").fill("docs://{section}")
    expect(resource).to_contain_text("Its steps read args.section.")
    resource.get_by_label("URI").fill("docs://refund policy")
    expect(resource.get_by_role("alert")).to_contain_text("Write %20 in its place")
    resource.get_by_label("URI").fill("docs://refunds")
    resource.evaluate(DROP, POLICY)
    expect(resource.get_by_label("Content")).to_have_value(POLICY)

    editor.press("Prompts")
    editor.press("Add Prompt")
    page.keyboard.type("apologise")
    prompt.get_by_label("Message").fill("Apologise for order {{ order }}.")
    expect(prompt.get_by_role("alert")).to_contain_text("No argument is named order.")
    editor.press("Add an argument")
    page.keyboard.type("order")
    editor.save()
    expect(editor.toast).to_contain_text("release 2", ignore_case=True)

    with official_client(f"{toolrail.external}/mcp/{document['slug']}") as client:
        assert client.ask("read_resource", "docs://refunds").contents[0].text == POLICY
        [message] = client.ask("get_prompt", "apologise", {"order": "7"}).messages
        assert (message.role, message.content.text) == ("user", "Apologise for order 7.")

        editor.select("policy (resource)", "content")
        editor.press("Edit the text")
        expect(resource.get_by_label("Content")).to_be_focused()
        with page.expect_file_chooser() as chooser:
            editor.press("Upload a file…")
        chooser.value.set_files({"name": "policy.pdf", "mimeType": "application/pdf", "buffer": PDF})
        expect(resource).to_contain_text("policy.pdf")
        editor.save(despite="application/pdf")
        # The step's own form names the file, and applying it keeps the file.
        editor.select("policy (resource)", "content")
        expect(editor.inspector).to_contain_text("5.0 KB")
        editor.fill({"Name": "pdf"})
        editor.save()
        [file] = client.ask("read_resource", "docs://refunds").contents
        assert (file.mime_type, base64.b64decode(file.blob)) == ("application/pdf", PDF)
