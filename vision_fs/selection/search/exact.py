"""Branch and bound (Narendra and Fukunaga 1977): the best subset of k columns, without valuing them all.

Columns are removed depth-first. As J cannot rise when a column goes, a subset that is no better than the best
k found so far is not searched further. A node's columns are ordered by how much they are missed: the first
path is then a good one, and the largest branches start from the worst losses, where they are soonest cut.
"""

import numpy as np

from vision_fs.errors import VfsError
from vision_fs.selection.search.base import SubsetSearch, by_importance
from vision_fs.selection.search.criteria import Criterion

_USUAL_POOL = 30


class BranchAndBound(SubsetSearch):
    """The best subset of k among about 30 columns, for a criterion that never falls as columns are added.

    The work is exponential. Unless `pool` is given, the search stops at the criterion's budget and says so.
    """

    def usual_pool(self, k: int) -> int:
        return _USUAL_POOL

    def evaluations(self, pool: int, k: int) -> int:
        return 2 * pool

    def search(self, J: Criterion, k: int) -> tuple[np.ndarray, dict[int, float]]:
        if not J.monotone:
            raise VfsError(
                "Branch and bound needs a criterion that never falls as columns are added. "
                "Use mahalanobis, information or consistency, or another search."
            )
        bound, best = -np.inf, np.ones(J.d, bool)
        # Each node holds its parent's subset and columns in order, and the place of the one that it removes.
        stack = [(np.inf, best, np.arange(J.d), -1)]
        nodes = J.budget // J.d if self.pool is None else np.inf
        while stack and nodes:
            value, subset, order, place = stack.pop()
            if value <= bound:
                continue
            subset, removable = subset.copy(), order[place + 1 :]
            subset[order[max(place, 0) : place + 1]] = False
            surplus, nodes = np.count_nonzero(subset) - k, nodes - 1
            if surplus in (0, len(removable)):
                subset[removable[:surplus]] = False
                if (value := J.value(subset)) > bound:
                    bound, best = value, subset
                continue
            values = J.flips(subset, removable)
            places = np.argsort(values, kind="stable")
            order = removable[places]
            branches = enumerate(values[places[: len(removable) - surplus + 1]])
            stack += [(value, subset, order, place) for place, value in branches if value > bound]
        if any(node[0] > bound for node in stack):
            self.notes_.append("stopped at its budget, so a better subset may exist; set pool to search on")
        return best, by_importance(J, best)
