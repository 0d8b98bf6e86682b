import pytest

from tests.workbench.widgets.user import write_hostile_model


@pytest.fixture
def opened():
    """Closes the views that a test passes through it."""
    views = []
    yield lambda view: views.append(view) or view
    for view in views:
        view.close()


@pytest.fixture
def hostile(tmp_path):
    return write_hostile_model(tmp_path / "hostile.tflite")
