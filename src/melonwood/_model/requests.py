"""What our models ask for when scikit-learn's metadata routing is on."""

from typing import Any


class RequestsGroups:
    """A `fit` that takes `groups` asks for them unless told otherwise, as group splitters do.

    Left unsaid, groups that are meant for a search's splitter would stop the search. Declined,
    they would be kept apart in its folds, and mixed in the model's own folds and bags.
    """

    def get_metadata_routing(self) -> Any:
        """scikit-learn's record of the metadata that this model's methods ask for."""
        routing = super().get_metadata_routing()  # type: ignore[misc]
        if routing.fit.requests.get("groups", False) is None:
            routing.fit.add_request(param="groups", alias=True)
        return routing
