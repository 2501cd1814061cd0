"""Two filters on symmetric uncertainty that decide how many columns to keep.

Their subset leads `order_`, and the other columns follow by SU with the class, which fills it up to k.
`size_` is the size of the subset. Each member costs O(nd), so the subset stops growing once it has both k and
1,000 members.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from vision_fs.numerics.checks import require_range
from vision_fs.selection.base import Ranking
from vision_fs.selection.information.base import Dependence, InformationFilter

_ENOUGH_MEMBERS = 1000
_LEAST_GAIN = 1e-12  # A smaller rise in merit is rounding, as when a copy joins its original.


class SubsetFilter(InformationFilter):
    @abstractmethod
    def subset(self, dependence: Dependence, most: int) -> dict[int, float]:
        """Return the score of each of at most `most` members, in the order in which they joined."""

    def choose(self, dependence: Dependence, k: int) -> Ranking:
        most = max(k, _ENOUGH_MEMBERS)
        members = self.subset(dependence, most)
        self.size_ = len(members)
        size = f"{'at least ' * (self.size_ == most)}{self.size_:,}"
        self.notes_.append(
            f"its own subset has size {size}" + "; the rest follow by relevance" * (self.size_ < k)
        )
        scores = dependence.class_uncertainty.copy()
        scores[list(members)] = list(members.values())
        return Ranking(scores, list(members))


class FCBF(SubsetFilter):
    """Relevant columns, less those that a better column explains as well as the class does.

    Going down the columns with SU(f, y) > `threshold`, each survivor p removes every later q for which
    SU(p, q) ≥ SU(q, y) (Yu and Liu 2003).
    """

    threshold: float = 0.0

    def subset(self, dependence: Dependence, most: int) -> dict[int, float]:
        require_range("threshold", self.threshold, 0, 1)
        relevance = dependence.class_uncertainty
        waiting = np.argsort(-relevance, kind="stable")[: np.count_nonzero(relevance > self.threshold)]
        survivors: dict[int, float] = {}
        while len(waiting) and len(survivors) < most:
            p, waiting = waiting[0], waiting[1:]
            survivors[p] = relevance[p]
            waiting = waiting[dependence.uncertainty(p)[waiting] < relevance[waiting]]
        return survivors


class _Node(NamedTuple):
    """A subset in the search, with the merit that it had as each member joined."""

    merit: float
    members: dict[int, float]
    relevance: float
    pairs: float
    overlaps: np.ndarray
    """(d,) Σ SU(f, s) over the members s but the last, which is added if the node is expanded."""


class CFS(SubsetFilter):
    """The subset that correlates most with the class and least within itself.

    The merit of m columns is Σ SU(f, y) / √(m + 2 Σ_pairs SU(f, g)) (Hall 1999). A best-first search keeps
    `patience` subsets waiting, and ends after that many expansions in a row have found no better one.
    """

    patience: int = 5

    def subset(self, dependence: Dependence, most: int) -> dict[int, float]:
        require_range("patience", self.patience, 1, 1000, whole=True)
        best = _Node(0, {}, 0, 0, np.zeros(dependence.bins.d))
        waiting, stale = [best], 0
        seen: set[frozenset[int]] = set()
        while waiting and stale < self.patience and len(best.members) < most:
            node = waiting.pop(0)
            children = self._expand(node, dependence, seen)
            stale += 1
            if children and children[0].merit > best.merit + _LEAST_GAIN:
                best, stale = children[0], 0
            waiting = sorted(waiting + children, key=lambda node: -node.merit)[: self.patience]
        return best.members

    def _expand(self, node: _Node, dependence: Dependence, seen: set[frozenset[int]]) -> list[_Node]:
        """Return the best new subsets that add one column to `node`, best first."""
        members = list(node.members)
        overlaps = node.overlaps + dependence.uncertainty(members[-1]) if members else node.overlaps
        relevance, pairs = node.relevance + dependence.class_uncertainty, node.pairs + overlaps
        merits = relevance / np.sqrt(len(members) + 1 + 2 * pairs)
        merits[members] = -np.inf
        children: list[_Node] = []
        while len(children) < self.patience and (merit := merits[f := int(merits.argmax())]) > -np.inf:
            merits[f] = -np.inf
            if (child := frozenset([*members, f])) not in seen:
                seen.add(child)
                children.append(_Node(merit, node.members | {f: merit}, relevance[f], pairs[f], overlaps))
        return children
