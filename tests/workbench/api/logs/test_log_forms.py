"""A log gives the clean result whatever a logger or a terminal has done to it, or an error that names the cause."""

import textwrap

import pytest

import layerscope as ls
from tests.data import FAULTS

LOG = ls.sample_path("fallback.log")
TEXT = LOG.read_text()
PREFIXES = [
    "Dec 29 04:44:{s:02} raspberrypi app[812]: ", "[04:44:{s:02}] ", "2026-12-29T04:44:{s:02}+01:00 ", "app-1  | ",
    "> ", "I( 1234) ", "{n}:", "{n:6}\t", "{n} ",
    "[{n:4}.{s:06}] armnn: ", "run.log:{n}:", "[pod/web-{n:x}a9/app] ", "# ",
    "\x1b[35m\x1b[Krun.log\x1b[m\x1b[K\x1b[36m\x1b[K:\x1b[m\x1b[K", "\x1b]0;title\x07", '"app" ', "INFO:root:",
    "Info: [{s}] ", "12-29 04:44:{s:02}.123  812  812 I armnn   : ",
]  # fmt: skip


def results(file):
    return ls.explain(file).to_dict(), ls.read_armnn_profile(file).record.backends


def saved(tmp_path, data):
    (file := tmp_path / "run.log").write_bytes(data.encode() if isinstance(data, str) else data)
    return file


def prefixed(prefix, text=TEXT):
    return "".join(prefix.format(n=n, s=n % 60) + line for n, line in enumerate(text.splitlines(keepends=True), 1))


@pytest.mark.parametrize("prefix", PREFIXES)
def test_any_prefix_gives_the_clean_result(tmp_path, prefix):
    assert results(saved(tmp_path, prefixed(prefix))) == results(LOG)


@pytest.mark.parametrize("indent", ["#011", "  ", ""])
def test_a_prefix_is_found_without_the_profiles_tabs(tmp_path, indent):
    assert results(saved(tmp_path, prefixed(PREFIXES[0], TEXT.replace("\t", indent)))) == results(LOG)


def test_colours_within_a_line_are_dropped(tmp_path):
    assert results(saved(tmp_path, TEXT.replace("Layer", "\x1b[01;31m\x1b[KLayer\x1b[m\x1b[K"))) == results(LOG)


@pytest.mark.parametrize("width", [60, 80, 97, 120])
@pytest.mark.parametrize("tabs", [0, 8])
def test_lines_that_were_cut_at_a_fixed_width_are_joined(tmp_path, width, tabs):
    lines = (TEXT.expandtabs(tabs) if tabs else TEXT).splitlines()
    file = saved(tmp_path, "\n".join(line[at : at + width] for line in lines for at in range(0, len(line) or 1, width)))
    assert ls.explain(file).to_dict() == results(LOG)[0]
    try:
        assert ls.read_armnn_profile(file).record.backends == results(LOG)[1]
    except ls.LayerscopeError as error:
        assert "wrapped at a fixed width" in str(error)


@pytest.mark.parametrize("width", [50, 72])
def test_lines_that_were_wrapped_between_words_are_read_or_refused(tmp_path, width):
    file = saved(tmp_path, "\n".join(textwrap.fill(line, width, expand_tabs=False) for line in TEXT.splitlines()))
    assert [group.rule for group in ls.explain(file).groups] == [group.rule for group in ls.explain(LOG).groups]
    try:
        assert ls.read_armnn_profile(file).record.backends == results(LOG)[1]
    except ls.LayerscopeError as error:
        assert "wrapped at a fixed width" in str(error)


@pytest.mark.parametrize(("first", "second"), [("utf-8", "utf-16-le"), ("utf-16", "utf-8"), ("utf-8", "utf-16")])
@pytest.mark.parametrize("start", ["Starting the application now.\n", "Go\n"])
def test_a_change_of_encoding_is_named(tmp_path, first, second, start):
    with pytest.raises(ls.LayerscopeError, match="encoding"):
        ls.explain(saved(tmp_path, start.encode(first) + TEXT.encode(second)))


def test_an_exception_is_never_no_warning():
    assert ls.explain(FAULTS / "delegate_exception.log").groups
