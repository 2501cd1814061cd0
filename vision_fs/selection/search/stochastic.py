"""Random searches: LVF (Liu and Setiono 1996), and genetic (Siedlecki and Sklansky 1989).

Neither ends on exactly k columns. The subset leads `order_`, and the others follow by relevance.
"""

from math import comb

import numpy as np

from vision_fs.numerics.checks import require_range
from vision_fs.numerics.scaling import without_noise
from vision_fs.selection.search.base import CriterionChoice, SubsetSearch, by_importance
from vision_fs.selection.search.criteria import Criterion

_USUAL_POOL = 100
# After this many draws for each subset of a size, LVF has as good as seen them all.
_DRAWS_A_SUBSET = 10


class StochasticSearch(SubsetSearch):
    most_picks = 500

    def usual_pool(self, k: int) -> int:
        return max(_USUAL_POOL, 2 * k)

    def result(self, J: Criterion, subset: np.ndarray) -> tuple[np.ndarray, dict[int, float]]:
        """Record the size of the subset, and rank its members."""
        self.size_ = np.count_nonzero(subset)
        self.notes_.append(f"its own subset has size {self.size_:,}")
        return subset, by_importance(J, subset)


class LVF(StochasticSearch):
    """The smallest random subset that is as consistent with the classes as all the columns are.

    It draws subsets one smaller than the best so far, and accepts any whose criterion is within `tolerance`
    of the whole pool's. It ends after `tries` failures in a row.
    """

    criterion: CriterionChoice = "consistency"
    tolerance: float = 0.0
    tries: int = 2000

    def evaluations(self, pool: int, k: int) -> int:
        return pool

    def search(self, J: Criterion, k: int) -> tuple[np.ndarray, dict[int, float]]:
        require_range("tolerance", self.tolerance, 0)
        require_range("tries", self.tries, 1, 10_000_000, whole=True)
        rng, best = np.random.default_rng(self.seed), np.ones(J.d, bool)
        enough = without_noise(J.value(best) - self.tolerance)
        for size in range(J.d - 1, 0, -1):
            draws = (
                rng.permutation(J.d) < size for _ in range(min(self.tries, _DRAWS_A_SUBSET * comb(J.d, size)))
            )
            smaller = next((subset for subset in draws if without_noise(J.value(subset)) >= enough), None)
            if smaller is None:
                break
            best = smaller
        return self.result(J, best)


class GeneticSearch(StochasticSearch):
    """A population of subsets, bred by tournament, crossover and mutation.

    The first generation is the k most relevant columns and random subsets of about that size. Fitness is the
    criterion, less `penalty` times the average worth of those k columns for each column over k. The fittest
    always survives, and `fitness_` records it by generation.
    """

    population: int = 50
    generations: int = 40
    penalty: float = 1.0

    def evaluations(self, pool: int, k: int) -> int:
        return k

    def search(self, J: Criterion, k: int) -> tuple[np.ndarray, dict[int, float]]:
        require_range("population", self.population, 2, 10_000, whole=True)
        require_range("generations", self.generations, 1, 10_000, whole=True)
        require_range("penalty", self.penalty, 0, 1e9)
        rng, shape = np.random.default_rng(self.seed), (self.population, J.d)
        subsets, fittest = rng.random(shape) < k / J.d, np.arange(J.d) < k
        price = self.penalty * abs(J.value(fittest)) / k
        self.fitness_: list[float] = []
        for _ in range(self.generations):
            subsets[0] = fittest
            values = [J.value(subset) if subset.any() else -np.inf for subset in subsets]
            fitness = without_noise(values - price * np.maximum(subsets.sum(axis=1) - k, 0))
            fittest = subsets[fitness.argmax()]
            self.fitness_.append(fitness.max())
            first, second = rng.integers(self.population, size=(2, 2, self.population))
            mothers, fathers = subsets[np.where(fitness[first] >= fitness[second], first, second)]
            subsets = np.where(rng.random(shape) < 0.5, mothers, fathers) ^ (rng.random(shape) < 1 / J.d)
        return self.result(J, fittest)
