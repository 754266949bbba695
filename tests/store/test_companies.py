"""A company's identity: it keeps what is its own, and a newcomer inherits nothing."""

import pytest
from msgspec.structs import replace

from streamer.errors import WasRemoved
from streamer.model import Driver, Recipe
from streamer.service.editing import edited
from streamer.store import Store
from streamer.types import Company, Label, Post


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path, create=True, durable=False) as store:
        yield store


def label(store, id_):
    driver = Driver(store.company(id_), Recipe("active"), store.journal)
    driver.teach([Label(id_, driver.follow([Post("a post")])[0].post, True)])


def owned(store, id_):
    return len(store.browsing.recent(id_, 9)), len(store.journal.labelled(id_))


@pytest.mark.parametrize("restore", [True, False])
def test_one_that_was_renamed_and_removed_gets_its_labels_and_rules_back_if_the_user_says_so(store, restore):
    store.add_company(Company("Puma"))
    label(store, "puma")
    store.edit_company(
        "puma", lambda old: edited(old, {"name": "Cougar", "positive": ["boots"], "reject_authors": ["zoo"]})
    )
    store.remove_company("puma")
    with pytest.raises(WasRemoved, match=r"Cougar was followed before, and has 1 label$"):
        store.add_company(Company("cougar"), restore=None)
    added = store.add_company(Company("cougar", positive=("shoes",)), restore=restore)
    assert (owned(store, "cougar"), added.reject_authors) == (((1, 1), ("zoo",)) if restore else ((0, 0), ()))
    assert added.positive == ("shoes", "boots")[: 1 + restore]


@pytest.mark.parametrize("where", ["page", "file"])
def test_a_newcomer_with_the_same_id_starts_afresh_and_the_other_can_still_return(store, where):
    def follow_only(company):
        if where == "file":
            return store.set_companies([company])
        for each in store.companies():
            store.remove_company(each.id)
        return store.add_company(company)

    bank, airline = Company("Mercury Financial"), Company("Mercury Airways")
    follow_only(bank)
    label(store, "mercury")
    follow_only(airline)
    assert (store.companies(), owned(store, "mercury"), store.statistics()) == ([airline], (0, 0), {})
    follow_only(bank)
    assert (store.companies(), owned(store, "mercury")) == ([bank], (1, 1))


@pytest.mark.parametrize(
    ("old", "new"),
    [(Company("Mercury"), Company("Mercury Airways")), (Company("Mercury", "m"), Company("Hermes", "m"))],
    ids=["a fuller name", "an id that was chosen"],
)
def test_one_that_is_renamed_in_the_file_keeps_its_own(store, old, new):
    store.set_companies([old])
    label(store, old.id)
    store.set_companies([new])
    assert owned(store, new.id) == (1, 1)


def test_a_default_alias_follows_the_name_and_a_chosen_one_stays():
    typo = Company("Cannon Inc.")
    assert edited(typo, {"name": "Canon Inc."}).aliases == ("Canon",)
    assert edited(typo, {"name": "Cannon Cameras"}).aliases == ("Cannon",)
    assert edited(replace(typo, aliases=("eos",)), {"name": "Canon Inc."}).aliases == ("eos",)
