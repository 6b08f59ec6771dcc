"""The opponent in AE-RL (Caminero, Lopez-Martin and Carro, 2019)."""

import numpy as np

EPSILON = 0.8  # as in the paper, it keeps exploring most of the time
_RATE_PER_RECORD = 0.005


class Adversary:
    """A second Q-learner. Its action is which attack to show next, and it earns the opposite of the agent's reward.

    The paper gives it a network. But the record on show says nothing about what the next one will earn, so one
    Q-value for each attack holds all that there is to learn.
    """

    def __init__(self, names: np.ndarray, rng: np.random.Generator) -> None:
        """`names` gives each training row's label as a number: its attack's name where the data has one."""
        present, self._name_of_row = np.unique(names, return_inverse=True)
        self._rows_by_name = [np.flatnonzero(names == name) for name in present]
        self._rng = rng
        self.q_values = np.zeros(len(present))

    def choose(self, random_rows: np.ndarray) -> np.ndarray:
        """Epsilon-greedy: some of the randomly drawn rows give way to rows of the attack that earns it most."""
        rows = random_rows.copy()
        greedy = np.flatnonzero(self._rng.random(len(rows)) >= EPSILON)
        best = self._rows_by_name[self.q_values.argmax()]
        rows[greedy] = best[self._rng.integers(len(best), size=len(greedy))]
        return rows

    def learn(self, rows: np.ndarray, rewards: np.ndarray) -> None:
        names = self._name_of_row[rows]
        counts = np.bincount(names, minlength=len(self.q_values))
        mean_rewards = np.bincount(names, rewards, len(self.q_values)) / np.maximum(counts, 1)
        self.q_values += (1 - (1 - _RATE_PER_RECORD) ** counts) * (mean_rewards - self.q_values)
