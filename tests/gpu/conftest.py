import pytest

from hornbeam._engine.card.driver import get_card

pytest.register_assert_rewrite("tests.gpu.cards")


@pytest.fixture
def launches(monkeypatch):
    """Each launch's kernel, grid and arguments, in order."""
    card, found = get_card(0), []
    launch = card.launch
    monkeypatch.setattr(card, "launch", lambda *given: (found.append(given), launch(*given)))
    return found


@pytest.fixture
def downloads(monkeypatch):
    """The bytes in each copy from the card to the host."""
    card, found = get_card(0), []
    copy = card.copy

    def noting(target, source, to_card):
        found.extend([] if to_card else [source.nbytes])
        copy(target, source, to_card)

    monkeypatch.setattr(card, "copy", noting)
    return found


@pytest.fixture
def packed(monkeypatch):
    """Packed sums, however few the rows."""
    monkeypatch.setattr("hornbeam._engine.grow.grower.LEAST_PACKED_ROWS", 0)
