from tools.reference import FOLDER, pages


def test_the_reference_is_current():
    written = {file.name: file.read_text(encoding="utf-8") for file in FOLDER.iterdir()}
    stale = [name for name, text in pages().items() if written.pop(name, None) != text]
    assert not [*stale, *written], "run `make reference`"
